"""Link functions and their inverses, kept finite in the tails."""

import numpy as np
from scipy.special import logit

from bayesel.runtime import Array


def clipped_logit(risk: Array) -> Array:
    return logit(np.clip(risk, 1e-15, 1 - 1e-15))


def finite_logit(risk: Array) -> Array:
    """As near to the logit as a float allows, so that a tiny risk keeps its own limits."""
    return logit(np.clip(risk, 1e-300, 1 - 1e-15))


def log_odds(logs: Array) -> Array:
    """Each category's logit, from the logarithms of the probabilities along the last axis."""
    others = [np.logaddexp.reduce(np.delete(logs, k, -1), axis=-1) for k in range(logs.shape[-1])]
    return logs - np.stack(others, axis=-1)


def softplus_and_expit(linear: Array) -> tuple[Array, Array]:
    # NumPy's exp and log are vectorised, which SciPy's expit and logaddexp are not.
    odds = np.exp(np.minimum(linear, 700))
    total = odds + 1
    odds /= total
    return np.maximum(np.log(total, out=total), linear, out=total), odds


def bounded_exp(values: Array) -> Array:
    """Stays finite on a wild trial step, which the line search then rejects."""
    return np.exp(np.minimum(values, 300))
