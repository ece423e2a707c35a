"""How a model carries over: to subgroups, to sites, to other horizons and through an update."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.errors import counted
from bayesel.report import reading, tables
from bayesel.report.naming import codebook
from bayesel.report.reading import of_metrics, rows_of
from bayesel.report.table import Table
from bayesel.report.wording import number
from bayesel.validation.results import Results
from bayesel.wording import joined, percent

CALIBRATION = ("calibration_slope", "observed_expected")
POOLED, NEW_SITE = "Pooled", "A new site"


def shown_metrics(results: Results, rows: pd.DataFrame) -> list[str]:
    """Of one outcome's rows: its main metric, and two of calibration."""
    main, present = reading.headlines(results)[rows["outcome"].iloc[0]], set(rows["metric"])
    level = "observed_expected" if "observed_expected" in present else "calibration_intercept"
    return [metric for metric in (main, "calibration_slope", level) if metric in present]


def pieces(
    results: Results, table: pd.DataFrame, methods: Iterable[str | None]
) -> Iterator[tuple[pd.DataFrame, str]]:
    """The rows of each scheme, method and outcome, the hardest test first, and what they are of."""
    for scheme in reading.schemes_of(results):
        for method in filter(None, methods):
            own = rows_of(table, scheme=scheme, method=method)
            for outcome, rows in own.groupby("outcome", sort=False):
                of = reading.for_outcome(results, str(outcome))
                yield rows, f"{method}{of}. {results.schemes[scheme]['title']}"


def _grid(
    results: Results, rows: pd.DataFrame, keys: list[str], metrics: list[str], brief: bool
) -> tuple[pd.DataFrame, str]:
    """A row for each of the `keys` with its counts, a column for each metric, and their note."""
    worded = tables.in_words(results, of_metrics(rows, metrics).assign(note=""), brief)
    counts = worded["rows"].map("{:,.0f}".format)
    if has_events := worded["events"].notna().all():
        counts += worded["events"].map(" ({:,.0f})".format)
    name = "rows (events)" if has_events else "rows"
    wide = tables.wide(worded.assign(**{name: counts}), [*keys, name], "measure")
    return wide, tables.note_of(results, worded)


def _subgroup_table(results: Results, rows: pd.DataFrame, subject: str, brief: bool) -> Table:
    metrics = [*shown_metrics(results, rows), "net_benefit"]
    shown, note = _grid(results, rows, ["by", "level"], metrics, brief)
    if (rows["metric"] == "net_benefit").any():
        note += f" Net benefit is at a risk of {reading.thresholds(results)}."
    return Table(f"Subgroups: {subject}", shown, rows, note, keys=2)


def hardest_subgroups(results: Results) -> pd.DataFrame:
    """Those of the hardest test."""
    table = results.subgroups
    schemes = [name for name in reading.schemes_of(results) if (table["scheme"] == name).any()]
    return table[table["scheme"].isin(schemes[:1])]


def subgroups(results: Results, method: str | None) -> Iterator[Table]:
    for rows, subject in pieces(results, hardest_subgroups(results), [method]):
        yield _subgroup_table(results, rows, subject, brief=False)


def other_subgroups(results: Results, method: str | None) -> Iterator[Table]:
    shown = rows_of(hardest_subgroups(results), method=method).index
    for rows, subject in pieces(results, results.subgroups.drop(shown), results.methods):
        yield _subgroup_table(results, rows, subject, brief=False)


def pooled_rows(results: Results, rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """The summaries of these sites' rows."""
    keys = {key: rows[key].iloc[0] for key in ("scheme", "method", "outcome")}
    return of_metrics(rows_of(results.heterogeneity, **keys), metrics)


def _site_table(results: Results, rows: pd.DataFrame, subject: str, brief: bool) -> Table:
    metrics = shown_metrics(results, rows)
    pooled = pooled_rows(results, rows, metrics)
    shown, note = _grid(results, rows, ["site"], metrics, brief)
    if len(pooled):
        means = tables.in_words(results, pooled.assign(interval=""), brief)
        spans = [span(row) for _, row in pooled.iterrows()]
        below = pd.DataFrame([means["cell"].tolist(), spans], columns=means["measure"].tolist())
        below[shown.columns[0]] = [POOLED, NEW_SITE]
        shown = pd.concat([shown, below], ignore_index=True).fillna("")
        note += (
            " Pooled is the random-effects mean (REML, with Hartung and Knapp's limits). The last "
            f"row is the {percent(results.settings['level'])} prediction interval."
        )
        if (pooled["sites"] < rows["site"].nunique()).any():
            note += " A site whose figure has no limits is not pooled."
    return Table(f"Sites: {subject}", shown, rows, note)


def span(row: pd.Series) -> str:
    return f"{number(row['prediction_lower'], 2)} to {number(row['prediction_upper'], 2)}"


def sites(results: Results, method: str | None) -> Iterator[Table]:
    if results.sites.empty:  # results of format version 1 have only each site's scores
        yield from tables.sites(results, method)
    for rows, subject in pieces(results, results.sites, [method]):
        yield _site_table(results, rows, subject, brief=False)


def other_sites(results: Results, method: str | None) -> Iterator[Table]:
    if len(results.heterogeneity):
        note = "Tau is the standard deviation between sites, on the scale of the pooling."
        table = results.heterogeneity.drop(columns="scheme")
        table = table if len(results.outcomes) > 1 else table.drop(columns="outcome")
        table = table.assign(metric=table["metric"].map(reading.metric_labels(results)))
        yield Table.of("Heterogeneity between sites", table, note, keys=2)
    for rows, subject in pieces(
        results, results.sites, [m for m in results.methods if m != method]
    ):
        yield _site_table(results, rows, subject, brief=False)


def _horizon_tables(results: Results, brief: bool) -> Iterator[Table]:
    if not results.further_horizons:
        return
    summary = results.summary().dropna(subset="horizon").sort_values("horizon", kind="stable")
    summary = of_metrics(summary, ["auc", "brier", "observed_expected", "ici"])
    for scheme, about in reading.main_schemes(results).items():
        for outcome, rows in rows_of(summary, scheme=scheme).groupby("outcome", sort=False):
            times = [reading.time_of(results, str(outcome), time) for time in rows["horizon"]]
            worded = tables.in_words(results, rows.assign(horizon=times), brief)
            title = f"At each horizon{reading.for_outcome(results, str(outcome))}. {about['title']}"
            shown = tables.wide(worded, ["horizon", "method"], "measure")
            yield Table(title, shown, rows, tables.note_of(results, worded), keys=2)


def horizons(results: Results, method: str | None) -> Iterator[Table]:
    return _horizon_tables(results, brief=False)


def update_sentences(results: Results, method: str | None) -> Iterator[str]:
    """What each update changed, whether this study made it or an earlier one."""
    for update in results.details.get(method or "", {}).get("updates_", ()):
        rows = counted(update["rows"], "row")
        if update["events"] is not None:
            rows += f" with {counted(update['events'], 'event')}"
        origin = update["origin"].get("file") or f"the {update['origin']['method']} model"
        slopes = joined(number(slope) for slope in np.ravel(update["slope"]))
        formula = "the old one" if update["how"] == "intercept" else f"{slopes} times the old one"
        if update["intercept"] is None:
            formula += ", with a new baseline"
        else:
            sign = "plus" if update["intercept"] >= 0 else "minus"
            formula += f" {sign} {number(abs(update['intercept']))}"
        of = reading.for_outcome(results, update["outcome"])
        yield f"“{method}” is {origin} updated on {rows}{of}. Its linear predictor is {formula}."


def update(results: Results, method: str | None) -> Iterator[str | Table]:
    yield from update_sentences(results, method)
    if method is None or not results.methods[method].get("updated"):
        return
    wanted = [*CALIBRATION, "calibration_intercept", "ici", "brier", "rmse", "net_benefit"]
    for scheme, about in reading.main_schemes(results).items():
        rows = of_metrics(rows_of(results.estimates, scheme=scheme), wanted)
        for outcome, own in rows.groupby("outcome", sort=False):
            of = reading.for_outcome(results, str(outcome))
            table = tables.every_score(results, own, f"Before and after{of}. {about['title']}")
            yield replace(table, note=f"The update was repeated in every split. {table.note}")


def on_screen(results: Results, method: str | None) -> Iterator[str | Table]:
    """For a terminal: every method's subgroups under the hardest test, and the lead's sites."""
    yield from update(results, method)
    yield from _horizon_tables(results, brief=True)
    for rows, subject in pieces(results, hardest_subgroups(results), results.methods):
        yield _subgroup_table(results, rows, subject, brief=True)
    for rows, subject in pieces(results, results.sites, [method]):
        yield _site_table(results, rows, subject, brief=True)


def methods_sentences(results: Results) -> Iterator[str]:
    if (results.estimates["metric"] == "ici").any():
        yield (
            "The ICI and E90 are the mean and 90th centile of the gap between predicted risks and "
            "a lowess curve of the outcomes."
        )
    if len(results.subgroups):
        book = codebook(results)
        names = joined(map(book.term, results.subgroups["by"].unique()))
        yield f"The same measures were estimated within subgroups by {names}."
    if len(results.heterogeneity):
        yield (
            "The sites' figures were pooled by random-effects meta-analysis (REML, with Hartung "
            "and Knapp's interval and a prediction interval for a new site), with discrimination "
            "on the logit scale and ratios on the log scale."
        )
    for outcome, own in pd.DataFrame(
        results.settings.get("further_horizons", []), columns=["outcome", "horizon"]
    ).groupby("outcome", sort=False):
        times = joined(reading.time_of(results, str(outcome), time) for time in own["horizon"])
        yield f"Risks{reading.for_outcome(results, str(outcome))} were also scored at {times}."
