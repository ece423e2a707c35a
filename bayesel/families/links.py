"""Link functions and their inverses, kept finite in the tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from bayesel.runtime import Array

LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Link:
    """Takes a mean to the scale on which its error is close to normal.

    The calculator knows it by `name`. `formula` writes the inverse of a value, as in an equation.
    """

    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    formula: str

    def __call__(self, mean: Array) -> Array:
        return self.forward(mean)


def clipped_logit(risk: Array) -> Array:
    return logit(np.clip(risk, 1e-15, 1 - 1e-15))


def log_odds(logs: Array) -> Array:
    """Each category's logit, from the logarithms of the probabilities along the last axis."""
    others = [np.logaddexp.reduce(np.delete(logs, k, -1), axis=-1) for k in range(logs.shape[-1])]
    return logs - np.stack(others, axis=-1)


def expit(linear: Array) -> Array:
    # NumPy's exp is vectorised, which SciPy's expit is not.
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-linear))


def softplus_and_expit(linear: Array) -> tuple[Array, Array]:
    # NumPy's exp and log are vectorised, which its logaddexp is not.
    odds = np.exp(np.minimum(linear, 700))
    total = odds + 1
    odds /= total
    return np.maximum(np.log(total, out=total), linear, out=total), odds


def bounded_exp(values: Array) -> Array:
    """Stays finite on a wild trial step, which the line search then rejects."""
    return np.exp(np.minimum(values, LARGEST_EXPONENT))


IDENTITY = Link("identity", lambda mean: mean, lambda linked: linked, "{}")
LOG = Link("log", lambda mean: np.log(np.maximum(mean, 1e-300)), bounded_exp, "exp({})")
# These are as near to exact as a float allows, so that a tiny risk keeps its own limits.
LOGIT = Link(
    "logit", lambda risk: logit(np.clip(risk, 1e-300, 1 - 1e-15)), expit, "1 / (1 + exp(-{}))"
)
CLOGLOG = Link(
    "cloglog",
    lambda risk: np.log(-np.log1p(-np.clip(risk, 1e-300, 1 - 1e-15))),
    lambda linked: -np.expm1(-bounded_exp(linked)),
    "1 - exp(-exp({}))",
)
