"""Shortfalls in the projection's objective, as the elpd that they are expected to cost."""

import numpy as np

from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array


def in_elpd(shortfall: Array | float, posterior: Posterior) -> Array:
    """Summed over the rows. A model with a noise scale widens it to cover what it misses."""
    likelihood = posterior.likelihood
    loss = np.asarray(shortfall) / likelihood.noise_variance(posterior.base)
    if not likelihood.family.has_noise_scale:
        return loss
    half = likelihood.total_weight()[0] / 2
    return half * np.log1p(np.maximum(loss / half, -0.99))
