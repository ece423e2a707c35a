"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for all variables at once.

ArviZ takes one variable at a time, which costs a third of a whole Gibbs run. Draws are variables x
chains x draws.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri

from bayesel.runtime import Array


def _normal_scores(draws: Array) -> Array:
    flat = draws.reshape(len(draws), -1)
    scores, size = np.empty_like(flat), flat.shape[1]
    quantiles = ndtri((np.arange(1, size + 1) - 3 / 8) / (size + 1 / 4))
    np.put_along_axis(scores, flat.argsort(axis=1), quantiles[None], axis=1)
    return scores.reshape(draws.shape)


def _variances(draws: Array) -> tuple[Array, Array]:
    """Within the chains, and with that between them added."""
    within, length = draws.var(axis=2, ddof=1).mean(axis=1), draws.shape[2]
    return within, within * (length - 1) / length + draws.mean(axis=2).var(axis=1, ddof=1)


def _ess(draws: Array) -> Array:
    """By Geyer's initial monotone sequence."""
    (within, total), (_, chains, length) = _variances(draws), draws.shape
    padded = next_fast_len(2 * length, real=True)
    spectrum = rfft(draws - draws.mean(axis=2, keepdims=True), padded)
    covariance = irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded) / length
    correlation = 1 - (within[:, None] - covariance[:, : length // 2 * 2]) / total[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def r_hat_and_ess(draws: Array) -> tuple[Array, Array]:
    half = draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    bulk = _normal_scores(split)
    tails = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    ratios = [total / within for within, total in map(_variances, (bulk, tails))]
    return np.sqrt(np.maximum(*ratios)), _ess(bulk)
