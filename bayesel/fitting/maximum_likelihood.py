"""The unpenalised fit, with aliased columns and separation named rather than estimated."""

from dataclasses import replace

import numpy as np

from bayesel.design import Design
from bayesel.errors import FitError, listed
from bayesel.families import Family, Outcome
from bayesel.fitting.covariance import covariance_factor, error_df
from bayesel.fitting.linalg import estimable, inverse_cholesky
from bayesel.fitting.model import LinearModel, in_data_units
from bayesel.fitting.newton import maximise
from bayesel.fitting.separation import SEPARATED, check_separation, is_complete

ALIASED = "aliased: other columns determine this one"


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
    value = solution.value
    theta, inverse_factor, separated = check_separation(likelihood, solution.theta, free, at_start)

    fitted = likelihood.fitted_family(theta)
    base = likelihood.base(theta)
    model = LinearModel.from_standardised(design, fitted, base, theta[:, likelihood.n_base :])
    names = np.array([*fitted.base_names[: likelihood.n_base], *model.slope_names], object)
    is_slope = np.arange(len(names)) >= likelihood.n_base
    if (separated & is_slope).any() and is_complete(likelihood, value[0]):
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
