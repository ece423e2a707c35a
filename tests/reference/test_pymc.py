"""Reference.from_pymc, and refitting a PyMC or Bambi model without a fold."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray
from numpy.testing import assert_allclose
from planted_draws import about, inference_data, posterior_of
from scipy import stats
from scipy.special import expit

import bayesel as bs
from bayesel.reference.refitting import without_rows

ROWS = 120
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)), columns=list("abc"))
SLOPES = np.array([0.6, -0.4, 0])
ETA = 0.5 + X.to_numpy() @ SLOPES
REAL = ETA + RANDOM.standard_t(4, ROWS) / 2
COUNTS = RANDOM.poisson(np.exp(ETA))
EVENTS = RANDOM.binomial(5, expit(ETA))
GRADES = np.digitize(ETA + RANDOM.logistic(size=ROWS), [0, 1.5])
DRAWS = about({"level": 0.5, "slopes": SLOPES, "other": 0.7})
IDATA = inference_data(
    posterior=posterior_of(DRAWS | {"slopes": (("column",), DRAWS["slopes"])}),
)
QUICK = bs.Sampler(chains=2, draws=150, tune=150, target_accept=0.8)


def model_with(likelihood, columns=X):
    with pm.Model() as model:
        slopes = pm.Normal("slopes", shape=columns.shape[1])
        eta = pm.Deterministic("eta", pm.Normal("level") + columns.to_numpy() @ slopes)
        likelihood(eta, pm.Beta("other", 2, 2))
    return model


def hurdle(value, psi, mu):
    return pm.logp(pm.HurdlePoisson.dist(psi, mu), value)


def gaussian(eta, other):
    return pm.Normal("y", eta, other, observed=REAL)


@pytest.mark.parametrize(
    ("likelihood", "options", "name"),
    [
        (gaussian, {}, "gaussian"),
        (lambda e, o: pm.StudentT("y", nu=4, mu=e, sigma=o, observed=REAL), {}, "t"),
        (lambda e, o: pm.Bernoulli("y", logit_p=e, observed=EVENTS > 2), {}, "binomial"),
        (
            lambda e, o: pm.Bernoulli("y", pm.math.invprobit(e), observed=EVENTS > 2),
            {"link": "probit"},
            "binomial",
        ),
        (lambda e, o: pm.Binomial("y", 5, logit_p=e, observed=EVENTS), {}, "binomial"),
        (
            lambda e, o: pm.NegativeBinomial("y", mu=pt.exp(e), alpha=o, observed=COUNTS),
            {},
            "negative_binomial",
        ),
        (lambda e, o: pm.Gamma("y", o, o / pt.exp(e), observed=np.exp(REAL)), {}, "gamma"),
        (lambda e, o: pm.Beta("y", mu=pt.sigmoid(e), nu=9 * o, observed=expit(REAL)), {}, "beta"),
        (
            lambda e, o: pm.ZeroInflatedPoisson("y", o, pt.exp(e), observed=COUNTS),
            {},
            "zero_inflated_poisson",
        ),
        (lambda e, o: pm.OrderedLogistic("y", e, [0, 1.5], observed=GRADES), {}, "ordinal"),
        (lambda e, o: pm.OrderedProbit("y", e, [0, 1.5], observed=GRADES), {}, "ordinal"),
        (lambda e, o: pm.ExGaussian("y", e, o, nu=0.2, observed=REAL), {}, "exgaussian"),
        (lambda e, o: pm.Weibull("y", o, pt.exp(e), observed=np.exp(REAL)), {}, "weibull"),
        (lambda e, o: pm.Wald("y", pt.exp(e), 3 * o, observed=np.exp(REAL)), {}, "wald"),
        (
            lambda e, o: pm.AsymmetricLaplace("y", 1.2, mu=e, b=o, observed=REAL),
            {},
            "asymmetric_laplace",
        ),
        (lambda e, o: pm.HurdlePoisson("y", o, pt.exp(e), observed=COUNTS), {}, "hurdle_poisson"),
        (
            lambda e, o: pm.HurdleLogNormal("y", o, e, 0.7, observed=np.exp(REAL) * (COUNTS > 0)),
            {},
            "hurdle_lognormal",
        ),
        (
            lambda e, o: pm.CustomDist("y", o, pt.exp(e), logp=hurdle, observed=COUNTS),
            {"family": "hurdle_poisson", "eta": "eta", "psi": "other"},
            "hurdle_poisson",
        ),
    ],
)
def test_the_likelihood_is_read_from_the_model(likelihood, options, name):
    model = model_with(likelihood)
    submodel = bs.Reference.from_pymc(model, IDATA, X, **options).project(list(X))
    assert submodel.family.name == name
    assert_allclose(submodel.coefficients[list(X)], DRAWS["slopes"].reshape(-1, 3), atol=1e-4)
    first = {model[variable]: values[0, 0] for variable, values in DRAWS.items()}
    density = pm.logp(model["y"], model.rvs_to_values[model["y"]])
    theirs = density.eval(first, mode="FAST_COMPILE", on_unused_input="ignore")
    assert_allclose(submodel.to_arviz().log_likelihood["outcome"][0, 0], theirs, atol=1e-3)


def test_other_models_draws_are_refused():
    def refused(message, model, idata=IDATA, table=X, **options):
        with pytest.raises(bs.DataError, match=message):
            bs.Reference.from_pymc(model, idata, table, **options)

    model = model_with(gaussian)
    refused("their shapes differ", model_with(gaussian, X[["a", "b"]]))
    refused(
        "it lacks 'slopes', 'other'",
        model,
        inference_data(posterior=posterior_of({"level": DRAWS["level"]})),
    )
    refused("X has 119 rows", model, table=X[1:])
    refused("family is poisson, but 'y' is normal", model, family="poisson")
    stale = DRAWS | {
        "slopes": (("column",), DRAWS["slopes"]),
        "eta": (("row",), np.zeros((2, 20, ROWS))),
    }
    refused("computes another 'eta'", model, inference_data(posterior=posterior_of(stale)))
    varying = model_with(lambda e, o: pm.Normal("y", e, o * pt.exp(e), observed=REAL))
    refused("one sigma for all rows", varying)
    refused("cannot be read", model_with(lambda e, o: pm.Cauchy("y", e, o, observed=REAL)))
    ordered = model_with(lambda e, o: pm.OrderedLogistic("y", e, [0, 1.5], observed=GRADES))
    refused("thresholds under the probit link", ordered, link="probit")


def test_data_that_were_changed_after_sampling_are_refused():
    with pm.Model() as model:
        columns, _ = pm.Data("columns", X.to_numpy()), pm.Data("grid", np.zeros(3))
        gaussian(
            pm.Normal("level") + columns @ pm.Normal("slopes", shape=3), pm.Beta("other", 2, 2)
        )
    recorded = {"columns": (("row", "column"), X.to_numpy()), "grid": ("point", np.ones(5))}
    idata = inference_data(
        posterior=xarray.Dataset(dict(IDATA.posterior.data_vars)),
        constant_data=xarray.Dataset(recorded),
    )
    assert len(bs.Reference.from_pymc(model, idata, X).cohort) == ROWS
    pm.set_data({"columns": 1.1 * X.to_numpy()}, model)
    with pytest.raises(bs.DataError, match="other values of 'columns'"):
        bs.Reference.from_pymc(model, idata, X)


def test_a_recorded_predictor_stands_for_the_variables_behind_it():
    eta = DRAWS["level"][..., None] + DRAWS["slopes"] @ X.to_numpy().T
    idata = inference_data(
        posterior=posterior_of({"eta": (("row",), eta), "other": DRAWS["other"]})
    )
    found = bs.Reference.from_pymc(model_with(gaussian), idata, X).project(list(X)).coefficients
    assert_allclose(found[list(X)], DRAWS["slopes"].reshape(-1, 3), atol=1e-4)


def test_rows_left_out_do_not_reach_the_density():
    model, kept = model_with(gaussian), np.arange(0, ROWS, 3)
    point = {"level": 0.5, "slopes": SLOPES, "other_logodds__": 0.0}

    def density(of):
        return of.compile_fn(of.datalogp, mode="FAST_COMPILE")(point)

    each = stats.norm.logpdf(REAL, ETA, 0.5)
    assert density(without_rows(model, model["y"], kept)) == pytest.approx(each[kept].sum())
    assert density(model) == pytest.approx(each.sum())


@pytest.mark.slow
def test_a_negative_binomial_spline_model_is_refitted_by_bambi():
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.random((200, 3)), columns=["hour", "warmth", "wind"])
    mean = np.exp(4 + 1.5 * np.sin(6 * data["hour"]) + 1.5 * data["warmth"])
    data["count"] = random.negative_binomial(4, 4 / (4 + mean))
    formula = "count ~ 0 + bs(hour, knots=knots, intercept=True) + wind + warmth"
    names = {"knots": [0.3, 0.7]}
    model = bambi.Model(formula, data, family="negativebinomial", extra_namespace=names)
    idata = model.fit(draws=150, tune=150, chains=2, cores=1, random_seed=1, progressbar=False)
    reference = bs.Reference.from_bambi(model, idata, sampler=QUICK)
    ranking = ["bs(hour, knots=knots, intercept=True)", "warmth", "wind"]
    once = reference.search(search="l1", validate=None)
    path = reference.search(validate="kfold", folds=2, test=(data, data["count"]))
    assert path.ranking == once.ranking == ranking
    # Fits to half the rows predict worse than leave-one-out, and that worse than the rows' own fit.
    assert path.reference["elpd"].item() < once.reference["elpd"].item()
    assert once.reference["elpd"].item() < path.reference["test_elpd"].item()


@pytest.mark.slow
def test_a_bambi_refit_learns_nothing_from_the_rows_left_out():
    data = X.assign(y=ETA + np.random.default_rng(1).normal(size=ROWS))
    data.loc[ROWS // 2 :, "y"] += 30
    model = bambi.Model("y ~ a + b", data)
    draws = posterior_of(about({"Intercept": 15.5, "a": 0.6, "b": -0.4, "sigma": 15}))
    reference = bs.Reference.from_bambi(model, inference_data(posterior=draws), sampler=QUICK)
    kept = np.arange(ROWS // 2)
    ((posterior,),) = reference.refit(reference.cohort.take(kept), 0).values()
    columns = np.column_stack([np.ones(ROWS), X[["a", "b"]]])
    truth = columns @ np.linalg.lstsq(columns[kept], data["y"][kept])[0]
    assert_allclose(posterior.eta_of(reference.cohort.table).mean(axis=0)[:, 0], truth, atol=0.1)


@pytest.mark.slow
def test_a_bart_reference_is_projected_and_refitted():
    bart = pytest.importorskip("pymc_bart")
    y = 2 * np.abs(X["a"]) + X["b"] + np.random.default_rng(1).normal(0, 0.5, ROWS)
    with pm.Model() as model:
        pm.Normal("y", bart.BART("mu", X, y, m=20), 0.5, observed=y)
        options = {"chains": 1, "cores": 1, "random_seed": 1, "progressbar": False}
        idata = pm.sample(150, tune=150, compute_convergence_checks=False, **options)
    sampler = bs.Sampler(chains=2, draws=50, tune=100, target_accept=0.8)
    reference = bs.Reference.from_pymc(
        model, idata, X, formula="rcs(a, 4) + b + c", sampler=sampler
    )
    trees = model["mu"].owner.op.all_trees
    before = len(trees)
    path = reference.search(validate="kfold", folds=2)
    assert len(trees) == before  # the user's own predictions come from them
    assert {*path.ranking[:2]} == {"rcs(a, 4)", "b"}
    assert reference.project(path.ranking[:2]).coef_["b"] == pytest.approx(1, abs=0.25)
