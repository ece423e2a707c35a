"""What a search fits: a posterior's clusters, reweighted for each fold."""

from functools import cached_property

import numpy as np

from bayesel.fitting.bounds import gain_limits
from bayesel.fitting.newton import Ridged
from bayesel.projection.projector import RIDGE, Projected, Submodel, best_possible
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

FOLDS_AT_ONCE = 256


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
        self.whole = self.statistics(np.arange(1))[0]

    def __len__(self) -> int:
        return len(self.draw_weights)

    def _weights(self, draws: Array, folds: Array | slice = slice(None)) -> Array:
        # The floor keeps a target defined for a cluster that a fold gives no weight.
        return np.maximum(self.draw_weights[folds][:, draws], 1e-200)

    def _means(self, draws: Array, folds: Array | slice) -> Array:
        weights = self._weights(draws, folds)
        return (weights / weights.sum(axis=1, keepdims=True)) @ self.posterior.statistics[draws]

    def statistics(self, folds: Array) -> Array:
        """Folds x clusters x statistics."""
        return np.stack([self._means(draws, folds) for draws in self.clusters], axis=1)

    @cached_property
    def shifts(self) -> Array:
        """Clusters x statistics x folds: how far each fold moves each cluster's target."""
        shifts = np.empty((*self.whole.shape, len(self)))
        for shift, draws, whole in zip(shifts, self.clusters, self.whole, strict=True):
            shift[:] = (self._means(draws, slice(None)) - whole).T
        return shifts

    @cached_property
    def ceiling(self) -> float:
        """Fold 0's objective with every term."""
        mixture = np.zeros((len(self.clusters), len(self.posterior)))
        for row, draws in zip(mixture, self.clusters, strict=True):
            row[draws] = 1 / len(draws)
        return float(self.cluster_weights[0] @ best_possible(self.posterior, mixture))


class Anchor:
    """A term set fitted to the whole posterior, from which each fold's objective is bracketed.

    With a canonical link a fold only tilts the objective, by d'theta for its shift d. Its maximum
    is near F + d'b + d'inv(H)d / 2, and `gain_limits` says how near.
    """

    def __init__(self, targets: Targets, terms: frozenset[str], parent: "Anchor | None") -> None:
        self.targets = targets
        self.submodel = Submodel(targets.posterior, terms)
        self.fit: Projected = self.submodel.project(targets.whole, parent.fit if parent else None)
        self.whole = float(targets.cluster_weights[0] @ self.fit.value)

    @cached_property
    def whitener(self) -> Array:
        members = np.arange(len(self.fit.theta))
        return Ridged(self.fit.likelihood, RIDGE).whitener(self.fit.theta, members)

    def limits(self, folds: Array) -> tuple[Array, Array]:
        """A lower and an upper limit on each fold's objective."""
        lower, upper = np.full((2, len(folds)), [[-np.inf], [np.inf]])
        if folds.any() and self.fit.likelihood.canonical:
            reach = self.fit.likelihood.reach(self.whitener)[:, None]
            # One product gives each shift's whitened form and, in the last row, d'b.
            maps = np.concatenate([self.whitener, self.fit.theta[:, None]], axis=1)
            for start in range(0, len(folds), FOLDS_AT_ONCE):
                part = slice(start, start + FOLDS_AT_ONCE)
                images = maps @ self._shifts(folds[part])
                decrement = np.einsum("cpf,cpf->cf", images[:, :-1], images[:, :-1])
                tilted = self.fit.value[:, None] + images[:, -1]
                weights = self.targets.cluster_weights[folds[part]].T
                low, high = gain_limits(decrement, reach)
                lower[part] = (weights * (tilted + low)).sum(axis=0)
                upper[part] = (weights * (tilted + high)).sum(axis=0)
        lower[folds == 0] = upper[folds == 0] = self.whole
        return lower, upper

    def _shifts(self, folds: Array) -> Array:
        shifts, parameters = self.targets.shifts, self.submodel.parameters
        if folds[-1] - folds[0] < 4 * len(folds):
            near = shifts[:, parameters, folds[0] : folds[-1] + 1]
            return near.take(folds - folds[0], axis=2)
        return shifts[:, parameters[:, None], folds]

    def exact(self, folds: Array) -> Array:
        """These folds' objectives, by fitting."""
        values = []
        for part in np.array_split(folds, -(-len(folds) // 16)):
            statistics = self.targets.statistics(part)
            likelihood = self.submodel.toward(statistics.reshape(-1, statistics.shape[2]))
            start = np.tile(self.fit.theta, (len(part), 1))
            value = self.submodel.solve(
                likelihood, start, np.tile(self.whitener, (len(part), 1, 1))
            )[1]
            values.append(
                np.vecdot(value.reshape(len(part), -1), self.targets.cluster_weights[part])
            )
        return np.concatenate(values)
