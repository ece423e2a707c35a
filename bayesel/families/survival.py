"""What Cox and Fine-Gray share: reading times, and absolute risk."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.data.labels import label_text
from bayesel.errors import DataError, require_known
from bayesel.families.base import Family, Outcome
from bayesel.families.baseline import Baseline, Blocks
from bayesel.families.links import CLOGLOG, bounded_exp
from bayesel.runtime import Array

ROUND_OFF = float(np.sqrt(np.finfo(float).eps))


@dataclass(frozen=True)
class Survival(Family):
    """A time to an event, whose risk by any time within follow-up is predicted.

    Parameters
    ----------
    time : str, default="time"
        The column of y that holds the length of follow-up.
    status : str, default="status"
        The column of y that says how follow-up ended.
    column : str, default=None
        Set to `status` by the fit.
    censoring : {"auto", "independent"}, default="auto"
        "auto" lets censoring weights depend on the predictors where the data show that censoring
        does. With "independent", all rows share one censoring curve.
    baseline : Baseline, default=None
        Set by the fit: the times at which the baseline hazard accrues.
    """

    time: str = "time"
    status: str = "status"
    censoring: str = field(default="auto", kw_only=True)
    baseline: Baseline | None = field(default=None, kw_only=True, repr=False)

    kind = "survival"
    ratio = "hazard_ratio"
    has_likelihood_per_row = False
    link = CLOGLOG
    equation = f"risk by time t = {CLOGLOG.formula.format('log H(t) + η')}"
    calculator_rule = "hazard"
    predicts_risk = True
    needs_time = True

    def __post_init__(self) -> None:
        require_known(self.censoring, ["auto", "independent"], "censoring")

    @property
    def code_names(self) -> list[str]:
        return ["censored", "event", "competing event"]

    @property
    def time_column(self) -> str:
        return self.time

    @property
    def censoring_may_vary(self) -> bool:
        return self.censoring == "auto"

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

    def titles(self, name: str) -> list[str]:
        event = getattr(self, "event", None)
        if event is None:
            return [f"Risk of {name}"]
        which = f"{self.status} = {label_text(event)}"
        return [f"Risk of {which}" if name == self.status else f"Risk of {name} ({which})"]

    def equation_constants(self, base: Array) -> tuple[Array, dict[str, float]]:
        return np.zeros(1), {}

    def calibration_predictor(self, mean: Array, index: Array, offset: Array) -> Array:
        return index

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
        refuse_rows(y[self.time], time < -ROUND_OFF, "a time cannot be negative")
        return Outcome.of(self.read_status(y[self.status]), time=tied(np.maximum(time, 0)))

    def check(self, outcome: Outcome) -> None:
        super().check(outcome)
        if not outcome.time.any():
            raise DataError(f"Every time in {self.time!r} is 0: there is no follow-up.")

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        return {"events": int((outcome.y == 1).sum())}

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        return {"events": outcome.y == 1, "competing": outcome.y == 2}

    def checked_time(self, time: float | None) -> float:
        if time is None:
            raise DataError("A survival model predicts the risk by a time: give one.")
        check_horizon(time, self.fitted_baseline.first_event, self.fitted_baseline.follow_up)
        return float(time)

    def sample_size(self, outcome: Outcome) -> float:
        return float(outcome.weights @ (outcome.y == 1))

    def with_jumps(self, outcome: Outcome, times: Array, events: Array) -> Self:
        """With a parameter for the baseline's jump at each event time."""
        return self._with_baseline(outcome, times=times, events=events)

    def with_blocks(self, outcome: Outcome, times: Array, blocks: Blocks, jumps: Array) -> Self:
        """With a parameter for each block of event times, shared out in proportion to `jumps`."""
        ends, shares = times[blocks.ends - 1], blocks.shares(jumps)
        return self._with_baseline(outcome, times=ends, steps=times, shares=shares)

    def _with_baseline(self, outcome: Outcome, **given: Array) -> Self:
        parts: dict[str, Any] = {name: tuple(values.tolist()) for name, values in given.items()}
        parts["first_event"], parts["follow_up"] = follow_up(outcome)
        return replace(self, baseline=Baseline(**parts, tolerance=round_off(outcome.time)))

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

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        increments, top = self._increments(base, time)
        hazard = np.maximum(increments.sum(axis=1, keepdims=True), 1e-300)
        return np.log(hazard) + top + eta[..., 0] + offset

    def link_variance(self, base: Array, time: float | None) -> float:
        increments = self._increments(base, time)[0][0]
        if not increments.any():
            return 0.0
        events = np.array(self.fitted_baseline.events)
        return float((increments**2 / events).sum() / increments.sum() ** 2)


def round_off(times: Array) -> float:
    """The largest gap between two of these times that is only an error of arithmetic."""
    return ROUND_OFF * max(1.0, float(times.mean()))


def tied(times: Array) -> Array:
    """Times that differ by round-off alone become the least of them, as in R's `aeqSurv`."""
    distinct, position = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return times
    is_first = np.diff(distinct, prepend=-np.inf) > round_off(distinct)
    return distinct[is_first][is_first.cumsum() - 1][position]


def follow_up(outcome: Outcome) -> tuple[float, float]:
    """The first event's time and the longest follow-up."""
    return float(outcome.time[outcome.y == 1].min(initial=np.inf)), float(outcome.time.max())


def check_horizon(horizon: float, first_event: float, last_time: float) -> None:
    slack = round_off(np.array([last_time]))
    if not first_event - slack <= horizon <= last_time + slack:
        raise DataError(
            f"The horizon {horizon:g} is outside follow-up, which runs from the first event at "
            f"{first_event:g} to {last_time:g}."
        )
