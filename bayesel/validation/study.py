"""A comparison that has been checked and is ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesel.fitting.characteristics import DEVELOPMENT
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing
from bayesel.metrics import Metric, Scored, metrics_for
from bayesel.metrics.scored import THRESHOLD, category_names, threshold_at
from bayesel.runtime import Array

AVERAGE = "average"
# The scorer counts these itself: they belong to the model, not to its predictions.
TERMS = Metric("terms", "Terms", (), "low", lambda scored: np.nan, (0, np.inf))
IN_THE_OUTCOMES_UNITS = ("rmse", "mae")


def alias(column: str, model: str) -> str:
    """Where a cohort's table has a column that an existing model reads in a way of its own."""
    return f"{column}, as {model} reads it"


def subgroup_column(division: str) -> str:
    """Where a cohort's table has each row's level, as a position."""
    return f"subgroup by {division}"


class Subgroup(NamedTuple):
    """The rows with this `code` in that `column` of `Scored.subgroups`, for one outcome."""

    outcome: str
    by: str
    level: str
    column: int
    code: int


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, so that no shared disk is assumed.

    `hidden` gives the columns that a method must not see, since they were kept only because
    another method names them, and `terms` its candidates. `externals` are keyed by scheme name.
    `options` are the arguments of `compare` that need no reading, such as `level`.

    `divisions` gives the levels of each way to divide the rows. Each horizon but the first is one
    more outcome of the cohorts, which no method sees: `further` names the outcome that it repeats.
    A study that is not `developed` has no rows but its external cohort's. `label` is what the
    results call `cohort`.
    """

    methods: Mapping[str, Method]
    cohort: Cohort
    hidden: Mapping[str, Sequence[str]]
    given_thresholds: Mapping[str, float]
    options: SimpleNamespace
    seed: int
    terms: Mapping[str, list[str]] = field(default_factory=dict)
    externals: Mapping[str, Cohort] = field(default_factory=dict)
    horizons: Mapping[str, float] = field(default_factory=dict)
    further: Mapping[str, str] = field(default_factory=dict)
    divisions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    developed: bool = True
    label: str = DEVELOPMENT

    @property
    def cohorts(self) -> dict[str, Cohort]:
        """With the outcomes that were given, each once."""
        own = {self.label: self.cohort} if self.developed else {}
        return {name: self._as_given(one) for name, one in {**own, **self.externals}.items()}

    @cached_property
    def outcomes(self) -> list[str]:
        return [name for name in self.cohort.families if name not in self.further]

    @property
    def first_horizons(self) -> dict[str, float]:
        return {name: time for name, time in self.horizons.items() if name not in self.further}

    def _as_given(self, cohort: Cohort) -> Cohort:
        if not self.further:
            return cohort
        families = {name: cohort.families[name] for name in self.outcomes}
        return replace(
            cohort, families=families, outcomes={n: cohort.outcomes[n] for n in families}
        )

    @cached_property
    def subgroups(self) -> dict[str, Subgroup]:
        """By the name that stands for each, in place of an outcome's, among `columns`."""
        return {
            repr((outcome, by, level)): Subgroup(outcome, by, level, column, code)
            for outcome in self.cohort.families
            for column, (by, levels) in enumerate(self.divisions.items())
            for code, level in enumerate(levels)
        }

    def subgroup_codes(self, cohort: Cohort) -> Array:
        """Rows x divisions."""
        columns = [cohort.table[subgroup_column(by)].to_numpy() for by in self.divisions]
        return np.column_stack(columns) if columns else np.empty((len(cohort), 0), int)

    def scarcer_classes(self, cohort: Cohort) -> Array:
        """For each of `columns`, its patients of the scarcer class, or infinity if it has none."""
        codes, outcomes = self.subgroup_codes(cohort), dict(cohort.outcomes)
        families = dict(cohort.families)
        for key, one in self.subgroups.items():
            outcomes[key] = outcomes[one.outcome].take(codes[:, one.column] == one.code)
            families[key] = families[one.outcome]
        sizes = {}
        for key, outcome in outcomes.items():
            patients_in_a_row = outcome.independent_units / max(len(outcome), 1)
            sizes[key] = families[key].limiting_size(outcome) * patients_in_a_row
        return np.array([sizes.get(name, np.inf) for name, _ in self.columns])

    def subgroup_shares(self, cohort: Cohort) -> Array:
        """For each of `columns`, the share of these patients that it is about."""
        codes, shares = self.subgroup_codes(cohort), {}
        for key, one in self.subgroups.items():
            weights = cohort.outcomes[one.outcome].weights
            shares[key] = np.average(codes[:, one.column] == one.code, weights=weights)
        return np.array([shares.get(name, 1.0) for name, _ in self.columns])

    @cached_property
    def in_subgroup(self) -> Array:
        return np.array([name in self.subgroups for name, _ in self.columns])

    def divided(self, scored: Mapping[str, Scored]) -> dict[str, Scored]:
        """With each subgroup that has some of these rows."""
        found = dict(scored)
        for key, one in self.subgroups.items():
            whole = scored[one.outcome]
            assert whole.subgroups is not None
            if len(rows := np.flatnonzero(whole.subgroups[:, one.column] == one.code)):
                found[key] = whole.take(rows)
        return found

    @cached_property
    def averaged(self) -> dict[Metric, list[int]]:
        """The metrics that all of several outcomes have, and where in a row of scores."""
        count = len(self.outcomes)
        places: dict[str, list[int]] = {}
        for place, (outcome, metric) in enumerate(self.own_columns):
            if outcome in self.outcomes:
                places.setdefault(metric.name, []).append(place)
        widest = {
            name: max((self.own_columns[p][1] for p in found), key=lambda m: m.limits[1])
            for name, found in places.items()
            if len(found) == count > 1 and name not in IN_THE_OUTCOMES_UNITS
        }
        return {metric: places[name] for name, metric in widest.items()}

    @cached_property
    def own_columns(self) -> list[tuple[str, Metric]]:
        metrics = {name: metrics_for(family) for name, family in self.cohort.families.items()}
        columns = [(name, metric) for name, own in metrics.items() for metric in (*own, TERMS)]
        for key, one in self.subgroups.items():
            columns += [(key, metric) for metric in metrics[one.outcome] if metric.in_subgroups]
        return columns

    @cached_property
    def columns(self) -> list[tuple[str, Metric]]:
        """The outcome and the metric of each value in a row of scores."""
        return [*self.own_columns, *((AVERAGE, metric) for metric in self.averaged)]

    def is_metric(self, name: str) -> Array:
        """Which of `columns` hold this metric."""
        return np.array([metric.name == name for _, metric in self.columns])

    @cached_property
    def is_distance(self) -> Array:
        return np.array([metric.distance for _, metric in self.columns])

    @cached_property
    def _repeated(self) -> dict[int, int]:
        """For each column that is the same at a further horizon, its place at the first."""
        first: dict[tuple[object, ...], int] = {}
        found = {}
        for place, (name, metric) in enumerate(self.own_columns):
            outcome, *rows = self.subgroups.get(name, (name,))
            key = (self.further.get(outcome, outcome), *rows, metric.name)
            if first.setdefault(key, place) != place and not metric.at_horizon:
                found[place] = first[key]
        return found

    def scores(self, scored: Mapping[str, Scored], terms: Mapping[str, int] | None = None) -> Array:
        """A value for each of `columns`. `terms` counts each outcome's."""
        parts, values = self.divided(scored), list[float]()
        for place, (name, metric) in enumerate(self.own_columns):
            if terms and metric.name == TERMS.name:
                values.append(terms[name])
            elif place in self._repeated:
                values.append(values[self._repeated[place]])
            else:
                values.append(metric.of(parts[name]) if name in parts else np.nan)
        return self.with_averages(values)

    def of_metrics(self, part: str, scored: Mapping[str, Scored]) -> Array:
        """For each of `own_columns`, its metric's `step` or `error`, or NaN if it has none."""
        parts = self.divided(scored)
        functions = [(getattr(metric, part), name) for name, metric in self.own_columns]
        return np.array(
            [f(parts[name]) if f and name in parts else np.nan for f, name in functions]
        )

    def with_averages(self, own: Sequence[float] | Array) -> Array:
        """A value for each of `columns`, from the first ones, which are `own_columns`."""
        averages = [sum(own[p] for p in places) / len(places) for places in self.averaged.values()]
        values = np.array([*own[: len(self.own_columns)], *averages])
        return np.where(np.isfinite(values), values, np.nan)

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """For each outcome that has an event, the risk from which a row counts as positive."""
        found = {}
        for name, family in self.cohort.families.items():
            if family.predicts_risk:
                outcome = self.cohort.outcomes[name]
                blank = Prediction(outcome.y, outcome.y, time=self.horizons.get(name))
                found[name] = threshold_at(Scored(family, outcome, blank).risks.observed)
        given = self.given_thresholds
        return {name: given.get(self.further.get(name, name), own) for name, own in found.items()}

    def threshold_of(self, name: str, category: str = "") -> float:
        """A category, set against the rest, has its own share of the rows."""
        if not category:
            return self.thresholds.get(name, THRESHOLD)
        outcome, labels = self.cohort.outcomes[name], category_names(self.cohort.families[name])
        share = np.average(outcome.y == labels.index(category), weights=outcome.weights)
        return threshold_at(share)

    def seen_by(self, method: str, cohort: Cohort) -> Cohort:
        table, hidden = self.table_of(method, cohort.table), list(self.hidden[method])
        if hidden:
            table = table.drop(columns=hidden)
        return self._as_given(cohort if table is cohort.table else replace(cohort, table=table))

    @property
    def unchanged(self) -> dict[str, Existing]:
        """The models that are scored as they stand."""
        methods = self.methods.items()
        return {n: one for n, one in methods if isinstance(one, Existing) and not one.is_update}

    @property
    def aliases(self) -> list[str]:
        models = [(name, m) for name, m in self.methods.items() if isinstance(m, Existing)]
        return [alias(column, name) for name, model in models for column in model.columns]

    def table_of(self, method: str, table: pd.DataFrame) -> pd.DataFrame:
        """With the columns as an existing model reads them."""
        model = self.methods[method]
        names = model.columns if isinstance(model, Existing) else ()
        own = {name: table[alias(name, method)] for name in names if alias(name, method) in table}
        return table.assign(**own) if own else table
