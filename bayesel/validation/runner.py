"""Fitting and scoring every method in one split. No split depends on another."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from bayesel.errors import DataError, FitError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.metrics import Scored
from bayesel.runtime import Array, derive_seed, one_thread
from bayesel.validation.importance import permutation_importance
from bayesel.validation.records import Fit, SplitResult
from bayesel.validation.redrawing import redrawn
from bayesel.validation.schemes import FINAL, Optimism, RepeatedCV, Split
from bayesel.validation.study import Study

EXTERNAL_SHUFFLES = 10
NO_INFORMATION_SHUFFLES = 50

Finished = tuple[SplitResult, dict[str, Method]]


def run_splits(study: Study, splits: Sequence[Split], n_jobs: int | None) -> Iterator[Finished]:
    """Each split's result as it finishes, on whichever backend joblib is set to use."""
    parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
    return parallel(delayed(run_split)(study, split) for split in splits)


def run_split(study: Study, split: Split) -> Finished:
    """The split's result and, for the final split only, the fitted methods."""
    is_final = split.scheme == FINAL
    train = study.cohort.take(split.train)
    if is_final:
        # Like a model fitted directly, it then refuses any value that it was not trained on.
        train = replace(train, schema=None)
    workspace = Workspace(derive_seed(study.seed, split.name), brief=not is_final)
    fits, fitted = {}, {}
    for name, template in study.methods.items():
        try:
            train.check()
            method = copy(template).fit_cohort(study.seen_by(name, train), workspace)
            fit = Fit(selected=list(method.selected_), notes=list(method.notes_))
            with one_thread():
                _Examination(study, split, method, fit).run()
        except DataError as error:  # these rows cannot be fitted; anything else is a bug
            fits[name] = Fit(failure=str(error))
        else:
            fits[name], fitted[name] = fit, method
    return SplitResult(split.name, fits), fitted if is_final else {}


@dataclass(frozen=True)
class _Examination:
    """Fills in `fit` with what the split's scheme wants to know of a fitted method."""

    study: Study
    split: Split
    method: Method
    fit: Fit

    def run(self) -> None:
        if self.split.scheme == FINAL:
            self._final()
        elif self.split.scheme == Optimism.kind:
            self._bootstrap()
        elif self.split.scheme == RepeatedCV.kind:
            self._fold()
        else:
            self._held_out(self.split.scheme, self.study.cohort.take(self.split.test), 1)

    def _fold(self) -> None:
        scored = self._held_out(self.split.scheme, self.study.cohort.take(self.split.test), 1)
        for name, one in scored.items():
            self.fit.indices[name] = one.prediction.index
            if one.prediction.log_density is not None:
                self.fit.densities[name] = one.prediction.log_density
        self._whole()
        for scheme, cohort in self.study.externals.items():
            self.fit.scores[f"cv_{scheme}"] = self._scores(self._predict(cohort))

    def _final(self) -> None:
        seed = derive_seed(self.study.seed, "external")
        for scheme, cohort in self.study.externals.items():
            scored, rows = self._held_out(scheme, cohort, EXTERNAL_SHUFFLES), np.arange(len(cohort))
            draws = redrawn(cohort, self.study.resamples[scheme], seed)
            self.fit.resampled[scheme] = np.array([self._scores(d.of(scored, rows)) for d in draws])
        if self.study.cross_validated:
            self._whole()
        if self.study.bootstrapped:
            scored = self._predict(self.study.cohort)
            self._keep_predictions(Optimism.kind, scored)
            self.fit.scores["apparent"] = self._scores(scored)
            self.fit.scores["no_information"] = self._no_information(scored)

    def _whole(self) -> None:
        """Scores on all the rows, which show how the final model differs from the folds' models.

        Those of a model that memorises would show only which rows it has seen.
        """
        if self.method.can_memorise:
            self.fit.scores["whole"] = np.zeros(len(self.study.columns))
        else:
            self.fit.scores["whole"] = self._scores(self._predict(self.study.cohort))

    def _bootstrap(self) -> None:
        scored, split = self._predict(self.study.cohort), self.split
        self._keep_predictions(split.scheme, scored)
        out_of_bag = _taken(scored, split.test)
        self.fit.scores["developed"] = self._scores(_taken(scored, split.train))
        self.fit.scores["validated"] = self._scores(scored)
        if not split.test.size:
            self.fit.scores["out_of_bag"] = self.fit.scores["validated"] * np.nan
            return
        self.fit.scores["out_of_bag"] = self._scores(out_of_bag)
        if split.shuffled:
            self._shuffle(split.scheme, self.study.cohort.take(split.test), out_of_bag, 1)

    def _held_out(self, scheme: str, cohort: Cohort, shuffles: int) -> dict[str, Scored]:
        scored = self._predict(cohort)
        self.fit.scores[scheme] = self._scores(scored)
        self._keep_predictions(scheme, scored)
        self.fit.held[scheme] = {
            column: cohort.rows[wild]
            for one in scored.values()
            for column, wild in one.prediction.held.items()
        }
        if self.split.shuffled:
            self._shuffle(scheme, cohort, scored, shuffles)
        return scored

    def _predict(self, cohort: Cohort) -> dict[str, Scored]:
        scored = {}
        for name, outcome in cohort.outcomes.items():
            model = self.method.models_[name]
            prediction = model.assess(cohort.table, outcome, self.study.horizons.get(name))
            if not np.isfinite(prediction.mean).all():
                raise FitError(f"Some predictions of {name!r} are not finite numbers.")
            threshold = self.study.threshold_of(name)
            scored[name] = Scored(cohort.families[name], outcome, prediction, threshold)
        return scored

    def _scores(self, scored: Mapping[str, Scored]) -> Array:
        terms = {name: len(model.encoder.terms) for name, model in self.method.models_.items()}
        return self.study.scores(scored, terms)

    def _keep_predictions(self, scheme: str, scored: Mapping[str, Scored]) -> None:
        self.fit.predictions[scheme] = {name: one.prediction.mean for name, one in scored.items()}

    def _shuffle(
        self, scheme: str, cohort: Cohort, scored: Mapping[str, Scored], shuffles: int
    ) -> None:
        if self.study.importance:
            seed = derive_seed(self.study.seed, self.split.name, "importance")
            self.fit.importance[scheme] = {
                name: permutation_importance(model, cohort.table, scored[name], shuffles, seed)
                for name, model in self.method.models_.items()
            }

    def _no_information(self, scored: Mapping[str, Scored]) -> Array:
        """The scores when each row is given another's prediction, which .632+ needs."""
        random = np.random.default_rng(derive_seed(self.study.seed, "no information"))
        weights = next(iter(scored.values())).outcome.weights
        shuffled = []
        for _ in range(NO_INFORMATION_SHUFFLES):
            rows = random.permutation(len(weights))
            if np.ptp(weights):
                rows = random.choice(len(weights), len(weights), p=weights / weights.sum())
            shuffled.append(self._scores({n: _given(one, rows) for n, one in scored.items()}))
        chance = [metric.chance for _, metric in self.study.columns]
        return np.where([c is None for c in chance], np.mean(shuffled, 0), np.array(chance, float))


def _given(scored: Scored, rows: Array) -> Scored:
    """With the predictions of other rows. Their densities do not carry over."""
    own = scored.prediction
    return replace(scored, prediction=Prediction(own.mean[rows], own.index[rows], None, own.time))


def _taken(scored: Mapping[str, Scored], rows: Array) -> dict[str, Scored]:
    return {name: one.take(rows) for name, one in scored.items()}
