"""Refitting a model's intercept or baseline hazard, and perhaps one factor for all its slopes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.design.groups import GroupDraws
from bayesel.errors import FitError
from bayesel.families import Family, Likelihood, Outcome
from bayesel.fitting.covariance import covariance_factor, error_df
from bayesel.fitting.linalg import estimable, inverse_cholesky
from bayesel.fitting.model import LinearModel, in_data_units
from bayesel.fitting.newton import maximise
from bayesel.fitting.separation import check_separation
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Recalibrated:
    """The new model, and the `factors` of the old linear predictors with their standard errors."""

    model: LinearModel
    factors: Array
    errors: Array


def recalibrate(
    model: LinearModel, table: pd.DataFrame, family: Family, outcome: Outcome, with_slope: bool
) -> Recalibrated:
    """By maximum likelihood on these rows. A posterior is represented by its mean slopes."""
    matrix, slopes, width = model.encoder.transform(table), model.slopes.mean(axis=0), family.width
    eta = model._mean_eta(model._with_codes(matrix, table))
    # The terms' own columns stay at zero. They carry the old slopes' error into the new model.
    design = _standardised(model, np.hstack([eta, matrix]))
    if with_slope and not design.matrix[:, :width].any(axis=0).all():
        raise FitError("The model predicts the same for all these rows, so it has no slope.")
    unbound = family.likelihood(outcome)
    likelihood = unbound.on(np.ascontiguousarray(design.matrix[:, :width]))
    start, own = likelihood.start(), likelihood.n_base + np.arange(width) * (width + 1)
    free = np.arange(start.shape[1])[None] < likelihood.n_base
    if with_slope:
        free[0, own] = True
    else:
        start[0, own] = design.scale[:width]
    solution = maximise(likelihood, start, free=free, tolerance=1e-13)
    theta = solution.theta
    at_start = likelihood.information(start)
    if with_slope and check_separation(likelihood, theta, free, at_start)[2][own].any():
        raise FitError("The predictions separate the outcome, so the slope has no estimate.")
    if not solution.converged[0]:
        raise FitError("The update did not converge: check that the inputs have the same units.")

    fitted, size = likelihood.fitted_family(theta), free.sum(axis=1)
    inverse_factor = inverse_cholesky(likelihood.information(theta), free)
    moves = covariance_factor(likelihood, theta, inverse_factor[0], solution.value, size)
    factors = theta[0, own] / design.scale[:width]
    errors = np.linalg.norm(moves[:, own], axis=0) / design.scale[:width]

    def in_units(base: Array, parameters: Array) -> tuple[Array, Array]:
        base, found = in_data_units(design, fitted, base, parameters[:, likelihood.n_base :])
        return base, slopes @ found[:, :width] + found[:, width:]

    padding = ((0, 0), (0, slopes.size))
    whole, factor = np.pad(theta, padding), None
    old, wide = _slope_errors(model), unbound.on(design.matrix)
    if old is not None:
        scaled = (old * factors * design.scale[width:, None]).reshape(len(old), -1)
        moves = np.vstack([np.pad(moves, padding), _absorbed(wide, whole, inverse_factor, scaled)])
    elif not model.groups:
        moves, size = _against_a_refit(wide, whole, slopes * factors * design.scale[width:, None])
    if not model.groups and likelihood.residual_df(size)[0] > 0:
        base_moves, slope_moves = in_units(moves @ wide.base_jacobian(whole).T, moves)
        factor = np.hstack([base_moves, slope_moves.reshape(len(moves), -1)])
    base, new_slopes = in_units(likelihood.base(theta), whole)
    freedom, reselected = error_df(likelihood, size), model.reselected
    updated = replace(
        model,
        family=fitted,
        base=base,
        slopes=new_slopes,
        covariance_factor=factor,
        residual_df=freedom if np.isfinite(freedom) else None,
        log_likelihood=None,
        unestimable={c: why for c, why in model.unestimable.items() if c in model.slope_names},
        clustered=False,
        reselected=None if reselected is None else reselected * np.tile(factors, len(slopes)),
        other_shapes={
            name: replace(one, moves=one.moves * factors)
            for name, one in model.other_shapes.items()
        },
        within_groups=None,
        slope_df=None,
        groups=tuple(
            GroupDraws(factors[0] * g.effects.mean(axis=0)[None], abs(factors[:1]) * g.sd.mean())
            for g in model.groups
        ),
    )
    return Recalibrated(updated, factors, errors)


def _standardised(model: LinearModel, columns: Array) -> Design:
    varies = np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)
    centre, scale = columns.mean(axis=0), np.where(varies, columns.std(axis=0), 1)
    return Design(model.encoder, (columns - centre) / scale * varies, centre, scale, ())


def _slope_errors(model: LinearModel) -> Array | None:
    """Rows x columns x width, whose products sum to the slopes' covariance, if they have one."""
    draws, shape = len(model.slopes), model.slopes.shape[1:]
    if model.groups:  # the errors of their effects have no place among the slopes'
        return None
    if draws > 1 and not model.clustered:
        deviations = (model.slopes - model.slopes.mean(axis=0)).reshape(draws, -1)
        errors = np.linalg.qr(deviations / np.sqrt(draws - 1)).R
    elif model.covariance_factor is not None:
        errors = model.covariance_factor[:, model.base.shape[1] :]
    else:
        return None
    return errors.reshape(len(errors), *shape)


def _absorbed(wide: Likelihood, theta: Array, inverse_factor: Array, errors: Array) -> Array:
    """Each of the old slopes' errors, after the move by which the refit would offset it."""
    size = inverse_factor.shape[1]
    cross = wide.information(theta)[0, size:, :size]
    return np.hstack([-errors @ cross @ inverse_factor[0].T @ inverse_factor[0], errors])


def _against_a_refit(wide: Likelihood, theta: Array, slopes: Array) -> tuple[Array, Array]:
    """The moves that stand for the error of standardised `slopes` that came with none.

    Refitting each of them to these rows would be unbiased. So the update's error is at most that
    refit's, together with the step to it. Its number of parameters is returned too.
    """
    first = theta.shape[1] - slopes.size
    places = np.arange(theta.shape[1])[None]
    information = wide.information(theta)
    free = estimable(information, (places < wide.n_base) | (places >= first))
    inverse_factor, size = inverse_cholesky(information, free)[0], free.sum(axis=1)
    value, gradient = wide.score(theta)
    moves = covariance_factor(wide, theta, inverse_factor, value, size)
    inverse = inverse_factor.T @ inverse_factor
    # A slope that these rows cannot test, as of an absent level, is as unsure as it is large.
    untested = np.diag(np.append(np.zeros(first), slopes))[~free[0]]
    untested -= untested @ information[0] @ inverse  # which leaves these rows' own predictions
    moves = np.vstack([moves, gradient @ inverse, untested])
    return moves[moves.any(axis=1)], size
