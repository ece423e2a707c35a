"""Each metric against scikit-learn, a sum over all pairs, or a law that it must obey."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk

import bayesel as bs
from bayesel.families import Outcome
from bayesel.families.links import clipped_logit
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import METRICS, Scored, curves, metrics_for
from bayesel.metrics.delong import delong_covariance
from bayesel.metrics.risks import Risks

seeds = given(st.integers(0, 10**6))
quick = settings(max_examples=15, deadline=None, derandomize=True)
CATEGORIES = pd.DataFrame({"y": [0, 1, 2]})
FAMILIES = {
    "binary": bs.Binomial(),
    "continuous": bs.Gaussian(),
    "count": bs.Poisson(),
    "survival": bs.FineGray(),
    "ordinal": bs.Ordinal().resolve(CATEGORIES),
    "nominal": bs.Multinomial().resolve(CATEGORIES),
}


def example(kind, seed, rows=80):
    """Outcomes drawn from the predictions, with ties in both."""
    random = np.random.default_rng(seed)
    eta, extra = random.normal(size=rows).round(1), {}
    if kind == "binary":
        mean = expit(eta)
        y = random.random(rows) < mean
    elif kind == "survival":
        table = support.survival_outcome(eta, seed, competing=True)
        mean, y = support.true_risk(eta, 0.8, competing=True), table["status"]
        extra = {"time": np.ceil(table["time"].to_numpy() * 20) / 20}
    elif kind in ("ordinal", "nominal"):
        mean = np.diff(expit(np.array([-np.inf, -0.7, 0.7, np.inf]) - eta[:, None]))
        mean = mean if kind == "ordinal" else softmax(random.normal(size=(rows, 3)), axis=1)
        y = (random.random((rows, 1)) > mean.cumsum(axis=1)).sum(axis=1)
    else:
        mean = np.exp(eta)
        y = random.poisson(mean) if kind == "count" else random.normal(mean)
    prediction = Prediction(mean, eta, -random.random(rows), 0.8)
    return Scored(FAMILIES[kind], Outcome.of(np.asarray(y), **extra), prediction, 0.4)


def measures(scored):
    return {metric.name: metric.of(scored) for metric in metrics_for(scored.family)}


def binary(y, risk):
    risk = np.array(risk, float)
    return Scored(bs.Binomial(), Outcome.of(np.array(y)), Prediction(risk, risk))


def test_every_kind_has_each_name_once_and_its_headline_first():
    assert {kind for metric in METRICS for kind in metric.kinds} == set(FAMILIES)
    names = [[metric.name for metric in metrics_for(family)] for family in FAMILIES.values()]
    assert all(len(set(own)) == len(own) for own in names)
    assert [own[0] for own in names] == ["auc", "rmse", "rmse", "c_index", "c_index", "auc"]


@pytest.mark.parametrize("kind", FAMILIES)
@quick
@seeds
def test_weights_equal_repeated_rows_in_any_order(kind, seed):
    scored, random = example(kind, seed), np.random.default_rng(seed)
    counts = random.integers(1, 4, 80)
    weighted = measures(replace(scored, outcome=scored.outcome.weighted(counts)))
    repeated = measures(scored.take(random.permutation(np.arange(80).repeat(counts))))
    assert weighted == approx(repeated, abs=1e-6)
    for metric in metrics_for(scored.family):
        assert metric.limits[0] <= weighted[metric.name] <= metric.limits[1]


@quick
@seeds
def test_trials_equal_a_row_for_each_patient(seed):
    scored = example("binary", seed)
    risk, position = np.unique(scored.prediction.mean, return_inverse=True)
    trials = np.bincount(position).astype(float)
    outcome = Outcome.of(np.bincount(position, scored.outcome.y) / trials, trials=trials)
    grouped = replace(scored, outcome=outcome, prediction=Prediction(risk, risk))
    assert measures(grouped) == approx(measures(scored), abs=1e-8)
    assert delong_covariance([grouped.risks]) == approx(delong_covariance([scored.risks]))


@quick
@seeds
def test_binary_metrics_equal_scikit_learns(seed):
    scored = example("binary", seed)
    y, risk, found = scored.outcome.y, scored.prediction.mean, measures(scored)
    assert found["auc"] == approx(sk.roc_auc_score(y, risk))
    assert found["log_score"] == approx(-sk.log_loss(y, risk))
    assert found["sensitivity"] == approx(sk.recall_score(y, risk >= 0.4))
    assert found["specificity"] == approx(sk.recall_score(y, risk >= 0.4, pos_label=0))
    assert found["prediction_error"] == approx(sk.zero_one_loss(y, risk >= 0.4))
    false, true, _ = sk.roc_curve(y, risk, drop_intermediate=False)
    for share in (90, 95):
        assert found[f"specificity_at_{share}"] == approx(1 - false[true >= share / 100].min())
    area = np.trapezoid(curves.roc_curve(scored.risks), curves.FALSE_POSITIVE_RATES)
    assert area == approx(found["auc"], abs=0.005)
    treated = risk >= 0.5
    benefit = [(y * treated).mean() - ((1 - y) * treated).mean(), 2 * y.mean() - 1]
    assert curves.net_benefit(scored.risks, np.array([0.5]))[:, 0] == approx(benefit)


@quick
@seeds
def test_numbers_and_categories_equal_their_definitions(seed):
    scored = example("continuous", seed)
    y, mean, found = scored.outcome.y, scored.prediction.mean, measures(scored)
    assert found["rmse"] == approx(sk.root_mean_squared_error(y, mean))
    assert found["mae"] == approx(sk.mean_absolute_error(y, mean))
    assert found["r2"] == approx(sk.r2_score(y, mean))
    assert found["calibration_slope"] == approx(np.polyfit(mean, y, 1)[0])

    scored = example("nominal", seed)
    y, mean, found = scored.outcome.y, scored.prediction.mean, measures(scored)
    assert found["auc"] == approx(sk.roc_auc_score(y, mean, multi_class="ovo"))
    assert found["log_score"] == approx(-sk.log_loss(y, mean))
    assert found["brier"] == approx(sk.brier_score_loss(y, mean, scale_by_half=True))

    scored = example("ordinal", seed)
    y, mean, found = scored.outcome.y, scored.prediction.mean, measures(scored)
    eta = scored.prediction.index
    assert found["c_index"] == approx((1 + np.sign(eta[:, None] - eta)[y[:, None] > y].mean()) / 2)
    cuts = [sk.brier_score_loss(y <= k, mean[:, : k + 1].sum(axis=1)) for k in (0, 1)]
    assert found["ranked_probability_score"] == approx(np.mean(cuts))


@pytest.mark.parametrize("kind", ["binary", "continuous", "count", "survival", "ordinal"])
def test_true_predictions_are_calibrated(kind):
    found = measures(example(kind, 1, rows=20_000))
    assert found["calibration_slope"] == approx(1, abs=0.05)
    assert found.get("calibration_intercept", 0) == approx(0, abs=0.05)
    assert found.get("observed_expected", 1) == approx(1, abs=0.04)


@pytest.mark.parametrize("kind", ["binary", "continuous", "count", "survival"])
def test_the_intercept_undoes_a_shift_on_the_link_scale(kind):
    scored = example(kind, 2)
    mean = scored.family.link.inverse(scored.family.link(scored.prediction.mean) - 0.7)
    shifted = measures(replace(scored, prediction=replace(scored.prediction, mean=mean)))
    own = measures(scored)
    assert shifted["calibration_intercept"] == approx(own["calibration_intercept"] + 0.7)
    assert shifted["calibration_slope"] == approx(own["calibration_slope"])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.001, 1, 8, 200]), st.sampled_from([-15, 0, 6]))
def test_logistic_recalibration_solves_its_equations_for_wild_risks(seed, scale, shift):
    scored = example("binary", seed, rows=50)
    y, risk = scored.outcome.y, expit(scale * scored.prediction.index + shift)
    found, x = measures(binary(y, risk)), clipped_logit(risk)
    assert expit(x + found["calibration_intercept"]).sum() == approx(y.sum(), abs=1e-6)
    linear = found["calibration_slope"] * (x - x.mean())
    intercept = brentq(lambda a: expit(a + linear).sum() - y.sum(), -99, 99)
    assert (y - expit(intercept + linear)) @ x / x.std() == approx(0, abs=1e-4)


def test_risks_of_exactly_zero_and_one_keep_their_rows():
    found = measures(binary([0, 0, 0, 1, 1, 1, 1, 0], [0, 0, 0, 0, 1, 1, 1, 1]))
    assert (found["brier"], found["auc"], found["prediction_error"]) == (0.25, 0.75, 0.25)
    assert found["log_score"] == approx(np.log(1e-15) / 4)
    assert found["calibration_slope"] == approx(logit(0.75) / logit(1 - 1e-15), rel=1e-4)
    perfect = measures(binary([0, 1], [0, 1]))
    assert perfect["calibration_intercept"] == approx(0, abs=1e-3)


def test_undefined_metrics_are_nan():
    assert np.isnan(measures(binary([0, 1, 1], [0.3, 0.3, 0.3]))["calibration_slope"])
    assert np.isnan(measures(binary([0, 0, 1, 1], [0.1, 0.3, 0.3, 0.8]))["calibration_slope"])
    one_class = measures(binary([0, 0, 0], [0.1, 0.2, 0.6]))
    assert np.isnan([one_class[n] for n in ("auc", "sensitivity", "calibration_intercept")]).all()
    assert one_class["specificity"] == approx(2 / 3)


def test_a_study_that_closes_at_the_horizon_is_scored_as_a_binary_outcome():
    scored = example("binary", 3)
    y, risk = scored.outcome.y, scored.prediction.mean
    time = np.where(y == 1, np.linspace(1, 5, 80), 5.0)
    for last in (5.0, 5.1):  # with or without one late visit
        time[np.argmin(y)] = last
        risks = Risks.by_horizon(Outcome.of(y, time=time), risk, 5.0)
        assert (risks.auc(), risks.brier) == approx((scored.risks.auc(), scored.risks.brier))
    assert np.isnan(Risks.by_horizon(Outcome.of(y, time=time), risk, 6.0).brier)


def test_copies_within_a_group_do_not_narrow_delongs_interval():
    scored, copies = example("binary", 4), np.arange(80).repeat(5)
    clustered = delong_covariance([scored.take(copies).risks], copies)
    assert clustered == approx(delong_covariance([scored.risks]))


def test_the_calibration_curve_finds_a_planted_distortion_and_covers_it():
    covered = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        risk = random.random(1500)
        y = random.random(1500) < 0.2 + 0.5 * risk
        curve = curves.calibration_curve(risk, y, np.ones(1500), np.arange(1500), 0.9)
        truth = 0.2 + 0.5 * curve["predicted"]
        covered.append((curve["lower"] < truth) & (truth < curve["upper"]))
    assert np.mean(covered) == approx(0.9, abs=0.06)
    twice = curves.calibration_curve(
        *(np.tile(part, 2) for part in (risk, y, np.ones(1500), np.arange(1500))), 0.9
    )
    assert all(twice[name] == approx(curve[name]) for name in curve)
