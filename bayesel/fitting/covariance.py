"""The covariance of a maximum-likelihood fit: the inverse information, or what replaces it."""

import numpy as np

from bayesel.families import Likelihood
from bayesel.fitting.design_effects import design_effects, intercept_effect, shares_between_patients
from bayesel.runtime import Array

MANY_CLUSTERS = 50  # from which the sandwich is sure enough to go with the normal distribution
FEWEST_CLUSTERS = 20
CLUSTERS_PER_SLOPE = 7  # with fewer, the sandwich is so small that a 5% test errs in 9%
FEWEST_UNITS = 10  # of a level, for the sandwich to see its variance


def covariance_factor(
    likelihood: Likelihood, theta: Array, inverse_factor: Array, value: Array, size: Array
) -> Array:
    """Rows D such that D'D is the covariance of theta, for a fit of `size` parameters."""
    outcome, base = likelihood.outcome, likelihood.n_base
    slopes = design_effects(likelihood.matrix, outcome, likelihood.family.width)
    effects = np.append(np.full(base, intercept_effect(outcome)), slopes)
    dispersion = likelihood.dispersion(likelihood.pearson(theta, value), size)
    scaled = inverse_factor * np.sqrt(dispersion * effects)
    meat = None if _has_few_clusters(likelihood) else likelihood.robust_meat(theta)
    if meat is None:
        return scaled
    if outcome.clusters is not None and np.isfinite(likelihood.residual_df(size)[0]):
        meat = meat * (len(outcome) - 1) / max(len(outcome) - size[0], 1)  # as vcovCL for lm
    spread, axes = np.linalg.eigh(inverse_factor @ meat @ inverse_factor.T)
    sandwich = (axes * np.sqrt(np.maximum(spread, 0))).T @ inverse_factor
    if outcome.residuals is None:
        return sandwich
    # A level's own fit cancels its few patients' residuals, so the sandwich misses their variance.
    missed = (scaled**2).sum(axis=0) - (sandwich**2).sum(axis=0)
    rare = np.append(np.zeros(base, bool), _is_rare(likelihood)) & (missed > 0)
    if not rare.any():
        return sandwich
    shares = np.sqrt(missed[rare] / (scaled[:, rare] ** 2).sum(axis=0))
    # A column of the inverse information moves the level's own rows, and leaves the others.
    moves = (scaled.T @ scaled)[rare] / np.linalg.norm(scaled[:, rare], axis=0)[:, None]
    return np.vstack([sandwich, moves * shares[:, None]])


def _has_few_clusters(likelihood: Likelihood) -> bool:
    """Whether design effects must stand in for the sandwich."""
    outcome = likelihood.outcome
    if outcome.clusters is None or outcome.residuals is None:
        return False
    # A few patients with most of the rows or of the weight count as few patients. Sizes vary in
    # any cohort, so Kish's number of them is raised by half.
    sizes = np.bincount(outcome.clusters, outcome.weights)
    patients = min(outcome.independent_units, 1.5 * sizes.sum() ** 2 / (sizes @ sizes))
    return patients < max(FEWEST_CLUSTERS, CLUSTERS_PER_SLOPE * _spent(likelihood))


def _spent(likelihood: Likelihood) -> float:
    """The degrees of freedom that the fit takes from the patients."""
    return 1 + float(shares_between_patients(likelihood.matrix, likelihood.outcome).sum())


def _is_rare(likelihood: Likelihood) -> Array:
    """For each slope, whether all but a few patients share one value of its column."""
    matrix, outcome = likelihood.matrix, likelihood.outcome
    differs = matrix != np.median(matrix, axis=0)
    patients = np.count_nonzero(outcome.by_unit(1.0 * differs), axis=0)
    return (patients < FEWEST_UNITS).repeat(likelihood.family.width)


def error_df(likelihood: Likelihood, size: Array) -> float:
    """The degrees of freedom of the t distribution behind the intervals, or infinity."""
    outcome, df = likelihood.outcome, float(likelihood.residual_df(size)[0])
    if outcome.sampled and np.isfinite(df):
        df = float(len(outcome) - size[0])
    units = outcome.independent_units
    # Design effects allow for their own uncertainty.
    if outcome.clusters is None or units >= MANY_CLUSTERS or _has_few_clusters(likelihood):
        return df
    return max(units - _spent(likelihood), 1)
