import numpy as np
import pandas as pd
import pytest
from simulate import OUTCOMES
from support import (
    binary_outcome,
    bodyfat,
    expected,
    planted,
    prostate,
    shared_path,
    survival_outcome,
)

import bayesel as bs


def assert_matches(model, truth):
    coefficients = [model.intercept_, *model.coef_]
    np.testing.assert_allclose(coefficients, list(truth["coef"].values()), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(model.summary()["se"], list(truth["se"].values())[1:], rtol=1e-6)


@pytest.mark.parametrize("case", ["dpros_numeric", "dpros_factor"])
def test_logistic_fit_matches_r(case):
    X, y = prostate(dpros_factor=case == "dpros_factor")
    model, truth = bs.Full().fit(X, y), expected("prostate_glm")[case]
    assert_matches(model, truth)
    assert model.model_of().log_likelihood == pytest.approx(truth["loglik"], abs=1e-6)
    np.testing.assert_allclose(model.predict_proba(X[:5])[:, 1], truth["fitted_first_5"], atol=1e-6)
    p_value = model.summary().loc["PSA", "p_value"]
    assert p_value == pytest.approx(truth["terms"]["PSA"]["p"]["wald"], rel=1e-5)


def test_all_prostate_rows_match_r():
    table = pd.read_csv(shared_path("data/prostate.csv")).astype({"DPROS": "category"})
    model = bs.Full().fit(table[["GLEASON", "DPROS", "PSA"]], table["CAPSULE"])
    assert_matches(model, expected("prostate_glm")["all_380_rows"])


def test_least_squares_matches_r():
    model, truth = bs.Full().fit(*bodyfat()), expected("bodyfat")["full"]
    assert_matches(model, truth)
    assert model.model_of().coefficients["sigma"][0] == pytest.approx(truth["sigma"])


def test_a_two_by_two_table_gives_its_odds_ratio_and_intervals():
    X = pd.DataFrame({"exposed": [True] * 50 + [False] * 70})
    model = bs.Full().fit(X, [1] * 30 + [0] * 20 + [1] * 20 + [0] * 50)
    row, se = model.summary(level=0.8).loc["exposed"], np.sqrt(1 / 30 + 2 / 20 + 1 / 50)
    assert row["estimate"] == pytest.approx(3.75)
    assert row["upper"] == pytest.approx(3.75 * np.exp(1.2815516 * se))
    upper_odds = 1.5 * np.exp(1.959964 * np.sqrt(1 / 30 + 1 / 20))
    assert model.predict_interval(X[:1])["upper"][0] == pytest.approx(upper_odds / (1 + upper_odds))


@pytest.mark.parametrize("kind", OUTCOMES)
def test_planted_effects_are_recovered(kind):
    X, y, family = OUTCOMES[kind](4000, 0)
    summary = bs.Full(family=family).fit(X, y).summary()
    suffix = " -> 1" if kind == "multinomial" else ""
    for column, effect in {"a": 1.2, "b": -0.8, "g[high]": 1.2, "g[mid]": 0, "noise0": 0}.items():
        row = summary.loc[column + suffix]
        assert abs(row["coefficient"] - effect) < 3.5 * row["se"]


def test_complete_separation_is_named():
    X, _ = planted(60)
    with pytest.raises(bs.FitError, match="Complete separation"):
        bs.Full().fit(X, X["a"] + X["b"] > 0)


@pytest.mark.parametrize("kind", ["binomial", "poisson", "cox"])
def test_a_level_without_events_gets_no_estimate(kind):
    X, y, family = OUTCOMES[kind](150, 1)
    quiet = np.flatnonzero((y["status"] if kind == "cox" else y) == 0)[:3]
    X["ward"] = np.where(np.isin(np.arange(150), quiet), "rare", "usual")
    with pytest.warns(bs.BayeselWarning, match=r"ward\[rare\].*separation"):
        model = bs.Full(family=family).fit(X, y)
    assert model.summary().loc["ward[rare]", ["estimate", "lower", "upper"]].isna().all()
    rest = X["ward"] == "usual"
    without = bs.Full(family=family).fit(X[rest].drop(columns="ward"), y[rest])
    np.testing.assert_allclose(model.coef_.drop("ward[rare]"), without.coef_, atol=1e-5)
    assert model.intercept_ == pytest.approx(without.intercept_, abs=1e-5)
    # Three quiet rows are weak evidence: the level's effect is negative, but not infinite.
    wards = [model.model_of().linear_predictor(X.assign(ward=ward)) for ward in ("rare", "usual")]
    assert -4 < (wards[0] - wards[1])[0] < 0


def test_an_aliased_column_is_named_and_changes_nothing():
    X, eta = planted()
    y, copied = binary_outcome(eta), X.assign(twin=X["a"] + 1e-8 * X["b"] ** 2)
    with pytest.warns(bs.BayeselWarning, match="twin.*aliased"):
        model = bs.Full().fit(copied, y)
    np.testing.assert_allclose(model.predict_proba(copied), bs.Full().fit(X, y).predict_proba(X))


def test_more_columns_than_rows_is_explained():
    X, eta = planted(30, noise=40)
    with pytest.raises(bs.DataError, match="more rows than columns"):
        bs.Full().fit(X, binary_outcome(eta))


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_model_of_no_terms_predicts(kind):
    X, y, family = OUTCOMES[kind](100, 2)
    X = X.drop(columns="g").assign(**dict.fromkeys(X.columns.difference(["g", "years"]), 1.0))
    model = bs.Full(family=family).fit(X, y)
    found = model.predict_interval(
        X[model.inputs_], time=1 if kind in ("cox", "fine_gray") else None
    )
    assert model.selected_ == []
    assert len(found) == 100
    assert np.isfinite(found.to_numpy()).all()


def test_a_separated_level_leaves_the_other_rows_their_limits_in_survival():
    X, eta = planted(300, noise=0)
    y = survival_outcome(eta)
    rare = X.index.isin(y.index[y["status"] == 0][:4])
    found = bs.Full(family=bs.Cox()).fit(X.assign(rare=rare), y)
    without = bs.Full(family=bs.Cox()).fit(X[~rare], y[~rare])
    limits = (m.predict_interval(X[~rare].assign(rare=False), time=1) for m in (found, without))
    np.testing.assert_allclose(*limits, atol=0.005)
