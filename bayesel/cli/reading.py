"""The reading options that every command shares, and the notes that reading gives."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from bayesel.cli.options import READING, Given, with_flags
from bayesel.data.conforming import respelled
from bayesel.data.labels import EVERY_COLUMN
from bayesel.data.new_rows import read_rows_like
from bayesel.data.notation import Notation, recall, remember
from bayesel.data.options import ReadOptions
from bayesel.data.reading import Source
from bayesel.errors import BayeselWarning, Message


def reading_of(given: Given) -> ReadOptions:
    return read_options(**{key: given[key] for key in READING})


def read_options(
    missing: Iterable[str] = (), header_row: str | None = None, **given: Any
) -> ReadOptions:
    """`ReadOptions` from the options as they are typed."""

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
    path: str | Path | Source,
    reading: ReadOptions,
    columns: Iterable[str],
    factors: Iterable[str] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """An external cohort or new patients, read as the training table was.

    `columns` are renamed to the training spelling, and read unless they are among `factors`,
    whose labels may look like numbers here. Other columns stay as typed, and so cannot fail.
    """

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

    source, found = _opened(path, reading, notations, every_row=True)
    cells = source.remembering(source.cells.copy(deep=False))
    table, reasons = read_rows_like(cells, notations, source.marks)
    return table, reasons, cells.rename(columns=found), source.notes


def _opened(
    path: str | Path | Source, reading: ReadOptions, wanted: Iterable[str], every_row: bool = False
) -> tuple[Source, dict[str, str]]:
    """The file, and the training name of each of its columns that is wanted."""

    source = path if isinstance(path, Source) else Source(path, reading, every_row)
    source, names = source.correct(lenient=True), dict.fromkeys(wanted)
    pairs = zip(source.cells.columns, respelled(source.cells, names).columns, strict=True)
    return source, {own: name for own, name in pairs if name in names}


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Hold warnings back. On leaving, the list has bayesel's own, for the command to print."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayeselWarning)
        yield notes
    notes += [Message.of(w.message) for w in caught if w.category is BayeselWarning]


def all_notes(*lists: Iterable[str]) -> list[str]:
    """Each note once, with the flags that would settle it."""
    return [with_flags(note) for note in dict.fromkeys(chain(*lists))]
