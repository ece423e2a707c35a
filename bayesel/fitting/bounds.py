"""Guaranteed limits on what a refit can change, from one fit and its `Likelihood.self_concordance`.

If curvature stays within a factor exp(k r) over a step of length r, integrating twice brackets
the objective along every line (generalised self-concordance; Bach 2010). Both pairs of limits
close in on the quadratic value as k goes to 0.
"""

import numpy as np

from bayesel.runtime import Array


def gain_limits(decrement: Array, self_concordance: Array) -> tuple[Array, Array]:
    """How much higher the maximum is than a point with this squared Newton step."""
    x = self_concordance * np.sqrt(decrement)
    half = decrement / 2
    # Rational bounds on ((1 + x) log(1 + x) - x) and ((1 - x) log(1 - x) + x), over x^2 / 2.
    with np.errstate(divide="ignore", invalid="ignore"):
        return half / (1 + x / 3), np.where(x < 1, half * (1 + x / (3 - 3 * x)), np.inf)


def loss_limits(wald: Array, self_concordance: Array) -> tuple[Array, Array]:
    """How much the maximum falls when parameters with this Wald statistic are set to zero."""
    is_known = np.isfinite(self_concordance)
    x = np.where(is_known, self_concordance, 0) * np.sqrt(wald)
    half = wald / 2
    # Bounds on (exp(-x) + x - 1) and (exp(x) - x - 1), over x^2 / 2.
    lower, upper = half / (1 + x / 2), half * (2 + np.exp(np.minimum(x, 300))) / 3
    return np.where(is_known, lower, 0), np.where(is_known, upper, np.inf)
