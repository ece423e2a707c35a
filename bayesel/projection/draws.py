"""Reducing a posterior to a few targets: by thinning, or by clustering."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayesel.families.products import linear_predictors
from bayesel.reference.posterior import Posterior, Product
from bayesel.runtime import Array, derive_seed

MOST_CLUSTERING_ROWS = 1000


def thinned(total: int, wanted: int) -> Array:
    """Evenly spaced draws, the same ones as projpred's."""
    return np.round(np.linspace(1, total, min(wanted, total))).astype(int) - 1


def clustered(posterior: Posterior, wanted: int, seed: int) -> list[Array]:
    """The draws in each k-means cluster of the linear predictors."""
    from sklearn.cluster import KMeans

    draws = np.arange(len(posterior))
    if wanted == 1 or wanted >= len(draws):
        return np.array_split(draws, min(wanted, len(draws)))
    linear = _coordinates(posterior)
    # Single precision is ample once the draws are centred, and twice as fast.
    linear = (linear - linear.mean(axis=0)).astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct draws than clusters
        labels = KMeans(wanted, n_init=1, max_iter=30, random_state=seed).fit_predict(linear)
    return [draws[labels == label] for label in np.unique(labels)]


def targets_of(posterior: Posterior, wanted: int, thin: bool, seed: int) -> list[Array]:
    """The draws in each target: clusters, or with `thin` evenly spaced single draws."""
    if thin:
        return list(thinned(len(posterior), wanted)[:, None])
    return clustered(posterior, wanted, derive_seed(seed, "clusters"))


def _coordinates(posterior: Posterior) -> Array:
    """A point for each draw. They lie as far apart as the draws' linear predictors."""
    eta, shift = posterior.known, posterior.likelihood.family.shift
    level = (posterior.base @ shift / np.abs(shift).sum(axis=0))[:, None]
    rows = thinned(len(posterior.design.matrix), MOST_CLUSTERING_ROWS)
    if isinstance(eta, Product) and eta.matrix.shape[1] < len(rows):
        # A rotation leaves one coordinate for each column, in place of one for each row.
        factor = np.linalg.qr(np.column_stack([np.ones(len(rows)), eta.matrix[rows]])).R
        points = linear_predictors(factor, np.concatenate([level, eta.slopes], axis=1))
    else:
        points = eta[:, rows] + level
    return points.reshape(len(posterior), -1)
