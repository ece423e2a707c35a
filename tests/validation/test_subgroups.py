"""Subgroups, sites and further horizons, on planted truth."""

import numpy as np
import pandas as pd
import pytest
import support
from pytest import approx
from scipy.special import expit

import bayesel as bs
from bayesel.metrics import curves
from bayesel.metrics.risks import Risks
from bayesel.report.answer import concerns_about

X, ETA = support.planted(600, noise=0)
X["sex"] = np.resize(["f", "m"], len(X))
# Only the women's outcomes follow the predictors.
Y = support.binary_outcome(np.where(X["sex"] == "f", 2 * ETA, 0))
SCHEMES = {
    "cv": bs.RepeatedCV(3, 1),
    "optimism": bs.Optimism(20),
    "sites": bs.Sites(np.arange(len(X)) // 200),
    "external": bs.External(X, Y, resamples=20),
}
QUICK = {"random_state": 1, "importance": False}


@pytest.mark.parametrize("kind", SCHEMES)
def test_every_scheme_finds_the_subgroup_in_which_the_model_fails(kind):
    results = bs.compare("full", X, Y, SCHEMES[kind], by="sex", **QUICK)
    auc = results.subgroups.query("metric == 'auc'").set_index("level")
    assert auc.loc["f", "estimate"] > 0.85 and auc.loc["m", "estimate"] == approx(0.5, abs=0.1)
    assert (auc["lower"] < auc["estimate"]).all() and (auc["estimate"] < auc["upper"]).all()
    assert auc["events"].to_dict() == Y.groupby(X["sex"]).sum().to_dict()
    assert "sex" in results.models["full"].selected_
    assert any("differs by sex" in one for one in concerns_about(results, "full"))
    if kind == "cv":
        plain = bs.compare("full", X, Y, SCHEMES[kind], **QUICK)
        pd.testing.assert_frame_equal(results.summary(), plain.summary())


def test_numbers_are_cut_and_gaps_are_a_level():
    table = X.assign(age=np.resize(np.arange(30, 90), len(X)), sex=X["sex"].mask(X.index < 3))
    by = ["age", "a:0:1", "b>=0", "sex", {"half": X.index < 300}]
    found = bs.validate(bs.Published("a"), table, Y, by=by, resamples=2).subgroups
    auc = found.query("metric == 'auc'").set_index(["by", "level"])
    assert auc.loc["age", "rows"].to_dict() == {"<50": 200, "50 to <70": 200, ">=70": 200}
    assert auc.loc[("a", "0 to <1"), "rows"] == X["a"].between(0, 1).sum()
    assert auc.loc[("b>=0", "yes"), "rows"] == (X["b"] >= 0).sum()
    assert auc.loc["half", "rows"].tolist() == [300, 300]
    # Three patients' figures would all but list them.
    assert found.query("level == 'missing'")["estimate"].isna().all()


def test_planted_slopes_show_as_heterogeneity_and_equal_ones_do_not():
    table, eta = support.planted(2400, noise=0, seed=2)
    site, table["eta"] = np.arange(len(table)) % 4, eta - 0.5
    for slopes in (np.array([0.4, 0.8, 1.4, 2.2]), np.ones(4)):
        y = support.binary_outcome(slopes[site] * (eta - 0.5) + 0.5)
        results = bs.validate(bs.Published("eta"), table, y, sites=site, resamples=2)
        own = results.sites.query("metric == 'calibration_slope'")
        assert (abs(own["estimate"] - slopes) < 3 * own["se"]).all()
        tau = results.heterogeneity.query("metric == 'calibration_slope'")["tau"].item()
        assert tau == approx(slopes.std(ddof=1), abs=0.15)
        warned = any("sites differ" in one for one in concerns_about(results, "published"))
        assert warned == (slopes.std() > 0)


def test_a_subgroup_of_one_site_has_that_sites_limits():
    table = X.assign(site=np.arange(len(X)) // 300)
    results = bs.compare("full", table, Y, bs.Sites("site"), by="site", **QUICK)
    ours, theirs = (t.query("metric == 'auc'") for t in (results.subgroups, results.sites))
    assert ours[["lower", "upper"]].to_numpy() == approx(theirs[["lower", "upper"]].to_numpy())


def test_each_of_several_horizons_is_as_if_it_were_the_only_one(tmp_path):
    y, options = support.survival_outcome(ETA)[:200], QUICK | {"family": "cox", "by": "sex"}
    study = ("full", X[:200], y, bs.RepeatedCV(2, 1))
    bs.compare(*study, horizon=[1, 0.5], **options).save(tmp_path / "both.bayesel")
    both, alone = bs.load(tmp_path / "both.bayesel"), bs.compare(*study, horizon=0.5, **options)
    for name in ("estimates", "subgroups", "calibration", "decision", "outcomes"):
        assert getattr(both.at(0.5), name).to_csv() == getattr(alone, name).to_csv()
    assert both.at(0.5).settings["threshold"] == alone.settings["threshold"]
    with pytest.raises(bs.DataError, match="was not scored"):
        both.at(2)


def test_the_net_benefits_error_is_that_of_a_mean_over_patients():
    risk, y, thresholds = expit(ETA), Y.to_numpy(float), np.array([0.2, 0.5, 0.7])
    gains = (risk >= thresholds[:, None]) * (y - (1 - y) * (thresholds / (1 - thresholds))[:, None])
    rows, expected = np.arange(len(y)), gains.std(axis=1) / np.sqrt(len(y))
    # A patient who is there twice is no more evidence, and a row that counts four is.
    twice = Risks(*np.tile([risk, y, 1 - y], 2))
    found = curves.net_benefit_errors(twice, thresholds, np.tile(rows, 2), np.ones(len(y)))
    assert found == approx(expected)
    counted = Risks(risk, 4 * y, 4 - 4 * y)
    assert curves.net_benefit_errors(counted, thresholds, rows, np.full(len(y), 4)) == approx(
        expected / 2
    )
