"""A search's term sets that hold a group term."""

from functools import cached_property

import numpy as np

from bayesel.projection.group_projector import GroupSubmodel, has_group_terms
from bayesel.projection.projector import Projected
from bayesel.projection.targets import Anchor, Targets
from bayesel.runtime import Array


class GroupAnchor(Anchor):
    """Fold 0 is fitted, and every other fold takes one Newton step from that fit.

    A fold reweights each cluster's draws, and so mixes their gradients. One product of those
    serves all the folds. A cluster keeps its variances, as it keeps its draws.
    """

    def __init__(self, targets: Targets, terms: frozenset[str], parent: Anchor | None) -> None:
        super().__init__(targets, terms, parent)
        self.terms = terms

    @property
    def grouped(self) -> GroupSubmodel:
        """Not kept, since it holds a copy of its columns."""
        return GroupSubmodel(self.targets.posterior, self.terms)

    @cached_property
    def fit(self) -> Projected:
        return self.grouped.project(self.targets.whole, self.targets.whole_groups, self.smaller)

    def limits(self, folds: Array, effort: int = 0) -> Array:
        values = np.full(len(folds), self.whole)
        if (others := folds[folds > 0]).size:
            values[folds > 0] = np.vecdot(
                self._stepped_folds(others), self.targets.cluster_weights[others]
            )
        return np.array([values, values])

    def _stepped_folds(self, folds: Array) -> Array:
        """Folds x clusters."""
        targets, grouped = self.targets, self.grouped
        whole = grouped.objective(targets.whole, targets.whole_groups)
        found = []
        for cluster, theta in enumerate(grouped.whole_theta(self.fit)):
            draws, precisions = targets.clusters[cluster], whole.precisions[cluster]
            each = grouped.objective(targets.posterior.statistics[draws], targets.groups[draws])
            each.precisions[:] = precisions
            values, gradients = each.score(theta[None], np.arange(len(draws)))
            information = whole.information(theta[None], np.array([cluster]))
            steps = information.standardised(gradients.T[None])[0]
            # The objective is linear in the statistics, but for the square of the ridge's centre.
            centres = (each.centres - whole.centres[cluster]) * np.sqrt(precisions)
            squares, shares = centres @ centres.T, targets.shares[cluster][folds]
            linear = shares @ (values + np.diag(squares) / 2)
            found.append(linear + np.vecdot(shares @ (steps.T @ steps - squares), shares) / 2)
        return np.column_stack(found)


def anchor_of(targets: Targets, terms: frozenset[str], parent: Anchor | None) -> Anchor:
    kind = GroupAnchor if has_group_terms(targets.posterior, terms) else Anchor
    return kind(targets, terms, parent)


def ceilings_of(targets: Targets, terms: list[str]) -> Array:
    """Each cluster's objective in fold 0, with all of these terms."""
    if has_group_terms(targets.posterior, terms):
        return GroupAnchor(targets, frozenset(terms), None).fit.value
    return targets.ceilings(terms)
