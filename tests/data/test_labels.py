"""Labels that agree are one level, and labels that differ are not."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesel as bs
from bayesel.data.columns import as_factor, clean_outcomes, level_codes, predictor_table
from bayesel.data.conditions import Condition
from bayesel.data.conforming import conform
from bayesel.data.roles import is_named_identifier


def column(rows):
    return pd.Series([label for label, count in rows.items() for _ in range(count)], name="x")


def counts(cells):
    return predictor_table(cells.to_frame(), keep=["x"])[0]["x"].value_counts().to_dict()


@pytest.mark.parametrize(
    "rows",
    [
        {"AA": 25, "Aa": 50, "aa": 25},
        {"AA": 197, "Aa": 2, "aa": 1},
        {"AA": 100, "aa": 1, "BB": 50},
        {"AABB": 20, "aabb": 20},
        {"Ins/Ins": 30, "Ins/ins": 50, "ins/ins": 20},
        {"Ins/Ins": 30, "Ins/ins": 50, "deleted": 20},
        {"Dce": 30, "dce": 20},
        {"Dce": 30, "dce": 20, "Cde": 9, "other": 9},
        {"Sese": 30, "sese": 20},
        {"Carrier": 30, "carrier": 20},
        {"K": 99, "k": 1},
        {"M": 20, "m": 20},
        {"H33z.": 20, "H33Z.": 20, "G30..": 20},
        {"XaBVJ": 20, "XaBVj": 20},
        {"I21": 20, "I21.": 20, "E11": 5},
        {"250.0": 20, "250.00": 20, "250.1": 20, "250.10": 20},
        {"01": 20, "1": 20, "1a": 20},
    ],
)
def test_codes_that_only_look_alike_stay_apart(rows):
    with pytest.warns(bs.BayeselWarning, match="look alike, but are kept as separate levels"):
        assert counts(column(rows)) == rows


@pytest.mark.parametrize(
    ("rows", "levels", "changed"),
    [
        ({"Male": 11, "male": 10, "Female": 9}, {"Male": 21, "Female": 9}, 10),
        ({"M": 20, "Male": 5, "f": 7, "Female": 9}, {"Male": 25, "Female": 16}, 27),
        ({"M": 20, "m": 19, "F": 20, "f": 19}, {"M": 39, "F": 39}, 38),
        ({"yes": 6, "Yes": 5, "Y": 9, "no": 6, "N": 9}, {"yes": 20, "no": 15}, 23),
        ({"yes": 9, "Y": 9, "no": 9, "former": 9}, {"yes": 18, "no": 9, "former": 9}, 9),
        ({"1": 9, "yes": 9, "0": 9, "no": 9}, {"yes": 18, "no": 18}, 18),
        ({"Stage II": 9, "stage ii": 8, "Stage I": 9}, {"Stage II": 17, "Stage I": 9}, 8),
        ({"Low": 9, "low": 8, "High": 9}, {"Low": 17, "High": 9}, 8),
        ({"T1a": 40, "t1a": 1, "T2": 30}, {"T1a": 41, "T2": 30}, 1),
    ],
)
def test_labels_that_agree_are_merged_and_counted(rows, levels, changed):
    with pytest.warns(bs.BayeselWarning, match=f"'x': {changed} cells? read under another"):
        assert counts(column(rows)) == levels


@pytest.mark.parametrize("labels", ["no N never yes", "Y N F", "pos neg -", "1 2 3 4 5 6 other"])
def test_a_label_that_could_mean_something_else_is_not_guessed(labels):
    rows = dict.fromkeys(labels.split(), 9)
    assert counts(column(rows)) == rows


@given(st.lists(st.sampled_from(["Male", "male", "M", "NA", "2.0", "02", "Aa", "aa"]), min_size=1))
def test_a_categorical_keeps_its_labels(labels):
    assert as_factor(pd.Series(labels, dtype="category")).tolist() == labels


def test_a_column_declared_in_a_file_keeps_its_labels(tmp_path):
    (tmp_path / "t.csv").write_text("icd,cp\n250.0,1.0\n250.00,2.0\n250,NA\n401.10,1.0\n")
    table = bs.read_table(tmp_path / "t.csv", categorical=["icd", "cp"])
    assert table["icd"].tolist() == ["250.0", "250.00", "250", "401.10"]
    assert table["cp"].cat.categories.tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("levels", "cells", "codes"),
    [
        (["AA", "Aa", "aa"], ["aa", " Aa", "AA", "aA", None], [2, 1, 0, 3, -1]),
        (["AA", "Aa", "BB"], ["aa", "bb"], [3, 3]),
        (["DD", "Ee"], ["dd", "ee", "EE", "Ee"], [2, 2, 2, 1]),
        (["Male", "Female"], ["male.", "M", "f", "NA", "x"], [0, 0, 1, -1, 2]),
        (["no", "yes"], ["Y", True, 0, 2], [1, 1, 0, 2]),
        (["1", "2", "3"], [2.0, "02", "3.0", "yes"], [1, 1, 2, 3]),
        (["EU", "NA"], ["NA", ""], [1, -1]),
    ],
)
def test_a_new_label_matches_exactly_or_beyond_doubt(levels, cells, codes):
    assert level_codes(pd.Series(cells, dtype=object), levels).tolist() == codes


def test_an_external_cohort_keeps_a_rare_genotype():
    training = predictor_table(column({"AA": 9, "Aa": 9, "aa": 9}).to_frame())[0]
    external = column({"AA": 99, "aa": 1}).to_frame()
    assert conform(external, training)["x"].tolist() == external["x"].tolist()


def test_numbers_that_were_made_text_are_a_factor():
    random = np.random.default_rng(0)
    race, age = random.integers(1, 4, 300), random.integers(30, 90, 300)
    y = 2.0 * (race == 2) + random.normal(0, 0.1, 300)
    X = pd.DataFrame({"race": race, "age": age})
    with pytest.warns(bs.BayeselWarning, match="'age' is text, but its many values are read as"):
        table = predictor_table(X.astype(str))[0]
    assert table.dtypes.map(str).tolist() == ["category", "float64"]
    assert predictor_table(X.astype(object))[0]["race"].dtype == float
    predicted = bs.Full().fit(X[["race"]].astype(str), y).predict(pd.DataFrame({"race": [1, 2, 3]}))
    np.testing.assert_allclose(predicted, [0, 2, 0], atol=0.05)


@pytest.mark.parametrize("scale", [range(3, 13), range(5), range(2)])
def test_a_stray_word_does_not_make_a_score_a_factor(scale):
    with pytest.raises(bs.DataError, match=r"row \d+: 'nd' is not a number"):
        counts(column(dict.fromkeys(map(str, scale), 6) | {"nd": 1}))


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_condition_counts_every_spelling_of_the_event(dtype):
    died = column({"yes": 33, "Yes": 27, "Y": 17, "no": 61, "N": 62}).astype(dtype)
    assert [Condition("x", "=", word).holds(died).sum() for word in ("yes", "Y", "1")] == [77] * 3
    assert Condition("x", "=", "aa").holds(column({"AA": 5, "Aa": 7, "aa": 3})).sum() == 3


@pytest.mark.parametrize("gap", ["[Not Available]", "(missing)", "Unknown", "not_reported", "-"])
def test_a_patient_without_an_outcome_is_no_survivor(gap):
    status = column({"Dead": 3, "Alive": 4, gap: 2})
    with pytest.warns(bs.BayeselWarning, match="2 cells such as .* read as missing"):
        assert Condition("x", "=", "dead").holds(status).isna().sum() == 2
    assert clean_outcomes(status.to_frame())["x"].isna().sum() == 2
    assert Condition("x", "=", gap).holds(status).sum() == 2


def test_minus_is_an_answer_beside_plus():
    assert Condition("x", "=", "+").holds(column({"+": 1, "-": 2})).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({9: 3, 0: 121, 1: 76}, "0 or 1, except for 3 rows of '9'"),
        ({1: 50, 2: 50, -9: 15, 99: 5}, "1 or 2, except for 20 rows of '-9', '99'"),
        ({0: 50, 1: 50, 2: 1}, "1 row of '2'"),
    ],
)
def test_stray_codes_do_not_make_an_outcome_gaussian(rows, message):
    y = column(rows)
    X = pd.DataFrame({"a": np.random.default_rng(0).normal(size=len(y))})
    with pytest.raises(bs.DataError, match=message):
        bs.Full().fit(X, y)
    assert bs.Full(family="gaussian").fit(X, y).predict(X).mean() == pytest.approx(y.mean())


def test_the_labels_of_different_codes_stay_apart(tmp_path):
    labels = {"x": {1: "Carrier", 2: "carrier", 3: "Wild type"}}
    codes = pd.DataFrame({"x": [1.0, 2.0, 3.0] * 9})
    pyreadstat.write_sav(codes, tmp_path / "t.sav", variable_value_labels=labels)
    assert counts(bs.read_table(tmp_path / "t.sav")["x"]) == dict.fromkeys(labels["x"].values(), 9)


@pytest.mark.parametrize("zero", [".0", ",0"])
def test_a_whole_number_is_one_level_however_it_was_exported(tmp_path, zero):
    cells = column({"1": 5, f"1{zero}": 5, "2": 5, f"2{zero}": 5})
    cells.to_frame().assign(age=60).to_csv(tmp_path / "t.csv", sep=";", index=False)
    declared = bs.read_table(tmp_path / "t.csv", categorical=["x"])["x"]
    assert counts(declared) == counts(cells.astype("category")) == {"1": 10, "2": 10}


@pytest.mark.parametrize("name", ["patient_hash", "SubjectName", "pt token", "pseudonym"])
def test_a_pseudonym_is_an_identifier(name):
    assert is_named_identifier(name, distinct=100, rows=400)
    assert not is_named_identifier(name, distinct=3, rows=400)
