"""What is wrong in some rows of a column, as an error for the first and as a reason for each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel.errors import DataError, Message


@dataclass(frozen=True, eq=False)
class Finding:
    """Something that holds in the rows `where`.

    `words` says it for the row at a position, and `anonymous` without any patient's value.
    `options` are the arguments that would settle it.
    """

    columns: tuple[str, ...]
    where: np.ndarray
    words: Callable[[int], str]
    anonymous: str
    options: tuple[str, ...] = ()

    @property
    def subject(self) -> str:
        return f"Column {' and '.join(map(repr, self.columns))}"

    def message(self, labels: pd.Index) -> Message:
        """It names the first row, by its label, and counts the others."""
        row, count = int(np.argmax(self.where)), int(self.where.sum())
        others = f" The column has {count:,} such cells." if count > 1 else ""
        return Message(
            f"{self.subject}, row {labels[row]}: {self.words(row)}.{others}",
            options=self.options,
            anonymous=f"{self.subject}: {self.anonymous}.{others}",
        )

    def refuse(self, labels: pd.Index) -> None:
        if self.where.any():
            raise RowError(self, labels)


class RowError(DataError):
    """Only the rows of its `finding` are at fault, so a caller may go on without them."""

    def __init__(self, finding: Finding, labels: pd.Index) -> None:
        super().__init__(finding.message(labels))
        self.finding = finding

    def __reduce__(self) -> tuple[Any, ...]:
        return DataError, (self.message,)  # the rows stay in the process that has the table


def reasons(findings: Iterable[Finding], rows: int, brief: bool = False) -> np.ndarray:
    """All that these findings say of each row, or "". If `brief`, under the bare column's name."""
    said = np.full(rows, "", object)
    for finding in findings:
        subject = finding.columns[0] if brief else finding.subject
        for row in np.flatnonzero(finding.where).tolist():
            said[row] = f"{said[row]} {subject}: {finding.words(row)}.".lstrip()
    return said


def bad_cells(column: pd.Series, bad: np.ndarray, problem: str) -> Finding:
    """The `problem` follows the cell's text, as "is not a number" does."""

    def words(row: int) -> str:
        return f"{str(column.iloc[row]).strip()[:60]!r} {problem}"

    options = Message.of(problem).options
    return Finding((str(column.name),), bad, words, f"a cell {problem}", options)


def refuse_cells(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    bad_cells(column, bad, problem).refuse(column.index)


def refuse_rows(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    """As `refuse_cells`, for a `problem` that is a sentence about the row."""

    def words(row: int) -> str:
        return problem if pd.isna(column.iloc[row]) else f"{problem} ({column.iloc[row]})"

    options = Message.of(problem).options
    Finding((str(column.name),), bad, words, problem, options).refuse(column.index)
