"""The screening's limits and the scoring's tolerance, for objectives far from quadratic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import bayesel as bs
from bayesel.projection import scoring
from bayesel.projection.draws import clustered
from bayesel.projection.screening import screened
from bayesel.projection.targets import Anchor, Targets


def awkward(seed, strength, family="binomial", rows=120):
    """Skewed, rare and normal columns, with effects that nearly separate if they are strong."""
    random = np.random.default_rng(seed)
    skewed = np.exp(random.normal(size=(rows, 3)) * [1, 2, 3])
    rare = 1.0 * (random.permuted(np.arange(rows)[:, None].repeat(3, axis=1), axis=0) < [1, 2, 6])
    X = pd.DataFrame(np.hstack([skewed, rare, random.normal(size=(rows, 2))])).add_prefix("x")
    felt = X.assign(**{name: np.log(X[name]) for name in X.columns[:3]}).to_numpy()
    slopes = strength * random.normal(size=8) * [0.5, 0.3, 0.3, 2, 2, 2, 1, 1]
    eta = (slopes * random.normal(1, 0.2, (60, 8))) @ felt.T - 1
    if family == "poisson":
        eta = np.minimum(eta, 6)
        return bs.Reference.from_draws(X, random.poisson(np.exp(eta[0])), eta, family)
    return bs.Reference.from_draws(X, random.random(rows) < expit(eta[0]), eta, family)


def assert_bounded(reference, held):
    ((posterior,),) = reference.posteriors.values()
    targets = Targets(posterior, clustered(posterior, 2, 0))
    parent, options = Anchor(targets, frozenset(held), None), reference.design.addable(held)
    upper = screened(parent, options, targets.ceilings(reference.design.candidates), np.arange(1))
    exact = [Anchor(targets, frozenset([*held, term]), parent).whole for term in options]
    assert (exact <= upper[:, 0] + 1e-6).all()


@pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@settings(max_examples=12)
@given(seed=st.integers(0, 10_000), strength=st.sampled_from([0.3, 1, 4]), held=st.integers(0, 3))
def test_no_candidate_gains_more_than_its_limit(family, seed, strength, held):
    assert_bounded(awkward(seed, strength, family), ["x6", "x7", "x0"][:held])


@pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
def test_one_dominant_value_does_not_hide_what_the_other_rows_gain():
    """A first step only fits the largest value, and leaves next to no gradient."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 6))).add_prefix("x")
    X["dose"] = np.exp(random.normal(size=300) * 2.2)
    X.loc[X["dose"].nlargest(6).index, "dose"] = np.geomspace(100, 20_000, 6)
    eta = np.minimum(0.1 * X["dose"], 30) + 0.6 * X["x0"] - 2
    draws = eta.to_numpy() + random.normal(0, 0.05, (30, 1))
    reference = bs.Reference.from_draws(X, random.random(300) < expit(eta), draws)
    assert_bounded(reference, [])
    assert reference.search(1, clusters=1, draws=30, validate=None).ranking == ["dose"]


@pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
@pytest.mark.parametrize(("family", "strength"), [("binomial", 1), ("binomial", 8), ("poisson", 2)])
def test_the_scoring_s_tolerance_leaves_the_elpd_as_it_is(monkeypatch, family, strength):
    reference = awkward(1, strength, family)
    usual = reference.search(8, clusters=2, draws=60, validate=None).table["elpd"]
    monkeypatch.setattr(scoring, "TOLERANCE", 1e-10)
    exact = reference.search(8, clusters=2, draws=60, validate=None).table["elpd"]
    np.testing.assert_allclose(usual, exact, atol=0.01, rtol=1e-4)
