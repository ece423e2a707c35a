"""The ways to score a search: by LOO, by K-fold refits, and on a test set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.progress import step
from bayesel.projection import scoring
from bayesel.projection.draws import thinned
from bayesel.projection.refill import on_own_columns
from bayesel.projection.scoring import HeldOut, Scorer
from bayesel.projection.search import Search
from bayesel.reference.posterior import Posterior, Product
from bayesel.reference.psis import LeaveOut, leave_out
from bayesel.runtime import Array

Posteriors = Mapping[str, Sequence[Posterior]]
"""For each outcome, a posterior per imputation."""
T = TypeVar("T")
Predictions = dict[str, Prediction]
"""By outcome."""


def leave_out_weights(posterior: Posterior, groups: Array, draws: Array | None = None) -> LeaveOut:
    draws = np.arange(len(posterior)) if draws is None else draws
    densities = map(posterior.log_density, posterior.batches(draws))
    return leave_out(densities, posterior.likelihood.outcome.weights, groups)


class Validator(ABC):
    """Predicts rows that were held out, for each size of `search`, the one on all the data.

    `folds` labels the rows whose predictions come from one fitted model, and so can be ranked.
    """

    search: Search
    folds: Array

    @property
    @abstractmethod
    def reference(self) -> Predictions:
        """The reference's own."""

    @abstractmethod
    def score(self, size: int) -> Predictions:
        """Call by rising size, once `search` has reached it."""

    @abstractmethod
    def score_all_terms(self) -> Predictions:
        """The projection onto every term that may be chosen."""


class LeaveOneOut(Validator):
    """With `per_fold=False` the one search has seen every row, so its scores are optimistic.

    `left_with` labels the rows that are left out together.
    """

    def __init__(
        self,
        left_with: Array,
        posteriors: Posteriors,
        weights: Mapping[Posterior, LeaveOut],
        search: Search,
        draws: int,
        per_fold: bool,
    ) -> None:
        self.search, self.folds = search, np.zeros(len(left_with), int)
        self.left_with, self.posteriors, self.weights = left_with, posteriors, weights

        def scorer(posterior: Posterior) -> Scorer:
            left = weights[posterior]
            if not per_fold:
                left = leave_out_weights(posterior, left_with, thinned(len(posterior), draws))
            return Scorer(posterior, draws, self._held_out(posterior, left))

        self.scorers = {name: [scorer(p) for p in parts] for name, parts in posteriors.items()}

    def _held_out(self, posterior: Posterior, left: LeaveOut) -> HeldOut:
        outcome = posterior.likelihood.outcome
        return HeldOut(outcome, posterior.design.matrix, left.weights, self.left_with)

    @cached_property
    def reference(self) -> Predictions:
        def own(posterior: Posterior) -> Prediction:
            held_out = self._held_out(posterior, self.weights[posterior])
            return scoring.score_reference(posterior, posterior.eta, held_out)

        return _each(self.posteriors, own)

    def score(self, size: int) -> Predictions:
        paths = [path[:size] for path in self.search.paths[1:] or self.search.paths]
        return _each(self.scorers, lambda scorer: scorer.score(paths))

    def score_all_terms(self) -> Predictions:
        return _each(self.scorers, lambda scorer: scorer.score_set(self.search.allowed))


class TestSet(Validator):
    """Rows that neither the posteriors nor their search have seen."""

    def __init__(
        self, train: Cohort, test: Cohort, posteriors: Posteriors, search: Search, draws: int
    ) -> None:
        self.train, self.test, self.search, self.draws = train, test, search, draws
        self.folds = np.zeros(len(test), int)
        self.scorers = {
            name: [self._scorer(posterior, name) for posterior in parts]
            for name, parts in posteriors.items()
        }
        self.has_gaps = train.table.isna().any() | test.table.isna().any()

    def _scorer(self, posterior: Posterior, name: str) -> Scorer:
        held_out = scoring.with_equal_weights(posterior, self.test.table, self.test.outcomes[name])
        return Scorer(posterior, self.draws, held_out)

    @cached_property
    def reference(self) -> Predictions:
        def own(scorer: Scorer) -> Prediction:
            posterior, held_out = scorer.posterior, scorer.held_out
            if posterior.slopes is not None:
                eta = Product(held_out.matrix, posterior.slopes)
                return scoring.score_reference(posterior, eta, held_out)
            if posterior.eta_of is None:  # draws alone say nothing of other rows
                return Prediction(*np.full((3, len(self.test)), np.nan))
            return scoring.score_reference(posterior, posterior.eta_of(self.test.table), held_out)

        return _each(self.scorers, own)

    def score(self, size: int) -> Predictions:
        self.search.advance_to(size)
        return self._score(self.search.paths[0][:size])

    def score_all_terms(self) -> Predictions:
        return _each(self.scorers, lambda scorer: scorer.score_set(self.search.allowed))

    def _score(self, terms: list[str]) -> Predictions:
        design, scorers = self.search.design, self.scorers
        if self.has_gaps[design.encoder.subset({*terms, *design.forced}).sources].any():
            table = self.train.table
            scorers = {
                name: [self._scorer(on_own_columns(s.posterior, terms, table), name) for s in each]
                for name, each in scorers.items()
            }
        return _each(scorers, lambda scorer: scorer.score([terms]))


class KFold(Validator):
    """The reference, its terms and the search are all learned again without each fold.

    Nothing is refitted until a score is asked for.
    """

    def __init__(
        self,
        cohort: Cohort,
        search: Search,
        refit: Callable[[Cohort, int], Posteriors],
        make_search: Callable[[Posteriors], Search],
        draws: int,
        folds: Array,
    ) -> None:
        self.cohort, self.search, self.folds = cohort, search, folds
        self.refit, self.make_search, self.draws = refit, make_search, draws
        self.rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    @cached_property
    def parts(self) -> list[TestSet]:
        parts = []
        with step("Refitting for validation", len(self.rows)) as advance:
            for fold, rows in enumerate(self.rows):
                train = self.cohort.take(np.flatnonzero(self.folds != self.folds[rows[0]]))
                posteriors, test = self.refit(train, fold), self.cohort.take(rows)
                search = self.make_search(posteriors)
                parts.append(TestSet(train, test, posteriors, search, self.draws))
                advance()
        return parts

    def _joined(self, found: list[Predictions]) -> Predictions:
        return {name: scoring.joined(self.rows, [one[name] for one in found]) for name in found[0]}

    @cached_property
    def reference(self) -> Predictions:
        return self._joined([part.reference for part in self.parts])

    def score(self, size: int) -> Predictions:
        return self._joined([part.score(size) for part in self.parts])

    def score_all_terms(self) -> Predictions:
        return self._joined([part.score_all_terms() for part in self.parts])


def _each(parts: Mapping[str, Sequence[T]], predict: Callable[[T], Prediction]) -> Predictions:
    """For each outcome, the mixture of its imputations' predictions."""
    return {name: scoring.averaged(list(map(predict, each))) for name, each in parts.items()}
