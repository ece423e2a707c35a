"""The tables and sentences on follow-up and on proportional hazards."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayesel.fitting.proportional_hazards import GLOBAL, Shift, consequence, fails, failure
from bayesel.fitting.tables import each_outcome
from bayesel.report import participants, reading
from bayesel.report.naming import codebook
from bayesel.report.reading import rows_of
from bayesel.report.table import Table
from bayesel.validation.results import Results


def _rounded(time: float) -> float:
    return round(time) if time >= 100 else float(f"{time:.3g}")


def _time(results: Results, outcome: str, time: float) -> str:
    return reading.time_of(results, outcome, _rounded(time)).removeprefix("time ")


def _median(results: Results, row: pd.Series) -> str:
    if pd.isna(row["median"]):
        return "Too few patients were censored to estimate the median follow-up."
    quartiles = row[["first_quartile", "third_quartile"]]
    spread = (
        " (quartiles {:g} and {:g})".format(*map(_rounded, quartiles))
        if quartiles.notna().all()
        else ""
    )
    median = _time(results, row["outcome"], row["median"])
    return f"Median follow-up was {median}{spread}, by the reverse Kaplan-Meier method."


def follow_up(results: Results, method: str | None) -> Iterator[Table]:
    """For each cohort and survival outcome, the numbers at risk with the median follow-up."""
    for _, row in results.follow_up.iterrows():
        rows = rows_of(results.at_risk, cohort=row["cohort"], outcome=row["outcome"])
        unused = ["cohort", "outcome", *([] if rows["competing"].any() else ["competing"])]
        title = f"Follow-up in the {participants.cohort_name(results, row['cohort'])}"
        note = f"{_median(results, row)} Counts and the observed risk are cumulative."
        title += reading.for_outcome(results, row["outcome"])
        table = Table.of(title, rows.drop(columns=unused), note)
        if unit := _time(results, row["outcome"], 0).partition(" ")[2]:
            table = replace(table, shown=table.shown.rename(columns={"Time": f"Time ({unit})"}))
        yield table


def _tests(results: Results, method: str | None) -> Iterator[tuple[str, pd.DataFrame]]:
    if method is None or results.methods[method].get("existing"):
        return
    if (tests := results.details.get(method, {}).get("proportional_hazards_")) is not None:
        for name, rows in each_outcome(tests).items():
            yield name or results.outcomes["outcome"].iloc[0], rows


def _verdict(
    results: Results, method: str | None, outcome: str, tests: pd.DataFrame, most: int | None = None
) -> str:
    """With the consequence at so many of the horizons, those affected first."""
    named = tests.rename(index=codebook(results).term)
    shifts = rows_of(results.risk_shifts, method=method, outcome=outcome)
    shifts = shifts.sort_values("affected", ascending=False, kind="stable")[:most]
    sentences = [
        consequence(Shift(**shift), reading.time_of(results, outcome, shift["horizon"]))
        for shift in shifts.drop(columns=["method", "outcome"]).to_dict("records")
    ]
    return " ".join([failure(named), *sentences])


def not_proportional(results: Results, method: str | None) -> Iterator[str]:
    """For the first screen."""
    for outcome, tests in _tests(results, method):
        if fails(tests):
            subject = (
                f"For {codebook(results).term(outcome)}: " if len(results.outcomes) > 1 else ""
            )
            yield subject + _verdict(results, method, outcome, tests, most=1)


def proportional_hazards(results: Results, method: str | None) -> Iterator[Table]:
    for outcome, tests in _tests(results, method):
        note = "A small p-value means that the hazard ratio changes with time."
        if fails(tests):
            note += " " + _verdict(results, method, outcome, tests)
        title = f"Proportional hazards in {method}{reading.for_outcome(results, outcome)}"
        yield Table.of(title, tests.rename(index={GLOBAL: "(all terms)"}).reset_index(), note)


def methods(results: Results) -> Iterator[str]:
    model, book = next(iter(results.models.values()), None), codebook(results)
    for family in () if model is None else (one.family for one in model.models_.values()):
        if family.entry_column:
            yield (
                f"Patients were at risk from {book.term(family.entry_column)} (delayed entry). "
                "Measures at the horizon were weighted by the inverse chance of being under "
                "observation."
            )
        for column in map(book.term, family.input_levels):
            yield f"The baseline hazard was stratified by {column}, and C was taken within strata."
        if family.default_time is not None:
            yield f"Follow-up was cut at {family.default_time:g}."
    if any(True for method in results.models for _ in _tests(results, method)):
        yield (
            "Proportional hazards were tested by Grambsch and Therneau's score tests, in the "
            "maximum-likelihood fit of each model's terms."
        )
