"""What must hold of Cox and Fine-Gray fits on any data, and the input that they refuse."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesel as bs
from bayesel.fitting.newton import maximise

FAMILIES = [bs.Cox(), bs.Cox(ties="breslow"), bs.FineGray(), bs.FineGray(wolbers=True)]
families, seeds = st.sampled_from(FAMILIES), st.integers(0, 10_000)


def tied_problem(family, seed=0, rows=80):
    """Times are coarse and some are 0, so that every kind of status ties with every other."""
    X, eta = support.planted(rows, noise=0, seed=seed)
    y = support.survival_outcome(eta / 2, seed, competing=isinstance(family, bs.FineGray))
    return X[["a", "b"]], y.assign(time=np.floor(8 * y["time"]))


def results(family, X, y, **options):
    model = bs.Full(family=family).fit(X, y, **options)
    new = pd.DataFrame({"a": [0.0, 1], "b": [0.5, -1]})
    tables = model.summary()[["coefficient", "se"]], model.predict_interval(new, time=6)
    return np.hstack(tables)


@given(families, seeds)
def test_derivatives_match_finite_differences(family, seed):
    X, y = tied_problem(family, seed)
    random = np.random.default_rng(seed)
    weights = random.integers(1, 4, len(X)) / random.choice([1, 3])
    likelihood = family.likelihood(family.read(y, X).weighted(weights)).on(X.to_numpy())
    theta, steps = random.normal(size=(1, 2)), 1e-5 * np.eye(2)
    above, below = likelihood.score(theta + steps), likelihood.score(theta - steps)
    assert_allclose(likelihood.score(theta)[1][0], (above[0] - below[0]) / 2e-5, atol=1e-6)
    assert_allclose(likelihood.information(theta)[0], (below[1] - above[1]) / 2e-5, atol=1e-6)
    moved = (likelihood.base(theta + steps) - likelihood.base(theta - steps)) / 2e-5
    assert_allclose(likelihood.base_jacobian(theta), moved.T, atol=1e-6)


@given(families, seeds)
def test_weights_equal_repeated_rows_in_any_order(family, seed):
    X, y = tied_problem(family, seed)
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, len(X))
    rows = random.permutation(np.repeat(np.arange(len(X)), counts))
    repeated = (table.iloc[rows].reset_index(drop=True) for table in (X, y))
    assert_allclose(results(family, X, y, counts=counts), results(family, *repeated), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_origin_change_no_risk(family):
    X, y = tied_problem(family)
    plain = bs.Full(family=family).fit(X, y).predict_risk(X, 5)
    moved = X.assign(a=1000 * X["a"], b=X["b"] + 5000)
    model = bs.Full(family=family).fit(moved, y.assign(time=y["time"] ** 2))
    assert_allclose(model.predict_risk(moved, 25), plain, atol=1e-7)


def test_fine_gray_errors_under_survey_weights_match_the_infinitesimal_jackknife():
    X, eta = support.planted(150, noise=0)
    X, y = X[["a", "b"]], support.survival_outcome(eta, competing=True)
    family, weights = bs.FineGray(), np.random.default_rng(0).uniform(0.2, 3, len(X))

    def slopes(weights):
        likelihood = family.likelihood(family.read(y, X).weighted(weights)).on(X.to_numpy())
        return maximise(likelihood, likelihood.start(), tolerance=1e-18).theta[0]

    moves = [slopes(row) for row in weights * (1 + 1e-4 * np.eye(len(X)))] - slopes(weights)
    errors = bs.Full(family=family).fit(X, y, sample_weight=weights).summary()["se"]
    # Fine and Gray take the influence on G from its Nelson-Aalen approximation.
    assert_allclose(errors, np.linalg.norm(moves, axis=0) / 1e-4, rtol=1e-3)


def test_durations_are_read_in_days():
    X, y = tied_problem(bs.Cox())
    durations = y.assign(time=pd.to_timedelta(y["time"], "D"))
    assert_allclose(results(bs.Cox(), X, durations), results(bs.Cox(), X, y))


@pytest.mark.filterwarnings("ignore:Column 'constant'")
@settings(max_examples=10)
@given(seeds)
def test_fine_gray_without_covariates_or_ties_is_near_aalen_johansen(seed):
    y = support.survival_outcome(np.zeros(2000), seed, competing=True).sort_values("time")
    at_risk = np.arange(len(y), 0, -1)
    event_free = np.cumprod(np.append(1, 1 - (y["status"] > 0) / at_risk))[:-1]
    incidence = (event_free * (y["status"] == 1) / at_risk)[y["time"] <= 1].sum()
    X = pd.DataFrame({"constant": np.ones(len(y))}, index=y.index)
    risk = bs.Full(family=bs.FineGray()).fit(X, y).predict_risk(X.head(1), 1)
    assert risk[0] == pytest.approx(incidence, abs=3e-4)  # exp(-sum) against a product


def test_fine_gray_reduces_to_cox():
    X, y = tied_problem(bs.FineGray())
    uncensored, one_cause = y.replace({"status": {0: 2}}), y.replace({"status": {2: 0}})
    for labels, twin in [(uncensored, FAMILIES[3]), (one_cause, FAMILIES[1])]:
        fits = [bs.Full(family=family).fit(X, labels) for family in (bs.FineGray(), twin)]
        assert_allclose(*(fit.predict_risk(X, 5) for fit in fits), atol=1e-8)


@pytest.mark.parametrize("method", [bs.Full, bs.Lasso])
@pytest.mark.parametrize("competing", [False, True])
def test_planted_risks_are_recovered(method, competing):
    X, eta = support.planted(3000, noise=1)
    y = support.survival_outcome(eta, competing=competing)
    model = method(family=bs.FineGray() if competing else bs.Cox())
    if method is bs.Lasso:
        model.set_params(random_state=0)
    risk = model.fit(X, y).predict_risk(X, 1)
    assert np.abs(risk - support.true_risk(eta, 1, competing)).mean() < 0.02


@pytest.mark.slow
def test_fine_gray_intervals_cover_the_true_incidence():
    new, covered = pd.DataFrame({"a": [-1.0, 0, 1]}), []
    truth = support.true_risk(0.7 * new["a"], 1, competing=True)
    for seed in range(600):
        X = support.planted(400, seed=seed)[0][["a"]]
        y = support.survival_outcome(0.7 * X["a"].to_numpy(), seed, competing=True)
        limits = bs.Full(family=bs.FineGray()).fit(X, y).predict_interval(new, time=1)
        covered.append(truth.between(limits["lower"], limits["upper"]))
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 600))


@pytest.mark.parametrize(
    ("family", "codes"),
    [
        (bs.Cox(), [False, True]),
        (bs.Cox(), ["alive", "dead"]),
        (bs.Cox(event=2), [1, 2]),
        (bs.FineGray(), ["0", "1", "2"]),
        (bs.FineGray(event=2), [0, 2, 1]),
        (bs.FineGray(event=99, censored=-1), [-1, 99, 0]),
        (bs.FineGray(event="relapse", censored="well"), ["Well", "relapse", "died"]),
    ],
)
def test_status_codings_agree(family, codes):
    X, y = tied_problem(family)
    recoded = y.assign(status=y["status"].map(dict(enumerate(codes))))
    assert_allclose(results(family, X, recoded), results(type(family)(), X, y))


def first_is(value):
    return lambda column: column.astype(float).mask(column.index == 0, value)


@pytest.mark.parametrize(
    ("family", "column", "change", "message"),
    [
        (bs.Cox(), "status", first_is(2), "two values.*FineGray"),
        (bs.Cox(), "status", lambda status: status + 1, "Which value"),
        (bs.Cox(event=3), "status", lambda status: status, "but no 3"),
        (bs.Cox(), "status", lambda status: 0 * status, "0 events"),
        (bs.Cox(), "time", first_is(-1), "row 0.*negative"),
        (bs.Cox(), "time", first_is(np.inf), "row 0"),
        (bs.Cox(), "time", lambda time: 0 * time, "no follow-up"),
        (bs.Cox(), "time", lambda time: pd.to_datetime(time, unit="D"), "holds dates"),
        (bs.Cox("status", "status"), "time", lambda time: time, "two columns"),
        (bs.Cox("tme"), "time", lambda time: time, "Did you mean 'time'"),
        (bs.FineGray(), "time", first_is(-1), "row 0.*negative"),
        *((bs.FineGray(), "status", first_is(code), "row 0.*whole") for code in (-1, 0.5, 9, 99)),
        (bs.FineGray(), "status", lambda status: status + 1, "no 0 for censored"),
        (bs.FineGray(event=3), "status", lambda status: status, "0 events"),
    ],
)
def test_bad_outcomes_are_refused(family, column, change, message):
    X, y = tied_problem(family)
    with pytest.raises(bs.DataError, match=message):
        bs.Full(family=family).fit(X, y.assign(**{column: change(y[column])}))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("horizon", [0.5, 1000, np.nan])
def test_a_horizon_outside_follow_up_is_refused(family, horizon):
    X, y = tied_problem(family)
    model = bs.Full(family=family).fit(X, y.assign(time=y["time"] + 1))
    with pytest.raises(bs.DataError, match=f"first event at . to {y['time'].max() + 1:g}"):
        model.predict_risk(X, horizon)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_level_without_events_has_no_estimate(family):
    X, y = tied_problem(family)
    X["spared"] = 1.0 * ((y["status"] == 0) & (X["b"] > 0))
    with pytest.warns(bs.BayeselWarning, match="'spared'.*separation"):
        model = bs.Full(family=family).fit(X, y)
    assert model.coef_.isna().tolist() == [False, False, True]
