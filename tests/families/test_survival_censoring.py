"""Censoring that depends on the predictors: Fine-Gray's weights, and the metrics'."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesel as bs
from bayesel.families import Outcome
from bayesel.fitting.censoring import censoring_for_fitting, censoring_for_scoring
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.newton import maximise
from bayesel.metrics.censoring_weights import censoring_weights, described_weights
from bayesel.metrics.risks import Risks

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")

FOLLOW_UP = {
    "era": lambda X, random: random.uniform(0, 6, len(X)) / (1 + 2 * X["era"]),
    "year": lambda X, random: (2015.3 - X["year"]) / 3,
    "u": lambda X, random: random.exponential(3 * np.exp(-0.6 * (X["u"] + X["v"] + X["era"]))),
    "none": lambda X, random: random.uniform(0, 6, len(X)),
}


def predictors(random, rows):
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "u", "v"])
    return X.assign(era=1.0 * random.integers(2, size=rows), year=random.uniform(2000, 2015, rows))


def censored(time, status, end):
    return pd.DataFrame({"time": np.minimum(time, end), "status": status * (time <= end)})


def competing(cause, seed, rows=1000):
    """Fine and Gray's mixture, in which only `a` matters. Competing events come early."""
    random = np.random.default_rng(seed)
    X = predictors(random, rows)
    level, ratio = random.random(rows), np.exp(X["a"].to_numpy() / 2)
    reached = (1 - (1 - level) ** (1 / ratio)) / 0.3
    happens = reached < 1
    time = np.where(happens, -2 * np.log1p(-reached * happens), random.exponential(0.7, rows))
    return X, censored(time, 2 - happens, FOLLOW_UP[cause](X, random))


def one_cause(cause, seed, rows):
    """With each row's time before censoring and its hazard, which all the causes affect."""
    random = np.random.default_rng(seed)
    X = predictors(random, rows)
    rate = 0.2 * np.exp(0.5 * (X["a"] + X["u"]) + X["era"] + (X["year"] - 2008) / 7).to_numpy()
    time = random.exponential(1 / rate)
    return X, censored(time, 1, FOLLOW_UP[cause](X, random)), time, rate


def test_groups_and_plain_weights_match_crr():
    truth = support.expected("survival_designs")
    table = pd.DataFrame(truth["data"])
    X, y = table[["a", "era"]], table[["time", "status"]]
    # With groups, crr's allowance for the estimated weights sums over the group's own events only.
    # The jackknife below is the truth for ours.
    for censoring, key, rtol in [("independent", "crr", 1e-6), ("auto", "cengroup", 2e-3)]:
        model = bs.Full(family=bs.FineGray(censoring=censoring)).fit(X, y)
        assert_allclose(model.coef_, truth[key]["coefficient"], atol=1e-7)
        assert_allclose(model.summary()["se"], truth[key]["se"], rtol=rtol)
        assert_allclose(model.predict_risk(X[:3], 1), truth[key]["risk"], atol=1e-7)
        assert any("depends on 'era'" in note for note in model.notes_) == (censoring == "auto")


def grouped_outcome(seed, rows):
    X, y = competing("era", seed, rows)
    outcome = replace(bs.FineGray().read(y, X), censoring=X["era"].to_numpy(int))
    return X[["a", "era"]].to_numpy(), outcome


def test_the_variance_with_groups_matches_the_infinitesimal_jackknife():
    matrix, outcome = grouped_outcome(0, 200)

    def fit(weights):
        likelihood = bs.FineGray().likelihood(outcome.weighted(weights)).on(matrix)
        return likelihood, maximise(likelihood, likelihood.start(), tolerance=1e-18).theta

    likelihood, theta = fit(1.0)
    scores = [
        bs.FineGray().likelihood(outcome.weighted(row)).on(matrix).score(theta)[1][0] / 1e-6
        for row in 1 + 1e-6 * np.eye(len(matrix))
    ]
    # Fine and Gray take the influence on G from its Nelson-Aalen approximation.
    errors = np.sqrt(np.diag(likelihood.robust_meat(theta)))
    assert_allclose(errors, np.linalg.norm(scores, axis=0), rtol=1e-3)


def test_the_reference_s_likelihood_uses_the_groups_too():
    matrix, outcome = grouped_outcome(1, 4000)
    slopes = []
    for likelihood in (bs.FineGray().likelihood(outcome), bs.FineGray().pointwise(outcome)):
        bound = likelihood.on(matrix)
        slopes.append(maximise(bound, bound.start()).theta[0, -2:])
    assert_allclose(*slopes, atol=0.01)
    assert_allclose(slopes[1], [0.5, 0], atol=0.12)


@pytest.mark.parametrize("cause", ["era", "year", "u"])
def test_a_cause_of_short_follow_up_is_no_cause_of_the_event(cause):
    X, y = competing(cause, 0, 12_000)

    def z(censoring):
        row = bs.Full(family=bs.FineGray(censoring=censoring)).fit(X, y).summary().loc[cause]
        return abs(row["coefficient"] / row["se"])

    assert z("auto") < 2.5 < 4 < z("independent")


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["era", "year"])
def test_a_null_effect_is_seldom_significant(cause):
    fits = (bs.Full(family=bs.FineGray()).fit(*competing(cause, seed)) for seed in range(150))
    assert np.mean([fit.summary()["p_value"][cause] < 0.05 for fit in fits]) < 0.1


@pytest.mark.parametrize("trouble", ["none", "repeats", "weights", "coarse", "typo and gaps"])
def test_independent_censoring_is_left_alone(trouble):
    found = 0
    for seed in range(20):
        X, y = competing("none", seed, 300)
        options = {}
        if trouble == "repeats":
            options["groups"] = rows = np.arange(60).repeat(5)
            X, y = X.iloc[rows], y.iloc[rows]
        elif trouble == "weights":
            options["sample_weight"] = np.random.default_rng(seed).lognormal(size=300)
        elif trouble == "coarse":
            y["time"] = np.ceil(y["time"])
        elif trouble == "typo and gaps":
            X.loc[y["time"].idxmin(), "u"], X.loc[:40, "v"] = 9999, np.nan
        cohort = read_cohort(X, y, bs.FineGray(), **options)
        found += len(censoring_for_fitting(cohort, X.columns)[1])
    assert found <= 1


def test_a_centre_a_gap_or_a_bend_can_be_the_cause():
    X, y = competing("era", 2)
    noise = np.random.default_rng(0).uniform(size=len(X))
    disguises = {
        "centre": np.where(X["era"] == 1, "B", np.where(noise < 0.5, "A", "C")),
        "test": np.where(X["era"] == 1, np.nan, noise),
        "dose": np.where(X["era"] == 1, noise / 2, np.sign(noise - 0.5) * (1 + noise)),
    }
    for name, values in disguises.items():
        cohort = read_cohort(X.drop(columns="era").assign(**{name: values}), y, bs.FineGray())
        (note,) = censoring_for_fitting(cohort, cohort.table.columns)[1]
        assert f"depends on {name!r}" in note


def test_fitting_drops_groups_that_other_rows_helped_to_form():
    X, y = competing("era", 3)
    whole = censoring_for_scoring(read_cohort(X, y, bs.FineGray()), X.columns, {"status": 1})[0]
    few = whole.take(np.arange(30))
    assert few.outcomes["status"].censoring.any()
    assert not censoring_for_fitting(few, X.columns)[0].outcomes["status"].censoring.any()


@pytest.mark.parametrize(
    ("cause", "horizon", "share"),
    [("era", 1.5, 1), ("era", 3, 0.5), ("year", 2, 0.62), ("u", 1.2, 1)],
)
def test_metrics_equal_those_of_the_uncensored_times(cause, horizon, share):
    X, y, time, rate = one_cause(cause, 0, 10_000)
    risk, cohort = -np.expm1(-rate * horizon), read_cohort(X, y, bs.Cox())
    grouped, notes = censoring_for_scoring(cohort, X.columns, {"status": horizon})
    outcome = grouped.outcomes["status"]
    weights = described_weights(outcome)
    assert weights.mean() == pytest.approx(share, abs=0.05)
    assert ("ends before the horizon" in notes[-1]) == (share < 1)

    def measures(risks):
        return [risks.observed, risks.brier, risks.auc()]

    truth = measures(Risks(risk, weights * (time <= horizon), weights * (time > horizon)))
    assert_allclose(measures(Risks.by_horizon(outcome, risk, horizon)), truth, atol=0.01)
    folds = np.arange(len(X)).reshape(-1, 100)
    observed = [Risks.by_horizon(outcome.take(f), risk[f], horizon).observed for f in folds]
    assert np.mean(observed) == pytest.approx(truth[0], abs=0.015)
    plain = Risks.by_horizon(cohort.outcomes["status"], risk, horizon)
    assert plain.observed < np.mean(time <= horizon) - 0.02


@given(st.integers(0, 10_000), st.integers(2, 80), st.integers(1, 6))
def test_weights_keep_every_row_s_mass_however_small_the_groups(seed, rows, groups):
    random = np.random.default_rng(seed)
    codes = random.integers(groups, size=rows)
    time = random.integers(1, 4 + 2 * codes).astype(float)
    codes[0], time[0] = groups - 1, 20
    outcome = Outcome.of(random.integers(3, size=rows), time=time, censoring=codes)
    assert censoring_weights(outcome, 4.5)[0].sum() == pytest.approx(rows)


def test_a_correct_model_is_calibrated_in_validation():
    X, y, _, _ = one_cause("era", 1, 3000)

    def compared(censoring):
        options = {"family": bs.Cox(censoring=censoring), "horizon": 1.8, "importance": False}
        results = bs.compare(["full"], X, y, [bs.RepeatedCV(5, 1)], random_state=0, **options)
        table = results.summary().query("metric == 'observed_expected'")
        return table["estimate"].item(), any("depends on 'era'" in n for n in results.notes)

    assert compared("auto") == (pytest.approx(1, abs=0.02), True)
    assert compared("independent") == (pytest.approx(0.93, abs=0.03), False)


def test_an_unknown_option_is_refused():
    with pytest.raises(bs.DataError, match="Did you mean 'independent'"):
        bs.FineGray(censoring="independant")
