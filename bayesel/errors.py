"""The errors and warnings that bayesel raises, and the checks that word them."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class DataError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class FitError(DataError):
    """A model has no trustworthy fit on these rows. Validation counts it as a failed fit."""


class BayeselWarning(UserWarning):
    """The result stands, with a caveat that the user should read."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_known(name: object, known: Collection[str], option: str) -> None:
    """Refuse a name that is not among `known`, and suggest the nearest one."""
    if name in known:
        return
    folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listed(known)}."
    raise DataError(f"{option}: {name!r} is not known. {hint}")


def require_count(value: object, option: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def require_share(value: object, option: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise DataError(f"{option} must lie between 0 and 1, not {value!r}.")


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if int(count) == 1 else f"{count:,} {noun}s"
