"""What readers call the columns: their labels, their units and the meanings of their codes."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bayesel.data.labels import label_key

Labels = Mapping[str, Mapping[str, Any]]
"""By column, any of "label", "unit" and "levels", which maps each code to its meaning."""

ATTRIBUTE = "bayesel_labels"
TIMES = " \N{MULTIPLICATION SIGN} "


@dataclass(frozen=True)
class Codebook:
    """Puts labels in place of names. A name that has none comes back as it is.

    Unlabelled columns have an empty entry, so that "age group" is not taken for a term in "age".
    """

    labels: Labels

    @classmethod
    def of(cls, labels: Labels | None) -> "Codebook":
        return cls(labels or {})

    def label(self, column: str) -> str:
        """Without the unit, unless the label has it."""
        return self.labels.get(column, {}).get("label", column)

    def unit(self, column: str) -> str:
        return self.labels.get(column, {}).get("unit", "")

    def name(self, column: str) -> str:
        """As in "Age (years)"."""
        label, unit = self.label(column), self.unit(column)
        if not unit or re.search(rf"(?<![^\W_]){re.escape(unit)}(?![^\W_])", label, re.IGNORECASE):
            return label
        return f"{label} ({unit})"

    def levels(self, column: str) -> Mapping[str, str]:
        return self.labels.get(column, {}).get("levels", {})

    def level(self, column: str, level: object) -> str:
        """The meaning of a code."""
        meanings = {label_key(code): text for code, text in self.levels(column).items()}
        return meanings.get(label_key(level), str(level))

    def term(self, text: str) -> str:
        """A column, or anything made of columns: "log(crp)", "stage[2]:age" or "num>0"."""
        if not self.labels or text in self.labels:
            return self.name(text)
        return self._parts.sub(self._labelled, text)

    def coefficient(self, text: str) -> str:
        """As `term`, but the slope of a number with two codes says which way it points."""
        codes = {label_key(code): meaning for code, meaning in self.levels(text).items()}
        for low, high in (("0", "1"), ("1", "2")):
            if codes.keys() == {low, high}:
                return f"{self.name(text)}: {codes[high]} vs {codes[low]}"
        return self.term(text)

    @cached_property
    def _parts(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self.labels, key=len, reverse=True)))
        level = r"\[(?P<level>.*?)\](?=$|:| -> )"
        # Keywords such as df=3, brackets, and a category after an arrow are no columns.
        return re.compile(
            rf"(?<![\w.])`?(?P<name>{names})`?(?![\w.(])(?:{level})?|, \w+=|\[.*?\]| -> .*|:"
        )

    def _labelled(self, found: re.Match[str]) -> str:
        if (name := found["name"]) is None:
            return TIMES if found[0] == ":" else found[0]
        if found["level"] is None:
            return self.name(name)
        return f"{self.name(name)}: {self.level(name, found['level'])}"


def attach(table: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Keep labels in `attrs`. As one string they cost pandas nothing to copy."""
    if labels:
        table.attrs[ATTRIBUTE] = json.dumps(labels)
    return table


def attached(table: pd.DataFrame | pd.Series) -> Labels:
    return json.loads(table.attrs.get(ATTRIBUTE, "{}"))
