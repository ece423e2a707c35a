"""The contract that every likelihood keeps, checked against mathematics and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, softmax
from simulate import OUTCOMES, simulated_cohort

import bayesel as bs
from bayesel.families import FAMILIES, Outcome
from bayesel.families.base import ALL
from bayesel.fitting.newton import maximise

every_family = pytest.mark.parametrize("kind", OUTCOMES)


def likelihood_at(kind, seed):
    """A likelihood on three columns, and a point near its maximum."""
    random = np.random.default_rng(seed)
    cohort = simulated_cohort(kind, rows=80, seed=seed)
    ((name, family),) = cohort.families.items()
    likelihood = family.pointwise(cohort.outcomes[name]).on(random.normal(size=(80, 3)))
    theta = maximise(likelihood, likelihood.start()).theta
    return likelihood, theta + 0.03 * random.normal(size=theta.shape)


def central_differences(function, theta, step=1e-5):
    moves = step * np.eye(theta.shape[1])
    return np.array(
        [(function(theta + move) - function(theta - move))[0] / (2 * step) for move in moves]
    )


def test_every_family_is_covered():
    assert set(FAMILIES) <= set(OUTCOMES)


@every_family
@given(seed=st.integers(0, 1000))
def test_derivatives_match_finite_differences(kind, seed):
    likelihood, theta = likelihood_at(kind, seed)
    gradient = central_differences(lambda point: likelihood.score(point)[0], theta)
    np.testing.assert_allclose(likelihood.score(theta)[1][0], gradient, atol=1e-5)
    hessian = central_differences(lambda point: likelihood.score(point)[1], theta)
    information = likelihood.curvature(theta, ALL, None)[0]
    assert np.linalg.eigvalsh(information).min() > 0
    if kind == "negative_binomial":  # the curvature in theta is kept positive
        information[1, 1] = -hessian[1, 1]
    np.testing.assert_allclose(information, -hessian, atol=1e-4)


@pytest.mark.parametrize("kind", [kind for kind in OUTCOMES if kind not in ("gaussian", "gamma")])
def test_log_densities_sum_to_the_objective_up_to_a_constant(kind):
    likelihood, theta = likelihood_at(kind, 1)
    both = np.vstack([theta, 0.9 * theta])
    densities = likelihood.log_density(likelihood.eta(both), likelihood.base(both)).sum(axis=1)
    assert np.diff(densities) == pytest.approx(np.diff(likelihood.score(both)[0]))


DENSITIES = {
    "binomial": lambda o, z, base: stats.bernoulli.logpmf(o.y, expit(z[:, 0] + base[0])),
    "trials": lambda o, z, base: stats.binom.logpmf(
        np.round(o.y * o.trials), o.trials, expit(z[:, 0] + base[0])
    ),
    "gaussian": lambda o, z, base: stats.norm.logpdf(o.y, z[:, 0] + base[0], base[1]),
    "gamma": lambda o, z, base: stats.gamma.logpdf(
        o.y, 1 / base[1], scale=np.exp(z[:, 0] + base[0]) * base[1]
    ),
    "poisson": lambda o, z, base: stats.poisson.logpmf(o.y, np.exp(z[:, 0] + base[0] + o.offset)),
    "negative_binomial": lambda o, z, base: stats.nbinom.logpmf(
        o.y, np.exp(base[1]), expit(base[1] - z[:, 0] - base[0] - o.offset)
    ),
    "ordinal": lambda o, z, base: np.log(
        np.diff(expit(base - z), prepend=0, append=1)[range(80), o.y.astype(int)]
    ),
    "multinomial": lambda o, z, base: np.log(
        softmax(np.column_stack([np.zeros(80), z + base]), axis=1)[range(80), o.y.astype(int)]
    ),
}


@pytest.mark.parametrize("kind", DENSITIES)
def test_log_density_matches_scipy(kind):
    likelihood, theta = likelihood_at(kind, 2)
    eta, base = likelihood.eta(theta), likelihood.base(theta)
    truth = DENSITIES[kind](likelihood.outcome, eta[0], base[0])
    np.testing.assert_allclose(likelihood.log_density(eta, base)[0], truth, atol=1e-9)


@every_family
def test_integer_weights_equal_repeated_rows(kind):
    X, y, family = OUTCOMES[kind](120, 3)
    weights = np.random.default_rng(0).integers(0, 4, 120)
    rows = np.arange(120).repeat(weights)
    # With groups the weights stay weights, and are not written out as rows.
    weighted = bs.Full(family=family).fit(X, y, X.index, counts=weights).summary()
    repeated = bs.Full(family=family).fit(X.iloc[rows], y.iloc[rows]).summary()
    pd.testing.assert_frame_equal(weighted, repeated, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "kind", ["binomial", "gaussian", "gamma", "poisson", "ordinal", "multinomial"]
)
def test_the_scale_of_sampling_weights_does_not_matter(kind):
    X, y, family = OUTCOMES[kind](150, 4)
    weights = np.random.default_rng(0).uniform(0.2, 3, 150)
    small, large = (
        bs.Full(family=family).fit(X, y, sample_weight=scale * weights) for scale in (1, 5000)
    )
    pd.testing.assert_frame_equal(small.summary(), large.summary(), rtol=1e-5)


def test_sampling_weights_give_the_design_based_error():
    X, y, _ = OUTCOMES["binomial"](200, 5)
    X = X[["a", "b"]].assign(w=np.random.default_rng(0).integers(100, 900, 200))
    model = bs.Full(family=bs.Binomial(weights="w")).fit(X, y)
    risk, weights = model.predict_proba(X[["a", "b"]])[:, 1], X["w"].to_numpy()
    matrix = np.column_stack([np.ones(200), X[["a", "b"]]])
    scores = matrix * (weights * (y.to_numpy() - risk))[:, None]
    np.testing.assert_allclose(scores.sum(axis=0), 0, atol=1e-3)
    bread = np.linalg.inv((matrix.T * weights * risk * (1 - risk)) @ matrix)
    truth = np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * 200 / 199)
    np.testing.assert_allclose(model.summary()["se"], truth[1:], rtol=1e-6)


def test_trials_equal_a_row_per_trial():
    X, y, family = OUTCOMES["trials"](60, 6)
    rows = np.arange(60).repeat(y["n"])
    each = np.concatenate([np.arange(n) < k for k, n in zip(y["k"], y["n"], strict=True)])
    grouped, apart = bs.Full(family=family).fit(X, y), bs.Full().fit(X.iloc[rows], each)
    pd.testing.assert_frame_equal(grouped.summary(), apart.summary(), rtol=1e-6)


@pytest.mark.parametrize("family", [bs.Ordinal(), bs.Multinomial(levels=[0, 1])])
def test_two_categories_equal_the_binomial(family):
    X, y, _ = OUTCOMES["binomial"](150, 7)
    model, binomial = bs.Full(family=family).fit(X, y), bs.Full().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), binomial.predict_proba(X), atol=1e-7)
    np.testing.assert_allclose(model.summary()["se"], binomial.summary()["se"], rtol=1e-6)


@pytest.mark.parametrize("method", [bs.Full, bs.Lasso])
@pytest.mark.parametrize("kind", ["poisson", "negative_binomial"])
def test_doubling_exposure_doubles_the_mean(kind, method):
    X, y, family = OUTCOMES[kind](150, 8)
    model = method(family=family).fit(X, y)
    assert "years" not in model.selected_
    np.testing.assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * model.predict(X))
    with pytest.raises(bs.DataError, match="years"):
        model.predict(X.drop(columns="years"))


@pytest.mark.parametrize(
    ("y", "family", "message"),
    [
        ([1, 2] * 15, None, "Which value .* is the event"),
        ([1] * 30, None, "30 rows of 1"),
        (["a", "b", "c"] * 10, None, "ordinal"),
        (["a", "b", "c"] * 10, "ordinal", "In which order"),
        ([0, 1, 2] * 10, "binomial", "two values"),
        ([0, 1] * 15, bs.Binomial(event=2), "no 2"),
        ([0, 1.5, 2] * 10, "poisson", "row 1: a count"),
        ([0, 1, 2] * 10, bs.Poisson(exposure="days"), "'days' is not in the table"),
        ([0, 1] * 15, "binomal", "Did you mean 'binomial'"),
        ([0, 1] * 14, None, "30 rows but y has 28"),
    ],
)
def test_a_bad_outcome_is_named(y, family, message):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30)})
    with pytest.raises(bs.DataError, match=message):
        bs.Full(family=family).fit(X, y)


@pytest.mark.parametrize(
    ("labels", "family"),
    [
        (("no", "Yes"), None),
        ((False, True), None),
        (("alive", "dead"), None),
        ((2, 1), bs.Binomial(event=1)),
    ],
)
def test_the_risk_is_the_events_however_it_is_coded(labels, family):
    X, y, _ = OUTCOMES["binomial"](100, 9)
    model = bs.Full(family=family).fit(X, y.map(dict(enumerate(labels))))
    assert (list(model.classes_), model.event_) == (sorted(labels), labels[1])
    np.testing.assert_allclose(model.predict_risk(X), bs.Full().fit(X, y).predict_proba(X)[:, 1])


def test_rows_without_an_outcome_are_dropped_and_counted():
    X, y, _ = OUTCOMES["binomial"](100, 10)
    with pytest.warns(bs.BayeselWarning, match="7 rows without an outcome"):
        model = bs.Full().fit(X, y.mask(y.index < 7))
    pd.testing.assert_series_equal(model.coef_, bs.Full().fit(X[7:], y[7:]).coef_)


def test_rows_in_different_orders_are_refused():
    X, y, _ = OUTCOMES["binomial"](50, 11)
    with pytest.raises(bs.DataError, match="different orders"):
        bs.Full().fit(X, y[::-1])


@pytest.mark.parametrize("seed", range(3))
def test_the_information_of_few_free_parameters_is_that_block_of_the_whole(seed):
    random = np.random.default_rng(seed)
    matrix, counts = random.normal(size=(80, 60)), random.poisson(1, (4, 80))
    batch = bs.Binomial().resampled(Outcome.of(random.integers(2, size=80)), counts).on(matrix)
    theta, free, members = (
        random.normal(0, 0.1, (2, 61)),
        random.random((2, 61)) < 0.2,
        np.array([3, 1]),
    )
    block = free[:, :, None] & free[:, None]
    expected = batch.information(theta, members) * block
    assert batch.curvature(theta, members, free) == pytest.approx(expected)


@pytest.mark.parametrize("level", [-800, -5, 0, 21, 22, 800])
@pytest.mark.parametrize("weight", [1, 3])
def test_the_summed_logistic_cumulant_is_exact_at_any_level(level, weight):
    linear = level + np.random.default_rng(0).uniform(0, 0.2, (2, 70))
    likelihood = bs.Binomial().pointwise(Outcome.of(np.zeros(70)).weighted(np.full(70, weight)))
    total, mean = likelihood.summed_cumulant(linear)
    assert total == pytest.approx(weight * np.logaddexp(0, linear).sum(axis=1), rel=1e-12)
    assert mean == pytest.approx(expit(linear), rel=1e-12)
