"""Any scikit-learn estimator, or a technique by name, as a method."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, FitError, require_count, require_known
from bayesel.families import Family
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import inner_folds
from bayesel.methods.base import Method
from bayesel.methods.learner_model import LearnerModel, features
from bayesel.methods.techniques import TECHNIQUES, Technique
from bayesel.methods.workspace import Workspace
from bayesel.runtime import Array, derive_seed

MOST_COPIES = 20  # of the average row


@dataclass(frozen=True, eq=False)
class Training:
    """One outcome as scikit-learn takes it. `rows` gives each row's position in the cohort."""

    cohort: Cohort
    rows: Array
    X: Array
    y: Array
    fit_options: Mapping[str, Array]
    seed: int

    @classmethod
    def of(cls, cohort: Cohort, design: Design, estimator: Any, seed: int) -> "Training":
        """Trials and counts become repeated rows, as do weights if the estimator takes none."""
        ((name, family),) = cohort.families.items()
        outcome = cohort.outcomes[name]
        rows, y, weights = np.arange(len(cohort)), outcome.y, outcome.weights
        if family.is_binary:
            events = np.round(outcome.y * outcome.trials)
            counts = np.column_stack([outcome.trials - events, events])
            rows, y = np.nonzero(counts)
            weights = weights[rows] * counts[rows, y]
        y = y.astype(int) if family.has_classes else y
        options = {}
        if outcome.sampled and has_fit_parameter(estimator, "sample_weight"):
            options["sample_weight"] = weights
        else:
            copies = _copies(weights) if outcome.sampled else weights.astype(int)
            rows, y = rows.repeat(copies), y.repeat(copies)
        return cls(cohort, rows, features(design.matrix[rows]), y, options, seed)

    def splits(self, folds: int) -> list[tuple[Array, Array]]:
        fold = inner_folds(self.cohort, folds, self.seed)[self.rows]
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _copies(weights: Array) -> Array:
    """Whole numbers in proportion to the weights, each rounding error carried to the next row."""
    scaled = weights / max(weights.min(), weights.mean() / MOST_COPIES)
    return np.diff(np.round(scaled.cumsum()), prepend=0).astype(int)


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Learner(Method):
    """Any scikit-learn estimator, or a machine-learning technique by name.

    The estimator gets the standardised columns that a regression would, learned in the fit.
    `model_of().estimator` is the fitted one. It has no coefficients, and cannot be saved.

    Parameters
    ----------
    estimator : estimator or str, default="forest"
        A scikit-learn classifier or regressor, or "svm", "neural_network", "tree", "forest",
        "bayesian_network" or "naive_bayes".
    grid : dict of str to list, default=None
        The values to try for each of the estimator's parameters. It replaces a named technique's
        own grid.
    folds : int, default=5
        The number of inner folds for tuning, and for turning scores into probabilities.

    Attributes
    ----------
    selected_ : list of str
        The terms that the estimator depends on.
    settings_ : dict
        Each outcome's tuned settings.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.Learner(estimator="tree", grid={"max_leaf_nodes": [3]}, random_state=1)
    >>> model.fit(X, y).selected_
    ['bmi', 's5']
    """

    estimator: Any = "forest"
    grid: Mapping[str, Sequence[Any]] | None = None
    folds: int = 5
    random_state: int | None = None

    selects = False
    can_memorise = True
    precedence = 3

    def _procedure(self) -> str:
        name = self._label.replace("_", " ")
        return f"was a machine-learning model ({name}) on standardised columns"

    def _fitted_attributes(self) -> dict[str, Any]:
        """A setting that is an object, such as a kernel, is kept as its text."""
        settings = {
            outcome: {k: v if v is None or np.isscalar(v) else str(v) for k, v in own.items()}
            for outcome, own in self.settings_.items()
        }
        return super()._fitted_attributes() | {"settings_": settings}

    @property
    def _label(self) -> str:
        return self.estimator if isinstance(self.estimator, str) else type(self.estimator).__name__

    def _technique(self, design: Design, family: Family) -> Technique:
        classify = family.has_classes
        if not design.matrix.size:
            return Technique(DummyClassifier() if classify else DummyRegressor())
        if isinstance(self.estimator, str):
            technique = TECHNIQUES[self.estimator](design, classify)
        else:
            technique = Technique(self.estimator)
        return technique if self.grid is None else replace(technique, grid=self.grid)

    def check(self, cohort: Cohort, design: Design) -> None:
        require_count(self.folds, "folds", least=2)
        if isinstance(self.estimator, str):
            require_known(self.estimator, list(TECHNIQUES), "estimator")
            if self.estimator == "bayesian_network" and find_spec("pgmpy") is None:
                raise DataError(
                    "bayesian_network needs pgmpy: in bayesel's clone, pip install '.[networks]'."
                )
        elif isinstance(self.estimator, type) or not hasattr(self.estimator, "__sklearn_tags__"):
            raise DataError(
                f"estimator must be a scikit-learn estimator such as SVC(), not {self.estimator!r}."
            )
        for family in cohort.families.values():
            technique = self._technique(design, family)
            if reason := _unsuited(technique.estimator, family):
                raise DataError(f"{self._label} cannot predict {family.describe()}: {reason}.")
            for option, values in technique.grid.items():
                require_known(option, list(technique.estimator.get_params()), "grid")
                if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
                    raise DataError(f"grid: {option!r} needs a list of values, not {values!r}.")

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LearnerModel]:
        models, self.settings_ = {}, {}
        for name, family in cohort.families.items():
            technique = self._technique(design, family)
            training = Training.of(
                cohort.only(name), design, technique.estimator, self._seed(workspace)
            )
            try:
                with warnings.catch_warnings():
                    if isinstance(self.estimator, str):  # its cap on iterations is deliberate
                        warnings.simplefilter("ignore", ConvergenceWarning)
                    fitted, self.settings_[name] = _train(technique, training, self.folds)
            except (ValueError, ArithmeticError) as error:
                # scikit-learn has no other error for rows that it cannot fit. A bad parameter is
                # a TypeError too, and what the user's own estimator raises is taken for a bug.
                is_library = type(technique.estimator).__module__.startswith("sklearn")
                if isinstance(error, TypeError) or not is_library:
                    raise
                raise FitError(f"{self._label} could not be fitted: {error}") from error
            terms = design.candidates
            if technique.heeded is not None:
                columns, positions = technique.heeded(fitted), design.encoder.positions
                terms = [term for term in terms if np.isin(positions[term], columns).any()]
            models[name] = LearnerModel.of(design, family, fitted, design.completed(terms))
        return models


def _unsuited(estimator: Any, family: Family) -> str | None:
    if family.needs_time:
        return "it cannot allow for censoring. Use a regression method"
    if family.input_columns:
        return "it cannot allow for an exposure or offset. Use a regression method"
    if family.has_classes and not is_classifier(estimator):
        return "this outcome needs a classifier"
    if not family.has_classes and not is_regressor(estimator):
        return "this outcome needs a regressor"
    return None


def _train(technique: Technique, training: Training, folds: int) -> tuple[Any, dict[str, Any]]:
    """The fitted estimator, and the settings that tuning chose."""
    estimator, chosen = clone(technique.estimator), {}
    _seed_unset(estimator, training.seed)
    if technique.grid:
        scoring, splits = _scoring(estimator, training.y), training.splits(folds)
        search = GridSearchCV(
            estimator, technique.grid, scoring=scoring, cv=splits, refit=False, error_score="raise"
        )
        chosen = search.fit(training.X, training.y, **training.fit_options).best_params_
    estimator.set_params(**{**technique.final, **chosen})
    if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
        estimator = CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
    _group_own_folds(estimator, training)
    return estimator.fit(training.X, training.y, **training.fit_options), chosen


def _scoring(estimator: Any, y: Array) -> Any:
    if not is_classifier(estimator):
        return "neg_mean_squared_error"
    if hasattr(estimator, "predict_proba"):
        return make_scorer(_log_score, response_method="predict_proba", labels=np.unique(y))
    return "roc_auc" if len(np.unique(y)) == 2 else "balanced_accuracy"


def _log_score(y: Array, shares: Array, labels: Array, sample_weight: Array | None = None) -> float:
    # Without the floor, one miss in a pure leaf would outweigh all the other rows.
    shares = 0.998 * shares + 0.002 / len(labels)
    return -log_loss(y, shares, labels=labels, sample_weight=sample_weight)


def _seed_unset(estimator: Any, seed: int) -> None:
    for key, value in estimator.get_params().items():
        if key.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{key: derive_seed(seed, key)})
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", 0) is None:
            value.random_state = derive_seed(seed, key)


def _group_own_folds(estimator: Any, training: Training) -> None:
    """Give an estimator that cross-validates by itself folds that keep each group together."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _group_own_folds(step, training)
    elif hasattr(estimator, "cv"):
        own = 5 if estimator.cv is None else estimator.cv
        repeats = training.cohort.is_grouped or len(training.rows) > len(training.cohort)
        if hasattr(own, "get_n_splits") and repeats:
            own = own.get_n_splits(training.X, training.y, training.cohort.groups[training.rows])
        # Left alone, some estimators use an exact leave-one-out, which suits unrepeated rows.
        if isinstance(own, Integral) and (repeats or not hasattr(estimator, "gcv_mode")):
            estimator.set_params(cv=training.splits(int(own)))
