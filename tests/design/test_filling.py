"""Filling gaps, against the conditional means of known distributions."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import bayesel as bs
from bayesel.data.columns import predictor_table
from bayesel.design import DesignOptions, imputed_designs, learn_design
from bayesel.design.design import IMPUTATIONS
from bayesel.design.formula import parse_candidates

CHAINED = DesignOptions(impute="chained")
DEFAULT = DesignOptions()
COVARIANCE = np.array([[1, 0.7, 0.3], [0.7, 1, 0.5], [0.3, 0.5, 1]])


def mixed(rows, seed=0, share=0.3):
    """A table with gaps everywhere but in `x`, and the table before they were made."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    whole = pd.DataFrame({"x": x, "crp": np.exp(x + random.normal(size=rows))})
    whole["sex"] = 1.0 + (x + 0.4 * random.normal(size=rows) > 0)
    whole["g"] = np.array(["low", "mid", "high"])[np.digitize(x, [-0.5, 0.5])]
    gaps = random.random(whole.shape) < [0, share, share, share]
    return predictor_table(whole.mask(gaps))[0], whole


@pytest.fixture(scope="module")
def normal():
    """b and c go missing together, more often where a is high. The maximum-likelihood mean and
    covariance then follow from their regression on a (Anderson 1957).
    """
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.multivariate_normal([0] * 3, COVARIANCE, 6000), columns=list("abc"))
    table.loc[random.random(6000) < expit(table["a"] - 1), ["b", "c"]] = np.nan
    seen = table.dropna().to_numpy()
    slopes, intercepts = np.polyfit(seen[:, 0], seen, 1)
    residuals = seen - intercepts - seen[:, :1] * slopes
    covariance = np.cov(residuals.T) + table["a"].var() * np.outer(slopes, slopes)
    return learn_design(table, CHAINED), intercepts + slopes * table["a"].mean(), covariance


@pytest.mark.parametrize("row", [[1, None, -1], [1, None, None], [None, None, 1], [None] * 3])
def test_a_gap_takes_its_conditional_mean(normal, row):
    design, mean, covariance = normal
    row = np.array(row, float)
    seen = ~np.isnan(row)
    truth = mean + covariance[:, seen] @ np.linalg.solve(
        covariance[seen][:, seen], (row - mean)[seen]
    )
    assert_allclose(
        design.encoder.transform(pd.DataFrame([row], columns=list("abc"))), [truth], atol=0.03
    )


def test_a_reduced_model_conditions_on_its_own_columns(normal):
    design, mean, covariance = normal
    encoder = design.subset(["b", "c"]).encoder
    assert encoder.sources == ["b", "c"]
    truth = mean[1] + covariance[1, 2] / covariance[2, 2] * (1 - mean[2])
    assert_allclose(encoder.transform({"b": [None], "c": [1]}), [[truth, 1]], atol=0.03)
    assert design.subset([]).encoder.transform(pd.DataFrame(index=range(2))).shape == (2, 0)


def test_a_reduced_model_knows_how_the_rows_with_a_gap_differed():
    """`a` is missing where `b` is positive, so there its mean is 0.7 sqrt(2 / pi), and not 0."""
    rows = np.random.default_rng(0).multivariate_normal([0] * 3, COVARIANCE, 20_000)
    table = pd.DataFrame(rows, columns=list("abc"))
    design = learn_design(table.assign(a=table["a"].mask(table["b"] > 0)), DEFAULT)
    found = design.subset(["a"]).encoder.transform({"a": [None]})
    assert_allclose(found, [[0.7 * np.sqrt(2 / np.pi), 1]], atol=0.04)


def test_a_gap_that_training_lacked_is_filled_from_its_row():
    rows = np.random.default_rng(0).multivariate_normal([0] * 3, COVARIANCE, 6000)
    design = learn_design(pd.DataFrame(rows, columns=list("abc")), DEFAULT)
    encoder = design.subset(["a", "b"]).encoder
    assert_allclose(encoder.transform({"a": [None], "b": [2]}), [[1.4, 2]], atol=0.05)


def test_a_binary_and_a_factor_get_their_probabilities():
    """Given a two-valued x, they are the shares among the rows with that x."""
    random = np.random.default_rng(0)
    x = random.integers(2, size=8000)
    table = pd.DataFrame({"x": x, "sex": random.random(8000) < 0.2 + 0.5 * x})
    table["g"] = pd.Categorical(np.digitize(random.random(8000) + 0.3 * x, [0.6, 0.9]))
    table = predictor_table(table.mask(random.random(table.shape) < [0, 0.3, 0.3]))[0]
    new = {"x": [0, 1], "sex": [None] * 2, "g": [None] * 2}
    truth = [[0, 0.2, 1, 0.3, 0.1, 1], [1, 0.7, 1, 0.3, 0.4, 1]]
    assert_allclose(learn_design(table, DEFAULT).encoder.transform(new), truth, atol=0.03)


def test_a_transform_gets_its_own_expectation():
    """log(crp) is x plus noise. The logarithm of a regression of crp would be far from x."""
    table = mixed(4000)[0]
    options = DesignOptions(formula=parse_candidates("x + log(crp)"))
    found = learn_design(table, options).encoder.transform({"x": [-1.5, 1], "crp": [None] * 2})
    assert_allclose(found[:, 1], [-1.5, 1], atol=0.08)


@given(st.integers(8, 60), st.integers(0, 10**6), st.floats(0.1, 0.8), st.sampled_from(IMPUTATIONS))
def test_filled_values_are_valid_and_independent_of_the_batch(rows, seed, share, impute):
    table = mixed(rows, seed, share)[0]
    design = learn_design(table, DesignOptions(impute=impute))
    encoder = design.encoder
    matrix = encoder.transform(table)
    assert_allclose(matrix, design.matrix * design.scale + design.centre, atol=1e-9)
    completed = pd.DataFrame(matrix, columns=encoder.columns)
    assert completed.filter(regex="^sex$").stack().between(1, 2).all()
    assert (completed.filter(regex="^crp$") > 0).all(axis=None)
    shares = completed.filter(regex=r"^g\[(?!missing)")
    assert (shares >= 0).all(axis=None)
    assert (shares.sum(axis=1) <= 1 + 1e-12).all()
    assert_array_equal(encoder.transform(table[3:4]), matrix[3:4])


@pytest.mark.parametrize("kind", ["gaussian", pytest.param("binomial", marks=pytest.mark.slow)])
def test_a_correlate_of_an_incomplete_predictor_is_not_found_significant(kind):
    found = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        a, b, _ = random.multivariate_normal([0] * 3, COVARIANCE, 1000).T
        y = a + random.normal(size=1000) if kind == "gaussian" else random.binomial(1, expit(a))
        X = pd.DataFrame({"a": np.where(random.random(1000) < expit(b - 1), np.nan, a), "b": b})
        summary = bs.Full().fit(X, y).summary()
        found.append([summary.at["b", "p_value"] < 0.05, summary.at["a", "coefficient"]])
    rate, slope = np.mean(found, axis=0)
    assert rate < 0.1
    assert slope == pytest.approx(1, abs=0.05)


def test_a_few_gaps_cannot_move_a_risk():
    """Both patients with a gap died, which an indicator would take for a rule."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=500), "g": random.choice(["x", "y"], 500)})
    y = random.binomial(1, 0.2, 500)
    X.loc[np.flatnonzero(y)[:2]] = None
    risk = bs.Full().fit(X, y).predict_proba(pd.DataFrame({"a": [None], "g": [None]}))
    assert risk[0, 1] == pytest.approx(y.mean(), abs=0.01)


def test_a_wide_table_finds_the_few_columns_that_tell_of_a_gap():
    random = np.random.default_rng(0)
    whole = pd.DataFrame(random.normal(size=(300, 2000))).add_prefix("x")
    whole["x7"] = 0.8 * whole["x1500"] + 0.6 * whole["x7"]
    design = learn_design(whole.mask(random.random(whole.shape) < 0.1), DEFAULT)
    new = whole[:1].assign(x7=np.nan, x1500=2.0)
    for encoder in (design.encoder, design.subset(["x7", "x1500"]).encoder):
        assert encoder.transform(new)[0, encoder.positions["x7"][0]] == pytest.approx(1.6, abs=0.2)


def test_units_change_nothing():
    table = mixed(200)[0]
    scaled = learn_design(table.assign(crp=table["crp"] * 1000), CHAINED)
    assert_allclose(scaled.matrix, learn_design(table, CHAINED).matrix, atol=1e-8)


def test_what_is_kept_does_not_grow_with_the_rows():
    fillers = [learn_design(mixed(rows)[0], CHAINED).encoder.filler for rows in (50, 500)]
    small, large = (json.dumps(dataclasses.asdict(filler)) for filler in fillers)
    assert small.count(",") == large.count(",")


def test_empty_and_constant_columns_are_no_candidates():
    table = mixed(40)[0].assign(empty=np.nan, constant=[0.1, np.nan] * 20)
    assert learn_design(table, CHAINED).candidates == ["x", "crp", "sex", "g"]


def test_imputations_differ_in_the_gaps_alone():
    table = mixed(100)[0]
    designs = imputed_designs(learn_design(table, CHAINED), table, 3, seed=1)
    crp = np.array([(d.matrix * d.scale + d.centre)[:, 1] for d in designs])
    varies, gaps = np.ptp(crp, axis=0) > 1e-9, table["crp"].isna()
    assert not varies[~gaps].any()
    assert varies[gaps].mean() > 0.7  # the rest are held at the edge of the range


def test_imputations_leave_the_slopes_of_levels_unbiased():
    random = np.random.default_rng(0)
    x, own, other = random.normal(size=(3, 8000))
    table = pd.DataFrame({"x": x, "sex": 1.0 * (x + 2 * own > 0)})
    table["g"] = pd.Categorical(np.digitize(x + 2 * other, [-1, 1]))
    y = -x + 1.5 * table["sex"] + np.array([0, 1, 2])[table["g"].cat.codes]
    table = predictor_table(table.mask(random.random(table.shape) < [0, 0.4, 0.4]))[0]
    for design in imputed_designs(learn_design(table, CHAINED), table, 2, seed=1):
        slopes = np.linalg.lstsq(design.matrix, y)[0] / design.scale
        assert_allclose(slopes, [-1, 1.5, 1, 2], atol=0.08)


def test_filled_probabilities_leave_a_column_two_valued():
    design = learn_design(mixed(100)[0], CHAINED)
    assert design.is_two_valued.tolist() == [False, False, True, True, True]
