"""The PyMC model that a user gets has the likelihood and the posterior of the fit."""

import numpy as np
import pytest
from simulate import OUTCOMES

import bayesel as bs

GIBBS = bs.Sampler(engine="gibbs")


def evaluate(model, tensors, seed):
    """At a random point."""
    random = np.random.default_rng(seed)
    shapes = model.eval_rv_shapes()
    point = {v.name: random.normal(0, 0.3, shapes[v.name]) for v in model.value_vars}
    outputs = model.replace_rvs_by_values(tensors)
    options = {"on_unused_input": "ignore", "mode": "FAST_COMPILE"}
    return model.compile_fn(outputs, inputs=model.value_vars, **options)(point)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_outcomes_density_is_that_of_the_coefficients_in_the_datas_units(kind):
    X, y, family = OUTCOMES[kind](60, 0)
    X["a"] = 100 + 20 * X["a"]
    method = bs.Horseshoe(family=family, sampler=GIBBS.for_folds(), random_state=0).fit(X, y)
    model, ((fit,),) = method.to_pymc(), method.regressions_.values()
    (observed,), names = model.observed_RVs, fit.likelihood.family.base_names
    (density,) = model.logp(observed, sum=False)
    density, slopes, *base = evaluate(model, [density, *(model[n] for n in ("slopes", *names))], 0)
    columns = fit.design.matrix * fit.design.scale + fit.design.centre
    eta = columns @ slopes.reshape(columns.shape[1], -1)
    expected = fit.likelihood.log_density(eta[None], np.array([base]))[0]
    np.testing.assert_allclose(density, expected, rtol=1e-4, atol=1e-4)
    assert list(model.coords["column"]) == fit.model.slope_names
    assert model.named_vars_to_dims[observed.name] == ("row",)
    assert observed.name == next(iter(method.regressions_))
    assert method.prior_check(draws=20).simulated.shape == (20, 60)


def test_each_row_counts_by_its_weight():
    X, y, _ = OUTCOMES["binomial"](60, 1)
    weights = np.random.default_rng(0).lognormal(0, 0.5, 60)
    method = bs.Horseshoe(sampler=GIBBS.for_folds(), random_state=0)
    model = method.fit(X, y, sample_weight=weights).to_pymc()
    ((fit,),) = method.regressions_.values()
    (density,) = model.logp(model.observed_RVs[0], sum=False)
    density, total = evaluate(model, [density, model.datalogp], 0)
    # Their scale does not matter: they are made to sum to the effective number of rows.
    effective = fit.likelihood.total_weight()[0]
    assert total == pytest.approx(effective * np.average(density, weights=weights))


@pytest.mark.slow
def test_group_terms_have_bambis_names_and_the_fits_posterior():
    import pymc as pm

    X, y, _ = OUTCOMES["gaussian"](150, 2)
    random = np.random.default_rng(0)
    site = random.integers(10, size=150)
    X, y = X.assign(site=[f"s{number}" for number in site]), 9 * (y + random.normal(size=10)[site])
    formula = "a + b + (1|site)"
    method = bs.Projection(formula=formula, validate=None, draws=50, random_state=0).fit(X, y)
    with method.to_pymc():
        options = {"chains": 2, "cores": 1, "progressbar": False, "nuts_sampler": "nutpie"}
        theirs = pm.sample(1000, tune=300, random_seed=0, **options).posterior
    ours = method.to_arviz().posterior
    pairs = [(theirs[name], ours[name]) for name in ("Intercept", "sigma", "1|site_sigma")]
    for found, expected in [*pairs, (theirs["slopes"].sel(column="a"), ours["a"])]:
        assert abs(float(found.mean() - expected.mean())) < 0.2 * float(expected.std())
        assert float(found.std()) == pytest.approx(float(expected.std()), rel=0.15)
