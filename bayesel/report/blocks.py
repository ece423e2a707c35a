"""The kinds of thing that a report is made of. A plain string is a paragraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bayesel.report.figure import Figure
from bayesel.report.table import Table


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Lines:
    """Text whose lines and spaces matter, such as an equation, with notes on it."""

    lines: Sequence[str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Drawing:
    """A `Figure` that has been drawn. Its title has moved from the plot to the caption."""

    name: str
    title: str
    caption: str
    plot: Any


Block = str | Heading | Lines | Table | Figure | Drawing
