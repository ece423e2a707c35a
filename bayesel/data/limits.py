"""How large an input may be. Each limit lies well above what clinical studies bring."""

from collections.abc import Mapping

from bayesel.errors import DataError

MOST_BYTES = 2_000_000_000
MOST_WORKBOOK_BYTES = 200_000_000  # a workbook is compressed about tenfold
MOST_EMPTY_CELLS = 5_000_000  # a sheet is held in memory up to its farthest cell
MOST_COLUMNS = 20_000
MOST_LEVELS = 500
MOST_CELLS = (
    250_000_000  # of a design, which is dense, and of which a fit holds five copies or more
)


def require_columns(count: int, what: str = "The table") -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"{what} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Patients belong "
            "in rows, and what was measured in columns."
        )


def require_cells(rows: int, columns: Mapping[str, int]) -> None:
    """`columns` counts those of each term."""
    if rows * (total := sum(columns.values())) > MOST_CELLS:
        widest = max(columns, key=columns.__getitem__)
        advice = "Use fewer rows or predictors"
        if columns[widest] > max(total / 10, 10):
            advice += f", or merge the levels of {widest!r}, which makes {columns[widest]:,}"
        raise DataError(
            f"The terms make {total:,} columns, and {rows:,} rows of them exceed the limit of "
            f"{MOST_CELLS:,} cells, at which a fit takes 10 GB or more. {advice}."
        )
