"""The three ways to score a search: once by LOO, per fold by LOO, and by K-fold refits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.progress import step
from bayesel.projection import scoring
from bayesel.projection.draws import thinned
from bayesel.projection.scoring import HeldOut, Scorer
from bayesel.projection.search import Search
from bayesel.reference.posterior import Posterior, Product
from bayesel.reference.psis import LeaveOut, leave_out
from bayesel.runtime import Array

Posteriors = Mapping[str, Sequence[Posterior]]
"""For each outcome, a posterior per imputation."""
MakeSearch = Callable[[Posteriors, Mapping[Posterior, LeaveOut] | None], Search]
Scoring = Callable[[Scorer, list[list[str]]], Prediction]


def leave_out_weights(posterior: Posterior, groups: Array, draws: Array | None = None) -> LeaveOut:
    draws = np.arange(len(posterior)) if draws is None else draws
    densities = map(posterior.log_density, posterior.batches(draws))
    return leave_out(densities, posterior.likelihood.outcome.weights, groups)


class Validator(ABC):
    """`search` is the one on all the data, and `reference` the reference's held-out prediction.

    `folds` labels the rows whose predictions come from one fitted model, and so can be ranked.
    """

    search: Search
    reference: dict[str, Prediction]
    folds: Array

    @abstractmethod
    def fold_paths(self) -> list[list[str]]:
        """The path of each validated search."""

    @abstractmethod
    def score(self, how: Scoring) -> dict[str, Prediction]:
        """Each outcome's held-out prediction, made by `how` from the folds' paths."""

    def score_all_terms(self) -> dict[str, Prediction]:
        """The same for the projection onto every term that may be chosen."""
        return self.score(lambda scorer, paths: scorer.score_set(self.search.allowed))

    def advance(self) -> None:
        self.search.advance()


class LeaveOneOut(Validator):
    """With `per_fold=False` the one search has seen every row, so its scores are optimistic.

    `left_with` labels the rows that are left out together.
    """

    def __init__(
        self,
        left_with: Array,
        posteriors: Posteriors,
        weights: Mapping[Posterior, LeaveOut],
        make_search: MakeSearch,
        draws: int,
        per_fold: bool,
    ) -> None:
        self.search = make_search(posteriors, weights if per_fold else None)
        self.folds = np.zeros(len(left_with), int)

        def held_out(posterior: Posterior, left: LeaveOut) -> HeldOut:
            outcome = posterior.likelihood.outcome
            return HeldOut(outcome, posterior.design.matrix, left.weights, left_with)

        def scorer(posterior: Posterior) -> Scorer:
            left = weights[posterior]
            if not per_fold:
                left = leave_out_weights(posterior, left_with, thinned(len(posterior), draws))
            return Scorer(posterior, draws, held_out(posterior, left))

        self.scorers = {name: [scorer(p) for p in parts] for name, parts in posteriors.items()}
        self.reference = {
            name: scoring.averaged(
                [scoring.score_reference(p, p.eta, held_out(p, weights[p])) for p in parts]
            )
            for name, parts in posteriors.items()
        }

    def fold_paths(self) -> list[list[str]]:
        return self.search.paths[1:]

    def score(self, how: Scoring) -> dict[str, Prediction]:
        paths = self.fold_paths() or self.search.paths
        return {
            name: scoring.averaged([how(scorer, paths) for scorer in scorers])
            for name, scorers in self.scorers.items()
        }


class KFold(Validator):
    """The reference, its terms and the search are all learned again without each fold."""

    def __init__(
        self,
        cohort: Cohort,
        posteriors: Posteriors,
        refit: Callable[[Cohort, int], Posteriors],
        make_search: MakeSearch,
        draws: int,
        folds: Array,
    ) -> None:
        self.search, self.folds = make_search(posteriors, None), folds
        self.rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        self.searches: list[Search] = []
        self.scorers: dict[str, list[list[Scorer]]] = {name: [] for name in posteriors}
        predictions: dict[str, list[Prediction]] = {name: [] for name in posteriors}
        refits = []
        with step("Refitting for validation", len(self.rows)) as advance:
            for fold, rows in enumerate(self.rows):
                refits.append(refit(cohort.take(np.flatnonzero(folds != folds[rows[0]])), fold))
                advance()
        for rows, refitted in zip(self.rows, refits, strict=True):
            test = cohort.take(rows)
            self.searches.append(make_search(refitted, None))
            for name, parts in refitted.items():
                scorers, scores = [], []
                for posterior in parts:
                    assert posterior.eta_of is not None
                    held_out = scoring.with_equal_weights(
                        posterior, test.table, test.outcomes[name]
                    )
                    scorers.append(Scorer(posterior, draws, held_out))
                    if posterior.slopes is None:
                        eta = posterior.eta_of(test.table)
                    else:  # which spares encoding the table again
                        eta = Product(held_out.matrix, posterior.slopes)
                    scores.append(scoring.score_reference(posterior, eta, held_out))
                self.scorers[name].append(scorers)
                predictions[name].append(scoring.averaged(scores))
        self.reference = {n: scoring.joined(self.rows, parts) for n, parts in predictions.items()}

    def fold_paths(self) -> list[list[str]]:
        return [search.paths[0] for search in self.searches]

    def advance(self) -> None:
        for search in (self.search, *self.searches):
            search.advance()

    def score(self, how: Scoring) -> dict[str, Prediction]:
        return {
            name: scoring.joined(
                self.rows,
                [
                    scoring.averaged([how(scorer, search.paths) for scorer in scorers])
                    for search, scorers in zip(self.searches, by_fold, strict=True)
                ],
            )
            for name, by_fold in self.scorers.items()
        }
