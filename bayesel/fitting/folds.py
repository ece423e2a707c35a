"""Stratified folds and bootstrap resamples that keep each group of rows together."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bayesel.errors import DataError, require_count
from bayesel.fitting.cohort import Cohort
from bayesel.runtime import Array


def scarcest(cohort: Cohort) -> tuple[int, str]:
    """The smallest number of independent rows of a kind that every fold needs, and that kind."""
    found = []
    for name, family in cohort.families.items():
        outcome, strata = cohort.outcomes[name], family.fold_labels(cohort.outcomes[name])
        distinct = np.unique(np.column_stack([cohort.groups, strata]), axis=0, return_index=True)[1]
        counts = family.class_counts(outcome.take(distinct))
        where = " in separate groups" if cohort.is_grouped else ""
        found += [(count, f"{kind} of {name!r}{where}") for kind, count in counts.items()]
    return min(found)


def require_folds(cohort: Cohort, folds: int, option: str = "folds") -> None:
    require_count(folds, option, least=2)
    count, kind = scarcest(cohort)
    if count < folds:
        raise DataError(
            f"There are {count} {kind} among {len(cohort)} rows, too few for {folds} folds."
        )


def assign_folds(cohort: Cohort, folds: int, seed: int) -> Array:
    """Each row's fold. Groups are shuffled within strata and dealt out in turn.

    A group that spans strata counts in its rarest, so that the scarce rows are spread evenly.
    """
    frequency = np.bincount(cohort.strata)
    by_rarity = np.argsort(frequency, kind="stable")
    rarity = np.full(cohort.groups.max() + 1, len(frequency))
    np.minimum.at(rarity, cohort.groups, np.argsort(by_rarity)[cohort.strata])
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(rarity)), by_rarity[rarity]))
    fold = np.empty(len(order), int)
    fold[order] = np.arange(len(order)) % folds
    return fold[cohort.groups]


class Fold(NamedTuple):
    """`repeat` and `number` count from 0. `train` and `test` are row positions."""

    repeat: int
    number: int
    train: Array
    test: Array


def repeated_folds(cohort: Cohort, folds: int, seeds: Iterable[int]) -> Iterator[Fold]:
    """The folds of a cross-validation that is repeated once for each seed."""
    for repeat, seed in enumerate(seeds):
        labels = assign_folds(cohort, folds, seed)
        for fold in range(folds):
            yield Fold(repeat, fold, np.flatnonzero(labels != fold), np.flatnonzero(labels == fold))


def usable_folds(cohort: Cohort, folds: int) -> int:
    """How many folds to tune with inside a fit: fewer than asked when events are scarce."""
    usable = max(2, min(folds, scarcest(cohort)[0]))
    require_folds(cohort, usable)
    return usable


def inner_folds(cohort: Cohort, folds: int, seed: int) -> Array:
    return assign_folds(cohort, usable_folds(cohort, folds), seed)


def bootstrap_counts(cohort: Cohort, resamples: int, seed: int) -> Array:
    """Resamples x rows: how often each row is drawn, when whole groups are drawn."""
    groups = int(cohort.groups.max()) + 1
    random = np.random.default_rng(seed)
    return random.multinomial(groups, np.full(groups, 1 / groups), resamples)[:, cohort.groups]
