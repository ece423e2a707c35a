"""The distinct event times of each stratum, and the run of them at which each row is at risk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesel.families.outcome import Outcome
from bayesel.families.risk_sets import sums_over_rows, sums_over_times
from bayesel.runtime import Array

BEFORE_THE_START = -1.0  # without delayed entry, a row is at risk at time 0 too


def exits(outcome: Outcome) -> Array:
    """When each row leaves, on an axis that runs through one stratum after another."""
    return _on_axis(outcome, outcome.time)


def entries(outcome: Outcome) -> Array:
    """The point on that axis after which each row is at risk."""
    given = outcome.entry
    return _on_axis(outcome, np.full(len(outcome), BEFORE_THE_START) if given is None else given)


def _on_axis(outcome: Outcome, times: Array) -> Array:
    # NumPy orders complex numbers by their real part first.
    return times if outcome.stratum is None else outcome.stratum + 1j * times


@dataclass(frozen=True, eq=False)
class EventTimes:
    """`points` are on the axis of `exits`, in order."""

    points: Array

    @classmethod
    def of(cls, outcome: Outcome) -> "EventTimes":
        return cls(np.unique(exits(outcome)[outcome.y == 1]))

    @cached_property
    def times(self) -> Array:
        return self.points.imag.copy() if np.iscomplexobj(self.points) else self.points

    @cached_property
    def strata(self) -> Array:
        """The stratum of each time."""
        is_stratified = np.iscomplexobj(self.points)
        return self.points.real.astype(int) if is_stratified else np.zeros(len(self.points), int)

    def split(self, values: Array) -> list[Array]:
        """A value for each time, in a piece for each stratum that has events."""
        return np.split(values, np.flatnonzero(np.diff(self.strata)) + 1)

    def passed(self, outcome: Outcome) -> Array:
        """How many of the times come up to each row's exit."""
        return np.searchsorted(self.points, exits(outcome), side="right")

    def entered(self, outcome: Outcome) -> Array:
        """How many come before each row is at risk."""
        return np.searchsorted(self.points, entries(outcome), side="right")

    def windows(self, outcome: Outcome) -> "Windows":
        entered, passed = self.entered(outcome), self.passed(outcome)
        rows = np.flatnonzero(entered < passed)
        entered, passed = entered[rows], passed[rows]
        # The roundest binary number within a window is within many others too.
        level = np.frexp(entered ^ passed)[1] - 1
        opens = np.diff(self.strata, prepend=-1) > 0
        pivots = np.where(opens[entered], entered, passed >> level << level)
        order = np.argsort(pivots, kind="stable")
        spans = np.column_stack([rows, entered, pivots, passed])[order]
        return Windows(spans, len(outcome), len(self.points))


@dataclass(frozen=True, eq=False)
class Windows:
    """Sums over risk sets that rows enter as well as leave.

    Subtracting those who have yet to enter would lose every digit where their risks are far
    larger, as near separation. So each window is cut at a pivot that it shares with others, and
    running sums go outward from there. `spans` holds a row, its first event time, its pivot and
    the time after its last, in the order of the pivots.
    """

    spans: Array
    n_rows: int
    n_times: int

    def over_rows(self, values: Array, risk: Array) -> Array:
        """Event times x columns: the sum of risk * values over each risk set."""
        return sums_over_rows(values, risk, self.spans, self.n_times)

    def over_times(self, values: Array) -> Array:
        """Rows x columns: the sum of `values` over the times at which each row is at risk."""
        return sums_over_times(values, self.spans, self.n_rows)


def at_risk(outcome: Outcome, times: Array) -> Array:
    """The weight of the rows, of any stratum, that have entered before each time and not left."""

    def reaching(points: Array) -> Array:
        order = np.argsort(points)
        later = np.append(outcome.weights[order][::-1].cumsum()[::-1], 0)
        return later[np.searchsorted(points[order], times)]

    if outcome.entry is None:
        return reaching(outcome.time)
    return np.maximum(reaching(outcome.time) - reaching(outcome.entry), 0)


def kaplan_meier(outcome: Outcome, ends: Array) -> tuple[Array, Array, Array]:
    """The times of the rows marked by `ends`, the weight at risk at each, and the curve.

    The curve of all strata together starts with a 1, so its k-th value is that before time k.
    """
    times, position = np.unique(outcome.time[ends], return_inverse=True)
    ended = np.bincount(position, outcome.weights[ends], len(times))
    exposed = at_risk(outcome, times)
    exposed = np.where(exposed < ended * (1 + 1e-9), ended, exposed)  # equal but for round-off
    return times, exposed, np.cumprod(np.append(1, 1 - ended / exposed))


def nelson_aalen(outcome: Outcome) -> Array:
    """The cumulative hazard, in its stratum, over the time that each row was at risk."""
    events, died = EventTimes.of(outcome), outcome.y == 1
    windows = events.windows(outcome)
    ended = np.bincount(events.passed(outcome)[died] - 1, outcome.weights[died])
    exposed = windows.over_rows(np.ones((len(outcome), 1)), outcome.weights)
    return windows.over_times(ended[:, None] / exposed)[:, 0]
