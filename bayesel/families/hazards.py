"""How Cox and Fine-Gray models are fitted, and given a baseline hazard for each draw."""

from abc import abstractmethod

import numpy as np
from scipy.special import gammaincinv

from bayesel.families.base import Family, Likelihood, Outcome
from bayesel.families.partial import PartialLikelihood
from bayesel.families.stack import Stack
from bayesel.families.survival import Survival
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**18
# A draw has one number for each block of event times in which the baseline's variance grows by
# this factor. That makes a few dozen, and within a block the standard deviation is right to 5%.
VARIANCE_GROWTH = 1.5
# A rarer block's noise would round to 0 in some draws, which has no logarithm.
SMALLEST_NOISE = 1e-12


class ProportionalHazards(Survival):
    @abstractmethod
    def likelihood(self, outcome: Outcome) -> PartialLikelihood: ...

    def resampled(self, outcome: Outcome, counts: Array) -> Likelihood:
        return Stack(self, outcome, counts)

    def of_draws(
        self, outcome: Outcome, matrix: Array, base: Array, slopes: Array, clustered: bool
    ) -> tuple[Family, Array]:
        """With Breslow's baseline for each draw, as the log hazard in each block of event times.

        The sampler's baseline has a few pieces, which serve the slopes well. An absolute risk
        needs the hazard at every event time, so it is estimated again given the slopes.
        """
        likelihood, slopes = self.likelihood(outcome).on(matrix), slopes.reshape(len(slopes), -1)
        blocks, centre = likelihood.blocks(VARIANCE_GROWTH), slopes.mean(axis=0, keepdims=True)
        count = min(len(slopes), -(-len(slopes) * len(matrix) // CELLS_AT_ONCE))
        parts = np.array_split(slopes, count)
        hazards = np.vstack([blocks.sums(np.exp(likelihood.base(part))) for part in parts])
        jumps = np.exp(likelihood.base(centre)[0])
        if not clustered:
            events = blocks.sums(jumps) ** 2 / likelihood.block_variances(centre, blocks)
            hazards *= _gamma_noise(events, len(slopes))
        return self.with_blocks(outcome, likelihood.times, blocks, jumps), np.log(hazards)


def _gamma_noise(events: Array, draws: int) -> Array:
    """Draws x blocks: the posterior of a rate that rests on so many events, over its mean.

    Shuffled quantiles stand in for random numbers, so the noise widens intervals without moving
    the mean hazard, and needs no seed.
    """
    quantiles = gammaincinv(events, (np.arange(draws)[:, None] + 0.5) / draws)
    noise = np.random.default_rng(0).permuted(np.maximum(quantiles, SMALLEST_NOISE), axis=0)
    return noise / noise.mean(axis=0)
