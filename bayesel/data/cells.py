"""A column of typed text. Each distinct cell is read once, so the cost follows the levels."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesel.data.findings import refuse_cells
from bayesel.data.floats import is_narrow, widened
from bayesel.data.labels import BANDS, is_missing, label_key, label_text, natural_order, tidy
from bayesel.data.numerals import Kind, is_gap, read_numeral
from bayesel.data.roles import may_be_patients
from bayesel.data.spellings import look_alikes, merged
from bayesel.data.units import unit_as_typed, unit_key
from bayesel.errors import Message, counted, listed

MANY_CELLS = 20  # from here on, reading them all at once is quicker
FEW_CODES = 10
LARGEST_CODE = 20
SHORT_SCALE = 5  # more numbers than this are a score, and a word among them is no further level
RARE_WORDS = 0.1
NOT_FINITE = "is not a finite number. Correct or empty the cell"
_ABOUT_WORDS = Message(
    "Correct it, or declare it missing, or declare the column categorical, or drop it",
    options=["missing", "categorical", "drop"],
)
_UNCLEAR_MARK = Message(
    "may have a decimal mark or a thousands separator. Name the file's decimal mark with decimal=",
    options=["decimal"],
)
_LEVEL = re.compile(r"\d|^(?:other|mixed|[tnmg]?x)$", re.IGNORECASE)
_WRITTEN_FLOAT = re.compile(r"-?\d+[.,]0")
_WRITTEN_CODE = re.compile(r"\d+\.\d+0")
_PLAIN = r"^ *-?[0-9]{1,15}(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,2})? *$"
_GROUPED = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


Fault = tuple[np.ndarray, str]
"""Which cells cannot be read, and why."""


@dataclass(frozen=True)
class Marks:
    """Whether the comma in 1,234 and the point in 1.234 are decimal marks. None if unknown.

    With `by_column`, a column's other cells decide where they can. A DataFrame is read without
    it, as a single new row would otherwise differ from the same row in training. They are
    `proved` if the user or the file's other numbers gave them.
    """

    comma: bool | None = False
    point: bool | None = True
    by_column: bool = False
    proved: bool = False


class FoundLevels(pd.CategoricalDtype):
    """The type of a factor whose levels were only found, so that nobody chose their order.

    In a plain Categorical the user did, and its first category is the reference level.
    """

    def update_dtype(self, dtype: object) -> pd.CategoricalDtype:
        """What `astype` makes of it. `astype("category")` chooses no order either."""
        plain = pd.CategoricalDtype(self.categories).update_dtype(dtype)
        return self if plain.categories is self.categories and not plain.ordered else plain


class Cells:
    """`is_factor` says that the labels are final, and `declared` that their order is too."""

    def __init__(self, column: pd.Series, marks: Marks | None = None) -> None:
        self.column, self.marks = column, marks or Marks()
        self.declared = False
        self.is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        if self.is_factor:
            self.declared = bool(column.dtype.ordered) or not isinstance(column.dtype, FoundLevels)
            codes, categories = column.array.codes.astype(np.intp), column.dtype.categories
            used = np.bincount(codes + 1, minlength=len(categories) + 1)[1:] > 0
            self.codes = np.append(np.cumsum(used) - 1, -1)[codes]
            self.values = categories.array[used]
        else:
            try:
                self.codes, self.values = column.array.factorize()
            except TypeError:
                lists = ~column.map(pd.api.types.is_hashable).to_numpy(bool)
                refuse_cells(column, lists, "is a list. Cells hold single values, not lists")
                raise
        if is_narrow(self.values):
            self.values = pd.array(widened(self.values.to_numpy(np.float32)), float)

    @cached_property
    def _listed(self) -> list[object]:
        return self.values.tolist()

    def distinct(self, places: np.ndarray) -> list[object]:
        """The distinct cells at these rising positions."""
        return self._listed if len(places) == len(self.values) else self.values[places].tolist()

    @cached_property
    def texts(self) -> list[str]:
        return [label_text(value) for value in self._listed]

    @cached_property
    def labels(self) -> list[str]:
        """As `texts`, but text keeps its zeros: 250.0 and 250.00 are two diagnoses."""
        return [tidy(cell) if isinstance(cell, str) else label_text(cell) for cell in self._listed]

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
        if size > MANY_CELLS and isinstance(self.values.dtype, pd.StringDtype):
            texts = pa.array(self.values)
            is_plain = pc.match_substring_regex(texts, _PLAIN)
            plain = np.asarray(is_plain)
            point[plain], comma[plain] = _plain_values(texts.filter(is_plain))
        others = np.flatnonzero(~plain)
        for at, cell in zip(others, self.distinct(others), strict=True):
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
        if are_codes:
            # A stage 3a is a level beside 1 and 2, but a stray "nd" does not make a score one.
            texts = (self.texts[at] for at in np.flatnonzero(kind >= Kind.TRUTH))
            stray = len(values) > SHORT_SCALE or words <= RARE_WORDS * rows[1:].sum()
            if not stray or all(map(_LEVEL.search, texts)):
                return False
        return len(values) > 1 and rows[Kind.NUMBER] > words

    @property
    def is_quoted(self) -> bool:
        """Whether these are plain numbers that someone made text, as `astype(str)` does."""
        only_numbers = 0 < self.rows_of[Kind.NUMBER] == self.rows_of[1:].sum()
        return only_numbers and pd.api.types.infer_dtype(self.values) == "string"

    @property
    def is_coded(self) -> bool:
        """Whether `is_quoted` numbers are few enough to be the levels that text stands for."""
        if not self.is_quoted:
            return False
        values = self.numerals["point"][self.numerals["kind"] == Kind.NUMBER]
        if len(values) > LARGEST_CODE or np.isnan(values).any():
            return False
        small = (values % 1 == 0).all() and np.abs(values).max() <= LARGEST_CODE
        return bool(small or 2 * len(values) <= self.rows_of[Kind.NUMBER])

    def numbers(self) -> np.ndarray:
        values, faults = self.distinct_numbers(_ABOUT_WORDS)
        for bad, problem in faults:
            self.refuse(bad, problem)
        kind, unit = self.numerals["kind"], self.numerals["unit"]
        if (unit != "").any():
            keys = {one: unit_key(one) for one in set(unit)}
            unit = np.array([keys[one] for one in unit], object)
            stated = (kind == Kind.NUMBER) | (unit != "")
            usual = self._commonest(unit, stated)
            found = f"are in {self.unit}" if usual else "have no unit"
            self.refuse(stated & (unit != usual), f"differs from the others, which {found}")
        return self.per_row(values, np.nan)

    @property
    def unit(self) -> str:
        """The commonest unit in the cells, as it was typed."""
        unit = self.numerals["unit"]
        if not (stated := unit != "").any():
            return ""
        usual = self._commonest(unit, stated)
        return unit_as_typed(str(self.values[np.argmax(unit == usual)]), usual)

    def _commonest(self, units: np.ndarray, among: np.ndarray) -> str:
        return pd.Series(self.counts[among]).groupby(units[among]).sum().idxmax()

    def distinct_numbers(self, advice: str) -> tuple[np.ndarray, list[Fault]]:
        """Each distinct cell's value whatever its unit, and the cells that have none.

        `advice` says what to do about a word.
        """
        kind, point, comma = (self.numerals[key] for key in ("kind", "point", "comma"))
        words = kind == Kind.TEXT
        if not np.isin(point[kind == Kind.NUMBER], (0, 1)).all():
            words |= kind == Kind.TRUTH
        faults = [(kind == Kind.INFINITE, NOT_FINITE), (words, "is not a number. " + advice)]
        marks, (with_comma, with_point) = self._own_marks, self._unclear
        for unclear, is_decimal in ((with_comma, marks.comma), (with_point, marks.point)):
            if is_decimal is None:
                faults.append((unclear, _UNCLEAR_MARK))
        by_comma = (with_comma & bool(marks.comma)) | (with_point & (not marks.point))
        return np.where(by_comma | np.isnan(point), comma, point), faults

    @cached_property
    def _unclear(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells like 1,234, and those like 1.234."""
        point, comma = np.abs(self.numerals["point"]), np.abs(self.numerals["comma"])
        return comma < point, point < comma

    @cached_property
    def _proofs(self) -> tuple[bool, bool]:
        """Whether some cell can only have a decimal comma, and some only a decimal point."""
        point, comma = np.isnan(self.numerals["point"]), np.isnan(self.numerals["comma"])
        return bool((point & ~comma).any()), bool((comma & ~point).any())

    @property
    def _own_marks(self) -> Marks:
        comma, point = self._proofs
        if comma and (point or not self.marks.by_column):
            return Marks(None, None)
        if (comma or point) and self.marks.by_column:
            return Marks(comma, point, True, True)
        return self.marks

    @property
    def marks_are_guessed(self) -> bool:
        return not self._own_marks.proved and any(cells.any() for cells in self._unclear)

    def marks_shown(self) -> tuple[str, str]:
        """The decimal mark and the thousands separator that these numbers were read with."""
        marks, decimal, thousands = self._own_marks, "", ""
        readings = zip(",.", self._proofs, self._unclear, (marks.comma, marks.point), strict=True)
        for mark, proved, unclear, is_decimal in readings:
            if proved or (unclear.any() and is_decimal):
                decimal = mark
            elif unclear.any():
                thousands = mark
        return decimal, thousands

    def number_notes(self, but: Kind | None = None) -> list[str]:
        """What reading these cells as numbers has changed."""
        rules = {
            Kind.LIMIT: "read as the limit itself",
            Kind.MEASURE: "read without the unit",
            Kind.GAP: "read as missing",
            Kind.BROKEN: "read as missing",
        }
        return [
            self.note(self.numerals["kind"] == kind, rule)
            for kind, rule in rules.items()
            if self.rows_of[kind] and kind != but
        ]

    def note(self, distinct: np.ndarray, fate: str) -> Message:
        """How many rows hold these distinct cells, an example, and what became of them."""
        cells = f"Column {self.column.name!r}: {counted(self.counts[distinct].sum(), 'cell')}"
        example = label_text(self.values[np.argmax(distinct)])
        return Message(f"{cells} such as {example!r} {fate}.", anonymous=f"{cells} {fate}.")

    def _levels(self, merge: bool) -> list[str | None]:
        """The level of each distinct cell, or None if it is missing."""
        if self.is_factor:
            return _as_whole([label or None for label in self.labels], rename=False)
        labels = _as_whole([None if is_missing(label) else label for label in self.labels])
        if not merge:
            return labels
        rows: Counter[str] = Counter()
        for label, count in zip(labels, self.counts.tolist(), strict=True):
            if label:
                rows[label] += count
        level = dict(zip(rows, merged(list(rows), list(rows.values())), strict=True))
        return [label and level[label] for label in labels]

    @cached_property
    def levels(self) -> list[str | None]:
        return self._levels(merge=True)

    def factor(self, merge: bool = True) -> pd.Categorical:
        """Ordered only if its order was chosen. With `merge`, the spellings of a level are one."""
        levels = self.levels if merge else self._levels(merge=False)
        order = [level for level in dict.fromkeys(levels) if level]
        keys = [label_key(level) for level in order[: len(BANDS) + 1]]
        banded = not self.declared and BANDS[0] in keys and set(keys) <= set(BANDS)
        if banded:
            order.sort(key=lambda level: BANDS.index(label_key(level)))
        elif not self.declared:
            order.sort(key=natural_order)
        position = {level: index for index, level in enumerate(order)}
        codes = self.per_row(np.array([position.get(one or "", -1) for one in levels], int), -1)
        dtype = _factor_type(tuple(order), self.declared or banded)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

    def factor_notes(self) -> list[str]:
        """The spellings that `factor` merges, and the look-alikes that it keeps apart."""
        name, notes = self.column.name, []
        shared = Counter(filter(None, self.levels))
        changed = {
            at: f"{str(self.values[at])!r} as {level!r}"
            for at, level in enumerate(self.levels)
            if level and shared[level] > 1 and str(self.values[at]) != level
        }
        if changed:
            cells = counted(int(self.counts[list(changed)].sum()), "cell")
            shown = ", ".join(list(changed.values())[:6]) + (", ..." if len(changed) > 6 else "")
            notes.append(f"Column {name!r}: {cells} read under another spelling: {shown}.")
        if alike := look_alikes(list(shared)):
            notes.append(
                f"Column {name!r}: {listed(alike[0])} look alike, but are kept as separate levels. "
                "If they mean the same, spell them the same."
            )
        if may_be_patients(str(name), len(shared), len(self.codes)):
            anonymous = f"Column {name!r} has labels that differ only in their spelling."
            return [Message(note, anonymous=anonymous) for note in notes]
        return notes

    @property
    def unanswered(self) -> np.ndarray:
        """The distinct cells that give no answer, such as "unknown". Beside "+", "-" is one."""
        answers = {"-"} if any(text.startswith("+") for text in self.texts) else set()
        gaps = [is_missing(text) or (is_gap(text) and text not in answers) for text in self.texts]
        return np.array(gaps, bool)

    def per_row(self, distinct: np.ndarray, missing: object) -> np.ndarray:
        return np.append(distinct, np.array([missing], distinct.dtype))[self.codes]

    def refuse(self, distinct: np.ndarray, problem: str) -> None:
        if distinct.any():
            refuse_cells(self.column, self.per_row(distinct, False), problem)


@lru_cache(maxsize=64)  # columns often share their levels, and pandas is slow to check them
def _factor_type(levels: tuple[str, ...], ordered: bool) -> pd.CategoricalDtype:
    names = pd.Index(list(levels), dtype=str)
    return pd.CategoricalDtype(names, True) if ordered else FoundLevels(names)


def _as_whole(labels: list[str | None], rename: bool = True) -> list[str | None]:
    """1.0 is the level 1, as codes with a gap among them are exported so.

    Without a 1 beside it, it is only renamed if asked, and if no label has other decimals. Beside
    diagnoses such as 250.00, every zero counts.
    """
    present = set(filter(None, labels))
    if any(map(_WRITTEN_CODE.fullmatch, present)):
        return labels
    floats = set(filter(_WRITTEN_FLOAT.fullmatch, present))
    rename = rename and not any(re.search(r"[.,]\d", label) for label in present - floats)
    whole = {label: label[:-2] for label in floats if rename or label[:-2] in present}
    return [label and whole.get(label, label) for label in labels]


def coded_missing(column: pd.Series, codes: Collection[object]) -> np.ndarray:
    """The rows that hold one of these codes for a missing value."""
    if not codes:
        return np.zeros(len(column), bool)
    keys = {label_key(code) for code in codes}
    if column.dtype in (np.float64, np.int64):
        numbers = pd.to_numeric(list(keys), errors="coerce").astype(float)
        return np.isin(column.to_numpy(), numbers)
    cells = Cells(column)
    return cells.per_row(np.array([label_key(text) in keys for text in cells.texts], bool), False)


def _plain_values(texts: pa.Array) -> list[np.ndarray]:
    """What `read_numeral` gives as `point` and `comma`, for many plain numbers at once."""
    digits = pc.ascii_trim_whitespace(texts)
    value = np.asarray(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    grouped = np.asarray(pc.match_substring_regex(digits, _GROUPED))
    otherwise = np.where(grouped, np.round(value * 1000), np.nan)
    return [np.where(pc.match_substring(digits, mark), otherwise, value) for mark in ",."]
