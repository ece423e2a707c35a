"""Overdispersed counts: variance = mean + mean^2 / theta."""

import math
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import betainc, betaln, xlogy

from bayesel.compiling import njit
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, FitError
from bayesel.families.base import ALL, Data, Family, Members, Outcome, RowScore, Tensor, of_members
from bayesel.families.links import LARGEST_EXPONENT, bounded_exp
from bayesel.families.poisson import Counts, Poisson
from bayesel.families.products import spans, weighted_grams
from bayesel.runtime import Array

LARGEST_COUNT = 50_000
# Probabilities are summed count by count up to WALKED, and beyond it in RUNS to an octave.
WALKED, RUNS = 2**16, 64
CELLS_AT_ONCE = 2**21
NEGLIGIBLE = 1e-12
EXACT_STEPS = 32
OCTAVES = [EXACT_STEPS * 2**power for power in range(30)]
NODES = chebpts1(16)  # which interpolate log(1 + j / theta) over an octave of j, to 12 digits
STEPS = np.concatenate([np.arange(EXACT_STEPS), *(start * (3 + NODES) / 2 for start in OCTAVES)])


@shared_parameters()
@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts of up to 50,000 whose variance is mean + mean^2 / theta, with the log link.

    A slope's exponential is a rate ratio. Theta is estimated with the slopes.

    References
    ----------
    Lawless (1987). Negative binomial and mixed Poisson regression. Canadian Journal of
    Statistics 15, 209-225.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"frail": [0, 0, 0, 0, 1, 1, 1, 1]})
    >>> model = bs.Full(family=bs.NegativeBinomial()).fit(X, [0, 0, 1, 7, 0, 2, 5, 17])
    >>> model.summary()["estimate"].round(2).tolist()
    [3.0]
    """

    name = "negative_binomial"
    regression = "negative binomial regression"
    base_names = ("Intercept", "log_theta")
    may_be_overdispersed = False

    def check(self, outcome: Outcome) -> None:
        super().check(outcome)
        if outcome.y.max() > LARGEST_COUNT:
            raise DataError(
                f"{self.column!r} has counts above {LARGEST_COUNT}, the negative binomial's limit. "
                "Model their logarithm as Gaussian."
            )

    def dispersion(self, base: Array) -> Array:
        return np.exp(-np.clip(base[:, 1:], -10, 20))

    def pointwise(self, outcome: Outcome) -> "GammaPoisson":
        return GammaPoisson(self, outcome)


@njit(cache=True)
def _pooled_mass(means, shapes, weights, length):  # type: ignore[no-untyped-def]
    """Draws x counts: the sum over rows of each count's probability, walking out from the mode."""
    mass = np.zeros((len(means), length))
    for draw, shape in enumerate(shapes):
        for row, mean in enumerate(means[draw]):
            ratio = mean / (mean + shape)
            mode = min(int(max(mean * (shape - 1) / shape, 0)), length - 1)
            peak = math.lgamma(mode + shape) - math.lgamma(shape) - math.lgamma(mode + 1)
            peak = math.exp(peak + mode * math.log(ratio) - shape * math.log1p(mean / shape))
            count, chance = mode, peak
            while count < length and chance > NEGLIGIBLE:
                mass[draw, count] += weights[row] * chance
                chance *= ratio * (count + shape) / (count + 1)
                count += 1
            count, chance = mode, peak
            while count > 0 and chance > NEGLIGIBLE:
                count -= 1
                chance *= (count + 1) / (ratio * (count + shape))
                mass[draw, count] += weights[row] * chance
    return mass


@cache
def _interpolation(start: int, run: int = 1) -> Array:
    """Runs x nodes: the middle of each run of counts in an octave, as a blend of its nodes."""
    places, degree = (2 * np.arange(0, start, run) + run - 1) / start - 1, len(NODES) - 1
    return chebvander(places, degree) @ np.linalg.inv(chebvander(NODES, degree))


def _exceeding(mass: Array) -> Array:
    """From the weight at each count, the weight above each of the first `STEPS`.

    A large count's weight is passed to the nodes that interpolate it, so that thousands of counts
    cost no more than a few.
    """
    above = mass[:, :0:-1].cumsum(axis=1)[:, ::-1]
    parts = [above[:, :EXACT_STEPS]]
    for start in OCTAVES:
        if (octave := above[:, start : 2 * start]).size:
            parts.append(np.ascontiguousarray(octave) @ _interpolation(start)[: octave.shape[1]])
    return np.hstack(parts)


def _far_tail(means: Array, shape: float, weights: Array, length: int) -> tuple[float, Array]:
    """For one draw: the weight from `WALKED` on, and what continues `_exceeding` there.

    The weight above each count of a run adds up to the fall in E max(y - count, 0) over that run.
    """
    starts = [start for start in OCTAVES if WALKED <= start < length]
    ratios = means / (means + shape)
    beyond = betainc(WALKED, shape, ratios)
    means, ratios, own = (part[beyond > NEGLIGIBLE] for part in (means, ratios, weights))
    parts = []
    for start in starts:
        edges = np.linspace(start, 2 * start, RUNS + 1)[:, None]
        excess = means * betainc(edges, shape + 1, ratios)
        excess -= edges * betainc(edges + 1, shape, ratios)
        parts.append(-np.diff(excess @ own) @ _interpolation(start, start // RUNS))
    return beyond @ weights, np.concatenate(parts)


def _expected_exceeding(means: Array, shapes: Array, weights: Array, length: int) -> Array:
    """`_exceeding`, for draws x rows of means whose counts are all but surely below `length`."""
    mass = _pooled_mass(means, shapes, weights, min(length, WALKED))
    if length <= WALKED:
        return _exceeding(mass)
    tails = [_far_tail(*draw, weights, length) for draw in zip(means, shapes, strict=True)]
    beyond, above = map(np.array, zip(*tails, strict=True))
    return np.hstack([_exceeding(np.column_stack([mass, beyond])), above])


class GammaPoisson(Counts):
    """Apart from terms linear in y, the log density holds sum(log(1 + j / theta) for j < y).

    So the objective needs only each row's mean count and, for each j, the weight of y > j. Those
    are a projection's statistics, and they make it exact in theta too.
    """

    canonical = False
    n_base = 2

    def __init__(self, family: Family, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.counts = outcome.y[None]
        self.above = self._observed_above()

    def _observed_above(self) -> Array:
        counts = self.outcome.y.astype(int)
        return _exceeding(np.array([np.bincount(counts, weights) for weights in self.weights]))

    def reweighted(self, counts: Array) -> Self:
        batch = super().reweighted(counts)
        batch.above = batch._observed_above()
        return batch

    def rough_base(self) -> Array:
        exposure = self.weights @ np.exp(self.outcome.offset)
        intercept = np.log((np.vecdot(self.weights, self.counts) + 0.01) / exposure)
        return np.column_stack([intercept, np.zeros(len(intercept))])

    def _parts(self, eta: Array, base: Array, members: Members) -> tuple[Array, ...]:
        linear = eta + base[:, :1] + self.outcome.offset
        shape = np.exp(np.clip(base[:, 1:2], -30, 40))
        given = (of_members(part, members) for part in (self.weights, self.counts, self.above))
        return linear, shape, bounded_exp(linear), STEPS[: self.above.shape[1]], *given

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        value, by_base, by_row = self.row_score(self.eta(theta)[..., 0], theta[:, :2], members)
        return value, np.hstack([by_base, by_row @ self.matrix])

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        linear, shape, mean, steps, weights, y, above = self._parts(eta, base, members)
        # Where the mean is capped, the objective must still fall, or a wild step would be taken.
        damping = np.log1p(mean / shape) + np.maximum(linear - LARGEST_EXPONENT, 0)
        share = mean / (mean + shape)
        value = np.vecdot(weights, y * linear - (y + shape) * damping)
        value += np.vecdot(above, np.log1p(steps / shape))
        residuals = weights * (y - (y + shape) * share)
        by_shape = np.vecdot(weights, (y + shape) * share - shape * damping)
        by_shape -= np.vecdot(above, steps / (steps + shape))
        return value, np.column_stack([residuals.sum(axis=1), by_shape]), residuals

    def information(self, theta: Array, members: Members = ALL) -> Array:
        eta = self.eta(theta)[..., 0]
        _, shape, mean, steps, weights, y, above = self._parts(eta, theta, members)
        share = mean / (mean + shape)
        columns = np.column_stack(
            [np.ones(len(self.matrix)), np.zeros(len(self.matrix)), self.matrix]
        )
        information = weighted_grams(columns, weights * (y + shape) * share * (1 - share))
        rows = (
            2 * shape * share - (y + shape) * share * (1 - share) - shape * np.log1p(mean / shape)
        )
        second = np.vecdot(weights, rows) + np.vecdot(above, steps * shape / (steps + shape) ** 2)
        cross = (weights * share * (1 - share) * (mean - y)) @ columns
        # Far from its maximum the profile in log theta is not concave. There its curvature is
        # replaced by a positive one that limits the step to about 1.
        padded = information + 1e-8 * np.eye(theta.shape[1])
        shared = np.vecdot(cross, np.linalg.solve(padded, cross[..., None])[..., 0])
        slope = self.score(theta, members)[1][:, 1]
        information[:, 1] = information[:, :, 1] = cross
        information[:, 1, 1] = shared + np.maximum(np.abs(second + shared), np.abs(slope))
        return information

    def log_density(self, eta: Array, base: Array) -> Array:
        y, shape = self.outcome.y, np.exp(np.minimum(base[:, 1:], 20))
        mean = self.family.mean(eta, base, self.outcome.offset)
        choices = -betaln(y + 1, shape) - np.log(y + shape)
        return choices + xlogy(y, mean / (mean + shape)) - shape * np.log1p(mean / shape)

    def statistics(self, eta: Array, base: Array) -> Array:
        from scipy import stats  # slow to import, and a prediction does not need it

        means, shapes = self.family.mean(eta, base, self.outcome.offset), np.exp(base[:, 1])
        shapes = np.minimum(shapes, 1e8)  # beyond it the probabilities lose their digits
        chance = shapes / (shapes + np.minimum(means.max(axis=1), OCTAVES[-1]))
        largest = stats.nbinom.isf(1e-10, shapes, chance).max()
        if not largest < OCTAVES[-1]:
            raise FitError(
                f"The reference predicts counts of over {OCTAVES[-1]:.0e}, too many to project "
                "exactly. Check the predictors for extreme values, or project with latent=True."
            )
        length, positive = int(largest) + 2, np.maximum(means, 1e-300)
        above = [
            _expected_exceeding(positive[part], shapes[part], self.weights[0], length)
            for part in spans(len(means), min(length, WALKED), cells=CELLS_AT_ONCE)
        ]
        return np.hstack([means, np.vstack(above)])

    def toward(self, statistics: Array) -> Self:
        expected = copy(self)
        expected.counts, expected.above = np.hsplit(statistics, [len(self.outcome)])
        expected.n_members = len(statistics)
        return expected

    def base_prior(self, base: Array, start: Array) -> tuple[Array, Array]:
        density, gradient = super().base_prior(base[:, :1], start[:1])
        overdispersion = np.exp(-base[:, 1] / 2)
        density = density - overdispersion - base[:, 1] / 2
        return density, np.column_stack([gradient, (overdispersion - 1) / 2])

    def twin_data(self) -> dict[str, Array]:
        above = self.above[0]
        return super().twin_data() | {"above": above, "steps": STEPS[: len(above)]}

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm, pt

        mean = pt.exp(base[0] + eta[:, 0] + self.outcome.offset)
        return pm.NegativeBinomial.dist(mu=mean, alpha=pt.exp(base[1])), self.outcome.y.astype(int)

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import pm, pt, softplus, with_intercept

        intercept, linear = with_intercept(data, slopes)
        # This prior on 1 / sqrt(theta) leaves room for the Poisson, at 0.
        log_shape = -2 * pt.log(pm.Exponential("overdispersion", 1, shape=1))
        shape, y = pt.exp(log_shape[0]), data["y"]
        by_row = data["weights"] * (y * linear - (y + shape) * softplus(linear - log_shape))
        by_count = data["above"] * pt.log1p(data["steps"] / shape)
        return pt.concatenate([intercept, log_shape]), pt.sum(by_row) + pt.sum(by_count)
