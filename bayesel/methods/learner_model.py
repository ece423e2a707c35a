"""A fitted scikit-learn estimator with the methods of a `LinearModel`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.conforming import select_columns
from bayesel.design import Design, Encoder
from bayesel.design.review import encode_new_rows, review
from bayesel.errors import FitError, listed, require_share
from bayesel.families import Family, Outcome
from bayesel.fitting.prediction import Prediction, interval_table
from bayesel.fitting.summary import slope_table
from bayesel.runtime import Array

NO_COEFFICIENTS = "this model has no coefficients"


def features(standardised: Array) -> Array:
    """Rounded, since trees and networks amplify the last digits that a change of units moves."""
    return standardised.round(8)


@dataclass(frozen=True, eq=False, repr=False)
class LearnerModel:
    """The estimator takes `n_columns` columns, and heeds only the encoder's, at `positions`."""

    family: Family
    encoder: Encoder
    estimator: Any
    centre: Array
    scale: Array
    positions: Array
    n_columns: int
    unestimable: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        kind, terms = type(self.estimator).__name__, listed(self.encoder.names) or "no terms"
        return f"<LearnerModel ({kind}) of {self.family.describe()}: {terms}>"

    @classmethod
    def of(cls, design: Design, family: Family, estimator: Any, terms: list[str]) -> "LearnerModel":
        kept, positions = design.subset(terms), design.encoder.columns_of(terms)
        return cls(
            family, kept.encoder, estimator, kept.centre, kept.scale, positions, len(design.scale)
        )

    @property
    def inputs(self) -> list[str]:
        return self.encoder.sources

    def predict(self, data: object, time: float | None = None) -> Array:
        """The mean, the risk or each category's probability."""
        return self._predicted(encode_new_rows(self.encoder, data))

    def review(self, data: object) -> pd.DataFrame:
        """For each row, why it is `refused`, or else what is `marked` and `assumed`, or ""."""
        return review(self.encoder, data, self.inputs)

    def _predicted(self, raw: Array) -> Array:
        # Equal rows are predicted once, so that rounding cannot break their ties.
        distinct, copies = np.unique(raw, axis=0, return_inverse=True)
        matrix = np.zeros((max(len(distinct), 1), self.n_columns))
        matrix[: len(distinct), self.positions] = features((distinct - self.centre) / self.scale)
        try:
            return self._means(matrix)[copies.ravel()]
        except ValueError as error:  # as when there are fewer training rows than neighbours
            raise FitError(f"The estimator could not predict: {error}") from error

    def _means(self, matrix: Array) -> Array:
        if not self.family.has_classes:
            return np.maximum(np.ravel(self.estimator.predict(matrix)), self.family.least_mean)
        shares = np.zeros((len(matrix), len(self.family.labels)))
        shares[:, self.estimator.classes_] = self.estimator.predict_proba(matrix)
        return shares[:, 1] if self.family.is_binary else shares

    def interval(
        self, data: object, level: float = 0.95, time: float | None = None
    ) -> tuple[Array, Array]:
        """NaN: an estimator does not say how uncertain it is."""
        require_share(level, "level")
        unknown = np.full_like(self.predict(data), np.nan, float)
        return unknown, unknown

    def predict_interval(
        self, data: object, level: float = 0.95, time: float | None = None
    ) -> pd.DataFrame:
        """`predict` and `interval`, as a table."""
        values = self.predict(data), *self.interval(data, level)
        return interval_table(self.family, values, select_columns(data, self.inputs).index)

    def summary(
        self, level: float = 0.95, selection: str = "repeated", intercept: bool = False
    ) -> pd.DataFrame:
        """The columns in use, laid out as a regression's summary is."""
        require_share(level, "level")
        blank = pd.Series(np.nan, self.encoder.columns, float)
        terms = [term.name for term in self.encoder.terms for _ in term.columns]
        uncertainty = np.full((4, len(blank)), np.nan)
        table = slope_table(self.family, terms, blank, uncertainty, NO_COEFFICIENTS)
        return table.drop(columns="p_value")

    def assess(self, table: pd.DataFrame, outcome: Outcome, time: float | None) -> Prediction:
        """A regressor predicts a mean and no distribution, so it has no log score."""
        matrix, held = self.encoder.transform_and_count(table)
        mean = self._predicted(matrix)
        if mean.ndim == 2:
            observed = mean[np.arange(len(mean)), outcome.y.astype(int)]
            position = mean @ np.arange(mean.shape[1])
            return Prediction(mean, position, np.log(np.maximum(observed, 1e-15)), held=held)
        index = self.family.link(mean)
        if not self.family.is_binary:
            return Prediction(mean, index, held=held)
        density = self.family.pointwise(outcome).log_density(index[None, :, None], np.zeros((1, 1)))
        return Prediction(mean, index, density[0], held=held)
