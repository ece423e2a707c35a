"""A search's term sets that hold a group term."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bayesel.fitting.mixed import MixedObjective
from bayesel.projection.group_projector import GroupSubmodel, has_group_terms
from bayesel.projection.projector import Projected
from bayesel.projection.targets import Anchor, Targets
from bayesel.runtime import Array


class GroupAnchor(Anchor):
    """Fold 0 is fitted, and every other fold takes one Newton step from that fit."""

    @property
    def grouped(self) -> GroupSubmodel:
        """Not kept, since it holds a copy of its columns."""
        return GroupSubmodel(self.targets.posterior, self.submodel.terms)

    @cached_property
    def fit(self) -> Projected:
        return self.grouped.project(self.targets.whole, self.targets.whole_groups, self.smaller)

    def linearised(self) -> Iterator["Linearised"]:
        """Each cluster's fit in turn."""
        grouped = self.grouped
        whole = grouped.objective(self.targets.whole, self.targets.whole_groups)
        for cluster, theta in enumerate(grouped.whole_theta(self.fit)):
            yield Linearised(self, grouped, whole, cluster, theta[None])

    def limits(self, folds: Array, effort: int = 0) -> Array:
        if not folds[-1]:
            return np.full((2, 1), self.whole)
        values = np.column_stack([one.values(folds) for one in self.linearised()])
        return np.tile(np.vecdot(values, self.targets.cluster_weights[folds]), (2, 1))


class Linearised:
    """One cluster's objective about its maximum.

    A fold reweights the cluster's draws, and so mixes their gradients. One product of those serves
    all the folds. The cluster keeps its variances, as it keeps its draws.
    """

    def __init__(
        self,
        anchor: GroupAnchor,
        grouped: GroupSubmodel,
        whole: MixedObjective,
        cluster: int,
        theta: Array,
    ) -> None:
        self.targets, self.grouped, self.whole = anchor.targets, grouped, whole
        self.cluster, self.theta, self.value = cluster, theta, anchor.fit.value[cluster]
        self.information = whole.information(theta, np.array([cluster]))

    @cached_property
    def by_row(self) -> Array:
        """The gradient in each row's eta, as `Pointwise.row_score` gives it."""
        layout = self.grouped.layout
        eta, base = layout.eta(self.theta), self.theta[:, : layout.n_base]
        return self.whole.likelihood.row_score(eta, base, np.array([self.cluster]))[2][0]

    @cached_property
    def _each(self) -> tuple[Array, Array, Array]:
        """Each draw's objective here, its gradient, and how far its ridge's centre lies."""
        targets, precisions = self.targets, self.whole.precisions[self.cluster]
        draws = targets.clusters[self.cluster]
        each = self.grouped.objective(targets.posterior.statistics[draws], targets.groups[draws])
        each.precisions[:] = precisions
        centres = (each.centres - self.whole.centres[self.cluster]) * np.sqrt(precisions)
        return *each.score(self.theta, np.arange(len(draws))), centres

    @cached_property
    def steps(self) -> Array:
        """Parameters x draws: each draw's standardised gradient."""
        return self.information.standardised(self._each[1].T[None])[0]

    def shares(self, folds: Array) -> Array:
        return self.targets.shares[self.cluster][folds]

    def values(self, folds: Array) -> Array:
        """Each fold's objective after its step."""
        if not folds[-1]:
            return np.array([self.value])
        # The objective is linear in the statistics, but for the square of the ridge's centre.
        (values, _, centres), shares = self._each, self.shares(folds)
        squares = centres @ centres.T
        linear = shares @ (values + np.diag(squares) / 2)
        return linear + np.vecdot(shares @ (self.steps.T @ self.steps - squares), shares) / 2


def anchor_of(targets: Targets, terms: frozenset[str], parent: Anchor | None) -> Anchor:
    kind = GroupAnchor if has_group_terms(targets.posterior, terms) else Anchor
    return kind(targets, terms, parent)


def ceilings_of(targets: Targets, terms: list[str]) -> Array:
    """Each cluster's objective in fold 0, with all of these terms."""
    if has_group_terms(targets.posterior, terms):
        return GroupAnchor(targets, frozenset(terms), None).fit.value
    return targets.ceilings(terms)
