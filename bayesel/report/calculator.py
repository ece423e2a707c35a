"""A model as the plain values that `templates/model.js` predicts from, and its form's fields."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesel.data.codebook import Codebook, Labels
from bayesel.data.labels import label_key, label_text
from bayesel.data.notation import Notation
from bayesel.design import Encoder
from bayesel.design.groups import NEW_GROUP, Varying
from bayesel.design.level_order import in_reading_order, reading_order
from bayesel.design.limits import Limits
from bayesel.design.terms import GAP, MISSING, UNSEEN, Factor, Interaction, Term
from bayesel.design.unshaping import is_shape, log_shift
from bayesel.families import Family
from bayesel.families.survival import round_off
from bayesel.fitting.group_models import for_new_patients, of_patients
from bayesel.fitting.model import LinearModel
from bayesel.methods.inputs import input_notations
from bayesel.report import reading
from bayesel.validation.results import Results

Plain = dict[str, Any]
# Nobody would type more, and their draws would swell the page.
MOST_INPUTS = 100


def calculator_of(results: Results, method: str | None) -> Plain | None:
    """The calculator of a method's final model, if that has an equation."""
    models = reading.linear_models(results.accounts[method]) if method else {}
    if method is None or not models:
        return None
    fitted, settings = results.models[method], results.settings
    return calculator(
        models,
        settings["horizons"],
        settings["level"],
        notations=input_notations(fitted),
        time_units=fitted.time_units_,
        labels=results.accounts[method].labels,
        validated=not reading.rows_of(results.estimates, method=method).empty,
    )


def calculator(
    models: Mapping[str, LinearModel],
    horizons: Mapping[str, float],
    level: float,
    *,
    notations: Mapping[str, Notation] | None = None,
    time_units: Mapping[str, str] | None = None,
    labels: Labels | None = None,
    validated: bool = False,
) -> Plain | None:
    """`validated` says that the study measured these models' performance at their horizons."""
    inputs: dict[str, Plain] = {}
    book = Codebook.of(labels)
    has_patients = any(map(of_patients, models.values()))
    models = {name: for_new_patients(model) for name, model in models.items()}
    for model in models.values():
        for field in _inputs(model, notations or {}):
            inputs.setdefault(field["name"], _labelled(field, book))
    has_rules = all(model.family.calculator_rule for model in models.values())
    if not models or not has_rules or len(inputs) > MOST_INPUTS:
        return None
    described = []
    for name, model in models.items():
        about: Plain = {"outcome": book.label(name), "titles": _titles(model.family, name, book)}
        about["inputs"] = model.inputs
        values: Plain = model_values(model, level) | about | {"time": None}
        if model.family.needs_time:
            horizon = horizons.get(name)
            values["time"] = {
                "name": book.label(time := str(model.family.time_column)),
                "limits": values["baseline"]["limits"],
                "start": label_text(horizon or model.family.fitted_baseline.follow_up),
                "validated": horizon if validated else None,
                **asdict(Notation(unit=(time_units or {}).get(name, book.unit(time)))),
            }
        described.append(values)
    return {"inputs": list(inputs.values()), "models": described, "for_new_patients": has_patients}


def _labelled(field: Plain, book: Codebook) -> Plain:
    """With what a reader calls the input, and each of its levels or two codes."""
    name = field["name"]
    field = field | {"label": book.label(name)}
    if "levels" in field:
        return field | {"meanings": [book.level(name, level) for level in field["levels"]]}
    if field["limits"] and field["limits"]["kind"] == "binary":
        codes = (label_text(field["limits"][end]) for end in ("low", "high"))
        field["meanings"] = [book.level(name, code) for code in codes]
    return field | {"unit": field["unit"] or book.unit(name)}


def _titles(family: Family, outcome: str, book: Codebook) -> list[str]:
    """A class is named by its meaning, where its code has one."""
    titles = family.titles(book.label(outcome))
    for code, meaning in book.levels(outcome).items():
        titles = [t.removesuffix(code) + meaning if t.endswith(f" = {code}") else t for t in titles]
    return titles


def model_values(model: LinearModel, level: float) -> Plain:
    family, encoder = model.family, model.encoder
    effects = [one.effects for one in model.groups]
    return {
        "link": family.link.name,
        "rule": family.calculator_rule,
        "is_mean": family.predicts_mean,
        "parts": [_part(part, encoder.spans[name]) for name, part in encoder.parts.items()],
        "products": [factors for term in encoder.terms for factors in _products(encoder, term)],
        "limits": [_limits(limits) for limits in encoder.limits],
        "filler": _filler(encoder),
        "imputer": asdict(encoder.imputer) if encoder.imputer else None,
        "offset": next((c for c in family.input_columns if c not in family.input_levels), None),
        "strata": next(iter(family.input_levels.items()), None),
        "exposure": family.offset_is_logged,
        "baseline": _baseline(family) if family.needs_time else None,
        "width": family.width,
        "bases": model.base.shape[1],
        "draws": np.hstack(
            [model.base, model.slopes.reshape(len(model.base), -1), *effects]
        ).tolist(),
        "groups": [_varying(one, encoder) for one in encoder.varying],
        "clustered": model.clustered,
        "covariance_factor": None
        if model.covariance_factor is None
        else model.covariance_factor.tolist(),
        "level": level,
        "critical": model.critical_value(level),
        "normal_critical": float(ndtri((1 + level) / 2)),
    }


def _part(part: Term, span: range) -> Plain:
    values = asdict(part) | {"start": span.start, "stand_in": part.stand_in.tolist()}
    if is_shape(part):
        values |= {"is_shape": True, "log_shift": log_shift(part)}
    if isinstance(part, Factor):
        gap = _gap_code(part)
        # `gap` is the level that a missing value takes, where it is not filled.
        values |= {"gap": None if gap in (GAP, UNSEEN) else gap, "required": _is_required(part)}
    return values


def _varying(one: Varying, encoder: Encoder) -> Plain:
    columns = [encoder.columns.index(name) for name in one.columns]
    multiplier = {"constant": one.constant, "columns": columns, "weights": one.weights}
    return {"by": one.grouping.by, "levels": one.grouping.levels} | multiplier


def _gap_code(factor: Factor) -> int:
    return int(factor.look_up(pd.Series([None], dtype=object))[0])


def _is_required(factor: Factor) -> bool:
    return factor.required or _gap_code(factor) == UNSEEN


def _products(encoder: Encoder, term: Term) -> list[list[int]]:
    """For each of a term's columns, the parts' columns that multiply to make it."""
    if isinstance(term, Interaction):
        return (term.chosen + [encoder.spans[part.name].start for part in term.parts]).tolist()
    return [[column] for column in encoder.spans[term.name]]


def _limits(limits: Limits) -> Plain:
    """JSON has no infinity, so a side without a fence is null."""
    values = asdict(limits)
    return values | {side: None for side in ("floor", "ceiling") if not isfinite(values[side])}


def _filler(encoder: Encoder) -> Plain | None:
    if (filler := encoder.filler) is None:
        return None
    blocks = [{"columns": b.columns, "precision": b.precision.tolist()} for b in filler.blocks]
    return vars(filler) | {"blocks": blocks}


def _baseline(family: Family) -> Plain:
    baseline = family.fitted_baseline
    first, last = baseline.first_event, baseline.follow_up
    slack = round_off(np.array([last]))
    limits = Limits(str(family.time_column), "number", first, last, first - slack, last + slack, ())
    return asdict(baseline) | {"limits": _limits(limits)}


def _inputs(model: LinearModel, notations: Mapping[str, Notation]) -> Iterator[Plain]:
    encoder = model.encoder
    factors = encoder.imputer.factors if encoder.imputer else encoder.factors
    by_name = {factor.name: factor for factor in factors}
    limits = {one.name: _limits(one) for one in encoder.limits}
    groupings = {name: one.grouping for one in encoder.varying for name in one.grouping.by}
    for name in model.inputs:
        if levels := model.family.input_levels.get(name):
            yield {"name": name, "levels": in_reading_order(list(levels)), "optional": False}
        elif grouping := groupings.get(name):
            yield {
                "name": name,
                "levels": [NEW_GROUP, *grouping.labels_in(name)],
                "optional": False,
            }
        elif factor := by_name.get(name):
            optional = encoder.imputer is not None or not _is_required(factor)
            yield {"name": name, "levels": _levels(factor, encoder), "optional": optional}
        else:
            optional = name not in model.family.input_columns
            notation = asdict(notations.get(name, Notation()))
            yield {"name": name, "optional": optional, "limits": limits.get(name), **notation}


def _levels(factor: Factor, encoder: Encoder) -> list[str]:
    """Without "missing", for which the form has "not known"."""
    return [one for one in reading_order(factor) if encoder.imputer or label_key(one) != MISSING]
