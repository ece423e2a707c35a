import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulate import OUTCOMES

import bayesel as bs


def two_by_two(alive, dead, totals=(317, 162)):
    """Rows from the counts of "yes" among those who lived and those who died."""
    counts = [alive, totals[0] - alive, dead, totals[1] - dead]
    X = pd.DataFrame({"item": np.repeat(["yes", "no", "yes", "no"], counts)})
    return X, pd.Series(np.repeat(["alive", "dead"], totals), name="status")


@pytest.mark.parametrize(
    ("alive", "dead", "cells", "p_value"),
    [
        (130, 77, ["130 (41.0%)", "77 (47.5%)"], "0.17"),
        (110, 65, ["110 (34.7%)", "65 (40.1%)"], "0.24"),
        (44, 34, ["44 (13.9%)", "34 (21.0%)"], "0.046"),
    ],
)
def test_the_frailty_studys_table_is_reproduced(alive, dead, cells, p_value):
    table = bs.characteristics(*two_by_two(alive, dead))
    assert list(table.loc[("item", "yes"), ["status: alive", "status: dead"]]) == cells
    assert f"{table.loc[('item', 'no'), 'status: p_value']:.2g}" == p_value
    assert list(table.loc[("rows", "")])[:3] == ["479", "317", "162"]


def test_small_counts_get_an_exact_test():
    row = bs.characteristics(*two_by_two(3, 1, (4, 4))).loc["item", "no"]
    assert row["status: test"] == "Fisher's exact"
    assert row["status: p_value"] == pytest.approx(34 / 70)


def test_a_larger_sparse_table_gets_a_simulated_p_value():
    X = pd.DataFrame({"g": list("aaabbc")})
    row = bs.characteristics(X, cohorts=list("xxxyyy")).loc["g", "a"]
    assert row["cohort: test"] == "chi-square, simulated"
    assert row["cohort: p_value"] == pytest.approx(2 / 20, abs=0.01)


def test_numbers_get_quartiles_and_rank_tests_without_their_gaps():
    X = pd.DataFrame({"urea": [1.5, 2.5, 3.5, np.nan, 6.5, 4.5, 5.5], "site": list("aabbbcc")})
    table = bs.characteristics(X, pd.Series([0, 0, 0, 1, 1, 1, 1], name="died"), cohorts="site")
    row = table.loc["urea", "median [quartiles]"]
    assert row["died: 0"] == "2.5 [2, 3]"
    assert (row["died: test"], row["site: test"]) == ("Mann-Whitney", "Kruskal-Wallis")
    assert row["died: p_value"] == pytest.approx(2 / 20)
    ranks = 12 / 42 * (3**2 + 9**2 + 9**2) / 2 - 21
    assert row["site: p_value"] == pytest.approx(np.exp(-ranks / 2))
    assert table.loc[("urea", "(missing)"), "died: 1"] == "1 (25.0%)"
    assert table.loc[("died", "1"), "site: b"] == "2 (66.7%)"


@pytest.mark.parametrize("kind", [kind for kind in OUTCOMES if kind != "trials"])
def test_every_family_divides_the_rows_into_groups(kind):
    X, y, family = OUTCOMES[kind](200, 1)
    table = bs.characteristics(X, y, family=family)
    assert sum(map(int, table.loc["rows", ""].iloc[1:-3])) == 200
    assert table.loc["a"].iloc[0, -1] < 0.01
    matrix = bs.associations(X, y, family=family)
    assert matrix.iloc[-1]["a"] > matrix.iloc[-1]["noise0"]


def test_bad_cohorts_and_outcomes_are_refused():
    X, y, family = OUTCOMES["trials"](60, 0)
    with pytest.raises(bs.DataError, match="one person"):
        bs.characteristics(X, y, family=family)
    for cohorts, message in [("G", "Did you mean 'g'"), ("a", "60 values"), ([1, 2], "has 2")]:
        with pytest.raises(bs.DataError, match=message):
            bs.characteristics(X, cohorts=cohorts)
    with pytest.raises(bs.DataError, match="cohort is missing"):
        bs.characteristics(X, cohorts=X["g"].where(X["a"] > -1))


@given(st.integers(1, 316), st.integers(1, 161))
def test_v_of_two_binary_columns_is_their_absolute_correlation(alive, dead):
    X, y = two_by_two(alive, dead)
    matrix = bs.associations(X, y)
    phi = abs(np.corrcoef(X["item"] == "yes", y == "dead")[0, 1])
    np.testing.assert_allclose(matrix, [[1, phi], [phi, 1]], atol=1e-12)


def test_v_uses_quantiles_and_the_rows_that_have_both():
    x = np.random.default_rng(0).normal(size=200)
    X = pd.DataFrame({"x": x, "rising": np.exp(x), "low": np.where(x < -1, x, np.nan)})
    matrix = bs.associations(X.assign(sign=np.where(x > np.median(x), "up", "down")))
    np.testing.assert_allclose(matrix.loc["x", ["rising", "sign"]], 1)
    assert np.isnan(matrix.loc["low", "sign"])


def test_copies_of_a_patients_row_do_not_sharpen_the_tests():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": range(80), "age": random.normal(size=80), "sex": ["f", "m"] * 40})
    y, rows = pd.Series(random.integers(2, size=80), name="y"), np.arange(80).repeat(4)
    once, often = bs.characteristics(X, y), bs.characteristics(X.iloc[rows], y.iloc[rows])
    pd.testing.assert_series_equal(often["y: p_value"], once["y: p_value"])


def test_labels_stand_beside_the_names():
    labels = {"item": {"label": "Frail", "levels": {"yes": "frail"}}}
    table = bs.characteristics(*two_by_two(130, 77), labels=labels)
    assert list(table.loc[("item", "yes")])[:2] == ["Frail: frail", "207 (43.2%)"]
