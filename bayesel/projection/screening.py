"""Ruling out most of a step's candidates without fitting them.

From the fit of the terms held so far, one Newton step toward each candidate foretells its gain,
as a score test does. The step is then taken. If little gradient is left there, the objective was
nearly quadratic, and the gain is the foretold one within a margin. If much is left, as for a
skewed column or near separation, the candidate may gain all that any terms could.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesel.families.products import spans
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.fitting.newton import Ridged
from bayesel.projection.projector import RIDGE, Submodel, target_spans
from bayesel.projection.targets import FOLDS_AT_ONCE, Anchor
from bayesel.runtime import Array

PARAMETERS_AT_ONCE = 96
# With a share s of the gradient left, a gain is about 1 + 2 s / 3 times the foretold one.
MOST_LEFT = 0.25
MARGIN, MARGIN_PER_LEFT = 1.1, 4.0


def screened(parent: Anchor, options: Sequence[str], ceilings: Array, folds: Array) -> Array:
    """Options x folds: what each fold's objective will not exceed with that term added.

    `ceilings` holds each cluster's objective with all terms.
    """
    found = []
    for terms in _batches(parent, options):
        steps = _Steps(parent, terms, ceilings)
        parts = [steps.limits(folds[span]) for span in spans(len(folds), 1, cells=FOLDS_AT_ONCE)]
        found.append(np.hstack(parts))
    return np.vstack(found)


def _batches(parent: Anchor, options: Sequence[str]) -> Iterator[list[str]]:
    posterior, size = parent.targets.posterior, 0
    batch: list[str] = []
    for term in options:
        added = len(posterior.design.encoder.positions[term]) * posterior.likelihood.family.width
        if batch and size + added > PARAMETERS_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(term)
        size += added
    yield batch


class _Steps:
    """A Newton step for each cluster and term, among the parameters of all these terms.

    `axes` is clusters x parameters x parameters. It standardises a gradient: the first `held` rows
    for the parent's parameters, and the rest for what is new in each term. `owns` is terms x those.
    """

    def __init__(self, parent: Anchor, terms: Sequence[str], ceilings: Array) -> None:
        self.targets, self.fit = parent.targets, parent.fit
        posterior = self.targets.posterior
        joint = Submodel(posterior, {*parent.submodel.terms, *terms})
        self.parameters, self.held = joint.parameters, len(self.fit.parameters)
        old = np.searchsorted(self.parameters, self.fit.parameters)
        own = [
            posterior.likelihood.parameters(posterior.design.encoder.columns_of([term]))
            for term in terms
        ]
        slopes = [parameters[posterior.likelihood.n_base :] for parameters in own]
        new = np.searchsorted(self.parameters, np.concatenate(slopes))
        owner = np.arange(len(terms)).repeat([len(one) for one in slopes])
        self.owns = 1.0 * (owner == np.arange(len(terms))[:, None])

        objective = Ridged(joint.toward(self.targets.whole), RIDGE)
        self.theta = np.zeros((len(self.fit.theta), len(self.parameters)))
        self.theta[:, old] = self.fit.theta
        self.axes = self._axes(objective, old, new)
        gradient = objective.score(self.theta, np.arange(len(self.theta)))[1]
        self.pull = self.axes[:, self.held :] @ gradient[..., None]
        self.decrement = self.owns @ self.pull**2
        left = self._left(objective)
        self.gain = np.where(
            left <= MOST_LEFT,
            (MARGIN + MARGIN_PER_LEFT * left) * self.decrement / 2,
            np.maximum(ceilings - self.fit.value, 0)[:, None, None],
        )

    def _axes(self, objective: Ridged, old: Array, new: Array) -> Array:
        information = objective.likelihood.curvature(self.theta)
        slopes = np.arange(objective.likelihood.n_base, len(self.parameters))
        information[:, slopes, slopes] += RIDGE
        inverse_factor = inverse_cholesky(information[:, old[:, None], old])
        shared = inverse_factor @ information[:, old[:, None], new]
        apart = information[:, new[:, None], new] - shared.mT @ shared
        within_terms = inverse_cholesky(apart * (self.owns.T @ self.owns))
        axes = np.zeros(information.shape)
        axes[:, : self.held, old] = inverse_factor
        axes[:, self.held :, old] = -within_terms @ (shared.mT @ inverse_factor)
        axes[:, self.held :, new] = within_terms
        return axes

    def _left(self, objective: Ridged) -> Array:
        """Clusters x terms x 1: the share of the standardised gradient that outlasts each step."""
        steps = (self.owns * self.pull.mT) @ self.axes[:, self.held :]
        trials = (self.theta[:, None] + steps).reshape(-1, len(self.parameters))
        clusters = np.arange(len(self.theta)).repeat(len(self.owns))
        parts = target_spans(len(trials), objective.likelihood)
        with np.errstate(all="ignore"):  # a wild step gives NaN, which is not trusted either
            gradients = np.vstack([objective.score(trials[p], clusters[p])[1] for p in parts])
            squares = (gradients.reshape(steps.shape) @ self.axes.mT) ** 2
            remaining = squares[..., : self.held].sum(axis=2)
            remaining += np.vecdot(squares[..., self.held :], self.owns)
            negligible = 1e-6 * objective.likelihood.unit
            return np.sqrt(remaining[..., None] / (self.decrement + negligible))

    def limits(self, folds: Array) -> Array:
        """Terms x folds. What a fold's shift foretells of a further gain is counted twice."""
        found = self.fit.value[:, None, None] + self.gain
        if folds[-1]:
            shifts = self.targets.shifts_of(self.parameters, folds)
            moved = self.axes @ shifts
            moved[:, self.held :] += self.pull
            np.square(moved, out=moved)
            further = self.owns @ moved[:, self.held :] - self.decrement
            found = found + np.maximum(further, 0, out=further)
            found += moved[:, : self.held].sum(axis=1, keepdims=True) + self.theta[:, None] @ shifts
        return np.einsum("ctf,fc->tf", found, self.targets.cluster_weights[folds])
