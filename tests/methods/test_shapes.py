import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from simulate import KINDS, OUTCOMES
from support import survival_outcome

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.design.shapes import shapes_of
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.pilot import with_residuals
from bayesel.fitting.shapes import with_shapes

GIBBS = bs.Sampler(engine="gibbs")


def cohort(rows, seed):
    """A U in sodium, a logarithm in crp, and lines in age and in the skewed dose."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, 5))
    X = pd.DataFrame({"sodium": 140 + 4 * z[:, 0], "crp": np.exp(2 + 1.2 * z[:, 1])})
    X = X.assign(age=60 + 10 * z[:, 2], dose=np.exp(0.6 * z[:, 3]), noise=np.exp(z[:, 4]))
    eta = 0.5 * z[:, 0] ** 2 + z[:, 1] + 0.6 * z[:, 2] + X["dose"].to_numpy() - 2.2
    return X, eta, pd.Series(random.binomial(1, expit(eta)), name="y")


def shapes(X, y, family=None, **options):
    rows, auto = read_cohort(X, y, family, **options), DesignOptions(shapes="auto")
    design = learn_design(rows.table, auto)
    terms = with_shapes(with_residuals(rows, design), design, auto)[1].encoder.terms
    return {term.name: term.labels[-1] for term in terms if getattr(term, "labels", ())}


def test_projection_finds_each_shape_and_counts_variables():
    X, _, y = cohort(1500, 1)
    model = bs.Projection(sampler=GIBBS, validate=None, random_state=1).fit(X, y)
    assert sorted(model.selected_) == ["age", "crp", "dose", "sodium"] and model.size_ == 4
    slopes = model.summary()["coefficient"]
    assert list(slopes.index) == ["sodium", "bend(sodium)", "log(crp)", "age", "dose"]
    assert slopes["log(crp)"] == pytest.approx(1 / 1.2, abs=0.12)
    fresh, eta, _ = cohort(2000, 2)
    assert np.abs(model.predict_risk(fresh[model.selected_]) - expit(eta)).mean() < 0.03
    assert "spline" in " ".join(model.account().remarks)


def test_a_formula_and_the_other_methods_keep_their_lines():
    X, _, y = cohort(800, 1)
    for method in (bs.Lasso(), bs.Full(shapes="auto", formula="sodium + crp")):
        assert set(method.fit(X, y).coef_.index) <= set(X)
        assert method.account().shapes == "linear"
    assert "bend(sodium)" in bs.Lasso(shapes="auto").fit(X, y).coef_
    with pytest.raises(bs.DataError, match="shapes"):
        bs.Full(shapes="splines").fit(X, y)


@pytest.mark.parametrize("trouble", ["typo", "gaps", "repeats", "weights", "few events", "cox"])
def test_a_line_stays_a_line_and_a_u_is_found(trouble):
    found = []
    for seed in range(10):
        (X, eta, y), random, options = cohort(700, seed), np.random.default_rng(seed), {}
        if trouble == "typo":
            X.loc[0, "age"] *= 10
        elif trouble == "gaps":
            X = X.mask(random.random(X.shape) < 0.2)
        elif trouble == "repeats":
            X, y = (one.loc[X.index.repeat(4)].reset_index(drop=True) for one in (X, y))
            options = {"groups": X.index.to_numpy() // 4}
        elif trouble == "weights":
            options = {"sample_weight": random.lognormal(0, 0.7, len(y))}
        elif trouble == "few events":
            y[y == 1] *= random.random(y.sum()) < 0.06
        else:
            y, options = survival_outcome(eta / 2, seed), {"family": bs.Cox()}
        found.append(shapes(X, y, **options))
    assert sum(name in one for one in found for name in ("age", "dose", "noise")) <= 3
    if trouble != "few events":
        assert sum(one.get("sodium") == "bend(sodium)" for one in found) >= 8


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_sees_through_an_exponential(kind):
    X, y, family = OUTCOMES[kind](800, 1)
    assert "log(a)" in shapes(X.assign(a=np.exp(1.3 * X["a"])), y, family)["a"]


def test_units_and_the_order_of_columns_change_no_shape():
    X, _, y = cohort(800, 3)
    assert shapes(X, y) == shapes(X[X.columns[::-1]] * 1000, y)


def test_a_logarithm_predicts_below_the_lowest_value_that_it_saw():
    X, _, y = cohort(800, 1)
    model = bs.Full(shapes="auto", trust=["crp"]).fit(X, y)
    risks = model.predict_risk(X.iloc[[0, 0]].assign(crp=[0, X["crp"].min()]))
    assert 0 < risks[0] <= risks[1]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e6]), st.floats(0, 0.95), st.booleans())
def test_a_shape_s_term_gives_the_values_that_it_was_chosen_on(seed, unit, zeros, whole):
    random = np.random.default_rng(seed)
    values = random.lognormal(1, 1, 200) * (random.random(200) > zeros)
    values = unit * (values.round() if whole else values)
    values[:3] = np.nan
    for term, expanded in shapes_of("x", values):
        np.testing.assert_allclose(term.observe({"x": pd.Series(values)}), expanded)
        assert np.linalg.matrix_rank(
            np.corrcoef(expanded[3:].T).reshape(len(term.labels), -1)
        ) == len(term.labels)


def test_noise_that_grows_along_a_tail_is_not_taken_for_a_curve():
    reshaped = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = pd.DataFrame({"a": random.normal(size=300), "s": random.lognormal(size=300)})
        reshaped += "s" in shapes(X, X["a"] + X["s"] * (1 + random.normal(size=300)))
    assert reshaped <= 3
