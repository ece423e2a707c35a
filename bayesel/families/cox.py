"""Proportional hazards for one kind of event."""

from dataclasses import dataclass

import pandas as pd

from bayesel.data.labels import truth_key
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, listed, require_known
from bayesel.families.base import Outcome
from bayesel.families.hazards import ProportionalHazards
from bayesel.families.labels import Label, label_codes, labels_of, obvious_event
from bayesel.families.partial import PartialLikelihood
from bayesel.families.piecewise import PiecewiseExponential
from bayesel.runtime import Array


@shared_parameters()
@dataclass(frozen=True)
class Cox(ProportionalHazards):
    """A time to one kind of event, with proportional hazards and hazard ratios.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default="efron"
        How the partial likelihood treats events at the same time.
    event : str, number or bool, default=None
        Which of the two statuses is the event. By default it is 1, or a word such as "dead".

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34,
    187-220.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"nodes": [1, 0, 1, 1, 0, 0]})
    >>> y = pd.DataFrame({"years": [1, 2, 3, 4, 5, 6], "died": [1, 1, 1, 0, 1, 0]})
    >>> model = bs.Full(family=bs.Cox("years", "died")).fit(X, y)
    >>> model.predict_risk(X, times=3).shape
    (6,)
    """

    ties: str = "efron"
    event: Label | None = None

    name = "cox"
    regression = "proportional hazards regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known(self.ties, ["efron", "breslow"], "ties")

    def describe(self) -> str:
        event = "" if self.event is None else f", event: {self.event}"
        return f"{self.time}, {self.status} (Cox{event})"

    def read_status(self, column: pd.Series) -> Array:
        labels = labels_of(column)
        if len(labels) > 2:
            raise DataError(
                f"Cox needs a status of two values, but {self.status!r} has {listed(labels)}. For "
                "competing risks use FineGray(event=); for one cause's hazard, recode the status."
            )
        event = self.event
        if event is None:
            event = 1 if set(map(truth_key, labels)) <= {"0", "1"} else obvious_event(labels)
        if event is None:
            raise DataError(
                f"Which value of {self.status!r} is the event, of {listed(labels)}? Say so with "
                f"Cox(event={labels[-1]!r}).",
                options=["event"],
            )
        others = [label for label in labels if truth_key(label) != truth_key(event)]
        if len(others) > 1:
            raise DataError(f"event: {self.status!r} has {listed(labels)}, but no {event!r}.")
        return (label_codes(column, (event, *others)) == 0).astype(float)

    def likelihood(self, outcome: Outcome) -> PartialLikelihood:
        return PartialLikelihood(self, outcome, efron=self.ties == "efron")

    def pointwise(self, outcome: Outcome) -> PiecewiseExponential:
        return PiecewiseExponential.learn(self.likelihood(outcome), outcome)
