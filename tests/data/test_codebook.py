"""Labels, units and the meanings of codes: where they come from, and how terms read with them."""

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesel as bs
from bayesel.data.codebook import TIMES, Codebook
from bayesel.data.labelling import read_labels, study_labels

LABELS = {
    "age": {"label": "Age", "unit": "years"},
    "sex": {"label": "Sex, at birth", "levels": {"0": "female", "1": "male"}},
    "crp": {"label": "CRP", "unit": "mg/L"},
}
TABLE = pd.DataFrame({"age": [50.0, 61], "sex": [0, 1], "crp": [3.0, 9], "age group": ["a", "b"]})


@pytest.mark.parametrize(
    ("term", "shown"),
    [
        ("age", "Age (years)"),
        ("age group", "age group"),
        ("age group[old age]", "age group: old age"),
        ("stage", "stage"),
        ("sex[1]:log(crp)", f"Sex, at birth: male{TIMES}log(CRP (mg/L))"),
        ("ns(age, df=3)[2]", "ns(Age (years), df=3)[2]"),
        ("crp[missing] -> age", "CRP (mg/L): missing -> age"),
        ("crp>10", "CRP (mg/L)>10"),
    ],
)
def test_a_term_reads_with_the_labels_of_its_columns_and_of_no_other(term, shown):
    assert Codebook(study_labels(LABELS, TABLE)).term(term) == shown


@given(st.text())
def test_without_labels_every_name_stays_as_it_is(name):
    assert Codebook(study_labels(None, TABLE)).term(name) == name


def test_a_unit_is_given_once_and_a_binary_slope_has_a_direction():
    book = Codebook(read_labels({"a": ("Weight", "g"), "b": ("Age (years)", "years")} | LABELS))
    assert (book.name("a"), book.name("b")) == ("Weight (g)", "Age (years)")
    assert book.coefficient("sex") == "Sex, at birth: male vs female"


@pytest.mark.parametrize(
    "text",
    [
        'name,label,unit,levels\nage,Age,years,\nsex,"Sex, at birth",,0=female; 1=male\n'
        "crp,CRP,mg/L,\n",
        "Data dictionary;;;;\r\n\r\nType;Units;Variable;Codes;Description\r\nx;years;age;-;Age\r\n"
        "x;NA;sex;0, female | 1, male;Sex, at birth\r\n;;;;\r\nx; mg/L ;crp;;CRP\r\n",
    ],
)
def test_a_data_dictionary_is_read_by_its_headings(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode("utf-8-sig"))
    assert read_labels(tmp_path / "labels.csv") == LABELS


def test_a_workbook_and_a_table_give_the_same_labels(tmp_path):
    table = pd.DataFrame(LABELS).T.rename_axis("name")
    table["levels"] = [None, "0=female, 1=male", None]
    table.to_excel(tmp_path / "labels.xlsx")
    assert read_labels(tmp_path / "labels.xlsx") == read_labels(table) == LABELS


@pytest.mark.parametrize("kind", ["dta", "sav", "xport"])
def test_a_statistical_files_labels_last_until_a_column_is_converted(tmp_path, kind):
    path = tmp_path / f"cohort.{'xpt' if kind == 'xport' else kind}"
    labels = {"age": "Age at entry", "crp": "CRP (mg/L)"}
    getattr(pyreadstat, f"write_{kind}")(TABLE.iloc[:, :3], path, column_labels=labels)
    table = bs.read_table(path).drop(columns="sex")
    assert list(map(Codebook(study_labels(None, table)).name, table)) == list(labels.values())
    with pytest.raises(bs.DataError, match="the unit mg/dL, but the data say mg/L"):
        study_labels({"crp": ("CRP", "mg/dL")}, table)
    table["crp"] /= 10
    assert Codebook(study_labels(None, table)).name("crp") == "crp"


def test_columns_with_one_label_stay_distinct():
    book = Codebook(study_labels({"AGE": "Score", "crp": "Score"}, TABLE))
    assert (book.name("age"), book.name("crp")) == ("Score, age", "Score, crp")


def test_bad_labels_are_refused_with_every_cause(tmp_path):
    rows = [("age", "Age", ""), ("age", "Years", ""), ("sex", "Sex", "female or male")]
    with pytest.raises(bs.DataError, match=r"'age' is described twice.*'sex' has the levels"):
        read_labels(pd.DataFrame(rows, columns=["name", "label", "levels"]))
    (tmp_path / "bare.csv").write_text("age,Age\nsex,Sex\n")
    for labels, cause in [
        (tmp_path / "bare.csv", "needs a row of headings"),
        (pd.DataFrame(columns=["name", "label"]), "names no column"),
        (tmp_path / "absent.csv", "not there"),
        ({"weight": "Weight"}, "none of 'weight' is a column"),
        ({"age": {"title": "Age"}}, "needs a label"),
        (["Age"], "must be a dict"),
    ]:
        with pytest.raises(bs.DataError, match=cause):
            study_labels(labels, TABLE)
    with pytest.warns(bs.BayeselWarning, match="'aage' is no column, and 'age' has no label"):
        study_labels({"aage": "Age", "sex": "Sex", "weight": "Weight"}, TABLE)
