"""A repr for an object that holds data: a few lines, with sizes in place of any values."""

from collections.abc import Mapping, Sized
from dataclasses import fields
from textwrap import shorten
from typing import Any

LONGEST = 300
MOST_NAMES = 6


def brief_repr(self: Any) -> str:
    """To be a dataclass's `__repr__`. Fields that are empty are left out."""
    shown = (f"{f.name}={_brief(v)}" for f in fields(self) if _is_set(v := getattr(self, f.name)))
    return f"<{type(self).__name__}: {shorten(', '.join(shown), LONGEST, placeholder=' ...')}>"


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str | tuple | list | Mapping) and not value)


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, str | int):
        return shorten(repr(value), 60, placeholder="...")
    if shape := getattr(value, "shape", None):
        return f"[{' x '.join(map(str, shape))}]"
    is_short = isinstance(value, tuple | list | Mapping) and len(value) <= MOST_NAMES
    if is_short and all(isinstance(one, str) for one in value):
        return f"[{', '.join(value)}]"
    return f"[{len(value)}]" if isinstance(value, Sized) else type(value).__name__
