"""Turning any posterior into one that is projected by least squares on its linear predictor."""

from dataclasses import replace

import numpy as np

from bayesel.families.latent_squares import LatentSquares
from bayesel.reference.posterior import Posterior

DRAWS_FOR_INFORMATION = 8


def as_latent(posterior: Posterior) -> Posterior:
    own, unit = posterior.likelihood, 1 / _information(posterior)
    squares = LatentSquares(own.family, own.outcome, own.log_density, own.held_out, unit)
    return replace(posterior, likelihood=squares)


def _information(posterior: Posterior) -> float:
    """The mean squared score of a row. It puts squared errors in eta on the scale of elpd."""
    likelihood = posterior.likelihood
    some = slice(None, None, -(-len(posterior) // DRAWS_FOR_INFORMATION))
    eta, base = posterior.eta[some, :], posterior.base[some]
    step = 1e-4 * (eta.std() or 1)
    squares = [
        (likelihood.log_density(eta + move, base) - likelihood.log_density(eta - move, base)) ** 2
        for move in step * np.eye(eta.shape[2])
    ]
    total = np.mean(squares, axis=(0, 1)) @ likelihood.outcome.weights / (2 * step) ** 2
    return max(float(total / likelihood.weights.sum()), 1e-100)
