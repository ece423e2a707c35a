"""What Cox and Fine-Gray share: reading times, the censoring curve, and absolute risk."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesel.data.cells import refuse_rows
from bayesel.data.columns import complete_numbers
from bayesel.errors import DataError, require_known
from bayesel.families.base import Family, Outcome
from bayesel.families.likelihood import Likelihood
from bayesel.families.links import bounded_exp
from bayesel.families.stack import Stack
from bayesel.runtime import Array


@dataclass(frozen=True)
class Baseline:
    """Where a fitted baseline hazard is defined. A model's base is the log of each increment.

    With `events`, the hazard jumps at each of `times`, where that many events occurred.
    Without, it accrues evenly over the intervals that end at `times`.
    """

    times: tuple[float, ...]
    first_event: float
    follow_up: float
    events: tuple[float, ...] | None = None

    def accrued(self, time: float) -> Array:
        """The share of each increment that has accrued by `time`."""
        ends = np.array(self.times)
        if self.events is not None:
            return (ends <= time).astype(float)
        starts = np.append(0, ends[:-1])  # the first interval may be the instant 0
        return np.where(
            ends <= time, 1, np.maximum(time - starts, 0) / np.maximum(ends - starts, 1e-300)
        )


@dataclass(frozen=True)
class Survival(Family):
    time: str = "time"
    status: str = "status"
    baseline: Baseline | None = field(default=None, kw_only=True, repr=False)

    kind: ClassVar[str] = "survival"
    ratio: ClassVar[str] = "hazard_ratio"
    has_likelihood_per_row: ClassVar[bool] = False

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return (self.time, self.status)

    @property
    def fitted_baseline(self) -> Baseline:
        assert self.baseline is not None
        return self.baseline

    @property
    def base_names(self) -> tuple[str, ...]:
        return tuple(f"log_hazard[{time:.10g}]" for time in self.fitted_baseline.times)

    @property
    def shift(self) -> Array:
        return np.ones((len(self.fitted_baseline.times), 1))

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        for column in self.outcome_columns:
            require_known(column, list(y.columns), "The outcome column")
        if self.time == self.status:
            raise DataError(f"Time and status must be two columns, but both are {self.time!r}.")
        return replace(self, column=self.status)

    @abstractmethod
    def read_status(self, column: pd.Series) -> Array:
        """0 for censored, 1 for the event and 2 for a competing event."""

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        if y[self.time].dtype.kind == "M":
            raise DataError(
                f"Column {self.time!r} holds dates. Give the follow-up as a number, "
                "such as (end - start).dt.days."
            )
        time = complete_numbers(y, self.time, "time")
        refuse_rows(y[self.time], time < 0, "a time cannot be negative")
        return Outcome.of(self.read_status(y[self.status]), time=time)

    def check(self, outcome: Outcome) -> None:
        super().check(outcome)
        if not outcome.time.any():
            raise DataError(f"Every time in {self.time!r} is 0: there is no follow-up.")

    def strata(self, outcome: Outcome) -> Array:
        return outcome.y.astype(int)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        return {"events": int((outcome.y == 1).sum())}

    def sample_size(self, outcome: Outcome) -> float:
        return float(outcome.weights @ (outcome.y == 1))

    def resampled(self, outcome: Outcome, counts: Array) -> Likelihood:
        return Stack(self, outcome, counts)

    def with_baseline(self, outcome: Outcome, times: Array, events: Array | None = None) -> Self:
        jumps = None if events is None else tuple(events.tolist())
        return replace(self, baseline=Baseline(tuple(times.tolist()), *follow_up(outcome), jumps))

    def _increments(self, base: Array, time: float | None) -> tuple[Array, Array]:
        """The hazard increments up to `time`, over a common factor, and that factor's log."""
        if time is None:
            raise DataError("A survival model predicts the risk by a time: give one.")
        top = base.max(axis=1, keepdims=True)
        return np.exp(base - top) * self.fitted_baseline.accrued(time), top

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        increments, top = self._increments(base, time)
        hazard = increments.sum(axis=1, keepdims=True) * bounded_exp(eta[..., 0] + top + offset)
        return -np.expm1(-hazard)

    def link(self, mean: Array) -> Array:
        return np.log(-np.log1p(-np.clip(mean, 1e-300, 1 - 1e-15)))

    def inverse_link(self, linked: Array) -> Array:
        return -np.expm1(-bounded_exp(linked))

    def link_variance(self, base: Array, time: float | None) -> float:
        increments = self._increments(base, time)[0][0]
        if not increments.any():
            return 0.0
        events = np.array(self.fitted_baseline.events)
        return float((increments**2 / events).sum() / increments.sum() ** 2)


def follow_up(outcome: Outcome) -> tuple[float, float]:
    """The first event's time and the longest follow-up."""
    return float(outcome.time[outcome.y == 1].min(initial=np.inf)), float(outcome.time.max())


def check_horizon(horizon: float, first_event: float, last_time: float) -> None:
    if not first_event <= horizon <= last_time:
        raise DataError(
            f"The horizon {horizon:g} is outside follow-up, which runs from the first event at "
            f"{first_event:g} to {last_time:g}."
        )


@dataclass(frozen=True, eq=False)
class Censoring:
    """The Kaplan-Meier curve G of staying uncensored. At a tie, every row is still at risk."""

    times: Array
    censored: Array
    at_risk: Array
    curve: Array

    @classmethod
    def of(cls, outcome: Outcome) -> "Censoring":
        times, position = np.unique(outcome.time, return_inverse=True)
        censored = np.bincount(position, outcome.weights * (outcome.y == 0))
        at_risk = np.bincount(position, outcome.weights)[::-1].cumsum()[::-1]
        return cls(times, censored, at_risk, np.cumprod(np.append(1, 1 - censored / at_risk)))

    def before(self, times: Array) -> Array:
        """G just before each time."""
        return self.curve[np.searchsorted(self.times, times)]

    def integral(self, times: Array) -> Array:
        """The area under G from 0 to each time."""
        grid = np.append(0, self.times)
        return np.interp(times, grid, np.append(0, np.cumsum(np.diff(grid) * self.curve[:-1])))
