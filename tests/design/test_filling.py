"""Chained imputation, against the conditional means of known distributions."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from bayesel import DataError
from bayesel.data.columns import predictor_table
from bayesel.design import DesignOptions, imputed_designs, learn_design

CHAINED = DesignOptions(chained=True)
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
    assert [variable.name for variable in encoder.imputer.variables] == ["b", "c"]
    truth = mean[1] + covariance[1, 2] / covariance[2, 2] * (1 - mean[2])
    assert_allclose(encoder.transform({"b": [None], "c": [1]}), [[truth, 1]], atol=0.03)
    assert design.subset([]).encoder.transform(pd.DataFrame(index=range(2))).shape == (2, 0)


def test_levels_are_recovered_from_the_other_columns():
    table, whole = mixed(800)
    completed = learn_design(table, CHAINED).encoder.imputer.complete(table)
    for name, least in {"sex": 0.8, "g": 0.65}.items():  # guessing gives 0.5 and 0.38
        gaps = table[name].isna()
        assert np.mean(completed[name][gaps].to_numpy() == whole[name][gaps].to_numpy()) > least


@given(st.integers(8, 60), st.integers(0, 10**6), st.floats(0.1, 0.8))
def test_filled_values_are_valid_and_independent_of_the_batch(rows, seed, share):
    table = mixed(rows, seed, share)[0]
    encoder = learn_design(table, CHAINED).encoder
    assert not any("missing" in column for column in encoder.columns)
    completed = pd.DataFrame(encoder.imputer.complete(table))
    assert completed.notna().all(axis=None)
    assert (completed.astype(object) == table.astype(object))[table.notna()].all(axis=None)
    for name in {"sex", "g"} & set(table):
        assert set(completed[name]) == set(table[name].dropna())
    if "crp" in table:
        assert completed["crp"].between(table["crp"].min(), table["crp"].max()).all()
    assert_array_equal(encoder.transform(table[3:4]), encoder.transform(table)[3:4])


def test_units_change_nothing():
    table = mixed(200)[0]
    scaled = learn_design(table.assign(crp=table["crp"] * 1000), CHAINED)
    assert_allclose(scaled.matrix, learn_design(table, CHAINED).matrix, atol=1e-8)


def test_what_is_kept_does_not_grow_with_the_rows():
    imputers = [learn_design(mixed(rows)[0], CHAINED).encoder.imputer for rows in (50, 500)]
    small, large = (json.dumps(dataclasses.asdict(imputer)) for imputer in imputers)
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


def test_a_table_that_is_too_wide_is_refused():
    with pytest.raises(DataError, match="at most 300 columns"):
        learn_design(pd.DataFrame(np.eye(4, 301)).rename(columns=str), CHAINED)
