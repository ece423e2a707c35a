"""How large an input may be. Each limit lies well above what clinical studies bring."""

from bayesel.errors import DataError

MOST_BYTES = 2_000_000_000
MOST_WORKBOOK_BYTES = 200_000_000  # a workbook is compressed about tenfold
MOST_EMPTY_CELLS = 5_000_000  # a sheet is held in memory up to its farthest cell
MOST_COLUMNS = 20_000
MOST_LEVELS = 500


def require_columns(count: int, what: str = "The table") -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"{what} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Patients belong "
            "in rows, and what was measured in columns."
        )
