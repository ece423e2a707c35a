"""The fast search against the plain one, and the awkward inputs of a search."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit
from simulate import OUTCOMES, laplace_reference
from support import binary_outcome, planted

import bayesel as bs
from bayesel.fitting.newton import maximise
from bayesel.projection.costs import Costs
from bayesel.projection.draws import clustered
from bayesel.projection.forward import ForwardSearch
from bayesel.projection.projector import RIDGE
from bayesel.projection.targets import Anchor, Targets
from bayesel.projection.validators import leave_out_weights


def plain_objective(posterior, clusters, weights, terms):
    """Every fit from scratch, on statistics computed for these columns alone."""
    matrix = posterior.design.matrix[:, posterior.design.encoder.columns_of(terms)]
    likelihood = posterior.likelihood.on(matrix)
    statistics = likelihood.statistics(posterior.eta, posterior.base)
    means = np.array([np.average(statistics[c], axis=0, weights=weights[c]) for c in clusters])
    target = likelihood.toward(means)
    values = maximise(target, target.start(), ridge=RIDGE, tolerance=1e-12).value
    return np.array([weights[c].sum() for c in clusters]) @ values


def plain_search(objective, candidates, depth, prices):
    path = []
    for _ in range(depth):
        before = objective(path)
        gains = {
            t: (objective([*path, t]) - before) / prices.get(t, 1)
            for t in candidates
            if t not in path
        }
        path.append(max(gains, key=gains.get))
    return path


def loo_targets(reference, name):
    posterior = reference.posteriors[name][0]
    weights = leave_out_weights(posterior, reference.cohort.groups).weights
    return Targets(posterior, clustered(posterior, 3, 0), weights)


def assert_equals_plain_search(reference, prices, every):
    targets = {name: [loo_targets(reference, name)] for name in reference.posteriors}
    design = reference.design
    search = ForwardSearch(targets, Costs.read(design.encoder, (), prices or None, None, None))
    for _ in range(5):
        search.advance()

    def value(part, fold, terms):
        return plain_objective(part.posterior, part.clusters, part.draw_weights[fold], terms)

    parts = [part for (part,) in targets.values()]
    spans = [value(part, 0, design.candidates) - value(part, 0, []) for part in parts]
    # Folds that leave the common path are the ones that test the brackets.
    strays = [fold for fold, path in enumerate(search.paths) if path != search.paths[0]]
    for fold in {
        *range(0, len(search.paths), every),
        *strays[:: max(1, len(strays) * every // 40)],
    }:

        def objective(terms, fold=fold):
            return sum(
                value(part, fold, terms) / span for part, span in zip(parts, spans, strict=True)
            )

        assert search.paths[fold] == plain_search(objective, design.candidates, 5, prices)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_fast_search_equals_the_plain_one(kind):
    assert_equals_plain_search(laplace_reference(*OUTCOMES[kind](50, 0), draws=100), {}, every=20)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["binomial", "gaussian", "poisson", "multinomial", "fine_gray"])
@settings(max_examples=3)
@given(seed=st.integers(1, 1000), priced=st.booleans())
def test_the_fast_search_equals_the_plain_one_in_every_fold(kind, seed, priced):
    X, y, family = OUTCOMES[kind](45, seed)
    prices = dict(zip(X.columns[:7], np.random.default_rng(seed).uniform(1, 5, 7), strict=True))
    assert_equals_plain_search(
        laplace_reference(X, y, family, 100, seed), prices if priced else {}, 1
    )


def test_the_fast_search_equals_the_plain_one_for_several_outcomes_with_costs():
    X, died, _ = OUTCOMES["binomial"](50, 1)
    y = pd.DataFrame({"died": died, "size": OUTCOMES["gaussian"](50, 1)[1] + X["noise1"]})
    reference = laplace_reference(X, y, {"died": None, "size": None}, draws=100)
    assert_equals_plain_search(
        reference, dict(zip(X.columns, [9, 2, 1, 3, 1, 2, 1], strict=True)), 15
    )


@pytest.mark.parametrize("kind", ["binomial", "gaussian", "poisson", "multinomial", "cox"])
@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_the_brackets_hold_each_fold_s_objective(kind, seed):
    reference = laplace_reference(*OUTCOMES[kind](60, seed), draws=100, seed=seed)
    anchor = Anchor(loo_targets(reference, *reference.posteriors), frozenset({"a", "g"}), None)
    folds = np.arange(1, 61)
    exact = anchor.limits(folds, 2)[0]
    for effort in (0, 1):
        lower, upper = anchor.limits(folds, effort)
        assert (lower - 1e-6 <= exact).all()
        assert (exact <= upper + 1e-6).all()


@pytest.mark.parametrize("kind", OUTCOMES)
def test_projection_on_all_terms_returns_the_reference(kind):
    reference = laplace_reference(*OUTCOMES[kind](150, 2), draws=30)
    ((posterior,),) = reference.posteriors.values()
    model = reference.project(reference.design.candidates, draws=30)
    centred = model.encoder.transform(reference.cohort.table) - reference.design.centre
    np.testing.assert_allclose(centred @ model.slopes, posterior.eta, atol=2e-3)
    if model.family.kind != "survival":  # which predicts with Breslow's baseline
        absorbed = (reference.design.centre @ model.slopes) @ model.family.shift.T
        np.testing.assert_allclose(model.base + absorbed, posterior.base, atol=2e-3)


@pytest.mark.parametrize("kind", ["ordinal", "negative_binomial"])
def test_projection_minimises_the_kl_divergence(kind):
    X, y, family = OUTCOMES[kind](60, 3)
    reference = laplace_reference(X, y, family, draws=1)
    ((posterior,),) = reference.posteriors.values()

    def log_mass(eta, base):
        if kind == "ordinal":
            return np.log(
                np.maximum(np.diff(expit(base - eta[:, None]), prepend=0, append=1), 1e-300)
            )
        linear = (eta + base[0] + np.log(X["years"].to_numpy()))[:, None]
        return stats.nbinom.logpmf(np.arange(1200), np.exp(base[1]), expit(base[1] - linear))

    target = np.exp(log_mass(posterior.eta[0, :, 0], posterior.base[0]))
    best = optimize.minimize(
        lambda theta: -(target * log_mass(theta[-1] * X["a"].to_numpy(), theta[:-1])).sum(),
        [*posterior.base[0], 0],
        method="BFGS",
        jac="3-point",
    )
    model = reference.project(["a"], draws=1)
    np.testing.assert_allclose([*model.base[0], model.slopes.item()], best.x, atol=1e-4)


@pytest.mark.parametrize("family", [bs.Ordinal(), bs.Multinomial(levels=[0, 1])])
def test_two_categories_project_as_the_binomial(family):
    X, y, _ = OUTCOMES["binomial"](100, 4)
    reference = laplace_reference(X, y, family, draws=30)
    ((posterior,),) = reference.posteriors.values()
    eta = posterior.eta[..., 0] + posterior.base * posterior.likelihood.family.shift[0, 0]
    binomial = bs.Reference.from_draws(X, y, eta).project(["a", "g"], draws=30)
    np.testing.assert_allclose(
        reference.project(["a", "g"], draws=30).slopes, binomial.slopes, atol=1e-4
    )


@pytest.mark.parametrize("method", ["forward", "l1"])
@pytest.mark.parametrize("kind", OUTCOMES)
def test_planted_terms_come_first(kind, method):
    reference = laplace_reference(*OUTCOMES[kind](500, 5), draws=60, force=["noise2"])
    path = reference.search(4, clusters=3, draws=30, validate=None, method=method)
    assert set(path.ranking[:3]) == {"a", "b", "g"}
    assert "noise2" not in path.ranking


@pytest.mark.parametrize("method", ["forward", "l1"])
def test_twin_columns_and_near_separation_stay_finite(method):
    X, eta = planted(80)
    X["twin"] = X["a"] + 1e-8 * X["b"]
    draws = 12 * eta * np.random.default_rng(0).uniform(0.7, 1.3, (100, 1))
    path = bs.Reference.from_draws(X, binary_outcome(12 * eta), draws).search(
        clusters=5, draws=30, method=method
    )
    assert np.isfinite(path.table.drop(columns="term").to_numpy()).all()
    assert (np.diff(path.table["explained"]) > -1e-8).all()


def test_a_capped_search_gives_its_largest_size_and_says_why():
    path = laplace_reference(*OUTCOMES["binomial"](400, 6)).search(1, draws=50)
    with pytest.warns(bs.BayeselWarning, match="max_terms=1"):
        assert path.suggest_size() == 1


def test_copies_of_a_row_leave_together():
    X, y, _ = OUTCOMES["gaussian"](40, 7)
    rows = np.arange(40).repeat(2)
    together, apart = (
        laplace_reference(X.iloc[rows], y.iloc[rows], draws=2000, groups=groups).search(1, 2, 50)
        for groups in (rows, None)
    )
    # Left out alone, a row is still predicted by its copy.
    assert together.reference["elpd"].iloc[0] < apart.reference["elpd"].iloc[0] - 3


def test_equal_costs_give_the_plain_ranking():
    reference = laplace_reference(*OUTCOMES["binomial"](100, 8))
    costs = dict.fromkeys(reference.design.candidates, 3)
    plain, priced = (reference.search(clusters=3, draws=30, costs=given) for given in (None, costs))
    assert priced.ranking == plain.ranking
    assert list(priced.table["cost"]) == list(range(0, 22, 3))


def test_costs_panels_and_budgets():
    X, eta = planted(300)
    X["twin"] = X["a"]
    reference = laplace_reference(X, binary_outcome(eta))
    costs = dict.fromkeys(X.columns, 5)

    def ranking(**options):
        return reference.search(clusters=3, draws=30, validate=None, **options).ranking

    assert ranking(costs=costs | {"twin": 4})[0] == "twin"
    assert ranking(costs=costs | {"a": 4})[0] == "a"
    assert len(ranking(costs=costs, budget=12)) == 2
    by_panel = {name: 5 for name in costs if name not in ("a", "g")} | {"count": 5}
    assert ranking(costs=by_panel, panels={"count": ["a", "g"]}, budget=5) == ["a", "g"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"nois1": 1}}, "Did you mean 'noise1'"),
        ({"costs": {"a": -1}}, "0 or more"),
        ({"budget": 3}, "need costs"),
        ({"costs": {"a": 1}, "method": "l1"}, "forward search"),
        ({"costs": {"a": 1, "p": 2}, "panels": {"p": ["a"]}}, "through the panel"),
        ({"validate": "kfold"}, "refit"),
        ({"clusters": 0}, "clusters"),
        ({"methd": "l1"}, "Did you mean 'method'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bs.DataError, match=message):
        laplace_reference(*OUTCOMES["binomial"](50, 9), draws=30).search(**options)


def test_no_outcome_is_sacrificed_to_the_others():
    X, eta = planted(300)
    noise = np.random.default_rng(1).normal(size=(3, 300))
    y = pd.DataFrame(
        {"u": eta + noise[0], "v": 9 * eta + noise[1], "w": 0.5 * X["noise1"] + noise[2]}
    )
    path = laplace_reference(X, y, dict.fromkeys(y)).search(clusters=3, draws=50)
    assert {"a", "b", "g", "noise1"} <= set(path.ranking[: path.suggest_size()])
    assert path.table.index.names == ["outcome", "size"]


def test_leave_one_out_does_not_break_ties_backwards():
    X = pd.DataFrame({"smoker": [1.0] * 40 + [0.0] * 160})
    y = [1] * 30 + [0] * 10 + [1] * 50 + [0] * 110
    aucs = laplace_reference(X, y).search(clusters=2, draws=50).table["auc"]
    np.testing.assert_allclose(aucs, [0.5, (30 / 80 + 110 / 120) / 2])


def test_neither_an_excluded_term_nor_a_budget_lets_noise_in():
    X, y, _ = OUTCOMES["binomial"](600, 10)
    reference, options = laplace_reference(X, y), {"clusters": 3, "draws": 50}
    for limit in (
        {"exclude": ["b"]},
        {"costs": dict.fromkeys(X.columns, 1) | {"b": 9}, "budget": 6},
    ):
        path = reference.search(**options, **limit)
        assert {"a", "g"} <= set(path.ranking[: path.suggest_size()])
        assert path.suggest_size() <= 4 < len(path.ranking)


def test_clusters_give_no_intervals():
    X, y, _ = OUTCOMES["binomial"](100, 11)
    model = laplace_reference(X, y).project(["a"], clusters=5)
    assert model.summary()[["lower", "upper"]].isna().all(axis=None)
    assert np.isnan(model.interval(X)).all()


@pytest.mark.parametrize("rounding", [np.ceil, np.floor])
def test_coarse_survival_times_give_efron_s_fit(rounding):
    X, y, family = OUTCOMES["cox"](1500, 12)
    y["time"] = rounding(2 * y["time"])
    model = laplace_reference(X, y, family).project(["a", "b", "g"], draws=100)
    efron = bs.Full(family=family).fit(X[["a", "b", "g"]], y)
    np.testing.assert_allclose(model.mean_slopes, efron.coef_, rtol=0.1, atol=0.03)
    assert model.predict(X, 1).mean() == pytest.approx(efron.predict_risk(X, 1).mean(), abs=0.02)
