"""Repeating a selection on resamples, so that the intervals of the kept terms allow for it.

A weak term is kept only when chance has inflated it, so the refit's own interval is too narrow
and too far from zero. Here the full model's estimates are drawn from their normal distribution,
and the selection is made on each draw. A term that is dropped counts as zero.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtri

from bayesel.design import Design
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.design_effects import bic_penalties, design_effects
from bayesel.fitting.linalg import estimable, inverse_cholesky
from bayesel.fitting.model import LinearModel
from bayesel.fitting.stepwise import Rule
from bayesel.fitting.sweeps import select_each, sweep
from bayesel.runtime import Array

RESAMPLES = 1000


class Reselection(NamedTuple):
    """With a weight for each outcome, one selection serves them all."""

    rule: Rule
    weights: Sequence[float] | None = None


@dataclass(frozen=True, eq=False)
class Quadratic:
    """One outcome's log-likelihood near its fitted model, in the slopes that are not aliased.

    `slopes` places them among the design's. `scores` is resamples x slopes, at slopes of zero.
    """

    slopes: Array
    owners: Array
    information: Array
    scores: Array
    effects: Array
    bic_penalties: Array

    @classmethod
    def around(
        cls, model: LinearModel, design: Design, family: Family, outcome: Outcome, seed: int
    ) -> "Quadratic":
        """Unlike the full model, the kept one has a finite estimate to expand around."""
        likelihood, width = family.likelihood(outcome).on(design.matrix), family.width
        base, columns = likelihood.n_base, design.encoder.columns_of(model.encoder.names)
        theta, held = likelihood.start(), likelihood.parameters(columns)
        shift = (design.centre[columns] @ model.slopes[0]) @ model.family.shift[:base].T
        theta[0, :base] = model.base[0, :base] + shift
        theta[0, held[base:]] = (model.slopes[0] * design.scale[columns, None]).ravel()
        value, gradient = likelihood.score(theta)
        information = likelihood.information(theta)[0]

        order = np.append(held, np.setdiff1d(np.arange(theta.shape[1]), held))
        used = np.sort(order[estimable(information[None, order][:, :, order])[0]])
        information, score = information[np.ix_(used, used)], gradient[0, used]
        inverse_factor = inverse_cholesky(information[None])[0]
        gain = ((inverse_factor @ score) ** 2).sum() / 2
        pearson = likelihood.pearson(theta, value) - 2 * gain
        dispersion = likelihood.dispersion(pearson, np.array([len(used)]))[0]
        dispersion = max(dispersion, 1e-12 * likelihood.unit)
        effects = np.append(np.ones(base), design_effects(design.matrix, outcome, width))[used]

        noise = np.random.default_rng(seed).standard_normal((RESAMPLES // 2, len(used)))
        errors = np.vstack([noise, -noise]) @ inverse_factor * np.sqrt(dispersion * effects)
        scores = (score + (theta[0, used] + errors) @ information) / dispersion
        information /= dispersion
        is_slope = used >= base
        for pivot in np.flatnonzero(~is_slope):
            sweep(information, scores, pivot)
        slopes, effects = used[is_slope] - base, effects[is_slope]
        terms = design.encoder.terms
        owners = np.arange(len(terms)).repeat([len(term.columns) * width for term in terms])
        return cls(
            slopes,
            owners[slopes],
            information[np.ix_(is_slope, is_slope)],
            scores[:, is_slope],
            effects,
            bic_penalties(effects, family, outcome),
        )

    def thresholds(self, rule: Rule, terms: int) -> Array:
        """2 x terms: the chi-square with which each term enters, and stays."""
        if rule.criterion != "p":
            penalties = self.bic_penalties if rule.criterion == "bic" else 2 * self.effects
            return np.tile(np.bincount(self.owners, penalties, terms), (2, 1))
        df = np.maximum(np.bincount(self.owners, minlength=terms), 1)
        effects = np.bincount(self.owners, self.effects, terms) / df
        return effects * chdtri(df, [[rule.enter], [rule.stay]])


def allowing_for_selection(
    models: Mapping[str, LinearModel],
    cohort: Cohort,
    design: Design,
    rule: Rule,
    weights: Sequence[float] | None = None,
) -> dict[str, LinearModel]:
    """The models with their `reselected` slopes. There are none if no full model can be fitted."""
    found = {}
    for names in [[name] for name in models] if weights is None else [list(models)]:
        own = [models[name] for name in names]
        rows = min(max(len(cohort), cohort.outcomes[name].weights.sum()) for name in names)
        if design.matrix.shape[1] + 1 >= rows:
            slopes = [np.empty((0, len(model.slope_names))) for model in own]
        else:
            parts = [
                Quadratic.around(models[n], design, cohort.families[n], cohort.outcomes[n], seed)
                for seed, n in enumerate(names)
            ]
            estimates = _select(parts, weights or [1.0], design, rule)
            slopes = [_kept(*one, design) for one in zip(own, parts, estimates, strict=True)]
        for name, model, reselected in zip(names, own, slopes, strict=True):
            found[name] = replace(model, reselected=reselected if design.candidates else None)
    return found


def _select(
    parts: list[Quadratic], weights: Sequence[float], design: Design, rule: Rule
) -> list[Array]:
    """Each outcome's slopes in each resample, selected by the weighted sum of their criteria."""
    names, pairs = design.encoder.names, list(zip(weights, parts, strict=True))
    owners = np.concatenate([part.owners for part in parts])
    order = np.argsort(owners, kind="stable")
    matrix = block_diag(*(weight * part.information for weight, part in pairs))
    matrix = np.ascontiguousarray(matrix[np.ix_(order, order)])
    vectors = np.ascontiguousarray(np.hstack([w * part.scores for w, part in pairs])[:, order])
    enter, stay = np.sum([weight * part.thresholds(rule, len(names)) for weight, part in pairs], 0)
    if rule.direction == "backward":
        enter[:] = np.inf
    if rule.direction == "forward":
        stay[:] = 0
    # A term without parameters is held too, so that it does not keep its interactions out.
    edges = np.searchsorted(owners[order], np.arange(len(names) + 1))
    fixed = np.isin(names, design.forced) | (np.diff(edges) == 0)
    stay[fixed], start = 0, fixed | (rule.direction == "backward")
    for pivot in np.flatnonzero(start[owners[order]]):
        sweep(matrix, vectors, pivot)
    needs = [(t, names.index(p)) for t, name in enumerate(names) for p in design.parents[name]]
    links = np.array(needs, int).reshape(-1, 2)
    estimates = select_each(matrix, vectors, start, edges, links, enter, stay)[:, np.argsort(order)]
    return np.hsplit(estimates, np.cumsum([len(part.owners) for part in parts])[:-1])


def _kept(model: LinearModel, part: Quadratic, estimates: Array, design: Design) -> Array:
    """The model's own slopes among these, in the data's units."""
    slopes = np.zeros((len(estimates), design.matrix.shape[1] * model.family.width))
    slopes[:, part.slopes] = estimates
    slopes = slopes.reshape(len(slopes), -1, model.family.width) / design.scale[:, None]
    kept = slopes[:, design.encoder.columns_of(model.encoder.names)]
    return kept.reshape(len(slopes), len(model.slope_names))
