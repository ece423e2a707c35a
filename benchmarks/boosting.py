"""Gradient boosting as a yardstick, for binary and survival outcomes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from bayesel.fitting.folds import inner_folds
from bayesel.fitting.prediction import Prediction
from bayesel.methods.base import Method
from bayesel.methods.learner_model import LearnerModel

TREES = {"max_depth": 3, "learning_rate": 0.05, "max_features": 0.5, "early_stopping": False}
MOST_TREES, FOLDS = 200, 3


class SurvivalTrees(HistGradientBoostingRegressor):
    """Proportional hazards, as Poisson counts whose exposure is Nelson and Aalen's hazard.

    A patient with a competing event stays at risk to the end, as in Wolbers' approximation.
    """

    def fit(self, X, outcome):
        is_event = outcome.y == 1
        times = np.where(outcome.y > 1, outcome.time.max(), outcome.time)
        self.times_ = np.sort(times[is_event])
        self.hazards_ = np.append(0, np.cumsum(1 / (times >= self.times_[:, None]).sum(axis=1)))
        exposure = self.exposure(outcome)
        return super().fit(X, is_event / exposure, exposure)

    def hazard(self, time):
        return self.hazards_[np.searchsorted(self.times_, time, side="right")]

    def exposure(self, outcome):
        return np.maximum(self.hazard(np.where(outcome.y > 1, np.inf, outcome.time)), 1e-9)

    def staged_scores(self, X, outcome):
        rates = np.array(list(self.staged_predict(X)))
        return np.log(rates) @ (outcome.y == 1) - rates @ self.exposure(outcome)

    def risks(self, X, time):
        rates = self.predict(X)
        return Prediction(-np.expm1(-rates * self.hazard(time)), np.log(rates), time=time)


class BinaryTrees(HistGradientBoostingClassifier):
    def fit(self, X, outcome):
        return super().fit(X, outcome.y)

    def staged_scores(self, X, outcome):
        shares = np.array(list(self.staged_predict_proba(X)))
        return np.log(shares[:, np.arange(len(X)), outcome.y.astype(int)]).sum(axis=1)

    def risks(self, X, time):
        risks = self.predict_proba(X)[:, 1]
        return Prediction(risks, logit(risks))


class Boosted(LearnerModel):
    def assess(self, table, outcome, time):
        standardised = (self.encoder.transform(table) - self.centre) / self.scale
        return self.estimator.risks(standardised, time)


@dataclass(kw_only=True, eq=False, repr=False)
class Boosting(Method):
    """The number of trees is chosen by inner cross-validation."""

    selects = False

    def _fit(self, cohort, design, workspace):
        ((name, family),) = cohort.families.items()
        X, outcome, folds = design.matrix, cohort.outcomes[name], inner_folds(cohort, FOLDS, 0)

        def fitted(rows, trees):
            settings = TREES | {"max_iter": trees, "random_state": 0}
            if family.needs_time:
                return SurvivalTrees(loss="poisson", **settings).fit(X[rows], outcome.take(rows))
            return BinaryTrees(**settings).fit(X[rows], outcome.take(rows))

        scores = 0
        for fold in np.unique(folds):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            scores += fitted(train, MOST_TREES).staged_scores(X[test], outcome.take(test))
        best = fitted(np.arange(len(X)), 1 + int(np.argmax(scores)))
        return {name: Boosted.of(design, family, best, design.encoder.names)}
