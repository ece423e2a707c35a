"""What an outcome's event is, so that two cohorts' outcomes can be set side by side."""

import re
from dataclasses import dataclass

from bayesel.data.labels import OPPOSITES, truth_key
from bayesel.families.base import Family

_EQUALITY = re.compile(r"(?P<column>.*[^<>!])=(?P<value>[^=]+)")


@dataclass(frozen=True)
class Event:
    """`label` and `other` are the `truth_key` of the event's value and of the other, if known.

    An outcome that `is_condition`, such as status=dead, holds 1 where its `column` had the label.
    """

    column: str
    label: str | None
    other: str | None
    within: float | None
    is_condition: bool

    @classmethod
    def of(cls, family: Family) -> "Event":
        source = getattr(family, "timed", None) or family
        column, within = str(source.column), None if family.needs_time else source.default_time
        label, other = (getattr(source, part, None) for part in ("event", "non_event"))
        keys = [None if one is None else truth_key(one) for one in (label, other)]
        if (found := _EQUALITY.fullmatch(column)) and keys[0] in (None, "1"):
            return cls(found["column"], truth_key(found["value"]), None, within, True)
        return cls(column, keys[0], keys[1], within, False)

    def is_opposite(self, event: "Event") -> bool:
        """Only words can show it: another cohort's 0 or 1 may mean anything."""
        if self.label is None or event.label is None:
            return False
        if self.label.isdecimal() or event.label.isdecimal():
            return False
        words = {self.label, event.label}
        are_antonyms = any(words == {yes[0], no[0]} for yes, no in OPPOSITES)
        return are_antonyms or self.label == event.other or event.label == self.other
