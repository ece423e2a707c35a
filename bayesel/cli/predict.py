"""`bayesel predict`: a saved model on new patients."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace

import click
import pandas as pd

from bayesel.cli import options
from bayesel.cli.options import Given
from bayesel.cli.reading import all_notes, load_rows, reading_of, recorded_warnings
from bayesel.cli.targets import check_target, out_path
from bayesel.data.cells import Cells
from bayesel.data.labels import find_names, label_text
from bayesel.data.notation import Notation, record_of
from bayesel.data.numerals import Kind
from bayesel.data.options import ReadOptions
from bayesel.data.plain import json_text
from bayesel.data.roles import may_name_identifier
from bayesel.data.writing import csv_text, write_csv
from bayesel.errors import BayeselWarning, DataError, counted, listed, printable, require_known
from bayesel.fitting.group_models import common_inputs
from bayesel.methods.inputs import input_notations
from bayesel.report import text
from bayesel.report.table import cells
from bayesel.storage import SavedModel, load

REMARKS = ["refused", "marked", "assumed"]


def run_predict(given: Given) -> None:
    reading = reading_of(given)
    if out := out_path(given):
        check_target(out, [given["model"], given["data"]], given["overwrite"])
    model = _model(given["model"], given["method"])
    with recorded_warnings() as warned:
        predictions, notes = _predictions(model, given, reading)
    notes = all_notes(notes, warned)
    if out:
        write_csv(predictions, out)
    if given["json"]:
        click.echo(json_text({"predictions": predictions, "notes": notes}))
    else:
        if out:
            notes.append(f"Wrote {out}.")
        elif sys.stdout.isatty():
            click.echo(_for_a_terminal(predictions))
        else:
            click.echo(csv_text(predictions).replace("\r\n", "\n").rstrip("\n"))
        click.echo(text.notes(notes), err=True)
    refused = predictions[predictions["refused"] != ""]
    if refused.empty:
        return
    first = f"Row {refused['row'].iloc[0]}: {refused['refused'].iloc[0]}"
    if len(refused) == len(predictions):
        raise DataError(f"No row could be scored. {first}")
    count = f"{refused['row'].nunique():,} of {predictions['row'].nunique():,}"
    click.echo(text.notes([f"Not scored: {count} rows. {first}"]), err=True)


def _for_a_terminal(predictions: pd.DataFrame) -> str:
    """The remarks are sentences, so they go below the table."""

    lines = []
    for row in predictions[(predictions[REMARKS] != "").any(axis=1)].to_dict("records"):
        lines += [f"Row {row['row']}, {kind}: {row[kind]}" for kind in REMARKS if row[kind]]
    # A file may hold many thousands of rows, which rich would take seconds to lay out.
    shown = cells(predictions.drop(columns=REMARKS)).map(printable).rename(columns=printable)
    shown = shown.set_index("row").rename_axis(index=None, columns="row")
    return text.joined([shown.to_string(line_width=text.width()), text.notes(lines)])


def _model(path: str, method: str | None) -> SavedModel:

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

    wanted = list(_wanted(model, given))
    models = {outcome: model.models_[outcome] for outcome, _ in wanted}
    inputs = list(dict.fromkeys(name for one in models.values() for name in one.inputs))
    notations = _notations(model, inputs, given["data"], reading)
    table, unread, typed, notes = load_rows(given["data"], reading, notations)
    replace(reading, drop=()).check_names(list(table.columns))
    patients = _identifiers(table, common_inputs(inputs, models.values()), given["id"])

    reviews = {}
    for outcome, one in models.items():
        reasons = unread
        if len(one.inputs) < len(inputs) and (unread != "").any():
            # A bad cell must not cost the row an outcome that does not use it.
            reasons = load_rows(given["data"], reading, {n: notations[n] for n in one.inputs})[1]
        numeric = typed[typed.columns.intersection([n for n in one.inputs if notations[n].numeric])]
        reviews[outcome] = _with_bounds(_with_unread(one.review(table), reasons), numeric, table)
    parts = []
    for outcome, time in wanted:
        review = reviews[outcome]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BayeselWarning)  # the review says it for each row
            sound = table.loc[review["refused"] == "", models[outcome].inputs]
            level, new_outcome = given["level"], given["new_outcome"]
            found = model.predict_interval(sound, level, time, outcome, new_outcome)
        found = found.reindex(table.index).join(review)
        if time is not None:
            shown = int(time) if time.is_integer() else time
            found.insert(0, "time", pd.Series(shown, found.index, object))
        if len(model.models_) > 1:
            found.insert(0, "outcome", outcome)
        parts.append(found)
    joined = pd.concat(parts).sort_index(kind="stable")
    order = sorted(joined, key=lambda name: (name != "outcome", name != "time", name in REMARKS))
    carried = patients.rename(columns={name: f"{name} (given)" for name in ("row", *order)})
    result = carried.join(joined[order], how="right").rename_axis("row").reset_index()
    return result, [*_outcomes(model, list(models)), *notes, *_caveats(table, inputs, joined)]


def _notations(
    model: SavedModel, inputs: list[str], path: str, reading: ReadOptions
) -> dict[str, Notation]:
    """A model from a version 1 file stores no units, so it takes those of the new file."""

    notations = {name: one for name, one in input_notations(model).items() if name in inputs}
    unknown = [name for name in inputs if notations[name].numeric and name not in model.notations_]
    if unknown:
        as_typed = load_rows(path, reading, dict.fromkeys(inputs, Notation(numeric=False)))[0]
        for name in as_typed.columns.intersection(unknown):
            column, own = as_typed[name], record_of(as_typed, name).notation
            unit = Cells(column).unit if column.dtype.kind == "O" else ""
            notations[name] = replace(notations[name], unit=unit or own.unit, scale=own.scale)
    return notations


def _with_unread(review: pd.DataFrame, reasons: pd.Series) -> pd.DataFrame:
    """A cell that could not be read has become a gap, which must not be filled and scored."""
    unread = reasons != ""
    both = reasons[unread].astype(object) + " " + review.loc[unread, "refused"].astype(object)
    review.loc[unread] = ""
    review.loc[unread, "refused"] = both.str.rstrip()
    return review


def _with_bounds(review: pd.DataFrame, typed: pd.DataFrame, read: pd.DataFrame) -> pd.DataFrame:
    """A cell such as <5 is scored as 5, which is an assumption."""

    for name, column in typed.items():
        if column.dtype.kind == "O":
            cells = Cells(column)
            bounded = cells.per_row(cells.numerals["kind"] == Kind.LIMIT, False)
            for row in column.index[bounded & (review["refused"] == "") & read[name].notna()]:
                said = f"{name}: {column[row].strip()}, and taken as {read.loc[row, name]:g}."
                review.loc[row, "assumed"] = f"{review.loc[row, 'assumed']} {said}".lstrip()
    return review


def _outcomes(model: SavedModel, names: list[str]) -> Iterator[str]:
    for name in names:
        unit = model.time_units_.get(name)
        times = f" Times are in {unit}." if unit else ""
        yield f"Outcome: {model.models_[name].family.describe()}.{times}"


def _wanted(model: SavedModel, given: Given) -> Iterator[tuple[str, float | None]]:
    try:
        times = list(dict.fromkeys(map(float, options.items(given["time"]))))
    except ValueError:
        raise DataError(f"--time: give numbers, not {listed(given['time'])}.") from None
    outcomes = list(dict.fromkeys(given["outcome"] or model.models_))
    timed = [name for name in outcomes if model.model_of(name).family.needs_time]
    if times and not timed:
        raise DataError(f"--time applies to survival outcomes, and {listed(outcomes)} is not one.")
    horizons = getattr(model, "horizons_", {})
    for name in outcomes:
        if name in timed and not times and name not in horizons:
            raise DataError(f"The risk of {name!r} depends on the time: give --time.")
        yield from ((name, t) for t in ((times or [horizons[name]]) if name in timed else [None]))


def _identifiers(table: pd.DataFrame, inputs: list[str], named: tuple[str, ...]) -> pd.DataFrame:

    def as_typed(cell: object) -> str:
        # A workbook gives the ID 7 as 7.0, and a gap makes a whole column of them floats.
        return cell.strip() if isinstance(cell, str) else label_text(cell)

    found = [name for name in table if name not in inputs and may_name_identifier(name)]
    carried = table[find_names(named, table.columns, "--id") if named else found]
    return carried.astype(object).map(as_typed, na_action="ignore")


def _caveats(table: pd.DataFrame, inputs: list[str], predictions: pd.DataFrame) -> Iterator[str]:
    scored = predictions[predictions["refused"] == ""]
    if marked := scored.index[scored["marked"] != ""].nunique():
        yield f"Scored outside the training range: {counted(marked, 'row')}. See 'marked'."
    for name, gaps in table.loc[scored.index.unique(), inputs].isna().sum().items():
        if gaps:
            count = f"{gaps:,} of {len(table):,}"
            yield f"Column {name!r} is missing in {count} rows, and was filled in."
    if len(scored) and scored.filter(like="lower").isna().all(axis=None):
        yield "This model has no intervals: a penalised fit gives none."
