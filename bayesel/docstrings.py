"""Describing a shared parameter or attribute once, and showing it wherever it applies."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^\**(\w+) :.*(?:\n+ .*)*", re.MULTILINE)


def _sections(documented: object) -> tuple[str, dict[str, str]]:
    """A docstring's opening text, and its sections by heading."""
    opening, *rest = _HEADING.split(inspect.cleandoc(documented.__doc__ or ""))
    return opening, dict(zip(rest[::2], rest[1::2], strict=True))


def _entries(heading: str, sources: Iterable[object]) -> dict[str, str]:
    """By name, each from the first source that has it."""
    found: dict[str, str] = {}
    for source in sources:
        for entry in _ENTRY.finditer(_sections(source)[1].get(heading, "")):
            found.setdefault(entry[1], entry[0])
    return found


def shared_parameters(*sources: object) -> Callable[[T], T]:
    """Complete the Parameters section of a numpydoc docstring, in the signature's order.

    A parameter that the docstring leaves out takes its entry from the first of `sources` whose
    docstring has one, or else from a base class. A class also gets its bases' Attributes. Put
    this above `@dataclass`.
    """

    def complete(target: T) -> T:
        (opening, own), bases = _sections(target), getattr(target, "__mro__", ())
        entries = _entries("Parameters", [target, *sources, *bases])
        names = [name for name in inspect.signature(target).parameters if name in entries]
        shared = {
            "Parameters": "\n".join(entries[name] for name in names),
            "Attributes": "\n".join(_entries("Attributes", bases).values()),
        }
        sections = shared | {heading: own[heading] for heading in own if not shared.get(heading)}
        texts = [f"{name}\n{'-' * len(name)}\n{text}" for name, text in sections.items() if text]
        target.__doc__ = "\n\n".join(text.rstrip() for text in [opening, *texts])
        return target

    return complete
