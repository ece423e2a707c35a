"""`bayesel prepare`: laboratory series to one row per patient."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesel.cli.reading import reading_options, recorded_warnings
from bayesel.cli.targets import check_target
from bayesel.errors import DataError

if TYPE_CHECKING:
    from bayesel.data.labs import Prepared
    from bayesel.data.options import ReadOptions


@click.command()
@click.argument("labs")
@click.option("--out", required=True, metavar="FILE.csv", help="Where to write the table.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--patient", required=True, help="The column of patient IDs.")
@click.option("--time", required=True, help="The column that dates each result.")
@click.option("--test", help="In a long table, the column that names the test.")
@click.option("--value", help="In a long table, the column of results.")
@click.option("--patients", metavar="FILE", help="A table with a row per patient.")
@click.option("--key-date", multiple=True, help="A date, or PCR=positive. The latest counts.")
@click.option("--window", default="3", show_default=True, help="Days after it, or FROM,TO.")
@click.option(
    "--reading",
    "rules",
    multiple=True,
    metavar="[TEST=]RULE",
    help="first (default), last, worst, best, mean, highest or lowest. Repeats.",
)
@click.option("--outcome", multiple=True, help="An event's date, or status=dead[@DATE]. Repeats.")
@click.option("--end", help="The column with the end of follow-up.")
@click.option("--horizon", type=float, help="Count only events within so many days.")
@click.option(
    "--short-follow-up",
    type=click.Choice(["exclude", "event-free"]),
    help="What becomes of patients who leave follow-up before the horizon.",
)
@click.option("--survival", is_flag=True, help="Give the days to the event or censoring too.")
@click.option(
    "--landmark/--no-landmark",
    default=None,
    help="Start follow-up at the end of the window, or keep the outcomes that fall inside it.",
)
@click.option("--after-outcome", is_flag=True, help="Use readings at or after the outcome too.")
@click.option("--name", default="outcome", show_default=True, help="The outcome column's name.")
@click.option("--tests", multiple=True, metavar="A,B", help="Only these tests, however sparse.")
@click.option("--keep", multiple=True, metavar="A,B", help="The patient columns to carry over.")
@click.option("--derive", multiple=True, metavar="NAME=A/B", help="A marker from two tests.")
@click.option("--ranges", metavar="FILE", help="Reference ranges, to turn tests into bands.")
@click.option("--sex", help="The column of sex, for ranges that depend on it.")
@click.option("--bands/--no-bands", default=True, help="Whether tests with ranges become bands.")
@click.option("--include", multiple=True, help="A rule such as 'age>=18'. Repeats.")
@click.option("--min-tests", default=0, show_default=True, help="Exclude patients with fewer.")
@click.option("--min-share", default=0.1, show_default=True, help="Leave out rarer tests.")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def prepare(labs: str, out: str, reading: ReadOptions, as_json: bool, **given: Any) -> None:
    """Turn laboratory time series into one row per patient."""
    from bayesel.data import labs as laboratory
    from bayesel.data.writing import write_csv

    target = Path(out).expanduser()
    check_target(target, [labs, given["patients"], given["ranges"]], given.pop("overwrite"))
    rules = [text.rpartition("=") for text in given.pop("rules")]
    given |= {
        "window": _window(given["window"]),
        "reading": _once([(test or "*", rule) for test, _, rule in rules], "--reading"),
        "derive": _once([_definition(text) for text in given["derive"]], "--derive"),
        "tests": given["tests"] or None,
        "keep": given["keep"] or None,
    }
    with recorded_warnings():  # they are the notes, which are printed below
        prepared = laboratory.prepare(labs, **given, **vars(reading))
    write_csv(prepared.table.reset_index(), target)
    click.echo(_document(prepared, out) if as_json else _text(prepared, out))


def _window(text: str) -> float | tuple[float, ...]:
    try:
        edges = tuple(map(float, text.split(",")))
    except ValueError:
        raise DataError(f"--window: give days as 3 or as -1,3, not {text!r}.") from None
    return edges[0] if len(edges) == 1 else edges


def _definition(text: str) -> tuple[str, str]:
    name, _, formula = text.partition("=")
    if not name.strip() or not formula:
        raise DataError(f"--derive: give NAME=A/B, not {text!r}.")
    return name.strip(), formula


def _once(pairs: list[tuple[str, str]], option: str) -> dict[str, str]:
    if len(dict(pairs)) < len(pairs):
        raise DataError(f"{option} is given twice for the same test.")
    return dict(pairs)


def _document(prepared: Prepared, out: str) -> str:
    document = {
        "out": out,
        "patients": len(prepared.table),
        "columns": list(prepared.table.columns),
        "flow": prepared.flow.to_dict("records"),
        "readings": prepared.readings.to_dict(),
        "tests": prepared.tests.to_dict("index"),
        "sparse": prepared.sparse,
        "notes": prepared.notes,
    }
    return json.dumps(document, indent=2)


def _text(prepared: Prepared, out: str) -> str:
    from bayesel.cli.text import aligned

    flow = [[step, left, gone or ""] for step, left, gone in prepared.flow.to_numpy()]
    readings = [[fate, count] for fate, count in prepared.readings.items() if count]
    parts = [
        aligned([["Patients", "left", "excluded"], *flow]),
        aligned([["Readings", ""], *readings]),
    ]
    if prepared.sparse:
        sparse = prepared.tests.loc[prepared.sparse, "patients"].items()
        parts.append(aligned([["Too sparse", "patients"], *sparse]))
    lines = [f"Note: {note}" for note in prepared.notes]
    lines.append("Wrote {} patients and {} columns to {}.".format(*prepared.table.shape, out))
    return "\n\n".join([*parts, "\n".join(lines)])
