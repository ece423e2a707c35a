"""Ruling out most of a step's candidates without fitting them.

From the fit of the terms held so far, one Newton step toward each candidate foretells its gain,
as a score test does. Under a canonical link, the means that the step's linear approximation gives
match the target's statistics exactly. So if they are valid means, their divergence from the
present fit bounds the gain, by duality. They are valid if the step moves no row by more than 1
(see `gain_factor`). Otherwise, as for a skewed column or near separation, the candidate may gain
all that any terms could.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesel.families import Likelihood
from bayesel.families.products import spans
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.fitting.newton import Ridged
from bayesel.projection.projector import RIDGE, Submodel, target_spans
from bayesel.projection.targets import FOLDS_AT_ONCE, Anchor
from bayesel.runtime import Array

PARAMETERS_AT_ONCE = 96
# Without a canonical link the step is also taken. With a share s of the gradient left there, a gain
# is about 1 + 2 s / 3 times the foretold one.
MOST_LEFT = 0.25
MARGIN, MARGIN_PER_LEFT = 1.1, 4.0
ROUNDING = 1e-6


def gain_factor(move: Array) -> Array:
    """At most how many times the foretold gain is won, by a step that moves no row by more.

    It bounds ((1 - x) log(1 - x) + x) / (x^2 / 2), the worst case of a row whose curvature fades
    like exp(-x), and is infinite beyond 1.
    """
    return np.where(move <= 1, 1 + ROUNDING + move * (1 / 3 + move * (1 / 6 + move / 2)), np.inf)


def curvature_rate(likelihood: Likelihood) -> float:
    """How fast the log of a row's curvature changes with its eta, or 1 if that is not known."""
    size = likelihood.n_base + likelihood.matrix.shape[1] * likelihood.family.width
    rate = float(likelihood.self_concordance(np.eye(1, size)[None])[0])
    return rate if np.isfinite(rate) else 1.0


def in_folds(gain: Array, decrement: Array, move: Array, room: Array | float, own: Array) -> Array:
    """The limit on a gain, for folds with their `own` decrements. It is a margin, not a proof.

    What a fold foretells of a further gain is counted twice. Its step is longer in proportion, and
    past the limit it too may gain all the `room` that is left.
    """
    further = np.maximum(own - decrement, 0)
    return np.where(move**2 * own > decrement, room, gain) + further


def screened(parent: Anchor, options: Sequence[str], ceilings: Array, folds: Array) -> Array:
    """Options x folds: what each fold's objective will not exceed with that term added.

    `ceilings` holds each cluster's objective with all terms.
    """
    found = []
    for terms in batches(parent, options):
        steps = _Steps(parent, terms, ceilings)
        parts = [steps.limits(folds[span]) for span in spans(len(folds), 1, cells=FOLDS_AT_ONCE)]
        found.append(np.hstack(parts))
    return np.vstack(found)


def batches(parent: Anchor, options: Sequence[str]) -> Iterator[list[str]]:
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
        steps = (self.owns * self.pull.mT) @ self.axes[:, self.held :]
        self.move = self._move(objective.likelihood, steps)
        self.room = np.maximum(ceilings - self.fit.value, 0)[:, None, None]
        self.negligible = ROUNDING * objective.likelihood.unit
        factor = gain_factor(self.move)
        if not posterior.likelihood.canonical:
            left = self._left(objective, steps)
            margin = np.where(left <= MOST_LEFT, MARGIN + MARGIN_PER_LEFT * left, np.inf)
            factor = np.maximum(factor, margin)
        self.gain = np.fmin(factor * (self.decrement + self.negligible) / 2, self.room)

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

    def _move(self, likelihood: Likelihood, steps: Array) -> Array:
        """Clusters x terms x 1: the largest change in the log of a row's curvature."""
        flat = steps.reshape(-1, steps.shape[2])
        if (rate := curvature_rate(likelihood)) == 0:
            return np.zeros((*steps.shape[:2], 1))
        parts = target_spans(len(flat), likelihood)
        moves = np.concatenate([np.abs(likelihood.eta(flat[p])).max(axis=(1, 2)) for p in parts])
        moves += np.abs(flat[:, : likelihood.n_base]).max(axis=1)
        return moves.reshape(*steps.shape[:2], 1) * rate

    def _left(self, objective: Ridged, steps: Array) -> Array:
        """Clusters x terms x 1: the share of the standardised gradient that outlasts each step."""
        trials = (self.theta[:, None] + steps).reshape(-1, len(self.parameters))
        clusters = np.arange(len(self.theta)).repeat(len(self.owns))
        parts = target_spans(len(trials), objective.likelihood)
        with np.errstate(all="ignore"):  # a wild step gives NaN, which is not trusted either
            gradients = np.vstack([objective.score(trials[p], clusters[p])[1] for p in parts])
            squares = (gradients.reshape(steps.shape) @ self.axes.mT) ** 2
            remaining = squares[..., : self.held].sum(axis=2)
            remaining += np.vecdot(squares[..., self.held :], self.owns)
            return np.sqrt(remaining[..., None] / (self.decrement + self.negligible))

    def limits(self, folds: Array) -> Array:
        """Terms x folds. What a fold's shift foretells for the held terms is counted twice too."""
        found = self.gain
        if folds[-1]:
            shifts = self.targets.shifts_of(self.parameters, folds)
            moved = self.axes @ shifts
            moved[:, self.held :] += self.pull
            np.square(moved, out=moved)
            own = self.owns @ moved[:, self.held :]
            found = in_folds(found, self.decrement, self.move, self.room, own)
            found += moved[:, : self.held].sum(axis=1, keepdims=True) + self.theta[:, None] @ shifts
        found = found + self.fit.value[:, None, None]
        return np.einsum("ctf,fc->tf", found, self.targets.cluster_weights[folds])
