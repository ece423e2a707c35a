"""A reference with a formula of its own, and with group-level terms."""

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesel as bs

SITE_EFFECTS = pd.Series([-1.5, -0.8, 0, 0, 0.8, 1.5], list("abcdef"))
MULTILEVEL = "y ~ bs(a, df=4) + b + g + (1|site)"


def sites(rows=400):
    X, eta = support.planted(rows)
    X["site"] = np.random.default_rng(1).choice(SITE_EFFECTS.index, rows)
    return X, eta + SITE_EFFECTS[X["site"]].to_numpy()


@pytest.fixture(scope="module")
def fitted():
    X, eta = sites()
    X.loc[::20, "b"] = np.nan
    model = bs.Projection(reference=MULTILEVEL, random_state=1)
    return model.fit(X, support.binary_outcome(eta)), X


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "y ~ aa + (1|site)"}, "reference: 'aa' is not known"),
        ({"reference": "y ~ a + (1|sight)"}, "reference: 'sight' is not known"),
        ({"reference": "y ~ hsgp(a)"}, "reference: function: 'hsgp'"),
        ({"reference": "y ~ log(a)"}, "Column 'a', row"),
        ({"reference": MULTILEVEL, "formula": "a + site"}, "groups by 'site'"),
        ({"reference": MULTILEVEL, "force": ["site"]}, "groups by 'site'"),
    ],
)
def test_a_bad_reference_is_refused(options, message):
    X, eta = sites(60)
    with pytest.raises(bs.DataError, match=message):
        bs.Projection(**options).fit(X, support.binary_outcome(eta))


def test_submodels_are_plain_and_need_no_site(fitted):
    model, X = fitted
    assert set(model.ranking_[:3]) == {"a", "b", "g"}
    assert "site" not in model.candidates_
    assert_array_equal(model.predict_proba(X.drop(columns="site")), model.predict_proba(X))


def test_site_effects_do_not_make_the_rule_keep_noise(fitted):
    assert set(fitted[0].selected_) == {"a", "b", "g"}


def test_site_effects_are_recovered(fitted):
    posterior = fitted[0].idata_.posterior
    found = np.array([posterior[f"1|site[{site}]"].mean() for site in SITE_EFFECTS.index])
    assert_allclose(found - found.mean(), SITE_EFFECTS, atol=0.65)  # two standard errors


def test_a_new_site_is_drawn_from_the_population_of_sites(fitted):
    model, X = fitted
    ((posterior,),) = model.reference_.posteriors.values()
    assert_allclose(posterior.eta_of(X), posterior.eta, atol=1e-9)
    draws = model.idata_.posterior
    eta = posterior.eta_of(X.iloc[[1, 1]].assign(site=["a", "new"]))[:, :][..., 0]
    effects = eta - eta[:, :1] + draws["1|site[a]"].values.reshape(-1, 1)
    standard = effects[:, 1] / draws["1|site_sigma"].values.ravel()
    assert stats.kstest(standard, "norm").statistic < 0.02


@pytest.mark.slow
def test_the_posterior_of_a_random_intercept_model_is_the_exact_one():
    """With a Gaussian outcome the effects integrate out, leaving a grid over the two scales."""
    random, codes = np.random.default_rng(3), np.repeat(np.arange(5), [3, 5, 8, 12, 20])
    y = 10 + 3 * (random.normal(size=5)[codes] + random.normal(size=48))
    X = pd.DataFrame({"site": codes, "x": random.normal(size=48)})
    options = {"sampler": bs.Sampler(draws=2000), "validate": None, "random_state": 1}
    draws = bs.Projection(reference="y ~ (1|site)", **options).fit(X, y).idata_.posterior

    z, same = (y - y.mean()) / y.std(), codes[:, None] == codes
    grid = [(s, t) for s in np.linspace(0.3, 1.5, 30) for t in np.arange(0.025, 4, 0.05)]
    weights, values = [], []
    for sigma, tau in grid:
        covariance = 5**2 + tau**2 * same + sigma**2 * np.eye(48)
        weights.append(
            stats.multivariate_normal.pdf(z, cov=covariance) * stats.norm.pdf([sigma, tau]).prod()
        )
        solved = np.linalg.solve(covariance, z)
        values.append([sigma, tau, tau**2 * solved[codes == 0].sum(), 5**2 * solved.sum()])
    exact = np.average(values, axis=0, weights=weights) * y.std() + [0, 0, 0, y.mean()]
    found = [draws[name].mean() for name in ("sigma", "1|site_sigma", "1|site[0]", "Intercept")]
    assert_allclose(found, exact, atol=0.1)


@pytest.mark.slow
def test_k_fold_by_site_with_a_bambi_formula_and_a_withheld_column():
    import bambi

    X, eta = sites(300)
    reference = bambi.Formula("y ~ a + b + g + (a|site)")
    model = bs.Projection(
        reference=reference, formula=". - b", validate="kfold", folds=3, size=2, random_state=1
    ).fit(X, support.binary_outcome(eta), groups="site")
    assert model.path_.validation == "kfold"
    assert set(model.selected_) == {"a", "g"}
    assert "b" not in model.candidates_


@pytest.mark.slow
def test_a_multilevel_spline_reference_is_validated_leave_one_site_out():
    table = pd.read_csv(support.shared_path("data/heart_uci.csv"))
    table["chol"] = table["chol"].replace(0, np.nan)
    X = table[["age", "sex", "cp", "chol", "exang", "oldpeak", "site"]].astype({"cp": "category"})
    reference = "y ~ bs(age, df=4) + sex + cp + chol + exang + oldpeak + (1|site)"
    methods = {"projection": bs.Projection(reference=reference), "full": bs.Full()}
    results = bs.compare(methods, X, table["num"] > 0, [bs.Sites("site")], random_state=1)
    assert results.failures.empty
    for model in results.models.values():
        assert "cp" in model.selected_
        assert set(model.selected_) <= set(X) - {"site"}
    auc = results.scores.query("scheme == 'sites' and metric == 'auc' and method == 'projection'")
    assert len(auc) == 4
    assert auc["value"].min() > 0.65


@pytest.mark.slow
def test_a_survival_reference_takes_group_terms():
    X, eta = sites()
    options = {"family": bs.Cox("time", "status"), "size": 3, "random_state": 1}
    model = bs.Projection(reference="y ~ . + (1|site)", **options)
    draws = model.fit(X, support.survival_outcome(eta)).idata_.posterior
    assert_allclose([draws["a"].mean(), draws["b"].mean()], [1.2, -0.8], atol=0.2)
    assert set(model.selected_) == {"a", "b", "g"}
