"""Cox and Fine-Gray fits against survival, cmprsk and glmnet."""

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose
from support import ROTTERDAM_COLUMNS, expected

import bayesel as bs

TIES = ["efron", "breslow"]


def assert_matches_coxph(model, X, y, truth):
    assert_allclose(model.coef_, pd.Series(truth["coef"])[X.columns], atol=1e-7)
    assert_allclose(model.summary()["se"], pd.Series(truth["se"])[X.columns], rtol=1e-6)
    assert model.model_of().log_likelihood == pytest.approx(truth["loglik"], abs=1e-6)
    survival = 1 - model.predict_risk(X.head(2), truth["times"])
    assert_allclose(survival, truth["survival_first_2_rows"], atol=1e-7)
    fit, origin = model.model_of(), np.zeros((1, 1, 1))
    at_zero = [1 - fit.family.mean(origin, fit.base, np.zeros(1), t).item() for t in truth["times"]]
    assert_allclose(at_zero, truth["baseline_survival_at_x_zero"], atol=1e-7)
    assert model.score(X, y) == pytest.approx(truth["harrell"]["c"], abs=1e-6)


def rotterdam_deaths(days_per_unit=1):
    table = support.rotterdam()
    time = np.ceil(table["dtime"] / days_per_unit)
    return table[ROTTERDAM_COLUMNS], pd.DataFrame({"time": time, "status": table["death"]})


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize(("entry", "unit"), [("days", 1), ("heavy_ties", 365.25)])
def test_cox(entry, unit, ties):
    X, y = rotterdam_deaths(unit)
    model = bs.Full(family=bs.Cox(ties=ties)).fit(X, y)
    assert_matches_coxph(model, X, y, expected("rotterdam_cox")[entry][ties])


# 1 - summary(survfit(fit, rott[c(1, 2000), ], conf.type = "log-log"), times = time)$upper, $lower
@pytest.mark.parametrize(
    ("unit", "time", "ties", "lower", "upper"),
    [
        (1, 1826, "efron", [0.1466036279, 0.2253843919], [0.1958516175, 0.314781922]),
        (1, 1826, "breslow", [0.146594293, 0.2253551431], [0.1958395957, 0.3147431667]),
        (365.25, 15, "efron", [0.40001367, 0.5718080153], [0.5174559802, 0.7233512729]),
        (365.25, 15, "breslow", [0.3941885154, 0.5571918999], [0.510398202, 0.7090457887]),
    ],
)
def test_risk_intervals_match_survfit(unit, time, ties, lower, upper):
    X, y = rotterdam_deaths(unit)
    model = bs.Full(family=bs.Cox(ties=ties)).fit(X, y)
    limits = model.predict_interval(X.iloc[[0, 1999]], time=time)[["lower", "upper"]]
    # The baseline's own variance is Breslow's, which survfit refines under Efron's ties.
    is_exact = ties == "breslow" or unit == 1
    assert_allclose(limits.T, [lower, upper], atol=1e-7 if is_exact else 1e-5)


# coxph(Surv(years, death) ~ age + log1p_nodes, weights = w, ties = ties, robust = TRUE)
@pytest.mark.parametrize(
    ("ties", "coefficients", "errors"),
    [
        ("efron", [0.01519076827, 0.6362786293], [0.002557622561, 0.03071185704]),
        ("breslow", [0.01458792829, 0.6105169379], [0.002426066578, 0.02906174872]),
    ],
)
def test_survey_weights(ties, coefficients, errors):
    X, y = rotterdam_deaths(365.25)
    weights = 0.5 + np.arange(len(X)) % 4 / 3
    model = bs.Full(family=bs.Cox(ties=ties))
    model.fit(X[["age", "log1p_nodes"]], y, sample_weight=weights)
    assert_allclose(model.summary()[["coefficient", "se"]].T, [coefficients, errors], rtol=1e-6)


def test_fine_gray():
    X, y = support.mgus2()
    truth = expected("mgus2_competing")["fine_gray"]
    model = bs.Full(family=bs.FineGray(censoring="independent")).fit(X, y)
    assert_allclose(model.coef_, pd.Series(truth["coef"])[X.columns], atol=1e-7)
    assert_allclose(model.summary()["se"], pd.Series(truth["se_robust"])[X.columns], rtol=1e-6)
    assert model.model_of().log_likelihood == pytest.approx(truth["pseudo_loglik"], abs=1e-6)
    incidence = model.predict_risk(X.head(2), truth["times"])
    assert_allclose(incidence, truth["cif_first_2_rows"], atol=1e-7)
    assert model.score(X, y) == pytest.approx(truth["harrell_wolbers"]["c"], abs=1e-6)


def test_wolbers_approximation():
    X, y = support.mgus2()
    model = bs.Full(family=bs.FineGray(wolbers=True)).fit(X, y)
    assert_matches_coxph(model, X, y, expected("mgus2_competing")["wolbers"]["breslow"])


def test_cause_specific_hazard():
    X, y = support.mgus2()
    y = y.assign(status=y["status"] == 1)
    model = bs.Full(family=bs.Cox(ties="breslow")).fit(X, y)
    assert_matches_coxph(model, X, y, expected("mgus2_competing")["cause_specific_breslow"])


@pytest.mark.parametrize("ties", TIES)
def test_rotterdam_model_on_gbsg(ties):
    truth, table = expected("rotterdam_to_gbsg")[ties], support.rotterdam().query("nodes > 0")
    X, y = table[ROTTERDAM_COLUMNS].drop(columns="chemo"), table[["rfs_time", "rfs"]]
    model = bs.Full(family=bs.Cox("rfs_time", "rfs", ties=ties)).fit(X, y)
    assert_matches_coxph(model, X, y, truth["fit"])
    risks = model.predict_risk(support.gbsg(), truth["external"]["times"])
    assert_allclose(risks.mean(axis=0), truth["external"]["mean_predicted_risk"], atol=1e-7)


def test_lasso_coefficients():
    X, y = rotterdam_deaths()
    truth = expected("lasso")["rotterdam_cox"]["path"]
    for penalty, coefficients in zip(truth["lambda"], truth["coef"], strict=True):
        model = bs.Lasso(family=bs.Cox(ties="breslow"), lambdas=[penalty]).fit(X, y)
        gaps = model.coef_.reindex(truth["columns"], fill_value=0) - coefficients
        assert_allclose(gaps * X.std(), 0, atol=1e-4)


@pytest.mark.parametrize(("rule", "key"), [("min", "lambda_min"), ("one_se", "lambda_1se")])
def test_lasso_cross_validation(rule, key):
    X, y = rotterdam_deaths()
    truth, family = expected("lasso")["rotterdam_cox"]["cv"], bs.Cox(ties="breslow")
    folds = np.arange(len(X)) % 5
    model = bs.Lasso(family=family, lambdas=truth["lambda"], folds=folds, rule=rule).fit(X, y)
    assert_allclose(model.path_["deviance"], truth["cvm"], atol=1e-4)
    assert_allclose(model.path_["deviance_se"], truth["cvsd"], atol=1e-4)
    assert model.lambda_ == truth[key]
