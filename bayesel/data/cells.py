"""A column of typed text. Each distinct cell is read once, so the cost follows the levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.labels import BANDS, is_missing, label_key, label_text, natural_order, tidy
from bayesel.data.numerals import Kind, read_numeral
from bayesel.errors import DataError, counted

# The name of a Categorical's categories when they were only found, and nobody chose their order.
FOUND = "found"
FEW_CODES = 10
LARGEST_CODE = 20
_PLAIN = r" *-?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]{1,2})? *"


@dataclass(frozen=True)
class Marks:
    """Whether the comma in 1,234 and the point in 1.234 are decimal marks. None if unknown.

    With `by_column`, a column's other cells decide where they can. A DataFrame is read without
    it, as a single new row would otherwise differ from the same row in training.
    """

    comma: bool | None = False
    point: bool | None = True
    by_column: bool = False


class Cells:
    def __init__(self, column: pd.Series, marks: Marks | None = None) -> None:
        self.column, self.marks = column, marks or Marks()
        self.declared = False
        if isinstance(column.dtype, pd.CategoricalDtype):
            self.declared = bool(column.dtype.ordered) or column.dtype.categories.name != FOUND
            codes, categories = column.array.codes.astype(np.intp), column.dtype.categories
            used = np.bincount(codes + 1, minlength=len(categories) + 1)[1:] > 0
            self.codes = np.append(np.cumsum(used) - 1, -1)[codes]
            self.values = categories.array[used]
        else:
            try:
                self.codes, self.values = column.array.factorize()
            except TypeError:
                raise DataError(f"Column {column.name!r} holds lists, not single values.") from None

    @cached_property
    def texts(self) -> list[str]:
        return [label_text(value) for value in self.values.tolist()]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def numerals(self) -> dict[str, np.ndarray]:
        """The fields of `Numeral`, each as an array over the distinct cells."""
        size = len(self.values)
        kind, side = np.full(size, Kind.NUMBER), np.zeros(size, np.int8)
        point, comma, unit = np.empty(size), np.empty(size), np.full(size, "", object)
        plain = np.zeros(size, bool)
        if size > 50 and isinstance(self.values.dtype, pd.StringDtype):
            plain = pd.Series(self.values).str.fullmatch(_PLAIN).to_numpy(bool)
            point[plain], comma[plain] = _plain_values(pd.Series(self.values[plain]).str.strip())
        others = np.flatnonzero(~plain)
        for at, cell in zip(others, self.values[others].tolist(), strict=True):
            # Not label_text, which drops the zeros of 1.000: they may make it a thousand.
            numeral = read_numeral(tidy(cell) if isinstance(cell, str) else label_text(cell))
            kind[at], point[at], comma[at], side[at], unit[at] = numeral
        return {"kind": kind, "point": point, "comma": comma, "side": side, "unit": unit}

    @cached_property
    def rows_of(self) -> np.ndarray:
        """How many rows hold each `Kind` of cell."""
        return np.bincount(self.numerals["kind"], self.counts, len(Kind)).astype(int)

    @property
    def is_truth(self) -> bool:
        """True and False. Yes and no are labels."""
        if not 0 < self.rows_of[Kind.TRUTH] == self.rows_of[1:].sum():
            return False
        return {text.casefold() for text in self.texts if not is_missing(text)} <= {"true", "false"}

    @property
    def is_numeric(self) -> bool:
        """Whether these are measurements, even if some cells cannot be read, or else labels."""
        rows, kind = self.rows_of, self.numerals["kind"]
        words = rows[Kind.TEXT] + rows[Kind.TRUTH]
        if not rows[Kind.NUMBER]:  # "<65" and "10 mg" are labels, unless there is a range of them
            return not words and int((kind == Kind.MEASURE).sum()) > 2
        if not words:
            return True
        values = np.fmin(self.numerals["point"], self.numerals["comma"])[kind == Kind.NUMBER]
        if len(values) > FEW_CODES:
            return len(values) > int((kind == Kind.TEXT).sum())
        are_codes = (values % 1 == 0).all() and np.abs(values).max() <= LARGEST_CODE
        return not are_codes and len(values) > 1 and rows[Kind.NUMBER] > words

    def numbers(self) -> np.ndarray:
        kind, unit = self.numerals["kind"], self.numerals["unit"]
        self.refuse(kind == Kind.INFINITE, "is not a finite number. Correct or empty the cell")
        advice = (
            "Correct it, or declare it missing (--missing), or declare the column a factor "
            "(--categorical) or drop it (--drop)"
        )
        words = kind == Kind.TEXT
        if not np.isin(self.numerals["point"][kind == Kind.NUMBER], (0, 1)).all():
            words |= kind == Kind.TRUTH
        self.refuse(words, f"is not a number. {advice}")
        if (unit != "").any():
            stated = (kind == Kind.NUMBER) | (unit != "")
            usual = pd.Series(self.counts[stated]).groupby(unit[stated]).sum().idxmax()
            found = f"are in {usual}" if usual else "have no unit"
            self.refuse(stated & (unit != usual), f"differs from the others, which {found}")
        return self.per_row(self._values(), np.nan)

    def _values(self) -> np.ndarray:
        point, comma = self.numerals["point"], self.numerals["comma"]
        only_point, only_comma = (
            ~np.isnan(point) & np.isnan(comma),
            np.isnan(point) & ~np.isnan(comma),
        )
        values = np.where(only_comma, comma, point)
        own = (bool(only_comma.any()), bool(only_point.any()))
        marks = self.marks
        if own[0] and (own[1] or not marks.by_column):
            marks = Marks(None, None)
        elif any(own) and marks.by_column:
            marks = Marks(*own)
        with_comma, with_point = np.abs(comma) < np.abs(point), np.abs(point) < np.abs(comma)
        for unclear, is_decimal in ((with_comma, marks.comma), (with_point, marks.point)):
            if is_decimal is None:
                self.refuse(
                    unclear,
                    "may have a decimal mark or a thousands separator. Name the file's decimal "
                    "mark with --decimal, or with read_table(decimal=)",
                )
        return np.where(
            (with_comma & bool(marks.comma)) | (with_point & (not marks.point)), comma, values
        )

    def number_notes(self) -> list[str]:
        """What reading these cells as numbers has changed."""
        rules = {
            Kind.LIMIT: "read as the limit itself",
            Kind.MEASURE: "read without the unit",
            Kind.GAP: "read as missing",
            Kind.BROKEN: "read as missing",
        }
        return [
            f"Column {self.column.name!r}: {counted(self.rows_of[kind], 'cell')} such as "
            f"{label_text(self.values[np.argmax(self.numerals['kind'] == kind)])!r} {rule}."
            for kind, rule in rules.items()
            if self.rows_of[kind]
        ]

    def factor(self) -> pd.Categorical:
        """Each level under its commonest spelling, and ordered only if its order was chosen."""
        keys = [None if is_missing(text) else label_key(text) for text in self.texts]
        names = {key: text for key, text in zip(keys, self.texts, strict=True) if key is not None}
        if len(names) < len(keys):
            for at in np.argsort(-self.counts, kind="stable")[::-1]:
                if (key := keys[at]) is not None:
                    names[key] = self.texts[at]
        order = list(names)
        banded = not self.declared and BANDS[0] in names and set(names) <= set(BANDS)
        if banded:
            order.sort(key=BANDS.index)
        elif not self.declared:
            order.sort(key=lambda key: natural_order(names[key]))
        position = {key: index for index, key in enumerate(order)}
        codes = self.per_row(np.array([position.get(key or "", -1) for key in keys], int), -1)
        ordered = self.declared or banded
        levels = pd.Index([names[key] for key in order], dtype=str, name=None if ordered else FOUND)
        dtype = pd.CategoricalDtype(levels, ordered)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

    def per_row(self, distinct: np.ndarray, missing: object) -> np.ndarray:
        return np.append(distinct, np.array([missing], distinct.dtype))[self.codes]

    def refuse(self, distinct: np.ndarray, problem: str) -> None:
        if distinct.any():
            refuse_cells(self.column, self.per_row(distinct, False), problem)


def _plain_values(digits: pd.Series) -> list[np.ndarray]:
    """What `read_numeral` gives as `point` and `comma`, for many plain numbers at once."""
    value = digits.str.replace(",", ".", regex=False).astype("float64[pyarrow]").to_numpy(float)
    grouped = digits.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}")
    otherwise = np.where(grouped, np.round(value * 1000), np.nan)
    return [np.where(digits.str.contains(mark, regex=False), otherwise, value) for mark in ",."]


def refuse_cells(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    """Name the first of the `bad` rows, if there is one."""
    if bad.any():
        row, count = int(np.argmax(bad)), int(bad.sum())
        others = f" The column has {count} such cells." if count > 1 else ""
        raise DataError(
            f"Column {column.name!r}, row {column.index[row]}: "
            f"{str(column.iloc[row]).strip()[:60]!r} {problem}.{others}"
        )


def refuse_rows(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    """As `refuse_cells`, for a `problem` that is a sentence about the row."""
    if bad.any():
        row = int(np.argmax(bad))
        value = "" if pd.isna(column.iloc[row]) else f" ({column.iloc[row]})"
        others = f" So it is in {bad.sum() - 1} more rows." if bad.sum() > 1 else ""
        raise DataError(
            f"Column {column.name!r}, row {column.index[row]}: {problem}{value}.{others}"
        )
