"""Summaries of a cohort, and standardised differences, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesel as bs
from bayesel.design.profiles import profile, standardised_differences


def smd(first, second):
    one = profile({"x": pd.Series(first)})
    return standardised_differences(one, profile({"x": pd.Series(second)}, like=one))["x"]


def levels(*counts):
    return pd.Categorical(np.repeat(list("abc")[: len(counts)], counts))


def test_a_number_and_a_share_have_the_usual_formulas():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 50))
    expected = abs(a.mean() - b.mean()) / np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
    assert smd([*a, np.nan], b) == pytest.approx(expected, rel=1e-5)
    assert smd(a * 1e-9, b * 1e-9) == pytest.approx(expected, rel=1e-5)
    expected = 0.3 / np.sqrt((0.2 * 0.8 + 0.5 * 0.5) / 2)
    assert smd(levels(80, 20), levels(5, 5)) == pytest.approx(expected)
    assert smd([0.0] * 8 + [1.0] * 2, [0.0, 1.0] * 5) == pytest.approx(expected)


def test_several_levels_have_yang_and_daltons_distance():
    p, q = np.array([0.3, 0.5]), np.array([0.4, 0.0])
    covariance = (np.diag(p) - np.outer(p, p) + np.diag(q) - np.outer(q, q)) / 2
    expected = np.sqrt((p - q) @ np.linalg.inv(covariance) @ (p - q))
    assert smd(levels(2, 3, 5), levels(6, 4)) == pytest.approx(expected)


def test_no_overlap_is_infinite_and_too_few_values_give_nothing():
    assert smd(levels(9, 0), levels(0, 9)) == np.inf
    assert smd(levels(9, 0), levels(9, 0)) == 0
    assert np.isnan(smd(np.arange(20.0), [1.5, 2.5, np.nan]))
    assert np.isnan(smd(levels(9, 9), pd.Categorical([None] * 9, ["a", "b"])))


@settings(max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=8, max_size=8))
def test_counts_are_repeated_rows(counts):
    table = pd.DataFrame({"x": [3.5, 1, np.nan, 8, 2, 9, 4, 7], "g": levels(3, 1, 4)})
    written_out = profile(dict(table.loc[table.index.repeat(counts)].items()))
    weighted = profile(dict(table.items()), np.array(counts, float))
    pd.testing.assert_frame_equal(weighted, written_out, rtol=1e-5)


def test_sampling_weights_change_the_shares_and_not_the_counts():
    found = profile({"g": pd.Series(levels(6, 2))}, np.repeat([10.0, 90], [6, 2]), sampled=True)
    assert found["count"].tolist() == [6, 2] and found["share"].tolist() == [0.25, 0.75]


def test_a_typo_or_a_code_does_not_hide_a_planted_difference():
    random = np.random.default_rng(1)
    X, y = pd.DataFrame({"age": random.normal(60, 10, 4000)}), random.integers(2, size=4000)
    X.loc[2000:, "age"] += 5
    X.loc[[0, 1, 2], "age"] = [6000, 999, 999]
    external = bs.External(X[2000:], y[2000:], resamples=10)
    table = bs.compare("full", X[:2000], y[:2000], external, importance=False).characteristics
    rows = table.query("variable == 'age' and group == ''")
    assert rows["missing"].tolist() == [2, 0]
    assert rows["smd"].iloc[1] == pytest.approx(0.5, abs=0.1)  # three standard errors


def test_the_table_before_modelling_has_the_largest_difference():
    X = pd.DataFrame({"x": np.repeat([0, 1] * 3, [80, 20, 60, 40, 50, 50])})
    table = bs.characteristics(X, cohorts=np.repeat(list("pqr"), 100))
    assert table.loc[("x", "0"), "cohort: smd"] == pytest.approx(0.3 / np.sqrt(0.205))
