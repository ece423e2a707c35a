"""Which labels of a column are spellings of one level, and which only look alike.

Letter case means nothing in a word (Male, male), but it may mean everything in a code (AA, Aa).
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from bayesel.data.labels import OPPOSITES, label_key
from bayesel.data.numerals import is_gap

# A spelling of a code is a slip if it is this rare beside the usual one.
SLIP_ROWS = 2
SLIP_SHARE = 0.02
USUAL_ROWS_PER_SLIP = 5

_TOKENS = re.compile(r"[^\W_]+")
_GENOTYPE = re.compile(r"(?>([a-z][a-z0-9]{0,3}?)[/|]?\1 ?)+", re.IGNORECASE)
_ROMAN = re.compile("II|ii")


def _grouped(keys: Iterable[str]) -> list[list[int]]:
    """The positions that share each key."""
    groups = defaultdict(list)
    for at, key in enumerate(keys):
        groups[key].append(at)
    return list(groups.values())


def _is_genotype(label: str) -> bool:
    return bool(_GENOTYPE.fullmatch(label)) and not _ROMAN.fullmatch(label)


def _is_wording(label: str, letters: int = 3) -> bool:
    """Whether it has a word so long, and capitals only where prose would have them."""
    tokens = _TOKENS.findall(label)
    plain = all(token in (token.lower(), token.upper(), token.title()) for token in tokens)
    has_word = any(token.isalpha() and len(token) >= letters for token in tokens)
    return plain and has_word and not _is_genotype(label)


def _synonyms(keys: Sequence[str]) -> dict[str, str]:
    """The meaning of the keys that are well-known answers, such as y for yes.

    An initial or a digit could stand for much else, so the other labels must bear it out.
    """
    present = set(keys)
    found: dict[str, str] = {}
    for pair in OPPOSITES:
        sides = [present.intersection(side) for side in pair]
        if not any(sides):
            continue
        others = present.difference(*sides)
        closed = all(map(is_gap, others))
        for side, own in zip(pair, sides, strict=True):
            words = {key for key in own if len(key) > 1}
            if closed and (words or all(sides)):
                found |= dict.fromkeys(own, side[0])
            elif words:
                taken = {key[:1] for key in others if not is_gap(key)}
                initials = {key for key in own - taken if key.isalpha()}
                found |= dict.fromkeys(words | initials, side[0])
    return found


def meanings(labels: Sequence[str]) -> list[str]:
    """A key for each label, which two labels share only if they surely agree."""
    keys = [label_key(label) for label in labels]
    synonyms, found = _synonyms(keys), list(labels)
    # Three letters may be a word (Low) or a gene (Dce), so the other labels must show which.
    named = (label for label in labels if not is_gap(label) and label_key(label) != "other")
    is_prose = bool(synonyms) or any(_is_wording(label, 4) for label in named)
    for group in _grouped(keys):
        if keys[group[0]] in synonyms:
            shared = f"\0{synonyms[keys[group[0]]]}"
        elif is_prose and len(group) > 1 and all(_is_wording(labels[at]) for at in group):
            shared = labels[group[0]]
        else:
            continue
        for at in group:
            found[at] = shared
    return found


def merged(labels: Sequence[str], counts: Sequence[int]) -> list[str]:
    """The level that each of these distinct labels is read as: its commonest spelling in full."""
    levels, rows = list(labels), list(counts)
    groups = _grouped(meanings(labels))
    if len(groups) == 1 < len(labels) and not _is_slip(*sorted(counts)[-2:]):
        return levels  # nothing but the spelling varies, so it may be the point
    for group in groups:
        if len(group) > 1:
            usual = max(group, key=lambda at: (len(labels[at]) > 1, counts[at]))
            for at in group:
                levels[at], rows[at] = labels[usual], sum(counts[at] for at in group)
    slips = _slips(dict(zip(levels, rows, strict=True)))
    return [slips.get(level, level) for level in levels]


def _is_slip(rows: int, usual: int) -> bool:
    return rows <= min(max(SLIP_ROWS, SLIP_SHARE * usual), usual / USUAL_ROWS_PER_SLIP)


def _slips(rows: dict[str, int]) -> dict[str, str]:
    """Rare spellings of codes. None counts as one if the column shows that spelling matters."""
    slips: dict[str, str] = {}
    for alike in look_alikes(list(rows)):
        usual, *others = sorted(alike, key=rows.__getitem__, reverse=True)
        is_rare = _is_slip(rows[others[0]], rows[usual])
        if len(alike) == len(rows) or _is_genotype(usual) or not is_rare:
            return {}
        slips |= dict.fromkeys(others, usual)
    return slips


def look_alikes(levels: Sequence[str]) -> list[list[str]]:
    """The sets of levels that differ only in letter case or punctuation."""
    groups = _grouped(map(label_key, levels))
    return [[levels[at] for at in group] for group in groups if len(group) > 1]


def match_labels(
    labels: Iterable[str], levels: Sequence[str], key: Callable[[str], str] = label_key
) -> list[int | None]:
    """Each label's position in `levels`: the same text, or else the only level that it can mean."""
    exact = {level: at for at, level in enumerate(levels)}
    return [exact[label] if label in exact else _only_match(label, levels, key) for label in labels]


def _only_match(label: str, levels: Sequence[str], key: Callable[[str], str]) -> int | None:
    if _is_genotype(label):
        return None
    wanted = key(label)
    found = [at for at, level in enumerate(levels) if key(level) == wanted]
    if not found:
        *known, meant = meanings([*levels, label])
        found = [at for at, meaning in enumerate(known) if meaning == meant]
    return found[0] if len(found) == 1 else None
