"""Delayed entry, strata and outcomes within a time, through every method and metric."""

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose
from simulate import laplace_reference

import bayesel as bs
from bayesel.families import Outcome
from bayesel.fitting.censoring import censoring_for_scoring
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored, metrics_for
from bayesel.metrics.curves import net_benefit
from bayesel.metrics.risks import Risks
from bayesel.report.survival import not_proportional
from bayesel.validation.follow_up import follow_up, numbers_at_risk

R = support.expected("cox_cohorts")
FAMILY = bs.Cox(entry="start", strata="centre")
CENTRES = pd.DataFrame(
    {"shape": [0.8, 1.3, 2.0], "level": [-0.7, 0, 0.5]}, ["east", "north", "west"]
)


def population(rows, seed, late=0.0):
    """Everyone, and who was seen. The centre confounds `noise0`, and `late` delays high `a`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=["a", "b", "noise0", "noise1"])
    X["centre"] = random.choice(CENTRES.index, rows)
    shape, level = CENTRES.loc[X["centre"]].to_numpy().T
    X["noise0"] += 2 * level
    index = 0.8 * X["a"] - 0.5 * X["b"]
    hazard = np.exp(index + level - 0.7)
    event = (random.exponential(size=rows) / hazard) ** (1 / shape)
    start = random.uniform(-0.4, 1.2, rows).clip(0) * np.exp(late * (X["a"] > 0))
    lost = start + random.uniform(0, 4, rows)
    y = pd.DataFrame({"start": start, "time": np.minimum(event, lost), "status": event < lost})
    truth = pd.DataFrame({"event": event, "risk": -np.expm1(-hazard), "index": index})
    return X, y, truth, event > start


def test_every_metric_recovers_its_value_among_all_who_were_at_risk_at_the_origin():
    X, y, truth, seen = population(40_000, 0)
    cohort, risk = read_cohort(X[seen], y[seen], FAMILY), truth["risk"].to_numpy()
    family, prediction = (
        cohort.families["status"],
        Prediction(risk[seen], truth["index"][seen].to_numpy(), time=1.0),
    )
    scored = Scored(family, cohort.outcomes["status"], prediction)
    found = {metric.name: metric.of(scored) for metric in metrics_for(family)}
    everyone = Risks.binary(Outcome.of(truth["event"] <= 1), risk)
    assert_allclose(found["auc"], everyone.auc(), atol=0.008)
    assert_allclose(found["brier"], everyone.brier, atol=0.004)
    assert_allclose(found["log_score"], everyone.log_score(), atol=0.01)
    assert_allclose([found["observed_expected"], found["calibration_slope"]], 1, atol=0.025)
    assert abs(found["calibration_intercept"]) < 0.035
    thresholds = np.array([0.2, 0.5])
    assert_allclose(*(net_benefit(one, thresholds) for one in (scored.risks, everyone)), atol=0.02)


@pytest.mark.parametrize("late", [0, -1.5])
def test_entry_that_depends_on_a_predictor_is_found_and_allowed_for(late):
    X, y, truth, seen = population(12_000, 1, late)
    cohort = read_cohort(X[seen], y[seen], FAMILY)
    cohort, notes = censoring_for_scoring(cohort, list(X), {"status": 1.0})
    assert any("Observation of 'status' depends on 'a'" in note for note in notes) == bool(late)
    risk = truth["risk"].to_numpy()[seen]
    scored = Scored(FAMILY, cohort.outcomes["status"], Prediction(risk, risk, time=1.0))
    (ratio,) = (metric for metric in metrics_for(FAMILY) if metric.name == "observed_expected")
    assert ratio.of(scored) == pytest.approx(1, abs=0.03)


def assert_recovers(model, X, truth):
    slopes = model.mean_slopes.reindex(list(X)[:3], fill_value=0)
    assert_allclose(slopes, [0.8, -0.5, 0], atol=0.15)
    assert np.abs(model.predict(X, 1.0) - truth["risk"]).mean() < 0.04


@pytest.mark.parametrize(
    "method",
    [
        bs.Lasso(random_state=0),
        bs.Stepwise(),
        bs.BaBIC(),
        bs.BootstrapFrequency(n_resamples=10, random_state=0),
        pytest.param(
            bs.Horseshoe(sampler=bs.Sampler(engine="gibbs"), shapes="linear", random_state=0),
            marks=pytest.mark.slow,
        ),
        pytest.param(
            bs.Horseshoe(sampler=bs.Sampler(engine="nuts"), shapes="linear", random_state=0),
            marks=pytest.mark.slow,
        ),
    ],
    ids=["lasso", "stepwise", "babic", "bootstrap", "gibbs", "nuts"],
)
def test_each_method_recovers_the_slopes_and_risks(method):
    X, y, truth, seen = population(1500, 2)
    assert_recovers(method.set_params(family=FAMILY).fit(X[seen], y[seen]).model_of(), X, truth)


def test_projection_ranks_the_true_terms_first_and_recovers_the_risks():
    X, y, truth, seen = population(1500, 2)
    reference = laplace_reference(X[seen], y[seen], FAMILY)
    assert reference.search(validate="loo").ranking[:2] == ["a", "b"]
    assert_recovers(reference.project(["a", "b"], draws=50), X, truth)


def test_a_held_out_centre_takes_the_mean_baseline_of_the_others():
    X, y, _, seen = population(600, 3)
    X, y = X[seen], y[seen]
    is_new = X["centre"] == "north"
    other = bs.External(X[is_new], y[is_new], resamples=5)
    results = bs.compare("full", X[~is_new], y[~is_new], other, family=FAMILY, horizon=1)
    assert any("had no centre 'north'" in note for note in results.notes)
    sites = bs.compare("full", X, y, bs.Sites("centre"), family=FAMILY, horizon=1)
    held_out = sites.scores.query("split == 'site-north' and metric == 'brier'")["value"].item()
    model, shares = results.models["full"], X["centre"][~is_new].value_counts(normalize=True)
    hazard = sum(
        -share * np.log1p(-model.predict_risk(X[is_new].assign(centre=name), 1))
        for name, share in shares.items()
    )
    outcome = bs.Cox(entry="start").read(y[is_new], X[is_new])
    brier = Risks.by_horizon(outcome, -np.expm1(-hazard), 1).brier
    assert_allclose([held_out, results.summary().set_index("metric")["estimate"]["brier"]], brier)


def test_follow_up_and_numbers_at_risk_equal_survfit():
    table = pd.DataFrame(R["data"])
    plain, late = (family.read(table, table) for family in (bs.Cox(), bs.Cox(entry="start")))
    assert_allclose(follow_up(plain)[:3], R["follow_up"])
    assert_allclose(follow_up(late)[:3], R["follow_up_since_entry"])
    found = numbers_at_risk(late, np.array(R["times"]))
    for name, values in R["kaplan_meier"].items():
        assert_allclose(found[name], values, err_msg=name)


def fading(rows, seed, later):
    """The slope of x is 1 up to time 0.5, and `later` afterwards."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    early, late = (random.exponential(np.exp(-slope * x)) for slope in (1, later))
    event, lost = np.where(early < 0.5, early, 0.5 + late), random.uniform(0.2, 4, rows)
    y = pd.DataFrame({"time": np.minimum(event, lost), "status": event < lost})
    return pd.DataFrame({"x": x, "z": random.normal(size=rows)}), y


def test_a_fading_effect_is_reported_with_its_cost_at_the_horizon():
    X, y = fading(3000, 0, later=0)
    results = bs.compare("full", X, y, [], family="cox", horizon=0.5)
    (sentence,) = not_proportional(results, "full")
    assert "most clearly for x" in sentence
    assert "The risk by time 0.5 is affected" in sentence
    errors = np.abs(results.models["full"].predict_risk(X, 0.5) + np.expm1(-np.exp(X["x"]) / 2))
    assert results.risk_shifts["mean"].item() == pytest.approx(errors.mean(), abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 3])
def test_the_check_keeps_its_level_with_or_without_repeated_patients(copies):
    p_values = []
    for seed in range(60):
        X, y = (one.iloc[np.arange(150).repeat(copies)] for one in fading(150, seed, later=1))
        model = bs.Full(family="cox").fit(X, y, groups=X.index.to_numpy())
        p_values.append(model.proportional_hazards_.loc["GLOBAL", "p_value"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.12
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.1)


def test_an_event_within_a_time_is_binary_if_every_state_is_known():
    X, y = fading(400, 1, later=1)
    model = bs.Full(family=bs.Within("time", "status", 0.2)).fit(X, y)
    by_hand = bs.Full().fit(X, y["status"] & (y["time"] <= 0.2))
    assert_allclose(model.predict_risk(X), by_hand.predict_risk(X))


def test_patients_censored_sooner_bias_neither_the_risk_nor_its_validation(tmp_path):
    X, y = fading(6000, 2, later=1)
    family, truth = bs.Within("time", "status", 0.5), -np.expm1(-np.exp(X["x"]) / 2)
    lost = np.random.default_rng(0).exponential(0.6, len(X))
    censored = pd.DataFrame(
        {"time": np.minimum(y["time"], lost), "status": y["status"] & (y["time"] < lost)}
    )
    model = bs.Full(family=family).fit(X, censored)
    assert np.abs(model.predict_risk(X) - truth).mean() < 0.015
    followed = y["status"] | (y["time"] >= 0.2)
    bs.Full(family=bs.Within("time", "status", 0.2)).fit(X[followed], y[followed]).save(
        tmp_path / "m.bayesel"
    )
    results = bs.validate(bs.load(tmp_path / "m.bayesel"), X, censored, resamples=5)
    assert results.summary().set_index("metric")["estimate"]["observed_expected"] == pytest.approx(
        1, abs=0.04
    )
