"""Polars and Arrow tables keep their names, and what is no table says so."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from support import binary_outcome, planted

import bayesel as bs
from bayesel.data.columns import as_factor, as_numbers
from bayesel.data.frames import as_pandas, as_table, require_width

FRAMES = {
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "records": lambda table: table.to_dict("records"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_columns_go_by_name_in_any_frame(kind):
    X, eta = planted(200, noise=1)
    y = binary_outcome(eta)
    model = bs.Full().fit(FRAMES[kind](X), y)
    expected = bs.Full().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(FRAMES[kind](X[X.columns[::-1]])), expected)


def test_a_column_keeps_its_name_and_only_a_chosen_order():
    assert as_pandas(pl.Series("died", [0, 1])).name == "died"
    assert as_pandas(pa.array([0, 1])).tolist() == [0, 1]
    labels = ["b", "a", "a"]
    frame = pl.DataFrame({"found": labels, "chosen": labels})
    table = as_table(frame.cast({"found": pl.Categorical, "chosen": pl.Enum(["b", "a"])}))
    assert [as_factor(column).cat.ordered for _, column in table.items()] == [False, True]
    assert table["found"].tolist() == labels


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sparse.csr_array(np.eye(3)), "sparse"),
        (sparse.dok_array(np.eye(3)), "sparse"),
        (np.eye(3) * 1j, "Complex data not supported"),
        (np.arange(3), "Reshape your data"),
        (np.empty((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1"),
        (np.empty((0, 3)), r"0 sample\(s\)"),
        ("cohort.csv", "Read a file with read_table"),
    ],
)
def test_what_is_no_table_is_named(data, message):
    with pytest.raises(bs.DataError, match=message):
        as_table(data)


def test_only_unnamed_columns_must_be_as_many_as_in_training():
    require_width(pd.DataFrame({"a": [1]}), 3, "Full")
    require_width([[1, "m", 3]], 3, "Full")
    with pytest.raises(bs.DataError, match="X has 4 features, but Full is expecting 3"):
        require_width(np.eye(4), 3, "Full")


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_four_byte_floats_are_the_decimals_that_were_typed(dtype):
    column = pd.Series([5.7, 99.9, None, 123456792], dtype=dtype)
    np.testing.assert_equal(as_numbers(column), [5.7, 99.9, np.nan, 123456792])
    assert as_factor(column)[0] == "5.7"


@pytest.mark.parametrize(
    "handle",
    [
        lambda table: table.iloc[1:].copy(),
        lambda table: pd.concat([table[["n"]], table["x"]], axis=1),
        lambda table: table.merge(pd.DataFrame({"n": range(9)})),
        lambda table: table.astype({"x": "category"}),
        lambda table: table.mask(table == "c"),
        lambda table: pickle.loads(pickle.dumps(table)),
    ],
)
def test_levels_that_were_only_found_stay_so_as_a_table_is_handled(handle):
    found = as_factor(pd.Series(list("abbbc"), name="x"))
    assert not as_factor(handle(found.to_frame().assign(n=range(5)))["x"]).cat.ordered
    chosen = found.cat.reorder_categories(list("cba"))
    assert as_factor(chosen).cat.ordered
    assert found.astype(pd.CategoricalDtype(ordered=True)).cat.ordered
