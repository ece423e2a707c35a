"""Numbers and factors, and the ways in which new rows differ from the training table."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bayesel as bs
from bayesel.data.columns import predictor_table
from bayesel.design import DesignOptions, learn_design, schema_of


def design_of(columns, schema=None, **options):
    return learn_design(predictor_table(pd.DataFrame(columns))[0], DesignOptions(**options), schema)


def test_a_lone_number_s_gap_takes_its_mean_and_a_flag():
    encoder = design_of({"crp": [1, 2, 9, 4, None] * 10}).encoder
    assert encoder.columns == ["crp", "crp[missing]"]
    assert_allclose(encoder.transform({"crp": [None, 7]}), [[4, 1], [7, 0]])


def test_under_indicator_a_gap_takes_the_median_or_is_a_level():
    columns = {"crp": [1, 2, 9, 4, None] * 10, "g": ["a", "b", None, "a", "a"] * 10}
    encoder = design_of(columns, impute="indicator").encoder
    assert encoder.columns == ["crp", "crp[missing]", "g[b]", "g[missing]"]
    assert_array_equal(encoder.transform({"crp": [None], "g": [None]}), [[3, 1, 0, 1]])


@pytest.mark.parametrize("impute", ["regression", "indicator"])
def test_an_indicator_needs_ten_gaps(impute):
    columns = {"crp": [1, 2, 9, 4, None] * 9, "g": ["a", "b", "a", "a", None] * 9}
    encoder = design_of(columns, impute=impute).encoder
    assert encoder.columns == ["crp", "g[b]"]
    assert encoder.transform({"crp": [None], "g": [None]})[0, 1] == pytest.approx(1 / 4)


def test_the_reference_level_is_the_commonest_unless_declared():
    labels = ["b", "c", "c", "a", None] * 10
    assert design_of({"g": labels}).encoder.columns == ["g[a]", "g[b]", "g[missing]"]
    assert design_of({"g": labels}).encoder.terms[0].reference_position == 2
    declared = pd.Categorical(labels, ["b", "unused", "a", "c"])
    assert design_of({"g": declared}).encoder.columns == ["g[a]", "g[c]", "g[missing]"]


@pytest.mark.parametrize("level", ["not taken", "missing"])
def test_a_level_that_says_nothing_was_measured_stays_a_level(level):
    encoder = design_of({"g": ["normal", "normal", "mild", level]}).encoder
    assert set(encoder.columns) == {"g[mild]", f"g[{level}]"}
    assert encoder.transform({"g": [level]})[0, encoder.columns.index(f"g[{level}]")] == 1


def test_labels_that_differ_only_in_case_can_be_different_levels():
    X = pd.DataFrame({"genotype": ["AA", "Aa", "aa"] * 20})
    model = bs.Full().fit(X, np.tile([1, 2, 7], 20) + np.repeat([-1, 1], 30))
    assert_allclose([model.predict(X[row : row + 1])[0] for row in range(3)], [1, 2, 7])


def test_a_constant_is_no_candidate():
    assert design_of({"a": [1, 2, 3], "k": [5, 5, 5], "g": list("xxx")}).candidates == ["a"]


def test_a_fold_that_lacks_a_level_goes_on_and_records_it():
    table = predictor_table(pd.DataFrame({"g": list("aaabbc")}))[0]
    design = learn_design(table[:5], DesignOptions(), schema_of(table))
    assert design.absent_levels() == ["g[c]"]
    assert_array_equal(design.encoder.transform(table[4:]), [[1], [0]])


@given(st.lists(st.none() | st.integers(-1000, 1000), min_size=3, max_size=7))
def test_the_matrix_is_standardised_and_the_median_is_numpys(values):
    column = np.array([*values, 0.5, 1.5], float)
    design = design_of({"x": column})
    assert design.encoder.terms[0].median == np.nanmedian(column)
    assert_allclose(design.matrix.mean(axis=0), 0, atol=1e-12)
    assert_allclose(design.matrix.std(axis=0), 1)


@pytest.fixture(scope="module", params=[{}, {"impute": "chained"}, {"formula": "ns(a, 2) + b * g"}])
def fitted(request):
    X, eta = support.planted()
    X.loc[::7, "a"] = X.loc[::11, "g"] = None
    model = bs.Lasso(rule="bic", **request.param).fit(X, support.binary_outcome(eta))
    return model, X, model.predict_proba(X)


def test_one_row_is_predicted_as_in_a_batch(fitted):
    model, X, risks = fitted
    for row in (0, 1, 7, 11):
        assert_allclose(model.predict_proba(X.iloc[[row]]), risks[[row]], rtol=1e-12)


def test_the_order_of_levels_and_columns_does_not_matter(fitted):
    model, X, risks = fitted
    levels = pd.Categorical(X["g"], ["unused", "mid", "high", "low"])
    assert_array_equal(model.predict_proba(X.assign(g=levels, extra="x").iloc[:, ::-1]), risks)


def test_spellings_of_a_level_are_one_level(fitted):
    model, X, risks = fitted
    assert_array_equal(model.predict_proba(X.assign(g=" " + X["g"].str.upper())), risks)


def test_the_kept_columns_are_enough(fitted):
    model, X, risks = fitted
    assert set(model.inputs_) < set(X)
    assert_array_equal(model.predict_proba(X[model.inputs_]), risks)
    with pytest.raises(bs.DataError, match="lacks: 'a'"):
        model.predict_proba(X.drop(columns="a"))


def test_an_unseen_level_is_named(fitted):
    model, X, _ = fitted
    with pytest.raises(bs.DataError, match=r"'g', row 3.*'extreme'"):
        model.predict_proba(X[3:5].assign(g=["extreme", "low"]))


def test_an_infinite_number_is_named(fitted):
    model, X, _ = fitted
    with pytest.raises(bs.DataError, match="'a', row 4"):
        model.predict_proba(X[3:5].assign(a=[0, np.inf]))


def test_no_rows_give_no_predictions(fitted):
    model, X, _ = fitted
    assert model.predict_proba(X[:0]).shape == (0, 2)
