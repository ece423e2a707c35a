"""How X, y and a formula decide which rows and columns are read."""

import numpy as np
import pandas as pd
import pytest
from simulate import OUTCOMES

import bayesel as bs


@pytest.mark.parametrize(("from_X", "from_y"), [(3, 40), (99, 0), (0, 99)])
@pytest.mark.parametrize("order", [np.arange(100), np.arange(100)[::-1]], ids=["sorted", "not"])
def test_rows_that_were_lost_apart_are_refused(from_X, from_y, order):
    X, y, _ = OUTCOMES["gaussian"](100, 0)
    with pytest.raises(bs.DataError, match=f"only X has the row labels '{from_y}'"):
        bs.Full().fit(X.iloc[order].drop(from_X), y.iloc[order].drop(from_y))


def test_a_table_that_was_renumbered_after_a_shuffle_pairs_by_position():
    X, y, _ = OUTCOMES["gaussian"](100, 0)
    rows = np.random.default_rng(0).permutation(100)[:80]
    model = bs.Full().fit(X.iloc[rows].reset_index(drop=True), y.iloc[rows])
    pd.testing.assert_series_equal(model.coef_, bs.Full().fit(X.iloc[rows], y.iloc[rows]).coef_)


def test_a_column_that_the_formula_does_not_use_cannot_block_the_fit():
    X, y, _ = OUTCOMES["binomial"](100, 0)
    X = X.assign(
        copy=y, died=y, broken=[np.inf, *range(99)], typed=["#DIV/0!", *map(str, range(99))]
    )
    assert bs.Full(formula="a + b").fit(X, y).selected_ == ["a", "b"]
    assert "a" in bs.Full(formula=". - copy - died - broken - typed").fit(X, y).selected_


def test_a_tiny_risk_lies_within_its_limits():
    x = np.linspace(-1, 1, 400)
    y = np.random.default_rng(0).random(400) < 1 / (1 + np.exp(-6 * x))
    model = bs.Full(trust=["x"]).fit(pd.DataFrame({"x": x}), y)
    low, high = model.predict_interval(pd.DataFrame({"x": [-40, 40]})).to_dict("records")
    assert 0 < low["lower"] < low["estimate"] < low["upper"] < 1e-50
    assert high["lower"] <= high["estimate"] <= high["upper"]


@pytest.mark.parametrize(
    "options",
    [
        {"costs": [1, 2, 3]},
        {"costs": {"a": 1}, "panels": ["a"]},
        {"costs": {"a": 1}, "budget": "9"},
    ],
)
def test_costs_of_the_wrong_type_are_refused(options):
    with pytest.raises(bs.DataError, match="must be a"):
        bs.Projection(**options).fit(*OUTCOMES["binomial"](100, 0)[:2])
