"""`bayesel predict`: a saved model on new patients."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from bayesel.cli import options
from bayesel.cli.options import Given, flag, repeating, single, taking
from bayesel.cli.reading import load_like, reading_options, recorded_warnings
from bayesel.cli.targets import check_target, out_path
from bayesel.errors import DataError, listed, require_known

if TYPE_CHECKING:
    import pandas as pd

    from bayesel.data.options import ReadOptions
    from bayesel.storage import SavedModel

OPTIONS: options.Group = {
    "id": repeating("A,B", "Columns to carry through. By default, those named like an ID."),
    "time": repeating("T,T", "For survival, the times of the risks. By default the horizon."),
    "outcome": repeating("NAME", "Which of a model's outcomes. By default all."),
    "method": single("NAME", "Which model, if the file holds a study's results."),
    "level": options.METHODS["level"],
    "out": single("FILE.csv", "Write the predictions here."),
    "overwrite": flag("Replace the file if it exists."),
    "json": options.LOCAL["json"],
}


@click.command()
@click.argument("model")
@click.argument("data")
@taking(OPTIONS)
@reading_options
def predict(reading: ReadOptions, **given: Any) -> None:
    """Give new patients' risks or means, with intervals.

    DATA needs only the columns that the model kept. The output is a table on a terminal, and CSV
    in a pipe or a file.
    """
    from bayesel.cli import text
    from bayesel.data.writing import csv_text, write_csv

    if out := out_path(given):
        check_target(out, [given["model"], given["data"]], given["overwrite"])
    model = _model(given["model"], given["method"])
    with recorded_warnings() as warned:
        predictions, notes = _predictions(model, given, reading)
    notes = list(dict.fromkeys([*notes, *warned]))
    if out:
        write_csv(predictions, out)
    if given["json"]:
        click.echo(text.as_json({"predictions": predictions, "notes": notes}))
        return
    if not out:
        is_read = sys.stdout.isatty()
        shown = text.table(predictions) if is_read else csv_text(predictions).replace("\r\n", "\n")
        click.echo(shown.rstrip("\n"))
    click.echo(text.notes([*notes, *[f"Wrote {out}."] * bool(out)]), err=True)


def _model(path: str, method: str | None) -> SavedModel:
    from bayesel.storage import SavedModel, load

    found = load(path)
    if isinstance(found, SavedModel):
        if method is not None:
            raise DataError(f"--method chooses among a study's models, and {path} is one model.")
        return found
    if method is None and len(found.models) != 1:
        raise DataError(f"{path} holds a study: choose --method from {listed(found.models)}.")
    method = method or next(iter(found.models))
    require_known(method, list(found.models), "--method")
    return found.models[method]


def _predictions(
    model: SavedModel, given: Given, reading: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each patient, outcome and time, in the file's order."""
    from dataclasses import replace

    import pandas as pd

    wanted = list(_wanted(model, given))
    models = [model.models_[outcome] for outcome in dict(wanted)]
    inputs = list(dict.fromkeys(name for one in models for name in one.inputs))
    factors = [name for one in models for name in _factors(one.encoder.terms)]
    codes = {name: list(own) for name, own in getattr(model, "missing_codes_", {}).items()}
    for name, own in reading.missing.items():
        codes[name] = list(dict.fromkeys([*codes.get(name, []), *own]))
    table, notes = load_like(given["data"], replace(reading, missing=codes), inputs, factors)
    replace(reading, drop=()).check_names(list(table.columns))

    patients, parts = _identifiers(table, inputs, given["id"]), []
    for outcome, time in wanted:
        found = model.predict_interval(table, given["level"], time, outcome)
        if time is not None:
            shown = int(time) if time.is_integer() else time
            found.insert(0, "time", pd.Series(shown, found.index, object))
        if len(model.models_) > 1:
            found.insert(0, "outcome", outcome)
        parts.append(found)
    joined = pd.concat(parts).sort_index(kind="stable")
    joined = joined[sorted(joined, key=lambda name: (name != "outcome", name != "time"))]
    carried = patients.rename(columns={name: f"{name} (given)" for name in ("row", *joined)})
    result = carried.join(joined, how="right").rename_axis("row").reset_index()
    notes = [*(f"Outcome: {one.family.describe()}." for one in models), *notes]
    return result, [*notes, *_caveats(table, inputs, joined)]


def _wanted(model: SavedModel, given: Given) -> Iterator[tuple[str, float | None]]:
    try:
        times = list(dict.fromkeys(map(float, options.items(given["time"]))))
    except ValueError:
        raise DataError(f"--time: give numbers, not {listed(given['time'])}.") from None
    outcomes = list(dict.fromkeys(given["outcome"] or model.models_))
    timed = [name for name in outcomes if model.model_of(name).family.kind == "survival"]
    if times and not timed:
        raise DataError(f"--time applies to survival outcomes, and {listed(outcomes)} is not one.")
    horizons = getattr(model, "horizons_", {})
    for name in outcomes:
        if name in timed and not times and name not in horizons:
            raise DataError(f"The risk of {name!r} depends on the time: give --time.")
        yield from ((name, t) for t in ((times or [horizons[name]]) if name in timed else [None]))


def _factors(terms: Any) -> Iterator[str]:
    from bayesel.design.terms import Factor

    for term in terms:
        yield from [term.name] if isinstance(term, Factor) else _factors(getattr(term, "parts", ()))


def _identifiers(table: pd.DataFrame, inputs: list[str], named: tuple[str, ...]) -> pd.DataFrame:
    from bayesel.data.labels import find_names
    from bayesel.data.roles import may_name_identifier

    found = [name for name in table if name not in inputs and may_name_identifier(name)]
    carried = table[find_names(named, table.columns, "--id") if named else found]
    # A workbook gives the ID 7 as 7.0, and a gap makes a whole column of them floats.
    return carried.astype(object).map(_as_typed)


def _as_typed(cell: object) -> str | None:
    import pandas as pd

    from bayesel.data.labels import label_text

    return None if pd.isna(cell) else cell.strip() if isinstance(cell, str) else label_text(cell)


def _caveats(table: pd.DataFrame, inputs: list[str], predictions: pd.DataFrame) -> Iterator[str]:
    for name in inputs:
        if gaps := int(table[name].isna().sum()):
            yield f"Column {name!r} is missing in {gaps} of {len(table)} rows, and was filled in."
    if predictions.filter(like="lower").isna().all(axis=None):
        yield "This model has no intervals: a penalised fit gives none."
