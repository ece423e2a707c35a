"""A figure for readers, whatever it is rendered as."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayesel.report.plots.style import Plot


@dataclass(frozen=True)
class Figure:
    """`name` is that of its file. A figure whose `draw` raises `NothingToPlot` is left out."""

    name: str
    caption: str
    draw: Callable[[], "Plot"]
