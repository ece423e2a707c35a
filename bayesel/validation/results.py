"""What a comparison found."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayesel.methods.predictor import Predictor

KEYS = ["scheme", "method", "outcome", "metric"]


@dataclass(frozen=True, eq=False)
class Results:
    """`scores` has a row per scheme, split, method, outcome and metric."""

    scores: pd.DataFrame
    failures: pd.DataFrame
    models: Mapping[str, Predictor]
    seed: int

    def summary(self) -> pd.DataFrame:
        values = self.scores.groupby(KEYS, sort=False)["value"]
        limits = {"lower": values.quantile(0.025), "upper": values.quantile(0.975)}
        return pd.DataFrame({"estimate": values.mean(), **limits}).reset_index()
