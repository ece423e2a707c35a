"""Recognising the columns that are no predictors: identifiers, row numbers and free text."""

import re

import numpy as np

from bayesel.data.limits import MOST_LEVELS

IDENTIFIER = "it is a row number or an identifier"
DATE = "it holds dates"
MANY = 20
OLDEST = 120  # more distinct whole numbers than this cannot be ages

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|case|record|study|sample|encounter)"
_NUMBER = r"(?:no|nr|num|number|code|key)"
_ALWAYS = re.compile(
    rf"(?:{_PERSON}|p|e|u|s|usubj|row) ?id|id|mrn|seqn|uuid|row ?(?:names?|{_NUMBER})|unnamed \d+"
)
_IF_MANY = re.compile(
    rf".* (?:id|identifier|mrn)|id .*|identifier|{_PERSON}|(?:{_PERSON}|nhs|hospital) ?{_NUMBER}"
    rf"|{_PERSON} ?(?:hash|name|pseudonym|token)|pseudonym"
)
_IF_UNIQUE = re.compile(rf"{_NUMBER}|index|idx|row|obs|serial(?: {_NUMBER})?|seq|s no|level 0|")
_OF_PERSON = re.compile(
    r"(?<!in)(?<!out)patient|subject|participant|person|respondent|individual|\b(?:pat|pt|subj|mrn|nhs|child|baby"
    rf"|infant|mother|donor)\b|^study ?id$|\b(?:study|trial|hospital|unit) {_NUMBER}$"
)
_OF_PLACE = re.compile(
    r"\b(?:site|cent(?:re|er)|hosp(?:ital)?|clinic|inst(?:itution)?|facility|practice|ward|icu|unit"
    r"|department|lab(?:oratory)?|school|village|town|city|county|district|area|region|province"
    r"|state|country|study|trial|cohort|surgeon|doctor|physician|provider|rater|batch|plate|item"
    r"|year|month|period)(?:s|id)?\b"
)
_OF_ANY_GROUP = re.compile("g|grp|group|cluster")
_MEASURED = re.compile(r"\b(?:age|year|month|week|day|time|dose|score|rank)s?\b")
_DATED = re.compile(r"\b(?:date|dob|datetime|timestamp)\b|^(?:admitted|discharged|born)\b")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def is_named_identifier(name: str, distinct: int, rows: int) -> bool:
    """A name alone is not enough: `PID` may be a diagnosis, and `site_id` has a few levels."""
    words = _words(name)
    if _ALWAYS.fullmatch(words):
        return distinct > 2
    if _IF_MANY.fullmatch(words):
        return distinct > max(2, min(MANY, rows / 2))
    return bool(_IF_UNIQUE.fullmatch(words)) and distinct == rows > 2


def may_name_identifier(name: str) -> bool:
    return is_named_identifier(name, distinct=OLDEST, rows=OLDEST)


def names_patients(name: str) -> bool | None:
    """Whether a column that groups the rows holds patients, or None if its name does not say."""
    words = _words(name)
    if _OF_PERSON.search(words):
        return True
    if _OF_PLACE.search(words):
        return False
    return may_name_identifier(name) or None


def may_be_patients(name: str, groups: int, rows: int) -> bool:
    """By its name, or else by having many groups of few rows."""
    if (named := names_patients(name)) is not None:
        return named
    return groups >= MANY and rows <= MANY * groups and not _OF_ANY_GROUP.fullmatch(_words(name))


def number_role(name: str, values: np.ndarray) -> str | None:
    """Why these numbers are no predictor, if they are not."""
    seen = values[~np.isnan(values)]
    if not len(seen):
        return "it is empty"
    low, high = seen.min(), seen.max()
    if low == high and len(seen) == len(values):
        return "it does not vary"
    if low > 10_000 and _DATED.search(_words(name)):  # a spreadsheet's serial days, or 20200131
        return DATE
    if low < 0 or (seen[:MANY] % 1).any() or (seen % 1).any():
        return None
    distinct = len(np.unique(seen))
    if is_named_identifier(name, distinct, len(seen)):
        return IDENTIFIER
    if distinct < max(MANY, len(values)) or _MEASURED.search(_words(name)):
        return None
    span = high - low + 1
    # So many measurements in so narrow a range would have ties.
    dense = distinct > OLDEST and span <= 2 * distinct
    counts_up = span <= 1.1 * distinct and (low <= 1 or low > 1000) and (np.diff(seen) > 0).all()
    return IDENTIFIER if dense or counts_up or (span == distinct and low <= 1) else None


def factor_role(name: str, levels: int, filled: int, rows: int) -> str | None:
    """Why a factor with so many levels in its `filled` rows is no predictor, if it is not."""
    if not levels:
        return "it is empty"
    if levels == 1 and filled == rows:
        return "it does not vary"
    if is_named_identifier(name, levels, filled):
        return IDENTIFIER
    if levels > MOST_LEVELS or levels > max(MANY, filled / 2) or levels >= max(8, 0.9 * filled):
        return f"it is free text or an identifier, with {levels:,} values in {filled:,} rows"
    return None
