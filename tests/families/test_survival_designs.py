"""Survival fits with times off by round-off, repeated patients and sampling weights."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

import bayesel as bs
from bayesel.families.survival import tied
from bayesel.fitting.newton import maximise
from bayesel.metrics.risks import Risks

R = support.expected("survival_designs")
TABLE = pd.DataFrame(R["data"])
X, COMPETING = TABLE[["a", "era"]], TABLE[["time", "status"]]
ONE_CAUSE = COMPETING.replace({"status": {2: 0}})
AGES = TABLE["exit"] - TABLE["entry"]

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
both_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])


def assert_matches(model, truth, se_factor=1.0):
    assert_allclose(model.coef_, truth["coefficient"], atol=1e-7)
    assert_allclose(model.summary()["se"], se_factor * np.array(truth["se"]), rtol=1e-6)


@both_ties
def test_a_difference_of_ages_is_tied_as_by_coxph(ties):
    assert AGES.nunique() > TABLE["time"].nunique()
    model = bs.Full(family=bs.Cox(ties=ties)).fit(X, ONE_CAUSE.assign(time=AGES))
    assert_matches(model, R[ties]["ages"])


@pytest.mark.parametrize(("family", "y"), [(bs.Cox(), ONE_CAUSE), (bs.FineGray(), COMPETING)])
@pytest.mark.parametrize("noisy", [AGES, TABLE["time"] + 1e-13, TABLE["time"] - 1e-13])
def test_round_off_changes_no_risk_and_no_metric(family, y, noisy):
    times, results = np.unique(y["time"][y["status"] == 1]).tolist(), []
    for labels in (y, y.assign(time=noisy)):
        risks = bs.Full(family=family).fit(X, labels).predict_risk(X, [*times, y["time"].max()])
        outcome = family.read(labels, X)
        briers = [Risks.by_horizon(outcome, risks[:, 0], time).brier for time in times]
        results.append(np.append(risks, briers))
    assert_allclose(*results, atol=1e-10)


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 50)), min_size=1, max_size=60))
def test_tying_recovers_the_order_of_the_true_times(pairs):
    entry, tenths = np.array(pairs).T
    times = tied((entry + tenths) / 10 - entry / 10)
    assert_allclose(times, tenths / 10, atol=1e-12)
    assert_array_equal(*(np.unique(t, return_inverse=True)[1] for t in (times, tenths)))


def test_a_time_below_zero_by_round_off_is_zero():
    y = pd.DataFrame({"time": [0.3 - (0.1 + 0.2), 0, 1], "status": 1})
    assert bs.Cox().read(y, y).time.tolist() == [0, 0, 1]


@both_ties
def test_repeated_patients_match_r(ties):
    model = bs.Full(family=bs.Cox(ties=ties))
    assert_matches(model.fit(X, ONE_CAUSE, groups=TABLE["patient"]), R[ties]["vcovCL"])
    assert_matches(model, R[ties]["cluster"], np.sqrt(60 / 59))
    model.fit(X, ONE_CAUSE, groups=TABLE["patient"], sample_weight=TABLE["w"])
    assert_matches(model, R[ties]["svycoxph"])


@pytest.mark.parametrize("wolbers", [False, True])
def test_copying_each_patient_s_row_adds_no_precision(wolbers):
    model, rows = bs.Full(family=bs.FineGray(wolbers=wolbers)), np.arange(len(X))

    def limits(copies):
        many = rows.repeat(copies)
        model.fit(X.iloc[many], COMPETING.iloc[many], groups=many)
        return np.append(model.summary()["se"], model.predict_interval(X[:3], time=1))

    assert_allclose(limits(2), limits(5), rtol=1e-6)


def test_a_risk_s_error_matches_the_infinitesimal_jackknife_over_patients():
    family, patient = bs.Cox(ties="breslow"), TABLE["patient"].to_numpy()
    outcome, matrix = family.read(ONE_CAUSE, X), X.to_numpy(float)

    def log_hazards(weights):
        likelihood = family.likelihood(outcome.weighted(weights)).on(matrix)
        theta = maximise(likelihood, likelihood.start(), tolerance=1e-18).theta
        return family.link(
            likelihood.family.mean(likelihood.eta(theta), likelihood.base(theta), 0, 1)
        )

    weights = TABLE["w"].to_numpy()
    moved = np.vstack([log_hazards(weights * (1 + 1e-4 * (patient == p))) for p in range(1, 61)])
    truth = np.linalg.norm(moved - log_hazards(weights), axis=0) / 1e-4 * np.sqrt(60 / 59)
    model = bs.Full(family=family).fit(X, ONE_CAUSE, groups=patient, sample_weight=weights)
    limits = family.link(model.predict_interval(X, time=1))
    # The baseline's share is widened by sqrt(59 / 57), as only 60 patients inform it.
    assert_allclose((limits["upper"] - limits["lower"]) / (2 * 1.96), truth, rtol=0.02)


def repeated_patients(random, rate=0.4):
    """Six alike rows for each of 100 patients, with proportional hazards over all patients."""
    patient = np.arange(100).repeat(6)
    a = random.normal(size=100)[patient]
    level = ndtr(0.85 * random.normal(size=100)[patient] + 0.2775**0.5 * random.normal(size=600))
    return a, -np.log(level) / rate / np.exp(a / 2), rate, {"groups": patient}


def case_cohort(random, rate=0.012):
    """Everyone with an event by time 3, and one in twenty of the others."""
    a = random.normal(size=6000)
    time = random.exponential(size=len(a)) / rate / np.exp(a / 2)
    kept = (time < 3) | (random.random(len(a)) < 0.05)
    return a[kept], time[kept], rate, {"sample_weight": np.where(time[kept] < 3, 1, 20)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "family"), [(repeated_patients, bs.FineGray()), (case_cohort, bs.Cox())]
)
def test_intervals_of_ratios_and_risks_cover_the_truth(design, family):
    new, covered = pd.DataFrame({"a": [-1.0, 0, 1]}), []
    for seed in range(400):
        random = np.random.default_rng(seed)
        a, time, rate, options = design(random)
        other = 2 if isinstance(family, bs.FineGray) else 0
        y = pd.DataFrame({"time": np.minimum(time, 3), "status": np.where(time < 3, 1, other)})
        if other:
            y["time"] = np.where(time < 3, time, random.uniform(0, 3, len(a)))
        model = bs.Full(family=family).fit(pd.DataFrame({"a": a}), y, **options)
        limits = pd.concat([model.summary(), model.predict_interval(new, time=1.5)])
        truth = np.append(np.exp(0.5), -np.expm1(-1.5 * rate * np.exp(new["a"] / 2)))
        covered.append((limits["lower"] < truth) & (truth < limits["upper"]))
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 400))
