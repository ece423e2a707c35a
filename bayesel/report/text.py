"""Tables and paragraphs as plain text that fits the screen. A user's text is never markup."""

import shutil
import textwrap
from collections.abc import Iterable
from functools import cache
from itertools import zip_longest
from typing import Any

import pandas as pd
from rich.cells import cell_len

from bayesel.errors import printable
from bayesel.report.table import Table

GAP = 2
LEAST_WRAPPED = 30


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


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def table(item: Table) -> str:
    """Nothing is cut short. Columns that do not fit go below, after the keys again."""
    shown = item.shown.map(printable).rename(columns=printable)
    widths = [max(map(cell_len, [name, *column])) + GAP for name, column in shown.items()]
    wrapped = len(widths) - 1 if item.wraps else None
    if wrapped is not None:
        widths[wrapped] = min(widths[wrapped], LEAST_WRAPPED)
    keys = list(range(len(widths)))[: item.keys]
    blocks = [keys]
    for place in range(item.keys, len(widths)):
        if blocks[-1] != keys and sum(widths[at] for at in [*blocks[-1], place]) > width() + GAP:
            blocks.append(keys)
        blocks[-1] = [*blocks[-1], place]
    body = joined(
        _block(shown.iloc[:, block], [widths[at] - GAP for at in block], wrapped in block)
        for block in blocks
    )
    return "\n".join(filter(None, [paragraph(item.title), body, paragraph(item.note)]))


def _block(shown: pd.DataFrame, sizes: list[int], wraps: bool) -> str:
    """Padded here, as rich's own table takes a millisecond a row."""
    is_text = [any(cell[:1] not in "-<0123456789" for cell in one) for _, one in shown.items()]
    if wraps:
        is_text[-1] = True
        sizes = [*sizes[:-1], max(sizes[-1], width() - sum(size + GAP for size in sizes[:-1]))]
    lines = []
    for row in [shown.columns.tolist(), *shown.to_numpy().tolist()]:
        for parts in zip_longest(*map(_lines, row, sizes), fillvalue=""):
            lines.append((" " * GAP).join(map(_padded, parts, sizes, is_text)).rstrip())
    return "\n".join(lines)


def _padded(cell: str, size: int, is_text: bool) -> str:
    spaces = " " * (size - cell_len(cell))
    return cell + spaces if is_text else spaces + cell


def _lines(cell: str, size: int) -> list[str]:
    if cell.isprintable() and cell_len(cell) <= size:
        return [cell]
    from rich.text import Text

    return [line.plain for line in Text(cell).wrap(_console(), size, overflow="fold")]


@cache
def _console() -> Any:
    from rich.console import Console

    return Console(force_jupyter=False)
