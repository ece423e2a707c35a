"""Reference.from_bambi. Projecting onto all terms must return the draws that went in."""

import bambi
import numpy as np
import pandas as pd
import pytest
import support
import xarray
from numpy.testing import assert_allclose
from planted_draws import inference_data
from scipy.special import expit, logit, ndtri

import bayesel as bs

DRAWS = 40
SLOPES = {"a": 1.2, "b": -0.8, "g[low]": -1.2, "g[mid]": -1.0}


@pytest.fixture(scope="module")
def data():
    X, eta = support.planted(200, noise=1)
    random = np.random.default_rng(0)
    years = random.uniform(1, 100, 200)
    return X.assign(
        died=support.binary_outcome(eta),
        status=np.where(support.binary_outcome(eta), "dead", "alive"),
        level=eta + random.normal(size=200),
        trials=5,
        events=random.binomial(5, expit(eta)),
        years=years,
        log_years=np.log(years),
        visits=random.poisson(years * np.exp(eta - 3)),
        site=random.choice(["north", "south"], 200),
    )


def made_up_draws(**extra):
    """Draws for `a + b + g` in Bambi's layout, which spares these tests a sampler."""
    random = np.random.default_rng(1)
    means = {"Intercept": -0.5, **SLOPES}
    table = pd.DataFrame({name: random.normal(mean, 0.05, DRAWS) for name, mean in means.items()})
    variables = {name: (("chain", "draw"), table[[name]].T) for name in ("Intercept", "a", "b")}
    variables["g"] = (("chain", "draw", "g_dim"), table[["g[low]", "g[mid]"]].to_numpy()[None])
    variables |= {name: (("chain", "draw"), np.full((1, DRAWS), v)) for name, v in extra.items()}
    coords = {"chain": [0], "draw": np.arange(DRAWS), "g_dim": ["low", "mid"]}
    return inference_data(posterior=xarray.Dataset(variables, coords)), table


def posterior_in(idata):
    return xarray.Dataset(dict(idata.posterior.data_vars))


@pytest.mark.parametrize(
    ("formula", "family", "extra"),
    [
        ("died ~ a + b + g", "bernoulli", {}),
        ("p(events, trials) ~ a + b + g", "binomial", {}),
        ("level ~ a + b + g", "gaussian", {"sigma": 0.7}),
        ("visits ~ a + b + g + offset(log(years))", "poisson", {}),
        ("visits ~ offset(log_years) + a + b + g", "poisson", {}),
    ],
)
def test_all_terms_give_back_the_draws(data, formula, family, extra):
    idata, truth = made_up_draws(**extra)
    reference = bs.Reference.from_bambi(bambi.Model(formula, data, family=family), idata)
    assert reference.design.candidates == ["a", "b", "g"]
    found = reference.project(["a", "b", "g"], draws=DRAWS).coefficients
    assert_allclose(found[truth.columns], truth, atol=1e-3)
    for name, value in extra.items():
        assert_allclose(found[name], value, atol=1e-3)


def test_a_submodel_reads_the_exposure_of_new_rows(data):
    model = bambi.Model("visits ~ a + b + g + offset(log(years))", data, family="poisson")
    submodel = bs.Reference.from_bambi(model, made_up_draws()[0]).project(["a"])
    one, two = submodel.predict(pd.DataFrame({"a": 0.3, "years": [1, 2]}))
    assert two == pytest.approx(2 * one)


@pytest.mark.parametrize(("response", "event"), [("status", "alive"), ("status[dead]", "dead")])
def test_the_event_is_the_one_that_bambi_modelled(data, response, event):
    model = bambi.Model(f"{response} ~ a + b + g", data, family="bernoulli")
    draws, sign = posterior_in(made_up_draws()[0]), 1 if event == "dead" else -1
    reference = bs.Reference.from_bambi(model, inference_data(posterior=sign * draws))
    (outcome,) = reference.cohort.outcomes.values()
    assert_allclose(outcome.y, data["status"] == event)


def test_dropped_rows_and_a_declared_order_of_levels(data):
    levels = pd.Categorical(data["g"], ["mid", "low", "high"])
    table = data.assign(a=data["a"].mask(data.index < 9), noise0=np.nan, g=levels)
    model = bambi.Model("died ~ a + b + g", table, family="bernoulli", dropna=True)
    idata, truth = made_up_draws()
    reference = bs.Reference.from_bambi(model, idata)
    assert len(reference.cohort) == 191
    found = reference.project(["a", "b", "g"], draws=DRAWS).coefficients
    assert_allclose(found["g[high]"], -truth["g[mid]"], atol=1e-3)


def test_candidates_may_differ_from_the_models_terms(data):
    model = bambi.Model("died ~ a + b + g", data, family="bernoulli")
    reference = bs.Reference.from_bambi(model, made_up_draws()[0], formula=". + noise0", force="g")
    assert reference.design.candidates == ["a", "b", "noise0"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("level ~ a", {"family": "vonmises"}, "cannot project the vonmises"),
        ("truncated(level, -20) ~ a", {}, "truncated outcome"),
        ("visits ~ offset(a) + offset(b)", {"family": "poisson"}, "two offsets"),
        ("visits ~ a + offset(np.sqrt(years))", {"family": "poisson"}, "column or its logarithm"),
        (bambi.Formula("level ~ a", "sigma ~ b"), {}, "one sigma"),
        ("died ~ a + b + g + noise0", {"family": "bernoulli"}, "does not hold this model's draws"),
        ("died ~ a + b", {"family": "bernoulli"}, "the model has no 'g'"),
        ("level ~ a + b + g", {"family": "t"}, "it lacks 'sigma', 'nu'"),
        ("status ~ a + b + g", {"family": "bernoulli"}, "worse than no predictors"),
    ],
)
def test_other_models_are_refused(data, formula, options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Reference.from_bambi(bambi.Model(formula, data, **options), made_up_draws()[0])


def test_what_the_sampler_recorded_must_match_the_model(data):
    model = bambi.Model("died ~ a + b + g", data, family="bernoulli")
    posterior = posterior_in(made_up_draws()[0])
    for name, values, message in [
        ("other", data["died"], "fitted to 'other', not 'died'"),
        ("died", data["died"][::-1], "other values of 'died'"),
    ]:
        observed = xarray.Dataset({name: ("__obs__", values.to_numpy())})
        idata = inference_data(posterior=posterior, observed_data=observed)
        with pytest.raises(bs.DataError, match=message):
            bs.Reference.from_bambi(model, idata)
    idata = model.compute_log_likelihood(made_up_draws()[0], inplace=False)
    assert len(bs.Reference.from_bambi(model, idata).cohort) == 200
    probit = bambi.Model("died ~ a + b + g", data, family="bernoulli", link="probit")
    with pytest.raises(bs.DataError, match="log_likelihood"):
        bs.Reference.from_bambi(probit, idata)


def test_a_weighted_outcome_is_projected_by_weighted_least_squares(data):
    model = bambi.Model("weighted(level, years) ~ a + b + g", data)
    idata, truth = made_up_draws(sigma=1.0)
    found = bs.Reference.from_bambi(model, idata).projected(["a"], draws=DRAWS).coefficients
    columns = data[["a", "b"]].assign(**{f"g[{g}]": data["g"] == g for g in ("low", "mid")})
    eta = columns.astype(float) @ truth.mean()[columns.columns]
    slope = np.polyfit(data["a"], eta, 1, w=np.sqrt(data["years"]))[0]
    assert found["a"].mean() == pytest.approx(slope, abs=1e-4)


@pytest.mark.slow
def test_a_real_fit_with_a_three_level_factor_projects_and_predicts(data):
    model = bambi.Model("died ~ a + b + g + noise0 + (1|site)", data, family="bernoulli")
    options = {"chains": 2, "cores": 1, "draws": 400, "tune": 300, "progressbar": False}
    idata = model.fit(inference_method="nutpie", random_seed=1, **options)
    reference = bs.Reference.from_bambi(model, idata)
    path = reference.search()
    assert path.ranking[0] == "a"
    assert path.ranking[-1] == "noise0"
    risks = reference.project(["a", "b", "g"]).predict(data[["g", "b", "a"]])
    # Without the site, the target is a new site's risk: Bambi's, averaged over the sites' spread.
    common = model.predict(idata, inplace=False, include_group_specific=False).posterior["p"]
    scores = xarray.DataArray(ndtri(np.arange(0.5, 100) / 100), dims="site_score")
    at_sites = expit(logit(common) + scores * idata.posterior["1|site_sigma"])
    target = at_sites.mean(("chain", "draw", "site_score")).values
    columns = pd.get_dummies(data[["a", "b", "g"]], drop_first=True).astype(float)
    closest = support.unpenalised().fit(
        pd.concat([columns] * 2), np.repeat([1, 0], len(data)), np.r_[target, 1 - target]
    )
    assert np.abs(risks - closest.predict_proba(columns)[:, 1]).mean() < 0.01
