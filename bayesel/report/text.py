"""Tables and paragraphs as plain text that fits the screen. A user's text is never markup."""

import shutil
import textwrap
from collections.abc import Iterable
from io import StringIO

import pandas as pd
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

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
        _block(shown.iloc[:, block], sum(widths[at] for at in block) - GAP, wrapped in block)
        for block in blocks
    )
    return "\n".join(filter(None, [paragraph(item.title), body, paragraph(item.note)]))


def _block(shown: pd.DataFrame, needed: int, wraps: bool) -> str:
    grid = rich.table.Table(box=None, pad_edge=False)
    for name, column in shown.items():
        is_text = any(cell[:1] not in "-<0123456789" for cell in column)
        grid.add_column(Text(name), justify="left" if is_text else "right", no_wrap=True)
    if wraps:
        last = grid.columns[-1]
        last.no_wrap, last.overflow, last.justify = False, "fold", "left"
    for row in shown.to_numpy():
        grid.add_row(*map(Text, row))
    page, room = StringIO(), max(width(), needed)
    Console(file=page, width=room, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
