"""A comparison that has been checked and is ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.methods.base import Method
from bayesel.metrics import Metric, Scored, metrics_for
from bayesel.metrics.scored import THRESHOLD, category_names, threshold_at
from bayesel.runtime import Array

AVERAGE = "average"
# The scorer counts these itself: they belong to the model, not to its predictions.
TERMS = Metric("terms", "Terms", (), "low", lambda scored: np.nan, (0, np.inf))
IN_THE_OUTCOMES_UNITS = ("rmse", "mae")


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, so that no shared disk is assumed.

    `hidden` gives the columns that a method must not see, since they were kept only because
    another method names them, and `terms` its candidates. `externals` are keyed by scheme name.
    `options` are the arguments of `compare` that need no reading, such as `level`.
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

    @property
    def cohorts(self) -> dict[str, Cohort]:
        return {"development": self.cohort, **self.externals}

    @cached_property
    def averaged(self) -> dict[Metric, list[int]]:
        """The metrics that all of several outcomes have, and where in a row of scores."""
        count = len(self.cohort.families)
        places: dict[str, list[int]] = {}
        for place, (_, metric) in enumerate(self.own_columns):
            places.setdefault(metric.name, []).append(place)
        widest = {
            name: max((self.own_columns[p][1] for p in found), key=lambda m: m.limits[1])
            for name, found in places.items()
            if len(found) == count > 1 and name not in IN_THE_OUTCOMES_UNITS
        }
        return {metric: places[name] for name, metric in widest.items()}

    @cached_property
    def own_columns(self) -> list[tuple[str, Metric]]:
        families = self.cohort.families.items()
        return [(name, m) for name, family in families for m in (*metrics_for(family), TERMS)]

    @cached_property
    def columns(self) -> list[tuple[str, Metric]]:
        """The outcome and the metric of each value in a row of scores."""
        return [*self.own_columns, *((AVERAGE, metric) for metric in self.averaged)]

    def is_metric(self, name: str) -> Array:
        """Which of `columns` hold this metric."""
        return np.array([metric.name == name for _, metric in self.columns])

    def scores(self, scored: Mapping[str, Scored], terms: Mapping[str, int] | None = None) -> Array:
        """A value for each of `columns`. `terms` counts each outcome's."""
        return self.with_averages(
            [
                terms[name] if terms and metric.name == TERMS.name else metric.of(scored[name])
                for name, metric in self.own_columns
            ]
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
        return found | dict(self.given_thresholds)

    def threshold_of(self, name: str, category: str = "") -> float:
        """A category, set against the rest, has its own share of the rows."""
        if not category:
            return self.thresholds.get(name, THRESHOLD)
        outcome, labels = self.cohort.outcomes[name], category_names(self.cohort.families[name])
        share = np.average(outcome.y == labels.index(category), weights=outcome.weights)
        return threshold_at(share)

    def seen_by(self, method: str, cohort: Cohort) -> Cohort:
        hidden = list(self.hidden[method])
        return replace(cohort, table=cohort.table.drop(columns=hidden)) if hidden else cohort
