"""Fitting submodels to a reference's predictions in place of the outcome."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from bayesel.errors import FitError, listed
from bayesel.families import Pointwise
from bayesel.fitting.model import LinearModel
from bayesel.fitting.newton import Ridged, Solution, maximise
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

RIDGE = 1e-4
CELLS_AT_ONCE = 2**17  # targets x rows that stay in the processor's cache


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

    def project(self, statistics: Array, smaller: Projected | None = None) -> Projected:
        """Fit each row of `statistics`, starting from the fits of a subset of these terms."""
        likelihood = self.toward(statistics)
        start = likelihood.start()
        if smaller is not None:
            start[:, np.searchsorted(self.parameters, smaller.parameters)] = smaller.theta
        return Projected(self.parameters, likelihood, *self.solve(likelihood, start))

    def solve(
        self, likelihood: Pointwise, start: Array, whitener: Array | None = None
    ) -> tuple[Array, Array]:
        """Each target's parameters and objective. `whitener` is an approximate one for each."""
        if whitener is None:
            # The targets are alike, so one information matrix starts them all.
            typical = start.mean(axis=0, keepdims=True)
            shared = Ridged(likelihood, RIDGE).whitener(typical, np.arange(1))
            whitener = np.broadcast_to(shared, (len(start), *shared.shape[1:]))
        size = max(8, CELLS_AT_ONCE // len(likelihood.outcome))
        parts: list[Solution] = [
            maximise(
                likelihood,
                start[part],
                ridge=RIDGE,
                members=part,
                whitener=whitener[part],
                tolerance=1e-9,
            )
            for part in np.array_split(np.arange(len(start)), -(-len(start) // size))
        ]
        if not all(part.converged.all() for part in parts):
            raise FitError(f"The projection onto {listed(sorted(self.terms))} did not converge.")
        return np.vstack([part.theta for part in parts]), np.hstack([part.value for part in parts])

    def model(self, projected: Projected) -> LinearModel:
        likelihood = projected.likelihood
        return LinearModel.from_standardised(
            self.posterior.design.subset(self.terms),
            likelihood.family,
            likelihood.base(projected.theta),
            projected.theta[:, likelihood.n_base :],
        )


def best_possible(posterior: Posterior, mixture: Array) -> Array:
    """The objective of the projection onto every term, for each row's mixture of the draws."""
    matrix = posterior.design.matrix
    if matrix.shape[1] > len(matrix):
        # A rotation onto the row space leaves the fit and the ridge as they are.
        left, values, _ = np.linalg.svd(matrix, full_matrices=False)
        matrix = left * values
        statistics = posterior.likelihood.on(matrix).statistics(posterior.eta, posterior.base)
    else:
        statistics = posterior.statistics
    likelihood = posterior.likelihood.on(matrix).toward(mixture @ statistics)
    return maximise(likelihood, likelihood.start(), ridge=RIDGE).value


def pooled(models: list[LinearModel]) -> LinearModel:
    """The draws of several imputations' models, as one model."""
    base, slopes = (
        np.concatenate([getattr(m, part) for m in models]) for part in ("base", "slopes")
    )
    return replace(models[0], base=base, slopes=slopes)
