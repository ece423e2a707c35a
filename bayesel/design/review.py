"""What a model makes of new rows: what it refuses, what it marks, and what it has to assume."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayesel.data.conforming import select_columns
from bayesel.design.encoder import Encoder
from bayesel.design.expressions import numbers_of
from bayesel.design.limits import Limits
from bayesel.design.terms import GAP, UNSEEN, Factor, Spline, Term, Transform
from bayesel.errors import BayeselWarning, DataError, counted, listed
from bayesel.runtime import Array

MOST_COLUMNS_NAMED = 5


@dataclass(frozen=True, eq=False)
class Finding:
    """Something true of one input in some rows. `words` says it for the row at a position."""

    column: str
    rows: Array
    words: Callable[[int], str]

    def first(self, labels: pd.Index) -> str:
        row, others = int(self.rows[0]), len(self.rows) - 1
        more = f" (and {counted(others, 'other row')})" if others else ""
        return f"Column {self.column!r}, row {labels[row]}{more}: {self.words(row)}."


def _found(column: str, where: Array, words: Callable[[int], str]) -> list[Finding]:
    return [Finding(column, np.flatnonzero(where), words)] if where.any() else []


def _of_numbers(encoder: Encoder, table: pd.DataFrame) -> tuple[list[Finding], list[Finding]]:
    """The refusals and the marks."""
    refused, marked, columns = [], [], dict(table.items())
    for limits in encoder.limits:
        values = numbers_of(columns[limits.name])
        if (outside := limits.is_outside(values)).any():
            wild = limits.is_wild(values)
            refused += _found(limits.name, wild, partial(_wild, limits, values))
            marked += _found(limits.name, outside & ~wild, partial(_unusual, limits, values))
    return refused, marked


def _wild(limits: Limits, values: Array, row: int) -> str:
    return (
        f"{values[row]:g} is far from the training values, which were {limits.describe()}. "
        "Check its unit, or leave it empty if it is unknown"
    )


def _unusual(limits: Limits, values: Array, row: int) -> str:
    return f"{values[row]:g} is outside the training values, which were {limits.describe()}"


def _of_factors(encoder: Encoder, table: pd.DataFrame) -> Iterator[Finding]:
    for factor in encoder.factors if encoder.imputer is None else encoder.imputer.factors:
        column = table[factor.name]
        codes = factor.look_up(column, fills=encoder.imputer is not None)
        yield from _found(factor.name, codes == UNSEEN, partial(factor.why_unseen, column))
        if factor.required:
            yield from _found(factor.name, codes == GAP, partial(_empty, factor))


def _empty(factor: Factor, row: int) -> str:
    return f"the level is missing, as it never was in training. Give one of {listed(factor.levels)}"


def _assumptions(encoder: Encoder, table: pd.DataFrame) -> Iterator[Finding]:
    columns = dict(table.items())
    filled = encoder.fill(encoder.observe(columns, len(table)))
    for name, part in encoder.parts.items():
        if part.columns:
            words = partial(_assumed, part, filled[:, encoder.spans[name]])
            yield from _found(name, part.gaps(columns), words)


def _assumed(part: Term, filled: Array, row: int) -> str:
    values = filled[row, : part.crossed]
    if isinstance(part, Factor):
        shares = zip(part.levels, [max(1 - values.sum(), 0), *values], strict=True)
        taken = ", ".join(f"{level} {share:.0%}" for level, share in shares if share >= 0.005)
    elif isinstance(part, Spline) or not part.crossed:
        taken = "typical of such patients"
    else:
        taken = np.format_float_positional(values[0], 3, fractional=False, trim="-")
    flagged = part.crossed < len(part.columns)
    return f"unknown, and taken as {taken}" + (" and as not measured" if flagged else "")


def encode_new_rows(encoder: Encoder, data: object, assumptions: bool = False) -> Array:
    """The matrix of rows that can be scored. It warns of marks and, if asked, of assumptions."""
    table = select_columns(data, encoder.sources)
    refused, marked = _of_numbers(encoder, table)
    refused += _of_factors(encoder, table)
    if refused:
        raise DataError(refused[0].first(table.index))
    _warn(marked, table.index)
    if assumptions:
        _warn(list(_assumptions(encoder, table)), table.index)
    return encoder.encode(dict(table.items()), len(table))


def _warn(findings: list[Finding], labels: pd.Index) -> None:
    sentences = [finding.first(labels) for finding in findings[:MOST_COLUMNS_NAMED]]
    if rest := findings[MOST_COLUMNS_NAMED:]:
        sentences.append(f"So too for {listed(finding.column for finding in rest)}.")
    if sentences:
        warnings.warn(" ".join(sentences), BayeselWarning, stacklevel=5)


def review(
    encoder: Encoder,
    data: object,
    inputs: list[str],
    read_others: Callable[[pd.DataFrame], object] = len,
) -> pd.DataFrame:
    """For each row, why it is `refused`, and otherwise what is `marked` and what is `assumed`.

    Each is "" if there is nothing to say. `read_others` reads the `inputs` that are not terms.
    """
    table = select_columns(data, inputs)
    said = {name: np.full(len(table), "", object) for name in ("refused", "marked", "assumed")}

    def note(name: str, rows: Array, findings: Iterable[Finding]) -> None:
        for finding in findings:
            for row in finding.rows.tolist():
                sentence = f"{finding.column}: {finding.words(row)}."
                said[name][rows[row]] = f"{said[name][rows[row]]} {sentence}".lstrip()

    def readable(read: Callable[[pd.DataFrame], object], by: Sequence[str] = ()) -> Array:
        rows = np.flatnonzero(said["refused"] == "")
        said["refused"][rows] = _reasons(read, table.iloc[rows], by)
        return np.flatnonzero(said["refused"] == "")

    rows = readable(partial(_of_numbers, encoder))
    some = table.iloc[rows]
    note("refused", rows, [*_of_numbers(encoder, some)[0], *_of_factors(encoder, some)])
    for part in encoder.parts.values():
        if isinstance(part, Transform):
            readable(part.observe, part.sources)
    if others := [name for name in inputs if name not in encoder.sources]:
        readable(read_others, others)
    rows = readable(lambda some: (encoder.transform(some), read_others(some)))
    note("marked", rows, _of_numbers(encoder, table.iloc[rows])[1])
    note("assumed", rows, _assumptions(encoder, table.iloc[rows]))
    return pd.DataFrame(said, table.index)


def _reasons(
    read: Callable[[pd.DataFrame], object], table: pd.DataFrame, by: Sequence[str]
) -> Array:
    """Why each row cannot be read, or "". Rows that agree in the columns `by` are read as one,
    since a column may hold thousands of zeros and each failure is slow to find.
    """
    kinds = np.arange(len(table))
    if by:
        kinds = table.groupby(list(by), dropna=False, observed=True).ngroup().to_numpy()
    _, firsts, copies = np.unique(kinds, return_index=True, return_inverse=True)
    reasons = np.full(len(table), "", object)
    for row, reason in _failures(read, table, firsts):
        reasons[row] = reason.replace(f", row {table.index[row]}:", ":", 1)
    return reasons[firsts[copies]]


def _failures(
    read: Callable[[pd.DataFrame], object], table: pd.DataFrame, rows: Array
) -> Iterator[tuple[int, str]]:
    """The rows that cannot be read, found by halving, each with the reader's own reason."""
    try:
        read(table.iloc[rows])
    except DataError as error:
        if len(rows) == 1:
            yield int(rows[0]), str(error)
        elif len(rows):
            for half in np.array_split(rows, 2):
                yield from _failures(read, table, half)
