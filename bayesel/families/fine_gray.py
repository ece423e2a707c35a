"""Proportional subdistribution hazards: one kind of event among competing ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.data.findings import refuse_rows
from bayesel.data.labels import truth_key
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, listed
from bayesel.families.base import Outcome
from bayesel.families.hazards import ProportionalHazards
from bayesel.families.labels import Label, label_codes, labels_of
from bayesel.families.partial import PartialLikelihood, SubdistributionLikelihood
from bayesel.families.piecewise import PiecewiseExponential
from bayesel.runtime import Array

MOST_STATUS_CODES = 10
# Codes such as -1, 9 and 99 usually mean unknown, which must not pass for a competing event.
COMPETING_CODES = range(9)


@shared_parameters()
@dataclass(frozen=True)
class FineGray(ProportionalHazards):
    """A time to one event among competing ones, with proportional subdistribution hazards.

    Rows with a competing event stay at risk, weighted by the chance of staying uncensored. Where
    the data show that this depends on the predictors, it is estimated within groups of like
    follow-up. `censoring="independent"` uses one curve for all, as `cmprsk::crr` does by default.
    Ties are Breslow's.

    Parameters
    ----------
    event : str, number or bool, default=1
        The status whose risk is predicted.
    censored : str, number or bool, default=0
        The status of censored rows. Any other status is a competing event.
    wolbers : bool, default=False
        Whether to approximate the model by a Cox fit in which rows with a competing event are
        censored at the longest follow-up.

    References
    ----------
    Fine and Gray (1999). A proportional hazards model for the subdistribution of a competing
    risk. Journal of the American Statistical Association 94, 496-509.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"nodes": [1, 0, 1, 1, 0, 0]})
    >>> y = pd.DataFrame({"years": [1, 2, 3, 4, 5, 6], "cause": [1, 1, 1, 2, 1, 0]})
    >>> model = bs.Full(family=bs.FineGray("years", "cause", event=1)).fit(X, y)
    >>> model.summary()["measure"].tolist()
    ['subdistribution_hazard_ratio']
    """

    event: Label = 1
    censored: Label = 0
    wolbers: bool = False

    name = "fine_gray"
    regression = "Fine and Gray's proportional subdistribution hazards regression"
    ratio = "subdistribution_hazard_ratio"

    def __post_init__(self) -> None:
        super().__post_init__()
        if truth_key(self.event) == truth_key(self.censored):
            raise DataError(f"FineGray: event and censored are both {self.event!r}.")

    @property
    def fit_weights_for_censoring(self) -> bool:
        return not self.wolbers

    def describe(self) -> str:
        return f"{self.time}, {self.status} (Fine-Gray, event: {self.event}{self._qualifiers()})"

    def read_status(self, column: pd.Series) -> Array:
        named = (truth_key(self.censored), truth_key(self.event))
        labels = labels_of(column)
        others = [label for label in labels if truth_key(label) not in named]
        if len(labels) > MOST_STATUS_CODES:
            raise DataError(f"{self.status!r} has {len(labels)} values, too many for a status.")
        codes = label_codes(column, (self.censored, self.event, *others))
        numbers = pd.to_numeric(pd.Series(others, dtype=object), errors="coerce")
        unexpected = numbers.notna() & ~numbers.isin(COMPETING_CODES)
        refuse_rows(
            column,
            np.isin(codes, 2 + np.flatnonzero(unexpected)),
            "a competing event's status must be a whole number from 0 to 8",
        )
        # One other label is a competing event in a cohort that nobody left. Among more, or among
        # words, one may well mean censored.
        unclear = len(others) > 1 or numbers.isna().any()
        if unclear and named[0] not in map(truth_key, labels):
            raise DataError(
                f"{self.status!r} has {listed(labels)}, but no {self.censored!r} for censored. "
                "Name the censoring code with FineGray(censored=).",
                options=["censored"],
            )
        return np.minimum(codes, 2)

    def _approximated(self, outcome: Outcome) -> Outcome:
        if not self.wolbers:
            return outcome
        competing = outcome.y == 2
        time = np.where(competing, outcome.time.max(), outcome.time)
        return replace(outcome, y=np.where(competing, 0, outcome.y), time=time)

    def likelihood(self, outcome: Outcome) -> PartialLikelihood:
        kind = PartialLikelihood if self.wolbers else SubdistributionLikelihood
        return kind(self, self._approximated(outcome))

    def pointwise(self, outcome: Outcome) -> PiecewiseExponential:
        return PiecewiseExponential.learn(
            self.likelihood(outcome), outcome, censored_after_competing=not self.wolbers
        )
