"""Differences between sites or subgroups that are beyond chance, and large enough to matter."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from bayesel.report import reading
from bayesel.report.naming import codebook
from bayesel.report.reading import of_metrics, rows_of
from bayesel.report.transport import hardest_subgroups, pieces, pooled_rows, shown_metrics, span
from bayesel.report.wording import capital, number
from bayesel.validation.intervals import is_spread
from bayesel.validation.results import Results

# The least range that is worth a warning. A ratio's is on the log scale.
NOTABLE = {"auc": 0.05, "c_index": 0.05, "calibration_slope": 0.3, "observed_expected": 0.25}
# Of any warning about sites that are alike, and likewise about subgroups.
FALSE_ALARMS = 0.05


def between_sites(results: Results, method: str | None) -> Iterator[str]:
    """With what to expect at a new site."""
    for rows, _ in pieces(results, results.sites, [method]):
        pooled, found = pooled_rows(results, rows, shown_metrics(results, rows)), []
        for _, row in pooled[pooled["p_value"] < FALSE_ALARMS / max(len(pooled), 1)].iterrows():
            own = rows_of(rows, metric=row["metric"]).dropna(subset="se")
            if text := _range(results, own, own["site"]):
                found.append(f"{text}, and at a new site may be {span(row)}")
        if found:
            of = reading.for_outcome(results, rows["outcome"].iloc[0])
            yield f"The sites differ{of}. {capital('; '.join(found))}."


def between_subgroups(results: Results, method: str | None) -> Iterator[str]:
    book = codebook(results)
    for rows, _ in pieces(results, hardest_subgroups(results), [method]):
        tested = of_metrics(rows, shown_metrics(results, rows)).dropna(subset="lower")
        tested = tested[~tested["interval"].map(is_spread).astype(bool)]
        count = tested.groupby(["by", "metric"]).ngroups
        for by, own in tested.groupby("by", sort=False):
            found = [
                _range(results, one, one["level"].map(partial(book.level, str(by))))
                for _, one in own.groupby("metric", sort=False)
                if _chance_of_spread(one, results.settings["level"]) < FALSE_ALARMS / count
            ]
            if any(found):
                of = reading.for_outcome(results, rows["outcome"].iloc[0])
                listed = capital("; ".join(filter(None, found)))
                yield f"Performance differs by {book.term(str(by))}{of}. {listed}."


def _on_scale(rows: pd.DataFrame) -> pd.DataFrame:
    figures = rows[["estimate", "lower", "upper"]].astype(float)
    is_ratio = rows["metric"].iloc[0] in ("observed_expected", "rmse")
    return np.log(figures.where(figures > 0)).dropna() if is_ratio else figures


def _chance_of_spread(rows: pd.DataFrame, level: float) -> float:
    """Cochran's test, with each subgroup's error read from its limits."""
    figures = _on_scale(rows).query("upper > lower")
    if len(figures) < 2:
        return 1.0
    weights = (2 * ndtri((1 + level) / 2) / (figures["upper"] - figures["lower"])) ** 2
    gaps = figures["estimate"] - np.average(figures["estimate"], weights=weights)
    return float(chdtrc(len(figures) - 1, weights @ gaps**2))


def _range(results: Results, rows: pd.DataFrame, names: pd.Series) -> str:
    """Empty if the range is too small to matter."""
    metric, values = rows["metric"].iloc[0], _on_scale(rows)["estimate"]
    if values.max() - values.min() < NOTABLE.get(metric, NOTABLE["observed_expected"]):
        return ""
    label = reading.metric_labels(results)[metric]
    low, high = (
        f"{number(rows['estimate'][at], 2)} ({names[at]})"
        for at in (values.idxmin(), values.idxmax())
    )
    return f"{label if label.isupper() else label.lower()} runs from {low} to {high}"
