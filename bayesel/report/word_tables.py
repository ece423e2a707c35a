"""A table as a journal sets it: three rules, a heading on every page, and no broken row."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Any

import pandas as pd
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt

from bayesel.errors import printable
from bayesel.report.table import INDENT, Table, is_figure

# In points, for the table styles' font.
CAPITAL, LETTER, NARROW, PADDING = 6.5, 4.7, 2.9, 12
LONGEST_WORD, LEAST_TEXT, FAIR_TEXT = 170, 55, 110
SHORT_TABLE = 20
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def xml_text(text: object) -> str:
    """Without the characters that would make the file unreadable."""
    return _NOT_XML.sub("\ufffd", printable(str(text)))


def element(parent: Any, tag: str, **attributes: object) -> Any:
    """Add one of Word's elements that python-docx has no call for."""
    child = OxmlElement(f"w:{tag}", {qn(f"w:{key}"): str(v) for key, v in attributes.items()})
    parent.append(child)
    return child


def _length(texts: Iterable[str]) -> float:
    """About that of the longest line."""

    def letter(one: str) -> float:
        if one in " .,:;()-/fijlt":
            return NARROW
        return LETTER if one.isdigit() or one.islower() else CAPITAL

    return max((sum(map(letter, line)) for text in texts for line in text.split("\n")), default=0)


def _width(heading: str, cells: list[str]) -> tuple[float, float]:
    """The least that a column needs, and what it would take. A figure is never wrapped."""
    word = _length(word for text in [heading, *cells] for word in text.split())
    figure, text = _length(filter(is_figure, cells)), _length(filterfalse(is_figure, cells))
    least = max(min(1.1 * word, LONGEST_WORD), figure, min(text, LEAST_TEXT))
    return least + PADDING, max(least, text, min(1.1 * _length([heading]), FAIR_TEXT)) + PADDING


def _widths(shown: pd.DataFrame) -> list[tuple[float, float]]:
    return [_width(str(heading), cells.tolist()) for heading, cells in shown.items()]


def pieces(table: Table, shown: pd.DataFrame, room: float) -> Iterator[pd.DataFrame]:
    """Too wide a table puts its limits on a second line, and then its last columns below."""
    shown = shown.map(xml_text).rename(
        columns=lambda name: xml_text(name).replace(" (n =", "\n(n =")
    )
    if sum(max(least, min(most, FAIR_TEXT)) for least, most in _widths(shown)) > room:
        shown = shown.map(lambda cell: cell.replace(" (", "\n(", 1) if is_figure(cell) else cell)
    needed = [least for least, _ in _widths(shown)]
    keys = piece = list(range(len(needed)))[: table.keys]
    for place in range(table.keys, len(needed)):
        if piece != keys and sum(needed[at] for at in [*piece, place]) > room:
            yield shown.iloc[:, piece]
            piece = keys
        piece = [*piece, place]
    yield shown.iloc[:, piece]


def _shared_out(shown: pd.DataFrame, room: float) -> list[float]:
    """Spare room goes first to the columns that wrap, and then to all."""
    widths = _widths(shown)
    spare = max(room - sum(least for least, _ in widths), 0)
    wanted = sum(most - least for least, most in widths)
    share = min(spare / wanted, 1) if wanted else 0
    found = [least + share * (most - least) for least, most in widths]
    return [width * room / sum(found) for width in found]


def _rule(cell: Any, *sides: str) -> None:
    borders = element(cell._tc.get_or_add_tcPr(), "tcBorders")
    for side in sides:
        element(borders, side, val="single", sz=6, space=0, color="000000")


def _is_within(line: list[str]) -> bool:
    return line[0][:1] in ("", INDENT)


def add_table(document: Any, shown: pd.DataFrame, room: float) -> None:
    widths = [Pt(width) for width in _shared_out(shown, room)]
    table = document.add_table(0, len(widths))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    lines = [shown.columns.tolist(), *shown.to_numpy().tolist()]
    for place, line in enumerate(lines):
        row = table.add_row()
        properties = row._tr.get_or_add_trPr()
        element(properties, "cantSplit")
        if place == 0:
            element(properties, "tblHeader")
        # A short table stays on one page. A long one keeps its ends with its title and its note.
        is_kept = len(shown) <= SHORT_TABLE or not 2 < place < len(shown) - 1
        is_kept = is_kept or (_is_within(lines[place + 1]) and not _is_within(line))
        style = "TableHeading" if place == 0 else "TableText" if is_kept else "TableTextBreaking"
        for cell, text in zip(row.cells, line, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # by its ID: a look-up by name would triple the time
            paragraph.add_run(text.removeprefix(INDENT))
            if text.startswith(INDENT):
                paragraph.paragraph_format.left_indent = Pt(9)
            if place == 0:
                _rule(cell, "top", "bottom")
            elif place == len(shown):
                _rule(cell, "bottom")
