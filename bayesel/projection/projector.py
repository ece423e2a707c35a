"""Fitting submodels to a reference's predictions in place of the outcome."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from bayesel.errors import FitError, listed
from bayesel.families import Pointwise
from bayesel.fitting.model import LinearModel
from bayesel.fitting.newton import Ridged, maximise
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

RIDGE = 1e-4
CELLS_AT_ONCE = 2**16  # targets x rows that stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Projected:
    """One term set's fits to several targets. `parameters` places theta among all the terms'."""

    parameters: Array
    likelihood: Pointwise
    theta: Array
    value: Array


class Submodel:
    """The forced terms and some candidates, ready to be fitted to any of a posterior's targets."""

    def __init__(self, posterior: Posterior, terms: Collection[str]) -> None:
        self.posterior, self.terms = posterior, {*terms, *posterior.design.forced}
        self.columns = posterior.design.encoder.columns_of(self.terms)
        self.parameters = posterior.likelihood.parameters(self.columns)
        self.likelihood = posterior.likelihood.on(posterior.design.matrix[:, self.columns])

    def toward(self, statistics: Array) -> Pointwise:
        return self.likelihood.toward(self.likelihood.narrowed(statistics, self.parameters))

    def project(
        self, statistics: Array, smaller: Projected | None = None, tolerance: float = 1e-8
    ) -> Projected:
        """Fit each row of `statistics`, starting from fits of these terms or of a subset."""
        likelihood = self.toward(statistics)
        theta, value = likelihood.start(), np.empty(len(statistics))
        if smaller is not None:
            starts = np.tile(smaller.theta, (len(theta) // len(smaller.theta), 1))
            theta[:, np.searchsorted(self.parameters, smaller.parameters)] = starts
        # The targets are alike, so one information matrix starts them all.
        shared = Ridged(likelihood, RIDGE).inverse_factor(theta.mean(axis=0)[None], np.arange(1))
        size = max(20, CELLS_AT_ONCE // len(likelihood.outcome))
        for part in np.array_split(np.arange(len(theta)), -(-len(theta) // size)):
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
        return Projected(self.parameters, likelihood, theta, value)

    def model(self, projected: Projected, clustered: bool = False) -> LinearModel:
        likelihood = projected.likelihood
        return LinearModel.of_draws(
            self.posterior.design.subset(self.terms),
            likelihood,
            likelihood.base(projected.theta),
            projected.theta[:, likelihood.n_base :],
            clustered,
        )


def best_possible(posterior: Posterior, terms: Collection[str], mixture: Array) -> Array:
    """The objective of the projection onto many terms, for each row's mixture of the draws."""
    submodel = Submodel(posterior, terms)
    matrix = submodel.likelihood.matrix
    if matrix.shape[1] > len(matrix):
        # A rotation onto the row space leaves the fit and the ridge as they are.
        left, values, _ = np.linalg.svd(matrix, full_matrices=False)
        matrix = left * values
        statistics = posterior.statistics_on(matrix)
    else:
        statistics = posterior.likelihood.narrowed(posterior.statistics, submodel.parameters)
    likelihood = posterior.likelihood.on(matrix).toward(mixture @ statistics)
    return maximise(likelihood, likelihood.start(), ridge=RIDGE).value


def pooled(models: list[LinearModel]) -> LinearModel:
    """The draws of several imputations' models, as one model.

    A survival baseline's blocks depend on the outcome alone, so they are the same in each.
    """
    base, slopes = (
        np.concatenate([getattr(m, part) for m in models]) for part in ("base", "slopes")
    )
    return replace(models[0], base=base, slopes=slopes)
