"""Each family's likelihood and the prior on its base, in PyMC.

Every free variable is a vector whose plausible values are near 0 once unconstrained, so that one
rule starts all chains. `start` holds the base of the model without slopes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesel.families.binomial import Logistic
from bayesel.families.gaussian import LeastSquares
from bayesel.families.multinomial import Softmax
from bayesel.families.negative_binomial import GammaPoisson
from bayesel.families.ordinal import CumulativeLogit
from bayesel.families.piecewise import PiecewiseExponential
from bayesel.families.poisson import LogLinear
from bayesel.reference.pymc_product import product
from bayesel.runtime import Array

Tensor = Any
Data = Mapping[str, Tensor]
INTERCEPT_SD = 5.0


@dataclass(frozen=True)
class Observation:
    """`build` takes the data and the slopes, and returns the base and the log-likelihood.

    `lengths` names, for each free variable longer than 1, the data vector of its length.
    """

    data: Callable[[Any], dict[str, Array]]
    build: Callable[[Data, Tensor], tuple[Tensor, Tensor]]
    lengths: tuple[tuple[str, str], ...] = ()
    noise: bool = False


def _softplus(value: Tensor) -> Tensor:
    """log(1 + exp(value)), in a form whose gradient reuses its one exponential."""
    size = pt.abs(value)
    return (value + size) / 2 + pt.log(2 + 2 * pt.exp(-size)) - np.log(2)


def _rows(likelihood: Any) -> dict[str, Array]:
    outcome = likelihood.outcome
    return {"y": outcome.y, "offset": outcome.offset, "weights": likelihood.weights[0]}


def _with_intercept(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    intercept = data["start"][0] + pm.Normal("intercept", 0, INTERCEPT_SD, shape=1)
    return intercept, intercept + data["offset"] + product(slopes, data["columns"])


def _logistic(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    intercept, linear = _with_intercept(data, slopes)
    return intercept, pt.sum(data["weights"] * (data["y"] * linear - _softplus(linear)))


def _log_linear(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    intercept, linear = _with_intercept(data, slopes)
    return intercept, pt.sum(data["weights"] * (data["y"] * linear - pt.exp(linear)))


def _normal(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    intercept, linear = _with_intercept(data, slopes)
    sigma = noise_scale()[0]
    squares = pt.sum(data["weights"] * (data["y"] - linear) ** 2)
    total = -squares / (2 * sigma**2) - pt.sum(data["weights"]) * pt.log(sigma)
    return pt.concatenate([intercept, sigma[None]]), total


def noise_scale() -> Tensor:
    """sigma of a standardised outcome, which the horseshoe's global scale shares."""
    model = pm.modelcontext(None)
    return model["sigma"] if "sigma" in model.named_vars else pm.HalfNormal("sigma", 1, shape=1)


def _exposures(likelihood: PiecewiseExponential) -> dict[str, Array]:
    return {
        "died": likelihood.died * likelihood.weights[0],
        "events": likelihood.events(),
        "exposure": likelihood.weighted_exposure.T,
        "log_widths": np.log(likelihood.widths),
    }


def _piecewise(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    shifts = pm.Normal("hazard", 0, INTERCEPT_SD, shape=data["start"].shape)
    base = data["start"] + shifts
    rates = base - data["log_widths"]
    # Heavy tails smooth the noise between neighbouring rates, yet let a real jump through.
    steps = pm.StudentT.dist(nu=4, sigma=0.5)
    pm.Potential("smoothness", pm.logp(steps, rates[1:] - rates[:-1]).sum())
    eta = product(slopes, data["columns"])
    expected = pt.exp(eta) * product(pt.exp(base), data["exposure"])
    return base, pt.sum(data["events"] * base) + pt.sum(data["died"] * eta - expected)


def _counts(likelihood: GammaPoisson) -> dict[str, Array]:
    above = likelihood.above[0]
    return _rows(likelihood) | {"above": above, "steps": np.arange(len(above))}


def _gamma_poisson(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    intercept, linear = _with_intercept(data, slopes)
    # This prior on 1 / sqrt(theta) leaves room for the Poisson, at 0.
    log_shape = -2 * pt.log(pm.Exponential("overdispersion", 1, shape=1))
    shape, y = pt.exp(log_shape[0]), data["y"]
    rows = y * linear - (y + shape) * _softplus(linear - log_shape)
    total = pt.sum(data["weights"] * rows) + pt.sum(data["above"] * pt.log1p(data["steps"] / shape))
    return pt.concatenate([intercept, log_shape]), total


def _ordered(likelihood: CumulativeLogit) -> dict[str, Array]:
    mass = likelihood.shares[0] * likelihood.weights
    return {
        "upper": mass[:-1] > 0,
        "lower": mass[1:] > 0,
        "under": mass[:-1].sum(axis=0),
        "over": mass[1:].sum(axis=0),
        "inner": mass[1:-1].sum(axis=1),
    }


def _cumulative_logit(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    # The first shift moves every threshold; the others stretch the gaps between them.
    shifts = pm.Normal("thresholds", 0, 1, shape=data["start"].shape)
    start = data["start"]
    gaps = (start[1:] - start[:-1]) * pt.exp(shifts[1:])
    base = pt.cumsum(pt.concatenate([start[:1] + INTERCEPT_SD * shifts[:1], gaps]))
    eta = product(slopes, data["columns"])
    under = data["under"] * _softplus(eta - product(base, data["upper"]))
    over = data["over"] * _softplus(product(base, data["lower"]) - eta)
    return base, pt.sum(data["inner"] * pt.log(-pt.expm1(-gaps))) - pt.sum(under + over)


def _unordered(likelihood: Softmax) -> dict[str, Array]:
    return {"mass": likelihood.observed[1:] * likelihood.weights, "weights": likelihood.weights[0]}


def _softmax(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    base = data["start"] + pm.Normal("intercepts", 0, INTERCEPT_SD, shape=data["start"].shape)
    by_column = slopes.reshape((data["columns"].shape[0], base.shape[0]))
    linear = base[:, None] + by_column.T @ data["columns"]
    normaliser = pt.log1p(pt.exp(pt.minimum(linear, 500)).sum(axis=0))
    observed = pt.sum(data["mass"] * pt.minimum(linear, 500))
    return base, observed - pt.sum(data["weights"] * normaliser)


OBSERVATIONS: dict[type, Observation] = {
    Logistic: Observation(_rows, _logistic),
    LogLinear: Observation(_rows, _log_linear),
    LeastSquares: Observation(_rows, _normal, noise=True),
    GammaPoisson: Observation(_counts, _gamma_poisson),
    CumulativeLogit: Observation(_ordered, _cumulative_logit, (("thresholds", "start"),)),
    Softmax: Observation(_unordered, _softmax, (("intercepts", "start"),)),
    PiecewiseExponential: Observation(_exposures, _piecewise, (("hazard", "start"),)),
}
