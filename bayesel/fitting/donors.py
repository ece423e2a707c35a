"""Drawing values for one incomplete variable from a regression on the others.

A gap takes the value of a donor row, so every transform and spline of the variable stays in step
with it. The regression's parameters are drawn too, which makes the imputations proper.
"""

from typing import cast

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bayesel.families import Binomial, Family, Likelihood, Multinomial, Outcome, Pointwise
from bayesel.fitting.newton import Ridged, maximise
from bayesel.fitting.pilot import derivatives
from bayesel.runtime import Array

DONORS = 10  # for each candidate. Near ones keep a skewed number's shape.
RIDGE = 0.25  # a prior standard deviation of 2, which keeps a separated level finite
ROUND_OFF = 1e-12


def matched(
    matrix: Array,
    gram: Array,
    used: Array,
    values: Array,
    wanted: Array,
    count: int,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Predictive mean matching on the `used` columns, of which the first is the intercept.

    For `count` x `wanted` rows: a donor among the nearest rows that have one of `values`, and how
    far the row's predicted value lies above the donor's.
    """
    known, slopes = ~np.isnan(values), np.zeros(matrix.shape[1])
    gram = (gram - matrix[~known].T @ matrix[~known])[np.ix_(used, used)]
    factor = np.linalg.cholesky(gram + RIDGE * np.eye(len(used)))
    centred = np.where(known, values - values[known].mean(), 0)
    slopes[used] = cho_solve((factor, True), (centred @ matrix)[used])
    fitted = (matrix @ slopes)[known]
    squares = ((centred[known] - fitted) ** 2).sum()
    sigma = np.sqrt(squares / random.chisquare(max(len(fitted) - len(used), 1)))
    slopes[used] += sigma * solve_triangular(factor.T, random.normal(size=len(used)))
    means = matrix[wanted] @ slopes
    found = _nearest(fitted, means, count, random)
    return np.flatnonzero(known)[found], means - fitted[found]


def _nearest(fitted: Array, means: Array, count: int, random: np.random.Generator) -> Array:
    """`count` x `means`: the positions of random picks among the nearest of `fitted`."""
    order, size = np.argsort(fitted), min(DONORS * count, len(fitted))
    fitted = fitted[order]
    # The run of nearest values moves on by one each time that a mean passes such a midpoint.
    first = np.searchsorted((fitted[:-size] + fitted[size:]) / 2, means)
    picks = first + random.integers(size, size=(count, len(means)))
    # Where many donors tie, as with only categories for predictors, any of them may serve.
    is_first = np.diff(fitted, prepend=-np.inf) > ROUND_OFF
    edges, run = np.append(np.flatnonzero(is_first), len(fitted)), is_first.cumsum()[picks] - 1
    return order[random.integers(edges[run], edges[run + 1])]


class Drawn:
    """Draws of a regression's parameters, from fits that each start at the last.

    `excess` is how many times more the outcome varied in the last fit than its family allows.
    """

    def __init__(self) -> None:
        self.theta: Array | None = None
        self.excess = 1.0

    def __call__(self, likelihood: Likelihood, random: np.random.Generator) -> tuple[Array, Array]:
        """Theta, and any dispersion."""
        if self.theta is None:
            self.theta = maximise(likelihood, likelihood.start(), ridge=RIDGE, tolerance=1e-3).theta
        factor = Ridged(likelihood, RIDGE).inverse_factor(self.theta, np.arange(1))
        fit = maximise(likelihood, self.theta, ridge=RIDGE, inverse_factor=factor, tolerance=1e-3)
        self.theta, dispersion = fit.theta, np.ones(1)
        if likelihood.family.has_noise_scale:
            df = max(float(likelihood.residual_df(np.array([fit.theta.size]))[0]), 1)
            dispersion = likelihood.fitted_dispersion(fit.theta) * df / random.chisquare(df)
        if likelihood.family.may_be_overdispersed:
            residuals, curvatures = derivatives(cast(Pointwise, likelihood), fit.theta)
            self.excess = max(float((residuals**2).sum() / curvatures.sum()), 1)
        theta = (
            fit.theta
            + np.sqrt(dispersion * self.excess) * random.normal(size=fit.theta.shape) @ factor[0]
        )
        return theta, dispersion


def classified(
    matrix: Array, codes: Array, wanted: Array, count: int, draw: Drawn, random: np.random.Generator
) -> Array:
    """`count` x `wanted` rows: a donor of the category that a logistic regression gives each."""
    known = np.flatnonzero(~np.isnan(codes))
    _, first, numbers = np.unique(codes[known], return_index=True, return_inverse=True)
    family: Family = Binomial() if len(first) == 2 else Multinomial(levels=range(len(first)))
    likelihood = family.pointwise(Outcome.of(numbers)).on(matrix[known])
    theta = draw(likelihood, random)[0]
    base = likelihood.base(theta)
    shares = family.mean(likelihood.on(matrix[wanted]).eta(theta), base, np.zeros(len(wanted)))[0]
    below = (1 - shares)[:, None] if family.is_binary else shares.cumsum(axis=1)[:, :-1]
    return known[first][(below < random.random((count, len(wanted), 1))).sum(axis=2)]
