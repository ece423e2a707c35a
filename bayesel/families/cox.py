"""Proportional hazards for one kind of event."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, level_codes
from bayesel.data.findings import refuse_cells, refuse_rows
from bayesel.data.labels import truth_key
from bayesel.data.limits import MOST_LEVELS
from bayesel.docstrings import shared_parameters
from bayesel.errors import BayeselWarning, DataError, listed, require_known
from bayesel.families.base import Outcome
from bayesel.families.event_times import kaplan_meier
from bayesel.families.hazards import ProportionalHazards
from bayesel.families.labels import Label, label_codes, labels_of, obvious_event
from bayesel.families.partial import PartialLikelihood
from bayesel.families.piecewise import PiecewiseExponential
from bayesel.families.survival import read_times, round_off, tied
from bayesel.runtime import Array

# An early event among fewer patients at risk moves every later absolute risk by a tenth or more.
FEW_AT_RISK = 10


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
    entry : str, default=None
        A column of y, or else of X, with the time from which each row was under observation, on
        the same clock as `time`. A row is at risk after it, as in `Surv(entry, time, status)`.
    strata : str, default=None
        A column of X, such as the centre, each of whose levels has its own baseline hazard. It has
        no hazard ratio, and a predicted risk needs it.
    levels : tuple of str, default=()
        Set by the fit: the levels of `strata`.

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
    entry: str | None = field(default=None, kw_only=True)
    strata: str | None = field(default=None, kw_only=True)
    levels: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)

    name = "cox"
    regression = "proportional hazards regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known(self.ties, ["efron", "breslow"], "ties")
        for option, column in (("entry", self.entry), ("strata", self.strata)):
            if not isinstance(column, str | None):
                raise DataError(f"{option} must be the name of one column, not {column!r}.")
        named = [column for column in (self.entry, self.strata) if column is not None]
        if len({self.time, self.status, *named}) < len({self.time, self.status}) + len(named):
            raise DataError("Time, status, entry and strata must each be a different column.")

    @property
    def entry_column(self) -> str | None:
        return self.entry

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return (*super().outcome_columns, *filter(None, [self.entry]))

    @property
    def input_columns(self) -> tuple[str, ...]:
        return tuple(self.input_levels)

    @property
    def input_levels(self) -> dict[str, tuple[str, ...]]:
        return {} if self.strata is None else {self.strata: self.levels}

    def with_inputs(self, table: pd.DataFrame) -> Self:
        """Known strata keep their numbers, so another cohort's new ones come after them."""
        if self.strata is None:
            return self
        require_known(self.strata, list(table.columns), "strata")
        column = table[self.strata]
        is_new = level_codes(column, self.levels) == len(self.levels)
        new = as_factor(column[is_new]).cat.remove_unused_categories().cat.categories.tolist()
        if len(new) > min(MOST_LEVELS, max(len(table) / 2, 1)):
            raise DataError(
                f"strata: {self.strata!r} has {len(new):,} values in {len(table):,} rows, too many "
                "for each to have a baseline hazard. Group them."
            )
        return replace(self, levels=(*self.levels, *new))

    def offset_of(self, table: pd.DataFrame) -> Array:
        if self.strata is None:
            return super().offset_of(table)
        column = table[self.strata]
        codes = level_codes(column, self.levels)
        refuse_rows(column, codes < 0, "the stratum is missing")
        problem = f"is a stratum that was never seen in training, which had {listed(self.levels)}"
        refuse_cells(column, codes == len(self.levels), problem)
        return codes.astype(float)

    def row_factors(self, y: pd.DataFrame, weights: Array) -> Array:
        """A row that leaves as it enters was never at risk."""
        if self.entry is None:
            return super().row_factors(y, weights)
        entry, time = read_times(y, self.entry), read_times(y, self.time)
        slack = round_off(np.append(entry, time))
        problem = f"entry comes after {self.time!r}, which must count from the same origin"
        refuse_rows(y[self.entry], entry > time + slack, problem)
        return 1.0 * (entry < np.minimum(time, self.within or np.inf) - slack)

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        outcome = super().read(y, table)
        if self.entry is not None:
            entry, time = np.split(tied(np.append(read_times(y, self.entry), outcome.time)), 2)
            refuse_rows(y[self.entry], entry >= time, "entry must come before the end of follow-up")
            outcome = replace(outcome, time=time, entry=entry if entry.any() else None)
        if self.strata is not None:
            strata = self.offset_of(table)
            outcome = replace(outcome, offset=strata, stratum=strata.astype(int))
        return outcome

    def reading_notes(self, outcome: Outcome) -> list[str]:
        notes = super().reading_notes(outcome)
        if outcome.stratum is not None:
            idle = np.setdiff1d(outcome.stratum, outcome.stratum[outcome.y == 1])
            if len(idle):
                names = listed(self.levels[number] for number in idle)
                notes.append(f"The strata {names} have no events, so a risk fitted to them is 0.")
        if outcome.entry is not None:
            rows = replace(outcome, weights=np.ones(len(outcome))) if outcome.sampled else outcome
            times, exposed, _ = kaplan_meier(rows, outcome.y == 1)
            early = exposed[: exposed.argmax()] if len(times) else exposed
            if (early < FEW_AT_RISK).any():
                notes.append(
                    f"Fewer than {FEW_AT_RISK} patients had entered when some early events "
                    "occurred, so absolute risks and their metrics are imprecise. Hazard ratios "
                    "and C are not affected."
                )
        return notes

    def checked_time(self, time: float | None) -> float:
        time, baseline = super().checked_time(time), self.fitted_baseline
        strata = zip(self.levels, baseline.strata, strict=False)
        if short := [name for name, one in strata if 0 < one.follow_up < time - one.tolerance]:
            note = (
                f"Follow-up ended before this time in the strata {listed(short)}. A risk there is "
                "that at the end of their follow-up, and so too low."
            )
            warnings.warn(note, BayeselWarning, stacklevel=3)
        return time

    def describe(self) -> str:
        event = "" if self.event is None else f", event: {self.event}"
        entry = "" if self.entry is None else f", entry: {self.entry}"
        strata = "" if self.strata is None else f", strata: {self.strata}"
        return f"{self.time}, {self.status} (Cox{event}{entry}{strata}{self._qualifiers()})"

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
