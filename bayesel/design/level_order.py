"""The order in which a reader looks for a factor's levels."""

import re
from collections.abc import Sequence

from bayesel.data.labels import label_key, natural_order
from bayesel.design.terms import Factor

ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
# The words of common scales, from least to most.
SCALE = (
    *("false", "none", "never", "absent", "negative", "very low", "low", "small", "underweight"),
    *("poor", "fair", "normal", "mild", "former", "ex", "mid", "middle", "medium", "intermediate"),
    *("moderate", "good", "overweight", "high", "large", "severe", "obese", "very good"),
    *("very high", "very severe", "excellent", "abnormal", "current", "present", "positive"),
    "true",
)
_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+)?)")
_NUMERAL = re.compile(rf"\b({'|'.join(ROMAN)})(?=[abc]?\b)")
_BOUND = re.compile(r"(?:(?P<below>[<≤]|under |below )|[>≥]|over |above )=? ?")


def reading_order(factor: Factor) -> list[str]:
    """With the reference level back in its place."""
    levels = list(factor.levels)
    if factor.reference_position is not None:
        levels.insert(factor.reference_position, levels.pop(0))
    elif levels[1:] == sorted(levels[1:], key=natural_order):
        # A version 1 file does not say where its reference level stood.
        levels.sort(key=natural_order)
    return in_reading_order(levels)


def in_reading_order(levels: Sequence[str]) -> list[str]:
    """Levels in an order that someone chose stay in it. Those in alphabetical order are sorted
    by meaning: low before high, <50 before 50-69, and stage 2 or V before stage 10 or IX.
    """
    if list(levels) != sorted(levels, key=natural_order):
        return list(levels)
    if sum(label_key(level) in SCALE for level in levels) > 1:
        return sorted(levels, key=_step)
    texts = {level: level.casefold() for level in levels}
    if sum(bool(_NUMERAL.search(text)) for text in texts.values()) > 1:
        texts = {level: _NUMERAL.sub(_arabic, text) for level, text in texts.items()}
    return sorted(levels, key=lambda level: _by_numbers(texts[level]))


def _step(level: str) -> int:
    key = label_key(level)
    return SCALE.index(key) if key in SCALE else len(SCALE)


def _arabic(numeral: re.Match[str]) -> str:
    return str(ROMAN.index(numeral[1]) + 1)


def _by_numbers(text: str) -> tuple[list[str | float], int]:
    side = 0
    if bound := _BOUND.match(text):
        text, side = text[bound.end() :], -1 if bound["below"] else 1
    pieces = _NUMBER.split(text)
    return [float(piece) if at % 2 else piece for at, piece in enumerate(pieces)], side
