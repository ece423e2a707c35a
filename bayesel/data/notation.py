"""How a column was written, so that new rows can be read as the training rows were."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from bayesel.data.cells import Cells, Marks, coded_missing
from bayesel.data.columns import as_floats
from bayesel.data.frames import as_table
from bayesel.data.labels import EVERY_COLUMN
from bayesel.data.units import unit_in_name

ATTRIBUTE = "bayesel"


@dataclass(frozen=True)
class Notation:
    """How one column was written. It holds no patient's value.

    Attributes
    ----------
    numeric : Whether it holds numbers. Of labels, only `missing` is known.
    unit : What its cells, a row of units or its name gave, or "" if none did.
    scale : The number that stands for 1 of `unit`: 0.01 where a workbook holds 20% as 0.2.
    decimal, thousands : The marks that its numbers showed, or "".
    missing : The codes that meant missing.
    """

    numeric: bool = True
    unit: str = ""
    scale: float = 1.0
    decimal: str = ""
    thousands: str = ""
    missing: tuple[str, ...] = ()

    def marks(self, otherwise: Marks) -> Marks:
        """How to read 1,234 and 1.234: as this column did, if it showed how."""
        comma, point = otherwise.comma, otherwise.point
        if "," in (self.decimal, self.thousands):
            comma = self.decimal == ","
        if "." in (self.decimal, self.thousands):
            point = self.decimal == "."
        return Marks(comma, point, otherwise.by_column or self.decimal == ",")


@dataclass(frozen=True)
class Record:
    """What `read_table` remembers of a column that it turned into numbers.

    Values outside `span` show that the user has since converted them, so that the unit is void.
    `in_cells` says that the unit stood in the cells, and `guessed` that nothing in the file
    proved what 1.234 or 1,234 meant.
    """

    notation: Notation
    span: tuple[float, float] | None = None
    in_cells: bool = False
    guessed: bool = False


def remember(table: pd.DataFrame, records: Mapping[str, Record]) -> pd.DataFrame:
    """Keep records in `attrs`. As one string they cost pandas nothing to copy or to store."""
    table.attrs.pop(ATTRIBUTE, None)
    if records:
        table.attrs[ATTRIBUTE] = json.dumps({name: asdict(one) for name, one in records.items()})
    return table


def recall(table: pd.DataFrame | pd.Series) -> Mapping[str, Record]:
    return _parsed(table.attrs.get(ATTRIBUTE, "{}"))


@lru_cache(maxsize=8)
def _parsed(text: str) -> dict[str, Record]:
    def record(notation: dict[str, Any], **others: Any) -> Record:
        return Record(replace(Notation(**notation), missing=tuple(notation["missing"])), **others)

    return {name: record(**stored) for name, stored in json.loads(text).items()}


def record_of(table: pd.DataFrame, name: str) -> Record:
    """What still holds of a column's record."""
    records = recall(table)
    record = records.get(name) or records.get(EVERY_COLUMN) or Record(Notation())
    if record.span and table[name].dtype.kind in "iuf":
        values = as_floats(table[name])
        if ((values < record.span[0]) | (values > record.span[1])).any():
            return Record(replace(record.notation, unit="", scale=1.0))
    return record


def written_in(cells: Cells) -> Notation:
    """The unit and the marks that cells of text show."""
    decimal, thousands = cells.marks_shown()
    return Notation(unit=cells.unit, decimal=decimal, thousands=thousands)


def notations_of(given: object, read: pd.DataFrame) -> dict[str, Notation]:
    """How each column of `read` was written in the table `given` by the user.

    `read` is what `predictor_table` or `clean_outcomes` made of that table.
    """
    table, found = as_table(given), {}
    kinds = dict(zip(table.columns.tolist(), (dtype.kind for dtype in table.dtypes), strict=True))
    for name, dtype in zip(read.columns.tolist(), read.dtypes, strict=True):
        notation = record_of(table, name).notation
        if dtype.kind not in "biuf":
            notation = Notation(numeric=False, missing=notation.missing)
        elif kinds[name] == "m":
            notation = replace(notation, unit="days")
        elif kinds[name] == "O":
            column = table[name].mask(coded_missing(table[name], notation.missing))
            notation = replace(written_in(Cells(column)), missing=notation.missing)
        if notation.numeric and not notation.unit and (unit := unit_in_name(name)):
            notation = replace(notation, unit=unit)
        found[name] = notation
    return found
