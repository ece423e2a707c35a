"""The unpenalised fit, with aliased columns and separation named rather than estimated."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from bayesel.design import Design
from bayesel.errors import FitError, listed
from bayesel.families import Family, Likelihood, Outcome
from bayesel.fitting.covariance import covariance_factor, error_df
from bayesel.fitting.linalg import estimable, inverse_cholesky
from bayesel.fitting.model import LinearModel, in_data_units
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array

ALIASED = "aliased: other columns determine this one"
SEPARATED = "separation: the data give no finite estimate"
# Under separation the solver stops with a variance about 1e10 times that at the start.
VARIANCE_BLOW_UP = 1e6
TEMPERED_SD = 2.5  # of a diverging effect over its column's range, for prediction only


def require_enough_rows(design: Design, outcome: Outcome) -> None:
    rows, columns = design.matrix.shape
    if columns + 1 >= max(rows, outcome.weights.sum()):
        raise FitError(
            f"Maximum likelihood needs more rows than columns, but there are {rows} rows and "
            f"{columns} columns. Use Projection, Horseshoe or Lasso, or fewer predictors."
        )


def fit_maximum_likelihood(design: Design, family: Family, outcome: Outcome) -> LinearModel:
    """Fit every term of the design.

    Separation in some rows, as by a rare level without events, leaves those coefficients without
    an estimate. Separation of all rows leaves no model, and is an error.
    """
    require_enough_rows(design, outcome)
    likelihood = family.likelihood(outcome).on(design.matrix)
    start = likelihood.start()
    at_start = likelihood.information(start)
    free = estimable(at_start)
    first = inverse_cholesky(at_start, free)
    solution = maximise(likelihood, start, free=free, inverse_factor=first, tolerance=1e-12)
    theta, value = solution.theta, solution.value
    theta, inverse_factor, separated = check_separation(likelihood, theta, free, first[0])

    fitted = likelihood.fitted_family(theta)
    base = likelihood.base(theta)
    model = LinearModel.from_standardised(design, fitted, base, theta[:, likelihood.n_base :])
    names = np.array([*fitted.base_names[: likelihood.n_base], *model.slope_names], object)
    is_slope = np.arange(len(names)) >= likelihood.n_base
    if (separated & is_slope).any() and likelihood.saturated() - value[0] < 1e-4:
        raise FitError(
            f"Complete separation: {listed(names[separated & is_slope], most=4)} predict the "
            "outcome perfectly, so maximum likelihood has no estimate. Use Projection, Horseshoe "
            "or Lasso, or fewer predictors."
        )
    if not solution.converged[0] and not separated.any():
        raise FitError(
            "Maximum likelihood did not converge, as happens under separation or with extreme "
            "values."
        )

    size = free.sum(axis=1)
    # At the limit, not the tempered fit, a diverging slope moves nothing in the other rows.
    factor = covariance_factor(likelihood, solution.theta, inverse_factor, value, size)
    base_moves = factor @ likelihood.base_jacobian(solution.theta).T
    moves = in_data_units(design, fitted, base_moves, factor[:, likelihood.n_base :])
    unestimable = dict.fromkeys(names[~free[0] & is_slope], ALIASED)
    unestimable |= dict.fromkeys(names[separated & is_slope], SEPARATED)
    if (separated & is_slope).any() and likelihood.n_base:
        # Centring makes the solver's intercept diverge with any slope. The user's need not.
        diverged = np.linalg.norm(moves[0], axis=0) > 1e4
        unestimable |= dict.fromkeys(np.array(fitted.base_names, object)[diverged], SEPARATED)
    residual_df = error_df(likelihood, size)
    return replace(
        model,
        covariance_factor=np.hstack(
            [moves[0], moves[1].reshape(len(factor), len(model.slope_names))]
        ),
        residual_df=residual_df if np.isfinite(residual_df) else None,
        log_likelihood=float(likelihood.log_likelihood(value)[0]),
        unestimable=unestimable,
    )


def check_separation(
    likelihood: Likelihood, theta: Array, free: Array, first: Array
) -> tuple[Array, Array, Array]:
    """A fit's usable parameters, its inverse factor, and which of the `free` parameters diverge.

    `first` is their inverse factor at the start.
    """
    information = likelihood.information(theta)
    inverse_factor = inverse_cholesky(information, free)[0]
    lost = free[0] & (np.diag(inverse_factor) == 0)
    separated = lost | ((inverse_factor**2).sum(axis=0) > VARIANCE_BLOW_UP * (first**2).sum(axis=0))
    if separated[likelihood.n_base :].any():
        theta = _tempered(likelihood, theta, information[0], first[free[0]])
    return theta, inverse_factor, separated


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
