"""The figures that a report shows."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib.style

from bayesel.report import reading
from bayesel.report.blocks import Block, Drawing
from bayesel.report.figure import Figure
from bayesel.report.plots import ResultsPlots
from bayesel.report.plots.style import NothingToPlot, take_title
from bayesel.validation.results import Results

# Text stays text, which the browser can draw in any script. The salt makes the file repeatable.
SVG = {"svg.fonttype": "none", "svg.hashsalt": "bayesel"}
MOST_TERMS = 40
CAPTIONS = {
    "methods": "Overlapping limits say little: see the paired differences.",
    "differences": "A line that crosses zero shows no clear difference.",
    "terms": "Accuracy against the number of terms: what fewer measurements cost.",
    "roc": "The nearer the top left corner, the better patients are told apart.",
    "calibration": "On the diagonal, predictions match what was observed. The curves are local "
    "linear smooths, and the bars below show where the predictions lie.",
    "decision": "A model helps at thresholds where it beats both treating all and treating none.",
    "selection": "A term that comes and goes is an uncertain choice.",
    "sizes": "The elpd is the log score summed over rows; higher is better.",
    "stability": "A sharp diagonal means that the resamples agree on the ranking.",
    "costs": "What accuracy each further measurement buys.",
    "babic": "Lower is better.",
    "frequency": "How often each term was selected in resamples of all the rows.",
    "effects": "Each is given the other variables, and need not be causal. The marks below a curve "
    "are the patients' centiles.",
    "importance": "The loss when a term is shuffled. Correlated terms can hide each other's worth.",
    "instability": "The longer the bars, the more a prediction depends on the sample drawn.",
}
SEARCHES = ("sizes", "costs", "babic", "frequency")


@contextmanager
def plain_style() -> Iterator[None]:
    """The user's matplotlib style has no effect on a report, and is left as it was."""
    with matplotlib.style.context(["default", SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def drawn(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if not isinstance(block, Figure):
            yield block
            continue
        try:
            plot = block.draw()
        except NothingToPlot:
            continue
        yield Drawing(block.name, take_title(plot), block.caption, plot)


def _figure(results: Results, lead: str | None, kind: str, /, **options: Any) -> Figure:
    draw = partial(getattr(ResultsPlots(results, lead), kind), **options)
    name = " ".join([kind, *filter(None, map(options.get, ("scheme", "method")))])
    is_one_of_many = "method" in options and len(results.methods) > 1
    subject = f"For “{options['method']}”. " if is_one_of_many else ""
    return Figure(name, subject + CAPTIONS[kind], draw)


def _schemes(results: Results) -> list[str]:
    """The external schemes, and the hardest internal one."""
    schemes = reading.main_schemes(results)
    internal = [scheme for scheme, about in schemes.items() if about["internal"]]
    return [name for name in schemes if name not in internal[1:]]


def _curves(
    results: Results, method: str | None, schemes: list[str], *kinds: str
) -> Iterator[Figure]:
    for scheme in schemes:
        for kind in kinds:
            if (getattr(results, kind)["scheme"] == scheme).any():
                yield _figure(results, method, kind, scheme=scheme)


def main_curves(results: Results, method: str | None) -> Iterator[Figure]:
    return _curves(results, method, _schemes(results)[:1], "calibration", "decision")


def roc(results: Results, method: str | None) -> Iterator[Figure]:
    return _curves(results, method, _schemes(results)[:1], "roc")


def other_curves(results: Results, method: str | None) -> Iterator[Figure]:
    return _curves(results, method, _schemes(results)[1:], "calibration", "decision", "roc")


def comparisons(results: Results, method: str | None) -> Iterator[Figure]:
    for place, scheme in enumerate(_schemes(results)):
        compared = reading.rows_of(results.pairs, scheme=scheme)["baseline"].unique()
        if not len(compared):
            continue
        baseline = results.settings["baseline"]
        baseline = baseline if baseline in compared else compared[0]
        yield _figure(results, method, "methods", scheme=scheme)
        yield _figure(results, method, "differences", scheme=scheme, baseline=baseline)
        if place == 0:
            yield _figure(results, method, "terms", scheme=scheme)


def own_search(results: Results, method: str | None) -> Iterator[Figure]:
    for kind in SEARCHES if method else ():
        yield _figure(results, method, kind, method=method)


def stability(results: Results, method: str | None) -> Iterator[Figure]:
    if method:
        yield _figure(results, method, "stability", method=method)
    if any(results.accounts[name].selects for name in reading.developed(results)):
        yield _figure(results, method, "selection", most=MOST_TERMS)


def other_searches(results: Results, method: str | None) -> Iterator[Figure]:
    for name in reading.fitted(results):
        for kind in (*SEARCHES, "stability") if name != method else ():
            yield _figure(results, method, kind, method=name)


def effects(results: Results, method: str | None) -> Iterator[Figure]:
    if method:
        yield _figure(results, method, "effects", method=method)


def importance(results: Results, method: str | None) -> Iterator[Figure]:
    if (results.importance["method"] == method).any():
        yield _figure(results, method, "importance", method=method, most=MOST_TERMS)


def instability(results: Results, method: str | None) -> Iterator[Figure]:
    if (results.instability["method"] == method).any():
        yield _figure(results, method, "instability", method=method)
