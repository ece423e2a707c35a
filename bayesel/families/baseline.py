"""The times at which a fitted baseline hazard accrues."""

from dataclasses import dataclass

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
    """

    times: tuple[float, ...]
    first_event: float
    follow_up: float
    events: tuple[float, ...] | None = None
    steps: tuple[float, ...] | None = None
    shares: tuple[float, ...] | None = None
    tolerance: float = 0.0

    def accrued(self, time: float) -> Array:
        """The share of each increment that has accrued by `time`."""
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
    """Runs of consecutive event times. `ends` holds the position after the last of each run."""

    ends: Array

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
