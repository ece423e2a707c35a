"""Simulated outcomes, and the interval for a new one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesel as bs
from bayesel.cli import main
from bayesel.design.groups import GroupDraws, Grouping, Varying
from bayesel.fitting.model import LinearModel
from bayesel.fitting.simulation import new_outcome_limits, simulate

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


def beyond(model, X, y, level):
    found = model.predict_interval(X, level, new_outcome=True)
    return np.array([(y < found["new_lower"]).mean(), (y > found["new_upper"]).mean()])


@pytest.mark.parametrize("variance", [lambda mean: mean + mean**2 / 2, lambda mean: 6 * mean])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(1500) // 3}])
def test_overdispersed_counts_have_their_own_quantiles(variance, options, tmp_path):
    def law(X):
        mean = np.exp(3 + X["a"]).to_numpy()
        return stats.nbinom(mean**2 / (variance(mean) - mean), mean / variance(mean))

    X, new = cohort("gaussian", 1500, 0)[0], pd.DataFrame({"a": [-1.0, 0, 1.5], "b": 0.0})
    model = bs.Full(family="poisson").fit(X, law(X).rvs(random_state=1), **options)
    model.save(tmp_path / "m.bayesel")
    model = bs.load(tmp_path / "m.bayesel")
    found = model.predict_interval(new, 0.9, new_outcome=True)[["new_lower", "new_upper"]]
    assert_allclose(found.T, law(new).ppf([[0.05], [0.95]]), rtol=0.1, atol=1)
    assert_allclose(model.simulate(new, 5000, random_state=1).std(axis=0), law(new).std(), 0.1)


def test_counts_that_are_poisson_stay_so():
    X, y = cohort("poisson", 300, 0)
    assert bs.Full(family="poisson").fit(X, y).model_of().overdispersion == (0, 0)
    new = bs.Full(family="negative_binomial").fit(X, y).simulate(X[:1], 4000, random_state=1)
    assert new.var() == pytest.approx(new.mean(), rel=0.25)


@pytest.mark.slow
def test_a_submodels_counts_vary_by_what_it_drops():
    X, y = cohort("poisson", 1000, 0)
    eta = np.tile(np.log(30) + 1 + 0.8 * X["a"] - 0.4 * X["b"], (20, 1))
    model = bs.Reference.from_draws(X, y, eta, "poisson").project(["a"])
    assert beyond(model, *cohort("poisson", 500, 1), 0.8).sum() == pytest.approx(0.2, abs=0.05)


def test_overdispersed_events_among_trials():
    X, law = cohort("gaussian", 600, 0)[0], stats.betabinom(40, 2, 4)
    y = pd.DataFrame({"events": law.rvs(600, random_state=1), "n": 40})
    model = bs.Full(family=bs.Binomial(trials="n")).fit(X, y)
    new = model.simulate(X[:5].assign(n=40), random_state=1)
    assert new.std() == pytest.approx(law.std(), rel=0.08)
    with pytest.raises(bs.DataError, match="trials must be"):
        model.simulate(X[:5].assign(n=2.5))


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "negative_binomial"])
def test_gaps_in_training_are_not_noise(family):
    def with_strong_term(rows, seed):
        X = cohort("gaussian", rows, seed)[0]
        slope = 2.5 if family == "gaussian" else 0.9
        return X, OUTCOMES[family](np.random.default_rng(seed + 9), slope * X["a"].to_numpy())

    (X, y), (new, truth) = with_strong_term(2000, 0), with_strong_term(500, 1)
    model = bs.Full(family=family).fit(X.assign(a=X["a"].mask(X.index < 800)), y)
    for rows in (new, new.assign(a=np.nan)):
        assert_allclose(beyond(model, rows, truth, 0.7), 0.15, atol=0.055)


@pytest.mark.parametrize("draws", [1, 400])
def test_limits_are_right_when_the_noise_is_the_least_of_the_doubt(draws):
    X = cohort("gaussian", 1000, 0)[0]
    y = X["a"] + np.random.default_rng(1).normal(0, 0.01, 1000)
    reference = bs.Reference.from_draws(X, y, np.tile(X["a"], (400, 1)), sigma=0.01)
    model = reference.project(["a"], draws=draws)
    for level in (0.5, 0.8, 0.95):
        found = model.predict_interval(X[:1].assign(a=np.nan), level, new_outcome=True)
        truth = stats.norm.interval(level, X["a"].mean(), X["a"].std())
        assert_allclose(found[["new_lower", "new_upper"]].iloc[0], truth, atol=0.08)


@pytest.mark.filterwarnings("ignore:No estimate")
def test_a_level_without_events_is_simulated_at_its_predicted_risk():
    X = pd.DataFrame({"ward": ["large"] * 190 + ["small"] * 10})
    model = bs.Full().fit(X, (np.arange(200) % 3 == 0) & (X["ward"] == "large"))
    new = model.simulate(X[-1:], random_state=1)
    assert new.mean() == pytest.approx(model.predict_risk(X[-1:]).item(), abs=0.02)


def test_each_new_group_has_an_effect_of_its_own():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=60), "site": list("uvw") * 20})
    fitted = bs.Full(formula="a").fit(X, X["a"] + random.normal(size=60)).model_of()
    varying = Varying("1|site", "(1|site)", Grouping.learn(["site"], X))
    model = LinearModel(
        fitted.family,
        replace(fitted.encoder, varying=(varying,)),
        base=np.tile([0.0, 1.0], (4000, 1)),
        slopes=np.ones((4000, 1, 1)),
        groups=(GroupDraws.of("1|site", np.zeros((4000, 3)), np.full(4000, 2.0)),),
    )
    new = pd.DataFrame({"a": 0.0, "site": ["u", "x", "x", "y", None, None]})
    truth = np.diag([1.0, 5, 5, 5, 5, 5])
    truth[1, 2] = truth[2, 1] = 4
    assert_allclose(np.cov(simulate(model, new, None, random).T), truth, atol=0.35)
    limits = new_outcome_limits(model, new[:2], 0.95)
    assert_allclose(limits[:, 1], 1.96 * np.sqrt([1, 5]), rtol=0.04)


@pytest.mark.parametrize(("family", "given"), [("gaussian", {}), ("t", {"nu": 5})])
@pytest.mark.slow
def test_a_latent_submodels_limits_allow_for_what_it_drops(family, given):
    def sample(rows, seed):
        X, random = cohort("gaussian", rows, seed)[0], np.random.default_rng(seed + 9)
        eta = 500 + 30 * X["a"] + 20 * X["b"]
        return X, eta + 10 * random.standard_t(given.get("nu", 1000), rows), np.tile(eta, (20, 1))

    reference = bs.Reference.from_draws(*sample(1500, 0), family, sigma=10, latent=True, **given)
    X, y, _ = sample(500, 1)
    for terms in (["a"], ["a", "b"]):
        model = reference.project(terms)
        assert beyond(model, X, y, 0.8).sum() == pytest.approx(0.2, abs=0.055)
        spread = (model.simulate(X, random_state=1) - model.predict(X)).std()
        assert spread == pytest.approx((y - model.predict(X)).std(), rel=0.12)


@pytest.mark.slow
def test_what_is_dropped_is_measured_beside_a_sharp_noise():
    X = cohort("gaussian", 800, 0)[0]
    eta = X["a"] + X["b"]
    y = eta + 0.03 * np.random.default_rng(1).standard_t(5, 800)
    reference = bs.Reference.from_draws(X, y, np.tile(eta, (20, 1)), "t", sigma=0.03, nu=5)
    assert reference.project(["a"]).model_of().overdispersion[0] == pytest.approx(1, rel=0.15)


@pytest.mark.slow
def test_an_inverse_link_keeps_its_new_outcomes_near_the_real_ones():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(800, 2)), columns=["a", "b"])
    eta = 0.2 + X["a"] + X["b"]
    y = random.gamma(20, 1 / (20 * eta))
    given = {"link": "inverse", "alpha": 20}
    model = bs.Reference.from_draws(X, y, np.tile(eta, (20, 1)), "gamma", **given).project(["a"])
    assert model.simulate(X, random_state=1).max() < 3 * y.max()
    assert beyond(model, X, y, 0.9).sum() == pytest.approx(0.1, abs=0.04)


def test_each_draws_prediction():
    X, y = cohort("poisson", 50, 0)
    eta = np.log(80) + np.outer(np.linspace(0.7, 0.9, 20), X["a"])
    model = bs.Reference.from_draws(X, y, eta, "poisson").project(["a"])
    assert_allclose(model.predict_draws(X), np.exp(eta), rtol=1e-4)
