"""Tables and paragraphs of plain text that fit the screen, and strict JSON."""

import json
import math
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesel.errors import printable

GAP = "  "


def width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        min(width(), 100),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def heading(text: str, rule: str = "=") -> str:
    return f"{paragraph(text)}\n{rule * min(len(text), width())}"


def notes(texts: Iterable[str]) -> str:
    return "\n".join(paragraph(f"- {text}", "  ") for text in dict.fromkeys(texts))


def number(value: Any, digits: int = 3) -> str:
    if pd.isna(value):
        return "-"
    if abs(value) >= 1e6:
        return f"{value:.2e}"
    text = f"{value:.{min(digits, 1) if abs(value) >= 1000 else digits}f}"
    return text if float(text) else text.lstrip("-")


def significant(value: Any) -> str:
    """For coefficients, whose units may make them tiny."""
    return f"{value:.2e}" if 0 < abs(value) < 0.005 else number(value)


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)


def interval(row: Any, digits: int = 3) -> str:
    """A row's `estimate`, with its `lower` and `upper` if it has them."""
    estimate, lower, upper = (number(row[key], digits) for key in ("estimate", "lower", "upper"))
    return estimate if lower == upper == "-" else f"{estimate} ({lower}, {upper})"


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if isinstance(value, float | np.floating):
        return number(value)
    return "" if pd.isna(value) else str(value)


def _column(name: object, values: pd.Series) -> list[str]:
    show = p_value if str(name).endswith("p_value") and values.dtype.kind == "f" else _cell
    cells = [printable(cell) for cell in (str(name), *map(show, values.tolist()))]
    is_text = any(cell[:1] not in "-<0123456789" for cell in cells[1:])
    pad = str.ljust if is_text or values.name == "term" else str.rjust
    longest = max(map(len, cells))
    return [pad(cell, longest) for cell in cells]


def table(frame: pd.DataFrame, keys: int = 1) -> str:
    """Nothing is cut short. Columns that do not fit go below, after the first `keys` again."""
    columns = [_column(name, values) for name, values in frame.items()]
    blocks = [columns[:keys]]
    for column in columns[keys:]:
        if len(blocks[-1]) > keys and len(GAP.join(c[0] for c in [*blocks[-1], column])) > width():
            blocks.append(columns[:keys])
        blocks[-1].append(column)
    return "\n\n".join(
        "\n".join(GAP.join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
    )


def aligned(rows: Iterable[Sequence[object]]) -> str:
    """Rows as columns of plain text, never cut short."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def as_json(document: Any) -> str:
    """A table becomes a list of rows. What is missing or infinite becomes null."""
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return (
        None if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)) else value
    )
