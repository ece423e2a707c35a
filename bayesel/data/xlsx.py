"""What an .xlsx sheet says beside its values, which python-calamine does not hand on."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from bayesel.data.files import RowsByColumn
from bayesel.data.limits import MOST_BYTES, MOST_EMPTY_CELLS
from bayesel.errors import DataError

_BOOK, _STYLES = "xl/workbook.xml", "xl/styles.xml"
_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|\\.')
_CELL = rb'<c (?=[^>]*\br="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>]*(?<!/)><(?!/c>)")
_FORMULA = re.compile(_CELL + rb"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?")
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def _holds(path: Path, member: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return member in archive.namelist()


def is_open_document(path: Path) -> bool:
    return _holds(path, "content.xml")


def markup_of(path: Path, sheet: str) -> tuple[RowsByColumn, RowsByColumn]:
    """The cells that are shown as percentages, and those that have a formula and no result.

    Other formats give none. It refuses a sheet that would fill the memory with empty cells.
    """
    if not _holds(path, _BOOK):
        return {}, {}
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read(_BOOK))
        member = archive.getinfo(_member(archive, book, sheet))
        if member.file_size > MOST_BYTES:
            raise DataError(f"Sheet {sheet!r} is over the limit when unpacked. Save it as CSV.")
        xml, styles = archive.read(member), _percent_styles(archive)
    _refuse_far_cell(xml, sheet)
    percent = re.findall(_CELL + rb'[^>]*\bs="(?:%s)"' % b"|".join(styles), xml) if styles else []
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    return _by_column(percent), _by_column(_uncalculated(xml, is_stale))


def _member(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    wanted = f"xl/{target.removeprefix('/').removeprefix('xl/')}".lower()
    return next(name for name in archive.namelist() if name.lower() == wanted)


def _percent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    if _STYLES not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read(_STYLES))
    formats = _BUILT_IN_PERCENT | {
        one.get("numFmtId")
        for one in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", one.get("formatCode", ""))
    }
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return [b"%d" % at for at, style in used if style.get("numFmtId") in formats]


def _uncalculated(xml: bytes, is_stale: bool) -> list[tuple[bytes, bytes]]:
    """A program that cannot calculate stores no result, or 0 and a request to calculate."""
    formulas = _FORMULA.findall(xml) if b"<f>" in xml or b"<f " in xml else []
    all_zero = is_stale and all(value == b"0" for *_, value in formulas)
    return [
        (column, row)
        for column, row, attributes, value in formulas
        if all_zero or not (value or b't="str"' in attributes)
    ]


def _position(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _by_column(cells: Iterable[tuple[bytes, bytes]]) -> RowsByColumn:
    rows = defaultdict(list)
    for letters, row in cells:
        rows[letters].append(int(row))
    return {_position(letters): own for letters, own in rows.items()}


def _refuse_far_cell(xml: bytes, sheet: str) -> None:
    extent = _EXTENT.search(xml, 0, 5000)
    if extent and (_position(extent[1]) + 1) * int(extent[2]) <= MOST_EMPTY_CELLS:
        return
    # The stated extent counts cells that are only formatted, and these cost nothing.
    cells = _FILLED.findall(xml)
    if not cells:
        return
    rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    area = (_position(rightmost[0]) + 1) * int(cells[-1][1])
    if area > max(MOST_EMPTY_CELLS, 200 * len(cells)):
        far = dict.fromkeys(b"".join(cell).decode() for cell in (rightmost, cells[-1]))
        raise DataError(
            f"Sheet {sheet!r} has {len(cells):,} filled cells, but reaches out to "
            f"{' and '.join(far)}. Delete the rows and columns beyond the table, or save it as CSV."
        )
