"""A regression's data and prior as the sampler sees them, and the way back to the design."""

from dataclasses import replace

import numpy as np

from bayesel.design import Design
from bayesel.families import Family, Outcome
from bayesel.fitting.newton import maximise
from bayesel.reference.evidence import rough_evidence, unit_information
from bayesel.reference.priors import Prior
from bayesel.reference.sampling import Chains, Sampler, sample
from bayesel.reference.tempering import Tempering
from bayesel.runtime import Array

RARE_LEVEL_SD = 0.4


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
        from bayesel.reference.compiled import nutpie_model

        values = self._prior_data(prior) | self.likelihood.twin_data() | group_data
        return sample(nutpie_model(values, self.likelihood, prior), sampler, seed)

    def _prior_data(self, prior: Prior) -> dict[str, Array]:
        likelihood, copies = self.likelihood, self.tempering.nuisance.shape[1]
        fixed_sd = np.append(prior.fixed_sd(self.forced), np.ones(copies))
        global_scale = prior.global_scale(self.design, unit_information(likelihood))
        evidence, pull = rough_evidence(likelihood, prior, fixed_sd**2, global_scale)
        fixed_sd = fixed_sd.repeat(likelihood.family.width)
        null = likelihood.restricted(np.arange(0))
        return {
            "columns": likelihood.matrix.T,
            "start": maximise(null, null.start()).theta[0],
            "shrunk": fixed_sd == 0,
            "fixed_precision": np.where(fixed_sd > 0, fixed_sd, np.inf) ** -2,
            "global_scale": np.array([global_scale]),
            "evidence": evidence,
            "pull": pull,
        }

    def draws(self, chains: Chains) -> tuple[Array, Array, Array]:
        """The base, the slopes of the design's own standardised columns, and the nuisance's."""
        base, slopes = (np.concatenate(chains.variables[name]) for name in ("base", "slopes"))
        slopes = slopes.reshape(len(slopes), -1, self.likelihood.family.width)
        own, nuisance = slopes[:, : len(self.scaling)], slopes[:, len(self.forced) :]
        return base * self.y_scale, own * self.scaling[:, None] * self.y_scale, nuisance
