"""What the figures share. Every series differs in shape or dash as well as in colour."""

import textwrap
from collections.abc import Collection, Sequence
from io import BytesIO
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesel.errors import DataError

Look = dict[str, Any]
"""Keywords for one of matplotlib's drawing methods."""

# Okabe and Ito's colours, without the yellow that vanishes on paper.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX<>*"
DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 2, 1, 2)))
GREY, PALE = "#555555", "#E6E6E6"
FONT = 9
GUIDE: Look = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (3, 3)), "zorder": 1}
RING: Look = {"markersize": 12, "markerfacecolor": "none", "color": "black"}
MOST_LINES = 3


class NothingToPlot(DataError):
    """These results lack what the figure shows."""


class Plot(Figure):
    """A figure that pyplot does not know of, and that a notebook still displays."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def label(name: object, width: int = 44) -> str:
    """A user's text, wrapped and never read as mathematics. A huge one loses its middle."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(lines) > MOST_LINES:
        lines = [*lines[: MOST_LINES - 1], "…" + text[1 - width :]]
    return "\n".join(lines).replace("$", r"\$")


def outcome_titles(outcomes: Collection[str]) -> list[str]:
    """For a panel each. An only outcome needs no naming."""
    return list(outcomes) if len(outcomes) > 1 else [""]


def series(index: int) -> Look:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 4.5,
        "linewidth": 1.4,
    }


def _grid(
    titles: Sequence[object], most: int, margin: float, width: float, height: float, **shared: Any
) -> tuple[Plot, list[Axes]]:
    rows = ceil(len(titles) / most)
    columns = ceil(len(titles) / rows)
    figure = Plot((margin + width * columns, 0.4 + height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for spare in panels[len(titles) :]:
        spare.remove()
    for axes, title in zip(panels, titles, strict=False):
        axes.set_title(label(title, int(11 * width)), fontsize=FONT + 1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=FONT)
        axes.xaxis.label.set_size(FONT)
        axes.yaxis.label.set_size(FONT)
        axes.set_axisbelow(True)
    return figure, panels[: len(titles)]


def panels(titles: Sequence[object], below: bool = False) -> tuple[Plot, list[Axes]]:
    """A panel for each title, with room on the right for a legend, unless that goes `below`."""
    width, height = (4.6, 3.9) if len(titles) == 1 else (3.4, 3.1)
    return _grid(titles, 3 if len(titles) > 4 else 2, 0.3 if below else 2.2, width, height)


def row_panels(
    names: Sequence[object], titles: Sequence[object], width: float | None = None, row: float = 0.23
) -> tuple[Plot, list[Axes]]:
    """Panels that share a row for each name, top down, however many and long the names are."""
    labels = [label(name) for name in names]
    lines = [text.split("\n") for text in labels]
    margin = 0.3 + 0.072 * max(len(line) for text in lines for line in text)
    height = 0.9 + len(names) * max(row, 0.04 + 0.15 * max(map(len, lines)))
    width = width or {1: 4.8, 2: 3.1}.get(len(titles), 2.2)
    figure, found = _grid(titles, 4, margin, width, max(height, 1.7), sharey=True)
    found[0].set_yticks(range(len(names)), labels)
    found[0].set_ylim(len(names) - 0.5, -0.5)
    for axes in found:
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="y", color=PALE, linewidth=0.6)
        axes.xaxis.set_major_locator(MaxNLocator(5 if width > 3 else 4, steps=[1, 2, 5, 10]))
    return figure, found


def row_stack(titles: Sequence[object]) -> tuple[Plot, list[Axes]]:
    """Low panels, one above the other, on one horizontal axis."""
    figure, found = _grid(titles, 1, 0.5, 6.5, 1.15, sharex=True)
    figure.set_figheight(figure.get_figheight() + 0.9)
    return figure, found


def intervals(axes: Axes, rows: Any, table: pd.DataFrame, index: int = 0, name: str = "") -> None:
    """A mark at each `estimate`, and a line from `lower` to `upper`."""
    style: Look = series(index) | {"linestyle": "none"}
    axes.hlines(rows, table["lower"], table["upper"], color=style["color"], linewidth=1.4)
    face = "white" if index else style["color"]
    axes.plot(table["estimate"], rows, markerfacecolor=face, label=key(name), **style)


def key(name: object) -> str:
    """A legend's entry. One that began with an underscore would be dropped."""
    text = label(name, 26)
    return f" {text}" if text.startswith("_") else text


def finish(figure: Plot, title: str, below: bool = False) -> Plot:
    """Add the title, and one legend for all the panels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    if entries and not below:
        needed = 0.8 + sum(0.2 + 0.15 * name.count("\n") for name in entries)
        figure.set_figheight(max(figure.get_figheight(), needed))
    columns = max(1, min(3, int(figure.get_figwidth() / 2.3))) if below else 1
    if below and len(entries) > columns:
        figure.set_figheight(figure.get_figheight() + 0.2 * (ceil(len(entries) / columns) - 1))
    if entries:
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center" if below else "outside right center",
            ncols=columns,
            fontsize=FONT,
            frameon=False,
            handlelength=3,
        )
    figure.set_label(title)
    figure.suptitle(label(title, int(11 * figure.get_figwidth())), fontsize=FONT + 2)
    return figure


def take_title(figure: Plot) -> str:
    """Remove the title, for a caption to hold."""
    figure.suptitle("")
    return str(figure.get_label())


def shade(axes: Axes, shares: pd.DataFrame, texts: pd.DataFrame | None = None) -> Any:
    """Shares as cells from white to dark, with a text in each. One that is NaN is hatched."""
    values = shares.to_numpy(float)
    rows, columns = (np.arange(size + 1) - 0.5 for size in values.shape)
    axes.grid(False)
    axes.patch.set(hatch="////", edgecolor="#BBBBBB")
    mesh = axes.pcolormesh(columns, rows, values, cmap="Blues", vmin=0, vmax=1)
    for (row, column), text in np.ndenumerate([] if texts is None else texts.to_numpy(object)):
        if text:
            colour = "white" if values[row, column] > 0.6 else "black"
            cell = axes.text(column, row, text, ha="center", va="center", color=colour)
            cell.set(fontsize=FONT - 1, in_layout=False)
    return mesh


def name_columns(axes: Axes, names: Sequence[object], upright: bool) -> None:
    """Name each column of cells. Names on their side need a taller figure."""
    labels = [label(name, 44 if upright else 12) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=90 if upright else 0)
    if upright:
        figure: Any = axes.figure
        longest = max(len(line) for text in labels for line in text.split("\n"))
        figure.set_figheight(figure.get_figheight() + 0.072 * longest)


def first_of(count: int, total: int) -> str:
    """For a title, where rows were left out."""
    return f" (the first {count} of {total})" if count < total else ""
