"""Bootstrap samples of the patients, for predictions that stay as they are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.metrics import Scored
from bayesel.runtime import Array
from bayesel.validation.study import counts_patients


@dataclass(frozen=True, eq=False)
class Redrawn:
    """How often each row is drawn or, if `by_patient`, how many of the patients that it counts."""

    counts: Array
    by_patient: bool

    def of(self, scored: Mapping[str, Scored], rows: Array) -> dict[str, Scored]:
        """`rows` gives each scored row's position in the cohort."""
        counts, redrawn = self.counts[rows], {}
        for name, one in scored.items():
            weights = 1.0 * counts if self.by_patient else counts * one.outcome.weights
            outcome = replace(one.outcome, weights=weights)
            redrawn[name] = replace(one, outcome=outcome).take(np.flatnonzero(counts))
        return redrawn


def redrawn(cohort: Cohort, resamples: int, seed: int) -> Iterator[Redrawn]:
    """Groups are drawn whole, and a row keeps its sampling weight."""
    if by_patient := counts_patients(cohort):
        weights = next(iter(cohort.outcomes.values())).weights
        random = np.random.default_rng(seed)
        drawn = random.multinomial(int(weights.sum()), weights / weights.sum(), resamples)
    else:
        drawn = bootstrap_counts(cohort, resamples, seed)
    return (Redrawn(counts, by_patient) for counts in drawn)
