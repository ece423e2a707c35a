"""A model from draws of its parameters. For survival, each draw gets Breslow's baseline.

The sampler's baseline has a few pieces, which serve the slopes well. An absolute risk needs the
hazard at every event time, so it is estimated again given each draw of the slopes.
"""

import numpy as np
from scipy.special import gammaincinv

from bayesel.design import Design
from bayesel.families import Family, Likelihood, Outcome
from bayesel.families.survival import Survival
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**18
# A draw has one number for each block of event times in which the baseline's variance grows by
# this factor. That makes a few dozen, and within a block the standard deviation is right to 5%.
VARIANCE_GROWTH = 1.5
# A rarer block's noise would round to 0 in some draws, which has no logarithm.
SMALLEST_NOISE = 1e-12


def model_of_draws(
    design: Design, likelihood: Likelihood, base: Array, slopes: Array, clustered: bool = False
) -> LinearModel:
    """`slopes` are those of the standardised design. `clustered` ones are averages of draws."""
    family = likelihood.family
    if isinstance(family, Survival):
        flat = slopes.reshape(len(slopes), design.matrix.shape[1])
        family, base = _breslow(family, likelihood.outcome, design.matrix, flat, clustered)
    return LinearModel.from_standardised(design, family, base, slopes)


def _breslow(
    family: Survival, outcome: Outcome, matrix: Array, slopes: Array, clustered: bool
) -> tuple[Family, Array]:
    """The family with its baseline's steps, and draws x blocks of the log hazard in each block."""
    likelihood = family.likelihood(outcome).on(matrix)
    blocks, centre = likelihood.blocks(VARIANCE_GROWTH), slopes.mean(axis=0, keepdims=True)
    parts = np.array_split(slopes, min(len(slopes), -(-len(slopes) * len(matrix) // CELLS_AT_ONCE)))
    hazards = np.vstack([blocks.sums(np.exp(likelihood.base(part))) for part in parts])
    jumps = np.exp(likelihood.base(centre)[0])
    if not clustered:
        events = blocks.sums(jumps) ** 2 / likelihood.block_variances(centre, blocks)
        hazards *= _gamma_noise(events, len(slopes))
    return family.with_blocks(outcome, likelihood.times, blocks, jumps), np.log(hazards)


def _gamma_noise(events: Array, draws: int) -> Array:
    """Draws x blocks: the posterior of a rate that rests on so many events, over its mean.

    Shuffled quantiles stand in for random numbers, so the noise widens intervals without moving
    the mean hazard, and needs no seed.
    """
    quantiles = gammaincinv(events, (np.arange(draws)[:, None] + 0.5) / draws)
    noise = np.random.default_rng(0).permuted(np.maximum(quantiles, SMALLEST_NOISE), axis=0)
    return noise / noise.mean(axis=0)
