"""Every prior of the table: its two samplers, its PyMC model, its words, and what it implies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from simulate import OUTCOMES
from support import binary_outcome

import bayesel as bs
from bayesel.reference.priors import PRIORS, read_prior

GIBBS = bs.Sampler(engine="gibbs")


def horseshoe(random, size, noise):
    scales = 0.3 * random.standard_cauchy((size, 1)) * random.standard_cauchy((size, 3))
    return 1 / (scales**-2 + random.gamma(6 / 2, size=(size, 1)) / (6 / 2 * 0.5**2))


def r2d2(random, size, noise):
    r2 = random.beta(0.2 * 4, 0.8 * 4, (size, 1))
    return noise * r2 / (1 - r2) * random.dirichlet([0.3] * 3, size)


# Each prior with unusual settings, and its three slopes' variances from the definition.
DEFINED = {
    "horseshoe": (bs.priors.Horseshoe(global_scale=0.3, slab_scale=0.5, slab_df=6), horseshoe),
    "r2d2": (bs.priors.R2D2(mean_r2=0.2, precision_r2=4, concentration=0.3), r2d2),
    "normal": (bs.priors.Normal(sd=0.4), lambda random, size, noise: np.full((size, 3), 0.16)),
}
every_prior = pytest.mark.parametrize("name", PRIORS)


def small_table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    X = (X - X.mean()) / X.std(ddof=0)
    return X, binary_outcome(1.5 * X["a"].to_numpy() + 0.5).to_numpy()


def prior_slopes(name, y, size):
    random = np.random.default_rng(1)
    return random.normal(0, np.sqrt(DEFINED[name][1](random, size, 1 / y.var())))


@every_prior
@pytest.mark.parametrize("engine", ["gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_the_posterior_matches_importance_sampling_from_the_definition(name, engine):
    X, y = small_table()
    slopes = prior_slopes(name, y, 200_000)
    intercepts = np.random.default_rng(2).normal(np.log(y.mean() / (1 - y.mean())), 5, len(slopes))
    risk = expit(intercepts[:, None] + slopes @ X.T.to_numpy())
    weights = np.where(y, risk, 1 - risk).prod(axis=1)
    mean = np.average(slopes, weights=weights, axis=0)
    spread = np.sqrt(np.average((slopes - mean) ** 2, weights=weights, axis=0))
    sampler = bs.Sampler(draws=1500, engine=engine)
    model = bs.Horseshoe(prior=DEFINED[name][0], shapes="linear", sampler=sampler, random_state=0)
    summary = model.fit(X, y).summary()
    np.testing.assert_allclose(summary["coefficient"], mean, atol=0.03)
    np.testing.assert_allclose(summary["se"], spread, rtol=0.08)


@every_prior
def test_the_prior_check_has_the_r2_of_the_definition(name):
    X, y = small_table()
    model = bs.Horseshoe(prior=DEFINED[name][0], shapes="linear", random_state=0)
    check = model.prior_check(X, y, draws=500)
    explained = (prior_slopes(name, y, 20_000) @ X.T.to_numpy()).var(axis=1)
    assert stats.ks_2samp(check.r2, explained / (explained + 1 / y.var())).pvalue > 0.01
    assert check.simulated.shape == (500, 40)
    assert check.simulated.mean() == pytest.approx(y.mean(), abs=0.04)
    assert check.summary().loc["r2", "median"] == pytest.approx(np.median(check.r2), abs=0.01)
    assert sum(bar.get_height() for bar in check.plot().axes[0].patches) == pytest.approx(25)


def test_r2d2s_r2_allows_for_the_noise_scale_in_any_units():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.normal(3, 7, (300, 100))), random.normal(1000, 50, 300)
    model = bs.Horseshoe(prior="r2d2(mean_r2=0.3, precision_r2=8)", shapes="linear", random_state=0)
    odds = stats.betaprime.rvs(2.4, 5.6, size=5000, random_state=random)
    slopes = random.normal(0, np.sqrt(odds[:, None] * random.dirichlet([0.5] * 100, 5000)))
    explained = (slopes @ (X / X.std(ddof=0)).T.to_numpy()).var(axis=1)
    assert stats.ks_2samp(model.prior_check(X, y).r2, explained / (explained + 1)).pvalue > 0.01


@every_prior
def test_the_methods_text_and_the_saved_file_name_the_prior(name, tmp_path):
    prior, (X, y) = DEFINED[name][0], small_table()
    model = bs.Projection(prior=prior, sampler=GIBBS, validate=None, draws=50, random_state=0)
    model.fit(X, y).save(tmp_path / "model.bayesel")
    saved = bs.load(tmp_path / "model.bayesel")
    assert name in prior.describe().lower()
    assert prior.describe() in saved.account().procedure
    assert saved.parameters["prior"] == {"class": type(prior).__name__, **vars(prior)}
    assert model.ranking_[0] == "a"


@every_prior
def test_forced_terms_are_not_shrunk_even_if_all_are(name):
    X, y, _ = OUTCOMES["gaussian"](300, 0)
    X = X[["a", "b"]]
    model = bs.Horseshoe(prior=DEFINED[name][0], force=["a", "b"], sampler=GIBBS, random_state=0)
    np.testing.assert_allclose(model.fit(X, y).coef_, bs.Full().fit(X, y).coef_, atol=0.01)


@given(st.floats(0.01, 0.99), st.floats(0.1, 1e3), st.floats(0.05, 10))
def test_a_priors_repr_reads_back(mean, precision, concentration):
    prior = bs.priors.R2D2(mean, precision, concentration)
    assert read_prior(repr(prior)) == prior


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "r2d3"}, "Did you mean 'r2d2'"),
        ({"prior": "r2d2(mean=0.2)"}, "Did you mean 'mean_r2'"),
        ({"prior": "r2d2(0.2"}, "prior must be"),
        ({"prior": "normal(sd=len('a'))"}, "prior must be"),
        ({"prior": bs.priors.R2D2}, "prior must be"),
        ({"prior": "r2d2(mean_r2=1)"}, "between 0 and 1"),
        ({"prior": "r2d2(concentration=0.001)"}, "at least 0.05"),
        ({"prior": "normal(sd=0)"}, "above 0"),
        ({"prior": "horseshoe(global_scale=0.1)", "expected_terms": 1}, "only one"),
        ({"prior": "r2d2", "expected_terms": 1}, "a horseshoe's global scale"),
    ],
)
def test_a_prior_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Horseshoe(**options).fit(*small_table())
