"""Projection onto terms of which some are group terms.

A group term's effects are columns under a ridge, whose variance is the draw's own variance between
groups. Such a ridge is one more observation for each group. As for every other observation, the
reference's fitted value stands in for it, so the ridge is centred at the draw's own effect. That
effect has been shrunk already, and a ridge toward 0 would shrink it twice.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bayesel.design.groups import GroupDraws
from bayesel.errors import FitError, listed
from bayesel.families.products import spans
from bayesel.fitting.group_models import model_with_groups
from bayesel.fitting.mixed import Layout, MixedObjective, group_sums, maximise_mixed
from bayesel.fitting.model import LinearModel
from bayesel.projection.projector import RIDGE, Projected, Submodel
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**17
LEAST_VARIANCE = 1e-10  # as a share of the noise


def has_group_terms(posterior: Posterior, terms: Collection[str]) -> bool:
    """Whether the submodel of these terms and the forced ones has any."""
    design = posterior.design
    return not design.encoder.group_terms.keys().isdisjoint([*terms, *design.forced])


def group_statistics(posterior: Posterior, draws: Array) -> Array:
    """Draws x all that group terms add to `Posterior.statistics`. Clusters average them too.

    For each varying coefficient they are its canonical target, its effects and its variance. The
    last is the variance of the noise.
    """
    design, likelihood = posterior.design, posterior.likelihood
    tilts = [np.zeros((len(draws), one.size)) for one in design.encoder.varying]
    if likelihood.canonical:
        for part in posterior.batches(np.arange(len(draws))):
            base = likelihood.solver_base(posterior.base[draws[part]])
            means = -sum(
                weight * likelihood.row_score(eta[..., 0], base)[2]
                for weight, eta in posterior.quadrature(draws[part])
            )
            for tilt, column in zip(tilts, design.own_group_columns, strict=True):
                tilt[part] = group_sums(column, np.asarray(means))
    parts = []
    for tilt, one in zip(tilts, design.encoder.varying, strict=True):
        own = posterior.group_effects[one.name].draws.take(draws)
        parts += [tilt, own.effects, own.sd**2]
    noise = [likelihood.noise_variance(base[None]) for base in posterior.base[draws]]
    return np.column_stack([*parts, noise])


def group_averages(posterior: Posterior, clusters: Sequence[Array]) -> Array:
    """Clusters x `group_statistics`."""
    sizes = np.array([len(draws) for draws in clusters])
    each = group_statistics(posterior, np.concatenate(clusters))
    return np.add.reduceat(each, sizes.cumsum() - sizes) / sizes[:, None]


class GroupSubmodel:
    """As a `Submodel`, which is its `common` part. Its targets need `group_statistics` too."""

    def __init__(self, posterior: Posterior, terms: Collection[str]) -> None:
        self.posterior, self.common = posterior, Submodel(posterior, terms)
        self.terms, design = self.common.terms, posterior.design
        self.kept = [at for at, one in enumerate(design.encoder.varying) if one.term in self.terms]
        self.names = [design.encoder.varying[at].name for at in self.kept]
        columns = [design.own_group_columns[at] for at in self.kept]
        matrix = design.matrix[:, self.common.columns]
        self.layout = Layout(matrix, posterior.likelihood.n_base, columns)

    def _parts(self, groups: Array) -> list[list[Array]]:
        """Each kept coefficient's targets, effects and variances."""
        sizes = [[one.size, one.size, 1] for one in self.posterior.design.encoder.varying]
        parts = np.hsplit(groups, np.cumsum(sizes))
        return [parts[3 * at : 3 * at + 3] for at in self.kept]

    def objective(self, statistics: Array, groups: Array) -> MixedObjective:
        likelihood, layout = self.common.toward(statistics), self.layout
        tilts, centres, precisions = np.zeros((3, len(statistics), layout.ends[-1]))
        if likelihood.canonical:
            tilts[:, : layout.dense] = likelihood.target
        precisions[:, layout.n_base : layout.dense] = RIDGE
        for span, (tilt, effects, variance) in zip(layout.spans, self._parts(groups), strict=True):
            tilts[:, span], centres[:, span] = tilt, effects
            precisions[:, span] = 1 / np.maximum(variance / groups[:, -1:], LEAST_VARIANCE)
        return MixedObjective(likelihood, layout, tilts, centres, precisions)

    def whole_theta(self, fit: Projected) -> Array:
        return np.hstack([fit.theta, *(fit.effects[name] for name in self.names)])

    def _start(self, objective: MixedObjective, smaller: Projected | None) -> Array:
        theta = objective.centres.copy()
        theta[:, : self.layout.dense] = objective.likelihood.start()
        if smaller is not None:
            copies = (len(theta) // len(smaller.theta), 1)
            places = np.searchsorted(self.common.parameters, smaller.parameters)
            theta[:, places] = np.tile(smaller.theta, copies)
            for name, span in zip(self.names, self.layout.spans, strict=True):
                if name in smaller.effects:
                    theta[:, span] = np.tile(smaller.effects[name], copies)
        return theta

    def project(
        self,
        statistics: Array,
        groups: Array,
        smaller: Projected | None = None,
        tolerance: float = 1e-8,
    ) -> Projected:
        """Fit each row of the statistics, starting from fits of these terms or of a subset."""
        objective = self.objective(statistics, groups)
        theta, value = self._start(objective, smaller), np.empty(len(statistics))
        for span in spans(len(theta), self.layout.cells, cells=CELLS_AT_ONCE):
            fit = maximise_mixed(objective, theta[span], np.arange(len(theta))[span], tolerance)
            if fit is None:
                terms = listed(sorted(self.terms))
                raise FitError(f"The projection onto {terms} did not converge.")
            theta[span], value[span] = fit
        effects = dict(zip(self.names, (theta[:, s] for s in self.layout.spans), strict=True))
        return Projected(self.common.parameters, theta[:, : self.layout.dense], value, effects)

    def scores_of_mean(self, statistics: Array, groups: Array) -> Array:
        """Each target's expected log-likelihood, under the one projection of their mean."""
        fit = self.project(statistics.mean(axis=0)[None], groups.mean(axis=0)[None])
        each = self.objective(statistics, groups)
        each.precisions[:, self.layout.dense :] = 0
        return each.score(self.whole_theta(fit), np.arange(len(statistics)))[0]

    def group_draws(self, fit: Projected, groups: Array, copies: Array) -> list[GroupDraws]:
        """Each coefficient's effects and their standard deviation, for these copies of the fits.

        The effects take up what dropped terms explained between the groups, and on a logit scale
        they fade with the noise that dropped terms add. The standard deviation changes with them.
        """
        found = []
        for name, (_, own, variance) in zip(self.names, self._parts(groups), strict=True):
            effects, variance = fit.effects[name][:, :-1], variance[:, 0]
            after, before = (np.vecdot(one, one) + variance for one in (effects, own[:, :-1]))
            sd = np.sqrt(variance * after / np.maximum(before, 1e-300))
            found.append(GroupDraws.of(name, effects[copies], sd[copies]))
        return found

    def base(self, fit: Projected, statistics: Array, clusters: Sequence[Array]) -> Array:
        """The whole base of these clusters' fits, with any noise scale."""
        posterior, theta = self.posterior, self.whole_theta(fit)
        if not posterior.likelihood.family.has_noise_scale:
            return self.common.toward(statistics).base(fit.theta)
        # Each fit's linear predictor becomes a column, with a slope of 1 in that fit alone.
        base, parts = theta[:, : self.layout.n_base], []
        for span in spans(len(theta), len(self.layout.matrix), least=8):
            matrix = self.layout.eta(theta[span]).T
            own = posterior.averages(clusters[span], matrix)
            likelihood = posterior.likelihood.on(matrix).toward(own)
            parts.append(likelihood.base(np.hstack([base[span], np.eye(matrix.shape[1])])))
        return np.vstack(parts)

    def model(self, clusters: Sequence[Array], clustered: bool) -> LinearModel:
        """A cluster stands once for each of its draws, each with a new group of its own."""
        posterior, groups = self.posterior, group_averages(self.posterior, clusters)
        statistics = posterior.averages(clusters)
        fit = self.project(statistics, groups)
        copies = np.arange(len(clusters)).repeat([len(draws) for draws in clusters])
        model = model_with_groups(
            posterior.design.subset(self.terms),
            posterior.likelihood,
            self.base(fit, statistics, clusters)[copies],
            fit.theta[copies, self.layout.n_base :],
            self.group_draws(fit, groups, copies),
            clustered,
        )
        return replace(model, clustered=clustered)
