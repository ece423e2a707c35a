"""The reading options that every command shares, and the notes that reading gives."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesel.errors import BayeselWarning

if TYPE_CHECKING:
    import pandas as pd

    from bayesel.data.notation import Notation
    from bayesel.data.options import ReadOptions
    from bayesel.data.reading import Source

_OPTIONS: dict[str, dict[str, Any]] = {
    "categorical": {"multiple": True, "metavar": "A,B", "help": "Columns whose numbers are codes."},
    "missing": {
        "multiple": True,
        "metavar": "[COLUMN=]CODE",
        "help": "A code that means missing, as chol=0, or as -99 for all columns. Repeats.",
    },
    "drop": {"multiple": True, "metavar": "A,B", "help": "Columns to leave out."},
    "sheet": {"help": "The workbook's sheet, by name or number."},
    "header_row": {
        "metavar": "N[-M]",
        "help": "The row of the names, should detection fail. With N-M, data start after row M.",
    },
    "date_order": {"type": click.Choice(["dmy", "mdy"]), "help": "How to read 01/02/2024."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark, where it is unclear."},
    "separator": {"help": "The field separator, should detection fail: a character, or 'tab'."},
    "encoding": {"help": "The text encoding, should detection fail, such as cp1250."},
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as one `ReadOptions` named `reading`."""

    @functools.wraps(command)
    def gathered(*args: Any, **given: Any) -> Any:
        reading = read_options(**{name: given.pop(name) for name in _OPTIONS})
        return command(*args, reading=reading, **given)

    decorated: Callable[..., Any] = gathered
    for name, settings in reversed(_OPTIONS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", **settings)(decorated)
    return decorated


def read_options(
    missing: Iterable[str] = (), header_row: str | None = None, **given: Any
) -> ReadOptions:
    """`ReadOptions` from the options as they are typed."""
    from bayesel.data.options import EVERY_COLUMN, ReadOptions

    codes: dict[str, list[str]] = {}
    for text in missing:
        pairs = text.split(",")
        for pair in pairs if all("=" in pair for pair in pairs) else [text]:
            name, _, values = pair.rpartition("=")
            codes.setdefault(name.strip() or EVERY_COLUMN, []).extend(values.split(","))
    if given.get("separator") in ("tab", "\\t"):
        given["separator"] = "\t"
    return ReadOptions(missing=codes, header=header_row, **given)


def load_like(
    path: str | Path, reading: ReadOptions, columns: Iterable[str], factors: Iterable[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """An external cohort or new patients, read as the training table was.

    `columns` are renamed to the training spelling, and read unless they are among `factors`,
    whose labels may look like numbers here. Other columns stay as typed, and so cannot fail.
    """
    from bayesel.data.notation import recall, remember

    factors = set(factors)
    source, found = _opened(path, reading, [*columns, *factors])
    table = source.cells.copy(deep=False)
    for own, name in found.items():
        if name not in factors:
            table[own] = source.read(table[own])
    records = {found.get(own, own): one for own, one in recall(source.remembering(table)).items()}
    return remember(table.rename(columns=found), records), source.notes


def load_rows(
    path: str | Path, reading: ReadOptions, notations: Mapping[str, Notation]
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, list[str]]:
    """New patients read by a model's notations, each row's reason for refusal or "", the cells
    as they were typed, and notes.
    """
    from bayesel.data.new_rows import read_rows_like

    source, found = _opened(path, reading, notations, every_row=True)
    cells = source.remembering(source.cells.copy(deep=False))
    table, reasons = read_rows_like(cells, notations, source.marks)
    return table, reasons, cells.rename(columns=found), source.notes


def _opened(
    path: str | Path, reading: ReadOptions, wanted: Iterable[str], every_row: bool = False
) -> tuple[Source, dict[str, str]]:
    """The file, and the training name of each of its columns that is wanted."""
    from bayesel.data.conforming import respelled
    from bayesel.data.reading import Source

    source, names = Source(path, reading, every_row).correct(lenient=True), dict.fromkeys(wanted)
    pairs = zip(source.cells.columns, respelled(source.cells, names).columns, strict=True)
    return source, {own: name for own, name in pairs if name in names}


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Hold warnings back. On leaving, the list has bayesel's own, for the command to print."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayeselWarning)
        yield notes
    notes += dict.fromkeys(str(w.message) for w in caught if w.category is BayeselWarning)
