"""Refusing draws that belong to another model, or to other rows."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from bayesel.errors import BayeselWarning, DataError, listed
from bayesel.families import Pointwise
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

NOT_ITS_DRAWS = "idata does not hold this model's draws"
MOST_LOSS = 10  # in log-likelihood. A posterior gains on the rows that it was fitted to.


def require_variables(idata: Any, needed: Collection[str], known: Collection[str]) -> None:
    held = [str(name) for name in idata.posterior.data_vars]
    if missing := [name for name in needed if name not in held]:
        raise DataError(f"{NOT_ITS_DRAWS}: it lacks {listed(missing)}.")
    if foreign := [name for name in held if name not in known]:
        raise DataError(
            f"{NOT_ITS_DRAWS}: the model has no {listed(foreign)}. If you added that to the "
            "posterior yourself, drop it first."
        )


def require_observed(idata: Any, name: str, y: Array) -> None:
    """A sampler records the outcome beside the draws."""
    recorded = idata.observed_data.data_vars if hasattr(idata, "observed_data") else {}
    if not recorded:
        return
    if name not in recorded:
        raise DataError(f"{NOT_ITS_DRAWS}: they were fitted to {listed(recorded)}, not {name!r}.")
    _require_same(name, recorded[name], y)


def _require_same(name: str, recorded: Any, own: Array) -> None:
    then, now = np.ravel(recorded), np.ravel(own)
    if then.shape != now.shape or not np.allclose(then, now, 1e-6, 0, equal_nan=True):
        raise DataError(f"{NOT_ITS_DRAWS}: they were fitted to other values of {name!r}.")


def require_densities(idata: Any, name: str, posterior: Posterior, rows: Array) -> None:
    """Where the log-likelihood was recorded, it tells another link or other predictors too."""
    if not hasattr(idata, "log_likelihood") or name not in idata.log_likelihood.data_vars:
        return
    first = {dim: idata.posterior[dim].values[0] for dim in ("chain", "draw")}
    recorded = idata.log_likelihood[name].sel(first).values
    own = posterior.log_density(np.arange(1))[0] * posterior.likelihood.outcome.weights
    # In the far tails the two are clipped differently.
    if np.median(np.abs(recorded[rows] - own)) > 1e-4:
        raise DataError(f"{NOT_ITS_DRAWS}: its log_likelihood is not what this model gives them.")


def require_data(idata: Any, data: Mapping[str, Array]) -> None:
    """A sampler records the model's `Data` too, which `set_data` may have changed since."""
    recorded = idata.constant_data.data_vars if hasattr(idata, "constant_data") else {}
    for name in data:
        if name in recorded:
            _require_same(name, recorded[name], data[name])


def refuse_probabilities(posterior: Posterior) -> None:
    """Given in place of their logits, they would fit just well enough to pass."""
    family, outcome = posterior.likelihood.family, posterior.likelihood.outcome
    if family.link.name != "logit" or family.predicts_categories:
        return
    eta = posterior.eta[:, :]
    if eta.min() < 0 or eta.max() > 1:
        return
    mean = eta.mean(axis=0, keepdims=True)
    readings = mean[0, :, 0], family.mean(mean, posterior.base[:1], outcome.offset)[0]
    as_given, as_linked = (np.mean((outcome.y - one) ** 2) for one in readings)
    if as_given < 0.99 * as_linked:
        raise DataError("eta holds probabilities. Give the linear predictor, such as their logits.")


def require_fit(posterior: Posterior) -> None:
    """The mean linear predictor must fit about as well as a constant, each at its best level."""
    if (lost := _gain_by_shrinking(posterior, 0)) > MOST_LOSS:
        raise DataError(
            f"These draws fit the outcome worse than no predictors do, by {lost:,.0f} in "
            "log-likelihood. They belong to another model, to another event, or to rows in "
            "another order."
        )


def warn_if_miscalibrated(posterior: Posterior) -> None:
    """On its own rows a posterior is at the right level and not too bold, unless priors forbid."""
    some = slice(None, None, -(-len(posterior) // 4))
    as_given, at_best = _fits(posterior.likelihood, posterior.eta[some, :], posterior.base[some])
    if at_best - as_given > MOST_LOSS:
        fault = "at another level. Does eta lack its intercept or offset, or has y other units?"
    elif _gain_by_shrinking(posterior, 0.7) > MOST_LOSS:
        fault = "with smaller effects. Were they fitted with another link, or in other units?"
    else:
        return
    warnings.warn(
        f"These draws would fit their own rows much better {fault}", BayeselWarning, stacklevel=5
    )


def _gain_by_shrinking(posterior: Posterior, share: float) -> float:
    """In log-likelihood, if the mean linear predictor kept this share of its spread."""
    likelihood, base = posterior.likelihood, np.median(posterior.base, axis=0)[None]
    eta = np.mean(posterior.eta[:, :], axis=0, keepdims=True)
    shrunk = share * eta + (1 - share) * eta.mean(axis=1, keepdims=True)
    return _fits(likelihood, shrunk, base, eta.std())[1] - _fits(likelihood, eta, base)[1]


def _fits(
    likelihood: Pointwise, eta: Array, base: Array, spread: float | None = None
) -> tuple[float, float]:
    """The mean log-likelihood of these draws, as they are and with the best constant added."""

    def loss(shift: float) -> float:
        densities = likelihood.log_density(eta + shift, base)
        return -float(densities.mean(axis=0) @ likelihood.outcome.weights)

    reach = 5 * ((spread or eta.std()) + np.sqrt(likelihood.noise_variance(base)))
    with np.errstate(all="ignore"):
        return -loss(0), -min(loss(0), minimize_scalar(loss, bounds=(-reach, reach)).fun)
