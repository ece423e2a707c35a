"""Each site's figures with their errors, and a random-effects summary of them."""

from dataclasses import asdict, fields

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesel.metrics import Metric
from bayesel.metrics.meta_analysis import Pooled, random_effects
from bayesel.runtime import Array
from bayesel.validation import description, intervals
from bayesel.validation.displays import Tables
from bayesel.validation.records import FitRecord, SchemeRecords

ERRORS = "errors"
"""The key of a record's scores that holds their textbook standard errors, or NaN."""
FIGURES = ["estimate", "lower", "upper", "interval", "scale", "se"]
POOLED = [part.name for part in fields(Pooled)]
_ON_THE_SCALE = POOLED[:5]


def site_figures(records: SchemeRecords, fit: FitRecord) -> pd.DataFrame:
    """A row for each of the study's columns. `se` is on the `scale` of the metric's pooling."""
    study, values = records.study, fit.scores[records.name]
    resampled, level = fit.resampled[records.name], study.options.level
    lower, upper = intervals.percentiles(values, resampled, level, study.is_distance)
    textbook = fit.scores[ERRORS]
    errors = np.where(np.isnan(textbook), np.sqrt(intervals.variance(resampled)), textbook)
    rows = []
    for place, (outcome, metric) in enumerate(study.columns):
        row = {"outcome": outcome, "metric": metric.name, "estimate": values[place], "scale": ""}
        row |= {"lower": lower[place], "upper": upper[place], "interval": intervals.BOOTSTRAP}
        if metric.scale is not None:
            row |= _wald(metric, values[place], errors[place], level)
            is_textbook = not np.isnan(textbook[place])
            row["interval"] = intervals.WALD if is_textbook else intervals.BOOTSTRAP_ERROR
        rows.append(row | ({"interval": intervals.NONE} if np.isnan(row["lower"]) else {}))
    return pd.DataFrame(rows, columns=["outcome", "metric", *FIGURES])


def _wald(metric: Metric, value: float, error: float, level: float) -> dict[str, object]:
    """A figure at the end of its range, such as an AUC of 1, has no error on this scale."""
    assert metric.scale is not None
    link, (least, most) = metric.scale, metric.limits
    if not (least < value < most and error > 0):
        return {"scale": link.name, "lower": np.nan, "upper": np.nan}
    derivative = {"identity": 1, "log": value, "logit": value * (1 - value)}[link.name]
    se = error / derivative
    ends = link.inverse(link(np.array(value)) + ndtri((1 + level) / 2) * se * np.array([-1, 1]))
    return {"scale": link.name, "se": se, "lower": ends[0], "upper": ends[1]}


def site_tables(records: SchemeRecords, unit: str) -> Tables:
    study, pieces = records.study, []
    for split in records.shared:
        site = study.cohort.take(split.test)
        counts = {name: description.counts(site, name) for name in site.families}
        for method in records.methods:
            table = site_figures(records, records.done[split.name][method])
            table = table[table["outcome"].isin(counts) & (table["metric"] != "terms")]
            found = {c: [counts[name][c] for name in table["outcome"]] for c in ("rows", "events")}
            label = split.name.partition(f"{unit}-")[2]
            pieces.append(table.assign(site=label, method=method, **found))
    if pieces:
        sites = pd.concat(pieces, ignore_index=True)
        yield "sites", sites
        yield "heterogeneity", _pooled(records, sites.dropna(subset="se"))


def _pooled(records: SchemeRecords, sites: pd.DataFrame) -> pd.DataFrame:
    links = {(outcome, metric.name): metric.scale for outcome, metric in records.study.columns}
    rows = []
    for (method, outcome, metric), own in sites.groupby(
        ["method", "outcome", "metric"], sort=False
    ):
        if len(own) > 1 and (link := links[outcome, metric]) is not None:
            values: Array = link(own["estimate"].to_numpy(float))
            level = records.study.options.level
            found = asdict(random_effects(values, own["se"].to_numpy(float), level))
            found |= {part: float(link.inverse(np.array(found[part]))) for part in _ON_THE_SCALE}
            about = {"method": method, "outcome": outcome, "metric": metric, "sites": len(own)}
            rows.append(about | found | {"scale": link.name})
    return pd.DataFrame(rows)
