"""An outcome such as "dead within 180 days", stated from a time and a status."""

from dataclasses import dataclass

import pandas as pd

from bayesel.data.labels import truth_key
from bayesel.errors import require_known
from bayesel.families.base import Family
from bayesel.families.binomial import Binomial
from bayesel.families.cox import Cox
from bayesel.families.fine_gray import FineGray
from bayesel.families.labels import Label, labels_of
from bayesel.families.survival import Survival, require_time


@dataclass(frozen=True)
class Within:
    """Whether an event happened by a fixed time. Give it as a `family`.

    If every patient's state at that time is known, this is a yes-or-no outcome with logistic
    regression. If some were censored earlier, counting them as well or leaving them out would bias
    the risk. It is then a Cox model, or with competing events Fine and Gray's, of follow-up cut at
    that time. Either way, `predict_risk(X)` gives the risk by then.

    Parameters
    ----------
    time : str
        The column of y that holds the length of follow-up.
    status : str
        The column of y that says how follow-up ended.
    within : float
        The time by which the event counts, that time included.
    event : str, number or bool, default=None
        The status whose risk is predicted. By default it is 1, or a word such as "dead".
    censored : str, number or bool, default=0
        With more than two statuses, that of censored rows. Any other is a competing event.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"frail": [1, 1, 1, 0, 0, 0]})
    >>> y = pd.DataFrame({"days": [20, 90, 400, 150, 300, 365], "died": [1, 1, 1, 1, 0, 0]})
    >>> model = bs.Full(family=bs.Within("days", "died", 180)).fit(X, y)
    >>> model.summary()["estimate"].round(2).tolist()
    [4.0]
    """

    time: str
    status: str
    within: float
    event: Label | None = None
    censored: Label = 0

    def __post_init__(self) -> None:
        require_time(self.within, "within")

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Family:
        """The family that suits these outcomes.

        Parameters
        ----------
        y : DataFrame
            With the time and the status.
        name : str, default=None
            The outcome's name.

        Returns
        -------
        Family
            A `Binomial`, `Cox` or `FineGray`.
        """
        require_known(self.status, list(y.columns), "The outcome column")
        labels = labels_of(y[self.status])
        timed: Survival = Cox(self.time, self.status, event=self.event, within=self.within)
        if len(labels) > 2 or truth_key(self.censored) != "0":
            event = 1 if self.event is None else self.event
            timed = FineGray(self.time, self.status, event, self.censored, within=self.within)
        return binary_if_known(timed.resolve(y, name), y)


def binary_if_known(timed: Survival, y: pd.DataFrame) -> Family:
    """A family whose follow-up is cut `within` a time, or if nobody is lost sooner a binary one."""
    if timed.entry_column or timed.input_columns:
        return timed
    known = y.dropna(subset=list(timed.outcome_columns))
    if len(known) and timed.is_lost(timed.read(known, known)).any():
        return timed
    return Binomial(column=timed.status, weights=timed.weights, timed=timed)
