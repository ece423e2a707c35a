"""Fitting the built-in reference model, a Bayesian regression on the design's own columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.families import Family, Outcome, Pointwise
from bayesel.fitting.model import LinearModel
from bayesel.reference.posterior import Eta, Posterior, Product
from bayesel.reference.priors import Prior
from bayesel.reference.sampling import Chains, Sampler
from bayesel.reference.scaled import Scaled
from bayesel.reference.tempering import Tempering
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Regression:
    """Draws of `base` and `slopes` for the standardised design, and the chains behind them.

    `nuisance` holds the draws of the slopes of the columns that `tempering` added.
    """

    design: Design
    likelihood: Pointwise
    base: Array
    slopes: Array
    chains: Chains
    tempering: Tempering
    nuisance: Array

    @cached_property
    def model(self) -> LinearModel:
        return LinearModel.of_draws(self.design, self.likelihood, self.base, self.slopes)

    def eta_of(self, table: pd.DataFrame) -> Eta:
        return Product(self.design.standardise(table), self.slopes)

    def posterior(self) -> Posterior:
        eta = Product(self.design.matrix, self.slopes)
        copies, power = self.tempering.nuisance, self.tempering.power
        nuisance = Product(copies, self.nuisance) if copies.size else None
        return Posterior(
            self.design, self.likelihood, eta, self.base, self.eta_of, nuisance, power=power
        )

    def to_arviz(self) -> Any:
        """The posterior in the data's units, with what `az.summary` and `az.loo` need."""
        import arviz
        import xarray

        sample_dims, shape = ("chain", "draw"), self.chains.statistics["diverging"].shape
        coords = {dim: np.arange(size) for dim, size in zip(sample_dims, shape, strict=True)}

        def group(variables: dict[str, Array]) -> xarray.Dataset:
            dims = (*sample_dims, "row")
            shaped = {n: v.reshape(*shape, *v.shape[1:]) for n, v in variables.items()}
            return xarray.Dataset({n: (dims[: v.ndim], v) for n, v in shaped.items()}, coords)

        # These are the sampled parameters, so for survival not Breslow's baseline.
        family = self.likelihood.family
        sampled = LinearModel.from_standardised(self.design, family, self.base, self.slopes)
        # A data tree takes "/" for a path, and these names are its dimensions.
        draws = {
            f"{name}_" if name in sample_dims else name.replace("/", "|"): values.to_numpy()
            for name, values in sampled.coefficients.items()
        }
        density = self.likelihood.log_density(np.asarray(self.posterior().eta), self.base)
        groups: dict[str, Any] = {
            "posterior": group(draws),
            "sample_stats": group({n: v.ravel() for n, v in self.chains.statistics.items()}),
            "log_likelihood": group({"outcome": density}),
            "observed_data": xarray.Dataset({"outcome": ("row", self.likelihood.outcome.y)}),
        }
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(**groups)
        return xarray.DataTree.from_dict(groups)


def fit_regression(
    design: Design, family: Family, outcome: Outcome, prior: Prior, sampler: Sampler, seed: int
) -> Regression:
    scaled = Scaled(design, family, outcome)
    chains = scaled.sample(prior, sampler, seed)
    base, slopes, nuisance = scaled.draws(chains)
    likelihood = scaled.tempering.likelihood(family, outcome)
    return Regression(design, likelihood, base, slopes, chains, scaled.tempering, nuisance)
