"""The figures of a comparison."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesel.errors import require_count, require_known
from bayesel.metrics.registry import WITH_MEAN
from bayesel.report import reading
from bayesel.report.brackets import limits
from bayesel.report.naming import codebook
from bayesel.report.plots import style
from bayesel.report.plots.docstrings import documented
from bayesel.report.plots.forests import site_forest, subgroup_forest
from bayesel.report.plots.model import MOST_ROWS, FitPlots, ModelPlots
from bayesel.report.plots.style import GUIDE, NothingToPlot, Plot
from bayesel.report.reading import rows_of
from bayesel.validation.intervals import NONE
from bayesel.validation.results import Results
from bayesel.wording import percent

Name = str | None


@documented
class ResultsPlots:
    """The figures of a comparison, as `results.plot` offers them.

    Parameters
    ----------
    results : Results
        What `compare` returned.
    lead : str, optional
        The method whose detail is drawn where there is room for one. By default, the one that
        leads the report.
    """

    def __init__(self, results: Results, lead: Name = None) -> None:
        self._results, self._lead = results, reading.featured(results, lead)
        self._level = percent(results.settings["level"])
        self._book = codebook(results)

    def _rows(self, name: str, scheme: Name, **wanted: Name) -> tuple[pd.DataFrame, str]:
        """A table's rows for one scheme, and that scheme's title."""
        results, table = self._results, getattr(self._results, name)
        for column, value in {"scheme": scheme, **wanted}.items():
            if value is not None and len(table):
                require_known(value, list(table[column].unique()), column)
        table = rows_of(table, scheme=scheme, **wanted)
        if table.empty:
            raise NothingToPlot(f"These results have no {name} to show: see their schemes.")
        if "term" in table:
            table = table.assign(term=table["term"].map(self._book.term))
        if "scheme" not in table:
            return table, ""
        scheme = next(s for s in reading.schemes_of(results) if (table["scheme"] == s).any())
        return rows_of(table, scheme=scheme), results.schemes[scheme]["title"]

    def _by_outcome(self, table: pd.DataFrame, metric: Name) -> dict[str, pd.DataFrame]:
        """Each outcome's rows for the metric, which is by default its main one."""
        if metric is not None:
            require_known(metric, list(table["metric"].unique()), "metric")
        mains = reading.headlines(self._results)
        found = {
            name: rows_of(rows, metric=metric or mains.get(name, next(iter(mains.values()))))
            for name, rows in table.groupby("outcome", sort=False)
        }
        if not (found := {name: rows for name, rows in found.items() if len(rows)}):
            raise NothingToPlot("This metric has no value for these outcomes.")
        return found

    def _title(self, outcome: str) -> str:
        return self._book.term(outcome) if len(self._results.outcomes) > 1 else ""

    def _label(self, rows: pd.DataFrame) -> str:
        return reading.metric_labels(self._results)[rows["metric"].iloc[0]]

    def _limits(self, table: pd.DataFrame) -> str:
        kinds = table.loc[table["interval"] != NONE, "interval"].unique()
        named = [limits(kind, self._results.settings["level"]) for kind in kinds]
        return f" ({'; '.join(named)})" if named else ""

    def _forest(self, found: dict[str, pd.DataFrame], title: str, baseline: Name = None) -> Plot:
        table = pd.concat(found.values())
        notes = table.groupby("method", sort=False)["note"].first()
        names, shown = list(notes.index), [reading.marked(*one) for one in notes.items()]
        figure, panels = style.row_panels(shown, [*map(self._title, found)], row=0.3)
        for axes, rows in zip(panels, found.values(), strict=True):
            style.intervals(axes, range(len(names)), rows.set_index("method").reindex(names))
            less = "" if baseline is None else f" less that of {baseline}"
            axes.set_xlabel(style.label(self._label(rows) + less, 30))
            if baseline is not None:
                axes.axvline(0, **GUIDE)
        return style.finish(figure, title + self._limits(table))

    def methods(self, metric: Name = None, scheme: Name = None, outcome: Name = None) -> Plot:
        """Each method's validated performance."""
        table, title = self._rows("estimates", scheme, outcome=outcome)
        return self._forest(self._by_outcome(table, metric), title)

    def differences(
        self, metric: Name = None, scheme: Name = None, outcome: Name = None, baseline: Name = None
    ) -> Plot:
        """Each method less the baseline, on the same splits or rows."""
        baseline = baseline or self._results.settings["baseline"]
        table, title = self._rows("pairs", scheme, outcome=outcome, baseline=baseline)
        return self._forest(self._by_outcome(table, metric), f"{title}, paired", baseline)

    def terms(self, metric: Name = None, scheme: Name = None, outcome: Name = None) -> Plot:
        """Accuracy against the number of terms."""
        table, title = self._rows("estimates", scheme, outcome=outcome)
        found = self._by_outcome(table, metric)
        figure, panels = style.panels([*map(self._title, found)])
        for axes, (name, rows) in zip(panels, found.items(), strict=True):
            counts = rows_of(table, outcome=name, metric="terms").set_index("method")["estimate"]
            for row in rows.itertuples():
                look: style.Look = self._series(row.method) | {"linestyle": "none", "markersize": 8}
                count = counts.get(row.method, np.nan)
                ends: style.Look = self._series(row.method) | {"marker": "_"}
                axes.plot([count] * 2, [row.lower, row.upper], **ends)
                key = style.key(reading.marked(row.method, row.note))
                axes.plot(count, row.estimate, label=key, markeredgecolor="white", **look)
            axes.set(xlabel="Terms kept", ylabel=self._label(rows), xlim=(-0.3, None))
            axes.locator_params(axis="x", integer=True)
        return style.finish(figure, title + self._limits(pd.concat(found.values())))

    def selection(self, scheme: Name = None, most: int = MOST_ROWS) -> Plot:
        """How often each method kept each term, over the splits."""
        require_count(most, "most")
        table, title = self._rows("selection", scheme)
        wide = table.pivot(index="term", columns="method")
        shares = wide["frequency"].loc[table["term"].unique(), table["method"].unique()]
        shown = shares.loc[shares.astype(float).mean(axis=1).nlargest(most).index]
        final = wide["final"].reindex_like(shown).map(lambda kept: " •" if kept is True else "")
        texts = shown.map(lambda share: "" if pd.isna(share) else f"{100 * share:.0f}") + final
        upright = max(map(len, shown.columns)) > 12 or shown.shape[1] > 8
        width = max(3.0, (0.55 if upright else 0.95) * shown.shape[1])
        figure, (axes,) = style.row_panels(list(shown.index), [""], width)
        style.shade(axes, shown, texts)
        style.name_columns(axes, list(shown.columns), upright)
        axes.set_xlabel("• in the final model")
        cut = style.first_of(len(shown), len(shares))
        return style.finish(figure, f"{title}: splits (%) that kept each term{cut}")

    def importance(
        self, method: Name = None, scheme: Name = None, outcome: Name = None, most: int = MOST_ROWS
    ) -> Plot:
        """How much worse held-out predictions get when a term is shuffled."""
        require_count(most, "most")
        table, title = self._rows("importance", scheme, method=method, outcome=outcome)
        used = table[table["estimate"] != 0]["term"]  # a term that no model holds changes nothing
        if used.empty:
            raise NothingToPlot("No term changes these models' predictions.")
        means = table[table["term"].isin(used)].groupby("term", sort=False)["estimate"].mean()
        names = list(means.sort_values(ascending=False, kind="stable").index[:most])
        groups = dict(list(table.groupby(["method", "outcome"], sort=False)))
        titles = [", ".join(filter(None, [m, self._title(o)])) for m, o in groups]
        figure, panels = style.row_panels(names, titles)
        for axes in panels[1:] if table["metric"].nunique() == 1 else ():
            axes.sharex(panels[0])
        for axes, rows in zip(panels, groups.values(), strict=True):
            style.intervals(axes, range(len(names)), rows.set_index("term").reindex(names))
            axes.axvline(0, **GUIDE)
            axes.set_xlabel(f"Loss in {self._label(rows)}")
        title += f": permutation importance{style.first_of(len(names), len(means))}"
        return style.finish(figure, title + self._limits(table))

    def _series(self, method: str) -> style.Look:
        """A method looks the same in every figure."""
        return style.series(list(self._results.methods).index(method))

    def _curves(
        self, table: pd.DataFrame, x: str, y: str, setting: Callable[[Axes, pd.DataFrame], None]
    ) -> Plot:
        """A panel for each outcome and category, and a line for each method."""
        groups = dict(list(table.groupby(["outcome", "category"], sort=False)))
        figure, panels = style.panels([", ".join(self._about(*key)) for key in groups], True)
        for axes, rows in zip(panels, groups.values(), strict=True):
            for index, (method, curve) in enumerate(rows.groupby("method", sort=False)):
                every = max(1, len(curve) // 7)
                look: style.Look = self._series(method) | {"markevery": (2 * index % every, every)}
                axes.plot(curve[x], curve[y], label=style.key(method), **look)
            lead = rows_of(rows, method=self._lead)
            setting(axes, lead if len(lead) else rows_of(rows, method=rows["method"].iloc[0]))
        return figure

    def _about(self, outcome: str, category: str) -> Iterator[str]:
        yield from filter(None, [self._title(outcome), self._book.level(outcome, category)])
        if (horizon := self._results.settings["horizons"].get(outcome)) is not None:
            yield f"Risk by {reading.time_of(self._results, outcome, horizon)}"

    def roc(self, scheme: Name = None, outcome: Name = None, method: Name = None) -> Plot:
        """Sensitivity against specificity on held-out rows, averaged over the splits."""
        table, title = self._rows("roc", scheme, outcome=outcome, method=method)

        def setting(axes: Axes, _: pd.DataFrame) -> None:
            axes.plot([1, 0], [0, 1], **GUIDE)
            axes.set(xlim=(1.01, 0), ylim=(0, 1.01), xlabel="Specificity", ylabel="Sensitivity")

        figure = self._curves(table, "specificity", "sensitivity", setting)
        return style.finish(figure, f"{title}: ROC curves", below=True)

    def calibration(self, scheme: Name = None, outcome: Name = None, method: Name = None) -> Plot:
        """Observed against predicted on held-out rows, with the lead's limits and predictions."""
        table, title = self._rows("calibration", scheme, outcome=outcome, method=method)

        def setting(axes: Axes, lead: pd.DataFrame) -> None:
            name, predicted = lead["method"].iloc[0], lead["predicted"]
            band = {"color": self._series(name)["color"], "alpha": 0.16, "linewidth": 0}
            key = style.key(f"{self._level} limits of {name}")
            axes.fill_between(predicted, lead["lower"], lead["upper"], label=key, **band)
            heights, key = 0.12 * lead["share"] / lead["share"].max(), f"predictions of {name}"
            spikes: style.Look = {"transform": axes.get_xaxis_transform(), "color": "#999999"}
            axes.vlines(predicted, 0, heights, lw=2.5, zorder=1, label=style.key(key), **spikes)
            axes.axline((predicted.iloc[0],) * 2, slope=1, label="perfect", **GUIDE)
            kinds = self._results.outcomes.set_index("outcome")["kind"]
            what = "mean" if kinds[lead["outcome"].iloc[0]] in WITH_MEAN else "risk"
            axes.set(xlabel=f"Predicted {what}", ylabel=f"Observed {what}")

        figure = self._curves(table, "predicted", "observed", setting)
        return style.finish(figure, f"{title}: calibration", below=True)

    def decision(self, scheme: Name = None, outcome: Name = None, method: Name = None) -> Plot:
        """The net benefit of acting on those whose risk reaches each threshold."""
        table, title = self._rows("decision", scheme, outcome=outcome, method=method)

        def setting(axes: Axes, lead: pd.DataFrame) -> None:
            axes.plot(lead["threshold"], lead["treat_all"], label="treat all", **GUIDE)
            axes.axhline(0, color="#999999", linewidth=1, zorder=1, label="treat none")
            name = lead["method"].iloc[0]
            band = {"color": self._series(name)["color"], "alpha": 0.16, "linewidth": 0}
            key = style.key(f"{self._level} limits of {name}")
            if lead["lower"].notna().any():
                axes.fill_between(
                    lead["threshold"], lead["lower"], lead["upper"], label=key, **band
                )
            step = lead["threshold"].min()
            top = max(lead["net_benefit"].max(), lead["treat_all"].max(), step)
            axes.set(xlim=(0, lead["threshold"].max() + step), ylim=(-0.15 * top, 1.1 * top))
            axes.set(xlabel="Risk threshold", ylabel="Net benefit")

        figure = self._curves(table, "threshold", "net_benefit", setting)
        return style.finish(figure, f"{title}: decision curves", below=True)

    def subgroups(
        self, metric: Name = None, scheme: Name = None, outcome: Name = None, method: Name = None
    ) -> Plot:
        """One method's discrimination and calibration in each subgroup."""
        rows = self._of_one("subgroups", metric, scheme, outcome, method)
        return subgroup_forest(self._results, rows, metric)

    def sites(
        self, metric: Name = None, scheme: Name = None, outcome: Name = None, method: Name = None
    ) -> Plot:
        """The same at each site, with the pooled value and the prediction interval."""
        rows = self._of_one("sites", metric, scheme, outcome, method)
        return site_forest(self._results, rows, metric)

    def _of_one(
        self, name: str, metric: Name, scheme: Name, outcome: Name, method: Name
    ) -> pd.DataFrame:
        wanted = {"metric": metric, "outcome": outcome, "method": method or self._lead}
        table = self._rows(name, scheme, **wanted)[0]
        return rows_of(table, outcome=table["outcome"].iloc[0])

    def instability(self, outcome: Name = None, method: Name = None) -> Plot:
        """How far a patient's prediction moves when the whole procedure is repeated."""
        table, _ = self._rows("instability", None, outcome=outcome, method=method)
        bins = table[table["bin"] != "all"]
        groups = dict(list(bins.groupby(["method", "outcome", "category"], sort=False)))
        figure, panels = style.panels([", ".join([m, *self._about(o, c)]) for m, o, c in groups])
        for axes, rows in zip(panels, groups.values(), strict=True):
            key = style.key(f"{self._level} of the bootstrap models, averaged by group")
            limits = rows[["predicted", "lower", "upper"]].to_numpy(float).T
            axes.vlines(*limits, color=style.COLOURS[0], linewidth=4, label=key)
            axes.axline((limits[0, 0],) * 2, slope=1, label="final model", **GUIDE)
            axes.set(xlabel="Final model's prediction", ylabel="Bootstrap models' predictions")
        return style.finish(figure, "Instability of the predictions")

    def _fit(self, method: Name, needs: str = "") -> FitPlots:
        """The named method, or else the lead or the first other one that has this table."""
        results = self._results
        able = [name for name, one in reading.fitted(results).items() if needs in one.tables]
        if method is None and able and self._lead not in able:
            method = able[0]
        if (name := reading.featured(results, method or self._lead)) is None:
            raise NothingToPlot("No method has a final model.")
        return FitPlots(results.accounts[name], results.settings["level"])

    def sizes(self, method: Name = None, metric: Name = None) -> Plot:
        """A projection's performance by size against its reference."""
        return self._fit(method, "performance_by_size").sizes(metric)

    def stability(self, method: Name = None, most: int = MOST_ROWS) -> Plot:
        """How often the folds of a projection's search rank each term within each size."""
        return self._fit(method, "performance_by_size").stability(most)

    def costs(self, method: Name = None) -> Plot:
        """A projection's accuracy against the cost of the measurements."""
        return self._fit(method, "performance_by_size").costs()

    def babic(self, method: Name = None) -> Plot:
        """Normalised BIC by size."""
        return self._fit(method, "bic_by_size").babic()

    def frequency(self, method: Name = None, most: int = MOST_ROWS) -> Plot:
        """How often a resampling selector chose each term, in its fit to all the rows."""
        return self._fit(method, "frequencies").frequency(most)

    def effects(
        self, method: Name = None, variables: Sequence[str] | None = None, outcome: Name = None
    ) -> Plot:
        """A final model's effects: a curve for each number, and a mark for each level."""
        return self._fit(method).effects(variables, outcome)

    def ratios(self, method: Name = None, most: int = MOST_ROWS, dropped: bool = False) -> Plot:
        """A final model's ratios with intervals, beside the reference's for a projection."""
        return self._fit(method).ratios(most, dropped)

    def cumulative_incidence(self, X: object, method: Name = None, outcome: Name = None) -> Plot:
        """A final model's predicted risk over time, for each row of X."""
        name = method or self._lead or ""
        require_known(name, list(self._results.models), "method (with a final model)")
        return ModelPlots(self._results.models[name]).cumulative_incidence(X, outcome)
