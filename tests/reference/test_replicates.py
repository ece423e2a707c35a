"""The predictive check is quiet when the model is right, and ArviZ gets the rows' weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesel as bs
from bayesel.reference.replicates import UNLIKELY

ROUGH = bs.Sampler(engine="gibbs", draws=100, rough=True)


def table(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"]), random


def fitted(X, y, family=None, **options):
    model = bs.Horseshoe(family=family, shapes="linear", sampler=ROUGH, random_state=0)
    return model.fit(X, y, **options)


@pytest.mark.parametrize("noise", ["normal", "poisson", "heavy"])
def test_gaps_are_not_taken_for_misfit_and_do_not_hide_it(noise):
    X, random = table(500, 0)
    y = {
        "normal": 2.5 * X["a"] + random.normal(size=500),
        "poisson": random.poisson(np.exp(1.5 + 0.7 * X["a"])),
        "heavy": 2.5 * X["a"] + random.standard_t(2, 500),
    }[noise]
    X.loc[:120, "a"] = np.nan
    check = fitted(X, y, "poisson" if noise == "poisson" else None).predictive_check_
    assert (check["p_value"].min() < UNLIKELY) == (noise == "heavy")


def test_a_patients_rows_are_not_taken_as_independent():
    groups, alarms = np.arange(400) // 20, 0
    for seed in range(10):
        X, random = table(400, seed)
        y = X["a"] + 3 * random.normal(size=20)[groups] + random.normal(size=400)
        eta = np.tile(X["a"] + (y - X["a"]).mean(), (400, 1))
        reference = bs.Reference.from_draws(X, y, eta, sigma=(y - X["a"]).std(), groups=groups)
        alarms += reference.predictive_check()["p_value"].min() < UNLIKELY
    assert alarms <= 1


@pytest.mark.slow
def test_large_counts_are_checked_as_that_many_patients():
    X, random = table(1000, 0)
    y = X["a"] + random.normal(size=1000)
    check = fitted(X, y, counts=np.r_[np.full(20, 10_000), np.full(980, 100)]).predictive_check_
    skewness = check.loc["skewness of the residuals"]
    assert skewness["upper"] == pytest.approx(1.96 * np.sqrt(6 / 5000), rel=0.2)


@pytest.mark.slow
def test_arviz_has_the_weighted_log_likelihood_of_reference_and_submodel():
    X, random = table(100, 0)
    y, weights = X["a"] + random.normal(size=100), random.uniform(1, 9, 100)
    reference = fitted(X, y, sample_weight=weights).reference_
    for model in (reference, reference.project(["a", "b"], draws=20)):
        idata = model.to_arviz()
        draw = {name: idata.posterior[name][0, 0].item() for name in idata.posterior.data_vars}
        mean = draw["Intercept"] + draw["a"] * X["a"] + draw["b"] * X["b"]
        truth = stats.norm.logpdf(y, mean, draw["sigma"]) * weights / weights.mean()
        assert_allclose(idata.log_likelihood["outcome"][0, 0], truth)


@pytest.mark.slow
def test_loo_takes_a_row_that_is_censored_before_the_first_event():
    import arviz

    X, random = table(150, 0)
    y = pd.DataFrame({"time": 1 + random.exponential(np.exp(-X["a"] / 2)), "status": 1})
    y.loc[0] = 0.5, 0
    reference = fitted(X, y, bs.Cox()).reference_
    assert arviz.loo(reference.to_arviz(), pointwise=True).pareto_k[0] < 0.7
    assert reference.search(max_terms=0, validate="loo").pareto_k[0] < 0.7


def test_the_p_value_of_the_spread_is_the_chi_squares_even_from_few_draws():
    X, random = table(200, 0)
    y = X["a"] + random.normal(size=200)
    reference = bs.Reference.from_draws(X, y, np.tile(X["a"], (20, 1)), sigma=1.0)
    found = reference.predictive_check().loc["standard deviation of the residuals", "p_value"]
    below = stats.chi2.cdf(200 * (y - X["a"]).var(ddof=0), 199)
    assert found == pytest.approx(2 * min(below, 1 - below), abs=0.1)
