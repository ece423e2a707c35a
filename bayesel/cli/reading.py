"""The reading options that every command shares, and the notes that reading gives."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesel.errors import BayeselWarning

if TYPE_CHECKING:
    import pandas as pd

    from bayesel.data.options import ReadOptions

_OPTIONS: dict[str, dict[str, Any]] = {
    "categorical": {"multiple": True, "metavar": "A,B", "help": "Columns whose numbers are codes."},
    "missing": {
        "multiple": True,
        "metavar": "[COLUMN=]CODE",
        "help": "A code that means missing, as chol=0, or as -99 for all columns. Repeats.",
    },
    "drop": {"multiple": True, "metavar": "A,B", "help": "Columns to leave out."},
    "sheet": {"help": "The workbook's sheet, by name or number."},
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


def read_options(missing: Iterable[str] = (), **given: Any) -> ReadOptions:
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
    return ReadOptions(missing=codes, **given)


def load_like(
    path: str | Path, reading: ReadOptions, columns: Iterable[str], factors: Iterable[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """An external cohort or new patients, read as the training table was.

    `columns` are renamed to the training spelling, and those among `factors` keep their labels,
    even if these look like numbers here. Other columns stay as typed, and so cannot fail.
    """
    from bayesel.data.columns import as_factor
    from bayesel.data.labels import match_name
    from bayesel.data.reading import Source

    source = Source(path, reading).correct(lenient=True)
    table, factors = source.cells.copy(deep=False), set(factors)
    wanted = list(dict.fromkeys([*columns, *factors]))
    spare = [name for name in table.columns if name not in wanted]
    for name in wanted:
        if found := name if name in table.columns else match_name(name, spare):
            table[found] = (as_factor if name in factors else source.read)(table[found])
            table = table.rename(columns={found: name})
    return table, source.notes


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Hold warnings back. On leaving, the list has bayesel's own, for the command to print."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayeselWarning)
        yield notes
    notes += dict.fromkeys(str(w.message) for w in caught if w.category is BayeselWarning)
