"""Group terms in submodels: their projection, their search and their predictions."""

import numpy as np
import pandas as pd
import pytest
from grouped import grouped_reference, indicators, with_sites
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from simulate import KINDS

import bayesel as bs
from bayesel.fitting.proportional_hazards import HazardCheck, fails
from bayesel.projection.draws import clustered
from bayesel.projection.forward import ForwardSearch
from bayesel.projection.group_anchor import anchor_of
from bayesel.projection.group_projector import GroupSubmodel, group_averages
from bayesel.projection.group_screening import screened_beside_groups
from bayesel.projection.projector import RIDGE
from bayesel.projection.targets import Targets
from bayesel.projection.validators import leave_out_weights

ONE_PREDICTOR = [kind for kind in KINDS if kind != "multinomial"]
KEPT = ["a", "g", "(1|site)", "(a|site)", "(1|ward)"]


def only(reference):
    ((posterior,),) = reference.posteriors.values()
    return posterior


@pytest.fixture(scope="module")
def binary():
    X, y, _ = with_sites("binomial", 300)
    return grouped_reference(X, y, draws=400), X


@pytest.mark.parametrize("kind", ONE_PREDICTOR)
def test_the_projection_is_the_ridge_fit_of_the_written_out_indicators(kind):
    posterior = only(grouped_reference(*with_sites(kind), draws=4))
    submodel, draws = GroupSubmodel(posterior, KEPT), list(np.arange(4)[:, None])
    fit = submodel.project(posterior.averages(draws), group_averages(posterior, draws))

    common = posterior.design.matrix[:, submodel.common.columns]
    dense = posterior.likelihood.on(np.hstack([common, *indicators(posterior.design)]))
    dense = dense.toward(dense.statistics(posterior.eta[:, :], posterior.base))
    pulls = [0 * fit.theta[:, : dense.n_base], RIDGE * fit.theta[:, dense.n_base :]]
    noise = np.array([dense.noise_variance(base[None]) for base in posterior.base])
    for name, own in posterior.group_effects.items():
        precision = noise / own.draws.sd**2
        pulls.append(precision[:, None] * (fit.effects[name] - own.draws.effects))
    assert_allclose(dense.score(submodel.whole_theta(fit))[1], np.hstack(pulls), atol=1e-3)


@pytest.mark.parametrize("kind", ONE_PREDICTOR)
def test_projection_on_all_terms_returns_the_reference(kind):
    X, y, family = with_sites(kind)
    reference = grouped_reference(X, y, family, draws=20)
    posterior, model = only(reference), reference.projected(reference.design.candidates, draws=20)
    for own, found in zip(posterior.group_effects.values(), model.groups, strict=True):
        assert_allclose(found.effects, own.draws.effects, atol=2e-3)
        assert_allclose(found.sd, own.draws.sd, rtol=2e-3)
    if model.family.needs_time:  # Breslow's baseline makes the expected events the observed ones
        hazard = -np.log1p(-model.predict(X, 0.5))
        assert np.corrcoef(np.log(hazard), posterior.eta[:, :].mean(axis=0)[:, 0])[0, 1] > 0.99
        assert 1 - np.exp(-hazard).mean() == pytest.approx(
            bs.Full(family=family).fit(X, y).predict_risk(X, 0.5).mean(), abs=0.03
        )
        return
    means = model.family.mean(
        posterior.eta[:, :], posterior.base, posterior.likelihood.outcome.offset
    )
    assert_allclose(model.predict(X), means.mean(axis=0), rtol=5e-3)
    noise = slice(model.family.n_intercepts, None)
    assert_allclose(model.base[:, noise], posterior.base[:, noise], rtol=5e-3, atol=1e-3)


def loo_targets(reference):
    posterior = only(reference)
    weights = leave_out_weights(posterior, reference.cohort.groups).weights
    return Targets(posterior, clustered(posterior, 3, 0), weights)


@pytest.mark.parametrize(
    ("kind", "error"), [("gaussian", 1e-6), ("binomial", 0.02), ("gamma", 0.02)]
)
def test_a_fold_s_step_gives_the_objective_of_its_own_fit(kind, error):
    targets = loo_targets(grouped_reference(*with_sites(kind), draws=300))
    anchor, folds = anchor_of(targets, frozenset(KEPT), None), np.arange(0, 150, 30)
    for fold, found in zip(folds, anchor.limits(folds)[0], strict=True):
        pairs = zip(targets.shares, targets.clusters, strict=True)
        groups = np.array([shares[fold] @ targets.groups[draws] for shares, draws in pairs])
        variances = np.cumsum(
            [2 * one.size + 1 for one in targets.posterior.design.encoder.varying]
        )
        groups[:, [*variances - 1, -1]] = targets.whole_groups[:, [*variances - 1, -1]]
        fit = anchor.grouped.project(targets.statistics(np.array([fold]))[0], groups)
        assert found == pytest.approx(targets.cluster_weights[fold] @ fit.value, abs=error)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "poisson", "cox"])
def test_screening_beside_group_terms_bounds_every_candidate(kind):
    targets = loo_targets(grouped_reference(*with_sites(kind), draws=300))
    search, folds = ForwardSearch({"y": [targets]}), np.arange(0, 150, 10)
    held, options = frozenset(["(1|site)", "(1|ward)"]), ["a", "b", "g", "noise0", "noise1"]
    parent = anchor_of(targets, held, None)
    upper = screened_beside_groups(parent, options, search.ceilings[0], folds)
    exact = np.array([anchor_of(targets, held | {t}, parent).limits(folds)[0] for t in options])
    assert (exact[:, 0] <= upper[:, 0]).all()
    assert (exact <= upper + 0.01).all()
    assert (upper[3:, 0] < exact[0, 0]).all()  # the noise is ruled out


def test_a_slope_waits_for_its_intercept_and_its_common_term(binary):
    ranking = binary[0].search(9, clusters=2, draws=30, validate=None).ranking
    assert ranking.index("(a|site)") > max(ranking.index("a"), ranking.index("(1|site)"))
    assert set(binary[0].projected(["a | site"], draws=5).encoder.names) == {"a", *KEPT[2:4]}


@pytest.mark.parametrize("spelling", ["(1|ward)", "1 | ward", "ward"])
def test_a_group_term_can_be_forced(spelling):
    reference = grouped_reference(*with_sites("gaussian"), force=[spelling])
    path = reference.search(2, clusters=2, draws=30, validate=None)
    assert path.forced == ["(1|ward)"]
    assert "(1|ward)" not in path.ranking
    assert reference.projected(["a"], draws=5).inputs == ["a", "ward"]


def test_a_new_group_is_integrated_over_its_variance(binary):
    reference, X = binary
    model = reference.projected(["a", "(1|site)"])
    rows = X[:5].assign(site="elsewhere")
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    linear = model.base + model.slopes[:, 0] * rows["a"].to_numpy()
    risks = expit(linear[..., None] + model.groups[0].sd[:, None, None] * nodes)
    assert_allclose(model.predict(rows), risks.mean(axis=0) @ weights / weights.sum(), atol=0.005)
    assert_array_equal(model.predict(rows), model.predict(rows.assign(site=None)))
    with pytest.warns(bs.BayeselWarning, match="predicted as a new one"):
        new = model.predict_interval(rows)
    known = model.predict_interval(rows.assign(site=" S3"))
    assert_array_equal(known["estimate"], model.predict(rows.assign(site="s3")))
    assert (new["upper"] - new["lower"] > known["upper"] - known["lower"]).all()
    assert model.review(rows)["assumed"].str.contains("new one").all()


def test_an_unknown_input_widens_a_known_group_s_limits(binary):
    reference, X = binary
    model = reference.projected(["a", "(1|site)"], draws=50)
    typical = X[:5].assign(a=X["a"].mean())
    with pytest.warns(bs.BayeselWarning, match="unknown"):
        unknown = model.predict_interval(typical.assign(a=np.nan))
    known = model.predict_interval(typical)
    assert_allclose(unknown["estimate"], known["estimate"], atol=1e-6)
    assert (unknown["upper"] - unknown["lower"] > known["upper"] - known["lower"] + 0.1).all()


def test_an_unknown_input_is_as_uncertain_as_its_group_s_own_slope_makes_it():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=2000), "site": np.arange(2000) % 2})
    mean = (3 * X["x"] * X["site"]).to_numpy()
    eta, y = mean + random.normal(0, 0.01, (40, 1)), mean + random.normal(size=2000)
    model = bs.Reference.from_draws(X, y, eta, sigma=1, formula="(x|site)").projected(["x|site"])
    with pytest.warns(bs.BayeselWarning, match="unknown"):
        lower, upper = model.interval(X[:2].assign(x=np.nan))
    assert_allclose((upper - lower) / 2, [0, 1.96 * 3 * X["x"].std()], atol=0.1)


def test_survival_strata_and_late_entry_take_group_terms():
    X, y, _ = with_sites("cox")
    y = y.assign(start=y["time"] * (X["noise0"] > 1) / 2)
    reference = grouped_reference(X, y, bs.Cox(entry="start", strata="g"), "a + b + (1|site)", 10)
    model = reference.projected(["a", "b", "(1|site)"], draws=10)
    own = only(reference).group_effects["1|site"].draws
    assert_allclose(model.groups[0].effects, own.effects, atol=2e-3)
    assert np.isfinite(model.predict(X, 0.5)).all()


def test_frailty_is_not_taken_for_hazards_that_fade():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=1500), "site": random.integers(15, size=1500)})
    times = random.exponential(np.exp(-X["a"] - 1.5 * random.normal(size=15)[X["site"]]))
    y = pd.DataFrame({"time": times, "status": 1})
    reference = grouped_reference(X, y, bs.Cox(), "a + (1|site)", draws=10)
    checks = [
        HazardCheck(reference.projected(terms, draws=10), X, *reference.cohort.outcomes.values())
        for terms in (["a"], ["a", "(1|site)"])
    ]
    assert [fails(check.tests()) for check in checks] == [True, False]


def test_clusters_integrate_over_a_new_group_too(binary):
    reference, X = binary
    rows, terms = X[:20].assign(site="elsewhere"), ["a", "(1|site)"]
    by_draws, as_one = reference.projected(terms), reference.projected(terms, clusters=1)
    assert_allclose(as_one.predict(rows), by_draws.predict(rows), atol=0.015)


def test_the_summary_has_a_row_for_a_group_term_and_not_for_each_group(binary):
    model = binary[0].projected(["a", "(1|site)"], draws=50)
    summary = model.summary()
    assert list(summary.index) == ["a", "sd(1|site)"]
    assert summary.loc["sd(1|site)", "estimate"] == pytest.approx(model.groups[0].sd.mean())
    effects = model.group_effects().loc["1|site", "estimate"]
    assert list(effects.index) == [*(f"s{code}" for code in range(7)), "a new group"]
    assert effects["s0"] > 0 > effects["s6"]  # they stand in for b, whose effect is negative


def test_nested_groups_with_gaps_and_many_labels():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=1200), "site": np.arange(1200) % 2})
    X["id"] = [f"P{code}" for code in np.arange(1200) // 2]
    X.loc[:3, "site"] = np.nan
    y, eta = X["x"] + random.normal(size=1200), X["x"].to_numpy() * random.normal(1, 0.03, (30, 1))
    formula = "x + (1|id) + (1|site:id)"
    encoder = bs.Reference.from_draws(
        X[:700], y[:700], eta[:, :700], sigma=1, formula=formula
    ).design.encoder
    codes = encoder.group_codes(X)
    assert [one.size - 1 for one in encoder.varying] == [350, 698]
    assert_array_equal(codes[700:], [[350, 698]] * 500)
    assert (
        len(
            bs.Reference.from_draws(X, y, eta, sigma=1, formula="(1|id)")
            .design.encoder.varying[0]
            .grouping.levels
        )
        == 600
    )


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (bs.Lasso(formula="a + (1|site)"), r"only Projection .* C\(site\)"),
        (bs.Horseshoe(formula="a + (a|site)"), "only Projection"),
        (bs.Projection(formula="a + (1|sight)"), "'sight' is not known"),
        (bs.Projection(formula="site + (1|site)"), "groups by 'site'"),
        (bs.Projection(formula="a + (1|site)", force=["(1|ward)"]), "force"),
        (bs.Projection(formula="a + (1|site)", reference="a + b"), "add it to reference="),
        (bs.Projection(formula="a + (1|site)", search="l1"), "forward search"),
    ],
)
def test_what_cannot_be_done_is_said(method, message):
    X, y, _ = with_sites("binomial")
    with pytest.raises(bs.DataError, match=message):
        method.fit(X, y)


def test_unordered_categories_take_no_group_terms():
    X, y, family = with_sites("multinomial")
    with pytest.raises(bs.DataError, match="no group terms"):
        bs.Projection(formula="a + (1|site)", family=family).fit(X, y)
