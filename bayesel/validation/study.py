"""A comparison that has been checked and is ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.methods.base import Method
from bayesel.metrics import Metric, metrics_for
from bayesel.validation.results import AVERAGE

# The runner counts these itself: they belong to the model, not to its predictions.
TERMS = Metric("terms", "Terms", (), "low", lambda scored: np.nan, (0, np.inf))
IN_THE_OUTCOMES_UNITS = ("rmse", "mae")


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, so that no shared disk is assumed.

    `externals` and `resamples` are keyed by scheme name. `hidden` gives the columns that a method
    must not see, since they were kept only because another method names them. `bootstrapped` says
    whether `Optimism` needs the final models' scores on their own rows.
    """

    methods: Mapping[str, Method]
    cohort: Cohort
    externals: Mapping[str, Cohort]
    resamples: Mapping[str, int]
    hidden: Mapping[str, Sequence[str]]
    horizons: Mapping[str, float]
    threshold: float
    importance: bool
    bootstrapped: bool
    seed: int

    @cached_property
    def averaged(self) -> dict[Metric, list[int]]:
        """The metrics that all of several outcomes have, and where in a row of scores."""
        count = len(self.cohort.families)
        places: dict[str, list[int]] = {}
        for place, (_, metric) in enumerate(self._own_columns):
            places.setdefault(metric.name, []).append(place)
        widest = {
            name: max((self._own_columns[p][1] for p in found), key=lambda m: m.limits[1])
            for name, found in places.items()
            if len(found) == count > 1 and name not in IN_THE_OUTCOMES_UNITS
        }
        return {metric: places[name] for name, metric in widest.items()}

    @cached_property
    def _own_columns(self) -> list[tuple[str, Metric]]:
        families = self.cohort.families.items()
        return [(name, m) for name, family in families for m in (*metrics_for(family), TERMS)]

    @cached_property
    def columns(self) -> list[tuple[str, Metric]]:
        """The outcome and the metric of each value in a row of scores."""
        return [*self._own_columns, *((AVERAGE, metric) for metric in self.averaged)]

    def seen_by(self, method: str, cohort: Cohort) -> Cohort:
        hidden = list(self.hidden[method])
        return replace(cohort, table=cohort.table.drop(columns=hidden)) if hidden else cohort


def counts_patients(cohort: Cohort) -> bool:
    """Whether each row stands for as many independent patients as its weight says."""
    return not cohort.is_grouped and not any(one.sampled for one in cohort.outcomes.values())
