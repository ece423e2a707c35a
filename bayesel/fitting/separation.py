"""Finding the parameters that have no finite estimate, and making them fit to predict with."""

import numpy as np
from scipy.optimize import minimize

from bayesel.families import Likelihood
from bayesel.fitting.linalg import inverse_cholesky, variances
from bayesel.runtime import Array

SEPARATED = "separation: the data give no finite estimate"
# Under separation the solver stops with a variance about 1e10 times that at the start.
VARIANCE_BLOW_UP = 1e6
TEMPERED_SD = 2.5  # of a diverging effect over its column's range, for prediction only


def diverging(inverse_factor: Array, at_start: Array, members: Array, free: Array) -> Array:
    """Fits x parameters. `at_start` is each member's information where its slopes are zero."""
    variance = variances(inverse_factor)
    found = free & (np.diagonal(inverse_factor, axis1=1, axis2=2) == 0)
    # Collinearity inflates this product too, so the few that exceed it get the exact check.
    inflation = variance * np.diagonal(at_start, axis1=1, axis2=2)[members]
    if (suspect := (inflation > VARIANCE_BLOW_UP).any(axis=1)).any():
        first = inverse_cholesky(at_start, free[suspect], rows=members[suspect])
        found[suspect] |= variance[suspect] > VARIANCE_BLOW_UP * (first**2).sum(axis=1)
    return found


def is_complete(likelihood: Likelihood, value: float) -> bool:
    """Whether a fit with this objective predicts every row perfectly."""
    return likelihood.saturated() - value < 1e-4 * likelihood.unit


def check_separation(
    likelihood: Likelihood, theta: Array, free: Array, at_start: Array
) -> tuple[Array, Array, Array]:
    """One fit's usable parameters, its inverse factor, and which `free` parameters diverge."""
    information = likelihood.information(theta)
    inverse_factor = inverse_cholesky(information, free)
    separated = diverging(inverse_factor, at_start, np.arange(1), free)[0]
    if separated[likelihood.n_base :].any():
        first = inverse_cholesky(at_start, free)[0]
        theta = _tempered(likelihood, theta, information[0], first[free[0]])
    return theta, inverse_factor[0], separated


def _tempered(likelihood: Likelihood, theta: Array, information: Array, first: Array) -> Array:
    """Pull diverging coefficients back, along directions that leave all other rows as fitted.

    Otherwise two patients with a rare level would give everyone who has it a risk of 0 or 1.
    """
    curvatures, axes = np.linalg.eigh(first @ information @ first.T)
    flat = axes[:, curvatures < 1 / VARIANCE_BLOW_UP].T @ first
    if not len(flat):
        return theta
    spans = np.ptp(likelihood.matrix, axis=0).repeat(likelihood.family.width)
    precision = np.append(np.zeros(likelihood.n_base), (spans / TEMPERED_SD) ** 2)

    def loss(steps: Array) -> tuple[float, Array]:
        point = theta[0] + steps @ flat
        value, gradient = likelihood.score(point[None])
        return precision @ point**2 / 2 - value[0], flat @ (precision * point - gradient[0])

    return theta + minimize(loss, np.zeros(len(flat)), jac=True).x @ flat
