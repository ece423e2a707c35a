"""What was studied and what was fitted, as plain values."""

import platform
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import bayesel
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.base import Method
from bayesel.metrics import metrics_for
from bayesel.validation.study import Study

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pymc", "nutpie")
SCALARS = (str, int, float, bool, type(None))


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
