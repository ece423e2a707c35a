"""Restricted cubic splines in formulas, against rms."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesel import DataError
from bayesel.design import DesignOptions, learn_design
from bayesel.design.formula import parse_candidates

RMS = support.expected("rcs")


def design_of(formula, x):
    options = DesignOptions(formula=parse_candidates(formula), trusted=("x",))
    return learn_design(pd.DataFrame({"x": np.array(x, float)}), options)


def columns_at_new_values(design):
    return design.encoder.encode({"x": pd.Series(RMS["new"])}, len(RMS["new"]))


@pytest.mark.parametrize("name", RMS["cases"])
def test_default_knots_and_columns_are_those_of_rms(name):
    case = RMS["cases"][name]
    for count, knots in enumerate(case["knots"], start=3):
        assert_allclose(design_of(f"rcs(x, {count})", case["x"]).encoder.terms[0].knots, knots)
    assert_allclose(design_of("rcs(x)", case["x"]).encoder.terms[0].knots, case["default"])
    found = columns_at_new_values(design_of("rcs(x, 4)", case["x"]))
    assert_allclose(found, case["columns"], rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("knots", ["knots=[0, 1, 3, 60]", "[60, 0, 1, 3]", "c(0, 1, 3, 60)"])
def test_knots_can_be_placed(knots):
    design = design_of(f"rcs(x, {knots})", RMS["cases"]["both_ends"]["x"])
    assert_allclose(columns_at_new_values(design), RMS["given"], atol=1e-9)


@given(
    st.integers(3, 7),
    st.lists(st.integers(0, 8), min_size=4, max_size=40).filter(lambda x: len(set(x)) > 1),
)
def test_few_or_tied_values_leave_independent_columns_that_begin_with_the_line(count, x):
    design = design_of(f"rcs(x, {count})", x)
    assert 1 <= design.matrix.shape[1] < min(count, len(set(x)))
    assert np.linalg.matrix_rank(design.matrix) == design.matrix.shape[1]
    assert_allclose(design.matrix[:, 0] * design.scale[0] + design.centre[0], x, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("rcs(x, 2)", "at least 3"),
        ("rcs(x, knots=[1, 1, 2])", "3 different knots"),
        ("rcs(x, df=3)", "'df' is not known"),
    ],
)
def test_bad_knots_say_why(formula, message):
    with pytest.raises(DataError, match=message):
        design_of(formula, range(10))
