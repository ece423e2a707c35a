"""Refusing draws that belong to another model, or to other rows."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from bayesel.errors import DataError, listed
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
    values = np.ravel(recorded[name])
    if values.shape != np.shape(y) or not np.allclose(values, y, rtol=1e-6, atol=0):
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


def require_fit(posterior: Posterior) -> None:
    """The mean linear predictor must fit about as well as a constant, each at its best level."""
    likelihood, base = posterior.likelihood, np.median(posterior.base, axis=0)[None]
    eta = np.mean(posterior.eta[:, :], axis=0, keepdims=True)
    reach = 5 * (eta.std() + np.sqrt(likelihood.noise_variance(base)))

    def best(linear: Array) -> float:
        def loss(shift: float) -> float:
            return -float(likelihood.log_density(linear + shift, base)[0] @ weights)

        with np.errstate(all="ignore"):
            return -min(loss(0), minimize_scalar(loss, bounds=(-reach, reach)).fun)

    weights = likelihood.outcome.weights
    level = np.broadcast_to(eta.mean(axis=1, keepdims=True), eta.shape)
    if (lost := best(level) - best(eta)) > MOST_LOSS:
        raise DataError(
            f"These draws fit the outcome worse than no predictors do, by {lost:,.0f} in "
            "log-likelihood. They belong to another model, to another event, or to rows in "
            "another order."
        )
