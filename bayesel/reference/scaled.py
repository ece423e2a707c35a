"""A regression's data and prior as the sampler sees them, and the way back to the design."""

from dataclasses import replace

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError, FitError
from bayesel.families import Family, Outcome
from bayesel.fitting.newton import maximise
from bayesel.reference.evidence import rough_evidence, unit_information
from bayesel.reference.gibbs import sample_gibbs
from bayesel.reference.priors import Prior
from bayesel.reference.sampling import Chains, Sampler
from bayesel.reference.tempering import Tempering
from bayesel.runtime import Array, derive_seed

RARE_LEVEL_SD = 0.4
Values = dict[str, Array]


def _prior_scaling(design: Design) -> Array:
    """What multiplies each standardised column before the prior applies.

    A level held by 1% of rows has a standard deviation of 0.1, so a slab of 2 on its
    standardised column would allow a log odds ratio of 20. Two-valued columns are therefore
    scaled as if at least a fifth of the rows held each value.
    """
    matrix = design.matrix
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    return np.where(design.is_two_valued, 1 / np.maximum(1, RARE_LEVEL_SD * (high - low)), 1)


class Scaled:
    """`likelihood` is bound to the scaled columns, and a Gaussian outcome has variance 1 in it.

    It is tempered by the design effects, and any nuisance columns follow the design's own.
    """

    def __init__(self, design: Design, family: Family, outcome: Outcome) -> None:
        self.design, self.scaling = design, _prior_scaling(design)
        self.y_scale = family.pointwise(outcome).unit ** 0.5
        self.tempering = tempering = Tempering.of(design.matrix, outcome, family.width)
        # A model without terms is sampled with one column of zeros.
        own = design.matrix * self.scaling if design.matrix.size else np.zeros((len(outcome), 1))
        self.forced = design.is_forced if design.matrix.size else np.ones(1, bool)
        # NUTS amplifies the last digit, so rounding is what makes a change of units change nothing.
        matrix = np.round(np.hstack([own, tempering.nuisance / self.y_scale]), 7)
        rounded = replace(outcome, y=family.rounded(outcome.y / self.y_scale))
        self.likelihood = tempering.likelihood(family, rounded).on(matrix)

    def sample(self, prior: Prior, sampler: Sampler, seed: int, **group_data: Array) -> Chains:
        """By Gibbs where that is allowed, possible and successful, and otherwise by NUTS."""
        data, is_possible = self._prior_data(prior), prior.suits_gibbs and not group_data
        if sampler.engine == "gibbs" and not is_possible:
            raise DataError("engine='gibbs' cannot sample this reference model. Use 'auto'.")
        # With more columns than rows the fit can be nearly perfect, where no Gaussian stands in.
        is_wide = self.likelihood.matrix.shape[1] >= len(self.likelihood.matrix)
        if sampler.engine == "gibbs" or (sampler.engine == "auto" and is_possible and not is_wide):
            try:
                return sample_gibbs(self.likelihood, data, sampler, derive_seed(seed, "gibbs"))
            except FitError:
                if sampler.engine == "gibbs":
                    raise
        return self._by_nuts(prior, data, group_data, sampler, seed)

    def _by_nuts(
        self, prior: Prior, data: Values, group_data: Values, sampler: Sampler, seed: int
    ) -> Chains:
        from bayesel.reference.compiled import nutpie_model
        from bayesel.reference.nuts import sample_nuts

        likelihood, global_scale = self.likelihood, data["global_scale"][0]
        evidence, pull = rough_evidence(likelihood, prior, self._fixed_sd(prior) ** 2, global_scale)
        values = {"columns": likelihood.matrix.T, **data, "evidence": evidence, "pull": pull}
        values |= likelihood.twin_data() | group_data
        return sample_nuts(nutpie_model(values, likelihood, prior), sampler, seed)

    def _fixed_sd(self, prior: Prior) -> Array:
        return np.append(prior.fixed_sd(self.forced), np.ones(self.tempering.nuisance.shape[1]))

    def _prior_data(self, prior: Prior) -> Values:
        likelihood = self.likelihood
        fixed_sd = self._fixed_sd(prior).repeat(likelihood.family.width)
        null = likelihood.restricted(np.arange(0))
        return {
            "start": maximise(null, null.start()).theta[0],
            "shrunk": fixed_sd == 0,
            "fixed_precision": np.where(fixed_sd > 0, fixed_sd, np.inf) ** -2,
            "global_scale": np.array(
                [prior.global_scale(self.design, unit_information(likelihood))]
            ),
        }

    def draws(self, chains: Chains) -> tuple[Array, Array, Array]:
        """The base, the slopes of the design's own standardised columns, and the nuisance's."""
        base, slopes = (np.concatenate(chains.variables[name]) for name in ("base", "slopes"))
        slopes = slopes.reshape(len(slopes), -1, self.likelihood.family.width)
        own, nuisance = slopes[:, : len(self.scaling)], slopes[:, len(self.forced) :]
        return base * self.y_scale, own * self.scaling[:, None] * self.y_scale, nuisance
