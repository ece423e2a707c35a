import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulate import OUTCOMES, simulated_cohort
from support import binary_outcome, expected, planted, prostate

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.lasso import lasso_path


@pytest.mark.parametrize(("case", "force"), [("path", None), ("path_age_unpenalised", ["AGE"])])
def test_the_path_matches_glmnet(case, force):
    (X, y), truth = prostate(), expected("lasso")["prostate_binomial"][case]
    scale = pd.get_dummies(X, drop_first=True, prefix_sep="[").std(ddof=0)
    scale.index = [name + "]" * ("[" in name) for name in scale.index]
    columns = bs.Full().fit(X, y).coef_.index
    for strength, coefficients in zip(truth["lambda"], truth["coef"], strict=True):
        model = bs.Lasso(lambdas=[strength], force=force).fit(X, y)
        gap = model.coef_.reindex(columns, fill_value=0) - coefficients[1:]
        assert (gap * scale).abs().max() < 1e-4
        assert model.intercept_ == pytest.approx(coefficients[0], abs=1e-4)
    largest = bs.Lasso(force=force, random_state=0).fit(X, y).path_["lambda"][0]
    assert largest == pytest.approx(truth["lambda_max"], rel=1e-4)


@pytest.mark.parametrize(("rule", "chosen"), [("min", "lambda_min"), ("one_se", "lambda_1se")])
def test_cross_validation_matches_glmnet(rule, chosen):
    truth = expected("lasso")["prostate_binomial"]["cv"]
    model = bs.Lasso(rule=rule, lambdas=truth["lambda"], folds=truth["foldid"]).fit(*prostate())
    np.testing.assert_allclose(model.path_["deviance"], truth["cvm"], atol=1e-4)
    np.testing.assert_allclose(model.path_["deviance_se"], truth["cvsd"], atol=1e-4)
    assert model.lambda_ == truth[chosen]


@pytest.mark.parametrize("kind", OUTCOMES)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_the_path_meets_the_optimality_conditions(kind, seed):
    cohort = simulated_cohort(kind, 100, seed)
    ((name, family),) = cohort.families.items()
    design, outcome = (
        learn_design(cohort.table, DesignOptions(force=("noise0",))),
        cohort.outcomes[name],
    )
    path = lasso_path(design, family, outcome)
    assert len(path.lambdas) > 20
    base, trials = path.likelihood.n_base, outcome.trials
    spread = np.sqrt(np.diag(np.cov(design.matrix.T, aweights=trials, ddof=0)))
    weights = (spread * ~design.is_forced * 8 / 7).repeat(family.width)
    pull = path.likelihood.score(path.theta)[1][:, base:] / trials.sum()
    limits, signs = np.outer(path.lambdas, weights), np.sign(path.theta[:, base:])
    breach = np.where(signs == 0, np.abs(pull) - limits, np.abs(pull - limits * signs))
    assert breach.max() < 1e-6


def test_orthogonal_columns_are_soft_thresholded():
    X = pd.DataFrame({"a": [1.0, -1] * 20, "b": [1.0, 1, -1, -1] * 10})
    y = 2 * X["a"] + 0.3 * X["b"] + np.random.default_rng(0).normal(size=40)
    plain = X.T @ y / 40
    truth = np.sign(plain) * np.maximum(plain.abs() - 0.6, 0)
    model = bs.Lasso(lambdas=[0.6]).fit(X, y)
    np.testing.assert_allclose(model.coef_.reindex(X.columns, fill_value=0), truth, atol=1e-6)


def test_the_group_penalty_shrinks_a_factor_whole_whatever_its_reference():
    X, eta = planted()
    y = eta + np.random.default_rng(0).normal(size=len(X))
    fitted = pd.Series(y).groupby(X["g"]).transform("mean") - y.mean()
    truth = y.mean() + fitted * (1 - 0.1 * np.sqrt(2) / fitted.std(ddof=0))
    for order in (["low", "mid", "high"], ["high", "low", "mid"]):
        factor = pd.DataFrame({"g": pd.Categorical(X["g"], order)})
        model = bs.Lasso(group=True, lambdas=[0.1]).fit(factor, y)
        np.testing.assert_allclose(model.predict(factor), truth, atol=1e-5)


@pytest.mark.parametrize("group", [False, True])
@pytest.mark.parametrize("kind", OUTCOMES)
def test_planted_terms_are_kept(kind, group):
    X, y, family = OUTCOMES[kind](400, 1)
    model = bs.Lasso(family=family, group=group, force=["noise3"], random_state=0).fit(X, y)
    assert {"a", "b", "g", "noise3"} <= set(model.selected_)


def test_two_forced_terms_among_500_columns():
    X, eta = planted(80, noise=497)
    model = bs.Lasso(force=["noise7", "noise400"], random_state=0).fit(X, binary_outcome(2 * eta))
    assert model.selected_[:2] == ["noise7", "noise400"]
    assert "a" in model.selected_


def test_a_term_led_by_not_taken_is_set_aside():
    X, eta = planted(500)
    X["urea"] = np.random.default_rng(1).choice(
        ["normal", "high", "Not taken"], 500, p=[0.5, 0.2, 0.3]
    )
    y = binary_outcome(eta - 2 * (X["urea"] == "Not taken").to_numpy())
    assert "urea" in bs.Lasso(random_state=0).fit(X, y).selected_
    model = bs.Lasso(set_aside="not taken", random_state=0).fit(X, y)
    assert model.set_aside_ == ["urea"]
    assert "urea" not in model.selected_
    with pytest.raises(bs.DataError, match="no term has the level"):
        bs.Lasso(set_aside="untested").fit(X, y)


def test_a_table_of_counts_equals_its_patients():
    X, eta = planted(400)
    patients = (X[["a", "b", "noise0"]] > 0).assign(y=binary_outcome(eta))
    table = patients.value_counts().reset_index()
    model = bs.Lasso(random_state=0).fit(table.drop(columns="y"), table["y"], counts="count")
    full = bs.Full().fit(patients.drop(columns="y"), patients["y"])
    np.testing.assert_allclose(model.coef_[["a", "b"]], full.coef_[["a", "b"]], rtol=0.25)


def test_a_separated_forced_level_gets_no_estimate():
    X, eta = planted()
    y = binary_outcome(eta)
    X["ward"] = np.where(X.index.isin(y[y == 1].index[:4]), "rare", "usual")
    with pytest.warns(bs.BayeselWarning, match="separation"):
        model = bs.Lasso(force=["ward"], random_state=0).fit(X, y)
    assert np.isnan(model.summary().loc["ward[rare]", "estimate"])
    assert model.predict_proba(X.assign(ward="rare"))[:, 1].mean() < 0.95


def test_bic_is_refused_on_wide_data():
    X, eta = planted(40, noise=60)
    with pytest.raises(bs.DataError, match="BIC would"):
        bs.Lasso(rule="bic").fit(X, eta)
