"""An outcome with its prediction, and the work that several metrics share."""

from dataclasses import dataclass, replace
from functools import cached_property

from bayesel.families import Family, Outcome
from bayesel.fitting.prediction import Prediction
from bayesel.metrics.risks import Risks
from bayesel.metrics.smoothed import CalibrationErrors
from bayesel.runtime import Array

THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class Scored:
    """A risk of `threshold` or more counts as a positive.

    Where cross-validation's predictions are pooled, `folds` numbers the model of each row.
    `subgroups` is rows x divisions, with each row's level in each.
    """

    family: Family
    outcome: Outcome
    prediction: Prediction
    threshold: float = THRESHOLD
    folds: Array | None = None
    subgroups: Array | None = None

    def take(self, rows: Array) -> "Scored":
        outcome, prediction = self.outcome.take(rows), self.prediction.take(rows)
        folds = None if self.folds is None else self.folds[rows]
        subgroups = None if self.subgroups is None else self.subgroups[rows]
        return Scored(self.family, outcome, prediction, self.threshold, folds, subgroups)

    @cached_property
    def risks(self) -> Risks:
        if not self.family.needs_time:
            return Risks.binary(self.outcome, self.prediction.mean)
        assert self.prediction.time is not None
        return Risks.by_horizon(self.outcome, self.prediction.mean, self.prediction.time)

    @cached_property
    def calibration_errors(self) -> CalibrationErrors:
        return CalibrationErrors.of(self.risks)

    def events(self) -> dict[str, Risks]:
        """Each category against the rest, or under "" the one event. A number has none."""
        if not self.family.predicts_categories:
            return {"": self.risks} if self.family.predicts_risk else {}
        outcome, mean = self.outcome, self.prediction.mean
        return {
            name: Risks.binary(replace(outcome, y=1.0 * (outcome.y == index)), mean[:, index])
            for index, name in enumerate(category_names(self.family))
        }


def threshold_at(rate: float) -> float:
    """The default threshold: the event rate, with the rarer side to two figures.

    A positive is then a row whose predictors raise its risk, however rare the event.
    """
    if not 0 < rate < 1:
        return THRESHOLD
    rarer = float(f"{min(rate, 1 - rate):.2g}")
    return rarer if rate < 0.5 else round(1 - rarer, 12)


def category_names(family: Family) -> list[str]:
    """A name for each column of a prediction."""
    return list(map(str, family.labels)) if family.predicts_categories else [""]
