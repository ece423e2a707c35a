"""The figures that a report shows, as images that need no other file."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import matplotlib.style

from bayesel.report import reading
from bayesel.report.plots import ResultsPlots
from bayesel.report.plots.style import NothingToPlot, Plot
from bayesel.validation.results import Results

# Text stays text, which the browser can draw in any script. The salt makes the file repeatable.
SVG = {"svg.fonttype": "none", "svg.hashsalt": "bayesel"}
MOST_TERMS = 40
CAPTIONS = {
    "methods": "Each method's performance. Overlapping limits say little: see the paired figure.",
    "differences": "Paired differences. A line that crosses zero shows no clear difference.",
    "terms": "Accuracy against the number of terms: what fewer measurements cost.",
    "roc": "ROC curves. The nearer the top left corner, the better patients are told apart.",
    "calibration": "Calibration. On the diagonal, predictions match what was observed.",
    "decision": "Decision curves. A model helps at thresholds where it beats both simple policies.",
    "selection": "How often each term was kept. A term that comes and goes is an uncertain choice.",
    "sizes": "Performance by size. The elpd is the log score summed over rows; higher is better.",
    "stability": "Stability of the ranking. A sharp diagonal means that the folds agree.",
    "costs": "What accuracy each further measurement buys.",
    "babic": "BIC by size; lower is better.",
    "frequency": "How often each term was selected in resamples of all the rows.",
    "ratios": "Each term's effect on the prediction, given the others. It need not be causal.",
    "importance": "The loss when a term is shuffled. Correlated terms can hide each other's worth.",
    "instability": "The longer the bars, the more a prediction depends on the sample drawn.",
}

Planned = Iterator[tuple[str, str, str, Callable[[], Plot]]]


@dataclass(frozen=True)
class Image:
    name: str
    caption: str
    address: str


def _planned(results: Results, method: str | None) -> Planned:
    """Each figure's section, kind, subject and maker."""
    plots, schemes = ResultsPlots(results, method), reading.main_schemes(results)
    internal = [scheme for scheme, about in schemes.items() if about["internal"]]
    for place, scheme in enumerate(name for name in schemes if name not in internal[1:]):
        compared = reading.rows_of(results.pairs, scheme=scheme)["baseline"].unique()
        if len(compared):
            baseline = results.settings["baseline"]
            baseline = baseline if baseline in compared else compared[0]
            yield "performance", "methods", "", partial(plots.methods, scheme=scheme)
            paired = partial(plots.differences, scheme=scheme, baseline=baseline)
            yield "performance", "differences", "", paired
            if place == 0:
                yield "performance", "terms", "", partial(plots.terms, scheme=scheme)
        for kind in ("roc", "calibration", "decision"):
            if (getattr(results, kind)["scheme"] == scheme).any():
                yield "performance", kind, "", partial(getattr(plots, kind), scheme)
    for name in sorted(reading.fitted(results), key=lambda name: name != method):
        for kind in ("sizes", "stability", "costs", "babic", "frequency"):
            yield "selection", kind, name, partial(getattr(plots, kind), name)
    yield "selection", "selection", "", partial(plots.selection, most=MOST_TERMS)
    if method is None:
        return
    yield "model", "ratios", method, partial(plots.ratios, method)
    if (results.importance["method"] == method).any():
        yield "model", "importance", method, partial(plots.importance, method, most=MOST_TERMS)
    if (results.instability["method"] == method).any():
        yield "diagnostics", "instability", method, partial(plots.instability, method=method)


def figures(results: Results, method: str | None) -> dict[str, list[Image]]:
    """By section. The user's matplotlib style has no effect on a report, and is left as it was."""
    found: dict[str, list[Image]] = {
        section: [] for section in ("performance", "selection", "model", "diagnostics")
    }
    with matplotlib.style.context(["default", SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for section, kind, subject, draw in _planned(results, method):
            try:
                figure = draw()
            except NothingToPlot:
                continue
            image = BytesIO()
            figure.savefig(image, format="svg", metadata={"Date": None})
            address = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
            caption = f"“{subject}”. {CAPTIONS[kind]}" if subject else CAPTIONS[kind]
            found[section].append(Image(f"{kind} {subject}", caption, address))
    return found
