"""Group terms such as (1|site) and (age|site): coefficients that vary between groups.

Their indicators are never written out. A row has its group's code, and a value that multiplies
that group's effect.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesel.data.brief import brief_repr
from bayesel.data.cells import Cells
from bayesel.data.columns import as_factor
from bayesel.data.findings import Finding
from bayesel.data.labels import is_missing, label_key
from bayesel.data.roles import may_be_patients, names_patients
from bayesel.design.expressions import Columns
from bayesel.design.terms import LEAST_GAPS, MISSING
from bayesel.runtime import Array

NEW_GROUP = "a new group"
DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Grouping:
    """`levels` has each training group's label in each of the columns `by`.

    The code after the last of theirs is that of any new group. Groups `of_patients` are listed in
    nothing that is written out. In a file they have a `salt`, and digests for labels.
    """

    by: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    of_patients: bool = False
    salt: str = ""

    __repr__ = brief_repr

    @classmethod
    def learn(cls, by: Sequence[str], table: Columns, patients: Array | None = None) -> "Grouping":
        """The rows without a group are a group of their own. `patients` numbers each row's."""
        factors = [as_factor(table[name]).array for name in by]
        cells = np.column_stack([factor.codes for factor in factors])
        distinct, codes = np.unique(cells, axis=0, return_inverse=True)
        names = [[*factor.categories, MISSING] for factor in factors]
        levels = (
            tuple(own[code] for own, code in zip(names, row, strict=True))
            for row in distinct.tolist()
        )
        of_patients = _are_patients(by, codes.ravel(), patients)
        return cls(tuple(by), tuple(dict.fromkeys(levels)), of_patients)

    @property
    def labels(self) -> list[str]:
        return [":".join(level) for level in self.levels]

    def labels_in(self, name: str) -> list[str]:
        """The distinct labels of one of the columns."""
        return list(dict.fromkeys(level[self.by.index(name)] for level in self.levels))

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_tuples(self.levels)

    def _stored(self, spelling: str) -> str:
        if not self.salt:
            return spelling
        return sha256((self.salt + spelling).encode()).hexdigest()[:DIGEST_LENGTH]

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        """For each column, the known label that each stored spelling stands for."""
        if self.salt:
            return {name: {one: one for one in self.labels_in(name)} for name in self.by}
        return {name: _spellings_of(self.labels_in(name)) for name in self.by}

    def _as_known(self, column: pd.Series, known: dict[str, str]) -> Array:
        """Each row's known label, or "" if it has none."""

        def found(label: str) -> str:
            exact, loose = (known.get(self._stored(way(label))) for way in (_exact, _loose))
            return exact or loose or (found(MISSING) if is_missing(label) else "")

        cells = Cells(column)
        return cells.per_row(np.array(list(map(found, cells.labels)), object), found(MISSING))

    def codes(self, table: Columns) -> Array:
        labels = [self._as_known(table[name], self._spellings[name]) for name in self.by]
        found = self._index.get_indexer(pd.MultiIndex.from_arrays(labels))
        return np.where(found < 0, len(self.levels), found)

    def new_groups(self, table: Columns) -> Finding:
        text = "not among the training groups, and predicted as a new one"
        is_new = self.codes(table) == len(self.levels)
        return Finding(self.by, is_new, lambda row: text, f"a group is {text}")

    def without_gaps(self, codes: Array) -> tuple["Grouping", Array]:
        """Less the groups of unlabelled rows, and the old code of each of its codes.

        A new row without a label is then of a new group, and not likened to a few that had none.
        Many training rows without a site may be a kind of their own, but they are not one patient.
        """
        rows = np.bincount(codes, minlength=len(self.levels))
        kept = [
            code
            for code, level in enumerate(self.levels)
            if MISSING not in level or (rows[code] >= LEAST_GAPS and not self.of_patients)
        ] or [*range(len(self.levels))]
        levels = tuple(self.levels[code] for code in kept)
        return replace(self, levels=levels), np.array([*kept, len(self.levels)])

    def digested(self) -> tuple["Grouping", Array]:
        """With salted digests for labels, and the old code of each of its codes.

        They are sorted, since a patient's place among sorted identifiers would give theirs away.
        The salt comes from all the labels, so that the same fit gives the same file.
        """
        salted = replace(self, salt=sha256(repr(self.levels).encode()).hexdigest())
        digests = [
            {label: salted._stored(spelling) for spelling, label in self._spellings[name].items()}
            for name in self.by
        ]
        levels = [tuple(map(dict.__getitem__, digests, level)) for level in self.levels]
        order = sorted(range(len(levels)), key=levels.__getitem__)
        return replace(salted, levels=tuple(sorted(levels))), np.array([*order, len(levels)])


def _exact(label: str) -> str:
    return f"={label}"


def _loose(label: str) -> str:
    return f"~{label_key(label)}"


def _spellings_of(labels: list[str]) -> dict[str, str]:
    """One for each label. It is loose, unless another label would then share it."""
    uses = Counter(map(_loose, labels))
    return {(_loose if uses[_loose(label)] == 1 else _exact)(label): label for label in labels}


def _are_patients(by: Sequence[str], codes: Array, patients: Array | None) -> bool:
    """Sites are not, even if they were given as the groups that are held out together."""
    if any(may_be_patients(name, codes.max() + 1, len(codes)) for name in by):
        return True
    if patients is None or all(names_patients(name) is False for name in by):
        return False
    return np.array_equal(pd.factorize(codes)[0], pd.factorize(patients)[0])


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """For each row, the code of its group among `size`, and what multiplies that group's effect."""

    codes: Array
    values: Array
    size: int

    __repr__ = brief_repr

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

    __repr__ = brief_repr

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
