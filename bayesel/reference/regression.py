"""Fitting the built-in reference model, a Bayesian regression on the design's own columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.design import Design
from bayesel.families import Family, Outcome, Pointwise
from bayesel.fitting.model import LinearModel
from bayesel.reference.for_arviz import coefficient_draws, inference_data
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

    __repr__ = brief_repr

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
        """The posterior in the data's units."""
        # These are the sampled parameters, so for survival not Breslow's baseline.
        family, statistics = self.likelihood.family, self.chains.statistics
        sampled = LinearModel.from_standardised(self.design, family, self.base, self.slopes)
        eta, chains = np.asarray(self.posterior().eta), len(statistics["diverging"])
        variables = coefficient_draws(sampled)
        return inference_data(
            variables, self.likelihood, eta, self.base, chains, statistics, self.tempering.power
        )


def fit_regression(
    design: Design, family: Family, outcome: Outcome, prior: Prior, sampler: Sampler, seed: int
) -> Regression:
    scaled = Scaled(design, family, outcome)
    chains = scaled.sample(prior, sampler, seed)
    base, slopes, nuisance = scaled.draws(chains)
    likelihood = scaled.tempering.likelihood(family, outcome)
    return Regression(design, likelihood, base, slopes, chains, scaled.tempering, nuisance)
