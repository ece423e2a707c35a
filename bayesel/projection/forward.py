"""Forward search in every fold at once.

Folds share most of their term sets. Each set is fitted once, to the whole posterior, which
brackets its objective in every fold. Where brackets overlap they are narrowed, in the end by
fitting, so the paths are those of a separate search in each fold.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np

from bayesel.projection.search import Search
from bayesel.projection.targets import Anchor
from bayesel.runtime import Array

TIE = 1e-9  # a share of the removable divergence: closer candidates go by column order


class ForwardSearch(Search):
    @cached_property
    def anchors(self) -> dict[frozenset[str], list[Anchor]]:
        """The fits of each term set at which some fold stands."""
        return {frozenset(): self.current}

    def advance(self) -> None:
        standing = defaultdict(list)
        for fold, path in enumerate(self.paths):
            standing[frozenset(path)].append(fold)
        reached: dict[frozenset[str], list[Anchor]] = {}
        for held, folds in standing.items():
            parent, options = self.anchors[held], self.options(held)
            if not options:
                reached[held] = parent
                continue
            children = [
                reached.get(held | {term}) or self._fit(held | {term}, parent) for term in options
            ]
            winners = self._winners(parent, children, self._prices(held, options), np.array(folds))
            for fold, winner in zip(folds, winners, strict=True):
                self.paths[fold].append(options[winner])
                reached[held | {options[winner]}] = children[winner]
        self.anchors = reached
        self.current = reached[frozenset(self.paths[0])]

    def _fit(self, terms: frozenset[str], parent: list[Anchor]) -> list[Anchor]:
        return [Anchor(anchor.targets, terms, anchor) for anchor in parent]

    def _prices(self, held: frozenset[str], options: list[str]) -> Array:
        if self.costs is None:
            return np.ones(len(options))
        prices = np.array([self.costs.added(t, [*self.design.forced, *held]) for t in options])
        return prices / prices.min()

    def _limits(self, anchors: list[Anchor], folds: Array, effort: int = 0) -> Array:
        pairs = zip(self.weights, anchors, strict=True)
        return sum((weight * anchor.limits(folds, effort) for weight, anchor in pairs), np.zeros(1))

    def _winners(
        self, parent: list[Anchor], children: list[list[Anchor]], prices: Array, folds: Array
    ) -> Array:
        """For each fold, the child with the largest gain for its price."""
        # At equal prices the parent's objective cancels. Otherwise it is the last row.
        sets = [*children, parent] if np.ptp(prices) else children
        lower, upper = np.stack([self._limits(anchors, folds) for anchors in sets], axis=1)
        efforts, count = np.zeros(lower.shape, int), len(children)
        while True:
            before = (lower[-1], upper[-1]) if len(sets) > count else (0, 0)
            least = (lower[:count] - before[1]) / prices[:, None]
            most = (upper[:count] - before[0]) / prices[:, None]
            contending = np.ones(lower.shape, bool)
            contending[:count] = most >= least.max(axis=0) - TIE
            vague = contending & (contending[:count].sum(axis=0) > 1) & (lower < upper)
            if not vague.any():
                return contending[:count].argmax(axis=0)
            due = vague & (efforts == efforts[vague].min())
            effort = int(efforts[due][0]) + 1
            efforts[due] = effort
            for index in np.flatnonzero(due.any(axis=1)):
                own = due[index]
                lower[index, own], upper[index, own] = self._limits(sets[index], folds[own], effort)
