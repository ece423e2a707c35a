"""The face of a fitted model: predictions and coefficients, for one outcome or several."""

import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesel.errors import DataError, listed, require_known
from bayesel.families.survival import Survival, check_horizon
from bayesel.fitting.tables import by_outcome
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.report.plots import ModelPlots


class Predictor:
    """`models_` maps each outcome to a `LinearModel`, or to an object with the same methods."""

    models_: Mapping[str, Any]
    selected_: list[str]
    notes_: list[str]

    def _models(self) -> Mapping[str, Any]:
        if "models_" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.models_

    def model_of(self, outcome: str | None = None) -> Any:
        models = self._models()
        if outcome is None and len(models) > 1:
            raise DataError(f"There are several outcomes: choose outcome= from {listed(models)}.")
        name = next(iter(models)) if outcome is None else outcome
        require_known(name, list(models), "outcome")
        return models[name]

    def _only_model(self) -> Any:
        if len(self._models()) > 1:
            raise AttributeError("With several outcomes, use summary() or model_of(outcome).")
        return self.model_of()

    @property
    def inputs_(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(c for model in self._models().values() for c in model.inputs))

    @property
    def coef_(self) -> pd.Series:
        """Slopes in the data's units. One without an estimate is NaN; `summary` says why."""
        return self._only_model().mean_slopes

    @property
    def intercept_(self) -> float | pd.Series:
        """A Series where there are several; 0 for survival, whose baseline takes its place."""
        model = self._only_model()
        if isinstance(model.family, Survival):
            return 0.0
        intercepts = model.coefficients.iloc[:, : model.family.n_intercepts].mean()
        return float(intercepts.iloc[0]) if len(intercepts) == 1 else intercepts

    @property
    def classes_(self) -> Array:
        """The columns of `predict_proba`. For a binary outcome the event comes last."""
        return np.array(self._only_model().family.labels)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Odds, rate or hazard ratios (differences for a Gaussian outcome), with intervals."""
        return by_outcome({name: model.summary(level) for name, model in self._models().items()})

    @property
    def plot(self) -> "ModelPlots":
        """The figures of this model, each a method that returns a matplotlib figure."""
        from bayesel.report.plots import ModelPlots

        self._models()
        return ModelPlots(self)

    def save(self, path: str | Path) -> None:
        """Write a file of plain data, without patients' rows, that `bayesel.load` reads."""
        from bayesel.storage import save_model

        self._models()
        save_model(self, path)

    def predict_proba(self, X: object, outcome: str | None = None) -> Array:
        """Rows x classes."""
        model = self.model_of(outcome)
        if not hasattr(model.family, "labels"):
            better = "predict_risk" if isinstance(model.family, Survival) else "predict"
            raise DataError(f"A {model.family.name} outcome has no classes. Use {better}.")
        _refuse_unsorted_scoring(list(model.family.labels))
        return _class_probabilities(model, X)

    def predict(self, X: object, outcome: str | None = None) -> Array:
        """The likeliest class, the expected value, or for survival the log hazard ratio."""
        model = self.model_of(outcome)
        if isinstance(model.family, Survival):
            return model.linear_predictor(X)
        if hasattr(model.family, "labels"):
            return np.array(model.family.labels)[_class_probabilities(model, X).argmax(axis=1)]
        return model.predict(X)

    def predict_risk(self, X: object, times: object, outcome: str | None = None) -> Array:
        """The absolute risk by one time (a value per row) or by several (rows x times)."""
        model = self.model_of(outcome)
        wanted = np.asarray(times, float)
        risks = [model.predict(X, checked_time(model, time)) for time in wanted.ravel()]
        return np.column_stack(risks) if wanted.ndim else risks[0]

    def predict_interval(
        self, X: object, level: float = 0.95, time: float | None = None, outcome: str | None = None
    ) -> pd.DataFrame:
        """Each row's risk or mean, with limits that show the uncertainty of the coefficients."""
        model = self.model_of(outcome)
        time = checked_time(model, time)
        values = [model.predict(X, time), *model.interval(X, level, time)]
        index = X.index if isinstance(X, pd.DataFrame) else None
        names = ["estimate", "lower", "upper"]
        if values[0].ndim == 2:
            names = [f"{name}[{label}]" for name in names for label in model.family.labels]
        return pd.DataFrame(np.column_stack(values), index, names)


def _class_probabilities(model: Any, X: object) -> Array:
    risk = model.predict(X)
    return np.column_stack([1 - risk, risk]) if risk.ndim == 1 else risk


def _refuse_unsorted_scoring(labels: list[Any]) -> None:
    """scikit-learn's scorers ignore `classes_`, and would give each label another's probability.

    They offer no hook, so they are recognised by the module through which they all call.
    """
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    if "sklearn.utils._response" in callers and labels != sorted(labels):
        raise DataError(
            "scikit-learn's scorers assume sorted labels, but this model's are in the order "
            f"{listed(labels)}. Code the outcome 0, 1, ... in that order, or use bayesel.compare."
        )


def checked_time(model: Any, time: float | None) -> float | None:
    if not isinstance(model.family, Survival):
        if time is not None:
            raise DataError(
                f"A time applies to survival outcomes, not to a {model.family.name} one."
            )
        return None
    if time is None:
        raise DataError("A survival model predicts the risk by a time: give one.")
    baseline = model.family.fitted_baseline
    check_horizon(time, baseline.first_event, baseline.follow_up)
    return float(time)
