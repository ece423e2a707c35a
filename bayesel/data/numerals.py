"""One cell as a number, however it was typed."""

import re
from enum import IntEnum
from functools import lru_cache
from math import isfinite, nan
from typing import NamedTuple

from bayesel.data.labels import NOT_TAKEN, folded, is_missing, label_key
from bayesel.data.units import CURRENCY, UNIT


class Kind(IntEnum):
    MISSING = 0
    NUMBER = 1
    LIMIT = 2  # <5
    MEASURE = 3  # 12 mg
    GAP = 4  # missing among numbers, but a level among labels
    BROKEN = 5  # #DIV/0!
    TRUTH = 6
    INFINITE = 7
    TEXT = 8


class Numeral(NamedTuple):
    """The value if the decimal mark is a `point`, and if it is a `comma`. NaN if it cannot be."""

    kind: Kind
    point: float = nan
    comma: float = nan
    side: int = 0
    unit: str = ""

    @property
    def value(self) -> float:
        """With a decimal point, unless only a comma makes it a number."""
        return self.point if isfinite(self.point) else self.comma


_GAPS = {"-", "--", "---", "\u2013", "\u2014", "missing", "unknown", NOT_TAKEN}
_GAPS |= {"not done", "not measured", "not recorded", "not available", "not known"}
_GAPS |= {"not applicable", "not evaluated", "not reported", "not assessed", "no data", "unk"}
_BROKEN = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
_TRUTHS = {"true": 1.0, "y": 1.0, "false": 0.0, "n": 0.0}
_SIDES = {"<": -1, ">": 1}
_PRICE = re.compile(rf"([-(<>]?) ?({CURRENCY}) ?(-?[\d.,' ]+)(\)?)")
_PARTS = re.compile(
    r"(?P<limit>[<>]=?|[≤≥])? ?(?P<sign>[-+]?)(?P<digits>[.,]?\d(?:[\d.,']| (?=\d{3}))*)"
    r"(?P<power>e[-+]?\d+)? ?(?P<unit>.*)",
    re.ASCII,
)
_NEGATIVE = re.compile(r"\((\d[\d.,' ]*)\)|(\d+[.,][\d.,]+)-")
_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?")
_COMMA = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?")
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")
_POWER = re.compile("[²³¹⁰⁴-⁹]")


def is_gap(text: str) -> bool:
    """Whether a label says only that there is no value, as "unknown" and "[Not Available]" do."""
    key = label_key(text)
    if key[:1] + key[-1:] in ("[]", "()", "<>"):
        key = key[1:-1].strip()
        return key.replace("_", " ") in _GAPS or is_missing(key)
    return key.replace("_", " ") in _GAPS


@lru_cache(maxsize=4096)  # columns often share their labels
def read_numeral(text: str) -> Numeral:
    if is_missing(text):
        return Numeral(Kind.MISSING)
    key = label_key(text)
    if is_gap(text):
        return Numeral(Kind.GAP)
    if key in _BROKEN:
        return Numeral(Kind.BROKEN)
    if key in _TRUTHS:
        return Numeral(Kind.TRUTH, _TRUTHS[key], _TRUTHS[key])
    if key.lstrip("+-") in ("inf", "infinity", "∞"):
        return Numeral(Kind.INFINITE)
    if (power := _POWER.search(text)) and text[power.start() - 1].isdigit():
        text = f"{text[: power.start()]}^{text[power.start() :]}"  # 10³ must not fold to 103
    text = folded(text).translate(_SIGNS)
    currency = ""
    if price := _PRICE.fullmatch(text):
        text, currency = price[1] + price[3] + price[4], price[2]
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    parts = _PARTS.fullmatch(text + currency)
    if not parts or (parts["unit"] and not UNIT.fullmatch(parts["unit"])):
        return Numeral(Kind.TEXT)
    point, comma = (_value(parts, *style) for style in ((_POINT, "."), (_COMMA, ",")))
    if not (isfinite(point) or isfinite(comma)):
        return Numeral(Kind.TEXT)
    kind = Kind.LIMIT if parts["limit"] else Kind.MEASURE if parts["unit"] else Kind.NUMBER
    return Numeral(kind, point, comma, _SIDES.get(parts["limit"], 0), parts["unit"])


def _value(parts: re.Match[str], style: re.Pattern[str], mark: str) -> float:
    grouped = parts["digits"].replace(mark, "").strip("0123456789")
    if not style.fullmatch(parts["digits"]) or (grouped and parts["power"]):
        return nan
    digits = re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(",", ".")
    return float(f"{parts['sign']}{digits}{parts['power'] or ''}")
