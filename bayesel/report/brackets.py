"""A figure with its limits, and what those limits are."""

from typing import Any

from bayesel.report.wording import number
from bayesel.validation.intervals import is_spread
from bayesel.wording import percent


def with_limits(row: Any, digits: int = 3, brief: bool = False) -> str:
    """A row's `estimate`, with its `lower` and `upper` if it has them.

    A spread is called one. A `brief` text leaves that to a note, and never has more decimals.
    """
    places = digits if brief else 12  # beyond which there is only rounding error
    values = (round(row[part], places) for part in ("estimate", "lower", "upper"))
    estimate, lower, upper = (number(value, digits) for value in values)
    if not (estimate and lower):
        return estimate
    if brief:
        return f"{estimate} ({lower}, {upper})"
    spread = "spread " if is_spread(row["interval"]) else ""
    return f"{estimate} ({spread}{lower} to {upper})"


def limits(kind: str, level: float) -> str:
    """What limits of this kind are. A spread is never called limits, or an interval."""
    if is_spread(kind):
        over = kind.rpartition(" over ")[2]
        return f"spread: the middle {percent(level)} of the {over}, not a confidence interval"
    return f"{percent(level)} limits: {kind}"
