"""Filling the gaps in a row of the terms' columns from the rest of that row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesel.design.terms import as_tuples
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Patterns:
    """The rows that lack the same number of columns, so that their regressions go in one batch.

    Row `rows[i]` lacks the columns `lacking[which[i]]`.
    """

    rows: Array
    which: Array
    lacking: Array

    @classmethod
    def of(cls, gaps: Array) -> list["Patterns"]:
        counts, found = gaps.sum(axis=1), []
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            packed = np.ascontiguousarray(np.packbits(gaps[rows], axis=1))
            keys = packed.view(f"V{packed.shape[1]}").ravel()
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            found.append(cls(rows, which, gaps[rows[first]].nonzero()[1].reshape(-1, count)))
        return found

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        return self.rows[:, None], self.lacking[self.which]

    def covariances(self, precision: Array) -> Array:
        """For each pattern, the covariance of its gaps given its other cells."""
        return np.linalg.inv(precision[self.lacking[:, :, None], self.lacking[:, None, :]])

    def means(self, covariances: Array, pull: Array) -> Array:
        """The gaps' regressions. `pull` is the rows, with 0 in their gaps, times the precision."""
        return -np.einsum("rij,rj->ri", covariances.take(self.which, axis=0), pull[self.cells])


@dataclass(frozen=True)
class Block:
    """Columns that tell of one another, by their positions, with their correlations."""

    columns: tuple[int, ...]
    correlation: tuple[tuple[float, ...], ...]

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.correlation)


@dataclass(frozen=True)
class Filler:
    """Each column's mean, standard deviation and rounded range, and the correlations in blocks.

    A gap takes its linear regression on the cells that its row has in its block, within the range.
    The moments give the regression of any columns on any others, so a model of fewer columns
    keeps only its own part. Missing indicators are among the columns: they tell such a model how
    the rows with a gap differed in the columns that it has dropped.
    """

    centre: tuple[float, ...]
    scale: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    blocks: tuple[Block, ...]

    def subset(self, columns: list[int]) -> "Filler":
        places, blocks = {column: place for place, column in enumerate(columns)}, []
        for block in self.blocks:
            kept = [index for index, column in enumerate(block.columns) if column in places]
            if len(kept) > 1:
                correlation = np.array([block.correlation[index] for index in kept])[:, kept]
                own = tuple(places[block.columns[index]] for index in kept)
                blocks.append(Block(own, as_tuples(correlation)))
        centre, scale, low, high = (
            tuple(values[column] for column in columns)
            for values in (self.centre, self.scale, self.low, self.high)
        )
        return Filler(centre, scale, low, high, tuple(blocks))

    def _with_gaps(self, gaps: Array) -> Iterator[tuple[Block, Array, list[Patterns], Array]]:
        """Each block with gaps, its columns, the rows that lack some, and those that lack all.

        The last have no regression, and for a factor of many levels theirs would be costly.
        """
        incomplete = np.any(gaps, axis=0)
        for block in self.blocks:
            if incomplete[columns := np.array(block.columns)].any():
                own = gaps[:, columns]
                lacks_all = np.all(own, axis=1)
                own[lacks_all] = False
                yield block, columns, Patterns.of(own), lacks_all

    def fill(self, matrix: Array) -> Array:
        """The matrix without NaN. No row affects another."""
        filled, gaps = matrix.copy(order="K"), np.isnan(matrix)
        rows = gaps.any(axis=1)
        filled[gaps] = self._expected(matrix[rows], gaps[rows])
        return filled

    def _expected(self, matrix: Array, gaps: Array) -> Array:
        """The value of each gap, row by row."""
        standard = (matrix - self.centre) / self.scale
        np.copyto(standard, 0, where=gaps)
        incomplete = np.any(gaps, axis=0)
        for block, columns, patterns, _ in self._with_gaps(gaps):
            if not patterns:
                continue
            own, lacking = standard.take(columns, axis=1), incomplete[columns]
            pull = np.zeros(own.shape)
            # Unlike a matrix product, this rounds a row the same way in any batch.
            pull[:, lacking] = np.einsum("ij,kj->ik", own, block.precision[lacking])
            for alike in patterns:
                means = alike.means(alike.covariances(block.precision), pull)
                standard[alike.cells[0], columns[alike.cells[1]]] = means
        where = np.nonzero(gaps)[1]
        parts = self.scale, self.centre, self.low, self.high
        scale, centre, low, high = (np.take(part, where) for part in parts)
        return np.clip(standard[gaps] * scale + centre, low, high)

    def covariance(self, gaps: Array, slopes: Array) -> Array:
        """Rows x width x width: what the gaps leave unknown of sums with these slopes.

        `slopes` is rows x columns x width.
        """
        slopes = slopes * (gaps * self.scale)[:, :, None]
        alone = np.ones(gaps.shape[1], bool)
        alone[[column for block in self.blocks for column in block.columns]] = False
        total = slopes[:, alone].mT @ slopes[:, alone]
        for block, columns, patterns, lacks_all in self._with_gaps(gaps):
            within = slopes[:, columns]
            own = within[lacks_all].mT
            total[lacks_all] += np.tensordot(own, block.correlation, 1) @ own.mT
            for alike in patterns:
                own = within[alike.cells]
                total[alike.rows] += own.mT @ alike.covariances(block.precision)[alike.which] @ own
        return total
