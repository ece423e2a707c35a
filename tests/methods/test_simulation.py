"""Simulated outcomes, and the interval for a new one."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesel as bs
from bayesel.cli import main

OUTCOMES = {
    "gaussian": lambda random, eta: eta + random.normal(size=len(eta)),
    "gamma": lambda random, eta: random.gamma(2, np.exp(eta) / 2),
    "poisson": lambda random, eta: random.poisson(30 * np.exp(eta)),
    "negative_binomial": lambda random, eta: random.negative_binomial(
        3, 3 / (3 + 60 * np.exp(eta))
    ),
}


def cohort(family, rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    return X, OUTCOMES[family](random, (1 + 0.8 * X["a"] - 0.4 * X["b"]).to_numpy())


def test_least_squares_has_the_textbook_prediction_interval():
    (X, y), new = cohort("gaussian", 15, 0), cohort("gaussian", 6, 1)[0]
    model = bs.Full().fit(X, y)
    Z, z = (np.column_stack([np.ones(len(table)), table]) for table in (X, new))
    estimate, (squares,) = np.linalg.lstsq(Z, y)[:2]
    spread = np.sqrt(squares / 12 * (1 + np.diag(z @ np.linalg.inv(Z.T @ Z) @ z.T)))
    truth = (z @ estimate)[:, None] + np.outer(spread, stats.t.ppf([0.05, 0.95], 12))
    found = model.predict_interval(new, 0.9, new_outcome=True)
    assert_allclose(found[["new_lower", "new_upper"]], truth, atol=1e-3)
    standard = (model.simulate(new, 20_000, random_state=1) - z @ estimate) / spread
    assert stats.kstest(standard[:, 0], stats.t(12).cdf).pvalue > 0.01


@pytest.mark.parametrize("family", OUTCOMES)
def test_the_interval_covers_new_outcomes(family):
    model, (X, y) = bs.Full(family=family).fit(*cohort(family, 2000, 0)), cohort(family, 600, 1)
    found = model.predict_interval(X, 0.8, new_outcome=True)
    for beyond in (y < found["new_lower"], y > found["new_upper"]):
        assert beyond.mean() == pytest.approx(0.1, abs=3 * np.sqrt(0.1 * 0.9 / 600))


def test_an_unknown_input_widens_it():
    model, X = bs.Full().fit(*cohort("gaussian", 2000, 0)), cohort("gaussian", 100, 1)[0]
    found = model.predict_interval(X.assign(a=np.nan), new_outcome=True)
    assert_allclose(found["new_upper"] - found["new_lower"], 3.92 * np.hypot(1, 0.8), rtol=0.05)
    new = model.simulate(X[:1].assign(a=np.nan), 4000, random_state=1)
    assert new.std() == pytest.approx(np.hypot(1, 0.8), rel=0.06)


def test_a_hurdles_interval_begins_at_zero():
    random, X = np.random.default_rng(0), cohort("gamma", 100, 0)[0]
    cost = random.gamma(2, np.exp(X["a"]) / 2) * (random.random(100) < 0.7)
    eta = np.tile(X["a"], (30, 1))
    model = bs.Reference.from_draws(X, cost, eta, "hurdle_gamma", alpha=2, psi=0.7).project(["a"])
    found = model.predict_interval(X, new_outcome=True)
    assert_array_equal(found["new_lower"], 0)
    assert_allclose(found["new_upper"], stats.gamma.isf(0.025 / 0.7, 2) * np.exp(X["a"]) / 2, 1e-3)


def test_classes_are_simulated_as_labels_and_have_no_interval():
    X, y = cohort("gaussian", 300, 0)
    model = bs.Full(family="multinomial").fit(X, np.array(["x", "y", "z"])[np.digitize(y, [0, 2])])
    new = model.simulate(X[:3], 4000, random_state=1)
    shares = (new[..., None] == model.classes_).mean(axis=0)
    assert_allclose(shares, model.predict_proba(X[:3]), atol=0.03)
    assert_array_equal(new, model.simulate(X[:3], 4000, random_state=1))
    with pytest.raises(bs.DataError, match="needs a number"):
        model.predict_interval(X, new_outcome=True)


def test_survival_times_have_the_predicted_risk():
    X, rate = cohort("gamma", 400, 0)
    time = np.random.default_rng(1).exponential(3 / rate)
    y = pd.DataFrame({"time": time.clip(max=2), "status": time < 2})
    model = bs.Full(family=bs.Cox()).fit(X, y)
    new = model.simulate(X[:3], 4000, random_state=1)
    assert_allclose((new <= 1).mean(axis=0), model.predict_risk(X[:3], 1), atol=0.03)
    assert np.isinf(new[new > 2]).all()


def test_the_command_line_gives_the_same_limits(tmp_path):
    X, y = cohort("gamma", 50, 0)
    model, files = (
        bs.Full(family="gamma").fit(X, y),
        [tmp_path / n for n in ("m.bayesel", "new.csv")],
    )
    model.save(files[0])
    X.to_csv(files[1], index=False)
    out = tmp_path / "out.csv"
    run = CliRunner().invoke(
        main, ["predict", *map(str, files), "--new-outcome", "--out", str(out)]
    )
    assert run.exit_code == 0, run.output
    limits = ["new_lower", "new_upper"]
    found = pd.read_csv(out)[limits]
    assert_allclose(found, model.predict_interval(X, new_outcome=True)[limits], rtol=1e-4)
