"""Predicted risks of a yes-or-no event, and the measures that need nothing more.

A binary outcome, an event by a horizon and one category against the rest all take this form.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from bayesel.families import Outcome
from bayesel.metrics.censoring_weights import censoring_weights
from bayesel.runtime import Array

SMALLEST_RISK = 1e-15


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else np.nan


@njit(cache=True)
def _accumulate(order, risk, cases, controls):  # type: ignore[no-untyped-def]
    distinct, reached, count = np.empty(len(risk)), np.zeros((2, len(risk) + 1)), 0
    for row in order[::-1]:
        if count == 0 or risk[row] != distinct[count - 1]:
            distinct[count] = risk[row]
            count += 1
            reached[0, count], reached[1, count] = reached[0, count - 1], reached[1, count - 1]
        reached[0, count] += cases[row]
        reached[1, count] += controls[row]
    return distinct[:count], reached[0, : count + 1], reached[1, : count + 1]


@dataclass(frozen=True, eq=False)
class Risks:
    """`cases` and `controls` are the weight that each row carries as one and as the other."""

    risk: Array
    cases: Array
    controls: Array

    @classmethod
    def binary(cls, outcome: Outcome, risk: Array) -> "Risks":
        weights = outcome.weights * outcome.trials
        return cls(risk, weights * outcome.y, weights * (1 - outcome.y))

    @classmethod
    def by_horizon(cls, outcome: Outcome, risk: Array, horizon: float) -> "Risks":
        """Rows are weighted by the inverse chance of staying uncensored, so that the cases add
        up to the Aalen-Johansen risk. A row with a competing event is a control.

        Nothing is known, and every weight is 0, if follow-up ends before the horizon.
        """
        weights, ended = censoring_weights(outcome, horizon)
        is_case = ended & (outcome.y == 1)
        return cls(risk, weights * is_case, weights * ~is_case)

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The weight of all cases and of all controls."""
        return float(self.cases.sum()), float(self.controls.sum())

    def mean(self, if_case: Array, if_control: Array) -> float:
        return ratio(self.cases @ if_case + self.controls @ if_control, sum(self.totals))

    @property
    def observed(self) -> float:
        return ratio(self.totals[0], sum(self.totals))

    @cached_property
    def ordered(self) -> tuple[Array, Array, Array]:
        """The distinct risks from the highest down, and the weight of the cases and of the
        controls that reach each. Those two begin with a 0, for a threshold that nobody reaches.
        """
        return _accumulate(self.risk.argsort(), self.risk, self.cases, self.controls)

    def positives(self, thresholds: Array | float) -> tuple[Array, Array]:
        """The weight of true and of false positives. A risk at the threshold is positive."""
        distinct, cases, controls = self.ordered
        reached = (-distinct).searchsorted(-thresholds, "right")
        return cases[reached], controls[reached]

    def auc(self) -> float:
        """The chance that a case outscores a control, ties counting half."""
        _, cases, controls = self.ordered
        area = (controls[1:] - controls[:-1]) @ (cases[1:] + cases[:-1]) / 2
        return ratio(area, cases[-1] * controls[-1])

    def sensitivity(self, threshold: float) -> float:
        return ratio(float(self.positives(threshold)[0]), self.ordered[1][-1])

    def specificity(self, threshold: float) -> float:
        return 1 - ratio(float(self.positives(threshold)[1]), self.ordered[2][-1])

    def prediction_error(self, threshold: float) -> float:
        """The share on the wrong side of the threshold."""
        true, false = self.positives(threshold)
        return ratio(float(self.ordered[1][-1] - true + false), sum(self.totals))

    def specificity_at(self, sensitivity: float) -> float:
        """At the highest threshold that finds at least this share of the cases."""
        _, cases, controls = self.ordered
        if not cases[-1]:
            return np.nan
        enough = cases.searchsorted((sensitivity - 1e-12) * cases[-1])
        return 1 - ratio(controls[enough], controls[-1])

    def log_score(self) -> float:
        """A risk of 0 or 1 is clipped as for its logit, so one row cannot make this infinite."""
        of_case = np.log(np.maximum(self.risk, SMALLEST_RISK))
        return self.mean(of_case, np.log(np.maximum(1 - self.risk, SMALLEST_RISK)))

    @cached_property
    def brier(self) -> float:
        return self.mean((1 - self.risk) ** 2, self.risk**2)

    def _removed(self, loss: float) -> float:
        """The share removed of the outcome's variance in the rows being scored."""
        return 1 - ratio(loss, self.observed * (1 - self.observed))

    def brier_scaled(self) -> float:
        return self._removed(self.brier)

    def ev_direct(self) -> float:
        """Explained variation, from the mean absolute error."""
        return self._removed(self.mean(1 - self.risk, self.risk) / 2)

    def ev_indirect(self) -> float:
        """Explained variation, from the error that the risks themselves imply."""
        implied = self.risk * (1 - self.risk)
        return self._removed(self.mean(implied, implied))
