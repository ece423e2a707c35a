"""A comparison that has been checked and is ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.methods.base import Method
from bayesel.metrics import Metric, Scored, metrics_for
from bayesel.metrics.scored import THRESHOLD, WITH_RISK, threshold_at
from bayesel.runtime import Array
from bayesel.validation.results import AVERAGE

# The runner counts these itself: they belong to the model, not to its predictions.
TERMS = Metric("terms", "Terms", (), "low", lambda scored: np.nan, (0, np.inf))
IN_THE_OUTCOMES_UNITS = ("rmse", "mae")


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, so that no shared disk is assumed.

    `externals` and `resamples` are keyed by scheme name. `hidden` gives the columns that a method
    must not see, since they were kept only because another method names them. `bootstrapped` and
    `cross_validated` say which schemes need the final models' scores on their own rows.
    """

    methods: Mapping[str, Method]
    cohort: Cohort
    externals: Mapping[str, Cohort]
    resamples: Mapping[str, int]
    hidden: Mapping[str, Sequence[str]]
    horizons: Mapping[str, float]
    given_thresholds: Mapping[str, float]
    importance: bool
    bootstrapped: bool
    cross_validated: bool
    seed: int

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

    def scores(self, scored: Mapping[str, Scored], terms: Mapping[str, int] | None = None) -> Array:
        """A value for each of `columns`. `terms` counts each outcome's."""
        return self.with_averages(
            [
                terms[name] if terms and metric.name == TERMS.name else metric.of(scored[name])
                for name, metric in self.own_columns
            ]
        )

    def with_averages(self, own: Sequence[float] | Array) -> Array:
        """From a value for each of `own_columns`, one for each of `columns`."""
        averages = [sum(own[p] for p in places) / len(places) for places in self.averaged.values()]
        values = np.array([*own, *averages])
        return np.where(np.isfinite(values), values, np.nan)

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """For each outcome that has an event, the risk from which a row counts as positive."""
        found = {}
        for name, family in self.cohort.families.items():
            if family.kind in WITH_RISK:
                outcome = self.cohort.outcomes[name]
                blank = Prediction(outcome.y, outcome.y, time=self.horizons.get(name))
                found[name] = threshold_at(Scored(family, outcome, blank).risks.observed)
        return found | dict(self.given_thresholds)

    def threshold_of(self, outcome: str) -> float:
        """An outcome that has no risk of an event makes no use of it."""
        return self.thresholds.get(outcome, THRESHOLD)

    def seen_by(self, method: str, cohort: Cohort) -> Cohort:
        hidden = list(self.hidden[method])
        return replace(cohort, table=cohort.table.drop(columns=hidden)) if hidden else cohort


def counts_patients(cohort: Cohort) -> bool:
    """Whether each row stands for as many independent patients as its weight says."""
    return not cohort.is_grouped and not any(one.sampled for one in cohort.outcomes.values())
