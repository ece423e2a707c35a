"""Numbers and lists as a reader would have them written."""

import re
from collections.abc import Iterable
from math import isfinite, isnan
from typing import Any

from bayesel.validation.intervals import is_spread

# A row's label may be a patient's ID, and what follows it one of their values.
_ROW = re.compile(r", row [^:\n]+:")


def number(value: float, digits: int = 3) -> str:
    """So many decimals, unless that would hide a small number or stretch a large one."""
    if not isfinite(value):
        return "" if isnan(value) else f"{'-' * (value < 0)}∞"
    if value and not 10**-digits <= abs(value) < 1e6:
        return f"{value:.2g}"
    return f"{value + 0:.{digits if abs(value) < 100 else 1}f}"


def with_limits(row: Any, digits: int = 3) -> str:
    """A row's `estimate`, with its `lower` and `upper` if it has them. A spread is called one."""
    estimate, lower, upper = (number(row[part], digits) for part in ("estimate", "lower", "upper"))
    spread = "spread " if is_spread(row["interval"]) else ""
    return f"{estimate} ({spread}{lower} to {upper})" if estimate and lower else estimate


def limits(kind: str, level: float) -> str:
    """What limits of this kind are. A spread is never called limits, or an interval."""
    if is_spread(kind):
        over = kind.rpartition(" over ")[2]
        return f"spread: the middle {percent(level)} of the {over}, not a confidence interval"
    return f"{percent(level)} limits: {kind}"


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def joined(names: Iterable[object], word: str = "and") -> str:
    *first, last = [str(name) for name in names] or [""]
    return f"{', '.join(first)} {word} {last}" if first else last


def spaced(name: str) -> str:
    """One of bayesel's own names, such as odds_ratio, in words."""
    return name.strip("_").replace("_", " ")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def without_rows(message: str) -> str:
    return _ROW.sub(":", message)
