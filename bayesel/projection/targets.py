"""What a search fits: a posterior's clusters, reweighted for each fold."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from bayesel.fitting.bounds import gain_limits
from bayesel.fitting.newton import Ridged
from bayesel.projection.group_projector import group_statistics
from bayesel.projection.projector import RIDGE, Projected, Submodel, best_possible
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

FOLDS_AT_ONCE = 256
CELLS_AT_ONCE = 2**16
EXACT = 2


class Targets:
    """Fold 0 is the whole posterior; each further fold is a row of leave-out weights.

    A fold's objective for a term set is the sum over clusters of the cluster's weight times the
    expected log-likelihood of its projection: minus the KL divergence, up to a constant.
    """

    def __init__(
        self, posterior: Posterior, clusters: list[Array], fold_weights: Array | None = None
    ) -> None:
        self.posterior, self.clusters = posterior, clusters
        whole = np.full((1, len(posterior)), 1 / len(posterior))
        self.draw_weights = whole if fold_weights is None else np.vstack([whole, fold_weights])
        masses = np.column_stack([self._weights(draws).sum(axis=1) for draws in clusters])
        self.cluster_weights = masses / masses.sum(axis=1, keepdims=True)
        alone = fold_weights is None
        self.whole = posterior.averages(clusters) if alone else self.statistics(np.arange(1))[0]

    def __len__(self) -> int:
        return len(self.draw_weights)

    def _weights(self, draws: Array, folds: Array | None = None) -> Array:
        # The floor keeps a target defined for a cluster that a fold gives no weight.
        weights = self.draw_weights
        return np.maximum(
            weights.take(draws, axis=1) if folds is None else weights[np.ix_(folds, draws)], 1e-200
        )

    @cached_property
    def shares(self) -> list[Array]:
        """For each cluster, folds x its draws: their weights within it."""
        return [self._shares(draws) for draws in self.clusters]

    def _shares(self, draws: Array, folds: Array | None = None) -> Array:
        weights = self._weights(draws, folds)
        return weights / weights.sum(axis=1, keepdims=True)

    def _means(self, draws: Array, folds: Array | None = None) -> Array:
        return self._shares(draws, folds) @ self.posterior.statistics[draws]

    @cached_property
    def groups(self) -> Array:
        """Draws x the statistics of the group terms."""
        return group_statistics(self.posterior, np.arange(len(self.posterior)))

    @cached_property
    def whole_groups(self) -> Array:
        return np.array([self.groups[draws].mean(axis=0) for draws in self.clusters])

    def statistics(self, folds: Array) -> Array:
        """Folds x clusters x statistics."""
        if "shifts" in vars(self):
            return self.whole + self.shifts[:, :, folds].transpose(2, 0, 1)
        return np.stack([self._means(draws, folds) for draws in self.clusters], axis=1)

    @cached_property
    def shifts(self) -> Array:
        """Clusters x statistics x folds: how far each fold moves each cluster's target."""
        shifts = np.empty((*self.whole.shape, len(self)))
        for shift, draws, whole in zip(shifts, self.clusters, self.whole, strict=True):
            shift[:] = (self._means(draws) - whole).T
        return shifts

    def shifts_of(self, parameters: Array, folds: Array) -> Array:
        """Part of `shifts`. Folds are in order."""
        if folds[-1] - folds[0] < 4 * len(folds):
            near = self.shifts[:, parameters, folds[0] : folds[-1] + 1]
            return near if near.shape[2] == len(folds) else near.take(folds - folds[0], axis=2)
        return self.shifts[:, parameters[:, None], folds]

    def ceilings(self, terms: Collection[str]) -> Array:
        """Each cluster's objective in fold 0, with all of these terms."""
        return best_possible(Submodel(self.posterior, terms), self.clusters, self.whole)


class Anchor:
    """A term set fitted to the whole posterior, from which each fold's objective is bracketed.

    With a canonical link a fold only tilts the objective, by d'theta for its shift d. Its maximum
    is near F + d'b + d'inv(H)d / 2, and `gain_limits` says how near.
    """

    def __init__(self, targets: Targets, terms: frozenset[str], parent: "Anchor | None") -> None:
        self.targets, self.submodel = targets, Submodel(targets.posterior, terms)
        self.smaller = parent.fit if parent else None

    @cached_property
    def fit(self) -> Projected:
        return self.submodel.project(self.targets.whole, self.smaller)

    @property
    def objective(self) -> Ridged:
        return Ridged(self.submodel.toward(self.targets.whole), RIDGE)

    @property
    def whole(self) -> float:
        """Fold 0's objective."""
        return float(self.targets.cluster_weights[0] @ self.fit.value)

    @cached_property
    def inverse_factor(self) -> Array:
        members = np.arange(len(self.fit.theta))
        return self.objective.inverse_factor(self.fit.theta, members)

    @cached_property
    def self_concordance(self) -> Array:
        return self.objective.likelihood.self_concordance(self.inverse_factor)

    def limits(self, folds: Array, effort: int = 0) -> Array:
        """2 x folds: a lower and an upper limit on each fold's objective. Folds are in order.

        Effort 0 seldom touches the rows, 1 takes one pass over them, and 2 fits, so that the
        limits meet.
        """
        found = np.full((2, len(folds)), [[-np.inf], [np.inf]])
        if folds[0] == 0:
            found[:, 0] = self.whole
        # Brackets cost about as much as three fits.
        if not self.targets.posterior.likelihood.canonical or (effort == 0 and len(folds) < 3):
            effort = EXACT
        method = [self._from_anchor, self._after_one_step, self._fitted][effort]
        size = FOLDS_AT_ONCE if effort == 0 else max(1, CELLS_AT_ONCE // self._cells)
        for start in range(int(folds[0] == 0), len(folds), size):
            part = folds[start : start + size]
            found[:, start : start + size] = np.vecdot(
                method(part), self.targets.cluster_weights[part]
            )
        return found

    @property
    def _cells(self) -> int:
        return len(self.targets.clusters) * len(self.targets.posterior.design.matrix)

    def _shifts(self, folds: Array) -> Array:
        return self.targets.shifts_of(self.submodel.parameters, folds)

    # Each effort gives 2 x folds x clusters.

    def _from_anchor(self, folds: Array) -> Array:
        shifts = self._shifts(folds)
        # One product gives each shift's standardised form and, in the last row, d'b.
        images = np.concatenate([self.inverse_factor, self.fit.theta[:, None]], axis=1) @ shifts
        decrement = np.einsum("cpf,cpf->fc", images[:, :-1], images[:, :-1])
        found = self.fit.value + images[:, -1].T + gain_limits(decrement, self.self_concordance)
        # The upper limit grows without bound as this nears 1, and one cluster would spoil a fold.
        fold, cluster = np.nonzero(decrement * self.self_concordance**2 > 0.7)
        size = max(1, CELLS_AT_ONCE // len(self.targets.posterior.design.matrix))
        for start in range(0, len(fold), size):
            f, c = fold[start : start + size], cluster[start : start + size]
            found[:, f, c] = self._stepped(shifts[c, :, f][..., None], c)[..., 0]
        return found

    def _after_one_step(self, folds: Array) -> Array:
        return self._stepped(self._shifts(folds), np.arange(len(self.fit.theta))).mT

    def _stepped(self, shifts: Array, clusters: Array) -> Array:
        """2 x clusters x folds, from a Newton step for clusters x parameters x folds of shifts."""
        inverse_factor, self_concordance = (
            self.inverse_factor[clusters],
            self.self_concordance[clusters, None],
        )
        standardised = inverse_factor @ shifts
        theta = self.fit.theta[clusters, :, None] + inverse_factor.mT @ standardised
        count, size, folds = theta.shape
        value, gradient = self.objective.score(theta.mT.reshape(-1, size), clusters.repeat(folds))
        value = value.reshape(count, folds) + (theta * shifts).sum(axis=1)
        remaining = inverse_factor @ (gradient.reshape(count, folds, size).mT + shifts)
        decrement = (remaining**2).sum(axis=1)
        # The step has changed the curvature by this factor at most.
        change = np.exp(np.minimum(self_concordance * np.sqrt((standardised**2).sum(axis=1)), 100))
        lower = gain_limits(decrement / change, self_concordance * change**0.5)[0]
        upper = gain_limits(decrement * change, self_concordance * change**0.5)[1]
        return value + np.array([lower, upper])

    def _fitted(self, folds: Array) -> Array:
        statistics = np.concatenate(self.targets.statistics(folds))
        nearest = self.fit if "fit" in vars(self) else self.smaller
        return self.submodel.project(statistics, nearest).value.reshape(1, len(folds), -1)
