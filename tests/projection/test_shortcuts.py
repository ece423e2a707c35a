"""What a search leaves out to save time and memory must not change its answer."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from simulate import OUTCOMES, laplace_reference

import bayesel as bs
from bayesel.families import Outcome
from bayesel.families.products import Grams
from bayesel.projection import long_tables
from bayesel.projection.draws import clustered
from bayesel.projection.options import SearchOptions
from bayesel.projection.screening import screened
from bayesel.projection.targets import Anchor, Targets
from bayesel.projection.validators import leave_out_weights
from bayesel.reference.posterior import Product


def lazy(reference):
    """The same reference, with slopes in place of each row's linear predictor."""
    ((name, (posterior,)),) = reference.posteriors.items()
    matrix = posterior.design.matrix
    slopes = np.linalg.pinv(matrix) @ posterior.eta
    return replace(reference, posteriors={name: [replace(posterior, eta=Product(matrix, slopes))]})


@pytest.mark.parametrize("kind", ["binomial", "poisson", "gaussian"])
@settings(max_examples=6)
@given(seed=st.integers(0, 10_000), strength=st.sampled_from([0.3, 1, 4]))
def test_screened_limits_hold_for_skewed_columns_and_rare_levels(kind, seed, strength):
    random = np.random.default_rng(seed)
    latent = random.normal(size=(80, 6)) + random.normal(size=(80, 1))
    X = pd.DataFrame(latent, columns=list("abcdef"))
    X["b"], X["c"], X["d"] = np.exp(X["b"]), 1.0 * (X["c"].rank() > 76), X["d"] ** 3
    eta = strength * latent @ random.normal(size=6) / 2
    y = {
        "binomial": np.append([0, 1], random.binomial(1, expit(eta[2:]))),
        "poisson": random.poisson(np.exp(eta.clip(-4, 3))),
        "gaussian": random.normal(eta),
    }[kind]
    reference = laplace_reference(X, y, kind, draws=200, seed=seed)
    ((posterior,),) = reference.posteriors.values()
    weights = leave_out_weights(posterior, reference.cohort.groups).weights
    targets, folds = Targets(posterior, clustered(posterior, 4, 0), weights), np.arange(81)
    terms = reference.design.candidates
    for held in (0, 2):
        parent = Anchor(targets, frozenset(terms[:held]), None)
        limits = screened(parent, terms[held:], targets.ceilings(terms), folds)
        for term, limit in zip(terms[held:], limits, strict=True):
            exact = Anchor(targets, frozenset([*terms[:held], term]), parent).limits(folds, 2)[0]
            assert (exact <= limit + 1e-6).all()


@pytest.mark.parametrize("kind", ["binomial", "multinomial", "cox", "negative_binomial"])
def test_slopes_give_what_linear_predictors_give(kind):
    reference = laplace_reference(*OUTCOMES[kind](80, 1), draws=60)
    whole, formed = (one.search(2, 3, 30, None).table for one in (reference, lazy(reference)))
    pd.testing.assert_frame_equal(whole, formed, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_brief_search_keeps_the_same_terms(seed):
    reference = laplace_reference(*OUTCOMES["binomial"](250, seed))
    options = [SearchOptions(clusters=3, draws=50, brief=brief) for brief in (False, True)]
    full, brief = (reference.start_search(one).until(one) for one in options)
    assert brief.ranking == full.ranking[: full.suggest_size()]
    assert brief.suggest_size() == full.suggest_size()


def test_blocks_of_rows_score_as_single_rows_do(monkeypatch):
    reference = laplace_reference(*OUTCOMES["binomial"](600, 2), draws=400)
    singly = reference.search(3, 3)
    monkeypatch.setitem(long_tables.MOST_FOLDS, "forward", 500)
    together = reference.search(3, 3)
    assert "50 random blocks" in together.notes[0]
    assert together.ranking == singly.ranking
    np.testing.assert_allclose(together.table["elpd"], singly.table["elpd"], atol=1.5)


def test_a_patient_s_rows_share_a_block():
    groups = np.arange(30_000) // 2
    blocks = long_tables.blocks_of(groups, "forward", 0)
    assert (blocks[::2] == blocks[1::2]).all()
    assert set(np.bincount(blocks)) == {30}


def test_a_long_table_never_holds_draws_by_rows():
    X, y, _ = OUTCOMES["binomial"](12_000, 3)
    reference = lazy(laplace_reference(X, y, draws=30))
    ((name, (posterior,)),) = reference.posteriors.items()
    many = replace(reference, posteriors={name: [posterior.take(np.arange(900) % 30)]})
    clustered(posterior, 2, 0)  # the import is no part of the search
    tracemalloc.start()
    path = many.search(3, clusters=2, draws=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(path.ranking) == {"a", "b", "g"}
    assert peak < 8 * 900 * 12_000 / 2


def test_what_must_hold_draws_by_rows_is_refused_before_sampling():
    X, y, _ = OUTCOMES["poisson"](60, 4)
    with pytest.raises(bs.DataError, match="at most 50 rows"):
        bs.Projection(family="negative_binomial", draws=10**6).fit(X, y)


@pytest.mark.parametrize("rows", [50, 70_000])
def test_pairs_of_columns_give_the_plain_products(rows):
    random = np.random.default_rng(0)
    matrix, weights = random.normal(size=(rows, 11)), random.random((8, rows))
    factors, grams = random.normal(size=(8, 11, 11)), Grams(matrix)
    np.testing.assert_allclose(grams(weights), [(matrix.T * w) @ matrix for w in weights])
    longest = [np.linalg.norm(matrix @ factor.T, axis=1).max() for factor in factors]
    np.testing.assert_allclose(grams.longest_row(factors), longest)


@given(log_theta=st.floats(-4, 9), largest=st.integers(1, 50_000))
def test_large_counts_keep_the_negative_binomial_s_likelihood(log_theta, largest):
    y = np.linspace(0, largest, 9).round()
    likelihood = bs.NegativeBinomial().pointwise(Outcome.of(y)).on(np.empty((9, 0)))
    theta = np.array([[np.log(y.mean()), log_theta], [np.log(y.mean()), 0]])
    shape = np.exp(theta[:, 1:])
    truth = stats.nbinom.logpmf(y, shape, shape / (shape + y.mean())).sum(axis=1)
    np.testing.assert_allclose(np.diff(likelihood.score(theta)[0]), np.diff(truth), atol=1e-6)
