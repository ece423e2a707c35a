"""Screening common terms beside group terms, under a canonical link. See `screening`."""

from collections.abc import Sequence

import numpy as np

from bayesel.fitting.linalg import inverse_cholesky
from bayesel.projection.group_anchor import GroupAnchor, Linearised
from bayesel.projection.projector import RIDGE
from bayesel.projection.screening import ROUNDING, batches, curvature_rate, gain_factor, in_folds
from bayesel.runtime import Array


def screened_beside_groups(
    parent: GroupAnchor, options: Sequence[str], ceilings: Array, folds: Array
) -> Array:
    """Options x folds: what each fold's objective will not exceed with that term added."""
    targets, found = parent.targets, np.zeros((len(options), len(folds)))
    candidates = [_Candidates(parent, terms) for terms in batches(parent, options)]
    for cluster, held in enumerate(parent.linearised()):
        room = max(ceilings[cluster] - parent.fit.value[cluster], 0)
        gains = np.vstack([some.gains(held, room, folds) for some in candidates])
        found += (held.values(folds) + gains) * targets.cluster_weights[folds, cluster]
    return found


class _Candidates:
    """The columns of some terms. `owns` is terms x those."""

    def __init__(self, parent: GroupAnchor, terms: Sequence[str]) -> None:
        self.targets, posterior = parent.targets, parent.targets.posterior
        positions = [posterior.design.encoder.positions[term] for term in terms]
        columns = np.concatenate(positions)
        self.columns = np.ascontiguousarray(posterior.design.matrix[:, columns].T)
        self.parameters = posterior.likelihood.n_base + columns
        self.owns = np.eye(len(terms)).repeat([len(own) for own in positions], axis=1)
        self.rate = curvature_rate(parent.submodel.likelihood)
        self.negligible = ROUNDING * posterior.likelihood.unit

    def gains(self, held: Linearised, room: float, folds: Array) -> Array:
        """Terms x folds, for one cluster."""
        information, layout = held.information, held.information.layout
        weighted = self.columns * information.weights
        cross = layout.gradient(self.columns @ information.cross[0].T, weighted).T[None]
        shared = information.standardised(cross)[0]
        apart = weighted @ self.columns.T - shared.T @ shared + RIDGE * np.eye(len(weighted))
        axes = inverse_cholesky((apart * (self.owns.T @ self.owns))[None])[0]
        target = self.targets.whole[held.cluster, self.parameters]
        pull = axes @ (target + self.columns @ held.by_row)
        decrement = self.owns @ pull[:, None] ** 2

        # What the held parameters can do of a column's step, they undo.
        slopes = (self.owns * pull) @ axes
        undone = information.solve(cross @ slopes.T)[0].T
        move = np.abs(slopes @ self.columns - layout.eta(undone)).max(axis=1, keepdims=True)
        move = self.rate * (move + np.abs(undone[:, : layout.n_base]).max(axis=1, keepdims=True))
        gain = np.fmin(gain_factor(move) * (decrement + self.negligible) / 2, room)
        if not folds[-1]:
            return gain
        draws = self.targets.clusters[held.cluster]
        shifts = self.targets.posterior.statistics[np.ix_(draws, self.parameters)] - target
        pulls = (axes @ (shifts.T - shared.T @ held.steps) + pull[:, None]) @ held.shares(folds).T
        return in_folds(gain, decrement, move, room, self.owns @ pulls**2)
