"""New rows are read as the training rows were written, or refused with the reason."""

import numpy as np
import pandas as pd
import pytest

import bayesel as bs
from bayesel.cli.reading import load_rows
from bayesel.data.columns import clean_outcomes, predictor_table
from bayesel.data.new_rows import read_like, read_rows_like
from bayesel.data.notation import Notation, notations_of
from bayesel.data.options import ReadOptions


def learned(table):
    return notations_of(table, predictor_table(table, keep=list(table))[0])


@pytest.fixture
def file(tmp_path):
    def file(content, name="t.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return file


def test_units_come_from_cells_names_and_durations():
    table = pd.DataFrame(
        {
            "creat": ["1.1 mg/dL", "0.7 mg/dl", "2 mg/dL"],
            "CRP (mg/L)": [1, 5, 9],
            "stay_days": [1, 2, 4],
            "wait": pd.to_timedelta([1, 2, 4], "h"),
            "cost": ["$1,200", "-$950", "$12,300.50"],
            "Kidney (L)": [1, 2, 4],
        }
    )
    units = [notation.unit for notation in learned(table).values()]
    assert units == ["mg/dL", "mg/L", "days", "days", "$", ""]
    assert predictor_table(table)[0]["cost"].tolist() == [1200, -950, 12300.5]
    y = pd.DataFrame({"time": ["6 months", "1 month", "9 months"]})
    assert notations_of(y, clean_outcomes(y))["time"].unit == "months"


def test_each_row_is_read_or_has_its_reason():
    known = {"creat": Notation(unit="mg/dL", missing=("-99",)), "age": Notation()}
    new = pd.DataFrame(
        {
            "Creat": ["1.2", "0.9 MG/DL", "88 umol/L", "-99", "pending", "1"],
            "age": ["60", "61", "62", "63", "64", "6 months"],
        }
    )
    table, reasons = read_rows_like(new, known)
    np.testing.assert_equal(table["creat"].to_numpy(), [1.2, 0.9, np.nan, np.nan, np.nan, 1])
    assert (reasons != "").tolist() == [False, False, True, False, True, True]
    assert "is in umol/L, but the model was fitted in mg/dL" in reasons[2]
    assert "'pending' is not a number" in reasons[4]
    assert "'6 months' is in months" in reasons[5]
    pd.testing.assert_frame_equal(read_like(table, known), table)
    with pytest.raises(bs.DataError, match=r"'creat', row 4: 'pending'"):
        read_like(new, known)
    assert new["Creat"][3] == "-99"


def test_a_table_from_a_file_remembers_its_unit_until_it_is_converted(file, tmp_path):
    training = bs.read_table(file("a,c\n1,1.1 mg/dL\n2,0.7 mg/dL\n3,2 mg/dL\n"))
    training.to_parquet(tmp_path / "t.parquet")
    known = learned(training.drop(columns="a").iloc[1:])
    assert known["c"].unit == "mg/dL"
    new = bs.read_table(file("a,c\n1,88.4 µmol/L\n2,44.2 umol/L\n3,176.8 umol/l\n"))
    with pytest.raises(bs.DataError, match="mol/L, but the model was fitted in mg/dL"):
        read_like(new, known)
    assert read_like(new.assign(c=new["c"] / 88.4), known)["c"].tolist() == [1, 0.5, 2]


def test_percent_is_put_on_the_training_scale():
    new = pd.DataFrame({"ef": ["20%", "0.6"]})
    assert read_like(new, {"ef": Notation(unit="%", scale=0.01)})["ef"].tolist() == [0.2, 0.6]
    assert read_like(new, {"ef": Notation(unit="%")})["ef"][0] == 20


def test_the_decimal_mark_and_missing_codes_are_remembered(file):
    path = file("wbc\tsex\n3.001\tm\n8.744\tf\n999\t9\n", "t.tsv")
    known = learned(bs.read_table(path, decimal=",", missing={"*": 999, "sex": 9}))
    table, reasons, *_ = load_rows(path, ReadOptions(), known)
    np.testing.assert_equal(table["wbc"].to_numpy(), [3001, 8744, np.nan])
    assert table["sex"].isna().tolist() == [False, False, True]
    assert set(reasons) == {""}
    assert load_rows(path, ReadOptions(decimal="."), known)[0]["wbc"][2] == 3.001
    with pytest.raises(bs.DataError, match="training had the decimal mark ','"):
        read_like(bs.read_table(path), known)


def test_decimal_commas_in_training_settle_a_single_new_row():
    known = learned(pd.DataFrame({"x": ["1,5", "2,25", "0,75"]}))
    assert read_like(pd.DataFrame({"x": ["1,234"]}), known)["x"][0] == 1.234
    assert read_like(pd.DataFrame({"x": ["1.234"]}), known)["x"][0] == 1.234
