"""The figures of subgroups, of sites and of further horizons."""

from collections.abc import Iterator
from functools import partial

from bayesel.report.figure import Figure
from bayesel.report.plots import ResultsPlots
from bayesel.report.plots.forests import site_forest, subgroup_forest
from bayesel.report.transport import hardest_subgroups, pieces
from bayesel.validation.results import Results


def _name(results: Results, kind: str, outcome: str) -> str:
    return kind if len(results.outcomes) == 1 else f"{kind} {outcome}"


def subgroups(results: Results, method: str | None) -> Iterator[Figure]:
    caption = "Performance in each subgroup. The dashed line is that of all the rows."
    for rows, _ in pieces(results, hardest_subgroups(results), [method]):
        name = _name(results, "subgroups", rows["outcome"].iloc[0])
        yield Figure(name, caption, partial(subgroup_forest, results, rows))


def sites(results: Results, method: str | None) -> Iterator[Figure]:
    caption = "Performance at each site, its pooled value, and what to expect at a new site."
    for rows, _ in pieces(results, results.sites, [method]):
        name = _name(results, "sites", rows["outcome"].iloc[0])
        yield Figure(name, caption, partial(site_forest, results, rows))


def horizons(results: Results, method: str | None) -> Iterator[Figure]:
    for time in results.further_horizons:
        plots, at = ResultsPlots(results.at(time), method), f"at time {time:g}"
        yield Figure(f"calibration {at}", f"Calibration {at}.", plots.calibration)
        yield Figure(f"decision {at}", f"Decision curves {at}.", plots.decision)
