"""Forward search in every fold at once.

Folds share most of their term sets. Each set that passes the screening is fitted once, to the
whole posterior, which brackets its objective in every fold. Where brackets overlap they are
narrowed, in the end by fitting, so the paths are those of a separate search in each fold.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesel.projection.group_anchor import anchor_of
from bayesel.projection.group_screening import screened_beside_groups
from bayesel.projection.screening import screened
from bayesel.projection.search import Search
from bayesel.projection.targets import Anchor
from bayesel.runtime import Array

TIE = 1e-9  # a share of the removable divergence: closer candidates go by column order
LEAST_SCREENED = 5  # candidates, below which it is as quick to fit them all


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
            own = np.array(folds)
            most = self._screened(parent, options, own)
            winners = self._winners(parent, children, most, self._prices(held, options), own)
            for fold, winner in zip(folds, winners, strict=True):
                self.paths[fold].append(options[winner])
                reached[held | {options[winner]}] = children[winner]
        self.anchors = reached
        self.current = reached[frozenset(self.paths[0])]

    def _fit(self, terms: frozenset[str], parent: list[Anchor]) -> list[Anchor]:
        return [anchor_of(anchor.targets, terms, anchor) for anchor in parent]

    def _prices(self, held: frozenset[str], options: list[str]) -> Array:
        if self.costs is None:
            return np.ones(len(options))
        prices = np.array([self.costs.added(t, [*self.design.forced, *held]) for t in options])
        return prices / prices.min()

    def _limits(self, anchors: list[Anchor], folds: Array, effort: int = 0) -> Array:
        pairs = zip(self.weights, anchors, strict=True)
        return sum((weight * anchor.limits(folds, effort) for weight, anchor in pairs), np.zeros(1))

    def _screened(self, parent: list[Anchor], options: list[str], folds: Array) -> Array:
        """Options x folds: upper limits on the objective, found without fitting."""
        # Only under a canonical link does a fold just shift the gradient.
        canonical = all(part.posterior.likelihood.canonical for part in self.parts)
        upper = np.full((len(options), len(folds)), np.inf)
        common = [term for term in options if term not in self.design.encoder.group_terms]
        is_grouped = bool(parent[0].fit.effects)
        if len(common) < LEAST_SCREENED or (not canonical and (folds[-1] or is_grouped)):
            return upper
        screen: Callable[..., Array] = screened_beside_groups if is_grouped else screened
        parts = zip(self.weights, parent, self.ceilings, strict=True)
        limits = np.sum([w * screen(one, common, top, folds) for w, one, top in parts], axis=0)
        upper[np.isin(options, common)] = limits
        return upper

    def _winners(
        self,
        parent: list[Anchor],
        children: list[list[Anchor]],
        upper: Array,
        prices: Array,
        folds: Array,
    ) -> Array:
        """For each fold, the child with the largest gain for its price.

        `upper` holds the children's screened limits, which count as effort -1.
        """
        sets, count = list(children), len(children)
        lower, efforts = np.full(upper.shape, -np.inf), np.full(upper.shape, -1)
        # At equal prices the parent's objective cancels. Otherwise it is the last row.
        if np.ptp(prices):
            sets.append(parent)
            low, high = self._limits(parent, folds)
            lower, upper = np.vstack([lower, low]), np.vstack([upper, high])
            efforts = np.vstack([efforts, np.zeros(len(folds), int)])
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
            indices = np.flatnonzero(due.any(axis=1))
            if effort == 0:  # one at a time, since the likeliest may rule out the others
                leaders = np.where(due[:count], most, -np.inf)[:, due.any(axis=0)].argmax(axis=0)
                indices = np.array([np.bincount(leaders).argmax()])
            for index in indices:
                own = due[index]
                efforts[index, own] = effort
                lower[index, own], upper[index, own] = self._limits(sets[index], folds[own], effort)
