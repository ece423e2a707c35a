"""What was studied and what was fitted, as plain values."""

import platform
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from inspect import getmembers
from typing import Any

import numpy as np
import pandas as pd

import bayesel
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.base import Method
from bayesel.metrics import metrics_for
from bayesel.projection.path import Path
from bayesel.validation.study import Study

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pymc", "nutpie")
SCALARS = (str, int, float, bool, type(None))
TABLES = (pd.DataFrame, pd.Series)


def versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "bayesel": bayesel.__version__}
    return own | {name: version(name) for name in LIBRARIES}


def cohort_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"cohort": label, "outcome": name, **_counts(cohort, name)}
        for label, cohort in study.cohorts.items()
        for name in cohort.families
    )


def _counts(cohort: Cohort, name: str) -> dict[str, float]:
    kind, outcome = cohort.families[name].kind, cohort.outcomes[name]
    events = {"binary": outcome.y * outcome.trials, "survival": outcome.y == 1, "count": outcome.y}
    # Survey weights say whom a row stands for, not how many were observed.
    copies = np.ones(len(outcome)) if outcome.sampled else outcome.weights
    return {
        "rows": len(cohort),
        "groups": int(cohort.groups.max()) + 1,
        "events": round(copies @ events[kind], 6) if kind in events else np.nan,
        "competing": copies @ (outcome.y == 2) if kind == "survival" else np.nan,
        "missing_outcomes": cohort.missing_outcomes,
    }


def outcome_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "outcome": name,
            "description": family.describe(),
            "family": family.name,
            "kind": family.kind,
            "headline": metrics_for(family)[0].name,
            "horizon": study.horizons.get(name, np.nan),
        }
        for name, family in study.cohort.families.items()
    )


def metric_table(study: Study) -> pd.DataFrame:
    rows = {m.name: (m.name, m.label, str(m.best)) for _, m in study.columns}
    return pd.DataFrame(rows.values(), columns=["metric", "label", "best"])


def plain(value: Any) -> Any:
    """A parameter as JSON could hold it. An object becomes its class and its own parameters."""
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        return plain(value.tolist())
    if isinstance(value, SCALARS):
        return value
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, **plain(value.get_params(deep=False))}
    if is_dataclass(value):
        parts = {part.name: getattr(value, part.name) for part in fields(value)}
        return {"class": type(value).__name__, **plain(parts)}
    return plain(sorted(value)) if isinstance(value, set | frozenset) else type(value).__name__


def inference_of(method: Method | None) -> dict[str, bool]:
    """What the final model's coefficients and their intervals allow for."""
    models = [] if method is None else method.models_.values()
    linear = [model for model in models if isinstance(model, LinearModel)]
    return {
        "reselected": any(one.reselected is not None and len(one.reselected) for one in linear),
        "averages_groups": any(one.within_groups is not None for one in linear),
    }


def details_of(method: Method, level: float) -> dict[str, Any]:
    """The summary, and the fitted attributes that are plain data."""
    found = dict(vars(method))
    # Other properties, such as the reference model, are costly and hold patients' rows.
    for name, member in getmembers(type(method), lambda member: isinstance(member, property)):
        if member.fget.__annotations__.get("return") in TABLES:
            found[name] = getattr(method, name, None)
    details: dict[str, Any] = {"summary": method.summary(level)}
    for name, value in found.items():
        if isinstance(value, Path):
            value = vars(value) | {"table": value.table, "sizes": value.sizes}
        if (
            name.endswith("_")
            and not name.startswith("_")
            and value is not None
            and _is_plain(value)
        ):
            details[name] = value
    return details


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, SCALARS + TABLES)
