"""A panel for each variable of a model: its effect along its range, or at each of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from bayesel.data.codebook import Codebook
from bayesel.data.labels import name_list
from bayesel.design.level_order import reading_order
from bayesel.errors import require_known
from bayesel.fitting.contrasts import written
from bayesel.fitting.effects import curve_table, effect_table
from bayesel.fitting.model import LinearModel
from bayesel.fitting.tables import each_outcome
from bayesel.fitting.variables import Variable, variables_of
from bayesel.methods.account import Account
from bayesel.report.plots import style
from bayesel.report.plots.style import GREY, GUIDE, NothingToPlot, Plot
from bayesel.report.wording import capital, spaced
from bayesel.wording import percent

MOST_PANELS = 24
# A positive number whose top is this many times farther from its median than its bottom is.
SKEW_FOR_LOG_AXIS = 4
LIMITS_IN_VIEW = 0.5  # how far limits may stretch an axis, in heights of the estimates


@dataclass(frozen=True, eq=False)
class Panel:
    """`rows` and `reference` are this variable's part of a `curve_table`."""

    outcome: str
    variable: Variable
    rows: pd.DataFrame
    reference: pd.DataFrame


def effects(
    account: Account, level: float, variables: Sequence[str] | None, outcome: str | None
) -> Plot:
    models = {n: one for n, one in account.models.items() if isinstance(one, LinearModel)}
    if not any(model.encoder.columns for model in models.values()):
        raise NothingToPlot("This model has no coefficients to show.")
    if outcome is not None:
        require_known(outcome, list(models), "outcome")
    inputs = list(dict.fromkeys(name for one in models.values() for name in one.encoder.sources))
    for name in (wanted := name_list(variables) or inputs[:MOST_PANELS]):
        require_known(name, inputs, "variables")
    found = [
        panel
        for name in (models if outcome is None else [outcome])
        for panel in _panels(account, name, level, wanted)
    ]
    if not (shown := found[:MOST_PANELS] if variables is None else found):
        raise NothingToPlot("This model has no effect to show.")
    book = Codebook.of(account.labels)
    titles = [book.term(one.outcome) if len(models) > 1 else "" for one in shown]
    figure, panels = style.panels(titles)
    rows, columns = panels[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    figure.set_size_inches(max(2.7 * columns, 5), 0.9 + (2.3 if len(shown) > 1 else 3.2) * rows)
    for axes, panel in zip(panels, shown, strict=True):
        (_curve if _is_curve(panel) else _levels)(axes, panel, book)
        axes.set_xlabel(style.label(book.name(panel.variable.name), 32))
        # Panels of one outcome share a scale, so that a weak effect looks weak.
        _effect_axis(axes, pd.concat([one.rows for one in shown if one.outcome == panel.outcome]))
    left_out = 0 if variables else len(inputs) - len(wanted)
    has_limits = any(one.rows["lower"].notna().any() for one in shown)
    title = "Effects against the median or the reference level"
    title += f", with {percent(level)} limits" if has_limits else ""
    return style.finish(
        figure, title + style.first_of(len(shown), len(found) + left_out), below=True
    )


def _panels(account: Account, outcome: str, level: float, wanted: Sequence[str]) -> list[Panel]:
    model, stored = account.models[outcome], account.tables.get("reference_curves")
    curves, variables, panels = curve_table(model, wanted, level), variables_of(model), []
    stated = cache(partial(effect_table, model, level))
    references = each_outcome(stored.rows) if stored else {}
    reference = references.get(outcome, references.get("", curves[:0]))
    for name in (name for name in wanted if name in variables):
        rows = curves[curves.index == name]
        if rows.empty:  # its range is not known, so its contrasts stand in for a curve
            rows = stated()[stated().index == name]
            rows = rows[rows["value"].notna()].assign(value=lambda own: own["contrast"])
        if rows["estimate"].notna().any():
            panels.append(Panel(outcome, variables[name], rows, reference[reference.index == name]))
    return panels


def _is_curve(panel: Panel) -> bool:
    return not panel.variable.choices and not isinstance(panel.rows["value"].iloc[0], str)


def _series(panel: Panel, book: Codebook) -> list[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """The name, the rows and the reference's rows for each condition and category."""
    found, reference = [], panel.reference
    for (given, category), rows in panel.rows.groupby(["given", "category"], sort=False):
        alike = reference[(reference["given"] == given) & (reference["category"] == category)]
        found.append((", ".join(filter(None, [book.term(given), category])), rows, alike))
    return found


def _figures(rows: pd.DataFrame) -> np.ndarray:
    return rows[["estimate", "lower", "upper"]].to_numpy(float).T


def _curve(axes: Axes, panel: Panel, book: Codebook) -> None:
    series = _series(panel, book)
    for index, (name, rows, reference) in enumerate(series):
        colour, values = style.series(index)["color"], rows["value"].to_numpy(float)
        estimate, lower, upper = _figures(rows)
        axes.fill_between(values, lower, upper, color=colour, alpha=0.18, linewidth=0)
        look: style.Look = style.series(index) | {"marker": "none"}
        axes.plot(values, estimate, label=_key(name, reference, series), **look)
        if len(reference):
            look = {"color": GREY if len(series) == 1 else colour, "linestyle": (0, (1, 1))}
            axes.plot(reference["value"].to_numpy(float), _figures(reference)[0], **look)
            axes.plot([], [], label="reference model", color=GREY, linestyle=look["linestyle"])
    _own_legend(axes, series)
    low, high, median = values[0], values[-1], panel.variable.median
    if low > 0 and high - median > SKEW_FOR_LOG_AXIS * (median - low):
        axes.set_xscale("log")
        log_ticks(axes.xaxis, high / low)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    # Rounding makes centiles coincide, so a mark is as tall as the number that it stands for.
    marks, counts = np.unique(panel.variable.quantiles, return_counts=True)
    if marks.size:
        heights = 0.04 + 0.06 * (counts - 1) / max(counts.max() - 1, 3)
        axes.vlines(marks, 0, heights, GREY, linewidth=0.7, transform=axes.get_xaxis_transform())


def _levels(axes: Axes, panel: Panel, book: Codebook) -> None:
    series, levels = _series(panel, book), list(dict.fromkeys(panel.rows["value"]))
    if factor := panel.variable.factor:
        levels = [level for level in reading_order(factor) if level in levels]
    width = 0.5 / len(series)
    for index, (name, rows, reference) in enumerate(series):
        look: style.Look = style.series(index) | {"linestyle": "none"}
        shift = (index + 0.5) * width - 0.25
        at = np.array([levels.index(level) for level in rows["value"]]) + shift
        estimate, lower, upper = _figures(rows)
        axes.vlines(at, lower, upper, look["color"], linewidth=1.4)
        axes.plot(at, estimate, label=_key(name, reference, series), **look)
        if len(reference):
            at = np.array([levels.index(level) for level in reference["value"]]) + shift + width / 3
            look |= {"color": GREY, "markerfacecolor": "white"}
            axes.plot(at, _figures(reference)[0], label="reference model", **look)
    _own_legend(axes, series)
    names = [book.level(panel.variable.name, written(level)) for level in levels]
    is_crowded = len(names) * max(map(len, names)) > 22
    slanted: style.Look = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(
        range(len(levels)),
        [style.label(name, 18) for name in names],
        **(slanted if is_crowded else {}),
    )
    axes.set_xlim(-0.6, len(levels) - 0.4)


def _key(name: str, reference: pd.DataFrame, series: Sequence[object]) -> str:
    if len(series) > 1:
        return style.key(name)
    return "this model" if len(reference) else ""


def _own_legend(axes: Axes, series: Sequence[object]) -> None:
    """Conditions differ from panel to panel, so they stay out of the figure's legend."""
    if len(series) > 1:
        lines = [line for line in axes.lines if line.get_label() != "reference model"]
        lines = [line for line in lines if not str(line.get_label()).startswith("_")]
        axes.legend(handles=lines, fontsize=style.FONT - 2, frameon=False)
        for line in lines:
            line.set_label("")


def _effect_axis(axes: Axes, rows: pd.DataFrame) -> None:
    measure = rows["measure"].iloc[0]
    is_ratio = measure != "difference"
    with np.errstate(divide="ignore"):
        figures = np.log(_figures(rows)) if is_ratio else _figures(rows)
    estimates = np.append(figures[0][np.isfinite(figures[0])], 0)
    every = np.append(figures[np.isfinite(figures)], 0)
    room = LIMITS_IN_VIEW * max(np.ptp(estimates), np.median(np.abs(every)))
    low, high = max(every.min(), estimates.min() - room), min(every.max(), estimates.max() + room)
    margin = 0.05 * (high - low) or 0.1
    low, high = low - 3 * margin, high + margin  # the rug is below
    if is_ratio:
        low, high = np.exp(np.clip([low, high], -100, 100))
        axes.set_yscale("log")
        log_ticks(axes.yaxis, high / low, widest=300)
    axes.axhline(float(is_ratio), **GUIDE)
    axes.set(ylim=(low, high), ylabel=style.label(capital(spaced(measure)), 24))


def log_ticks(axis: Axis, ratio: float, widest: float = 60) -> None:
    """Up to the `widest` ratio between its ends, there is room for the 2s and 5s."""
    steps = (1, 2, 5) if ratio < widest else (1,)
    axis.set_major_locator(LogLocator(subs=steps) if ratio > 5 else MaxNLocator(4))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
