"""The figures of one fitted model, and of one search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayesel.data.frames import as_table
from bayesel.errors import DataError, require_count
from bayesel.fitting.group_tables import BETWEEN_GROUPS
from bayesel.fitting.tables import each_outcome
from bayesel.methods.account import Account
from bayesel.methods.predictor import Predictor
from bayesel.projection.path import Path
from bayesel.projection.sizes import SizeRule
from bayesel.report.naming import labelled_account
from bayesel.report.plots import curves, paths, style
from bayesel.report.plots.docstrings import documented
from bayesel.report.plots.style import GUIDE, NothingToPlot, Plot
from bayesel.report.wording import capital, spaced
from bayesel.wording import percent

MOST_ROWS = 50
MOST_CURVES = 10
# Beyond this a limit says "unknown", and would squeeze the other rows into a line.
WIDEST_RATIO = 1e4


@documented
@dataclass(frozen=True)
class PathPlots:
    """The figures of a search, as `path.plot` offers them. `path.plot()` is `path.plot.sizes()`.

    Parameters
    ----------
    path : Path
        What `Reference.search` returned.
    """

    path: Path

    def _marked(self, size: SizeRule) -> tuple[Path, int]:
        path = self.path if isinstance(size, str) else replace(self.path, fixed_size=size)
        return path, self.path.suggest_size(size)

    def sizes(self, size: SizeRule = "default", metric: str | None = None) -> Plot:
        """Performance by size against the reference."""
        return paths.sizes(*self._marked(size), metric)

    __call__ = sizes

    def stability(self, size: SizeRule = "default", most: int = MOST_ROWS) -> Plot:
        """How often the folds rank each term within each size."""
        return paths.stability(*self._marked(size), most)

    def costs(self, size: SizeRule = "default") -> Plot:
        """Accuracy against the cost of the measurements."""
        return paths.costs(*self._marked(size))


@documented
class FitPlots:
    """The figures that need only a method's account."""

    def __init__(self, account: Account, level: float) -> None:
        # The curves read the models, which know only the columns' own names.
        self._unlabelled, self._account, self._level = account, labelled_account(account), level

    def _table(self, holds: str, needs: str) -> pd.DataFrame:
        if holds not in self._account.tables:
            raise NothingToPlot(f"This figure needs {needs}.")
        return self._account.tables[holds].rows

    def _search(self) -> tuple[Path, int]:
        if self._account.search is None or self._account.size is None:
            raise NothingToPlot("This figure needs the search of a Projection.")
        return self._account.search, self._account.size

    def sizes(self, metric: str | None = None) -> Plot:
        """A projection's performance by size against its reference."""
        return paths.sizes(*self._search(), metric)

    def stability(self, most: int = MOST_ROWS) -> Plot:
        """How often the folds of a projection's search rank each term within each size."""
        return paths.stability(*self._search(), most)

    def costs(self) -> Plot:
        """A projection's accuracy against the cost of the measurements."""
        return paths.costs(*self._search())

    def babic(self) -> Plot:
        """Normalised BIC by size."""
        return paths.babic(self._table("bic_by_size", "the path of a BaBIC"))

    def frequency(self, most: int = MOST_ROWS) -> Plot:
        """How often a resampling selector chose each term."""
        require_count(most, "most")
        frequencies = self._table("frequencies", "a resampling selector")["frequency"]
        shares = pd.DataFrame(each_outcome(frequencies))
        shown = shares.loc[shares.mean(axis=1).nlargest(most).index]
        kept = each_outcome(self._account.summary)
        figure, panels = style.row_panels(list(shown.index), list(shown))
        for axes, (outcome, share) in zip(panels, shown.items(), strict=True):
            held = share.index.isin(kept[outcome]["term"] if outcome in kept else [])
            for rows, name, face in ((held, "kept", style.COLOURS[0]), (~held, "dropped", "white")):
                if rows.any():
                    look: style.Look = {"facecolor": face, "edgecolor": style.COLOURS[0]}
                    axes.barh(np.flatnonzero(rows), share[rows], 0.65, label=name, **look)
            axes.set(xlim=(0, 1), xlabel="Share of resamples")
            axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
        cut = style.first_of(len(shown), len(shares))
        return style.finish(figure, f"Selection frequency{cut}", below=True)

    def effects(self, variables: Sequence[str] | None = None, outcome: str | None = None) -> Plot:
        """Each variable's effect with limits, over a rug, beside the reference's for a projection.

        Parameters
        ----------
        variables : list of str, default=None
            The variables to show. By default all, or the first 24 panels.
        """
        return curves.effects(self._unlabelled, self._level, variables, outcome)

    def ratios(self, most: int = MOST_ROWS, dropped: bool = False) -> Plot:
        """Ratios per unit with intervals, beside the reference's for a projection."""
        require_count(most, "most")
        summary, reference = self._account.summary, self._account.tables.get("reference_effects")
        if summary is not None:
            summary = summary[summary["measure"] != BETWEEN_GROUPS]
        if summary is None or summary["estimate"].isna().all():
            raise NothingToPlot("This model has no coefficients to show.")
        if dropped and reference is None:
            raise NothingToPlot("dropped=True needs a Projection's reference.")
        own, others = each_outcome(summary), each_outcome(reference.rows) if reference else {}
        tables = [*own.values(), *(others.values() if dropped else ())]
        slopes = [table.index[table["measure"] != BETWEEN_GROUPS] for table in tables]
        names = list(dict.fromkeys(column for own in slopes for column in own))
        shown = names[:most]
        figure, panels = style.row_panels(shown, list(own), row=0.32 if others else 0.23)
        rows, key = np.arange(len(shown)) - (0.16 if others else 0), "submodel" if others else ""
        for axes, (outcome, table) in zip(panels, own.items(), strict=True):
            style.intervals(axes, rows, table.reindex(shown), 0, key)
            if outcome in others:
                style.intervals(axes, rows + 0.32, others[outcome].reindex(shown), 1, "reference")
            for row in np.flatnonzero(pd.Index(shown).isin(table.index[table["estimate"].isna()])):
                where = axes.get_yaxis_transform()
                axes.text(0.02, rows[row], "no estimate", transform=where, va="center", fontsize=8)
            _ratio_axis(axes, table["measure"].iloc[0])
        limits = (
            f", with {percent(self._level)} intervals" if summary["lower"].notna().any() else ""
        )
        title = f"Effects per unit{limits}{style.first_of(len(shown), len(names))}"
        return style.finish(figure, title, below=True)


def _ratio_axis(axes: Axes, measure: str) -> None:
    axes.axvline(float(measure != "difference"), **GUIDE)
    axes.set_xlabel(style.label(capital(spaced(measure)), 30))
    if measure == "difference":
        return
    axes.set_xscale("log")
    low, high = np.clip(axes.get_xlim(), 1 / WIDEST_RATIO, WIDEST_RATIO)
    marks = np.concatenate([np.asarray(line.get_xdata(), float) for line in axes.lines])
    marks = marks[np.isfinite(marks) & (marks > 0)]
    low, high = min(low, marks.min() / 1.02), max(high, marks.max() * 1.02)
    axes.set_xlim(low, high)
    curves.log_ticks(axes.xaxis, high / low)


@documented
class ModelPlots(FitPlots):
    """The figures of a fitted or loaded model, as `model.plot` offers them.

    Parameters
    ----------
    model : Predictor
        The model.
    level : float, default=0.95
        The level of the intervals.
    """

    def __init__(self, model: Predictor, level: float = 0.95) -> None:
        super().__init__(model.account(level), level)
        self._model = model

    def __call__(self) -> Plot:
        return self.ratios()

    def cumulative_incidence(self, X: object, outcome: str | None = None) -> Plot:
        """The predicted risk over time of each row of X, which is named by its index."""
        table, model = as_table(X), self._model
        if not 0 < len(table) <= MOST_CURVES:
            raise DataError(f"Give 1 to {MOST_CURVES} rows, one for each curve, not {len(table)}.")
        names = list(model.models_) if outcome is None else [outcome]
        names = [name for name in names if model.model_of(name).family.needs_time]
        if not names:
            raise NothingToPlot("Cumulative incidence needs a survival outcome.")
        figure, panels = style.panels(names if len(model.models_) > 1 else [""])
        for axes, name in zip(panels, names, strict=True):
            family = model.model_of(name).family
            baseline = family.fitted_baseline
            times = np.linspace(baseline.first_event, baseline.follow_up, 100)
            drawn = (
                "default" if baseline.events is None and baseline.steps is None else "steps-post"
            )
            for index, risks in enumerate(model.predict_risk(table, times, name)):
                look: style.Look = style.series(index) | {"markevery": 12, "drawstyle": drawn}
                axes.plot([0, *times], [0, *risks], label=style.key(table.index[index]), **look)
            axes.set(xlabel=style.label(family.time), ylabel="Predicted risk", xlim=0, ylim=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        return style.finish(figure, "Cumulative incidence, predicted for each row")
