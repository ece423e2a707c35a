"""`bayesel describe`: how each column was read."""

from typing import Any, cast

import click
import pandas as pd

from bayesel.cli.options import Given, with_flags
from bayesel.cli.outcomes import Outcomes
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.data.description import describe_columns
from bayesel.data.leaks import restating_columns
from bayesel.data.plain import json_text
from bayesel.data.reading import Source
from bayesel.errors import DataError, printable
from bayesel.families import Family
from bayesel.fitting.cohort import read_cohort
from bayesel.report import text
from bayesel.report.table import Table

SHOWN_LEVELS = 6


def run_describe(given: Given) -> None:
    reading = reading_of(given)

    source = Source(given["data"], reading).correct()
    table, candidates, facts = describe_columns(source)
    outcomes = Outcomes(given, list(source.cells.columns))
    for found in facts.values():
        if "problem" in found:
            found["problem"] = with_flags(cast(str, found["problem"]))
    for name in outcomes.columns:
        if problem := facts[name].get("problem"):
            raise DataError(str(problem))
        facts[name]["left_out"] = "it gives the outcome"
        candidates = candidates.drop(columns=name, errors="ignore")
    with recorded_warnings() as warned:
        families = outcomes.families(table)
        y = outcomes.labels(table, families)
        counts = [_events(y, name, one, candidates, facts) for name, one in families.items()]
    report = {
        "rows": len(table),
        "candidates": candidates.shape[1],
        "candidate_columns": _parameters(candidates),
        "columns": facts,
        "outcomes": counts,
        "notes": all_notes(source.notes, warned),
    }
    click.echo(json_text(report) if given["json"] else _text(report))


def _parameters(candidates: pd.DataFrame) -> int:
    """The columns of the design: one for a number, one less than its levels for a factor."""
    factors = candidates.select_dtypes("category")
    numbers = candidates.drop(columns=factors.columns)
    varying = (numbers.min() < numbers.max()).sum()
    return int((factors.nunique() - 1).sum() + varying + candidates.isna().any().sum())


def _events(
    y: pd.DataFrame, name: str, family: Family, candidates: pd.DataFrame, facts: dict[str, Any]
) -> dict[str, Any]:

    cohort = read_cohort(candidates[[]], y, {name: family})
    outcome, rows = cohort.outcomes[name], candidates.iloc[cohort.rows]
    for column in restating_columns(rows, outcome.y, outcome.time):
        facts[column]["problem"] = f"Column {column!r} restates the outcome {name!r}: drop it."
    summary = {"name": family.describe(), "rows": len(cohort), "missing": cohort.missing_outcomes}
    if not family.predicts_risk:
        return summary | {"rows_per_column": len(cohort) / max(_parameters(rows), 1)}
    events = int((outcome.y == 1).sum())
    for column, count in rows[outcome.y == 1].count().items():
        facts[column].setdefault("events", {})[name] = int(count)
    rarer = events if family.needs_time else min(events, len(cohort) - events)
    return summary | {
        "events": events,
        "events_per_column": rarer / max(_parameters(rows), 1),
        "counted": "events" if rarer == events else "non-events",
    }


def _values(facts: dict[str, Any]) -> str:
    if facts.get("left_out"):
        return f"left out: {facts['left_out']}"
    if facts["type"] == "number":
        return "{min:.6g} to {max:.6g}, median {median:.6g}, {distinct} distinct".format(**facts)
    levels = [
        f"{level}* ({count})" if level == facts["reference"] else f"{level} ({count})"
        for level, count in facts.get("levels", {}).items()
    ]
    shown, more = ", ".join(levels[:SHOWN_LEVELS]), len(levels) - SHOWN_LEVELS
    return f"{shown} and {more} more" if more > 0 else shown


def _text(report: dict[str, Any]) -> str:
    columns = report["columns"]
    shown = pd.DataFrame(
        {
            "column": name,
            "type": facts["type"],
            "missing": f"{facts['missing_share']:.1%}" if "missing" in facts else "",
            "events": "/".join(map(str, facts.get("events", {}).values())),
            "values (* reference)": _values(facts),
        }
        for name, facts in columns.items()
    )
    counts = "{rows:,} rows; {candidates} candidates, making {candidate_columns} columns."
    lines = [counts.format(**report)]
    for outcome in report["outcomes"]:
        line = "Outcome {name}: {rows:,} rows, and {missing:,} without it; "
        if "events" in outcome:
            line += "{events:,} events; {events_per_column:.1f} {counted} per candidate column."
        else:
            line += "{rows_per_column:.1f} rows per candidate column."
        lines.append(line.format(**outcome))
    lines += [f"Note: {note}" for note in report["notes"]]
    lines += [f"Problem: {facts['problem']}" for facts in columns.values() if "problem" in facts]
    return text.joined([text.table(Table.of("", shown, wraps=True)), printable("\n".join(lines))])
