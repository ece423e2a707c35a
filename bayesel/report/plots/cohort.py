"""Figures of the data before any model: associations, the flow of patients, and one's series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesel.data.labels import find_names, name_list
from bayesel.data.labs.assembly import Prepared
from bayesel.errors import DataError
from bayesel.report.plots import style
from bayesel.report.plots.style import FONT, GREY, NothingToPlot, Plot

MOST_NUMBERED = 16
MOST_VARIABLES = 100
USUAL_TESTS = 12
LONGEST_COLUMN_NAME = 16


def plot_associations(associations: pd.DataFrame) -> Plot:
    """Draw the associations between variables as a shaded square.

    Parameters
    ----------
    associations : DataFrame
        The table of Cramér's V that `associations` returns, of up to 100 variables.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, which pyplot does not know of.

    Examples
    --------
    >>> import bayesel as bs
    >>> from bayesel.data.simulated import labs
    >>> figure = bs.plot_associations(bs.associations(labs().iloc[:, :4]))
    >>> len(figure.axes[0].get_yticklabels())
    4
    """
    if not isinstance(associations, pd.DataFrame) or not associations.index.equals(
        associations.columns
    ):
        raise DataError("Give the square table that bs.associations(X, y) returns.")
    if not 0 < (count := len(associations)) <= MOST_VARIABLES:
        raise DataError(f"Choose 1 to {MOST_VARIABLES} variables to show, not {count}.")
    names, numbered = [str(name) for name in associations.index], count <= MOST_NUMBERED
    # Long names are written once, and numbered for the columns.
    if coded := max(map(len, names)) > LONGEST_COLUMN_NAME:
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    width = 1.2 + max(2.5, count * (0.4 if numbered else 0.21))
    figure, (axes,) = style.row_panels(names, [""], width, row=0.36 if numbered else 0.21)
    texts = associations.map(lambda value: "" if pd.isna(value) else f"{value:.2f}")
    mesh = style.shade(axes, associations, texts if numbered else None)
    style.name_columns(axes, range(1, count + 1) if coded else names, upright=not coded)
    figure.colorbar(mesh, aspect=35).ax.tick_params(labelsize=FONT)
    return style.finish(figure, "Cramér's V: 0 is no association, and 1 a complete one")


@dataclass(frozen=True)
class PreparedPlots:
    """The figures of a prepared cohort, as `prepared.plot` offers them.

    Parameters
    ----------
    prepared : Prepared
        What `prepare` returned.
    """

    prepared: Prepared

    def flow(self) -> Plot:
        """The patients left and excluded at each step.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, which pyplot does not know of.
        """
        steps = self.prepared.flow
        figure = Plot((6.4, 0.6 + 1.05 * len(steps)), layout="constrained")
        axes = figure.add_subplot(xlim=(0, 1), ylim=(len(steps) - 0.5, -0.5))
        axes.set_axis_off()
        box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "black"}
        arrow = {"arrowstyle": "<|-", "color": GREY}
        look: style.Look = {"ha": "center", "va": "center", "fontsize": FONT + 1, "bbox": box}
        above = None
        for row, step in enumerate(steps.itertuples()):
            text = f"{step.patients:,} patients\n{style.label(step.step, 40)}"
            if above is None:
                above = axes.text(0.33, row, text, **look)
                continue
            above = axes.annotate(text, (0.5, -0.15), (0.33, row), above, "data", arrow, **look)
            if step.excluded:
                place = (0.33, row - 0.5), (0.82, row - 0.5)
                axes.annotate(f"{step.excluded:,} excluded", *place, arrowprops=arrow, **look)
        return style.finish(figure, "Flow of patients")

    def timeline(self, patient: object, tests: str | Sequence[str] | None = None) -> Plot:
        """One patient's results over time: the window, the reading used, and the outcome.

        Parameters
        ----------
        patient : object
            The patient's ID.
        tests : str or sequence of str, optional
            The tests to show. By default, the first 12 in the table of which they have a result.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, which pyplot does not know of.
        """
        history, known = self.prepared.history, self.prepared.tests
        place, kept = history.find(patient), list(known.index[known["kept"]])
        names = kept if tests is None else find_names(name_list(tests), list(known.index), "tests")
        found = {name: history.readings(place, name) for name in names}
        if tests is None:
            found = dict([item for item in found.items() if len(item[1])][:USUAL_TESTS])
        if not found:
            raise NothingToPlot(f"Patient {patient!r} has no dated result of these tests.")
        figure, panels = style.row_stack(list(found))
        start, stop = history.window
        for axes, (name, readings) in zip(panels, found.items(), strict=True):
            _results(axes, readings)
            for bound in history.normal(place, name):
                axes.axhline(bound, label="limit of normal", **style.GUIDE)
            for index, (what, day) in enumerate(history.ending(place).items(), 1):
                look: style.Look = style.series(index) | {"marker": ""}
                axes.axvline(day, label=style.key(what), **look)
        low, high = panels[0].get_xlim()
        edges = start if np.isfinite(start) else low, stop if np.isfinite(stop) else high
        for axes in panels:
            axes.axvspan(*edges, color=style.PALE, linewidth=3, zorder=0, label="window")
        panels[-1].set_xlabel("Days from the key date")
        return style.finish(figure, f"Patient {patient}", below=True)


def _results(axes: Axes, readings: pd.DataFrame) -> None:
    values, days = readings["value"], readings["day"]
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.remove_unused_categories().cat
        axes.set_yticks(
            range(len(levels.categories)), [style.label(v, 16) for v in levels.categories]
        )
        values = levels.codes
    colour, used = style.COLOURS[0], readings["used"].to_numpy(bool)
    line: style.Look = {"color": colour, "linewidth": 0.8, "markerfacecolor": "white"}
    axes.plot(days, values, "o-", markersize=4, label="result", **line)
    if used.any():
        axes.plot(days[used], values[used], "D", color=colour, markersize=7, label="used")
    axes.margins(y=0.2)
