"""All the numbers of a model's equation, as one table."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesel.design.groups import NEW_GROUP, Varying
from bayesel.design.terms import Factor
from bayesel.families import Family
from bayesel.fitting.group_models import for_new_patients
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

BASELINE_TIMES = 10
REFERENCE = "the reference level"


def coefficient_table(model: LinearModel, horizon: float | None = None) -> pd.DataFrame:
    """term, column, coefficient and note: the intercept or what stands for it, and the slopes.

    Each reference level has its row, with a 0. With draws, the coefficients are their means.
    """
    model = for_new_patients(model)
    rows = [*_constants(model, horizon)]
    slopes = dict(zip(model.slope_names, model.slopes.mean(axis=0).ravel(), strict=True))
    for term in model.encoder.terms:
        for suffix in model.family.slope_suffixes:
            if isinstance(term, Factor):
                rows.append((term.name, f"{term.name}[{term.levels[0]}]{suffix}", 0.0, REFERENCE))
            for name in (column + suffix for column in term.columns):
                rows.append((term.name, name, slopes[name], model.unestimable.get(name, "")))
    for one, draws in zip(model.encoder.varying, model.groups, strict=True):
        pairs = zip(group_names(one), draws.effects.mean(axis=0).round(12) + 0.0, strict=True)
        rows += [(one.term, name, effect, "") for name, effect in pairs]
    for name in offsets(model.family):
        column = f"log({name})" if model.family.offset_is_logged else name
        rows.append((name, column, 1.0, "an offset"))
    return pd.DataFrame(rows, columns=["term", "column", "coefficient", "note"])


def _constants(model: LinearModel, horizon: float | None) -> Iterator[tuple[str, str, float, str]]:
    family = model.family
    if family.needs_time:
        for (stratum, where), time in product(
            strata(family).items(), baseline_times(model, horizon)
        ):
            yield "baseline", f"log H({time:.10g}){where}", log_hazard(model, time, stratum), ""
    else:
        for name, value in zip(
            family.base_names[: family.n_intercepts], model.base.T, strict=False
        ):
            yield name, name, float(value.mean()), ""


def group_names(varying: Varying) -> list[str]:
    return [f"{varying.name}[{label}]" for label in (*varying.grouping.labels, NEW_GROUP)]


def offsets(family: Family) -> list[str]:
    """The inputs that are added to the linear predictor. Strata choose a baseline instead."""
    return [name for name in family.input_columns if name not in family.input_levels]


def strata(family: Family) -> dict[int | None, str]:
    """Each baseline's number, and the words that follow its name."""
    named = [f" if {name} = {one}" for name, own in family.input_levels.items() for one in own]
    return dict(enumerate(named)) if named else {None: ""}


def baseline_times(model: LinearModel, horizon: float | None) -> list[float]:
    """Round times across follow-up, and the horizon."""
    baseline = model.family.fitted_baseline
    grid = np.linspace(0, baseline.follow_up, BASELINE_TIMES + 2)[1:-1]
    rounded = {*(float(f"{time:.2g}") for time in grid), horizon or baseline.follow_up}
    return sorted(time for time in rounded if time >= baseline.first_event)


def drawn_log_hazards(model: LinearModel, time: float, stratum: int | None) -> Array:
    """As logarithms, since a column far from 0, such as a year, can make H itself underflow."""
    return logsumexp(model.base, axis=1, b=model.family.fitted_baseline.accrued(time, stratum))


def log_hazard(model: LinearModel, time: float, stratum: int | None) -> float:
    """The baseline that, with the mean slopes, gives a typical patient the draws' mean risk.

    The mean of the draws' own logarithms would be too low over the first few events.
    """
    encoder, family = model.encoder, model.family
    unknown = np.full((1, sum(map(len, encoder.spans.values()))), np.nan)
    eta = model.slopes[..., 0] @ encoder.assemble(encoder.fill(unknown))[0]
    linked = drawn_log_hazards(model, time, stratum) + eta
    if len(eta) > 1:
        linked = family.link(family.link.inverse(linked).mean(keepdims=True))
    return float(linked[0] - eta.mean())
