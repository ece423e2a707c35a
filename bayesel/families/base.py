"""What every family provides: it reads an outcome, and turns parameters into predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from bayesel.data.labels import label_text
from bayesel.errors import DataError, listed, require_known
from bayesel.families.labels import Label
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
    regression: ClassVar[str]
    """What a Methods section calls the model."""
    kind: ClassVar[str]
    """Which metrics apply, and nothing else: a key of the table of metrics."""
    ratio: ClassVar[str | None] = None
    """What the exponential of a slope is called."""
    has_likelihood_per_row: ClassVar[bool] = True
    """False where maximum likelihood uses a partial likelihood."""
    has_classes: ClassVar[bool] = False
    """Whether the outcome is one of `labels`."""
    predicts_risk: ClassVar[bool] = False
    """Whether a prediction is the risk of one event."""
    needs_time: ClassVar[bool] = False
    """Whether that risk is by a time, so that a baseline hazard stands in for the intercept."""
    has_noise_scale: ClassVar[bool] = False
    """Whether one estimated dispersion sets every row's variance."""
    least_mean: ClassVar[float] = -np.inf

    @property
    def is_binary(self) -> bool:
        """Whether there are two classes, of which the second is the event."""
        return self.has_classes and self.predicts_risk

    @property
    def predicts_categories(self) -> bool:
        """Whether a prediction has a probability for each of `labels`."""
        return self.has_classes and not self.predicts_risk

    @property
    def predicts_mean(self) -> bool:
        """Whether a prediction is an expected value, not a probability."""
        return not (self.has_classes or self.predicts_risk)

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order of their codes in an `Outcome`."""
        return ()

    @property
    def code_names(self) -> list[str]:
        """What the codes 0, 1, ... in an `Outcome` mean. A number has none."""
        return [label_text(label) for label in self.labels]

    @property
    def time_column(self) -> str | None:
        """The column of y that holds the follow-up, if any does."""
        return None

    @property
    def censoring_may_vary(self) -> bool:
        """Whether rows can be censored, at rates that may depend on the predictors."""
        return False

    @property
    def fit_weights_for_censoring(self) -> bool:
        """Whether fitting uses the censoring curve. Scoring by a horizon always does."""
        return False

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

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        """Each row's number of "events" and of "competing" ones, where the family has them."""
        return {}

    def limiting_size(self, outcome: Outcome) -> float:
        """The rows of the scarcest class, which limit how many slopes can be estimated."""
        return min(self.class_counts(outcome).values())

    def checked_time(self, time: float | None) -> float | None:
        """The time of a prediction, which is refused if a fitted model cannot give it."""
        if time is not None:
            raise DataError(f"A time applies to survival outcomes, not to a {self.name} one.")
        return None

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

    def of_draws(
        self, outcome: Outcome, matrix: Array, base: Array, slopes: Array, clustered: bool
    ) -> tuple["Family", Array]:
        """The family and base that predict, from draws. `clustered` ones are averages of draws."""
        return self, base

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
