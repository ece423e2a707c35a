"""The tables and sentences on whether the cohorts are large enough."""

from collections.abc import Iterator

import pandas as pd

from bayesel.errors import counted
from bayesel.report import participants, reading
from bayesel.report.reading import rows_of
from bayesel.report.table import Table
from bayesel.validation.adequacy import DEVELOPMENT, VALIDATION
from bayesel.validation.results import Results
from bayesel.validation.sample_size import ASSUMED
from bayesel.validation.size_criteria import EVENTS, LEAST_EVENTS
from bayesel.wording import joined

# Few validation cohorts meet every target of precision. The first screen names those missed by far.
FAR_SHORT = 2


def _cohorts(results: Results, method: str | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """What to call each cohort and outcome, with its criteria."""
    rows = rows_of(results.sample_size, method=method or "")
    for (cohort, outcome), own in rows.groupby(["cohort", "outcome"], sort=False):
        name = participants.cohort_name(results, cohort)
        yield f"The {name}{reading.for_outcome(results, outcome)}", own


def _has(row: pd.Series) -> str:
    events = "" if pd.isna(row["events"]) else f" and {counted(int(row['events']), 'event')}"
    return f"{counted(int(row['patients']), 'patient')}{events}"


def too_small(results: Results, method: str | None) -> Iterator[str]:
    """For the first screen: each cohort that is too small for what is claimed of it."""
    claims = "its figures"
    if len(results.methods) > 1:
        claims += ", and any difference between methods,"
    for subject, rows in _cohorts(results, method):
        first, unmet = rows.iloc[0], rows[rows["needed"] > rows["patients"]]
        if len(results.outcomes) > 1:
            subject += ","
        rarer = min(first["events"], first["patients"] - first["events"])
        is_scarce = (
            rarer < LEAST_EVENTS
            if first["purpose"] == DEVELOPMENT
            else EVENTS in {*unmet["criterion"]}
        )
        doubt = f"{claims} may be due to chance"
        if first["purpose"] == DEVELOPMENT and len(unmet):
            parameters = counted(int(first["parameters"]), "candidate parameter")
            further = f", and {doubt}" if is_scarce and len(results.estimates) else ""
            assumed = ", if performance is modest" if first["basis"] == ASSUMED else ""
            yield (
                f"{subject} is too small: it has {_has(first)}, and Riley's criteria ask for "
                f"{rows['needed'].max():,} patients for {parameters}{assumed}. The model may be "
                f"unstable and overfitted{further}."
            )
        elif is_scarce and len(results.estimates):
            yield (
                f"{subject} is too small to validate a model: it has {_has(first)}, and that takes "
                f"{LEAST_EVENTS} of each outcome. So {doubt}."
            )
        elif len(unmet := rows[rows["needed"] > FAR_SHORT * rows["patients"]]):
            needs = (f"{row.needed:,} to have the {row.criterion}" for row in unmet.itertuples())
            yield (
                f"{subject} is too small for precise figures: it has {_has(first)}, and would "
                f"need {joined(needs)}."
            )


def table(results: Results, method: str | None) -> Iterator[Table]:
    rows = rows_of(results.sample_size, method=method or "")
    if rows.empty:
        return
    columns = ["cohort", "outcome", "criterion", "needed", "patients"]
    data = rows[columns].assign(
        met=(rows["needed"] <= rows["patients"]).map({True: "yes", False: "no"})
    )
    data = data if len(results.outcomes) > 1 else data.drop(columns="outcome")
    notes = []
    for subject, own in _cohorts(results, method):
        first = own.iloc[0]
        parameters = ""
        if first["purpose"] == DEVELOPMENT:
            parameters = f"{counted(int(first['parameters']), 'candidate parameter')}, and "
        notes.append(f"{subject}: {parameters}{first['basis']}.")
    yield Table.of(f"Sample size for {method}", data, " ".join(notes), keys=len(data.columns) - 3)


def methods(results: Results) -> Iterator[str]:
    purposes = {*results.sample_size["purpose"]}
    if DEVELOPMENT in purposes:
        yield (
            "The size of the development cohort was set against the criteria of Riley and others "
            "(2020), counting every candidate parameter."
        )
    if VALIDATION in purposes:
        yield (
            "The size of a validation cohort was set against the precision that Riley and others "
            "(2021) and Archer and others (2021) ask for, and a minimum of 100 events."
        )
