"""Files whose columns have types: Parquet, Stata, SPSS and SAS."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesel.data.cells import Cells
from bayesel.data.files import STATISTICAL, Contents, ValueLabels
from bayesel.data.floats import restored, widened
from bayesel.data.labels import label_text, tidy
from bayesel.data.notation import Notation
from bayesel.data.units import unit_in_name
from bayesel.errors import DataError, Message, listed

# Each program's day zero, and its formats by what their numbers count. "clock" is a time of day.
_STATA = {"ms": "%-?t[cC].*", "D": "%-?t?d.*", "W": "%-?tw.*", "M": "%-?tm.*"}
_STATA |= {"3M": "%-?tq.*", "6M": "%-?th.*"}
_SAS = {
    "s": r"(?:DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|(?:[BE]|IS)8601D[NTXZ]|NLDATM[A-Z]*)[\d.]*",
    "D": r"(?:DATE|DAY|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DOWNAME|JULDAY|JULIAN"
    r"|MONNAME|MONTH|MONYY|QTRR?|WEEKDAT[EX]|WEEKDAY|WEEK[UVW]|WORDDAT[EX]|YEAR|YYMON"
    r"|(?:[BE]|IS)8601DA|NLDATE[A-Z]*|EURDF(?:DD|DE|MY|WDX|WKX))[\d.]*",
    "clock": r"(?:TIME|TIMEAMPM|TOD|HHMM|(?:[BE]|IS)8601TM)[\d.]*",
}
_SPSS = {"s": r"(?:[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", "clock": r"D?TIME[\d.]*"}
_CALENDARS = {"dta": ("1960-01-01", _STATA), "xport": ("1960-01-01", _SAS)}
_CALENDARS |= {"sas7bdat": _CALENDARS["xport"], "sav": ("1582-10-14", _SPSS)}
_CALENDARS |= {"por": _CALENDARS["sav"]}
_DAYS_IN = {
    "ms": 1 / 86_400_000,
    "s": 1 / 86_400,
    "D": 1,
    "W": 7.03,
    "M": 30.5,
    "3M": 92,
    "6M": 183,
}


def read_parquet(path: Path) -> Contents:
    import pyarrow.parquet

    stored = pyarrow.parquet.read_table(path)
    table = stored.to_pandas()
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if pa.types.is_decimal(column.type) and name in table:
            # Through text, as Arrow's direct cast can miss the nearest float.
            table[name] = column.cast(pa.string()).cast(pa.float64()).to_numpy()
    return Contents(_finished(table.reset_index(drop=not any(table.index.names))), labels={})


def read_statistical(path: Path, encoding: str | None) -> Contents:
    kind = STATISTICAL[path.suffix.lower()]
    notes: list[str] = []
    try:
        table, about = _read(path, kind, encoding)
    except UnicodeDecodeError:  # SAS transport files and older Stata files store no encoding
        table, about = _read(path, kind, "cp1252")
        note = "Its text is not UTF-8, and is read as Windows-1252. If not, give encoding=."
        notes.append(Message(note, options=["encoding"]))
    origin, formats = _CALENDARS[kind]
    for name in table.select_dtypes("number"):
        shown = about.original_variable_types[name] or ""
        shown = shown if kind == "dta" else shown.upper()
        step = next((step for step, form in formats.items() if re.fullmatch(form, shown)), None)
        if step:
            table[name] = _times(table[name], origin, step)
        elif formats is _SAS and 0 < (width := about.variable_storage_width[name]) < 8:
            table[name] = restored(table[name].to_numpy(float), width)
    labels = {label_text(name): own for name, own in about.variable_value_labels.items()}
    stated = {
        label_text(name): Notation(unit=unit)
        for name, text in about.column_names_to_labels.items()
        if (unit := unit_in_name(text or ""))
    }
    described = {
        label_text(name): {"label": label}
        for name, text in about.column_names_to_labels.items()
        if (label := tidy(text or ""))
    }
    return Contents(_finished(table), notes, stated, labels=labels, described=described)


def _read(path: Path, kind: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    options = {"encoding": encoding} if encoding else {}
    try:
        # Its own conversion knows few formats, and stops at one impossible date.
        return getattr(pyreadstat, f"read_{kind}")(
            path, disable_datetime_conversion=True, **options
        )
    except pyreadstat.ReadstatError as error:
        advice = Message(" Name another with encoding=, such as latin1.", options=["encoding"])
        problem = f"{path} cannot be read: {error}."
        raise DataError(problem + advice if "encod" in str(error) else problem) from None


def _finished(table: pd.DataFrame) -> pd.DataFrame:
    """With rows numbered from 1, and floats that once had four bytes as they were typed."""
    for at, dtype in enumerate(table.dtypes):
        if dtype.kind == "f":
            values = table.iloc[:, at].to_numpy(float, na_value=np.nan)
            with np.errstate(over="ignore"):
                narrow = values.astype(np.float32)
            if np.array_equal(narrow, values, equal_nan=True):
                table.isetitem(at, widened(narrow))
    return table.rename(columns=label_text).set_axis(range(1, len(table) + 1))


def _times(column: pd.Series, origin: str, step: str) -> pd.Series:
    """Dates, or text if one is impossible, so that only a use of this column can fail on it."""
    if step == "clock":
        return column.map(_clock, na_action="ignore").astype("str")
    start = np.datetime64(origin)
    years = int(origin[:4]) + column.to_numpy(float) * _DAYS_IN[step] / 365.25
    possible = (years > 1000) & (years < 10_000)
    count = np.where(possible, column, 0)
    if step == "W":  # Stata's year has 52 weeks
        year, week = np.divmod(count.astype(int), 52)
        stamps = (start.astype("M8[Y]") + year).astype("M8[D]") + 7 * week
    elif step.endswith("M"):
        stamps = start.astype("M8[M]") + count.astype(int).astype(f"m8[{step}]")
    else:
        whole, part = np.divmod(count, 1)
        stamps = start + whole.astype(int).astype(f"m8[{step}]")
        stamps = stamps + np.round(part * _DAYS_IN[step] * 86_400e6).astype("m8[us]")
    dates = pd.Series(stamps.astype("M8[us]"), column.index).where(possible)
    if (impossible := ~possible & column.notna()).any():
        return dates.astype("str").mask(impossible, column.map(label_text))
    return dates


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def labelled(table: pd.DataFrame, labels: ValueLabels) -> tuple[pd.DataFrame, list[str]]:
    """Value labels replace the codes where every code has one."""
    table = table.copy(deep=False)
    notes: list[str] = []
    for name in table.columns.intersection(list(labels)):
        has_label = table[name].dropna().isin(list(labels[name]))
        if has_label.all():
            table[name] = table[name].map(labels[name])
            cells = Cells(table[name])
            apart = cells.factor(merge=False)
            if len(set(cells.levels) - {None}) < len(apart.categories):
                table[name] = apart  # as text, labels of different codes would be merged
        elif has_label.any():
            codes = [f"{label_text(code)}={label}" for code, label in labels[name].items()]
            note = f"Column {name!r} keeps its numbers, as only some have labels: {listed(codes)}. "
            notes.append(note + Message("Declare those that mean missing.", options=["missing"]))
    return table, notes
