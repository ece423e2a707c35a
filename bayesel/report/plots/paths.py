"""Figures of a search: what each further term adds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesel.errors import require_count, require_known
from bayesel.fitting.tables import each_outcome
from bayesel.metrics.registry import METRICS
from bayesel.projection.path import Path
from bayesel.report.plots import style
from bayesel.report.plots.style import GUIDE, NothingToPlot, Plot

LABELS = {metric.name: metric.label for metric in METRICS} | {
    "elpd_diff": "elpd less the reference's",
    "explained": "Share of the divergence explained",
}
VALIDATION = {
    "loo": "search validated by leave-one-out",
    "kfold": "search validated by K-fold",
    None: "search not validated, so optimistic",
}
RESAMPLED = {"halves": "Half-samples", "draws": "Posterior draws", "folds": "Folds"}
MOST_NUMBERED_SIZES = 20


def _headline(curve: pd.DataFrame) -> str:
    return next(metric.name for metric in METRICS if metric.name in curve)


def _steps(terms: list[str], forced: bool = True) -> list[str]:
    start = "forced terms, if any" if forced else "no terms"
    return [f"{term}  ({size})" for size, term in enumerate([start, *terms])]


def _size_label(path: Path, size: int) -> str:
    return f"{'fixed' if size == path.fixed_size else 'suggested'} size: {size}"


def _mark_row(axes: Axes, row: int, name: str) -> None:
    axes.axhspan(row - 0.5, row + 0.5, color=style.PALE, zorder=0, label=name)


def _measures(path: Path, metric: str | None) -> list[tuple[str, str]]:
    """The outcome and column of each panel."""
    curves = path.curves
    if metric is not None:
        known = [name for name in LABELS if any(name in curve for curve in curves.values())]
        require_known(metric, known, "metric")
        return [(name, metric) for name, curve in curves.items() if metric in curve]
    found = [(name, "elpd_diff") for name in curves]
    return found + [(name, _headline(curves[name])) for name in curves if len(curves) == 1]


def _reference(path: Path, outcome: str, column: str) -> float:
    fixed = {"elpd_diff": 0, "explained": 1}
    return fixed[column] if column in fixed else path.reference.loc[outcome, column]


def sizes(path: Path, size: int, metric: str | None = None) -> Plot:
    measures, several = _measures(path, metric), len(path.curves) > 1
    names = _steps(path.ranking, bool(path.forced))
    figure, panels = style.row_panels(names, [name if several else "" for name, _ in measures])
    for axes, (outcome, column) in zip(panels, measures, strict=True):
        curve = path.curves[outcome]
        has_error = f"{column}_se" in curve
        if has_error:
            limits = (curve[column] + sign * curve[f"{column}_se"] for sign in (-1, 1))
            axes.hlines(curve.index, *limits, color=style.COLOURS[0])
        axes.plot(curve[column], curve.index, label="submodel", **style.series(0))
        axes.axvline(_reference(path, outcome, column), label="reference", **GUIDE)
        _mark_row(axes, size, _size_label(path, size))
        name = f"{LABELS[column]} (± 1 SE)" if has_error else LABELS[column]
        axes.set_xlabel(style.label(name, 24 if several else 44))
    title = f"Performance as terms are added ({VALIDATION[path.validation]})"
    return style.finish(figure, title, below=True)


def costs(path: Path, size: int) -> Plot:
    curves = path.curves
    first = next(iter(curves.values()))
    if "cost" not in first:
        raise NothingToPlot("This search had no costs. Give Projection(costs=) the prices.")
    named = path.ranking[: min(size + 3, MOST_NUMBERED_SIZES)]
    figure, panels = style.panels(style.outcome_titles(curves))
    for axes, (outcome, curve) in zip(panels, curves.items(), strict=True):
        column = _headline(curve)
        axes.plot(curve["cost"], curve[column], drawstyle="steps-post", **style.series(0))
        axes.axhline(_reference(path, outcome, column), label="reference", **GUIDE)
        axes.plot(
            *curve.loc[size, ["cost", column]], "o", label=_size_label(path, size), **style.RING
        )
        # The terms of a panel cost nothing more, and share a label.
        for cost, steps in curve.loc[1 : len(named)].groupby("cost"):
            text = "-".join(map(str, dict.fromkeys(steps.index[[0, -1]])))
            point = cost, steps[column].iloc[-1]
            axes.annotate(text, point, (7, -12), textcoords="offset points", fontsize=8)
        axes.set(xlabel="Total cost of the measurements", ylabel=LABELS[column])
    for step, term in enumerate(named, 1):
        panels[-1].plot([], [], " ", label=style.key(f"{step}: {term}"))
    return style.finish(figure, f"Accuracy against cost ({VALIDATION[path.validation]})")


def stability(path: Path, size: int, most: int) -> Plot:
    require_count(most, "most")
    if path.stability is None or path.stability.empty:
        raise NothingToPlot("Stability needs a search that was validated.")
    shares = path.stability.T.iloc[:most]
    count = shares.shape[1]
    figure, (axes,) = style.row_panels(list(shares.index), [""], min(6.5, 2.6 + 0.3 * count))
    texts = shares.map(lambda share: f"{100 * share:.0f}" if share >= 0.005 else "")
    mesh = style.shade(axes, shares, texts if count <= MOST_NUMBERED_SIZES else None)
    if count > MOST_NUMBERED_SIZES:
        figure.colorbar(mesh, label="Share of resamples", aspect=40)
    ticks = range(0, count, 1 + (count - 1) // MOST_NUMBERED_SIZES)
    axes.set_xticks(ticks, [str(tick + 1) for tick in ticks])
    axes.axvline(size - 0.5, color=style.COLOURS[1], linewidth=2, label=_size_label(path, size))
    axes.set_xlabel("Size")
    cut = style.first_of(len(shares), path.stability.shape[1])
    title = f"{RESAMPLED[path.resamples]} (%) that include each term by each size{cut}"
    return style.finish(figure, title, below=True)


def babic(table: pd.DataFrame) -> Plot:
    """The joint path if there is one, and otherwise each outcome's own."""
    if "babic" not in table:
        return _own_paths(each_outcome(table))
    figure, (axes,) = style.row_panels(_steps(list(table["term"][1:])), [""])
    own = [column for column in table if column.startswith("nbic[")]
    for index, column in enumerate(own if len(own) > 1 else [], 1):
        look: style.Look = style.series(index) | {"linewidth": 0.9, "markerfacecolor": "white"}
        axes.plot(table[column], table.index, label=style.key(column[5:-1]), **look)
    bold: style.Look = style.series(0) | {"linewidth": 2.2}
    axes.plot(table["babic"], table.index, label="baBIC", **bold)
    _mark_row(axes, int(table["chosen"].argmax()), "chosen size")
    axes.set_xlabel("Normalised BIC (0 is an outcome's own best model, 1 its full model)")
    return style.finish(figure, "Backward elimination, read from the bottom up", below=True)


def _own_paths(paths: Mapping[str, pd.DataFrame]) -> Plot:
    figure, (axes,) = style.panels([""])
    for index, (name, path) in enumerate(paths.items()):
        size = np.asarray(path.get("size", path.index))
        axes.plot(size, path["nbic"], label=style.key(name), **style.series(index))
        best = path["chosen"].to_numpy(bool)
        axes.plot(size[best], path["nbic"][best], "o", label="own best model", **style.RING)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Terms beyond the forced ones", ylabel="Normalised BIC")
    return style.finish(figure, "Each outcome's own search")
