"""A model as the plain values that `templates/model.js` predicts from."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import stats

from bayesel.data.labels import label_key
from bayesel.design.terms import MISSING, Factor, Interaction, Number, Term, Transform
from bayesel.families.survival import Survival
from bayesel.fitting.model import LinearModel
from bayesel.report.equation import parts_of

Plain = dict[str, Any]
# Nobody would type more, and their draws would swell the page.
MOST_INPUTS = 100


def calculator(
    models: Mapping[str, LinearModel], horizons: Mapping[str, float], level: float
) -> Plain | None:
    inputs = {field["name"]: field for model in models.values() for field in _inputs(model)}
    if not models or len(inputs) > MOST_INPUTS:
        return None
    return {
        "inputs": list(inputs.values()),
        "models": [
            model_values(model, level) | {"outcome": name, "horizon": horizons.get(name)}
            for name, model in models.items()
        ],
    }


def model_values(model: LinearModel, level: float) -> Plain:
    family, imputer = model.family, model.encoder.imputer
    baseline = None
    if isinstance(family, Survival):
        baseline = asdict(family.fitted_baseline) | {"unit": family.time}
    return {
        "kind": family.kind,
        "labels": [str(label) for label in getattr(family, "labels", ())],
        "terms": [_term(term) for term in model.encoder.terms],
        "imputer": asdict(imputer) if imputer else None,
        "offset": next(iter(family.input_columns), None),
        "exposure": bool(getattr(family, "exposure", None)),
        "baseline": baseline,
        "width": family.width,
        "bases": model.base.shape[1],
        "draws": np.hstack([model.base, model.slopes.reshape(len(model.base), -1)]).tolist(),
        "directions": None if model.directions is None else model.directions.tolist(),
        "level": level,
        "critical": float(stats.t.ppf((1 + level) / 2, model.residual_df or np.inf)),
    }


def _term(term: Term) -> Plain:
    if isinstance(term, Interaction):
        return {"parts": [_term(part) for part in term.parts], "products": term.products}
    return asdict(term) | ({"gap": _gap(term)} if isinstance(term, Factor) else {})


def _gap(term: Factor) -> int | None:
    """The level that a missing value takes, if it has one."""
    if MISSING in (keys := [label_key(level) for level in term.levels]):
        return keys.index(MISSING)
    return 0 if MISSING in map(label_key, term.absent) else None


def _inputs(model: LinearModel) -> Iterator[Plain]:
    imputer = model.encoder.imputer
    imputed = {variable.name: variable for variable in imputer.variables} if imputer else {}
    parts = [part for term in model.encoder.terms for part in parts_of(term)]
    plain = {part.name: part for part in parts if not isinstance(part, Transform)}
    for name in model.inputs:
        term = plain.get(name)
        if isinstance(term, Factor):
            optional = name in imputed or _gap(term) is not None
            levels = getattr(imputed.get(name), "levels", term.levels)
            shown = [level for level in levels if name in imputed or label_key(level) != MISSING]
            yield {"name": name, "levels": shown, "optional": optional}
        else:
            median = term.median if isinstance(term, Number) else None
            optional = name not in model.family.input_columns
            yield {"name": name, "median": median, "optional": optional}
