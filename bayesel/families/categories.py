"""What outcomes with several categories share: their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesel.data.labels import label_text
from bayesel.errors import DataError, listed
from bayesel.families.base import Family, Outcome
from bayesel.families.labels import Label, label_codes, labels_of, plain
from bayesel.families.links import LOGIT
from bayesel.runtime import Array

MOST_CATEGORIES = 30


@dataclass(frozen=True)
class Categories(Family):
    levels: Sequence[Label] | None = None

    link = LOGIT
    ratio = "odds_ratio"
    has_classes = True

    @property
    def labels(self) -> tuple[Label, ...]:
        return tuple(self.levels or ())

    def default_levels(self, column: pd.Series) -> list[Label]:
        return labels_of(column)

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        family = super().resolve(y, name)
        given = self.default_levels(y[family.column]) if self.levels is None else self.levels
        levels = tuple(map(plain, given))
        if not 2 <= len(set(map(label_text, levels))) == len(levels) <= MOST_CATEGORIES:
            raise DataError(
                f"The outcome {family.column!r} needs 2 to {MOST_CATEGORIES} distinct "
                f"categories, but has {len(levels)}: {listed(levels)}.{_hint(levels)}"
            )
        return replace(family, levels=levels)

    def describe(self) -> str:
        return f"{self.column} ({self.name}: {', '.join(map(str, self.labels))})"

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        return Outcome.of(label_codes(y[self.column], self.labels))

    def indicators(self, outcome: Outcome) -> Array:
        """Rows x categories."""
        return (outcome.y[:, None] == np.arange(len(self.labels))).astype(float)

    def simulate(
        self, eta: Array, base: Array, outcome: Outcome, random: np.random.Generator
    ) -> Array:
        below = self.mean(eta, base, outcome.offset).cumsum(axis=2)[..., :-1]
        return (below < random.random((*eta.shape[:2], 1))).sum(axis=2)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        counts = self.indicators(outcome).sum(axis=0)
        return {f"rows of {label!r}": int(n) for label, n in zip(self.labels, counts, strict=True)}

    def titles(self, name: str) -> list[str]:
        return [f"Probability of {name} = {label}" for label in self.code_names]


def _hint(levels: Sequence[Label]) -> str:
    if len(levels) == 1:
        return " With one class there is nothing to predict."
    if any(isinstance(level, float) and level % 1 for level in levels):
        return " It looks continuous: use the family 'gaussian'."
    return ""
