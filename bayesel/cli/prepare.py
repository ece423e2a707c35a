"""`bayesel prepare`: laboratory series to one row per patient."""

from pathlib import Path

import click

from bayesel.cli.options import READING, Given
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.cli.targets import check_target
from bayesel.data import labs as laboratory
from bayesel.data.labs import Prepared
from bayesel.data.plain import json_text
from bayesel.data.writing import write_csv
from bayesel.errors import DataError
from bayesel.report import text
from bayesel.report.table import Table


def run_prepare(given: Given) -> None:
    reading = reading_of(given)
    labs, out, as_json = given.pop("labs"), given.pop("out"), given.pop("json")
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
        own = {key: value for key, value in given.items() if key not in READING}
        prepared = laboratory.prepare(labs, **own, **vars(reading))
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
        "flow": prepared.flow,
        "readings": prepared.readings,
        "tests": prepared.tests.to_dict("index"),
        "sparse": prepared.sparse,
        "notes": all_notes(prepared.notes),
    }
    return json_text(document)


def _text(prepared: Prepared, out: str) -> str:

    flow = prepared.flow.set_axis(["patients", "left", "excluded"], axis=1)
    readings = prepared.readings[prepared.readings > 0]
    sparse = prepared.tests.loc[prepared.sparse, "patients"]
    frames = [
        flow.replace({"excluded": {0: None}}),
        readings.rename_axis("readings").reset_index(name="count"),
        sparse.rename_axis("too sparse").reset_index(),
    ]
    parts = [text.table(Table.of("", frame)) for frame in frames if len(frame)]
    lines = [f"Note: {note}" for note in all_notes(prepared.notes)]
    lines.append("Wrote {} patients and {} columns to {}.".format(*prepared.table.shape, out))
    return text.joined([*parts, "\n".join(lines)])
