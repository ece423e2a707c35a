"""Validation schemes. Each turns a cohort into splits, which are row numbers and nothing more."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesel.errors import require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import assign_folds, require_folds
from bayesel.runtime import Array, derive_seed

FINAL = "final"


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit on, and for each scheme name in the results, the rows to score.

    `external` is the scheme name under which its models are also scored on external cohorts.
    """

    name: str
    train: Array
    tests: Mapping[str, Array]
    external: str | None = None


@dataclass(frozen=True)
class RepeatedCV:
    """Stratified cross-validation. The rows of a group stay in one fold."""

    folds: int = 5
    repeats: int = 5

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        require_folds(cohort, self.folds)
        require_count(self.repeats, "repeats")
        splits = []
        for repeat in range(1, self.repeats + 1):
            labels = assign_folds(cohort, self.folds, derive_seed(seed, "cv", repeat))
            for fold in range(self.folds):
                train, test = np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)
                splits.append(Split(f"cv-{repeat}-{fold + 1}", train, {"cv": test}, "cv_external"))
        return splits


@dataclass(frozen=True, eq=False)
class External:
    """Another cohort, on which the final model and each fold's model are scored."""

    X: object
    y: object

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        return []


Scheme = RepeatedCV | External
