"""Chained and multiple imputation, on planted effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesel as bs
from bayesel.design import DesignOptions, imputed_designs, learn_design
from bayesel.fitting.cohort import read_cohort
from bayesel.methods.full import refit

TRUTH = pd.Series({"a": 1.5, "b": -1.0, "noise": 0.0})
SHORT = bs.Sampler(chains=2)


def study(rows, seed):
    """Complete X, X with half of `a` missing, and y. `a` and `b` have a correlation of 0.5."""
    random = np.random.default_rng(seed)
    b, own, noise, error = random.normal(size=(4, rows))
    X = pd.DataFrame({"a": 0.5 * b + 0.75**0.5 * own, "b": b, "noise": noise})
    return X, X.assign(a=X["a"].mask(random.random(rows) < 0.5)), X @ TRUTH + 0.5 * error


def widths(model):
    summary = model.summary()
    return summary["upper"] - summary["lower"]


def test_filling_from_the_row_removes_the_bias_of_the_median():
    _, X, y = study(5000, 0)
    assert_allclose(bs.Full(impute="chained").fit(X, y).coef_, TRUTH, atol=0.06)
    assert_allclose(bs.Full().fit(X, y).coef_[TRUTH.index], TRUTH, atol=0.06)
    assert bs.Full(impute="indicator").fit(X, y).coef_["b"] > -0.7


def test_the_outcome_plays_no_part():
    _, X, y = study(100, 0)
    first, second = (
        bs.Full(impute="chained").fit(X, v).model_of() for v in (y, y.to_numpy()[::-1])
    )
    assert first.encoder == second.encoder


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (bs.Full(impute="chaind"), "Did you mean 'chained'"),
        (bs.Horseshoe(imputations=0), "imputations must be"),
        (bs.Horseshoe(imputations=5, impute="indicator"), "needs impute='chained'"),
        (bs.Projection(imputations=5, search="l1"), "multiple imputation"),
    ],
)
def test_bad_options_are_refused(model, message):
    with pytest.raises(bs.DataError, match=message):
        model.fit(*study(50, 0)[1:])


def test_projection_pools_its_imputations():
    _, X, y = study(300, 1)
    model = bs.Projection(imputations=2, size=2, random_state=1).fit(X, y)
    assert set(model.ranking_[:2]) == {"a", "b"}
    assert len(model.model_of().slopes) == 2 * 400
    assert_allclose(model.coef_[["a", "b"]], TRUTH[:2], atol=0.25)
    assert_array_equal(model.predict(X[["b", "a"]]), model.predict(X))
    tables = [p.design.matrix for p in model.reference_.posteriors["outcome"]]
    assert not np.allclose(tables[0], tables[1])
    assert model.diagnostics_.loc["outcome", "transitions"] >= 2 * 2000


@pytest.mark.slow
def test_complete_data_is_fitted_once():
    X, _, y = study(100, 0)
    model = bs.Horseshoe(imputations=5, random_state=1).fit(X, y)
    assert_array_equal(model.coef_, bs.Horseshoe(random_state=1).fit(X, y).coef_)
    assert "No value is missing" in model.notes_[0]


def test_imputations_differ_enough_to_widen_intervals():
    """By least squares, since a sampler's noise is as large as the widening."""
    ratios = []
    for seed in range(10):
        cohort = read_cohort(*study(300, seed)[1:])
        design = learn_design(cohort.table, DesignOptions(impute="chained"))
        single, *each = (
            refit(cohort, one, one.candidates)["outcome"].summary().loc["b"]
            for one in [design, *imputed_designs(design, cohort.table, 4, seed)]
        )
        within, between = (
            np.mean([f["se"] ** 2 for f in each]),
            np.var([f["coefficient"] for f in each]),
        )
        ratios.append(np.sqrt(within + between) / single["se"])
    assert np.mean(ratios) > 1.05


@pytest.mark.slow
def test_pooled_intervals_widen_and_cover():
    covered = []
    for seed in range(10):
        complete, X, y = study(300, seed)
        pooled = bs.Horseshoe(imputations=4, sampler=SHORT, random_state=seed).fit(X, y)
        assert (widths(pooled) > widths(bs.Full().fit(complete, y))).all()
        summary = pooled.summary()
        covered.append(TRUTH.between(summary["lower"], summary["upper"]))
    assert (np.sum(covered, axis=0) >= 8).all()  # true of 95% intervals 99 times in 100


@pytest.mark.slow
def test_k_fold_imputes_again_in_each_fold():
    _, X, y = study(200, 2)
    model = bs.Projection(imputations=2, validate="kfold", folds=2, random_state=1).fit(X, y)
    assert model.path_.validation == "kfold"
    assert {"a", "b"} <= set(model.selected_)


@pytest.mark.slow
def test_projection_drops_a_correlate_of_an_incomplete_predictor():
    random = np.random.default_rng(0)
    b, own, noise, error = random.normal(size=(4, 1000))
    a = 0.7 * b + 0.51**0.5 * own
    X = pd.DataFrame({"a": np.where(random.random(1000) < 0.3, np.nan, a), "b": b, "noise": noise})
    model = bs.Projection(random_state=1).fit(X, a + error)
    assert model.selected_ == ["a"]
    assert_array_equal(model.predict(X[["a"]]), model.predict(X))
