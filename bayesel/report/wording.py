"""Numbers and lists as a reader would have them written."""

from math import inf, isfinite
from typing import Any

from bayesel.validation.intervals import is_spread
from bayesel.wording import percent

_SPELLINGS = {word: word.upper() for word in ("auc", "bic", "ess", "mape", "rmse", "se")}
_HEADINGS = {"632_plus": ".632+", "babic": "baBIC", "p_value": "p-value"}


def number(value: float, digits: int = 3) -> str:
    """So many decimals, unless that would hide a small number or stretch a large one."""
    if not isfinite(value):
        return {inf: "∞", -inf: "-∞"}.get(value, "")
    if value and not 10**-digits <= abs(value) < 1e6:
        return f"{value:.2g}"
    return f"{value:z.{digits if abs(value) < 100 else 1}f}"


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


def spaced(name: str) -> str:
    """One of bayesel's own names, such as odds_ratio, in words."""
    return name.strip("_").replace("_", " ")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def heading(name: str) -> str:
    """A column's heading. A name with brackets holds a user's text, and stays as it is."""
    if "[" in name:
        return name
    words = (_SPELLINGS.get(word, word) for word in spaced(name).split(" "))
    return _HEADINGS.get(name) or capital(" ".join(words))
