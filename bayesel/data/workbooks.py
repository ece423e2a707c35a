"""A workbook's sheet as a grid of text cells."""

from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from bayesel.data.files import Grid
from bayesel.data.labels import find_name
from bayesel.data.limits import require_columns
from bayesel.data.xlsx import is_open_document, markup_of
from bayesel.errors import DataError, listed


def workbook_grid(path: Path, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    merges = not is_open_document(path)
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:

        @cache
        def opened(name: str) -> tuple[Any, Any]:
            return markup_of(path, name), book.get_sheet_by_name(name, load_merged_cells=merges)

        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if not sheets:
            raise DataError(f"{path} holds only charts.")
        if sheet is None:
            shown = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
            sheet = _only_table({name: opened(name)[1].width for name in shown}, path)
        name = _named(sheets[0].name if sheet is None else sheet, book.sheet_names)
        if name not in [one.name for one in sheets]:
            raise DataError(f"sheet: {name!r} is a chart, and holds no table.")
        (percent, uncalculated), page = opened(name)
        require_columns(page.width, str(path))
        rows: list[list[Any]] = page.to_python(skip_empty_area=False, preserve_errors=True)
        # A cell merged down over several rows holds for each of them.
        for (top, left), (bottom, _) in (merges and page.merged_cell_ranges) or ():
            for row in rows[top + 1 : bottom + 1]:
                if left < len(row):
                    row[left] = rows[top][left]
    texts = {
        number: [None if cell == "" else _cell_text(cell) for cell in row]
        for number, row in enumerate(rows, 1)
        if row.count("") < len(row)
    }
    cells = pd.DataFrame(list(texts.values()), list(texts), dtype=str)
    return Grid(cells, percent=percent, uncalculated=uncalculated)


def _only_table(widths: dict[str, int], path: Path) -> str | None:
    # A sheet of one column, beside a wider one, holds notes.
    least = 2 if max(widths.values(), default=0) > 1 else 1
    filled = [name for name, width in widths.items() if width >= least]
    if len(filled) > 1:
        raise DataError(
            f"{path} has the sheets {listed(filled)}. Choose one with sheet=.", options=["sheet"]
        )
    return next(iter(filled), None)


def _named(sheet: str | int, names: list[str]) -> str:
    numbered = {str(at): name for at, name in enumerate(names, 1)}
    meant = sheet if str(sheet) in names else numbered.get(str(sheet), sheet)
    return find_name(meant, names, "sheet")


def _cell_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        return f"{text}0" if text[-4:-3] == "." else text  # 1.2340 cannot be taken for a thousand
    return str(getattr(cell, "value", cell))
