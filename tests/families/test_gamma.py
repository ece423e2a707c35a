"""The gamma family against R (tests/expected/gamma.R), mathematics and planted effects.

Like every family, it also meets the tests that run over `simulate.OUTCOMES`.
"""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.optimize import minimize
from simulate import OUTCOMES
from support import expected

import bayesel as bs
from bayesel.cli import main
from bayesel.families import Outcome
from bayesel.fitting.newton import maximise
from bayesel.report.equation import equation

R = expected("gamma")
DATA = pd.DataFrame(R["data"])
X, y = DATA[["a", "b", "noise"]], DATA["y"]


def test_the_fit_its_dispersion_and_its_t_tests_equal_glm_s():
    fit = bs.Full(family="gamma").fit(X, y)
    summary, model = fit.summary(), fit.model_of()
    assert_allclose([fit.intercept_, *fit.coef_], R["coef"], rtol=1e-6)
    assert_allclose(summary["se"], R["se"][1:], rtol=1e-6)
    assert_allclose(summary["p_value"], R["p"][1:], rtol=1e-5)
    assert_allclose(summary["estimate"], np.exp(R["coef"][1:]), rtol=1e-6)
    assert_allclose(model.coefficients["dispersion"], R["dispersion"], rtol=1e-6)
    assert_allclose(model.log_likelihood, R["log_likelihood"], rtol=1e-9)
    margins = np.outer(R["linear_se"], stats.t.ppf([0.025, 0.975], 116))
    limits = np.asarray(fit.predict_interval(X[:3]))[:, -2:]
    assert_allclose(limits, np.exp(np.array(R["linear"])[:, None] + margins), rtol=1e-6)


def test_groups_and_weights_give_the_errors_of_sandwich_and_survey():
    grouped = bs.Full(family="gamma").fit(X, y, groups=DATA["id"]).summary()
    assert_allclose(grouped["se"], R["clustered_se"][1:], rtol=1e-6)
    weighted = bs.Full(family="gamma").fit(X, y, sample_weight=DATA["w"]).summary()
    assert_allclose(weighted["coefficient"], R["weighted_coef"][1:], rtol=1e-6)
    assert_allclose(weighted["se"], R["weighted_se"][1:], rtol=1e-6)


def test_stepwise_keeps_what_step_keeps_and_tests_as_glm_does():
    assert bs.Stepwise(family="gamma", criterion="aic").fit(X, y).selected_ == R["by_aic"]
    for factor, is_kept in [(1.001, True), (0.999, False)]:
        rule = bs.Stepwise(family="gamma", direction="backward", stay=factor * R["p"][3])
        assert ("noise" in rule.fit(X, y).selected_) == is_kept


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_the_outcome_moves_only_the_intercept(unit):
    fit = bs.Full(family="gamma").fit(X, unit * y)
    assert_allclose([fit.intercept_ - np.log(unit), *fit.coef_], R["coef"], rtol=1e-6)
    assert_allclose(bs.Gamma().rounded(unit * y), unit * y, rtol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_and_very_skewed_sample_solves_its_equations(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(20, 3)), columns=list("abc"))
    values = np.exp(2 * table["a"]) * random.gamma(0.2, 5, 20)
    residuals = values / bs.Full(family="gamma").fit(table, values).predict(table) - 1
    assert_allclose(residuals @ table.assign(one=1), 0, atol=1e-4)


@pytest.mark.parametrize("dispersion", [0.01, 0.5, 2])
def test_a_projection_is_the_gamma_of_least_divergence(dispersion):
    linear, family = np.array([-0.4, 0.1, 0.6]), bs.Gamma()
    likelihood = family.pointwise(Outcome.of(np.ones(3))).on(np.empty((3, 0)))
    statistics = likelihood.statistics(linear[None, :, None], np.array([[0, dispersion]]))
    target = likelihood.toward(statistics)
    found = target.base(maximise(target, target.start()).theta)[0]

    logs = np.linspace(-60, 6, 6000)
    scales = np.exp(linear)[:, None] * dispersion
    mixture = stats.gamma.pdf(np.exp(logs), 1 / dispersion, scale=scales).mean(axis=0)

    def cross_entropy(point):
        own = stats.gamma.logpdf(np.exp(logs), np.exp(-point[1]), scale=np.exp(point.sum()))
        return -integrate.trapezoid(mixture * np.exp(logs) * own, logs)

    best = minimize(cross_entropy, [0, 0]).x
    assert_allclose([found[0], np.log(found[1])], best, atol=1e-3)


def test_a_study_finds_the_planted_terms_and_is_calibrated():
    table, values, family = OUTCOMES["gamma"](600, 2)
    study = bs.compare(
        ["stepwise"], table, values, bs.RepeatedCV(5, 1), family=family, random_state=0, n_jobs=1
    )
    found = study.summary().set_index("metric")["estimate"]
    assert {"a", "b", "g"} <= set(study.models["stepwise"].selected_)
    assert found["calibration_slope"] == pytest.approx(1, abs=0.06)
    assert found["calibration_intercept"] == pytest.approx(0, abs=0.15)


def test_the_printed_equation_gives_the_prediction():
    fit = bs.Full(family="gamma").fit(X, y)
    rule, *lines = equation("y", fit.model_of(), None).lines
    assert rule == "mean = exp(η)"
    linear = X[:3].eval("".join(lines).removeprefix("η = ").replace("·", "*"))
    assert_allclose(linear, R["linear"], rtol=1e-6)


def test_the_command_line_takes_it_by_name(tmp_path):
    X.assign(y=y).to_csv(tmp_path / "costs.csv", index=False)
    options = "--outcome y --family gamma --method full --json"
    result = CliRunner().invoke(main, ["select", str(tmp_path / "costs.csv"), *options.split()])
    assert_allclose(
        list(json.loads(result.stdout)["coefficients"].values()), R["coef"][1:], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [(y.mask(y.index == 4, 0), "row 4: .* above 0"), (y.clip(1, 1), "all 120")],
)
def test_an_outcome_that_cannot_be_gamma_is_refused(values, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Full(family="gamma").fit(X, values)
