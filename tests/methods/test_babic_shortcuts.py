"""The search skips fits. Its oracle refits every candidate from nothing."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.bounds import gain_limits, loss_limits
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood
from bayesel.fitting.newton import maximise
from bayesel.fitting.subsets import Subsets

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.BayeselWarning")

FAMILIES = {
    "died": "binomial",
    "level": "gaussian",
    "visits": "poisson",
    "stays": "negative_binomial",
    "grade": "ordinal",
    "site": "multinomial",
    "death": bs.Cox("death_time", "death"),
    "relapse": bs.FineGray(),
}
KINDS = ["plain", "aliased", "separated"]


def problem(seed, kind="plain", rows=150):
    """Correlated terms with weak effects, so that many calls are close."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 5)) + random.normal(size=(rows, 1))
    X = pd.DataFrame(values, columns=list("abcde"))
    X["g"], X["h"] = random.choice(list("pqrs"), (2, rows))

    def eta():
        return values @ random.normal(0, 0.25, 5) + 0.5 * (X["g"] == "p").to_numpy()

    y = support.survival_outcome(eta(), seed, competing=True)
    y[["death_time", "death"]] = support.survival_outcome(eta(), seed + 1).round(1)
    y["died"] = support.binary_outcome(eta(), seed)
    y["level"] = 100 * (eta() + random.normal(size=rows))
    y["visits"] = random.poisson(np.exp(eta() / 2))
    y["stays"] = random.poisson(np.exp(eta()) * random.gamma(*[(3, 1 / 3), (1, 1)][seed % 2], rows))
    y["grade"], y["site"] = (np.digitize(eta() + random.logistic(size=rows), [-1, 1]) for _ in "12")
    if kind == "aliased":
        X["sum"], X["copy"] = X["a"] + X["b"], X["c"] + 1e-9 * random.normal(size=rows)
        X.loc[:19, ["g", "h"]] = "not taken"
    if kind == "separated":
        y.loc[:5, ["status", "death", "died", "visits", "stays", "grade", "site"]] = 0
        X.loc[:2, "g"] = "rare"
        X["nearly_d"] = X["d"] + X.index.isin([3, 4, 5])  # separates only together with d
    return X, y


def exhaustive(design, score):
    """The terms from last dropped to first, and the score at each size."""
    held = frozenset(design.candidates)
    ranking, scores = [], [score(held)]
    while held:
        options = {term: score(held - {term}) for term in design.removable(held)}
        ranking.insert(0, [t for t in options if options[t] < min(options.values()) + 1e-6][-1])
        scores.insert(0, options[ranking[0]])
        held -= {ranking[0]}
    return ranking, np.array(scores)


def plain_bic(design, family, outcome):
    @cache
    def bic(terms):
        model = fit_maximum_likelihood(design.subset(design.completed(terms)), family, outcome)
        return -2 * model.log_likelihood + model.slopes.size * np.log(family.sample_size(outcome))

    return bic


def assert_exhaustive(X, y, family, **options):
    model = bs.BaBIC(family=family, **options).fit(X, y)
    cohort = read_cohort(X, y, family)
    design = learn_design(cohort.table, model.design_options())
    parts = []
    for name, one in cohort.families.items():
        bic = plain_bic(design, one, cohort.outcomes[name])
        ranking, scores = exhaustive(design, bic)
        assert model.individual_paths_[name]["term"].tolist()[1:] == ranking
        assert_allclose(model.individual_paths_[name]["bic"], scores, rtol=0, atol=1e-6)
        scale = scores[-1] - scores.min() or np.log(one.sample_size(cohort.outcomes[name]))
        parts.append((bic, scores.min(), scale))
    ranking, scores = exhaustive(
        design, lambda terms: np.mean([abs(bic(terms) - best) / by for bic, best, by in parts])
    )
    assert model.ranking_ == ranking
    assert_allclose(model.path_["babic"], scores, atol=1e-6)
    assert set(model.selected_) == {*design.forced, *ranking[: scores.argmin()]}
    return ranking


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))]
)
def test_the_path_is_that_of_exhaustive_refitting(seed, kind):
    assert_exhaustive(*problem(seed, kind), FAMILIES, force=["e"] if seed % 2 else None)


def test_an_interaction_leaves_before_its_lower_order_terms():
    X, y = problem(0)
    y["level"] += 100 * X["a"] * X["b"]
    family = {name: FAMILIES[name] for name in ("level", "relapse")}
    ranking = assert_exhaustive(X, y, family, formula="a * b + c * g + d")
    assert max(map(ranking.index, "ab")) < ranking.index("a:b")


def test_a_dispersion_that_only_a_smaller_model_needs():
    """The full model's counts are less varied than Poisson's, so its dispersion is at a limit."""
    X, _ = problem(0)
    y = np.exp(1 + X["a"] / 2 + X["b"] / 3).round().rename("stays")
    assert_exhaustive(X, y, "negative_binomial")


@given(st.integers(0, 10_000), st.sampled_from(list(FAMILIES)), st.sampled_from(KINDS))
def test_every_candidate_lies_within_its_limits(seed, name, kind):
    cohort = read_cohort(*problem(seed, kind), {name: FAMILIES[name]})
    design = learn_design(cohort.table, DesignOptions())
    subsets = Subsets(design, cohort.families[name], cohort.outcomes[name])
    lower, _, upper = subsets.limits_without(subsets.full, design.candidates)
    bic = plain_bic(design, cohort.families[name], cohort.outcomes[name])
    exact = np.array([bic(subsets.full - {term}) for term in design.candidates])
    assert (lower <= exact).all() and (exact <= upper).all()
    fitted = subsets.bic_without(subsets.full, design.candidates)
    assert_allclose(fitted, exact, rtol=0, atol=1e-6)


@given(st.integers(0, 10_000), st.sampled_from(list(FAMILIES)), st.floats(1e-3, 0.3))
def test_the_gain_to_the_maximum_lies_within_its_limits(seed, name, distance):
    cohort = read_cohort(*problem(seed), {name: FAMILIES[name]})
    matrix = learn_design(cohort.table, DesignOptions()).matrix
    likelihood = cohort.families[name].likelihood(cohort.outcomes[name]).on(matrix)
    top = maximise(likelihood, likelihood.start())
    theta = top.theta + np.random.default_rng(seed).normal(0, distance, top.theta.shape)
    value, gradient = likelihood.score(theta)
    inverse_factor = inverse_cholesky(likelihood.information(theta))
    decrement = np.sum((inverse_factor[0] @ gradient[0]) ** 2)
    lower, upper = gain_limits(decrement, likelihood.self_concordance(inverse_factor))
    slack = 1e-9 * likelihood.unit
    assert lower - slack <= top.value - value <= upper + slack


def test_limits_enclose_the_worst_cases():
    """With self_concordance 1, curvature exp(-r) or exp(r) gives these losses and gains exactly."""
    x, one = np.geomspace(1e-2, 50, 200), np.ones(1)
    lower, upper = loss_limits(x**2, one)
    assert (lower <= np.expm1(-x) + x).all() and (upper >= np.expm1(x) - x).all()
    lower, upper = gain_limits(x**2, one)
    assert (lower <= (1 + x) * np.log1p(x) - x).all() and np.isinf(upper[x >= 1]).all()
    near = x[x < 1]
    assert (upper[x < 1] >= (1 - near) * np.log1p(-near) + near).all()
    assert_allclose(loss_limits(np.array([0.0, 4]), np.inf * one), [[0, 0], [np.inf, np.inf]])
