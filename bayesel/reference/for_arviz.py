"""A model's draws in ArviZ's layout, with all that its plots, `loo` and `compare` need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesel.families import Pointwise
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.reference.posterior import Posterior
from bayesel.reference.replicates import observed_values, replicated
from bayesel.runtime import Array

SAMPLE_DIMS = ("chain", "draw")


def inference_data(
    variables: Mapping[str, Any],
    likelihood: Pointwise,
    eta: Array,
    base: Array,
    chains: int = 1,
    statistics: Mapping[str, Array] | None = None,
    power: float = 1.0,
) -> Any:
    """Each variable is a DataArray, or else has its draws first and perhaps its rows next.

    The log-likelihood has the user's weights, without the `power` that tempered them, so that it
    can be compared with any other model's.
    """
    import arviz
    import xarray

    family, outcome, shape = likelihood.family, likelihood.outcome, (chains, len(eta) // chains)
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, shape, strict=True)}

    def labelled(values: Any) -> xarray.DataArray:
        if isinstance(values, xarray.DataArray):
            return values.assign_coords(coords)
        dims = (*SAMPLE_DIMS, "row", "category")[: values.ndim + 1]
        return xarray.DataArray(values.reshape(*shape, *values.shape[1:]), coords, dims)

    def group(parts: Mapping[str, Any]) -> xarray.Dataset:
        # A data tree takes "/" for a path, and these names are its dimensions.
        names = [f"{name}_" if name in SAMPLE_DIMS else name.replace("/", "|") for name in parts]
        return xarray.Dataset(dict(zip(names, map(labelled, parts.values()), strict=True)))

    random = np.random.default_rng(0)
    new = replicated(family, outcome, eta, base, random)
    rows, observed = {"row": np.arange(len(outcome))}, observed_values(family, outcome)
    weights = outcome.weights / (outcome.weights.mean() if outcome.sampled else power)
    densities = likelihood.log_density(eta, base) * weights
    # A row censored before the first event has one density in every draw, which loo cannot take.
    is_constant = np.ptp(densities, axis=0) == 0
    densities[:, is_constant] -= 1e-10 * random.random((len(eta), is_constant.sum()))
    groups: dict[str, Any] = {
        "posterior": group(variables),
        "posterior_predictive": group({"outcome": new}).assign_coords(rows),
        "log_likelihood": group({"outcome": densities}).assign_coords(rows),
        "observed_data": xarray.Dataset({"outcome": ("row", observed)}, rows),
    }
    if statistics:
        groups["sample_stats"] = group({name: one.ravel() for name, one in statistics.items()})
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xarray.DataTree.from_dict(groups)


def coefficient_draws(model: LinearModel) -> dict[str, Array]:
    return {str(name): values.to_numpy() for name, values in model.coefficients.items()}


def of_posterior(posterior: Posterior, variables: Mapping[str, Any]) -> Any:
    """A model fitted elsewhere. Without its own variables, its linear predictor stands for them."""
    eta, family = np.asarray(posterior.eta), posterior.likelihood.family
    chains = next(iter(variables.values())).sizes["chain"] if variables else 1
    others = zip(family.base_names, posterior.base.T, strict=True)
    variables = variables or {
        "linear_predictor": eta[..., 0] if family.width == 1 else eta,
        **{name: values for name, values in others if values.any()},
    }
    return inference_data(
        variables, posterior.likelihood, eta, posterior.base, chains, power=posterior.power
    )


def of_submodel(model: LinearModel, cohort: Cohort, name: str) -> Any:
    likelihood = cohort.families[name].pointwise(cohort.outcomes[name])
    eta, base, variables = model.eta_draws(cohort.table), model.base, coefficient_draws(model)
    for varying, draws in zip(model.encoder.varying, model.groups, strict=True):
        variables[f"{varying.name}_sigma"] = draws.sd
    if not model.family.has_likelihood_per_row:
        # A baseline of jumps gives no density, so it is put in the reference's intervals.
        level = eta.mean(axis=1, keepdims=True)
        eta = eta - level
        # At a hazard of 1 in each, minus the gradient is the exposure that its events share.
        exposure = -likelihood.row_score(eta[..., 0], np.zeros((len(eta), likelihood.n_base)))[1]
        # Each hazard is drawn from its posterior: its best value would flatter the submodel in loo.
        events = likelihood.events() + 0.1  # type: ignore[attr-defined]
        base = np.log(np.random.default_rng(0).gamma(events, size=exposure.shape) / exposure)
        variables = {n: v for n, v in variables.items() if n not in model.family.base_names}
        variables |= dict(zip(likelihood.family.base_names, (base - level[:, 0]).T, strict=True))
    return inference_data(variables, likelihood, eta, base)
