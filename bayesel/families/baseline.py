"""The times at which a fitted baseline hazard accrues."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from bayesel.runtime import Array


@dataclass(frozen=True)
class Baseline:
    """Where a fitted baseline hazard is defined. A model's base is the log of each increment.

    With `events`, the hazard jumps at each of `times`, and a jump is as uncertain as a count of
    that many independent events. Without, each increment accrues over the interval that ends at
    its time: evenly, or with `steps` in jumps at those times, by each of which a share in `shares`
    of its interval's increment has accrued. All draws have the same steps, so they take no room.

    A time within `tolerance` of one of these is that time.

    With `strata`, each has a baseline of its own, and `times` and `events` are theirs end to end.
    `weights` are their shares of the training rows. A stratum that had none, such as a new centre,
    takes the others' mean cumulative hazard.
    """

    times: tuple[float, ...]
    first_event: float
    follow_up: float
    events: tuple[float, ...] | None = None
    steps: tuple[float, ...] | None = None
    shares: tuple[float, ...] | None = None
    tolerance: float = 0.0
    strata: tuple["Baseline", ...] = ()
    weights: tuple[float, ...] = ()

    @classmethod
    def of_strata(cls, strata: Sequence["Baseline"], weights: Array) -> "Baseline":
        def joined(name: str) -> Any:
            parts = [getattr(stratum, name) for stratum in strata]
            return None if parts[0] is None else tuple(chain(*parts))

        return cls(
            joined("times"),
            min(stratum.first_event for stratum in strata),
            max(stratum.follow_up for stratum in strata),
            joined("events"),
            joined("steps"),
            tolerance=strata[0].tolerance,
            strata=tuple(strata),
            weights=tuple((weights / weights.sum()).tolist()),
        )

    def _columns(self, strata: Array) -> Array:
        """Each row's stratum, or the place after the last for one that takes the mean."""
        known = np.append(self.weights, 0)[np.minimum(strata, len(self.strata)).astype(int)] > 0
        return np.where(known, strata, len(self.strata)).astype(int)

    def _mixture(self, stratum: int | None) -> Array:
        """How much of each stratum's hazard this one takes."""
        column = -1 if stratum is None else self._columns(np.array(stratum))
        return np.vstack([np.eye(len(self.strata)), self.weights])[column]

    def _split(self, values: Array) -> list[Array]:
        ends = np.cumsum([len(stratum.times) for stratum in self.strata])
        return np.split(values, ends[:-1], axis=1)

    def curve(self, increments: Array, stratum: int | None = None) -> tuple[Array, Array]:
        """The times at which the hazard jumps, and draws x (0, then its total after each)."""
        if self.strata:
            parts = zip(self._mixture(stratum), self.strata, self._split(increments), strict=True)
            curves = [one.curve(weight * part) for weight, one, part in parts if weight]
            times = np.unique(np.concatenate([own for own, _ in curves]))
            places = (np.append(0, np.searchsorted(own, times, "right")) for own, _ in curves)
            return times, np.sum([c[1][:, at] for c, at in zip(curves, places, strict=True)], 0)
        times, totals = np.array(self.steps or self.times), increments.cumsum(axis=1)
        if self.shares:
            block = np.searchsorted(self.times, times)
            totals = totals[:, block] - increments[:, block] * (1 - np.array(self.shares))
        return times, np.pad(totals, [(0, 0), (1, 0)])

    def totals(self, values: Array, time: float, strata: Array, power: int = 1) -> Array:
        """Draws x rows: the sum of draws x increments `values` over what has accrued in each row.

        Without strata one column serves all rows. The shares are raised to `power`.
        """
        if not self.strata:
            return (values * self.accrued(time) ** power).sum(axis=1, keepdims=True)
        parts = zip(self.strata, self._split(values), strict=True)
        own = np.hstack([stratum.totals(part, time, strata, power) for stratum, part in parts])
        return np.column_stack([own, own @ np.power(self.weights, power)])[:, self._columns(strata)]

    def accrued(self, time: float, stratum: int | None = None) -> Array:
        """The share of each increment that has accrued by `time`, in a stratum or on average."""
        if self.strata:
            pairs = zip(self.strata, self._mixture(stratum), strict=True)
            return np.concatenate([weight * one.accrued(time) for one, weight in pairs])
        ends, reached = np.array(self.times), time + self.tolerance
        accrued = (ends <= reached).astype(float)
        if self.events is not None or accrued.all():
            return accrued
        current = int(accrued.sum())
        if self.steps is None or self.shares is None:
            start = ends[current - 1] if current else 0
            accrued[current] = max(time - start, 0) / max(ends[current] - start, 1e-300)
            return accrued
        last = int(np.searchsorted(self.steps, reached, side="right")) - 1
        if last >= 0 and (current == 0 or self.steps[last] > ends[current - 1]):
            accrued[current] = self.shares[last]
        return accrued


@dataclass(frozen=True, eq=False)
class Blocks:
    """Runs of consecutive event times. `ends` holds the position after the last of each run.

    No run crosses from one stratum to the next. `breaks` holds the first run of each later stratum.
    """

    ends: Array
    breaks: tuple[int, ...] = ()

    @classmethod
    def end_to_end(cls, strata: Sequence["Blocks"]) -> "Blocks":
        starts = np.cumsum([0, *(one.ends[-1] for one in strata[:-1])])
        ends = np.concatenate([one.ends + at for one, at in zip(strata, starts, strict=True)])
        return cls(ends, tuple(np.cumsum([len(one.ends) for one in strata[:-1]], dtype=int)))

    def split(self, values: Array) -> list[Array]:
        """A value for each block, along the last axis, in a piece for each stratum."""
        return np.split(values, self.breaks, axis=-1)

    def increments(self, totals: Array) -> Array:
        """What each block adds to totals that start afresh in each stratum."""
        return np.concatenate([np.diff(part, prepend=0) for part in self.split(totals)], axis=-1)

    @classmethod
    def by_variance(cls, variances: Array, growth: float) -> "Blocks":
        """From the variance of each jump. In each block their sum grows by the factor `growth`."""
        total = variances.cumsum()
        levels = np.floor(np.log(total / total[0]) / np.log(growth))
        # The jump that reaches a new level may be large, so it ends a block of its own.
        crossing = np.flatnonzero(np.diff(levels)) + 1
        large = crossing[total[crossing] > growth * total[crossing - 1]]
        return cls(np.unique(np.concatenate([crossing, large + 1, [len(total)]])))

    def sums(self, values: Array) -> Array:
        """The sum over each block, along the last axis."""
        return np.add.reduceat(values, np.append(0, self.ends[:-1]), axis=-1)

    def spread(self, values: Array) -> Array:
        """Each block's value, at every one of its times."""
        return values.repeat(np.diff(self.ends, prepend=0), axis=-1)

    def shares(self, jumps: Array) -> Array:
        """The share of its block's total that has accrued by each time."""
        parts = np.split(jumps, self.ends[:-1])
        return np.concatenate([part.cumsum() / part.sum() for part in parts])
