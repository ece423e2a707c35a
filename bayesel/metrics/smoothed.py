"""How far predicted risks lie from a smooth curve of the observed ones: the ICI and E90.

The curve is R's `lowess(risk, outcome, iter = 0)`, so they are `rms::val.prob`'s Eavg and E90. A
weight counts as that many rows. At a horizon the weights are those for censoring.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesel.metrics.risks import Risks, ratio
from bayesel.runtime import Array

SPAN = 2 / 3
# Risks within this share of their range of the last one fitted are interpolated.
DELTA = 0.01


@dataclass(frozen=True, eq=False)
class CalibrationErrors:
    """The absolute error at each distinct risk, and the weight of the rows that have it."""

    errors: Array
    weights: Array

    @classmethod
    def of(cls, risks: Risks) -> "CalibrationErrors":
        distinct, cases, controls = risks.ordered
        events = cases[1:] - cases[:-1]
        weights = events + (controls[1:] - controls[:-1])
        rising = weights.nonzero()[0][::-1]
        x, events, weights = distinct[rising], events[rising], weights[rising]
        smooth, passed = np.empty(len(x)), np.zeros(len(x) + 1)
        if len(x):
            total = weights.cumsum(out=passed[1:])[-1]
            needed = min(max(int(SPAN * total + 1e-7), 2), total) - 1e-7
            _lowess(x, events, weights, passed, needed, smooth)
        return cls(np.abs(smooth - x), weights)

    def mean(self) -> float:
        return ratio(float(self.errors @ self.weights), self.weights.sum())

    def quantile(self, share: float) -> float:
        """R's usual quantile, of each error repeated as often as its weight says."""
        if not len(self.errors):
            return np.nan
        order = self.errors.argsort()
        passed = self.weights[order].cumsum()
        below, part = divmod(share * max(passed[-1] - 1, 0), 1)
        places = passed[:-1].searchsorted((below + 1 - 1e-9, below + 2 - 1e-9))
        low, high = self.errors[order[places]]
        return float(low + part * (high - low))


@njit(cache=True)
def _lowess(x, events, weights, passed, needed, smooth):  # type: ignore[no-untyped-def]
    """Fill `smooth` at the rising `x`. `passed` is 0 and then the running sum of the weights.

    Plain loops, as array expressions would take seconds to compile in every worker.
    """
    size, extent = len(x), x[-1] - x[0]
    left = right = end = last = at = 0
    while True:
        # The narrowest window round this risk that holds the span's weight only ever moves right.
        while passed[right + 1] - passed[left] < needed:
            right += 1
        further = right
        while left < at:
            while further < size and passed[further + 1] - passed[left + 1] < needed:
                further += 1
            if further == size or x[further] - x[at] >= x[at] - x[left]:
                break
            left, right = left + 1, further
        width = max(x[at] - x[left], x[right] - x[at])
        while end < size and (end <= at or x[end] - x[at] < width):
            end += 1
        near = x[left:end], events[left:end], weights[left:end]
        smooth[at] = _local_line(*near, x[at], width, extent)
        for between in range(last + 1, at):
            share = (x[between] - x[last]) / (x[at] - x[last])
            smooth[between] = share * smooth[at] + (1 - share) * smooth[last]
        if at == size - 1:
            return
        last, at = at, at + 1
        while at + 1 < size and x[at + 1] <= x[last] + DELTA * extent:
            at += 1


@njit(cache=True, fastmath={"reassoc", "contract", "nnan", "nsz"}, error_model="numpy")
def _local_line(x, events, weights, point, width, extent):  # type: ignore[no-untyped-def]
    """The height at `point` of the line fitted with tricube weights. The cut-offs are R's."""
    scale = 1 / width if width > 0 else 0.0
    total = first = second = observed = product = 0.0
    for row in range(len(x)):
        gap = x[row] - point
        distance = abs(gap) * scale
        kernel = 1 - distance * distance * distance
        kernel = 1.0 if distance <= 0.001 else kernel * kernel * kernel
        kernel = kernel if distance <= 0.999 else 0.0
        total += kernel * weights[row]
        first += kernel * weights[row] * gap
        second += kernel * weights[row] * gap * gap
        observed += kernel * events[row]
        product += kernel * events[row] * gap
    centre, level = first / total, observed / total
    spread = second / total - centre**2
    if spread <= (0.001 * extent) ** 2:
        return level
    return level - centre * (product / total - centre * level) / spread
