"""What every family provides: it reads an outcome, and turns parameters into predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from bayesel.errors import DataError, listed, require_known
from bayesel.families.outcome import Outcome
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.families.likelihood import Likelihood, Pointwise


@dataclass(frozen=True)
class Family(ABC):
    """A family holds plain values only, so that it can be cloned and stored.

    A model's parameters are its `base` (intercepts, a baseline hazard, a noise scale) and its
    slopes. `eta` is the slopes' contribution alone: draws x rows x `width`.
    """

    column: str | None = field(default=None, kw_only=True)
    weights: str | None = field(default=None, kw_only=True)
    """A column of X that holds a survey's sampling weights."""

    name: ClassVar[str]
    kind: ClassVar[str]
    """Which metrics apply: binary, continuous, count, survival, ordinal or nominal."""
    ratio: ClassVar[str | None] = None
    """What the exponential of a slope is called."""
    has_likelihood_per_row: ClassVar[bool] = True
    """False where maximum likelihood uses a partial likelihood."""

    @property
    def width(self) -> int:
        """The number of linear predictors."""
        return 1

    @property
    def may_be_overdispersed(self) -> bool:
        """Whether the mean fixes a variance that the data can exceed."""
        return False

    @property
    def slope_suffixes(self) -> tuple[str, ...]:
        """What tells a column's `width` slopes apart."""
        return ("",)

    @property
    def base_names(self) -> tuple[str, ...]:
        return ("Intercept",)

    @property
    def n_intercepts(self) -> int:
        """How many of the base, from the first, are intercepts rather than a noise scale."""
        return int(self.shift.any(axis=1).sum())

    @property
    def shift(self) -> Array:
        """Base x width: how the base absorbs a constant added to each linear predictor."""
        return np.eye(len(self.base_names), self.width)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return (str(self.column),)

    @property
    def input_columns(self) -> tuple[str, ...]:
        """Columns of X that a prediction needs although they are not terms."""
        return ()

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        """This family with what it must learn of the labels: its column, its event level."""
        column = self.column or (name if name in y.columns else None)
        if column is None:
            others = [c for c in y.columns if c not in self.outcome_columns]
            if len(others) != 1:
                raise DataError(
                    f"y has the columns {listed(y.columns)}. Name the outcome with column=, or "
                    "give a dict of families with one entry for each outcome."
                )
            column = others[0]
        family = replace(self, column=column)
        for needed in family.outcome_columns:
            require_known(needed, list(y.columns), "The outcome column")
        return family

    def describe(self) -> str:
        """The outcome in a few words, with the event level where there is one."""
        return f"{self.column} ({self.name})"

    @abstractmethod
    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        """The outcome of rows that have one. A value that cannot be right is an error."""

    def offset_of(self, table: pd.DataFrame) -> Array:
        return np.zeros(len(table))

    def strata(self, outcome: Outcome) -> Array:
        """Labels that folds should share out evenly."""
        return np.zeros(len(outcome), int)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        """The rows of each kind that every fold needs, such as events and non-events."""
        return {"rows": len(outcome)}

    def check(self, outcome: Outcome) -> None:
        """Refuse an outcome that leaves nothing to learn."""
        counts = self.class_counts(outcome)
        if not all(counts.values()):
            found = " and ".join(f"{count} {name}" for name, count in counts.items())
            raise DataError(
                f"The outcome {self.describe()} has {found}: a class is absent, so nothing can "
                "be fitted."
            )

    def sample_size(self, outcome: Outcome) -> float:
        """The N of BIC."""
        return float(outcome.weights @ outcome.trials)

    def likelihood(self, outcome: Outcome) -> "Likelihood":
        """What maximum likelihood and the LASSO maximise."""
        return self.pointwise(outcome)

    @abstractmethod
    def pointwise(self, outcome: Outcome) -> "Pointwise":
        """The likelihood of the reference model and of projection."""

    def resampled(self, outcome: Outcome, counts: Array) -> "Likelihood":
        """A batch of likelihoods: member b holds row i `counts[b, i]` times."""
        return self.pointwise(outcome).reweighted(counts)

    @abstractmethod
    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        """Each draw's prediction: a mean, category probabilities, or the risk by `time`."""

    def link(self, mean: Array) -> Array:
        """The scale on which a prediction's error is close to normal."""
        return mean

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        """The link of `mean`. A risk rounds to 1, so its family must not go by way of it."""
        return self.link(self.mean(eta, base, offset, time))

    def inverse_link(self, linked: Array) -> Array:
        return linked

    def link_variance(self, base: Array, time: float | None) -> float:
        """What the base adds to a linked prediction's variance, apart from the solver's share."""
        return 0.0
