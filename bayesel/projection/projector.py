"""Fitting submodels to a reference's predictions in place of the outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayesel.design.groups import GroupDraws
from bayesel.errors import FitError, listed
from bayesel.families import Likelihood, Pointwise
from bayesel.families.products import CELLS_IN_CACHE, LEAST_LONG, spans
from bayesel.fitting.model import LinearModel
from bayesel.fitting.newton import Ridged, maximise
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

LONGEST_FREE_STEP = 20  # in standard errors
RIDGE = 1e-4
LEAST_TARGETS_AT_ONCE, MOST_CELLS_AT_ONCE = 20, 2**19


@dataclass(frozen=True, eq=False)
class Projected:
    """One term set's fits to several targets. `parameters` places theta among all the terms'.

    `effects` has those of any varying coefficients, by name.
    """

    parameters: Array
    theta: Array
    value: Array
    effects: Mapping[str, Array] = field(default_factory=dict)


class Submodel:
    """The forced terms and some candidates, ready to be fitted to any of a posterior's targets."""

    def __init__(self, posterior: Posterior, terms: Collection[str]) -> None:
        self.posterior, self.terms = posterior, {*terms, *posterior.design.forced}
        self.columns = posterior.design.encoder.columns_of(self.terms)
        self.parameters = posterior.likelihood.parameters(self.columns)

    @property
    def likelihood(self) -> Pointwise:
        return self.posterior.on(self.columns)

    def toward(self, statistics: Array) -> Pointwise:
        likelihood = self.likelihood
        return likelihood.toward(likelihood.narrowed(statistics, self.parameters))

    def project(
        self, statistics: Array, smaller: Projected | None = None, tolerance: float = 1e-8
    ) -> Projected:
        """Fit each row of `statistics`, starting from fits of these terms or of a subset."""
        likelihood, value = self.toward(statistics), np.empty(len(statistics))
        theta = self._start(statistics, smaller)
        # The targets are alike, so one information matrix starts them all.
        shared = Ridged(likelihood, RIDGE).inverse_factor(theta.mean(axis=0)[None], np.arange(1))
        for span in target_spans(len(theta), likelihood):
            part = np.arange(len(theta))[span]
            fit = maximise(
                likelihood,
                theta[part],
                ridge=RIDGE,
                members=part,
                inverse_factor=shared,
                tolerance=tolerance,
            )
            if not fit.converged.all():
                raise FitError(
                    f"The projection onto {listed(sorted(self.terms))} did not converge."
                )
            theta[part], value[part] = fit.theta, fit.value
        return Projected(self.parameters, theta, value)

    def _start(self, statistics: Array, smaller: Projected | None) -> Array:
        likelihood = self.toward(statistics)
        theta = likelihood.start()
        if smaller is not None:
            starts = np.tile(smaller.theta, (len(theta) // len(smaller.theta), 1))
            theta[:, np.searchsorted(self.parameters, smaller.parameters)] = starts
            if len(smaller.parameters) == len(self.parameters):
                return theta
        if likelihood.target is None or len(theta) * len(likelihood.outcome) < CELLS_IN_CACHE:
            return theta
        # Each target only tilts the mean one's objective, so a first step from there is free.
        mean = self.toward(statistics.mean(axis=0, keepdims=True))
        centre = maximise(mean, theta.mean(axis=0)[None], ridge=RIDGE, tolerance=1e-3).theta
        factor = Ridged(mean, RIDGE).inverse_factor(centre, np.arange(1))[0]
        tilts = (likelihood.target - mean.target) @ factor.T
        # Nothing checks this step, and toward a wild draw it would overshoot beyond recovery.
        is_short = np.vecdot(tilts, tilts) < LONGEST_FREE_STEP**2 * likelihood.unit
        return centre + np.where(is_short[:, None], tilts, 0) @ factor

    def model(self, statistics: Array, clustered: bool = False) -> LinearModel:
        """The projections of each row of `statistics`, as one model's draws."""
        likelihood, projected = self.toward(statistics), self.project(statistics)
        return LinearModel.of_draws(
            self.posterior.design.subset(self.terms),
            likelihood,
            likelihood.base(projected.theta),
            projected.theta[:, likelihood.n_base :],
            clustered,
        )


def target_spans(count: int, likelihood: Likelihood) -> list[slice]:
    """Runs of targets to fit together."""
    rows = len(likelihood.outcome)
    # Long rows are taken in runs too, and then more targets repay each reading of the matrix.
    cells = MOST_CELLS_AT_ONCE if rows >= LEAST_LONG else 2 * CELLS_IN_CACHE
    return spans(count, rows, LEAST_TARGETS_AT_ONCE, cells)


def best_possible(submodel: Submodel, clusters: Sequence[Array], statistics: Array) -> Array:
    """The objective of the projection onto many terms, for clusters with these statistics."""
    posterior, likelihood = submodel.posterior, submodel.toward(statistics)
    if len(submodel.columns) > len(likelihood.matrix):
        # A rotation onto the row space leaves the fit and the ridge as they are.
        matrix = np.linalg.qr(likelihood.matrix.T).R.T
        likelihood = posterior.likelihood.on(matrix).toward(posterior.averages(clusters, matrix))
    return maximise(likelihood, likelihood.start(), ridge=RIDGE).value


def pooled(models: list[LinearModel]) -> LinearModel:
    """The draws of several imputations' models, as one model.

    A survival baseline's blocks depend on the outcome alone, so they are the same in each.
    """
    base, slopes = (
        np.concatenate([getattr(m, part) for m in models]) for part in ("base", "slopes")
    )
    groups = tuple(map(GroupDraws.joined, zip(*(m.groups for m in models), strict=True)))
    return replace(models[0], base=base, slopes=slopes, groups=groups)
