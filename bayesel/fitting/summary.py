"""The table of a model's slopes, with their intervals and p-values."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayesel.errors import require_known, require_share
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.fitting.model import LinearModel

NO_FULL_MODEL = "no interval: the rows are too few to allow for the selection"
STRICTEST_ENTRY = 3.0  # the z that BIC asks of a term among 8,000 rows


def tails(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def slope_table(model: "LinearModel", level: float, selection: str) -> pd.DataFrame:
    require_share(level, "level")
    require_known(selection, ["repeated", "ignored"], "selection")
    estimate = model.mean_slopes
    columns = _uncertainty(model, estimate.to_numpy(), level, selection)
    notes = [model.unestimable.get(name, "") for name in estimate.index]
    if selection == "repeated" and model.reselected is not None:
        if len(model.reselected):
            columns = _after_selection(columns, estimate.to_numpy(), model.reselected, level)
        else:
            columns, notes = columns * np.nan, [note or NO_FULL_MODEL for note in notes]
    if model.within_groups is not None:
        columns[1:3] = _spanning(columns[1:3], model.within_groups, level)
    se, lower, upper, p_value = (np.where(estimate.isna(), np.nan, column) for column in columns)
    shown = {"estimate": estimate, "lower": lower, "upper": upper}
    if model.family.ratio:
        with np.errstate(over="ignore"):
            shown = {name: np.exp(values) for name, values in shown.items()}
    terms = [term.name for term in model.encoder.terms for _ in term.columns]
    return pd.DataFrame(
        {
            "term": np.repeat(np.array(terms, object), model.family.width),
            "measure": model.family.ratio or "difference",
            **shown,
            "coefficient": estimate,
            "se": se,
            "p_value": p_value,
            "note": notes,
        },
        index=estimate.index.rename("column"),
    )


def _uncertainty(model: "LinearModel", estimate: Array, level: float, selection: str) -> Array:
    """Four rows: the standard error, the limits and the p-value. NaN where a model has none."""
    found = np.full((4, len(estimate)), np.nan)
    if len(model.slopes) > 1 and not model.clustered:
        draws = model.slopes.reshape(len(model.slopes), -1)
        found[:3] = draws.std(axis=0, ddof=1), *np.quantile(draws, tails(level), axis=0)
    elif model.covariance_factor is not None:
        error = model.sampling_error()
        se = np.linalg.norm(model.covariance_factor[:, model.base.shape[1] :], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_value = 2 * error.sf(np.abs(estimate / se))
        found[:] = se, *(estimate + z * se for z in error.ppf(tails(level))), p_value
    return found


def _spanning(limits: Array, draws: Array, level: float) -> Array:
    """These limits, widened to hold the central share of the draws too."""
    lower, upper = np.quantile(draws, tails(level), axis=0)
    return np.array([np.minimum(limits[0], lower), np.maximum(limits[1], upper)])


def _after_selection(own: Array, estimate: Array, resamples: Array, level: float) -> Array:
    """The refit's `own` four rows, made no surer than the resamples are."""
    se = np.maximum(own[0], resamples.std(axis=0, ddof=1))
    # Twice the share of resamples that drop the term or turn its sign. Where none does, the
    # share is bounded by the chance of falling short of a strict threshold.
    share = 2 * (resamples * np.sign(estimate) <= 0).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        bound = np.minimum(2 * ndtr(STRICTEST_ENTRY - np.abs(estimate) / se), 1 / len(resamples))
    p_value = np.clip(np.where(share > 0, share, bound), own[3], 1)
    return np.array([se, *_spanning(own[1:3], resamples, level), p_value])
