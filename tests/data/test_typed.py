"""Parquet, Stata, SPSS and SAS files keep what their own metadata says."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayesel as bs
from bayesel.data.columns import predictor_table
from bayesel.data.conditions import Condition
from bayesel.data.floats import restored
from bayesel.data.notation import notations_of

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


@pytest.fixture
def written(tmp_path):
    def written(kind, columns, **options):
        WRITERS[kind](pd.DataFrame(columns), str(tmp_path / f"t.{kind}"), **options)
        return tmp_path / f"t.{kind}"

    return written


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_four_byte_floats_meet_thresholds_and_codes(tmp_path, name):
    table = pd.DataFrame({"hba1c": np.float32([5.7, 5.6, 99.9, 5.3])})
    (table.to_stata if name == "t.dta" else table.to_parquet)(tmp_path / name)
    column = bs.read_table(tmp_path / name, missing={"hba1c": 99.9})["hba1c"]
    np.testing.assert_equal(column.to_numpy(), [5.7, 5.6, np.nan, 5.3])
    assert Condition("hba1c", ">=", "5.7").holds(column).sum() == 1


@pytest.mark.parametrize("width", [4, 5, 6])
def test_numbers_that_sas_cut_short_are_restored(width):
    typed = np.array([5.7, -3.6, 99.9, 0.001, 1234.5, 0, np.nan])
    cut = (typed.view(np.int64) >> (64 - 8 * width) << (64 - 8 * width)).view(float)
    assert cut[0] < 5.7
    np.testing.assert_equal(restored(cut, width), typed)


@pytest.mark.parametrize(
    ("kind", "shown", "stored", "meant"),
    [
        ("dta", "%tdDD/NN/CCYY", 21999, "2020-03-25"),
        ("dta", "%td", -1, "1959-12-31"),
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%th", 121, "2020-07-01"),
        ("dta", "%tw", 3121, "2020-01-08"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 21999.5 * 86_400_000, "2020-03-25 12:00"),
        ("xpt", "MONYY7.", 21999, "2020-03-25"),
        ("xpt", "YYMMDDN8.", 21999, "2020-03-25"),
        ("xpt", "DATETIME20.", 21999.5 * 86_400, "2020-03-25 12:00"),
        ("sav", "MOYR8", 159_774 * 86_400, "2020-03-25"),
    ],
)
def test_a_date_in_any_format_is_a_date(written, kind, shown, stored, meant):
    path = written(kind, {"seen": [stored, np.nan], "a": [1, 2]}, variable_format={"seen": shown})
    assert bs.read_table(path)["seen"].tolist() == [pd.Timestamp(meant), pd.NaT]


@pytest.mark.parametrize(("kind", "shown"), [("dta", "%td"), ("xpt", "DATE9.")])
def test_an_impossible_date_stops_nothing(written, kind, shown):
    columns = {"seen": [21999, 22000, 99_999_999], "a": [1, 5, 3]}
    path = written(kind, columns, variable_format={"seen": shown})
    assert bs.read_table(path, drop="seen")["a"].tolist() == [1, 5, 3]
    with pytest.warns(bs.BayeselWarning, match="row 3: '99999999' is not a date"):
        assert predictor_table(bs.read_table(path))[1] == {"seen": "it holds dates"}


def test_a_windows_letter_in_a_transport_file_is_read_with_its_unit(written):
    path = written("xpt", {"lead": [1.5, 2, 4]}, column_labels=["Blood lead (Qg/dL)"])
    path.write_bytes(path.read_bytes().replace(b"Qg", b"\xb5g"))
    with pytest.warns(bs.BayeselWarning, match="Windows-1252"):
        table = bs.read_table(path)
    assert notations_of(table, table)["lead"].unit == "\xb5g/dL"
    pd.testing.assert_frame_equal(bs.read_table(path, encoding="latin1"), table)


@pytest.mark.parametrize("kind", ["dta", "sav"])
@pytest.mark.parametrize(("nine", "code"), [({9: "lost"}, 9), ({9: "lost"}, "Lost"), ({}, 9)])
def test_a_missing_code_applies_under_value_labels(written, kind, nine, code):
    labels = {"died": {0: "no", 1: "yes"} | nine}
    path = written(kind, {"died": [0, 1, 9, 1]}, variable_value_labels=labels)
    with pytest.warns(bs.BayeselWarning, match="1 cell of .* read as missing"):
        died = bs.read_table(path, missing={"died": code})["died"]
    assert died.fillna("").tolist() == ["no", "yes", "", "yes"]


@pytest.mark.parametrize("declared", [[], ["grade"]])
def test_an_unordered_category_gives_no_order_to_an_outcome(tmp_path, declared):
    grades = pd.Categorical(["low", "medium", "high"] * 10)
    table = pd.DataFrame({"a": np.arange(30) % 7, "grade": grades, "ranked": grades.as_ordered()})
    table.to_parquet(tmp_path / "t.parquet")
    table = bs.read_table(tmp_path / "t.parquet", categorical=declared)
    assert table["ranked"].cat.ordered
    with pytest.raises(bs.DataError, match="In which order"):
        bs.Full(family="ordinal").fit(table[["a"]], table["grade"])


def test_parquet_decimals_are_numbers_and_its_text_is_labels(tmp_path):
    decimals = [Decimal("1.234"), Decimal("0.000"), None, Decimal("5.700")]
    pd.DataFrame({"d": decimals, "race": list("1231")}).to_parquet(tmp_path / "t.parquet")
    table = bs.read_table(tmp_path / "t.parquet", decimal=",")
    np.testing.assert_equal(table["d"].to_numpy(), [1.234, 0, np.nan, 5.7])
    assert predictor_table(table)[0]["race"].dtype == "category"
