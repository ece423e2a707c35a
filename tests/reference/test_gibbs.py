"""The Gibbs sampler against PyMC's NUTS, and against draws from the prior."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit
from simulate import OUTCOMES
from support import binary_outcome, planted

import bayesel as bs
from bayesel.fitting.cohort import read_cohort
from bayesel.reference import gibbs, gibbs_runs, recipe
from bayesel.reference.mixing import r_hat_and_ess
from bayesel.reference.priors import horseshoe_moves
from bayesel.reference.sampling import ROUGH, diagnose

QUICK = ("binomial", "gaussian", "fine_gray")
kinds = [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in OUTCOMES]


def assert_engines_agree(method, X, y, **given):
    """Each parameter's quantiles under NUTS hold the same shares of the Gibbs draws."""
    draws = {}
    for engine in ("nuts", "gibbs"):
        sampler = bs.Sampler(draws=1500, engine=engine)
        model = method.set_params(sampler=sampler, random_state=0)
        assert model.fit(X, y, **given).diagnostics_["engine"].tolist() == [engine]
        ((fit,),) = model.regressions_.values()
        parts = [np.concatenate(values) for _, values in sorted(fit.chains.variables.items())]
        draws[engine] = np.hstack(parts)
    for share in (0.05, 0.25, 0.5, 0.75, 0.95):
        below = (draws["gibbs"] <= np.quantile(draws["nuts"], share, axis=0)).mean(axis=0)
        # 4.5 standard errors of a difference, at effective sizes of 1,500.
        np.testing.assert_allclose(below, share, atol=4.5 * np.sqrt(share * (1 - share) / 750))


@pytest.mark.parametrize("kind", kinds)
def test_the_engines_agree_where_the_priors_matter(kind):
    X, y, family = OUTCOMES[kind](70, 1)
    assert_engines_agree(bs.Horseshoe(family=family, force=["b"]), X, y)


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["weights", "groups", "separation", "few events", "flat"])
def test_the_engines_agree_on_awkward_data(trouble):
    random, (X, eta) = np.random.default_rng(0), planted(200, seed=2)
    y = binary_outcome(eta - 3.5 if trouble == "few events" else eta)
    given = {}
    if trouble == "weights":
        given = {"sample_weight": random.lognormal(0, 0.7, 200)}
    if trouble == "groups":
        rows = np.arange(50).repeat(4)
        X, y = X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True)
        X["visit"], given = random.normal(size=200), {"groups": rows}
    if trouble == "separation":
        X["ward"] = X.index.isin(y[y == 1].index[:12]).astype(int)
    assert_engines_agree(bs.FlatPrior() if trouble == "flat" else bs.Horseshoe(), X, y, **given)


@pytest.mark.parametrize(
    ("kind", "prior"),
    [
        ("binomial", "horseshoe"),
        pytest.param("cox", "horseshoe", marks=pytest.mark.slow),
        pytest.param("gaussian", "horseshoe", marks=pytest.mark.slow),
        pytest.param("binomial", "r2d2", marks=pytest.mark.slow),
        pytest.param("binomial", "normal(sd=0.4)", marks=pytest.mark.slow),
    ],
)
def test_the_engines_agree_on_a_wide_table_moved_in_blocks(kind, prior, monkeypatch):
    """Tiny scales are visited rarely too, as they are among thousands of columns."""
    monkeypatch.setattr(gibbs, "BLOCKS_BELOW", (2, 2))
    monkeypatch.setattr(horseshoe_moves, "TINY_IN_A_SWEEP", 12)
    X, y, family = OUTCOMES[kind](30, 1)
    X = X.join(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 30))).add_prefix("x"))
    method = bs.Horseshoe(family=family, prior=prior, force=["b"], shapes="linear")
    assert_engines_agree(method, X, y)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_simulation_based_calibration(family):
    """A truth drawn from the prior has a uniform rank among its posterior's draws."""
    random, rows, columns, tau0 = np.random.default_rng(0), 60, 4, 0.3
    matrix = random.normal(size=(rows, columns)) + 0.7 * random.normal(size=(rows, 1))
    data = {"fixed_precision": np.zeros(columns), "global_scale": [tau0]}
    moves = bs.priors.Horseshoe().moves(data | {"slab_shape": [2], "slab_variance": [4]})
    cohort = read_cohort(pd.DataFrame(matrix), np.arange(rows) % 2, family)
    (family,), (outcome,) = cohort.families.values(), cohort.outcomes.values()
    ranks = []
    for seed in range(180):
        sigma = abs(random.normal()) if family.has_noise_scale else 1
        tau = tau0 * sigma * abs(random.standard_cauchy())
        precision = (tau * random.standard_cauchy(columns)) ** -2 + random.gamma(2) / 8
        intercept, slopes = random.normal(0, 5), random.normal(0, precision**-0.5)
        eta = intercept + matrix @ slopes
        if family.has_noise_scale:
            outcome.y[:], base = random.normal(eta, sigma), [intercept, sigma]
        else:
            outcome.y[:], base = random.random(rows) < expit(eta), [intercept]
        with np.errstate(all="ignore"):
            sampler = gibbs.Gibbs(family.pointwise(outcome).on(matrix), np.zeros(1), moves, seed)
            sampler.warm_up()
            found = sampler.draw(30)  # one draw from each chain, so they are independent
        draws = np.hstack([found[name] for name in ("base", "slopes", "tau")])
        ranks.append((draws < [*base, *slopes, tau]).sum(axis=0))
    counts = [np.bincount(column, minlength=gibbs.CHAINS + 1) for column in np.transpose(ranks)]
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.001


def test_the_diagnostics_are_arvizs():
    random = np.random.default_rng(0)
    draws = random.normal(size=(4, 8, 400))
    for position in range(1, 400):
        draws[..., position] += np.array([[0], [0.5], [0.8], [0]]) * draws[..., position - 1]
    draws[3, 0] *= 3  # only the tails tell this chain from the others
    r_hat, ess = r_hat_and_ess(draws)
    np.testing.assert_allclose(r_hat, array_stats.rhat(draws, chain_axis=1, draw_axis=2), rtol=1e-4)
    np.testing.assert_allclose(ess, array_stats.ess(draws, chain_axis=1, draw_axis=2), rtol=0.02)


def test_a_rough_run_is_judged_by_the_slopes_that_move_its_predictions():
    random = np.random.default_rng(0)
    stuck = random.normal(size=(8, 1, 1)) + 0.1 * random.normal(size=(8, 50, 1))

    def passes(size):
        slopes = np.concatenate([random.normal(size=(8, 50, 5)), size * stuck], axis=2)
        variables = {"slopes": slopes, "tau": stuck}
        assert not diagnose(variables, np.zeros(1), 1, "gibbs").meets(ROUGH)
        return diagnose(variables, np.zeros(1), 1, "gibbs", rough=True).meets(ROUGH)

    assert passes(0.01)
    assert not passes(3)


def test_a_draw_that_is_no_number_fails_the_diagnostics():
    draws = np.random.default_rng(0).normal(size=(4, 500, 2))
    draws[0, 0, 0] = np.nan
    assert not diagnose({"slopes": draws}, np.zeros(1), 1, "gibbs").meets(ROUGH)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson"])
def test_a_nearly_exact_outcome_with_twin_columns_gives_its_true_slopes(family):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 4)), columns=list("abcd")).eval("twin = d")
    eta = 12 + 0.3 * (X["a"] + X["b"] + X["c"])
    noisy = eta + random.normal(0, 1e-3, 80)
    y = {"gaussian": noisy, "gamma": np.exp(noisy), "poisson": random.poisson(np.exp(eta))}[family]
    model = bs.Horseshoe(family=family, sampler=bs.Sampler(engine="gibbs"), random_state=0)
    np.testing.assert_allclose(model.fit(X, y).coef_[["a", "b", "c"]], 0.3, atol=2e-3)


def test_nuts_fits_what_is_reported_and_gibbs_the_refits(monkeypatch):
    X, y, _ = OUTCOMES["binomial"](100, 0)
    runs, run = [], gibbs.Gibbs.warm_up
    monkeypatch.setattr(gibbs.Gibbs, "warm_up", lambda self: runs.append(run(self)))
    results = bs.compare(["horseshoe"], X, y, bs.RepeatedCV(3, 1), random_state=0)
    assert len(runs) == 3
    assert results.details["horseshoe"]["diagnostics_"]["engine"].tolist() == ["nuts"]
    assert "reported posterior was sampled by NUTS" in results.accounts["horseshoe"].remarks[0]


def test_gibbs_fits_a_large_table_and_nuts_takes_over_when_it_fails(monkeypatch):
    X, y, _ = OUTCOMES["binomial"](100, 0)
    monkeypatch.setattr(recipe, "MOST_CELLS_FOR_NUTS", 0)
    model = bs.Horseshoe(random_state=0).fit(X, y)
    assert "reported posterior was sampled by a Gibbs" in model.account().remarks[0]
    assert model.idata_.posterior["a"].shape == (8, 250)
    pd.testing.assert_frame_equal(model.summary(), bs.Horseshoe(random_state=0).fit(X, y).summary())
    monkeypatch.setattr(gibbs_runs, "LEAST_ACCEPTED", 1)
    assert model.fit(X, y).diagnostics_["engine"].tolist() == ["nuts"]
    with pytest.raises(bs.FitError, match="Gibbs sampler did not converge"):
        bs.Horseshoe(sampler=bs.Sampler(engine="gibbs")).fit(X, y)


def test_an_engine_that_cannot_serve_is_refused():
    with pytest.raises(bs.DataError, match="engine"):
        bs.Sampler(engine="stan")
    X, y, _ = OUTCOMES["binomial"](100, 0)
    model = bs.Projection(reference="y ~ a + (1|g)", sampler=bs.Sampler(engine="gibbs"))
    with pytest.raises(bs.DataError, match="engine='gibbs' cannot"):
        model.fit(X, y.rename("y"))
