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
    assert observed.name == next(iter(method.regressions_))
    assert method.prior_check(draws=20).simulated.shape == (20, 60)


@pytest.mark.slow
def test_pm_sample_gives_the_fits_posterior_with_weights():
    import pymc as pm

    X, y, _ = OUTCOMES["gaussian"](80, 1)
    weights = np.random.default_rng(0).lognormal(0, 0.7, 80)
    method = bs.Horseshoe(prior="r2d2", sampler=GIBBS, random_state=0)
    method.fit(X, 30 * y, sample_weight=weights)
    with method.to_pymc():
        options = {"chains": 2, "cores": 1, "progressbar": False, "nuts_sampler": "nutpie"}
        posterior = pm.sample(1000, tune=400, random_seed=0, **options).posterior
    ours = method.model_of().coefficients
    slopes = np.concatenate(posterior["slopes"].values)
    theirs = np.column_stack([*(posterior[n].values.ravel() for n in ours.columns[:2]), slopes])
    assert (abs(theirs.mean(axis=0) - ours.mean()) < 0.2 * ours.std()).all()
    np.testing.assert_allclose(theirs.std(axis=0), ours.std(), rtol=0.15)
