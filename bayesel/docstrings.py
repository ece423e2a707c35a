"""Describing a shared parameter once, and showing it wherever it is taken."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
_NEXT_HEADING = re.compile(r"^\w[\w ]*\n-{3,}$", re.MULTILINE)
_ENTRY = re.compile(r"^\**(\w+) :.*(?:\n+ .*)*", re.MULTILINE)


def _split(docstring: str) -> tuple[str, dict[str, str], str]:
    """The text before the Parameters section, its entries by name, and the sections after it."""
    text = inspect.cleandoc(docstring)
    start = text.index(_HEADING) + len(_HEADING) if _HEADING in text else 0
    following = _NEXT_HEADING.search(text, start)
    end = following.start() if following else len(text)
    if not start:
        return text[:end], {}, text[end:]
    entries = {entry[1]: entry[0] for entry in _ENTRY.finditer(text[start:end])}
    return text[: start - len(_HEADING)], entries, text[end:]


def shared_parameters(*sources: object) -> Callable[[T], T]:
    """Complete the Parameters section of a numpydoc docstring, in the signature's order.

    A parameter that the docstring leaves out takes its entry from the first of `sources` whose
    docstring has one, or else from a base class. Put this above `@dataclass`.
    """

    def complete(target: T) -> T:
        if target.__doc__ is None:  # python -OO
            return target
        before, entries, after = _split(target.__doc__)
        for source in (*sources, *getattr(target, "__mro__", ())):
            entries = _split(source.__doc__ or "")[1] | entries
        names = inspect.signature(target).parameters
        section = _HEADING + "\n".join(entries[name] for name in names if name in entries)
        target.__doc__ = f"{before.rstrip()}\n\n{section}\n\n{after}".rstrip() + "\n"
        return target

    return complete
