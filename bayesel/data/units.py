"""Units of measurement: their spellings, and where a cell or a column's name states one."""

import re
import unicodedata

from bayesel.data.labels import folded

CURRENCY = r"[$€£¥₹]|usd|eur|gbp|chf"
_BASE = (
    r"(?:[kdcmμunpf]|mc)?(?:g|l|m[23]?|mol|eq|i?u|osm)|%|mmhg|cmh2o|kpa|bpm|°[cf]?|lbs?|kcal|gy"
    r"|m?s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|wks?|weeks?|mos?|months?|y|yrs?"
    rf"|years?|cells|x? ?10[\^*e]?\d+|1\.73 ?m2|{CURRENCY}"
)
UNIT = re.compile(rf"/?(?:{_BASE})(?:/(?:{_BASE}))*")
PERCENT = "%"

_SAME = {"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d"}
_SAME |= {"wk": "week", "mo": "month", "yr": "y", "year": "y", "lb": "lb", "min": "min"}
_SAME |= {"week": "week", "month": "month", "usd": "$", "eur": "€", "gbp": "£", "iu": "u"}
_BRACKETED = re.compile(r".*[(\[] ?([^()\[\]]+?) ?[)\]]|.*[ ,_](\S*[/%]\S*)")
_TIME_WORD = re.compile(r"(?:^|[ _.])((?:hour|day|week|month|year|yr)s)$", re.IGNORECASE)


def is_unit(text: str) -> bool:
    return bool(UNIT.fullmatch(folded(text)))


def unit_key(unit: str) -> str:
    """What the spellings of one unit share: µmol/L and umol/l, or yrs and years."""
    text = re.sub(r"μ|\bmc", "u", re.sub(r"[ ^*]|^x", "", folded(unit)))
    return "/".join(_SAME.get(part.removesuffix("s"), part) for part in text.split("/"))


def unit_in_name(name: str) -> str:
    """The unit in a name such as "creatinine (mg/dL)" or "follow_up_days", or else nothing."""
    if found := _BRACKETED.fullmatch(name):
        unit = found[1] or found[2]
        # The letter in "Weight (M)" or "Kidney (L)" is hardly a unit.
        return unit if is_unit(unit) and not (len(unit) == 1 and unit.isupper()) else ""
    found = _TIME_WORD.search(name)
    return found[1].lower() if found and "pack" not in name.lower() else ""


def unit_as_typed(cell: str, unit: str) -> str:
    """A cell's `unit`, which was found without regard to case, with its capitals back."""
    found = re.search(re.escape(unit), unicodedata.normalize("NFKC", cell), re.IGNORECASE)
    return found[0] if found else unit
