"""Group terms such as (1|site) and (age|site): coefficients that vary between groups.

Their indicators are never written out. A row has its group's code, and a value that multiplies
that group's effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesel.data.cells import Cells
from bayesel.data.columns import as_factor
from bayesel.data.findings import Finding
from bayesel.data.labels import is_missing, label_key
from bayesel.design.expressions import Columns
from bayesel.design.terms import MISSING
from bayesel.runtime import Array

NEW_GROUP = "a new group"


@dataclass(frozen=True)
class Grouping:
    """`levels` has each training group's label in each of the columns `by`.

    The code after the last of theirs is that of any new group.
    """

    by: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def learn(cls, by: Sequence[str], table: Columns) -> "Grouping":
        """The rows without a group are a group of their own."""
        factors = [as_factor(table[name]).array for name in by]
        codes = np.column_stack([factor.codes for factor in factors])
        names = [[*factor.categories, MISSING] for factor in factors]
        levels = (
            tuple(own[code] for own, code in zip(names, row, strict=True))
            for row in np.unique(codes, axis=0).tolist()
        )
        return cls(tuple(by), tuple(dict.fromkeys(levels)))

    @property
    def labels(self) -> list[str]:
        return [":".join(level) for level in self.levels]

    def labels_in(self, name: str) -> list[str]:
        """The distinct labels of one of the columns."""
        return list(dict.fromkeys(level[self.by.index(name)] for level in self.levels))

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_tuples(self.levels)

    def codes(self, table: Columns) -> Array:
        labels = [_as_known(table[name], self.labels_in(name)) for name in self.by]
        found = self._index.get_indexer(pd.MultiIndex.from_arrays(labels))
        return np.where(found < 0, len(self.levels), found)

    def new_groups(self, table: Columns) -> Finding:
        text = "not among the training groups, and predicted as a new one"
        is_new = self.codes(table) == len(self.levels)
        return Finding(self.by, is_new, lambda row: text, f"a group is {text}")


def _as_known(column: pd.Series, known: list[str]) -> Array:
    """Each row's label, in its training spelling if it can be only one of those."""
    exact, keys = set(known), pd.Series(known, [label_key(label) for label in known])
    by_key = keys[~keys.index.duplicated(keep=False)].to_dict()

    def spelled(label: str) -> str:
        if label in exact:
            return label
        return MISSING if is_missing(label) else by_key.get(label_key(label), label)

    cells = Cells(column)
    return cells.per_row(np.array(list(map(spelled, cells.labels)), object), MISSING)


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """For each row, the code of its group among `size`, and what multiplies that group's effect."""

    codes: Array
    values: Array
    size: int

    def take(self, rows: Array | slice) -> "GroupColumn":
        return GroupColumn(self.codes[rows], self.values[rows], self.size)

    def times(self, effects: Array) -> Array:
        """Draws x rows, from draws x `size`."""
        found = effects.take(self.codes, axis=1)
        found *= self.values
        return found


@dataclass(frozen=True)
class Varying:
    """One coefficient of the group `term`. A factor's slope has one for each level but the first.

    A group's effect multiplies `constant` plus the encoder's `columns` times their `weights`.
    `name` is Bambi's, such as 1|site, and `lower` is as in a `Term`.
    """

    name: str
    term: str
    grouping: Grouping
    lower: tuple[str, ...] = ()
    constant: float = 1.0
    columns: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        """How many effects it has: one for each known group, and last that of a new group."""
        return len(self.grouping.levels) + 1

    def column(self, codes: Array, slopes: Array) -> GroupColumn:
        """`slopes` is rows x `columns`, in the data's units."""
        return GroupColumn(codes, self.constant + slopes @ np.array(self.weights), self.size)


@dataclass(frozen=True, eq=False)
class GroupDraws:
    """One varying coefficient's draws: its `Varying.size` effects, and their standard deviation."""

    effects: Array
    sd: Array

    @classmethod
    def of(cls, name: str, known: Array, sd: Array) -> "GroupDraws":
        """From the effects of the known groups.

        For a new group, shuffled normal quantiles stand in for random numbers. Averaging over the
        draws then integrates over its effect, and does so in the same way every time.
        """
        random = np.random.default_rng(list(name.encode()))
        new = sd * random.permutation(ndtri((np.arange(len(sd)) + 0.5) / len(sd)))
        return cls(np.column_stack([known, new - new.mean()]), sd)

    @classmethod
    def joined(cls, parts: Sequence["GroupDraws"]) -> "GroupDraws":
        return cls(np.vstack([one.effects for one in parts]), np.hstack([one.sd for one in parts]))

    def take(self, draws: Array | slice) -> "GroupDraws":
        return GroupDraws(self.effects[draws], self.sd[draws])
