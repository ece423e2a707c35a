"""A model that has no equation for its risks: they are given, or it only ranks the patients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesel.design import Encoder
from bayesel.errors import DataError
from bayesel.families import Family, Outcome
from bayesel.fitting.model import LinearModel
from bayesel.fitting.prediction import Prediction
from bayesel.methods.learner_model import LearnerModel

DIGITS = 10


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """`linear` orders the rows as the score does. The predictions are in `column`, if any are."""

    linear: LinearModel
    column: str | None = None
    unestimable: Mapping[str, str] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return self.linear.family

    @property
    def encoder(self) -> Encoder:
        return self.linear.encoder

    @property
    def inputs(self) -> list[str]:
        return self.linear.inputs

    def assess(self, table: pd.DataFrame, outcome: Outcome, time: float | None) -> Prediction:
        prediction = self.linear.assess(table, outcome, time)
        if self.column is not None:
            # By way of the link, a risk that equals the threshold could round to below it.
            return replace(prediction, mean=table[self.column].to_numpy(float))
        # Equal totals of points must tie, whatever their sums' rounding errors.
        index = prediction.index.round(DIGITS)
        # This stands in for the risks. Unlike a link, it never rounds two large scores to 1.
        return replace(prediction, mean=0.5 + np.arctan(index) / np.pi, index=index)

    summary = LearnerModel.summary

    def predict(self, *arguments: Any) -> NoReturn:
        raise DataError("This score has no equation for its risks. Its update gives it one.")

    predict_interval = linear_predictor = review = predict
