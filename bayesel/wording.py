"""Shares and lists as they are written in a sentence."""

from collections.abc import Iterable


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def joined(names: Iterable[object], word: str = "and") -> str:
    *first, last = [str(name) for name in names] or [""]
    return f"{', '.join(first)} {word} {last}" if first else last
