"""A regression's data and prior as the sampler sees them, and the way back to the design."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError, FitError
from bayesel.families import Family, Outcome
from bayesel.fitting.group_pilot import effect_on_groups
from bayesel.fitting.newton import maximise
from bayesel.reference.evidence import rough_evidence, unit_information
from bayesel.reference.gibbs_runs import sample_gibbs
from bayesel.reference.priors import Prior
from bayesel.reference.priors.moves import Moves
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
    Its `design` has the common terms alone.
    """

    def __init__(self, design: Design, family: Family, outcome: Outcome) -> None:
        least, design = effect_on_groups(design, outcome), design.with_group_terms(())
        self.design, self.scaling = design, _prior_scaling(design)
        self.y_scale = family.pointwise(outcome).unit ** 0.5
        self.tempering = tempering = Tempering.of(design.matrix, outcome, family.width, least)
        # A model without terms is sampled with one column of zeros.
        own = design.matrix * self.scaling if design.matrix.size else np.zeros((len(outcome), 1))
        self.forced = design.is_forced if design.matrix.size else np.ones(1, bool)
        # NUTS amplifies the last digit, so rounding is what makes a change of units change nothing.
        matrix = np.round(np.hstack([own, tempering.nuisance / self.y_scale]), 7)
        rounded = replace(outcome, y=family.rounded(outcome.y / self.y_scale))
        self.likelihood = tempering.likelihood(family, rounded).on(matrix)

    def sample(self, prior: Prior, sampler: Sampler, seed: int, **group_data: Array) -> Chains:
        """By Gibbs where that is allowed, possible and successful, and otherwise by NUTS."""
        data = self.prior_data(prior)
        if sampler.engine == "gibbs" and group_data:
            raise DataError("engine='gibbs' cannot sample group-level terms. Use 'auto'.")
        if sampler.engine != "nuts" and not group_data:
            moves = prior.moves(data) if data["shrunk"].any() else Moves(data)
            try:
                own = derive_seed(seed, "gibbs")
                return sample_gibbs(self.likelihood, data["start"], moves, sampler, own)
            except FitError:
                if sampler.engine == "gibbs":
                    raise
        return self._by_nuts(prior, data, group_data, sampler, seed)

    def _by_nuts(
        self, prior: Prior, data: Values, group_data: Values, sampler: Sampler, seed: int
    ) -> Chains:
        from bayesel.reference.compiled import Target
        from bayesel.reference.nuts import sample_nuts

        likelihood = self.likelihood
        evidence, pull = rough_evidence(likelihood, prior, data)
        values = {"columns": likelihood.matrix.T, **data, "evidence": evidence, "pull": pull}
        values |= likelihood.twin_data() | group_data
        return sample_nuts(Target(values, likelihood, prior), sampler, seed)

    @cached_property
    def start(self) -> Array:
        """The base of a fit without slopes."""
        null = self.likelihood.restricted(np.arange(0))
        return maximise(null, null.start()).theta[0]

    @cached_property
    def information(self) -> float:
        return unit_information(self.likelihood)

    @property
    def row_noise(self) -> float:
        """One row's variance on the scale of the linear predictor, short of any dispersion."""
        return self.likelihood.total_weight()[0] / self.information

    def prior_data(self, prior: Prior) -> Values:
        """What the priors of the base and of the slopes need."""
        width, nuisance = self.likelihood.family.width, np.ones(self.tempering.nuisance.shape[1])
        fixed_sd = np.append(prior.fixed_sd(self.forced), nuisance).repeat(width)
        # The slopes of all the linear predictors share one prior, and each has its noise.
        return {
            "start": self.start,
            "shrunk": fixed_sd == 0,
            "fixed_precision": np.where(fixed_sd > 0, fixed_sd, np.inf) ** -2,
        } | prior.constants(self.design, self.information, width * self.row_noise)

    def draws(self, chains: Chains) -> tuple[Array, Array, Array]:
        """The base, the slopes of the design's own standardised columns, and the nuisance's."""
        base, slopes = (np.concatenate(chains.variables[name]) for name in ("base", "slopes"))
        slopes = slopes.reshape(len(slopes), -1, self.likelihood.family.width)
        own, nuisance = slopes[:, : len(self.scaling)], slopes[:, len(self.forced) :]
        return base * self.y_scale, own * self.scaling[:, None] * self.y_scale, nuisance
