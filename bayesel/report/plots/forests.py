"""Forest plots of one method's performance in subgroups and at sites."""

import pandas as pd
from matplotlib.axes import Axes

from bayesel.report import reading
from bayesel.report.naming import codebook
from bayesel.report.plots import style
from bayesel.report.plots.style import GUIDE, Plot
from bayesel.report.reading import rows_of
from bayesel.report.transport import NEW_SITE, POOLED, pooled_rows, shown_metrics
from bayesel.validation.results import Results
from bayesel.wording import percent


def _forest(
    results: Results, rows: pd.DataFrame, names: pd.Series, metric: str | None, below: list[str]
) -> tuple[Plot, dict[str, Axes]]:
    """A panel for each metric, with a line for each of `names` and room for those `below`."""
    counts = rows["rows"].map("{:,.0f}".format)
    if rows["events"].notna().all():
        counts = rows["events"].map("{:,.0f}/".format) + counts
    rows = rows.assign(name=names + " (" + counts + ")")
    lines, metrics = (
        list(rows["name"].unique()),
        [metric] if metric else shown_metrics(results, rows),
    )
    figure, panels = style.row_panels([*lines, *below], [""] * len(metrics), row=0.26)
    for axes, name in zip(panels, metrics, strict=True):
        own = rows_of(rows, metric=name).set_index("name").reindex(lines)
        style.intervals(axes, range(len(lines)), own)
        axes.set_xlabel(reading.metric_labels(results)[name])
        best = results.metrics.set_index("metric")["best"][name]
        if best not in ("high", "low"):
            axes.axvline(float(best), color="#999999", linewidth=0.8, zorder=1)
    return figure, dict(zip(metrics, panels, strict=True))


def _title(results: Results, rows: pd.DataFrame, what: str) -> str:
    first = rows.iloc[0]
    counts = "rows" if pd.isna(first["events"]) else "events/rows"
    of = reading.for_outcome(results, first["outcome"])
    return f"{first['method']}{of}: {what} ({counts}), {percent(results.settings['level'])} limits"


def subgroup_forest(results: Results, rows: pd.DataFrame, metric: str | None = None) -> Plot:
    """`rows` are those of one scheme, method and outcome."""
    book = codebook(results)
    pairs = zip(rows["by"], rows["level"], strict=True)
    names = pd.Series([f"{book.term(by)}: {book.level(by, one)}" for by, one in pairs], rows.index)
    figure, panels = _forest(results, rows, names, metric, [])
    keys = {key: rows[key].iloc[0] for key in ("scheme", "method", "outcome")}
    for name, axes in panels.items():
        for overall in rows_of(results.estimates, metric=name, **keys)["estimate"].dropna():
            axes.axvline(overall, **GUIDE)
    return style.finish(figure, _title(results, rows, "subgroups"))


def site_forest(results: Results, rows: pd.DataFrame, metric: str | None = None) -> Plot:
    """`rows` are those of one scheme, method and outcome."""
    figure, panels = _forest(results, rows, rows["site"], metric, [POOLED, NEW_SITE])
    at, colour = rows["site"].nunique(), style.COLOURS[1]
    for _, row in pooled_rows(results, rows, list(panels)).iterrows():
        axes = panels[row["metric"]]
        across = [row["lower"], row["estimate"], row["upper"], row["estimate"]]
        axes.fill(across, [at, at - 0.3, at, at + 0.3], color=colour, linewidth=0.5)
        axes.hlines(at + 1, row["prediction_lower"], row["prediction_upper"], colour, linewidth=4)
        axes.axvline(row["estimate"], **GUIDE)
    return style.finish(figure, _title(results, rows, "sites"))
