"""Labels and column names: which spellings mean the same, and which mean "missing"."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np

from bayesel.errors import require_known

EVERY_COLUMN = "*"
NOT_TAKEN = "not taken"
GRADES = ("normal", "mild", "moderate", "severe")
BANDS = (*GRADES, "abnormal", NOT_TAKEN)

# Well-known answers and their opposites, each by the `label_key` of its spellings.
OPPOSITES = (
    (("1", "true", "y"), ("0", "false", "n")),
    (("male", "m", "man", "men"), ("female", "f", "woman", "women")),
    (("positive", "pos", "+ve"), ("negative", "neg", "-ve")),
    (("dead", "died", "deceased", "d"), ("alive", "survived", "living", "a")),
)

_ANSWERS = {key: side[0] for pair in OPPOSITES for side in pair for key in side if len(key) > 1}
_ANSWERS |= {"y": "1", "n": "0"}
_MISSING = {"", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null"}
_TRUTHS = {"yes": "true", "no": "false"}
# Colour codes, control and zero-width characters, and the apostrophe that shields a formula.
_INVISIBLE = re.compile(
    "\x1b\\[[\\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]"
    "|^'(?=[=+@-])"
)
_WHOLE = re.compile(r"(-?\d+)\.0+")
_DECIMAL = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def tidy(text: str) -> str:
    if text.isascii() and text.isprintable() and " " not in text and text[:1] != "'":
        return text
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def folded(text: str) -> str:
    """Without letter case, and with the plain form of each character."""
    return unicodedata.normalize("NFKC", text).casefold()


def label_text(value: object) -> str:
    """A level's name: 2, 2.0 and " 2 " are all "2"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = tidy(str(value))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def label_key(value: object) -> str:
    """What labels that look alike share: "Male." and "male", "02" and 2, "yes" and True.

    So do AA and aa: `spellings` decides which of them are one level.
    """
    return _key(label_text(value))


@lru_cache(maxsize=4096)
def _key(text: str) -> str:
    key = folded(text)
    key = key.rstrip(".") or key
    if _THOUSANDS.fullmatch(key):
        return key.replace(",", "")
    if number := _DECIMAL.fullmatch(key):
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".")
    return _TRUTHS.get(key, key)


def is_missing(text: str) -> bool:
    """The label "None" is a level, and so is "Na", which is sodium."""
    return text.casefold() in _MISSING and text != "Na"


def natural_order(label: str) -> tuple[int, float, str]:
    """A sort key that puts "2" before "10", and numbers before words."""
    return (0, float(_key(label)), "") if _DECIMAL.fullmatch(label) else (1, 0, label)


def match_name(name: object, names: Iterable[str]) -> str | None:
    """The one name that is meant, whatever its letter case, spacing or underscores."""
    names = list(names)
    if name in names:
        return str(name)
    for underscore in "_ ":
        wanted, *keys = (folded(label_text(one)).replace("_", underscore) for one in [name, *names])
        if keys.count(wanted) == 1:
            return names[keys.index(wanted)]
    return None


def find_name(name: object, names: Iterable[str], option: str) -> str:
    """As `match_name`, but an unknown name is an error that suggests the nearest."""
    names = list(names)
    if (found := match_name(name, names)) is None:
        require_known(name, names, option)
    return str(found)


def name_list(names: str | Iterable[str] | None) -> list[str]:
    """An option that takes one name or several."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def split_names(texts: str | Iterable[str] | None, names: Collection[str]) -> list[str]:
    """The names in texts such as "age,sex". A comma that belongs to a name does not split it."""
    found = []
    for text in name_list(texts):
        parts = str(text).split(",")
        while parts:
            ends = range(len(parts), 1, -1)
            end = next((end for end in ends if match_name(",".join(parts[:end]), names)), 1)
            found.append(",".join(parts[:end]).strip())
            parts = parts[end:]
    return [name for name in found if name]


def find_names(texts: str | Iterable[str] | None, names: Collection[str], option: str) -> list[str]:
    return list(dict.fromkeys(find_name(name, names, option) for name in split_names(texts, names)))


def truth_key(label: object) -> str:
    """As `label_key`, with synonyms the same too: yes, Y and 1, or dead and died."""
    key = label_key(label)
    return _ANSWERS.get(key, key)


def level_key(label: object) -> str:
    """As `label_key`, for a level that an option names: not_taken is "not taken"."""
    return label_key(label).replace("_", " ")
