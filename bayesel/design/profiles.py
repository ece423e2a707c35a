"""A cohort's columns in summary, as in a paper's first table, and how far two cohorts differ."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.labels import label_text
from bayesel.runtime import Array

QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
COLUMNS = ["variable", "level", "rows", "missing", "count", "share", "mean", "sd", *QUARTILES]
MOST_VARIABLES = 200
MOST_CODES = 5  # a whole number with so few values, such as a grade, is counted by value
LEAST_KNOWN = 5  # a summary of fewer would all but list the patients' values
DIGITS = 6
OTHER = "other values"


def profile(
    columns: Mapping[str, pd.Series],
    weights: Array | None = None,
    sampled: bool = False,
    like: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A row for each number, whose level is "", and for each level of a factor or a code.

    `weights` count patients. If `sampled`, they weigh the shares, means and quartiles, and the
    counts are of rows. A column in the profile `like` is summarised in the same way as there.
    """
    known = {} if like is None else like.groupby("variable", sort=False)["level"].agg(list)
    lines = []
    for name, column in columns.items():
        own = np.ones(len(column)) if weights is None else weights
        copies = np.ones(len(column)) if sampled else own
        seen = column.notna().to_numpy()
        about = {"variable": name, "rows": copies.sum(), "missing": copies[~seen].sum()}
        found = _summaries(column.array[seen], own[seen], copies[seen], known.get(name))
        lines += [about | line for line in found]
    return pd.DataFrame(lines, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))


def _summaries(
    values: Any, weights: Array, copies: Array, levels: list[str] | None
) -> Iterator[dict[str, Any]]:
    if not isinstance(values, pd.Categorical):
        numbers = np.asarray(values, float)
        if levels == [""] or not (levels or _are_codes(numbers)):
            yield {"level": "", **_number(numbers, weights, copies.sum())}
            return
        distinct, codes = np.unique(numbers, return_inverse=True)
        names = [label_text(value) for value in distinct]
        if levels and len({*names, *levels}) > 2 * MOST_CODES:
            names = [name if name in levels else OTHER for name in names]
    else:
        names, codes = values.categories.tolist(), values.codes
    order = list(dict.fromkeys([*(levels or ()), *names])) or [""]
    places = np.array([order.index(name) for name in names], int)[codes]
    counts, totals = (np.bincount(places, each, len(order)) for each in (copies, weights))
    for level, count, total in zip(order, counts, totals, strict=True):
        yield {"level": level, "count": count, "share": total / (weights.sum() or np.nan)}


def _are_codes(numbers: Array) -> bool:
    return not (numbers % 1).any() and 0 < len(pd.unique(numbers)) <= MOST_CODES


def _number(values: Array, weights: Array, count: float) -> dict[str, float]:
    if count < LEAST_KNOWN:
        return {}
    weights = weights * (count / weights.sum())
    mean = weights @ values / count
    found = {"mean": mean, "sd": np.sqrt(weights @ (values - mean) ** 2 / (count - 1))}
    found |= dict(zip(QUARTILES, _quartiles(values, weights), strict=True))
    return {name: float(f"{value:.{DIGITS}g}") for name, value in found.items()}


def _quartiles(values: Array, weights: Array) -> Array:
    """R's usual quantiles, of each value repeated as often as its weight says."""
    shares = np.array(list(QUARTILES.values()))
    if (weights == 1).all():
        return np.quantile(values, shares)
    order = np.argsort(values)
    passed = np.cumsum(weights[order])
    below, part = np.divmod(shares * (passed[-1] - 1), 1)
    places = np.searchsorted(passed, np.array([below, below + 1]) + 1 - 1e-9)
    low, high = values[order][np.minimum(places, len(values) - 1)]
    return low + part * (high - low)


def standardised_differences(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """By variable, the distance between two profiles in pooled standard deviations.

    Levels get Yang and Dalton's (2012) Mahalanobis distance, which for two is the usual formula.
    It is NaN where either side has too few known values.
    """
    both = first.merge(second, "outer", ["variable", "level"])
    places, found = both.groupby("variable").indices, {}
    sides = {
        part: both[[f"{part}_x", f"{part}_y"]].to_numpy(float).T
        for part in ("rows", "missing", "share", "mean", "sd")
    }
    for name in first["variable"].unique():
        own = {part: values[:, places[name]] for part, values in sides.items()}
        if np.nan_to_num(own["rows"] - own["missing"]).max(axis=1).min() < LEAST_KNOWN:
            found[name] = np.nan
        elif np.isnan(own["share"]).all():
            found[name] = _distance(own["mean"], np.diag((own["sd"] ** 2).mean(axis=0)))
        else:
            shares = np.nan_to_num(own["share"])
            found[name] = _distance(shares, np.diag(shares.mean(axis=0)) - shares.T @ shares / 2)
    return pd.Series(found, dtype=float)


def _distance(means: Array, covariance: Array) -> float:
    """Infinite if the two sides differ in a direction in which neither varies."""
    gap = means[0] - means[1]
    solved = np.linalg.pinv(covariance, 1e-12, hermitian=True) @ gap
    if not np.allclose(covariance @ solved, gap, atol=1e-9 * np.abs(gap).max()):
        return np.inf
    return float(np.sqrt(max(gap @ solved, 0)))
