"""One scheme's scores as arrays, for each method and for each difference between two."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from bayesel.runtime import Array
from bayesel.validation.study import TERMS, Study
from bayesel.validation.trials import Trial


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Arrays here are contrasts x columns: first each method, then each method less another."""

    study: Study
    trial: Trial
    level: float

    @cached_property
    def pairs(self) -> Array:
        """2 x pairs, as positions among the methods."""
        return np.array([*permutations(range(len(self.trial.methods)), 2)], int).reshape(-1, 2).T

    def contrasts(self, values: Array) -> Array:
        method, baseline = self.pairs
        return np.concatenate([values, values[..., method, :] - values[..., baseline, :]], axis=-2)

    def over_splits(self, rows: str) -> Array:
        return self.contrasts(self.trial.stacked(rows, len(self.study.columns)))

    def of_final(self, rows: str) -> Array:
        methods = self.trial.methods
        return self.contrasts(np.array([self.final_scores(method, rows) for method in methods]))

    def final_scores(self, method: str, rows: str) -> Array:
        return self.trial.final_scores(method, rows, len(self.study.columns))

    @cached_property
    def is_terms(self) -> Array:
        return np.array([metric.name == TERMS.name for _, metric in self.study.columns])
