"""What a fitted model does with new rows, for one outcome or several."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.data.frames import require_width
from bayesel.data.new_rows import read_like, read_rows_like
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count
from bayesel.families import Family
from bayesel.fitting.model import LinearModel
from bayesel.fitting.prediction import risks_by
from bayesel.fitting.simulation import new_outcome_limits, simulate
from bayesel.methods.explained import Explained
from bayesel.runtime import Array, root_seed


class NoClasses(DataError, AttributeError):
    """scikit-learn asks whether an estimator has `predict_proba`, and a user asks why not."""


def _require_classes(family: Family) -> None:
    if not family.has_classes:
        better = "predict_risk" if family.needs_time else "predict"
        raise NoClasses(f"A {family.name} outcome has no classes. Use {better}.")


class _ForClasses:
    """A method that a model lacks once it is fitted to one outcome without classes."""

    def __init__(self, method: Callable[..., Array]) -> None:
        self.method = method

    def __get__(self, model: object, owner: type) -> Callable[..., Array]:
        models = list(getattr(model, "models_", {}).values())
        if len(models) == 1:
            _require_classes(models[0].family)
        return self.method.__get__(model, owner)


class Predictor(Explained):
    """A fitted model, which also predicts, plots and saves itself."""

    @property
    def plot(self) -> Any:
        """The figures of this model, each a method that returns a matplotlib figure."""
        self._models()
        return outputs.ModelPlots(self)

    def update(self, X: object, y: object, how: str = "intercept", **options: Any) -> Any:
        """Recalibrate the model to new patients. This model stays as it is.

        Parameters
        ----------
        X : DataFrame or array
            The new patients, with the columns in `inputs_`.
        y : Series, DataFrame or array
            Their outcome.
        how : {"intercept", "slope"}, default="intercept"
            Whether to refit the intercept or baseline hazard alone, or one factor for all the
            slopes too.
        **options : dict
            Those of `compare`, such as `family`, `groups`, `horizon` and `schemes`.

        Returns
        -------
        SavedModel
            The updated model. Its `validation_` holds the `Results` of cross-validating the update
            beside the original, and its `updates_`, which a file keeps, say where it came from.
        """
        self._models()
        return outputs.update_model(self, X, y, how, **options)

    def save(self, path: str | Path) -> None:
        """Write a file of plain data, without patients' rows, that `bayesel.load` reads.

        Parameters
        ----------
        path : str or Path
            The file, by custom ending in .bayesel.
        """
        self._models()
        outputs.save_model(self, path)

    def _read(self, X: object, outcome: str | None = None) -> pd.DataFrame:
        """New rows, with units, decimal marks and missing codes read as in training."""
        if self.columns_in_:
            require_width(X, len(self.columns_in_), type(self).__name__)
        return read_like(X, self.notations(outcome))

    def review(self, X: object, outcome: str | None = None) -> pd.DataFrame:
        """Check new rows without predicting them.

        Parameters
        ----------
        X : DataFrame or array
            New rows, with the columns in `inputs_`.
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        DataFrame
            For each row, why it would be `refused`, what is `marked` and what is `assumed`.
        """
        table, reasons = read_rows_like(X, self.notations(outcome))
        review = self.model_of(outcome).review(table)
        unread = reasons.to_numpy() != ""
        review.loc[unread] = ""
        review.loc[unread, "refused"] = reasons.to_numpy()[unread]
        return review

    @_ForClasses
    @shared_parameters(review)
    def predict_proba(self, X: object, outcome: str | None = None) -> Array:
        """Each class's probability. See also `predict_risk`.

        Returns
        -------
        ndarray
            Rows x classes, in the sorted order of `classes_`.
        """
        model = self.model_of(outcome)
        _require_classes(model.family)
        shares = model.predict(self._read(X, outcome))
        shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
        return shares[:, np.argsort(self._labels(outcome))]

    @shared_parameters(review)
    def predict(self, X: object, outcome: str | None = None) -> Array:
        """The likeliest class, the expected value, or for survival the log hazard ratio.

        Returns
        -------
        ndarray
            A value per row.
        """
        model = self.model_of(outcome)
        if model.family.has_classes:
            return np.sort(self._labels(outcome))[self.predict_proba(X, outcome).argmax(axis=1)]
        table = self._read(X, outcome)
        return model.linear_predictor(table) if model.family.needs_time else model.predict(table)

    @shared_parameters(review)
    def predict_risk(self, X: object, times: object = None, outcome: str | None = None) -> Array:
        """The risk of the event, for a binary or survival outcome.

        Parameters
        ----------
        times : float or list of float, default=None
            For survival, the time or times by which the event occurs.

        Returns
        -------
        ndarray
            A value per row, or rows x times for a list of times.
        """
        return risks_by(self.model_of(outcome), self._read(X, outcome), times)

    @shared_parameters(review, Explained.summary)
    def predict_interval(
        self,
        X: object,
        level: float = 0.95,
        time: float | None = None,
        outcome: str | None = None,
        new_outcome: bool = False,
    ) -> pd.DataFrame:
        """Each row's risk or mean, with limits for the coefficients and any unknown input.

        Parameters
        ----------
        time : float, default=None
            For survival, the time by which the event occurs.
        new_outcome : bool, default=False
            Whether to add `new_lower` and `new_upper`: limits for one patient's own number or
            count, where the others are for the mean of such patients.

        Returns
        -------
        DataFrame
            estimate, lower and upper, for each class if there are more than two.
        """
        model = self.model_of(outcome)
        time, table = model.family.checked_time(time), self._read(X, outcome)
        found = model.predict_interval(table, level, time)
        if new_outcome:
            limits = new_outcome_limits(self._generative(outcome), table, level)
            found[["new_lower", "new_upper"]] = limits
        return found

    @shared_parameters(review)
    def simulate(
        self,
        X: object,
        draws: int | None = None,
        random_state: int | None = None,
        outcome: str | None = None,
    ) -> Array:
        """New outcomes for these rows, allowing for the coefficients and any unknown input.

        Parameters
        ----------
        draws : int, default=None
            How many for each row. By default one for each of the model's draws, or else 1,000.
        random_state : int, default=None
            A seed, for the same outcomes each time.

        Returns
        -------
        ndarray
            Draws x rows of numbers, counts or labels. For survival they are times of the event,
            infinite where it does not come within follow-up. Events are of one trial, unless X has
            the column of trials.
        """
        if draws is not None:
            require_count(draws, "draws")
        model, random = self._generative(outcome), np.random.default_rng(root_seed(random_state))
        new = simulate(model, self._read(X, outcome), draws, random)
        is_labelled = model.family.has_classes and len(model.family.outcome_columns) == 1
        return np.array(self._labels(outcome))[new.astype(int)] if is_labelled else new

    def _generative(self, outcome: str | None) -> LinearModel:
        return self._linear(outcome, "distribution of new outcomes")
