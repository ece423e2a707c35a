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
from bayesel.families.products import spans
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import metrics_for
from bayesel.projection.draws import thinned
from bayesel.projection.group_projector import GroupSubmodel, group_averages, has_group_terms
from bayesel.projection.projector import Projected, Submodel
from bayesel.reference.posterior import Eta, GroupEffects, Posterior, Product, WithGroups
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**17
TOLERANCE = 1e-4  # with the last step, leaves each coefficient within 0.004 standard errors


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows to score. `weights` is groups x draws, and `groups` gives each row's row of it.

    `codes` are as in a `Design`, for rows that are not the design's own.
    """

    outcome: Outcome
    matrix: Array
    weights: Array
    groups: Array
    codes: Array | None = None


def mixture(
    likelihood: Pointwise, eta: Array, base: Array, weights: Array, power: float
) -> Prediction:
    """The prediction for the likelihood's rows from draws mixed by draws x rows of weights.

    Densities are mixed at the `power` that tempers them. Otherwise overdispersed counts would
    reward any term that spreads the draws out.
    """
    power, total = min(power, 1), weights.sum(axis=0)
    logs = likelihood.log_density(eta, base)
    logs *= power
    # Written out, because SciPy's logsumexp would take a tenth of a search's time.
    top = logs.max(axis=0, initial=-1e300)
    logs -= top
    density = top + np.log(np.einsum("dr,dr->r", weights, np.exp(logs, out=logs)) / total)
    means = likelihood.family.mean(eta, base, likelihood.outcome.offset, np.inf)
    mean = (np.einsum("dr,dr...->r...", weights, means).T / total).T
    return Prediction(mean, np.einsum("dr,dr->r", weights, eta[..., 0]) / total, density / power)


def _predicted(posterior: Posterior, eta: Eta, base: Array, held_out: HeldOut) -> Prediction:
    """The mixture for each held-out row, a few rows at a time."""
    parts = []
    for rows in spans(len(held_out.groups), len(base), cells=CELLS_AT_ONCE):
        outcome = held_out.outcome.take(np.arange(rows.start, rows.stop))
        weights = np.maximum(held_out.weights[held_out.groups[rows]].T, 1e-300, order="C")
        likelihood = posterior.likelihood.held_out(outcome)
        parts.append(mixture(likelihood, eta[:, rows], base, weights, posterior.power))
    return _concatenated(parts)


def _with_ties(prediction: Prediction, eta: Array) -> Prediction:
    """Give rows with the same linear predictor the same risk, and keep each one's density.

    Leaving out an event lowers its own predicted risk, which would break every tie backwards and
    give a useful binary term an AUC below 0.5.
    """
    kinds = np.unique(eta[:, 0].round(10), return_inverse=True)[1]
    sizes = np.bincount(kinds)

    def shared(values: Array) -> Array:
        sums = [np.bincount(kinds, column) for column in values.reshape(len(kinds), -1).T]
        return (np.array(sums) / sizes).T[kinds].reshape(values.shape)

    return replace(prediction, mean=shared(prediction.mean), index=shared(prediction.index))


def _concatenated(parts: Sequence[Prediction]) -> Prediction:
    fields = ([getattr(part, name) for part in parts] for name in ("mean", "index", "log_density"))
    mean, index, density = map(np.concatenate, fields)
    return Prediction(mean, index, density)


def joined(rows: Sequence[Array], parts: Sequence[Prediction]) -> Prediction:
    """One prediction in row order, from predictions for disjoint sets of rows."""
    return _concatenated(parts).take(np.argsort(np.concatenate(rows)))


def averaged(parts: Sequence[Prediction]) -> Prediction:
    """The equal mixture of several imputations' predictions."""
    if len(parts) == 1:
        return parts[0]
    density = logsumexp([part.log_density for part in parts], axis=0) - np.log(len(parts))
    means, indices = [part.mean for part in parts], [part.index for part in parts]
    return Prediction(np.mean(means, axis=0), np.mean(indices, axis=0), density)


def score_reference(posterior: Posterior, eta: Eta, held_out: HeldOut) -> Prediction:
    """The reference's own prediction, from its linear predictors for the held-out rows."""
    return _predicted(posterior, eta, posterior.base, held_out)


def with_equal_weights(posterior: Posterior, table: pd.DataFrame, outcome: Outcome) -> HeldOut:
    """Rows that the posterior has not seen."""
    design, weights = posterior.design, np.ones((1, len(posterior)))
    codes = design.encoder.group_codes(table) if design.encoder.varying else None
    return HeldOut(outcome, design.standardise(table), weights, np.zeros(len(outcome), int), codes)


class Scorer:
    """Projects thinned draws onto the term sets that the folds reach, each set once."""

    def __init__(self, posterior: Posterior, draws: int, held_out: HeldOut) -> None:
        self.posterior, self.held_out = posterior, held_out
        self.draws = thinned(len(posterior), draws)
        self.targets = list(self.draws[:, None])
        self.statistics = posterior.averages(self.targets)
        design = posterior.design
        if design.encoder.varying:
            self.groups = group_averages(posterior, self.targets)
            codes = design.codes if held_out.codes is None else held_out.codes
            self.group_columns = design.group_columns(codes, held_out.matrix)
        self.fits: dict[frozenset[str], Projected] = {}

    @cached_property
    def weights(self) -> Array:
        weights = self.held_out.weights
        already_thinned = weights.shape[1] == len(self.draws)
        return weights if already_thinned else weights.take(self.draws, axis=1)

    def score_set(self, terms: Sequence[str]) -> Prediction:
        """Predict every row from these terms, without disturbing the course of `score`."""
        return copy(self).score([terms])

    def score(self, paths: Sequence[Sequence[str]]) -> Prediction:
        """Predict each row from its group's path, or from the only one. Call by rising size."""
        held_out, previous = self.held_out, self.fits
        sets: dict[frozenset[str], int] = defaultdict(lambda: len(sets))
        set_of_path = np.array([sets[frozenset(path)] for path in paths])
        path_of_row = held_out.groups if len(paths) > 1 else np.zeros_like(held_out.groups)
        set_of_row = set_of_path[path_of_row]
        self.fits, rows, parts = {}, [], []
        for terms, label in sets.items():
            smaller = next((fit for held, fit in previous.items() if held < terms), None)
            own = np.flatnonzero(set_of_row == label)
            predict = self._with_groups if has_group_terms(self.posterior, terms) else self._common
            self.fits[terms], found = predict(terms, previous.get(terms), smaller, own)
            rows.append(own)
            parts.append(found)
        return joined(rows, parts)

    def _rows(self, submodel: Submodel, fit: Projected, own: Array) -> tuple[HeldOut, Product]:
        """These held-out rows, and the common terms' share of their linear predictors."""
        held_out, likelihood = self.held_out, self.posterior.likelihood
        shape = (len(fit.theta), len(submodel.columns), likelihood.family.width)
        slopes = fit.theta[:, likelihood.n_base :].reshape(shape)
        matrix = held_out.matrix[np.ix_(own, submodel.columns)]
        some = HeldOut(held_out.outcome.take(own), matrix, self.weights, held_out.groups[own])
        return some, Product(matrix, slopes)

    def _common(
        self, terms: frozenset[str], fit: Projected | None, smaller: Projected | None, own: Array
    ) -> tuple[Projected, Prediction]:
        submodel = Submodel(self.posterior, terms)
        fit = fit or submodel.project(self.statistics, smaller, TOLERANCE)
        (some, eta), likelihood = self._rows(submodel, fit, own), submodel.toward(self.statistics)
        found = _predicted(self.posterior, eta, likelihood.base(fit.theta), some)
        ranked = metrics_for(likelihood.family)[0].best == "high"
        return fit, _with_ties(found, eta[:1, :][0]) if ranked else found

    def _with_groups(
        self, terms: frozenset[str], fit: Projected | None, smaller: Projected | None, own: Array
    ) -> tuple[Projected, Prediction]:
        """Ties are not restored: a group's mean prediction would hold each row's own outcome."""
        submodel = GroupSubmodel(self.posterior, terms)
        fit = fit or submodel.project(self.statistics, self.groups, smaller, TOLERANCE)
        some, common = self._rows(submodel.common, fit, own)
        draws = submodel.group_draws(fit, self.groups, np.arange(len(self.draws)))
        each = zip(submodel.names, submodel.kept, draws, strict=True)
        parts = {
            name: GroupEffects(self.group_columns[at].take(own), one) for name, at, one in each
        }
        base = submodel.base(fit, self.statistics, self.targets)
        return fit, _predicted(self.posterior, WithGroups(common, parts), base, some)
