"""`bayesel describe`: how each column was read."""

import json
from typing import Any

import click
import pandas as pd

from bayesel.cli.options import Given
from bayesel.cli.outcomes import Outcomes
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.cli.text import aligned
from bayesel.data.description import describe_columns
from bayesel.data.leaks import restating_columns
from bayesel.data.reading import Source
from bayesel.errors import DataError, printable
from bayesel.families import Family
from bayesel.fitting.cohort import read_cohort

SHOWN_LEVELS = 6


def run_describe(given: Given) -> None:
    reading = reading_of(given)

    source = Source(given["data"], reading).correct()
    table, candidates, facts = describe_columns(source)
    table = source.cells.assign(**table)
    outcomes = Outcomes(given, list(table.columns))
    for name in outcomes.columns:
        if problem := facts[name].get("problem"):
            raise DataError(problem)
        facts[name]["left_out"] = "it gives the outcome"
        candidates = candidates.drop(columns=name, errors="ignore")
    with recorded_warnings() as warned:
        families = outcomes.families(table)
        y = outcomes.labels(table, families)
        found = [_events(y, name, one, candidates, facts) for name, one in families.items()]
    report = {
        "rows": len(table),
        "candidates": candidates.shape[1],
        "candidate_columns": _parameters(candidates),
        "columns": facts,
        "outcomes": found,
        "notes": all_notes(source.notes, warned),
    }
    click.echo(json.dumps(report, indent=2) if given["json"] else _text(report))


def _parameters(candidates: pd.DataFrame) -> int:
    """The columns of the design: one for a number, one less than its levels for a factor."""
    return sum(
        (column.nunique() - 1 if column.dtype == "category" else column.nunique() > 1)
        + bool(column.hasnans)
        for _, column in candidates.items()
    )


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
        f"{level}{'*' * (level == facts['reference'])} ({count})"
        for level, count in facts.get("levels", {}).items()
    ]
    more = f" and {len(levels) - SHOWN_LEVELS} more" * (len(levels) > SHOWN_LEVELS)
    return ", ".join(levels[:SHOWN_LEVELS]) + more


def _text(report: dict[str, Any]) -> str:

    columns = report["columns"]
    counts_events = any("events" in outcome for outcome in report["outcomes"])
    rows = [["column", "type", "missing", *["events"] * counts_events, "values (* reference)"]]
    for name, facts in columns.items():
        missing = f"{facts['missing_share']:.1%}" if "missing" in facts else ""
        events = "/".join(map(str, facts.get("events", {}).values()))
        rows.append([name, facts["type"], missing, *[events] * counts_events, _values(facts)])
    lines = [
        aligned(rows),
        "",
        "{rows:,} rows; {candidates} candidates, making {candidate_columns} columns.".format(
            **report
        ),
    ]
    for outcome in report["outcomes"]:
        line = "Outcome {name}: {rows:,} rows, and {missing:,} without it; "
        if "events" in outcome:
            line += "{events:,} events; {events_per_column:.1f} {counted} per candidate column."
        else:
            line += "{rows_per_column:.1f} rows per candidate column."
        lines.append(line.format(**outcome))
    lines += [f"Note: {note}" for note in report["notes"]]
    lines += [f"Problem: {facts['problem']}" for facts in columns.values() if "problem" in facts]
    return printable("\n".join(lines))
