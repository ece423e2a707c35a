"""What a family says of itself: its kind, its columns, its parameters' layout and its words."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bayesel.data.labels import label_text
from bayesel.families.baseline import Baseline
from bayesel.families.labels import Label
from bayesel.families.links import Link
from bayesel.runtime import Array


@dataclass(frozen=True)
class Traits:
    """The part of a `Family` that needs no data. Other layers ask this, and never test its class.

    Parameters
    ----------
    column : str, default=None
        The column of y that holds the outcome, where y has several.
    weights : str, default=None
        A column of X that holds a survey's sampling weights.
    """

    column: str | None = field(default=None, kw_only=True)
    weights: str | None = field(default=None, kw_only=True)

    name: ClassVar[str]
    regression: ClassVar[str]
    """What a Methods section calls the model."""
    kind: ClassVar[str]
    """Which metrics apply, and nothing else: a key of the table of metrics."""
    link: ClassVar[Link]
    quantity: ClassVar[str] = "mean"
    """What an equation calls the prediction."""
    calculator_rule: ClassVar[str] = "intercept"
    """The calculator's name for `linked`: a key of RULES in report/templates/model.js."""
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
    def entry_column(self) -> str | None:
        """The column that holds the time of a delayed entry, if any does."""
        return None

    @property
    def default_time(self) -> float | None:
        """The time by which a risk is wanted, if the outcome itself states one."""
        return None

    @property
    def fitted_baseline(self) -> Baseline:
        raise AttributeError(f"A {self.name} model has no baseline hazard.")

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

    @property
    def input_levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of those `input_columns` that are factors. The others are numbers."""
        return {}

    def describe(self) -> str:
        """The outcome in a few words, with the event level where there is one."""
        return f"{self.column} ({self.name})"

    def titles(self, name: str) -> list[str]:
        """What each figure of a prediction is, for the outcome of this name."""
        return [f"Expected {name}"]

    @property
    def equation(self) -> str:
        """How the linear predictor η becomes a prediction."""
        return f"{self.quantity} = {self.link.formula.format('η')}"

    def equation_constants(self, base: Array) -> tuple[Array, dict[str, float]]:
        """From one draw's base: the intercept of each η, and other values that `equation` uses."""
        return base[: self.width], {}

    @property
    def offset_is_logged(self) -> bool:
        """Whether the offset is the logarithm of the input column, not the column itself."""
        return False
