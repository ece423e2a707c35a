"""Existing models, their updates, subgroups and sites, against tests/expected/existing_models.R."""

import numpy as np
import pytest
import support
from pytest import approx
from scipy.special import expit

import bayesel as bs
from bayesel.metrics.meta_analysis import random_effects

R = support.expected("existing_models")
EQUATION = "-1.1 + 0.45 * log(nodes) + 0.0097 * size + 0.31 * (grade == 3) - 0.27 * hormon"
FIGURES = ["estimate", "lower", "upper", "prediction_lower", "prediction_upper"]
COX = bs.Cox("rfstime", "status")


@pytest.fixture(scope="module")
def gbsg():
    table = support.survival_data("gbsg")
    return table.assign(coarse=expit(-0.6 + 0.08 * table["nodes"]).round(1) * 0.9)


@pytest.fixture(scope="module")
def binary(gbsg):
    models = {
        "equation": bs.Published(EQUATION),
        "coarse": bs.Published(column="coarse"),
    }
    return bs.validate(models, gbsg, gbsg["status"], by="meno", threshold=0.45, resamples=5)


@pytest.fixture(scope="module")
def cox():
    table, columns = support.survival_data("rotterdam"), ["age", "nodes", "hormon"]
    model = bs.Full(family=bs.Cox("dtime", "death"))
    return model.fit(table[columns], table[["dtime", "death"]])


def assert_figures(rows, expected):
    rows = rows.set_index("metric")
    assert rows.loc["auc", ["lower", "upper"]].tolist() == approx(expected["limits"], abs=1e-8)
    for metric in expected.keys() - {"limits"}:
        assert rows["estimate"][metric] == approx(expected[metric], abs=1e-6), metric


@pytest.mark.parametrize("model", ["equation", "coarse"])
def test_a_published_model_has_the_figures_of_rms_and_proc(binary, model):
    assert_figures(binary.summary().query("method == @model"), R["binary"][model])


def test_the_paired_auc_has_delongs_test(binary):
    p_value = binary.differences().query("metric == 'auc'")["p_value"].item()
    assert p_value == approx(R["binary"]["p_value"], rel=1e-6)


@pytest.mark.parametrize("level", [0, 1])
def test_a_subgroup_has_the_figures_of_its_own_rows(binary, gbsg, level):
    rows = binary.subgroups.query(f"method == 'equation' and level == '{level}'")
    assert_figures(rows, {k: v for k, v in R["binary"]["meno"][level].items() if k != "e90"})
    status = gbsg["status"][gbsg["meno"] == level]
    assert {*rows["rows"]} == {len(status)} and {*rows["events"]} == {status.sum()}


def test_a_logistic_update_is_glms(gbsg):
    score = bs.Published(EQUATION)
    (shifted,) = score.update(gbsg, gbsg["status"], schemes=[]).updates_
    assert shifted["intercept"] == approx(R["binary"]["intercept"], abs=1e-7)
    (scaled,) = score.update(gbsg, gbsg["status"], "slope", schemes=[]).updates_
    (intercept, _), (slope, error) = R["binary"]["slope"]
    assert [scaled["intercept"], scaled["slope"]] == approx([intercept, slope], abs=1e-7)
    assert scaled["slope_se"] == approx(error, rel=1e-4)


def test_a_cox_model_has_the_figures_of_survival_at_each_horizon(cox, gbsg):
    y = gbsg[["rfstime", "status"]]
    family = bs.Cox("rfstime", "status", censoring="independent")
    results = bs.validate(cox, gbsg, y, family=family, by="meno", horizon=[1826, 730], resamples=2)
    for place, time in enumerate([1826, 730]):
        at = results.at(time)
        assert at.outcomes["horizon"].item() == time
        tables = [at.estimates, *(at.subgroups.query(f"level == '{m}'") for m in (0, 1))]
        for table, expected in zip(tables, [R["cox"]["all"], *R["cox"]["meno"]], strict=True):
            expected = expected | {"observed_expected": expected["observed_expected"][place]}
            found = table.set_index("metric")["estimate"]
            assert found[list(expected)].to_dict() == approx(expected, abs=1e-6)
    ratios = results.summary().query("metric == 'observed_expected'").set_index("horizon")
    assert ratios["estimate"][[1826, 730]].tolist() == approx(R["cox"]["all"]["observed_expected"])


@pytest.mark.parametrize("how", ["intercept", "slope"])
def test_a_cox_update_gives_survfits_risks(cox, gbsg, how):
    y = gbsg[["rfstime", "status"]]
    updated = cox.update(gbsg, y, how, family=COX, horizon=1826, schemes=[])
    assert updated.predict_risk(gbsg[:5], 1826) == approx(R["cox"]["updated"][how], abs=1e-6)
    if how == "slope":
        assert updated.updates_[0]["slope_se"] == approx(R["cox"]["slope_se"], rel=1e-5)


@pytest.mark.parametrize("case", R["plain"])
def test_pooling_is_metafors(case):
    found = random_effects(np.array(case["values"]), np.array(case["errors"]), 0.95)
    assert [getattr(found, name) for name in FIGURES] == approx(case["figures"], abs=1e-7)
    for name in ("tau", "i2", "p_value"):
        assert getattr(found, name) == approx(case[name], abs=1e-7)


def test_the_sites_errors_and_their_summary_are_those_of_glm_proc_and_metafor():
    table = support.survival_data("rotterdam")
    sites = bs.Sites(np.maximum(table["year"] // 2, 992))
    X, method = table[["age", "nodes", "grade"]], bs.Full()
    results = bs.compare(method, X, table["death"], sites, importance=False, random_state=1)
    pooled = results.heterogeneity.set_index("metric")
    for metric, expected in R["sites"].items():
        errors = results.sites.query("metric == @metric")["se"]
        assert errors.tolist() == approx(expected["errors"], rel=1e-5), metric
        assert pooled.loc[metric, FIGURES].tolist() == approx(expected["figures"], abs=1e-5), metric
        assert pooled.loc[metric, "tau"] == approx(expected["tau"], abs=1e-5)
