import numpy as np
import pandas as pd
import pytest
from simulate import OUTCOMES
from support import binary_outcome, expected, planted, prostate, shared_path

import bayesel as bs

QUICK = {"priors": ["likelihood"], "repeats": 2, "random_state": 0}


def test_adjusted_odds_ratios_match_r_on_the_markers_complete_cases():
    X, y = prostate()
    truth, others = expected("prostate_glm")["dpros_factor"], list(X.columns.drop("VOL"))
    whole = pd.read_csv(shared_path("data/prostate.csv")).astype({"DPROS": "category"})
    whole = whole[whole["RACE"].notna()]
    row = bs.screen_markers(whole[X.columns], whole["CAPSULE"], others, **QUICK).iloc[0]
    assert (row["marker"], row["rows"], row["missing"]) == ("VOL", len(y), 1)
    assert np.log(row["estimate"]) == pytest.approx(truth["coef"]["VOL"], abs=1e-6)
    assert row["p_value"] == pytest.approx(truth["terms"]["VOL"]["p"]["wald"], abs=1e-6)


def test_the_gain_matches_rs_cross_validation():
    X, y = prostate()
    options = QUICK | {"repeats": 6}
    row = bs.screen_markers(X, y, ["GLEASON", "DPROS"], ["PSA"], **options).iloc[0]
    truth = expected("prostate_selection")["dpros_factor"]["auc_5_fold_cv"]
    assert row["adjusters"] == pytest.approx(truth["gleason_dpros"], abs=0.01)
    assert row["with_marker"] == pytest.approx(truth["plus_psa"], abs=0.01)


@pytest.mark.parametrize("kind", ["binomial", "gaussian", "multinomial", "cox"])
def test_a_planted_marker_gains_and_noise_does_not(kind):
    X, y, family = OUTCOMES[kind](400, 0)
    table = bs.screen_markers(X, y, ["b"], ["a", "noise0"], family=family, **QUICK)
    first = table.drop_duplicates("marker").set_index("marker")
    assert first.loc["a", "gain_lower"] > 0 > first.loc["noise0", "gain_lower"]
    assert (first["splits"] == 10).all()


def test_not_taken_is_missing_and_sparse_markers_are_listed():
    X, eta = planted()
    y = binary_outcome(eta)
    few = [*y.index[y == 1][:3], *y.index[y == 0][:30]]
    X = X.assign(
        lab=X["g"].where(X.index < 200, "Not_taken"),
        rare=X["noise1"].where(X.index.isin(few)),
        once=X["noise2"].where(X.index == 0),
    )
    table = bs.screen_markers(X, y, markers=["lab", "rare", "once"], not_taken="not taken", **QUICK)
    assert list(table["rows"]) == [200, 200, 33, 1]
    assert list(table["adjusters"][:2]) == [0.5, 0.5]
    assert "too sparse to validate: There are 3 events" in table["note"][2]
    assert np.isfinite(table["estimate"][2]) and np.isnan(table["gain"][2])
    assert "too sparse to fit" in table["note"][3]


def test_a_markers_result_does_not_depend_on_the_others():
    X, y, _ = OUTCOMES["binomial"](150, 0)
    alone = bs.screen_markers(X, y, markers="b", **QUICK)
    among = bs.screen_markers(X, y, markers=["a", "b"], **QUICK)
    pd.testing.assert_frame_equal(alone, among[1:].reset_index(drop=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": ["A"]}, "Did you mean 'a'"),
        ({"adjust": ["a"], "markers": ["a"]}, "both a marker and an adjuster"),
        ({"priors": ["horshoe"]}, "Did you mean 'horseshoe'"),
        ({"priors": []}, "give at least one"),
        ({"validate": ["flat"]}, "validate"),
        ({"not_taken": "absent"}, "no marker has the level"),
        ({"markers": []}, "no marker"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.screen_markers(*OUTCOMES["binomial"](60, 0)[:2], **QUICK | options)


@pytest.mark.slow
def test_the_flat_prior_follows_the_likelihood_and_the_horseshoe_shrinks_noise():
    X, y, _ = OUTCOMES["binomial"](400, 0)
    options = {"validate": ["likelihood", "horseshoe"], "folds": 2, "repeats": 1, "random_state": 0}
    table = bs.screen_markers(X, y, ["b"], ["a", "noise0"], **options)
    table = table.set_index(["marker", "prior"])
    slope, width = np.log(table["estimate"]), np.log(table["upper"] / table["lower"])
    assert slope["a", "flat"] == pytest.approx(slope["a", "likelihood"], abs=0.06)
    assert width["noise0", "horseshoe"] < width["noise0", "flat"]
    assert table["gain"]["a", "horseshoe"] == pytest.approx(
        table["gain"]["a", "likelihood"], abs=0.02
    )
