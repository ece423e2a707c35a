"""Forward search in every fold at once.

Folds share most of their term sets. Each set is fitted once, to the whole posterior, which
brackets its objective in every fold. A fold fits a candidate itself only when the brackets
overlap, so the paths are those of a separate search in each fold.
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

    def _limits(self, anchors: list[Anchor], folds: Array) -> Array:
        return np.tensordot(self.weights, [anchor.limits(folds) for anchor in anchors], 1)

    def _exact(self, anchors: list[Anchor], folds: Array) -> Array:
        return self.weights @ [anchor.exact(folds) for anchor in anchors]

    def _winners(
        self, parent: list[Anchor], children: list[list[Anchor]], prices: Array, folds: Array
    ) -> Array:
        """For each fold, the child with the largest gain for its price."""
        lower, upper = np.stack([self._limits(child, folds) for child in children], axis=1)
        priced, prices = bool(np.ptp(prices)), prices[:, None]
        # At equal prices the parent's objective cancels.
        before = self._limits(parent, folds) if priced else np.zeros((2, len(folds)))
        while True:
            least, most = (lower - before[1]) / prices, (upper - before[0]) / prices
            contending = most >= least.max(axis=0) - TIE
            undecided = contending.sum(axis=0) > 1
            if (vague := undecided & (before[0] < before[1])).any():
                before[:, vague] = self._exact(parent, folds[vague])
                continue
            open_calls = contending & undecided & (lower < upper)
            if not open_calls.any():
                return contending.argmax(axis=0)
            # The likeliest winner is fitted first, since its value may rule out the rest.
            likeliest = np.where(open_calls, np.maximum(least, -1e300), -np.inf).argmax(axis=0)
            for child in np.unique(likeliest[open_calls.any(axis=0)]):
                due = (likeliest == child) & open_calls[child]
                lower[child, due] = upper[child, due] = self._exact(children[child], folds[due])
