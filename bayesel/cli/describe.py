"""`bayesel describe`: how each column was read."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from bayesel.cli.reading import aligned, read_outcome, reading_options, recorded_warnings
from bayesel.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from bayesel.data.reading import ReadOptions

SHOWN_LEVELS = 6


@click.command()
@click.argument("data")
@click.option("--outcome", multiple=True, help="A column, or a condition such as 'num>0'. Repeats.")
@click.option("--survival", multiple=True, metavar="TIME,STATUS", help="A time to event. Repeats.")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def describe(
    data: str, outcome: tuple[str], survival: tuple[str], reading: ReadOptions, as_json: bool
) -> None:
    """Show how each column is read, and what is left out and why.

    With an outcome, it gives the events per candidate column too.
    """
    from bayesel.data.description import describe_columns
    from bayesel.data.reading import Source

    source = Source(data, reading).correct()
    table, candidates, facts = describe_columns(source)
    table = source.cells.assign(**table)
    outcomes = [_outcome(table, text, False) for text in outcome]
    outcomes += [_outcome(table, text, True) for text in survival]
    for name in (name for _, _, columns in outcomes for name in columns):
        if problem := facts[name].get("problem"):
            raise DataError(problem)
        facts[name]["left_out"] = "it gives the outcome"
        candidates = candidates.drop(columns=name, errors="ignore")
    with recorded_warnings() as warned:
        found = [_events(y, family, candidates, facts) for y, family, _ in outcomes]
    report = {
        "rows": len(table),
        "candidates": candidates.shape[1],
        "candidate_columns": _parameters(candidates),
        "columns": facts,
        "outcomes": found,
        "notes": [*source.notes, *warned],
    }
    click.echo(json.dumps(report, indent=2) if as_json else _text(report))


def _outcome(table: pd.DataFrame, text: str, timed: bool) -> tuple[pd.DataFrame, Any, list[str]]:
    """The outcome's data and family, and the columns that it comes from."""
    from bayesel.data.labels import find_name, split_names
    from bayesel.families import Cox

    if not timed:
        y, column = read_outcome(table, text)
        return y.to_frame(), None, [column]
    first, *rest = split_names(text, table.columns) or [""]
    if not rest:
        raise DataError(f"--survival: give TIME,STATUS, not {text!r}.")
    time = find_name(first, table.columns, "--survival")
    status, column = read_outcome(table, ",".join(rest), "--survival")
    return table[[time]].join(status), Cox(time, str(status.name)), [time, column]


def _parameters(candidates: pd.DataFrame) -> int:
    """The columns of the design: one for a number, one less than its levels for a factor."""
    return sum(
        (column.nunique() - 1 if column.dtype == "category" else column.nunique() > 1)
        + bool(column.hasnans)
        for _, column in candidates.items()
    )


def _events(
    y: pd.DataFrame, family: Any, candidates: pd.DataFrame, facts: dict[str, Any]
) -> dict[str, Any]:
    import numpy as np

    from bayesel.data.leaks import restating_columns
    from bayesel.fitting.cohort import read_cohort

    cohort = read_cohort(candidates[[]], y, family)
    ((name, family),) = cohort.families.items()
    outcome, rows = cohort.outcomes[name], candidates.iloc[cohort.rows]
    for values in (outcome.y, outcome.time):
        for column in restating_columns(rows, values):
            facts[column]["problem"] = f"Column {column!r} restates the outcome {name!r}: drop it."
    summary = {"name": family.describe(), "rows": len(cohort), "missing": cohort.missing_outcomes}
    is_timed = len(y.columns) > 1
    if not is_timed and family.kind != "binary":
        return summary | {"rows_per_column": len(cohort) / max(_parameters(rows), 1)}
    events = int(np.count_nonzero(outcome.y))
    for column, count in rows[outcome.y > 0].count().items():
        facts[column].setdefault("events", {})[name] = int(count)
    rarer = events if is_timed else min(events, len(cohort) - events)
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
    return "\n".join(lines)
