"""The table of a model's slopes, with their intervals and p-values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bayesel.families import Family
from bayesel.runtime import Array

STRICTEST_ENTRY = 3.0  # the z that BIC asks of a term among 8,000 rows


def tails(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def critical_value(level: float, df: Array | float | None) -> Array:
    """Of the t distribution, or without `df` the normal."""
    return ndtri(tails(level)[1]) if df is None else stdtrit(df, tails(level)[1])


def wald(estimate: Array, se: Array, level: float, df: Array | float | None) -> Array:
    """Four rows: the standard error, the limits and the p-value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        below = -np.abs(estimate / se)
    tail, margin = ndtr(below) if df is None else stdtr(df, below), critical_value(level, df) * se
    return np.array([se, estimate - margin, estimate + margin, 2 * tail])


def central_limits(draws: Array, level: float) -> list[Array]:
    """`np.quantile` at both tails over the first axis, which one vectorised sort finds sooner."""
    ordered = np.array(np.moveaxis(draws, 0, -1), order="C")
    ordered.sort()
    limits = []
    for position in np.multiply(tails(level), len(draws) - 1):
        below, above = ordered[..., int(position)], ordered[..., int(np.ceil(position))]
        limits.append(below + (above - below) * (position % 1))
    return limits


def slope_table(
    family: Family, terms: Sequence[str], estimate: pd.Series, columns: Array, notes: object
) -> pd.DataFrame:
    """A row per slope. `columns` has four rows: the standard error, the limits and the p-value."""
    table = _table(terms, family.ratio or "difference", estimate, columns, notes)
    if family.ratio:
        with np.errstate(over="ignore"):
            table[["estimate", "lower", "upper"]] = np.exp(table[["estimate", "lower", "upper"]])
    return table


def base_table(family: Family, estimate: pd.Series, columns: Array, notes: object) -> pd.DataFrame:
    """A row for each intercept, on the scale of the link, and for any noise scale."""
    is_noise = np.arange(len(estimate)) >= family.n_intercepts
    # A noise scale that the solver does not fit has no standard error, and none is tested at zero.
    columns = np.where(is_noise & (columns[0] == 0), np.nan, columns)
    columns[3, is_noise] = np.nan
    measures = np.where(is_noise, "noise", "intercept")
    return _table(list(estimate.index), measures, estimate, columns, notes)


def _table(
    terms: Sequence[str], measure: object, estimate: pd.Series, columns: Array, notes: object
) -> pd.DataFrame:
    se, lower, upper, p_value = (np.where(estimate.isna(), np.nan, column) for column in columns)
    return pd.DataFrame(
        {
            "term": np.array(terms, object),
            "measure": measure,
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "coefficient": estimate,
            "se": se,
            "p_value": p_value,
            "note": notes,
        },
        index=estimate.index.rename("column"),
    )


def spanning(limits: Array, draws: Array, level: float) -> Array:
    """These limits, widened to hold the central share of the draws too."""
    lower, upper = np.quantile(draws, tails(level), axis=0)
    return np.array([np.minimum(limits[0], lower), np.maximum(limits[1], upper)])


def after_selection(own: Array, estimate: Array, resamples: Array, level: float) -> Array:
    """The refit's `own` four rows, made no surer than the resamples are.

    The p-value is 1 less the level at which the limits reach zero.
    """
    # A resample that drops a term has not shown it to be exactly zero. Left there, they would pin
    # a limit to zero whether the p-value were 0.05 or 1, so they spread as a null estimate would.
    dropped = resamples == 0
    places = (dropped.cumsum(axis=0) - 0.5) / np.maximum(dropped.sum(axis=0), 1)
    resamples = np.where(dropped, own[0] * ndtri(np.where(dropped, places, 0.5)), resamples)
    se = np.maximum(own[0], resamples.std(axis=0, ddof=1))
    ordered = np.sort(resamples * np.where(estimate < 0, -1, 1), axis=0)
    levels = np.linspace(0, 2, len(ordered))
    share = np.array([np.interp(0, column, levels) for column in ordered.T])
    # Where none reaches zero, the bound is the chance of falling short of a strict threshold.
    with np.errstate(divide="ignore", invalid="ignore"):
        bound = np.minimum(2 * ndtr(STRICTEST_ENTRY - np.abs(estimate) / se), 1 / len(resamples))
    p_value = np.clip(np.maximum(share, bound), own[3], 1)
    return np.array([se, *spanning(own[1:3], resamples, level), p_value])
