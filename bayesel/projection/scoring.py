"""Scoring each size of a search on rows that its submodels were not fitted to."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesel.families import Outcome, Pointwise
from bayesel.families.products import linear_predictors
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import metrics_for
from bayesel.projection.draws import thinned
from bayesel.projection.projector import Projected, Submodel
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**21
TOLERANCE = 1e-6  # leaves each coefficient within a thousandth of a standard error


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows to score. `weights` is groups x draws, and `groups` gives each row's row of it."""

    outcome: Outcome
    matrix: Array
    weights: Array
    groups: Array


def mixture(
    likelihood: Pointwise, eta: Array, base: Array, weights: Array, power: float
) -> Prediction:
    """The prediction for the likelihood's rows from draws mixed by rows x draws of weights.

    Densities are mixed at the `power` that tempers them. Otherwise overdispersed counts would
    reward any term that spreads the draws out.
    """
    power = min(power, 1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).T
    logs = likelihood.log_density(eta, base)
    logs *= power
    # Written out, because SciPy's logsumexp would take a tenth of a search's time.
    top = logs.max(axis=0, initial=-1e300)
    density = top + np.log(np.einsum("dr,dr->r", weights, np.exp(logs - top)))
    means = likelihood.family.mean(eta, base, likelihood.outcome.offset, np.inf)
    mean = np.einsum("dr,dr...->r...", weights, means)
    return Prediction(mean, np.einsum("dr,dr->r", weights, eta[..., 0]), density / power)


def _with_ties(prediction: Prediction, eta: Array) -> Prediction:
    """Give rows with the same linear predictor the same risk, and keep each one's density.

    Leaving out an event lowers its own predicted risk, which would break every tie backwards and
    give a useful binary term an AUC below 0.5.
    """
    kinds = np.unique(eta[:, 0].round(10), return_inverse=True)[1]
    mean, index = (
        pd.DataFrame(values).groupby(kinds).transform("mean").to_numpy().reshape(values.shape)
        for values in (prediction.mean, prediction.index)
    )
    return replace(prediction, mean=mean, index=index)


def joined(rows: Sequence[Array], parts: Sequence[Prediction]) -> Prediction:
    """One prediction in row order, from predictions for disjoint sets of rows."""
    fields = ([getattr(part, name) for part in parts] for name in ("mean", "index", "log_density"))
    mean, index, density = map(np.concatenate, fields)
    return Prediction(mean, index, density).take(np.argsort(np.concatenate(rows)))


def averaged(parts: Sequence[Prediction]) -> Prediction:
    """The equal mixture of several imputations' predictions."""
    density = logsumexp([part.log_density for part in parts], axis=0) - np.log(len(parts))
    means, indices = [part.mean for part in parts], [part.index for part in parts]
    return Prediction(np.mean(means, axis=0), np.mean(indices, axis=0), density)


def score_reference(posterior: Posterior, eta: Array, held_out: HeldOut) -> Prediction:
    """The reference's own prediction, from its linear predictors for the held-out rows."""
    count = len(held_out.groups)
    chunks = np.array_split(np.arange(count), min(count, -(-eta.size // CELLS_AT_ONCE)))
    parts = [
        mixture(
            posterior.likelihood.held_out(held_out.outcome.take(rows)),
            eta[:, rows],
            posterior.base,
            np.maximum(held_out.weights[held_out.groups[rows]], 1e-300),
            posterior.power,
        )
        for rows in chunks
    ]
    return joined(chunks, parts)


def with_equal_weights(posterior: Posterior, table: pd.DataFrame, outcome: Outcome) -> HeldOut:
    """Rows that the posterior has not seen."""
    matrix = posterior.design.standardise(table)
    return HeldOut(outcome, matrix, np.ones((1, len(posterior))), np.zeros(len(outcome), int))


class Scorer:
    """Projects thinned draws onto the term sets that the folds reach, each set once."""

    def __init__(self, posterior: Posterior, draws: int, held_out: HeldOut) -> None:
        self.posterior, self.held_out = posterior, held_out
        self.draws = thinned(len(posterior), draws)
        self.statistics = posterior.statistics[self.draws]
        self.fits: dict[frozenset[str], Projected] = {}

    @cached_property
    def weights(self) -> Array:
        weights = self.held_out.weights
        already_thinned = weights.shape[1] == len(self.draws)
        return np.maximum(weights if already_thinned else weights[:, self.draws], 1e-300)

    def score_set(self, terms: Sequence[str]) -> Prediction:
        """Predict every row from these terms, without disturbing the course of `score`."""
        return copy(self).score([terms])

    def score(self, paths: Sequence[Sequence[str]]) -> Prediction:
        """Predict each row from its group's path, or from the only one. Call once per size."""
        held_out, previous = self.held_out, self.fits
        sets: dict[frozenset[str], int] = defaultdict(lambda: len(sets))
        set_of_path = np.array([sets[frozenset(path)] for path in paths])
        path_of_row = held_out.groups if len(paths) > 1 else np.zeros_like(held_out.groups)
        set_of_row = set_of_path[path_of_row]
        self.fits, rows, parts = {}, [], []
        for terms, label in sets.items():
            path = paths[int(np.argmax(set_of_path == label))]
            submodel = Submodel(self.posterior, terms)
            fit = previous.get(terms) or submodel.project(
                self.statistics, previous.get(frozenset(path[:-1])), TOLERANCE
            )
            self.fits[terms] = fit
            own = np.flatnonzero(set_of_row == label)
            slopes = fit.theta[:, fit.likelihood.n_base :]
            shape = (len(slopes), len(submodel.columns), fit.likelihood.family.width)
            eta = linear_predictors(
                held_out.matrix[np.ix_(own, submodel.columns)], slopes.reshape(shape)
            )
            likelihood = self.posterior.likelihood.held_out(held_out.outcome.take(own))
            weights = self.weights[held_out.groups[own]]
            rows.append(own)
            found = mixture(
                likelihood, eta, fit.likelihood.base(fit.theta), weights, self.posterior.power
            )
            ranked = metrics_for(likelihood.family)[0].best == "high"
            parts.append(_with_ties(found, eta[0]) if ranked else found)
        return joined(rows, parts)
