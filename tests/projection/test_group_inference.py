"""What is learned of groups: whether they differ, how surely, and what a new one may be like."""

import numpy as np
import pandas as pd
import pytest
from grouped import grouped_reference, with_sites
from numpy.testing import assert_allclose
from simulate import KINDS

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.design.formula import parse_candidates
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.group_models import for_new_groups
from bayesel.fitting.pilot import with_residuals
from bayesel.reference.scaled import Scaled

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
SITES, EACH, DRAWS = 25, 8, 300


def exact_reference(seed, spread):
    """A balanced table with noise 1, in which x is centred in each site, has a simple posterior."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(SITES, EACH))
    x -= x.mean(axis=1, keepdims=True)
    y = 0.5 * x + spread * random.normal(size=(SITES, 1)) + random.normal(size=x.shape)
    means, grid = y.mean(axis=1), np.linspace(0.002, 3, 1500)
    total = grid**2 + 1 / EACH
    weights = total ** ((1 - SITES) / 2) * np.exp(-SITES * means.var() / total / 2 - grid**2 / 2)
    sd = random.choice(grid, (DRAWS, 1), p=weights / weights.sum())
    level = random.normal(means.mean(), np.sqrt((sd**2 + 1 / EACH) / SITES))
    kept = sd**2 / (sd**2 + 1 / EACH)
    effects = random.normal(kept * (means - level), np.sqrt(kept / EACH))
    slope = random.normal((x * y).sum() / (x**2).sum(), (x**2).sum() ** -0.5, (DRAWS, 1))
    eta = (level + effects).repeat(EACH, axis=1) + slope * x.ravel()
    X = pd.DataFrame({"x": x.ravel(), "site": np.arange(SITES).repeat(EACH)})
    return bs.Reference.from_draws(X, y.ravel(), eta, sigma=1, formula="x + (1|site)")


@pytest.mark.parametrize(("spread", "tables", "least", "most"), [(0, 12, 0, 2), (0.6, 3, 3, 3)])
def test_a_group_term_is_kept_only_if_the_groups_differ(spread, tables, least, most):
    paths = [exact_reference(seed, spread).search(clusters=3, draws=30) for seed in range(tables)]
    kept = [path.ranking[: path.suggest_size()] for path in paths]
    assert all("x" in terms for terms in kept)
    assert least <= sum("(1|site)" in terms for terms in kept) <= most


def design_effect(X, y, **per_row):
    """What the reference allows for: the weights' sum of squares counts as their sum."""
    options = DesignOptions(formula=parse_candidates("a + b + c + (1|site)", True))
    cohort = read_cohort(X, y, keep=options.named_columns, **per_row)
    design = learn_design(cohort.table, options)
    ((name, outcome),) = with_residuals(cohort, design).outcomes.items()
    power = Scaled(design, cohort.families[name], outcome).tempering.power
    return len(X) / (power * outcome.weights.sum())


def test_weights_and_repeated_patients_do_not_pass_for_differences_between_sites():
    random, rows = np.random.default_rng(0), np.arange(2000)
    X = pd.DataFrame(random.normal(size=(2000, 3)), columns=[*"abc"]).assign(site=rows // 40)
    noise, weights = random.normal(size=2000), np.exp(random.normal(size=2000))
    kish = np.mean(weights**2) / weights.mean() ** 2
    assert design_effect(X, noise, sample_weight=weights) == pytest.approx(kish, rel=0.01)
    alike = noise + random.normal(size=500).repeat(4)  # four rows, with a correlation of a half
    assert design_effect(X, alike, groups=rows // 4) == pytest.approx(1 + 3 * 0.5, rel=0.15)


def test_bare_draws_give_a_new_group_the_spread_that_the_known_ones_have_at_each_value():
    random, site = np.random.default_rng(0), np.arange(1500) // 10
    X = pd.DataFrame({"x": random.uniform(0, 6, 1500), "site": site})
    levels, slopes = random.normal(0, 0.5, (2, 150))
    mean = levels[site] + slopes[site] * X["x"].to_numpy()
    eta, y = mean + random.normal(0, 0.01, (300, 1)), mean + random.normal(size=1500)
    model = bs.Reference.from_draws(X, y, eta, sigma=1, formula="(x|site)").projected(["x|site"])
    new = pd.DataFrame({"x": [0, 3, 6], "site": "elsewhere"})
    known = (levels[:, None] + np.outer(slopes, new["x"])).std(axis=0)
    assert_allclose(model.eta_draws(new)[..., 0].std(axis=0), known, rtol=0.1)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "multinomial"])
def test_the_model_for_new_groups_predicts_as_the_whole_does_for_one(kind):
    X, y, family = with_sites(kind)
    model = grouped_reference(X, y, family, draws=10).projected(["a|site", "1|ward"], draws=10)
    of_sites = [one for one in model.encoder.varying if one.grouping.by == ("site",)]
    time, shorter = 0.5 if model.family.needs_time else None, for_new_groups(model, of_sites)
    assert_allclose(
        shorter.predict_interval(X.drop(columns="site"), time=time),
        model.predict_interval(X.assign(site="elsewhere"), time=time),
    )


def test_points_are_for_a_new_group():
    X, y, _ = with_sites("binomial", 300)
    model = grouped_reference(X, y, draws=100).project(["a", "g", "(1|site)"])
    score = model.points(scale=30)
    errors = score.predict(X.drop(columns="site")) - model.predict(X.assign(site="elsewhere"))
    assert abs(errors.mean()) < 0.005
    assert np.abs(errors).mean() < 0.02
    assert "new group" in score.notes[0]


def test_codes_of_groups_are_labels_however_long_they_are():
    X, y, _ = with_sites("gaussian")
    X["site"] = 2**60 + pd.factorize(X["site"])[0]
    eta = np.random.default_rng(0).normal(y.groupby(X["site"]).transform("mean"), 1e-6, (20, 150))
    model = bs.Reference.from_draws(X, y, eta, sigma=1, formula="(1|site)").project(["1|site"])
    assert_allclose(model.predict(X), eta[0], atol=1e-3)
    assert "new one" in model.review(X[:1].assign(site="elsewhere"))["assumed"].iloc[0]


@pytest.mark.parametrize(
    ("name", "gaps", "is_new"), [("site", 9, True), ("site", 10, False), ("patient", 10, True)]
)
def test_a_row_without_a_label_is_likened_only_to_many_without_a_site(name, gaps, is_new):
    X, y, _ = with_sites("gaussian")
    X[name], y = X["site"].mask(X.index < gaps), y + 5 * (X.index < gaps)
    model = grouped_reference(X, y, formula=f"(1|{name})", draws=20).projected([f"1|{name}"])
    unlabelled, new = (model.predict(X[:1].assign(**{name: one})) for one in (None, "elsewhere"))
    assert unlabelled == new if is_new else unlabelled > new + 2
    means = y[gaps:].groupby(X[name]).transform("mean")
    assert_allclose(model.predict(X[gaps:]), means, atol=0.5)
