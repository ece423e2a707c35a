"""Cox models with delayed entry and strata, against R and against planted truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.families import Outcome
from bayesel.families.event_times import EventTimes
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.lasso import lasso_path
from bayesel.fitting.newton import maximise
from bayesel.fitting.proportional_hazards import HazardCheck
from bayesel.metrics.risks import Risks

R = support.expected("cox_cohorts")
TABLE = pd.DataFrame(R["data"])
TABLE["stage"] = pd.Categorical(TABLE["stage"], ["I", "II", "III"])
Y = TABLE[["start", "time", "status"]]
DESIGNS = {"plain": {}, "entry": {"entry": "start"}, "strata": {"strata": "centre"}}
DESIGNS["both"] = DESIGNS["entry"] | DESIGNS["strata"]
X = TABLE[["a", "b", "stage", "centre"]]
BOTH = bs.Cox(**DESIGNS["both"])

each_design = pytest.mark.parametrize("design", DESIGNS)
both_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])


def full(design, ties):
    return bs.Full(family=bs.Cox(ties=ties, **DESIGNS[design]), formula="a + b + stage")


@each_design
@both_ties
def test_fits_risks_and_concordance_equal_r(design, ties):
    model, truth = full(design, ties).fit(X, Y), R[ties][design]
    assert_allclose(model.coef_, truth["coefficient"], atol=1e-7)
    assert_allclose(model.summary()["se"], truth["se"], rtol=1e-6)
    assert model.model_of().log_likelihood == pytest.approx(truth["loglik"], abs=1e-7)
    assert_allclose(model.predict_risk(X[:8], R["times"]), truth["risk"], atol=1e-7)
    assert model.score(X, Y) == pytest.approx(truth["concordance"], abs=1e-10)


@each_design
def test_intervals_of_risks_equal_survfit(design):
    model, truth = full(design, "breslow").fit(X, Y), R["breslow"][design]
    for index, time in enumerate(R["times"]):
        found = model.predict_interval(X[:8], time=time)
        for limit in ("lower", "upper"):
            assert_allclose(found[limit], np.array(truth[limit])[:, index], atol=1e-6)


@each_design
@both_ties
def test_the_check_of_proportional_hazards_equals_cox_zph(design, ties):
    model = full(design, ties).fit(X, Y)
    cohort = read_cohort(X, Y, model.family)
    found = HazardCheck(model.model_of(), cohort.table, cohort.outcomes["status"]).tests()
    assert found.index.tolist() == ["a", "b", "stage", "GLOBAL"]
    assert_allclose(found, R[ties][design]["zph"], rtol=1e-5)


@each_design
@both_ties
def test_weighted_repeated_patients_equal_coxph(design, ties):
    model = full(design, ties).fit(X, Y, groups=TABLE["patient"], sample_weight=TABLE["w"])
    truth, patients = R[ties][design]["robust"], TABLE["patient"].nunique()
    assert_allclose(model.coef_, truth["coefficient"], atol=1e-7)
    corrected = np.array(truth["se"]) * np.sqrt(patients / (patients - 1))
    assert_allclose(model.summary()["se"], corrected, rtol=1e-6)


def test_the_lasso_equals_glmnet():
    cohort = read_cohort(X, Y, replace(BOTH, ties="breslow"))
    design, lambdas = learn_design(cohort.table, DesignOptions()), np.array(R["lasso"]["lambda"])
    path = lasso_path(design, cohort.families["status"], cohort.outcomes["status"], lambdas=lambdas)
    assert_allclose(path.theta / design.scale, R["lasso"]["coefficient"], atol=1e-4)


def test_weights_at_a_horizon_give_the_kaplan_meier_risk():
    outcome = bs.Cox(entry="start").read(Y, X)
    found = [Risks.by_horizon(outcome, outcome.y, time).observed for time in R["times"]]
    assert_allclose(found, R["kaplan_meier"]["risk"], atol=1e-10)


@settings(deadline=None, max_examples=60)
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (20, 9, 2, 1, 200)]), min_size=1))
def test_sums_over_windows_keep_their_digits_however_unequal_the_risks(rows):
    entry, length, stratum, died, log_risk = np.array(rows).T
    time, risk = entry + length + 1.0, np.exp(log_risk)
    outcome = Outcome.of(died, time=time, entry=1.0 * entry, stratum=stratum)
    events = EventTimes.of(outcome)
    at, own = events.times[:, None], events.strata[:, None]
    at_risk, windows = (entry < at) & (at <= time) & (stratum == own), events.windows(outcome)
    totals = windows.over_rows(np.ones((len(time), 1)), risk)
    assert_allclose(totals[:, 0], at_risk @ risk, rtol=1e-12)
    assert_allclose(windows.over_times(1 / totals), at_risk.T @ (1 / totals), rtol=1e-12)


def test_splitting_follow_up_into_episodes_changes_neither_likelihood():
    middle = (TABLE["start"] + TABLE["time"]) / 2
    halves = [TABLE.assign(time=middle, status=0), TABLE.assign(start=middle)]
    fits = []
    for table in (TABLE, pd.concat(halves, ignore_index=True)):
        family = BOTH.with_inputs(table)
        outcome, matrix = family.read(table, table), table[["a", "b"]].to_numpy(float)
        both = [family.likelihood(outcome).on(matrix), family.pointwise(outcome).on(matrix)]
        fits.append(np.concatenate([maximise(one, one.start()).theta[0] for one in both]))
    assert_allclose(*fits, atol=1e-6)
    assert_allclose(fits[0][-2:], fits[0][:2], atol=0.02)  # the pieces are nearly Cox's fit


def test_entry_and_strata_may_stand_in_either_table():
    moved = bs.Full(family=BOTH).fit(
        TABLE[["a", "b", "stage", "start"]], TABLE[["time", "status", "centre"]]
    )
    assert_allclose(moved.coef_, R["efron"]["both"]["coefficient"], atol=1e-7)


def test_a_row_that_leaves_as_it_enters_is_left_out_as_by_coxph():
    table = pd.concat([TABLE, TABLE[:3].assign(start=2.0, time=2.0)], ignore_index=True)
    model = bs.Full(family=BOTH).fit(table[list(X)], table[list(Y)])
    assert_allclose(model.coef_, R["efron"]["both"]["coefficient"], atol=1e-7)
    assert any("3 rows with no time at risk" in note for note in model.notes_)


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (bs.Cox(entry="strat"), {}, "entry: 'strat' is not known. Did you mean 'start'"),
        (bs.Cox(strata="center"), {}, "strata: 'center' is not known. Did you mean 'centre'"),
        (bs.Cox(strata="a"), {}, "too many for each to have a baseline"),
        (BOTH, {"start": TABLE["time"] + 1}, "entry comes after 'time'"),
        (BOTH, {"start": -1}, "a time cannot be negative"),
        (BOTH, {"centre": TABLE["centre"].mask(TABLE.index == 5)}, "row 5: the stratum is missing"),
    ],
)
def test_bad_designs_are_refused(family, changes, message):
    table = TABLE.assign(**changes)
    with pytest.raises(bs.DataError, match=message):
        bs.Full(family=family).fit(table[list(X)], table[list(Y)])


def test_a_saved_model_predicts_by_stratum_and_refuses_a_new_one(tmp_path):
    bs.Full(family=BOTH).fit(X, Y).save(tmp_path / "model.bayesel")
    model = bs.load(tmp_path / "model.bayesel")
    assert_allclose(model.predict_risk(X[:8], R["times"]), R["efron"]["both"]["risk"], atol=1e-7)
    new = X[:2].assign(centre=["North ", "nroth"])
    assert (model.review(new)["refused"] != "").tolist() == [False, True]
    with pytest.raises(bs.DataError, match="'nroth' is a stratum that was never seen"):
        model.predict_risk(new, 1)


def test_simulated_times_follow_the_risks_of_their_stratum():
    model = bs.Full(family=BOTH).fit(X, Y).model_of()
    rows, draws = TABLE[:8], 4000
    outcome, base = model.family.read(rows, rows), model.base.repeat(draws, axis=0)
    eta = np.tile(model.linear_predictor(rows)[:, None], (draws, 1, 1))
    times = model.family.simulate(eta, base, outcome, np.random.default_rng(0))
    before = np.array([model.predict(rows, time)[i] for i, time in enumerate(rows["start"])])
    assert (times > outcome.entry).all()
    truth = 1 - (1 - np.array(R["efron"]["both"]["risk"])[:, 2]) / (1 - before)
    assert_allclose((times <= 4).mean(axis=0), truth, atol=0.025)
