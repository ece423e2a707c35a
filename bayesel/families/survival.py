"""What Cox and Fine-Gray share: reading times, and absolute risk."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.data.labels import label_text
from bayesel.errors import DataError, counted, require_known
from bayesel.families.base import Family, Outcome
from bayesel.families.baseline import Baseline, Blocks
from bayesel.families.event_times import EventTimes, nelson_aalen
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
    within : float, default=None
        Count only events by this time, as in "dead within 180 days". Later follow-up is cut off,
        and this becomes the default horizon and time of a prediction.
    baseline : Baseline, default=None
        Set by the fit: the times at which the baseline hazard accrues.
    """

    time: str = "time"
    status: str = "status"
    censoring: str = field(default="auto", kw_only=True)
    within: float | None = field(default=None, kw_only=True)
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
        if self.within is not None:
            require_time(self.within, "within")

    @property
    def default_time(self) -> float | None:
        return self.within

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
        baseline = self.fitted_baseline
        strata = {f"{number + 1}, ": one for number, one in enumerate(baseline.strata)}
        named = (strata or {"": baseline}).items()
        return tuple(f"log_hazard[{name}{time:.10g}]" for name, one in named for time in one.times)

    @property
    def shift(self) -> Array:
        return np.ones((len(self.fitted_baseline.times), 1))

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        for column in (self.time, self.status):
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
        status, time = self.read_status(y[self.status]), tied(read_times(y, self.time))
        if self.within is not None:
            status = np.where(time > self.within + round_off(time), 0, status)
            time = np.where(time >= self.within - round_off(time), self.within, time)
        return Outcome.of(status, time=time)

    def is_lost(self, outcome: Outcome) -> Array:
        """Which rows were censored before the time that the outcome is `within`."""
        return (outcome.y == 0) & (outcome.time < (self.within or 0))

    def reading_notes(self, outcome: Outcome) -> list[str]:
        if not (lost := int(self.is_lost(outcome).sum())):
            return []
        return [
            f"With {counted(lost, 'row')} censored before {self.within:g}, the risk by then comes "
            f"from {self.regression} of follow-up cut at that time."
        ]

    def _qualifiers(self) -> str:
        """What `describe` adds to the family's name."""
        return "" if self.within is None else f", within {self.within:g}"

    def check(self, outcome: Outcome) -> None:
        super().check(outcome)
        if self.within is not None and outcome.time.max() < self.within and 0 in outcome.y:
            raise DataError(
                f"within: nobody was followed to {self.within:g}. The longest time in "
                f"{self.time!r} is {outcome.time.max():g}: check the unit."
            )
        if not outcome.time.any():
            raise DataError(f"Every time in {self.time!r} is 0: there is no follow-up.")

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        return {"events": int((outcome.y == 1).sum())}

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        return {"events": outcome.y == 1, "competing": outcome.y == 2}

    def checked_time(self, time: float | None) -> float:
        time = self._time(time)
        check_horizon(time, self.fitted_baseline.first_event, self.fitted_baseline.follow_up)
        return float(time)

    def _time(self, time: float | None) -> float:
        if time is None and (time := self.within) is None:
            raise DataError("A survival model predicts the risk by a time: give one.")
        return time

    def sample_size(self, outcome: Outcome) -> float:
        return float(outcome.weights @ (outcome.y == 1))

    def with_jumps(self, outcome: Outcome, times: Array, events: Array) -> Self:
        """With a parameter for the baseline's jump at each event time."""
        return self._with_baseline(outcome, slice(None), times=times, events=events)

    def with_blocks(self, outcome: Outcome, times: Array, blocks: Blocks, jumps: Array) -> Self:
        """With a parameter for each block of event times, shared out in proportion to `jumps`."""
        last, shares = blocks.ends - 1, blocks.shares(jumps)
        return self._with_baseline(outcome, last, times=times, steps=times, shares=shares)

    def _with_baseline(self, outcome: Outcome, ends: Array | slice, **given: Array) -> Self:
        """`given` has a value for each event time. The increments end at the positions `ends`."""
        tolerance, is_end = round_off(outcome.time), np.zeros(len(given["times"]), bool)
        is_end[ends], last = True, float(outcome.time.max())

        def baseline(rows: Outcome, own: Array) -> Baseline:
            kept = {name: values[own] for name, values in given.items()}
            kept["times"] = given["times"][own & is_end]
            parts: dict[str, Any] = {name: tuple(values.tolist()) for name, values in kept.items()}
            first, parts["follow_up"] = follow_up(rows)
            parts["first_event"] = min(first, last)  # finite, for a stratum without events too
            return Baseline(**parts, tolerance=tolerance)

        if outcome.stratum is None:
            return replace(self, baseline=baseline(outcome, np.ones_like(is_end)))
        of_times, sizes = EventTimes.of(outcome).strata, np.bincount(outcome.stratum)
        rows = np.split(np.argsort(outcome.stratum, kind="stable"), sizes.cumsum()[:-1])
        strata = [baseline(outcome.take(own), of_times == at) for at, own in enumerate(rows)]
        weights = np.bincount(outcome.stratum, outcome.weights)
        return replace(self, baseline=Baseline.of_strata(strata, weights))

    def _hazard(self, base: Array, strata: Array, time: float | None) -> tuple[Array, Array]:
        """The cumulative baseline hazard by `time`, over a common factor, and that factor's log."""
        top = base.max(axis=1, keepdims=True)
        return self.fitted_baseline.totals(np.exp(base - top), self._time(time), strata), top

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        hazard, top = self._hazard(base, offset, time)
        return -np.expm1(-hazard * bounded_exp(eta[..., 0] + top))

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        hazard, top = self._hazard(base, offset, time)
        return np.log(np.maximum(hazard, 1e-300)) + top + eta[..., 0]

    def link_variance(self, base: Array, time: float | None, offset: Array) -> Array:
        (hazard, top), baseline = self._hazard(base, offset, time), self.fitted_baseline
        variances = np.exp(2 * (base - top)) / np.array(baseline.events)
        total = baseline.totals(variances, self._time(time), offset, power=2)
        return total[0] / np.maximum(hazard[0] ** 2, 1e-300)

    def simulate(
        self, eta: Array, base: Array, outcome: Outcome, random: np.random.Generator
    ) -> Array:
        """Draws x rows of event times after each row's entry: infinite if beyond follow-up."""
        top, found = base.max(axis=1, keepdims=True), np.empty(eta.shape[:2])
        needed = random.exponential(size=found.shape) * bounded_exp(-eta[..., 0] - top)
        for stratum in np.unique(outcome.offset):
            rows = np.flatnonzero(outcome.offset == stratum)
            times, hazards = self.fitted_baseline.curve(np.exp(base - top), int(stratum))
            if outcome.entry is not None:
                needed[:, rows] += hazards[:, np.searchsorted(times, outcome.entry[rows], "right")]
            times = np.append(times, np.inf)
            for draw, hazard in enumerate(hazards):
                found[draw, rows] = times[np.searchsorted(hazard[1:], needed[draw, rows], "right")]
        return found

    def imputation_columns(self, outcome: Outcome) -> Array:
        """The kinds of event, and Nelson and Aalen's hazard (White and Royston 2009)."""
        columns = []
        for code in np.unique(outcome.y[outcome.y > 0]):
            cause = replace(outcome, y=1.0 * (outcome.y == code))
            columns += [cause.y, nelson_aalen(cause)]
        return np.column_stack(columns)


def require_time(time: object, option: str) -> None:
    if isinstance(time, bool) or not isinstance(time, Real) or not 0 < float(time) < np.inf:
        raise DataError(f"{option} must be a positive time, not {time!r}.")


def read_times(y: pd.DataFrame, column: str) -> Array:
    if y[column].dtype.kind == "M":
        raise DataError(
            f"Column {column!r} holds dates. Give the follow-up as a number, "
            "such as (end - start).dt.days."
        )
    time = complete_numbers(y, column, "time")
    refuse_rows(y[column], time < -ROUND_OFF, "a time cannot be negative")
    return np.maximum(time, 0)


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
    last = float(outcome.time.max(initial=0))
    return float(outcome.time[outcome.y == 1].min(initial=np.inf)), last


def check_horizon(horizon: float, first_event: float, last_time: float) -> None:
    slack = round_off(np.array([last_time]))
    if not first_event - slack <= horizon <= last_time + slack:
        raise DataError(
            f"The horizon {horizon:g} is outside follow-up, which runs from the first event at "
            f"{first_event:g} to {last_time:g}."
        )
