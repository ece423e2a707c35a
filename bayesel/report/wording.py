"""Numbers and names as a reader would have them written."""

from collections.abc import Iterable
from math import inf, isfinite

from bayesel.wording import joined

_SPELLINGS = {word: word.upper() for word in ("auc", "bic", "ess", "mape", "rmse", "se")}
_HEADINGS = {"632_plus": ".632+", "babic": "baBIC", "p_value": "p-value"}


def number(value: float, digits: int = 3) -> str:
    """So many decimals, unless that would hide a small number or stretch a large one."""
    if not isfinite(value):
        return {inf: "∞", -inf: "-∞"}.get(value, "")
    if value and not 10**-digits <= abs(value) < 1e6:
        return f"{value:.2g}"
    return f"{value:z.{digits if abs(value) < 100 else 1}f}"


def spaced(name: str) -> str:
    """One of bayesel's own names, such as odds_ratio, in words."""
    return name.strip("_").replace("_", " ")


def quoted(methods: Iterable[str]) -> str:
    return joined(f"“{name}”" for name in methods)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def heading(name: str) -> str:
    """A column's heading. A name with brackets holds a user's text, and stays as it is."""
    if "[" in name:
        return name
    words = (_SPELLINGS.get(word, word) for word in spaced(name).split(" "))
    return _HEADINGS.get(name) or capital(" ".join(words))
