"""What a comparison reports, against the truth in new patients."""

import numpy as np
import pandas as pd
import pytest
import support
from planning import make_plan
from pytest import approx
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss
from sklearn.tree import DecisionTreeRegressor

import bayesel as bs
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored, curves, metrics_for
from bayesel.metrics.calibration import calibration_slope

PAIR = {"full": bs.Full(), "small": bs.Full(formula="x0 + x1")}


def cohort(kind, rows, seed, intercept=-2.2, slopes=(1, -0.7, 0, 0, 0)):
    """X, y and the options of `compare`."""
    random = np.random.default_rng([seed, rows])
    X = pd.DataFrame(random.normal(size=(rows, len(slopes)))).add_prefix("x")
    eta = X.to_numpy() @ slopes + intercept
    if kind == "gaussian":
        return X, pd.Series(eta + 2 * random.normal(size=rows), name="y"), {}
    if kind == "cox":
        return X, support.survival_outcome(eta, seed), {"family": bs.Cox(), "horizon": 1.2}
    return X, pd.Series(1 * (random.random(rows) < expit(eta)), name="y"), {}


def estimates(results):
    return results.summary().set_index(["method", "metric"])


def truth(results, new):
    """Each final model's metrics in a large new cohort."""
    ((name, family),) = new.families.items()
    outcome, settings, found = new.outcomes[name], results.settings, {}
    for method, model in results.models.items():
        prediction = model.model_of().assess(new.table, outcome, settings["horizons"].get(name))
        scored = Scored(family, outcome, prediction, settings["threshold"])
        found |= {(method, metric.name): metric.of(scored) for metric in metrics_for(family)}
    return pd.Series(found)


def simulated(kind, rows, count, methods, scheme):
    X, y, options = cohort(kind, 20_000, 999)
    new = read_cohort(X, y, options.get("family"))
    for seed in range(count):
        X, y, options = cohort(kind, rows, seed)
        results = bs.compare(methods, X, y, scheme, importance=False, random_state=seed, **options)
        yield results, truth(results, new)


@pytest.mark.slow
def test_with_22_events_the_slope_and_specificity_are_near_the_truth():
    runs = [*simulated("binary", 150, 60, "full", bs.RepeatedCV(5, 2))]
    found = pd.concat([estimates(results)["estimate"] for results, _ in runs], axis=1).mean(axis=1)
    true = pd.concat([true for _, true in runs], axis=1).mean(axis=1)
    for metric in ("calibration_slope", "specificity_at_90", "specificity_at_95"):
        assert found["full", metric] == approx(true["full", metric], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "count"), [("binary", 50), ("gaussian", 30), ("cox", 40)])
def test_every_interval_covers_the_truth(kind, count):
    own, paired = [], []
    for results, true in simulated(kind, 400, count, PAIR, bs.RepeatedCV(5, 2)):
        rows, gaps = estimates(results).loc[true.index], true["small"] - true["full"]
        own.append(true.between(rows["lower"], rows["upper"]))
        rows = results.differences().set_index("metric").loc[gaps.index]
        paired.append(gaps.between(rows["lower"], rows["upper"]))
    for covered in (own, paired):
        assert np.mean(covered) >= 0.93
        # With so few cohorts, one metric's true coverage of 0.95 can show as 0.85.
        assert np.mean(covered, axis=0).min() >= 0.85


def test_pooled_figures_equal_pooling_by_hand():
    (X, y, _), scheme = cohort("binary", 203, 0), bs.RepeatedCV(4, 2)
    found = estimates(bs.compare("full", X, y, scheme, threshold=0.2, random_state=1))["estimate"]
    risks = np.empty((2, len(y)))
    for split in make_plan("full", X, y, scheme, random_state=1).splits[1:]:
        model = bs.Full().fit(X.loc[split.train], y[split.train])
        risks[split.repeat - 1, split.test] = model.predict_proba(X.loc[split.test])[:, 1]
    assert found["full", "brier"] == approx(np.mean([brier_score_loss(y, one) for one in risks]))
    assert found["full", "observed_expected"] == approx(np.mean(y.mean() / risks.mean(axis=1)))
    assert found["full", "sensitivity"] == approx((risks[:, y == 1] >= 0.2).mean())


@pytest.mark.parametrize("kind", ["gaussian", "cox"])
def test_the_folds_levels_do_not_move_the_slope(kind):
    X, y, options = cohort(kind, 200, 0)
    ((name, family),) = (read := read_cohort(X, y, options.get("family"))).families.items()
    folds = np.arange(200) % 4

    def slope(linear):
        prediction = Prediction(linear, linear, time=1.0)
        return calibration_slope(Scored(family, read.outcomes[name], prediction, folds=folds))

    assert slope(X["x0"].to_numpy() + 5 * folds) == approx(slope(X["x0"].to_numpy()))
    assert np.isnan(slope(0.1 * folds + 3))  # a model without terms has none


@pytest.mark.parametrize("design", ["rows", "groups", "weights"])
def test_the_error_of_the_event_rate_comes_from_the_patients(design):
    """Without terms, O/E is 1 in every stratified fold, and its error is that of the rate."""
    X, y, _ = cohort("binary", 500, 1)
    weights, options = np.ones(500), {}
    if design == "weights":
        options["sample_weight"] = weights = np.where(X["x4"] > 0.8, 8.0, 1.0)
    rate = np.average(y, weights=weights)
    error = np.linalg.norm(weights * (y - rate)) / weights.sum() / rate
    if design == "groups":
        rows = np.arange(500).repeat(3)
        X, y, options = X.iloc[rows].reset_index(drop=True), y[rows].to_numpy(), {"groups": rows}
    results = bs.compare([bs.Preselected(terms=[])], X, y, random_state=1, **options)
    found = estimates(results).loc["preselected", "observed_expected"]
    assert found["upper"] - found["estimate"] == approx(1.98 * error * np.sqrt(1 + 1 / 4), rel=0.2)


def test_a_sensitivity_of_none_leaves_room_for_some():
    X, y, _ = cohort("binary", 200, 0)
    results = bs.compare("full", X, y, bs.RepeatedCV(5, 1), threshold=0.99, random_state=1)
    found = estimates(results).loc["full", "sensitivity"]
    assert found["estimate"] == 0 and found["upper"] == approx(3 / y.sum(), rel=0.02)


def test_a_forest_on_noise_has_the_632_plus_figure():
    X, y, _ = cohort("binary", 200, 0, 0, np.zeros(5))
    methods = {"full": bs.Full(), "forest": RandomForestClassifier(15)}
    results = bs.compare(methods, X, y, bs.Optimism(12), importance=False, random_state=1)
    found, parts = estimates(results), results.optimism.set_index(["method", "metric", "part"])
    assert parts["estimate"]["forest", "auc", "corrected"] > 0.8
    assert found["estimate"]["forest", "auc"] == approx(0.5, abs=0.07)
    for method, metric, part, note in [
        ("forest", "auc", "632_plus", "the .632+ figure"),
        ("forest", "calibration_slope", "out_of_bag", "the out-of-bag figure"),
        ("full", "auc", "corrected", ""),
    ]:
        assert found["estimate"][method, metric] == approx(parts["estimate"][method, metric, part])
        assert found["note"][method, metric] == note
    gap = results.differences().set_index("metric").loc["auc"]
    assert gap["estimate"] == approx(found["estimate"][:, "auc"].diff().iloc[1])
    assert ".632+" in gap["note"]


def test_a_tree_on_noise_predicts_a_number_no_better_than_its_mean():
    X, y, _ = cohort("gaussian", 200, 0, 0, np.zeros(5))
    results = bs.compare({"tree": DecisionTreeRegressor()}, X, y, bs.Optimism(12), random_state=1)
    assert estimates(results)["estimate"]["tree", "rmse"] > y.std()


def test_the_threshold_and_the_decision_curve_follow_a_rare_event():
    X, y, _ = cohort("binary", 3000, 0, -4.5)
    results = bs.compare("full", X, y, bs.RepeatedCV(3, 1), importance=False, random_state=1)
    assert results.settings["threshold"] == approx(y.mean(), rel=0.03) and y.mean() < 0.03
    assert estimates(results)["estimate"]["full"][["sensitivity", "specificity"]].min() > 0.6
    assert 4 * y.mean() < results.decision["threshold"].max() < 12 * y.mean()
    assert results.plot.decision().axes[0].get_xlim()[1] < 12 * y.mean()


def test_each_outcome_has_its_own_weighted_threshold():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=40)})
    y = pd.DataFrame({"sick": [1] * 10 + [0] * 30, "time": range(1, 41), "status": [0, 1] * 20})
    options = {"family": {"sick": "binomial", "died": bs.Cox()}, "horizon": 10}
    died = 1 - np.prod([1 - 1 / at_risk for at_risk in (39, 37, 35, 33, 31)])

    def threshold(**more):
        return bs.compare("full", X, y, [], **options, **more).settings["threshold"]

    assert threshold() == {"sick": 0.25, "died": round(died, 2)}
    assert threshold(sample_weight=np.where(y["sick"], 1, 13))["sick"] == 10 / 400
    assert threshold(threshold={"died": 0.3}) == {"sick": 0.25, "died": 0.3}
    assert threshold(threshold=0.3) == 0.3


@pytest.mark.parametrize(
    ("rate", "threshold", "last"),
    [
        (0.4, 0.4, 0.99),
        (0.12, 0.12, 0.495),
        (0.001, 0.001, 0.0099),
        (0.001, 0.3, 0.495),
        (1, 0.5, 0.99),
    ],
)
def test_decision_thresholds_are_round_and_hold_the_one_in_use(rate, threshold, last):
    found = curves.decision_thresholds(rate, threshold)
    assert found[-1] == last and threshold in found
