"""From laboratory series to a modelling table, with a count of patients at each step."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.data.brief import brief_repr
from bayesel.data.columns import compact
from bayesel.data.conditions import Condition
from bayesel.data.dates import holds_dates
from bayesel.data.labs.criteria import Criteria
from bayesel.data.labs.history import History
from bayesel.data.labs.markers import FATES, Markers, row_fates
from bayesel.data.labs.ranges import Ranges
from bayesel.data.labs.records import Records
from bayesel.data.labs.timeline import days_between, ending, key_dates
from bayesel.data.roles import may_name_identifier
from bayesel.errors import DataError, counted, listed


@dataclass(frozen=True, eq=False)
class Prepared:
    """The modelling table that `prepare` returns, with an account of all that it left out.

    Parameters
    ----------
    table : DataFrame
        A row per included patient, indexed by their ID.
    flow : DataFrame
        A row per step of inclusion, with the `patients` left and the number `excluded`.
    tests : DataFrame
        A row per test, with the `patients` tested, their `share`, and whether it is `kept`.
    readings : Series
        How many results lay within the window, and why each of the others did not.
    notes : list of str
        All else that was changed or left out.
    history : History
        Every patient's series, which ``plot.timeline`` draws.

    Attributes
    ----------
    sparse : list of str
        The tests that too few patients had.
    plot : object
        ``plot.flow()`` counts the patients, and ``plot.timeline(patient)`` shows one's results.

    Examples
    --------
    >>> import pandas as pd
    >>> import bayesel as bs
    >>> labs = pd.DataFrame({"id": ["a", "b", "c"], "day": [0, 1, 9], "crp": [12, 80, 5]})
    >>> stays = pd.DataFrame({"id": ["a", "b", "c"], "left": [6, 14, 20]})
    >>> prepared = bs.prepare(
    ...     labs, patient="id", time="day", patients=stays, end="left", include="crp"
    ... )
    >>> prepared.flow
              step  patients  excluded
    0  in the data         3         0
    1     with crp         2         1
    """

    table: pd.DataFrame
    flow: pd.DataFrame
    tests: pd.DataFrame
    readings: pd.Series
    notes: list[str]
    history: History = field(repr=False)

    __repr__ = brief_repr

    @property
    def plot(self) -> Any:
        """`plot.flow()` counts the patients, and `plot.timeline(patient)` shows one's results."""
        return outputs.PreparedPlots(self)

    @property
    def sparse(self) -> list[str]:
        """The tests that too few patients had."""
        return list(self.tests.index[~self.tests["kept"]])


class _Flow:
    def __init__(self, patients: int) -> None:
        self.included = np.ones(patients, bool)
        self.steps = [("in the data", patients, 0)]

    def require(self, step: str, meets: np.ndarray) -> None:
        before = int(self.included.sum())
        self.included = self.included & meets
        if not (left := int(self.included.sum())):
            raise DataError(f"No patient is left: none of {before} passes the step {step!r}.")
        self.steps.append((step, left, before - left))


def assemble(records: Records, criteria: Criteria, ranges: Ranges | None) -> Prepared:
    key = key_dates(records, criteria.key_date)
    course = ending(records, criteria.outcome, criteria.end, criteria.needs_time)
    markers = Markers(records, criteria, row_fates(records, criteria, key, course.last), ranges)
    history = History(records, markers, criteria, key, course)
    facts = _facts(records, criteria, markers)

    flow = _Flow(len(records))
    if criteria.key_date:
        flow.require("with a key date", ~np.isnan(key))
    for text in criteria.include:
        flow.require(*_meets(records, markers, text))
    if criteria.min_tests:
        had = np.concatenate([markers.tested(test) for test in markers.names] or [np.arange(0)])
        enough = np.bincount(had, minlength=len(records)) >= criteria.min_tests
        flow.require(f"with at least {counted(criteria.min_tests, 'test')}", enough)
    outcomes = _outcomes(history, flow) if criteria.outcome else []

    taken = _taken(records, markers, flow.included, criteria.min_share)
    results = [markers.column(test, criteria.bands) for test in taken.index[taken["kept"]]]
    if not criteria.outcome and criteria.end is None and not criteria.after_outcome:
        records.notes.append("No outcome is named, so readings taken after it may be in the table.")
    if (reached := markers.account.sum()) and not markers.account[-1]:
        raise DataError(
            f"None of the {reached:,} readings can be used: most are "
            f"{FATES[markers.account.argmax()]}. Check the key date and the window."
        )
    notes = [
        note for part in (records.labs, records.people, records) if part for note in part.notes
    ]
    return Prepared(
        _table(records, [*facts, *results, *outcomes], flow.included),
        pd.DataFrame(flow.steps, columns=["step", "patients", "excluded"]),
        taken,
        pd.Series(markers.account, FATES, name="readings"),
        list(dict.fromkeys(notes)),
        history,
    )


def _facts(records: Records, criteria: Criteria, markers: Markers) -> list[pd.Series]:
    if criteria.keep is not None:
        facts = [records.fact(name) for name in markers.kept if name != records.patient]
    else:
        found = (records.fact(name) for name in records.facts if name not in records.used)
        facts = [fact for fact in found if not holds_dates(fact)]
    placed = {*records.used, *markers.known, *(fact.name for fact in facts)}
    if unused := [name for name in records.columns if name not in placed]:
        records.notes.append(f"These columns are not carried over: {listed(unused, 30)}.")
    return facts


def _meets(records: Records, markers: Markers, text: str) -> tuple[str, np.ndarray]:
    condition = Condition.parse(text, dict.fromkeys([*markers.known, *records.columns]), "include")
    name = condition.column
    column = markers.column(name, banded=False) if name in markers.known else records.fact(name)
    if not condition.relation:
        return f"with {name}", column.notna().to_numpy()
    return str(condition), condition.holds(column).to_numpy() == 1


def _outcomes(history: History, flow: _Flow) -> list[pd.Series]:
    records, criteria, key, course = history.records, history.criteria, history.key, history.course
    start = key + criteria.window[1] * records.day if criteria.landmark else key
    happened = course.happened == 1
    days = days_between(records, start, np.where(happened, course.event, course.end))
    unknown = np.isnan(course.happened) | (np.isnan(days) & criteria.survival)
    flow.require("with a known outcome", ~unknown)
    # These patients had less than the whole window to be tested in.
    first, last = (records.as_precise_as(when, records.times) for when in (key, course.last))
    early = last - first <= criteria.window[1] * records.day
    if criteria.landmark:
        flow.require("followed and event-free up to the window's end", ~(early | (days <= 0)))
    else:
        flow.require("followed and event-free up to the key date", ~(days < 0))
        _settle_early_endings(history, early & flow.included, happened & flow.included)
    if criteria.horizon is not None:
        short = flow.included & ~happened & ~(days >= criteria.horizon)
        if not criteria.survival:
            _settle_short_follow_up(records, criteria, short, flow)
        happened, days = happened & (days <= criteria.horizon), np.minimum(days, criteria.horizon)
    time = [pd.Series(days, name=f"{criteria.name}_time")] if criteria.survival else []
    return [*time, pd.Series(happened.astype(int), name=criteria.name)]


def _settle_early_endings(history: History, early: np.ndarray, happened: np.ndarray) -> None:
    if not early.any():
        return
    found = []
    if events := int((early & happened).sum()):
        found.append(f"{events} of {counted(int(happened.sum()), 'event')}")
    if left := int((early & ~happened).sum()):
        found.append(f"the end of follow-up of {counted(left, 'patient')} without an event")
    problem = f"The window of readings holds {', and '.join(found)}" + history.records.naming(early)
    problem += (
        ". With less time to be tested, a test that was not taken can seem to predict the outcome."
    )
    if history.criteria.landmark is None:
        advice = (
            " Choose landmark=True to predict from the window's end, for those still followed and "
            "event-free then, or a shorter window. landmark=False keeps everyone, with that bias."
        )
        raise DataError(problem + advice, options=["landmark", "window"])
    history.records.notes.append(problem)


def _settle_short_follow_up(
    records: Records, criteria: Criteria, short: np.ndarray, flow: _Flow
) -> None:
    who = (
        f"{counted(int(short.sum()), 'patient')} without an event, not known to have been "
        f"followed for {criteria.horizon:g} days"
    )
    if criteria.short_follow_up == "exclude":
        flow.require(f"with an event, or followed for {criteria.horizon:g} days", ~short)
    elif short.any() and criteria.short_follow_up is None:
        advice = (
            ". Keep them as censored with survival=True, or choose short_follow_up='exclude', or "
            "'event-free' if leaving follow-up means recovery."
        )
        problem = f"The data has {who}" + records.naming(short)
        raise DataError(problem + advice, options=["survival", "short_follow_up"])
    elif short.any():
        records.notes.append(f"Counted as event-free: {who}.")


def _taken(records: Records, markers: Markers, included: np.ndarray, least: float) -> pd.DataFrame:
    rows = {}
    for test in markers.names:
        # A rare test is set aside unread, so that its odd cells stop nothing.
        asked, patients = test in markers.asked, included[markers.tested(test)]
        if asked or patients.sum() / included.sum() >= least:
            patients = included[markers.chosen(test).patients]
        share = patients.sum() / included.sum()
        rows[test] = (patients.sum(), share, asked or (share >= least and share > 0))
    taken = pd.DataFrame(rows.values(), pd.Index(rows, name="test"), ["patients", "share", "kept"])
    taken = taken.astype({"patients": int, "share": float, "kept": bool})
    if len(sparse := taken.index[~taken["kept"]]):
        records.notes.append(
            f"Left out {counted(len(sparse), 'test')} that under {least:.0%} of "
            f"patients had in the window: {listed(sparse)}."
        )
    return taken


def _table(records: Records, columns: list[pd.Series], included: np.ndarray) -> pd.DataFrame:
    # Under any other name the ID might be taken for a predictor.
    recognised = may_name_identifier(records.patient)
    index = pd.Index(records.ids, name=records.patient if recognised else "patient_id")
    names = pd.Index([index.name, *(column.name for column in columns)])
    if names.has_duplicates:
        raise DataError(
            f"Two columns would be called {listed(names[names.duplicated()])}. Rename or drop one, "
            "or give the outcome another name with name=.",
            options=["name"],
        )
    table = pd.DataFrame({column.name: column.array for column in columns}, index)[included]
    for name in table.select_dtypes(float):
        table[name] = compact(table[name].to_numpy())
    return table
