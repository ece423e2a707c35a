"""Gathering a study's labels: from its tables' own files, and from a data dictionary."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bayesel.data import files
from bayesel.data.codebook import Codebook, Labels, attached
from bayesel.data.columns import warn_of
from bayesel.data.delimited import text_grid
from bayesel.data.frames import as_pandas
from bayesel.data.labels import folded, label_text, match_name, tidy
from bayesel.data.notation import recall, record_of
from bayesel.data.units import is_unit, unit_key
from bayesel.data.workbooks import workbook_grid
from bayesel.errors import DataError, listed

GivenLabels: TypeAlias = Mapping[str, Any] | pd.DataFrame | str | Path | None

# The best heading first.
HEADINGS = {
    "name": ("name", "variable", "column", "variable name", "column name"),
    "label": ("label", "labels", "variable label", "description"),
    "unit": ("unit", "units"),
    "levels": ("levels", "codes", "value labels"),
}
NO_UNIT = {"-", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "#n/a", "none", "null", "nan"}
_CODE = re.compile(r"([\w.-]+)[,:] (.+)|([^=]+?) ?= ?(.+)")


def study_labels(given: GivenLabels, *tables: object, known: Labels | None = None) -> Labels:
    """An entry for each column of these tables, or none at all if nothing has a label or a unit.

    What is `given` replaces what is `known` already, and that what the tables' files said.
    """
    frames = [frame for table in tables if (frame := _frame(table)) is not None]
    columns = [*(str(name) for frame in frames for name in frame.columns), *(known or ())]
    # An outcome such as "num>0" is labelled by its column, which may be in no table.
    found: dict[str, dict[str, Any]] = {
        name: {} for column in columns for name in (column, re.split("[<>=!]", column)[0].strip())
    }
    found.pop("", None)
    stated = [own for frame in frames for own in _stated(frame)]
    for name, entry in [*stated, *(known or {}).items()]:
        if name in found:
            found[name] |= entry
    if given is not None:
        wanted = _matched(read_labels(given), found)
        _refuse_other_units(wanted, found)
        found |= {name: found[name] | entry for name, entry in wanted.items()}
    return _told_apart(found) if any(found.values()) else {}


def _frame(table: object) -> pd.DataFrame | None:
    table = as_pandas(table)
    if isinstance(table, pd.Series):
        return table.to_frame("outcome" if table.name is None else table.name)
    if isinstance(table, Mapping):
        return pd.DataFrame(columns=list(table))
    return table if isinstance(table, pd.DataFrame) else None


def _stated(table: pd.DataFrame) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """A column that has been converted since it was read loses its unit, and a label with it."""
    labels = dict(attached(table))
    for name, record in recall(table).items():
        if name in table and (unit := record.notation.unit):
            if not record_of(table, name).notation.unit:
                labels.pop(name, None)
            elif record.notation.scale == 1 and not name.endswith(unit):
                yield name, {"unit": unit}
    yield from labels.items()


def _matched(given: Labels, columns: Collection[str]) -> dict[str, dict[str, Any]]:
    """A data dictionary may list more columns than a study uses, so only a likely slip is noted."""
    spare = [column for column in columns if column not in given]
    meant = {name: name if name in columns else match_name(name, spare) for name in given}
    found = {column: dict(given[name]) for name, column in meant.items() if column}
    if given and not found:
        raise DataError(
            f"labels: none of {listed(given)} is a column of the data, which has {listed(columns)}."
        )
    spare = [column for column in spare if column not in found]
    for name in (name for name, column in meant.items() if column is None):
        if near := get_close_matches(name, spare, n=1, cutoff=0.8):
            warn_of([f"labels: {name!r} is no column, and {near[0]!r} has no label. Is it meant?"])
    return found


def _refuse_other_units(given: Labels, stated: Labels) -> None:
    clashes = []
    for name, entry in given.items():
        units = entry.get("unit", ""), stated[name].get("unit", "")
        if all(map(is_unit, units)) and unit_key(units[0]) != unit_key(units[1]):
            clashes.append(f"{name!r} is given the unit {units[0]}, but the data say {units[1]}")
    if clashes:
        raise DataError(f"labels: {'; '.join(clashes)}.")


def _told_apart(labels: dict[str, dict[str, Any]]) -> Labels:
    """Columns that would read the same keep their names too."""
    book = Codebook(labels)
    counts = Counter(map(book.name, labels))
    return {
        name: entry | {"label": f"{entry['label']}, {name}"}
        if "label" in entry and counts[book.name(name)] > 1
        else entry
        for name, entry in labels.items()
    }


def read_labels(given: GivenLabels) -> Labels:
    """Labels in any of the forms that `labels=` takes. All their faults make one error."""
    given = as_pandas(given)
    if isinstance(given, str | Path):
        entries = _rows(_cells(Path(given).expanduser()), str(given))
    elif isinstance(given, pd.DataFrame):
        table = given.reset_index(drop=given.index.name is None)
        entries = _rows([table.columns.tolist(), *table.to_numpy(object).tolist()], "the table")
    elif isinstance(given, Mapping | pd.Series):
        entries = [(str(name), entry) for name, entry in given.items()]
    else:
        raise DataError(f"labels must be a dict, a table or a file's path, not {given!r}.")
    found: dict[str, dict[str, Any]] = {}
    problems = []
    for name, written in entries:
        try:
            entry = _entry(written)
        except ValueError as error:
            problems.append(f"{name!r} {error}")
            continue
        if entry and found.setdefault(name, entry) != entry:
            problems.append(f"{name!r} is described twice, in different ways")
    if problems:
        raise DataError(f"labels: {'; '.join(dict.fromkeys(problems))}.")
    return found


def _cells(path: Path) -> list[list[Any]]:
    with files.reading(path):
        kind = files.kind_of(path)
        if kind not in ("text", "workbook"):
            raise DataError(f"labels: {path} is not a text file or a workbook.")
        grid = text_grid(path, None, None) if kind == "text" else workbook_grid(path, None)
    return grid.cells.to_numpy(object).tolist()


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else label_text(cell)


def _rows(cells: list[list[Any]], source: str) -> list[tuple[str, Any]]:
    """The rows below the headings, which a title may precede."""
    rows = [[_text(cell) for cell in row] for row in cells]
    for at, row in enumerate(rows):
        keys = [folded(cell).replace("_", " ") for cell in row]
        places = {
            part: keys.index(heading)
            for part, headings in HEADINGS.items()
            for heading in reversed(headings)
            if heading in keys
        }
        if "name" in places and len(places) > 1:
            name = places.pop("name")
            below = [own for own in rows[at + 1 :] if own[name] and own != row]
            if not below:
                raise DataError(f"labels: {source} names no column below its headings.")
            return [(own[name], {part: own[p] for part, p in places.items()}) for own in below]
    raise DataError(
        f"labels: {source} needs a row of headings: name, and any of label, unit and levels."
    )


def _entry(written: Any) -> dict[str, Any]:
    if isinstance(written, str):
        written = {"label": written}
    if isinstance(written, tuple | list) and len(written) == 2:
        written = {"label": written[0], "unit": written[1]}
    if not isinstance(written, Mapping) or set(written) - {"label", "unit", "levels"}:
        raise ValueError("needs a label, a label and a unit, or a dict of label, unit and levels")
    unit = _text(written.get("unit"))
    entry = {
        "label": _text(written.get("label")),
        "unit": "" if folded(unit) in NO_UNIT else unit,
        "levels": _levels(written.get("levels") or {}),
    }
    return {part: value for part, value in entry.items() if value}


def _levels(written: Any) -> dict[str, str]:
    """From a dict, or text such as "0=no; 1=yes" or "0, no | 1, yes"."""
    if isinstance(written, Mapping):
        return {label_text(code): _text(meaning) for code, meaning in written.items()}
    if folded(text := tidy(str(written))) in NO_UNIT:
        return {}
    levels = {}
    for part in filter(None, map(str.strip, re.split(r"[;|]|, ?(?=[\w.-]+ ?=)", text))):
        if not (found := _CODE.fullmatch(part)):
            raise ValueError(f"has the levels {text!r}: write them as 0=no; 1=yes")
        levels[label_text(found[1] or found[3])] = found[2] or found[4]
    return levels
