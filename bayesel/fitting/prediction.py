"""What any model hands to the metrics, and to a user who asks for limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesel.errors import DataError
from bayesel.families import Family
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """`mean` is a risk, an expected value or rows x categories. For survival it is the risk by
    `time`, and `index` is the linear predictor, which ranks the rows at every time.

    `held` has each input that had wild values, and whether each row's was one.
    """

    mean: Array
    index: Array
    log_density: Array | None = None
    time: float | None = None
    held: Mapping[str, Array] = field(default_factory=dict)

    def take(self, rows: Array) -> "Prediction":
        density = None if self.log_density is None else self.log_density[rows]
        held = {name: wild[rows] for name, wild in self.held.items()}
        return Prediction(self.mean[rows], self.index[rows], density, self.time, held)


def interval_table(family: Family, values: Sequence[Array], rows: pd.Index) -> pd.DataFrame:
    """`values` are the predictions and their two limits."""
    names = ["estimate", "lower", "upper"]
    if values[0].ndim == 2:
        names = [f"{name}[{label}]" for name in names for label in family.labels]
    return pd.DataFrame(np.column_stack(values), rows, names)


def risks_by(model: Any, table: pd.DataFrame, times: object) -> Array:
    """A model's risk for each row, or rows x times for a list of times."""
    family = model.family
    if not family.predicts_risk:
        better = "predict_proba" if family.has_classes else "predict"
        raise DataError(f"A {family.name} outcome has no one event. Use {better}.")
    wanted = [None] if times is None else np.asarray(times, float).ravel()
    risks = [model.predict(table, family.checked_time(time)) for time in wanted]
    return np.column_stack(risks) if np.ndim(times) else risks[0]  # type: ignore[arg-type]
