"""The quick ways for wide and long tables give what the plain ways do."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats.contingency import association

import bayesel as bs
from bayesel.data.options import ReadOptions
from bayesel.data.reading import Source
from bayesel.data.writing import csv_text
from bayesel.fitting.summary import central_limits

SETTINGS = settings(max_examples=60, deadline=None, derandomize=True)
NUMERALS = st.from_regex(r"-?[0-9]{1,17}(\.[0-9]{1,4})?(e-?[0-9])?", fullmatch=True)


class Unhurried(Source):
    def _plain_numbers(self, column):
        return None


@SETTINGS
@given(st.lists(NUMERALS | st.none(), min_size=1, max_size=5), st.sampled_from([None, ".", ","]))
def test_plain_numbers_are_read_as_any_others_are(cells, decimal):
    table, found = pd.DataFrame({"crp": cells}, dtype="str"), []
    for reader in (Source, Unhurried):
        source = reader(table, ReadOptions(decimal=decimal))
        found.append((source.table(), source.notes))
    pd.testing.assert_frame_equal(found[0][0], found[1][0], check_exact=True)
    assert (found[0][0].attrs, found[0][1]) == (found[1][0].attrs, found[1][1])


@SETTINGS
@given(st.lists(st.floats() | st.floats(-2, 2), min_size=1))
def test_numbers_are_written_as_python_writes_them(values):
    _, *rows = csv.reader(io.StringIO(csv_text(pd.DataFrame({"a": values, "b": 1}))))
    assert [row[0] for row in rows] == ["" if np.isnan(one) else repr(one) for one in values]


@SETTINGS
@given(
    st.lists(st.text(' ab1,"\r\né') | st.none(), min_size=3, max_size=3),
    st.lists(st.integers(0, 8), min_size=1, unique=True),
)
def test_a_table_is_written_as_pandas_writes_it(labels, chosen):
    labels = [label and f"a{label}" for label in labels]  # none begins a formula
    columns = {
        "text": pd.array(labels, "str"),
        "mixed, or not": pd.Series([labels[0], 2.5, 3], dtype=object),
        "factor": pd.Categorical(labels),
        "whole": [-1, 0, 2**60],
        "gapped": pd.array([-1, None, 3], "Int64"),
        "truth": [True, False, True],
        "narrow": np.array([-0.1, np.nan, 2], np.float32),
        "number": [-0.1, np.nan, 1e-9],
        "day": pd.to_datetime(["2020-01-31", None, "2021-02-01"]),
    }
    table = pd.DataFrame(columns).iloc[:, chosen]
    for some in (table, table[:0], pd.concat([table, table])):
        assert csv_text(some) == some.to_csv(index=False, lineterminator="\r\n")


def test_central_limits_are_quantiles():
    draws = np.random.default_rng(1).normal(size=(401, 5, 3))
    for some, level in ((draws, 0.95), (draws[:2, :, 0], 0.5), (draws[:100], 0.999)):
        tails = [(1 - level) / 2, (1 + level) / 2]
        assert_allclose(central_limits(some, level), np.quantile(some, tails, axis=0))


def test_all_pairs_at_once_have_the_v_of_each_cross_table():
    random = np.random.default_rng(2)
    table = pd.DataFrame({f"c{k}": random.choice([*"pqrst"[:k], None], 60) for k in range(1, 6)})
    table.loc[table["c2"] == "p", "c3"] = None  # then c2 does not vary in their shared rows
    found = bs.associations(table)
    for (first, second), value in found.stack().items():
        counts = pd.crosstab(table[first], table[second]).to_numpy()
        assert_allclose(value, association(counts) if min(counts.shape) > 1 else np.nan, atol=1e-12)
    assert np.isnan(found.loc["c2", "c3"])
