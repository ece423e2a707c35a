"""Projecting a negative binomial reference where its objective is hardest to climb or to sum."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesel as bs
from bayesel.families import Outcome


def test_the_objective_keeps_falling_however_large_the_mean():
    outcome = Outcome.of(np.array([0.0, 3, 200]))
    likelihood = bs.NegativeBinomial().pointwise(outcome).on(np.zeros((3, 0)))
    intercepts = np.array([100, 299, 301, 1000, 5000])
    value = likelihood.score(np.column_stack([intercepts, np.full(5, np.log(2))]))[0]
    # Far above its count, each row's log density falls by theta for each unit of log mean.
    assert_allclose(np.diff(value), -3 * 2 * np.diff(intercepts))


@pytest.mark.parametrize("search", ["l1", "forward"])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_level_with_hardly_any_counts_does_not_stop_a_search(search, seed):
    """As hires of bicycles in a storm. A first step from no effect overshoots by far."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(200, 3)), columns=["warmth", "wind", "noise"])
    X["weather"] = np.repeat(["clear", "mist", "storm"], [140, 57, 3])
    effects = X["weather"].map({"clear": 0, "mist": -1.5, "storm": -7})
    truth = (5 + 0.3 * X["warmth"] - 0.1 * X["wind"] + effects).to_numpy()
    counts = random.negative_binomial(30, 30 / (30 + np.exp(truth)))
    eta = truth + random.normal(0, 0.01, (40, 4)) @ np.c_[np.ones(200), X.iloc[:, :3]].T
    reference = bs.Reference.from_draws(X, counts, eta, "negative_binomial", alpha=30)
    path = reference.search(search=search, validate=None, clusters=3)
    assert path.ranking == ["weather", "warmth", "wind", "noise"]


@pytest.mark.parametrize("alpha", [0.7, 5, 300])
def test_predictions_with_a_long_tail_are_projected_exactly(alpha):
    means = np.array([3.0, 40, 900, 9000, 45_000, 70_000])
    X, counts = pd.DataFrame({"x": np.log(means)}), np.minimum(means, 50_000)
    eta = np.log(means) * np.ones((2, 1))
    reference = bs.Reference.from_draws(X, counts, eta, "negative_binomial", alpha=alpha)
    found = reference.projected(["x"]).coefficients.iloc[0]
    assert_allclose(found[["Intercept", "x"]], [0, 1], atol=1e-3)
    assert np.exp(found["log_theta"]) == pytest.approx(alpha, rel=0.01)

    y = np.arange(int(stats.nbinom.isf(1e-6, alpha, alpha / (alpha + means[-1]))))
    y = np.r_[y[:5000], y[5010::21]]  # the far counts in runs of 21
    mass = stats.nbinom.pmf(y[:, None], alpha, alpha / (alpha + means)).mean(axis=1)
    mass *= np.where(y < 5000, 1, 21)

    def loss(theta):
        return -mass @ stats.nbinom.logpmf(y, theta, theta / (theta + means.mean()))

    best = optimize.minimize_scalar(loss, bounds=(0.01, 5)).x
    found = np.exp(reference.projected([]).coefficients.iloc[0])
    assert_allclose(found, [means.mean(), best], rtol=1e-3)


def test_counts_beyond_the_familys_limit_are_projected_by_least_squares():
    X = pd.DataFrame({"x": np.linspace(0, 1, 30)})
    eta = (13 + X["x"].to_numpy()) * np.ones((2, 1))
    counts = np.random.default_rng(0).negative_binomial(9, 9 / (9 + np.exp(eta[0])))
    reference = bs.Reference.from_draws(X, counts, eta, "negative_binomial", alpha=9)
    assert_allclose(reference.project(["x"]).coefficients.iloc[0], [13, 1, 9], atol=1e-4)
