import numpy as np
import pandas as pd
import pytest
import support
from pytest import approx

import bayesel as bs
from bayesel.fitting.cohort import read_cohort
from bayesel.metrics import Scored, metrics_for
from bayesel.metrics.delong import delong_covariance

R_NAMES = {"log_score": "mean_log_score", "calibration_intercept": "calibration_in_the_large"}
BINARY = ["auc", "brier", "brier_scaled", "calibration_slope", "ev_direct", "ev_indirect", *R_NAMES]


def scored(model, X, y, horizon=None):
    fitted = model.model_of()
    (outcome,) = read_cohort(X, y, model.family).outcomes.values()
    return Scored(fitted.family, outcome, fitted.assess(X, outcome, horizon))


def measures(one):
    return {metric.name: metric.of(one) for metric in metrics_for(one.family)}


@pytest.mark.parametrize("coding", ["dpros_numeric", "dpros_factor"])
def test_binary_metrics_and_delong_variance(coding):
    X, y = support.prostate(coding == "dpros_factor")
    one = scored(bs.Full().fit(X, y), X, y)
    found, truth = measures(one), support.expected("prostate_glm")[coding]["apparent"]
    for name in BINARY:
        assert found[name] == approx(truth[R_NAMES.get(name, name)], abs=1e-6), name
    assert delong_covariance([one.risks])[0, 0] == approx(truth["auc_variance"], rel=1e-6)


def test_held_out_rows_through_compare():
    X, y = support.prostate()
    ids = pd.read_csv(support.shared_path("data/prostate.csv")).dropna()["ID"].to_numpy()
    out = ids % 3 == 0
    external = bs.External(X[out], y[out], resamples=20)
    results = bs.compare([bs.Full()], X[~out], y[~out], external)
    found = results.summary().set_index("metric")
    truth = support.expected("prostate_glm")["holdout"]["metrics"]
    for name in BINARY:
        assert found["estimate"][name] == approx(truth[R_NAMES.get(name, name)], abs=1e-6), name
    assert list(found.loc["auc", ["lower", "upper"]]) == approx(truth["auc_ci"], abs=1e-6)


def test_paired_delong_test():
    X, y = support.prostate()
    methods = {"two": bs.Full(formula="GLEASON + DPROS"), "three": bs.Full()}
    X = X[["GLEASON", "DPROS", "PSA"]]
    results = bs.compare(methods, X, y, [bs.External(X, y, resamples=2)], baseline="three")
    found = results.differences().set_index("metric").loc["auc"]
    truth = support.expected("prostate_glm")["delong_paired"]
    assert found["estimate"] == approx(truth["auc_1"] - truth["auc_2"], abs=1e-9)
    assert [found["lower"], found["upper"]] == approx(truth["difference_ci"], abs=1e-6)
    assert (found["p_value"], found["interval"]) == (approx(truth["p"], rel=1e-6), "DeLong")


def test_cumulative_auc_and_explained_variation():
    X, y = support.prostate()
    terms = []
    for step in support.expected("prostate_glm")["cumulative"]:
        terms.append(step["added"].replace("factor(DPROS)", "DPROS"))
        found = measures(scored(bs.Full().fit(X[terms], y), X[terms], y))
        for name in ("auc", "ev_direct", "ev_indirect"):
            assert found[name] == approx(step[name], abs=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("times", ["days", "heavy_ties"])
def test_harrells_c(ties, times):
    table = support.rotterdam()
    if times == "heavy_ties":
        table["dtime"] = np.ceil(table["dtime"] / 365.25)
    X, y = table[support.ROTTERDAM_COLUMNS], table[["dtime", "death"]]
    model = bs.Full(family=bs.Cox("dtime", "death", ties=ties)).fit(X, y)
    truth = support.expected("rotterdam_cox")[times][ties]["harrell"]["c"]
    assert model.score(X, y) == approx(truth, abs=1e-6)


def test_competing_risks_match_riskregression():
    X, y = support.mgus2()
    model = bs.Full(family=bs.FineGray(censoring="independent")).fit(X, y)
    wolbers = support.expected("mgus2_competing")["fine_gray"]["harrell_wolbers"]["c"]
    for truth in support.expected("horizon_metrics")["mgus2"]:
        found = measures(scored(model, X, y, truth["horizon"]))
        assert {name: found.get(name, truth[name]) for name in truth} == approx(truth, abs=1e-6)
        assert found["c_index"] == approx(wolbers, abs=1e-6)


@pytest.mark.parametrize(("ties", "place"), [("efron", 0), ("efron", 1), ("breslow", 1)])
def test_rotterdam_validated_on_gbsg(ties, place):
    own, other = support.rotterdam().query("nodes > 0"), support.gbsg()
    columns = [name for name in support.ROTTERDAM_COLUMNS if name != "chemo"]
    y = other[["rfstime", "status"]].set_axis(["rfs_time", "rfs"], axis=1)
    truth = support.expected("rotterdam_to_gbsg")[ties]["external"]
    results = bs.compare(
        "full",
        own[columns],
        own[["rfs_time", "rfs"]],
        [bs.External(other, y, resamples=100)],
        family=bs.Cox("rfs_time", "rfs", ties=ties),
        horizon=truth["times"][place],
        random_state=1,
    )
    summary = results.summary().set_index("metric")
    found = summary["estimate"]
    assert found["c_index"] == approx(truth["harrell"]["c"], abs=1e-6)
    assert found["calibration_slope"] == approx(truth["calibration_slope"], abs=1e-6)
    ratio = truth["kaplan_meier_risk"][place] / truth["mean_predicted_risk"][place]
    assert found["observed_expected"] == approx(ratio, abs=1e-6)
    width = summary["upper"] - summary["lower"]
    assert width["c_index"] == approx(3.92 * truth["harrell"]["se"], rel=0.25)
    assert width["calibration_slope"] == approx(3.92 * truth["calibration_slope_se"], rel=0.25)
    if ties == "efron":
        truth = support.expected("horizon_metrics")["rotterdam_to_gbsg"][place]
        for name in ("auc", "brier", "brier_scaled"):
            assert found[name] == approx(truth[name], abs=1e-6)
