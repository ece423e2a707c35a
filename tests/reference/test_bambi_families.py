"""Every family of Bambi's, against the densities and the predictions of Bambi and PyMC."""

import bambi
import numpy as np
import pandas as pd
import pytensor
import pytest
from numpy.testing import assert_allclose
from planted_draws import about, inference_data, posterior_of
from scipy.special import expit

import bayesel as bs
from bayesel.families import FAMILIES

ROWS = 60
CUTS = np.array([-0.6, 0.9])


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (ROWS, 2)), columns=["a", "z"])
    eta, kept = 0.5 + 0.2 * table["a"] - 0.1 * table["z"], random.random(ROWS) < 0.8
    grades = np.searchsorted(CUTS, eta + random.logistic(size=ROWS))
    return table.assign(
        real=eta + random.normal(size=ROWS),
        positive=random.gamma(3, np.exp(eta) / 3),
        cost=random.gamma(3, np.exp(eta) / 3) * kept,
        count=random.poisson(np.exp(eta)) * kept,
        share=random.beta(3 * expit(eta), 3 * expit(-eta)),
        died=random.binomial(1, expit(eta)),
        events=random.binomial(6, expit(eta)) * kept,
        trials=6,
        grade=pd.Categorical.from_codes(grades, ["mild", "marked", "severe"], ordered=True),
        years=random.uniform(0.8, 1.2, ROWS),
    )


# Outcome, family, link, other parameters, and whether it is exact.
TRIALS = "p(events, trials)"
CASES = [
    ("count", "negativebinomial", "log", {"alpha": 2}, True),
    ("positive", "gamma", "log", {"alpha": 3}, True),
    ("positive", "gamma", "inverse", {"alpha": 3}, False),
    ("real", "t", "identity", {"sigma": 1, "nu": 4}, False),
    ("real", "gaussian", "log", {"sigma": 1}, False),
    ("real", "laplace", "identity", {"b": 1}, False),
    ("real", "asymmetriclaplace", "identity", {"b": 1, "kappa": 1.4}, False),
    ("share", "beta", "logit", {"kappa": 3}, False),
    ("died", "bernoulli", "probit", {}, False),
    ("died", "bernoulli", "cloglog", {}, False),
    (TRIALS, "beta_binomial", "logit", {"kappa": 4}, False),
    (TRIALS, "zero_inflated_binomial", "logit", {"psi": 0.8}, False),
    ("count", "zero_inflated_poisson", "log", {"psi": 0.8}, False),
    ("count", "zero_inflated_negativebinomial", "log", {"alpha": 2, "psi": 0.8}, False),
    ("count", "hurdle_poisson", "log", {"psi": 0.7}, False),
    ("count", "hurdle_negativebinomial", "log", {"alpha": 2, "psi": 0.7}, False),
    ("cost", "hurdle_gamma", "log", {"alpha": 3, "psi": 0.8}, False),
    ("cost", "hurdle_lognormal", "identity", {"sigma": 0.6, "psi": 0.8}, False),
    ("positive", "exponential", "log", {}, False),
    ("positive", "weibull", "log", {"alpha": 2}, False),
    ("positive", "wald", "inverse_squared", {"lam": 3}, False),
    ("grade", "cumulative", "logit", {"threshold": CUTS}, True),
    ("grade", "cumulative", "probit", {"threshold": CUTS}, False),
    ("grade", "sratio", "logit", {"threshold": CUTS}, False),
]


def planted(others):
    draws = about({"Intercept": 0.5, "a": 0.2, "z": -0.1, **others})
    if "threshold" in others:
        del draws["Intercept"]
        return draws, posterior_of(
            draws | {"threshold": (("threshold_dim",), draws["threshold"])}, threshold_dim=[0, 1]
        )
    return draws, posterior_of(draws)


@pytest.mark.parametrize(("outcome", "family", "link", "others", "exact"), CASES)
def test_all_terms_give_back_the_draws_and_bambis_densities(
    data, outcome, family, link, others, exact
):
    model = bambi.Model(f"{outcome} ~ a + z", data, family=family, link=link)
    draws, posterior = planted(others)
    idata = inference_data(posterior=posterior)
    reference = bs.Reference.from_bambi(model, idata)
    submodel = reference.projected(["a", "z"])
    assert (type(submodel.family) in FAMILIES.values()) == exact
    for name in {"Intercept", "a", "z"} & {*draws}:
        assert_allclose(submodel.coefficients[name], draws[name].ravel(), atol=1e-4)

    (own,) = reference.cohort.outcomes.values()
    found = submodel.assess(data, own, None).log_density
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        if "threshold" in others:
            chances = model.predict(idata, inplace=False).posterior["p"].values
            theirs = np.log(chances[:, :, range(ROWS), data["grade"].cat.codes])
        else:
            (theirs,) = model.compute_log_likelihood(idata, inplace=False).log_likelihood.values()
    assert_allclose(found, np.log(np.exp(np.asarray(theirs)).mean(axis=(0, 1))), atol=1e-4)

    # Simulated outcomes have the predicted mean.
    eta = np.zeros((400, ROWS, 1)) + 0.1
    base = submodel.base[:1].repeat(400, axis=0)
    new = submodel.family.simulate(eta, base, own, np.random.default_rng(1)) / own.trials
    mean = submodel.family.mean(eta, base, own.offset)[0, 0]
    mean = mean @ np.arange(3) if "threshold" in others else mean
    assert abs(new.mean() - mean) < 4 * new.std() / np.sqrt(new.size)


def test_unordered_categories_are_exact(data):
    table = data.assign(grade=data["grade"].astype(str))
    model = bambi.Model("grade ~ a + z", table, family="categorical")
    draws = about({"Intercept": [-0.2, 0.1], "a": [-0.3, 0.2], "z": [0.1, -0.1]})
    variables = {name: (("grade_reduced_dim",), values) for name, values in draws.items()}
    idata = inference_data(posterior=posterior_of(variables, grade_reduced_dim=["mild", "severe"]))
    for latent in (False, True):
        submodel = bs.Reference.from_bambi(model, idata, latent=latent).projected(["a", "z"])
        assert_allclose(submodel.coefficients["a -> severe"], draws["a"][..., 1].ravel(), atol=1e-4)
        theirs = model.predict(idata, inplace=False).posterior["p"].mean(("chain", "draw"))
        assert_allclose(submodel.predict(table), theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("outcome", "family", "others"),
    [("count", "negativebinomial", {"alpha": 2}), ("positive", "gamma", {"alpha": 3})],
)
def test_an_offset_reaches_new_rows(data, outcome, family, others):
    formula = f"{outcome} ~ a + z + offset(log(years))"
    model, (draws, posterior) = (
        bambi.Model(formula, data, family=family, link="log"),
        planted(others),
    )
    submodel = bs.Reference.from_bambi(model, inference_data(posterior=posterior)).projected(
        ["a", "z"]
    )
    found = submodel.predict(pd.DataFrame({"a": 0.0, "z": 0.0, "years": [1, 3]}))
    assert_allclose(found, np.exp(draws["Intercept"]).mean() * np.array([1, 3]), rtol=1e-4)


@pytest.mark.parametrize(
    ("terms", "candidates"),
    [
        ("bs(a, knots=knots, intercept=True) + 0", ["bs(a, knots=knots, intercept=True)"]),
        ("bs(a, df=5, intercept=True) + 0", ["bs(a, df=5, intercept=True)"]),
        ("bs(a, 4, degree=2, lower_bound=-2)", ["bs(a, 4, degree=2, lower_bound=-2)"]),
        ("a * grade - a", ["grade", "a", "a:grade"]),
        ("poly(a, 3, raw=True) + S(grade)", ["poly(a, 3, raw=True)", "grade"]),
        (
            "I((a + cut) * z) + np.exp(-z) + scale(a)",
            ["I((a + 0.3) * z)", "np.exp(-z)", "scale(a)"],
        ),
        ("I(grade == 'mild') + C(died)", ["grade", "died"]),
    ],
)
def test_bambis_own_terms_span_its_predictions(data, terms, candidates):
    names = {"knots": np.array([-0.4, 0.1, 0.5]), "cut": 0.3}
    model = bambi.Model(f"real ~ {terms}", data, extra_namespace=names)
    mean = (getattr(model, "parameters", None) or model.components)["mu"]
    random, variables = np.random.default_rng(2), {"sigma": np.ones((2, 20))}
    coords = {dim: values for term in mean.terms.values() for dim, values in term.coords.items()}
    for name, term in mean.terms.items():
        shape = (2, 20, *(len(values) for values in term.coords.values()))
        variables[name] = (tuple(term.coords), random.normal(0, 0.3, shape))
    idata = inference_data(posterior=posterior_of(variables, **coords))
    reference = bs.Reference.from_bambi(model, idata)
    assert reference.design.candidates == candidates
    theirs = model.predict(idata, inplace=False).posterior["mu"].mean(("chain", "draw"))
    assert_allclose(reference.projected(candidates).predict(data), theirs, atol=1e-4)


def test_a_function_of_the_users_own_asks_for_a_formula(data):
    model = bambi.Model("real ~ twice(a)", data, extra_namespace={"twice": lambda x: 2 * x})
    idata = inference_data(
        posterior=posterior_of(about({"Intercept": 0, "twice(a)": 0.1, "sigma": 1}))
    )
    with pytest.raises(bs.DataError, match="Give the candidate terms with formula="):
        bs.Reference.from_bambi(model, idata)
    assert bs.Reference.from_bambi(model, idata, formula="a").design.candidates == ["a"]
