"""Only patients become rows, and every patient does."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart

import bayesel as bs
from bayesel.data.columns import predictor_table
from bayesel.data.new_rows import read_like
from bayesel.data.notation import notations_of


def patients(seed=0, size=40):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(1, size + 1),
            "age": random.integers(30, 90, size),
            "sex": random.choice(["Male", "Female"], size),
            "creat": random.uniform(0.5, 2, size).round(2),
            "plt": random.integers(90, 400, size),
            "died": random.integers(0, 2, size),
        }
    )


TRUTH = patients()
HEADER, ROWS = list(TRUTH), TRUTH.to_numpy().tolist()


def summary(label, how, rows=slice(None), sex=""):
    found = TRUTH.iloc[rows][["age", "creat", "plt", "died"]].agg(how).round(4).tolist()
    return [label, found[0], sex, *found[1:]]


def text(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def sheet_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        if isinstance(content, openpyxl.Workbook):
            content.save(tmp_path / (name := "t.xlsx"))
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bs.read_table(tmp_path / name, **options)

    return read


LONG_NAMES = ["Patient", "Age at entry", "Gender", "Creatinine", "Platelets", "Vital status"]
FIRST, SECOND = slice(20), slice(20, 40)
LAYOUTS = {
    "comments": [["# exported; by", " the registry"], ["#"], HEADER, *ROWS],
    "many comments": [*[["# a; b; c"]] * 150, HEADER, *ROWS],
    "commented headers": [["#Patient", *LONG_NAMES[1:]], ["#1", *"11111"], HEADER, *ROWS],
    "comment inside": [HEADER, *ROWS[:9], ["# second site"], *ROWS[9:], ["# end"]],
    "three headers": [HEADER, LONG_NAMES, [f"CDE_ID:{at}" for at in range(6)], *ROWS],
    "names and units": [HEADER, LONG_NAMES, ["", "years", "", "mg/dL", "", ""], *ROWS],
    "bare total": [HEADER, *ROWS, summary("", "sum")],
    "total of everything": [HEADER, *ROWS, summary(820, "sum", sex="Male")],
    "bare mean": [HEADER, *ROWS, summary("", "mean")],
    "foreign total": [HEADER, *ROWS, summary("Yhteensä", "sum")],
    "mean and spread": [HEADER, *ROWS, [], summary("Mean", "mean"), summary("Streuung", "std")],
    "spread": [HEADER, *ROWS, summary("Average", "mean"), summary("Std Dev", "std")],
    "subtotals": [
        HEADER,
        *ROWS[FIRST],
        summary("Site A total", "sum", FIRST),
        *ROWS[SECOND],
        summary("Site B total", "sum", SECOND),
        summary("Grand Total", "sum"),
    ],
    "bare subtotals": [
        HEADER,
        *ROWS[FIRST],
        summary("", "sum", FIRST),
        *ROWS[SECOND],
        summary("", "sum", SECOND),
        summary("", "sum"),
    ],
    "legend": [HEADER, *ROWS, [], ["Legend"], [0, "alive"], [1, "dead"]],
    "legend in cells": [
        HEADER,
        *ROWS,
        ["died", "0 = no, 1 = yes"],
        ["", "", "* self-reported", "a=b"],
    ],
}


@pytest.mark.parametrize("form", [text, sheet_of])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_lines_that_are_not_patients_are_passed_over(read, form, layout):
    with pytest.warns(bs.BayeselWarning, match="Passed over"):
        pd.testing.assert_frame_equal(read(form(LAYOUTS[layout])), TRUTH)


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 10**6), size=st.integers(3, 25))
def test_patients_with_gaps_are_never_taken_for_totals(tmp_path_factory, seed, size):
    table = patients(seed, size).assign(score=np.random.default_rng(seed).poisson(1, size))
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.15)
    table = table.assign(age=60).iloc[:, ::-1]
    path = tmp_path_factory.mktemp("gaps") / "t.csv"
    table.to_csv(path, index=False)
    assert len(bs.read_table(path)) == size


@pytest.mark.parametrize(
    "content",
    [
        "#id,age\n1,60\n2,70\n3,80\n",
        "# note\n#id,sex\nP1,m\nP2,f\nP3,m\n",
        "id,age,sex\n#1,60,m\n#2,,\n#3,70,f\n",
        "id,test,value\n1,total protein,2\n1,urea,3\n2,total protein,6\n",
        "id,age,sex\n1,60,m\n2,70,f\n\n3,,\n",
    ],
)
def test_patients_that_look_like_layout_stay(read, content):
    assert len(read(content)) == 3


@pytest.mark.parametrize("first", ["A1,,Male,pending,pending", "A1,,,pending,haemolysed"])
def test_a_first_patient_without_numbers_is_no_row_of_units(read, first):
    rows = f"id,age,sex,creat,plt\n{first}\nA2,45,Female,0.8,300\nA3,45,Female,0.9,300\n"
    assert read(rows, drop=["creat", "plt"])["id"].tolist() == ["A1", "A2", "A3"]


@pytest.mark.parametrize("form", [text, sheet_of])
def test_the_header_can_be_named(read, form):
    rows = [LONG_NAMES, [], HEADER, [1, 2, 3, 4, 5, 6], *ROWS]
    pd.testing.assert_frame_equal(read(form(rows), header="3-4"), TRUTH)
    assert read(form([[2020, 2019], [1, 2]]), header=1).columns.tolist() == ["2020", "2019"]
    for header, message in ((0, "counted from 1"), (2, "row 2 is empty"), ("4-3", "cannot be")):
        with pytest.raises(bs.DataError, match=message):
            read(form(rows), header=header)


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("t.csv", content)
    return out.getvalue()


CSV = TRUTH.to_csv(index=False).encode()
FILES = {
    "t.csv.gz": gzip.compress(CSV),
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "t.zip": zipped(CSV),
    "spaces.txt": TRUTH.to_csv(index=False, sep=" "),
    "spaces and commas.txt": TRUTH.to_csv(index=False, sep=" ", decimal=","),
    "nul.csv": CSV.replace(b"Male", b"Male\0", 1) + bytes(9),
    "aligned.txt": TRUTH.to_string(index=False),
    "text.xls": TRUTH.to_csv(index=False, sep="\t"),
    "dos.csv": CSV + b"\x1a",
}


@pytest.mark.parametrize("name", FILES)
def test_text_is_read_however_it_is_packed(read, name):
    pd.testing.assert_frame_equal(read(FILES[name], name), TRUTH)


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_r_row_names_do_not_shift_the_columns(read, separator):
    table = TRUTH.set_axis(TRUTH["id"].to_numpy())
    content = table.to_csv(sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    pd.testing.assert_frame_equal(read(content).drop(columns="Unnamed: 0"), TRUTH)


def test_a_web_page_named_xls_says_what_it_is(read):
    with pytest.raises(bs.DataError, match="is a web page"):
        read(TRUTH.to_html(), "t.xls")


def test_a_chart_sheet_is_no_table(read):
    book = sheet_of([HEADER, *ROWS])
    book.create_chartsheet("Figure", 0).add_chart(BarChart())
    pd.testing.assert_frame_equal(read(book), TRUTH)
    with pytest.raises(bs.DataError, match="'Figure' is a chart"):
        read(book, sheet=1)


def test_formulas_without_results_are_named(read):
    book = sheet_of([[*HEADER, "bmi"], *([*row, "=B2/2"] for row in ROWS)])
    with pytest.raises(bs.DataError, match=r"formulas in 'bmi' have no stored results.*row 2"):
        read(book)
    pd.testing.assert_frame_equal(read(book, drop="bmi"), TRUTH)


def test_a_far_cell_is_named_but_a_far_format_is_harmless(read):
    book = sheet_of([HEADER, *ROWS])
    book.active["ZZ60000"].number_format = "0.0"
    pd.testing.assert_frame_equal(read(book), TRUTH)
    book.active["ZZ60000"] = " "
    with pytest.raises(bs.DataError, match="reaches out to ZZ60000"):
        read(book)


def test_percent_formats_and_rows_of_units_reach_the_model(read):
    def learned(table):
        return notations_of(table, predictor_table(table)[0])

    book = sheet_of([["age", "ef"], [60, 0.2], [61, 0.6], [70, 0.35]])
    for cell in book.active["B"]:
        cell.number_format = "0.0%"
    shares, percents = read(book), read("age,ef\n60,20%\n61,60%\n70,35%\n")
    np.testing.assert_allclose(read_like(percents, learned(shares))["ef"], [0.2, 0.6, 0.35])
    np.testing.assert_allclose(read_like(shares, learned(percents))["ef"], [20, 60, 35])
    known = learned(read("age,creat\nyears,(mg/dL)\n60,1.1\n70,0.9\n"))
    with pytest.raises(bs.DataError, match="in umol/L, but the model was fitted in mg/dL"):
        read_like(read("age,creat\nyrs,umol/L\n60,88\n"), known)


@pytest.mark.parametrize(
    "below",
    [
        [summary("Min", "min"), summary("Max", "max")],
        [summary("", "min"), summary("", "max")],
        [summary("Mean", "mean"), summary("n", "count", sex=40), summary("Max", "max")],
        [[""] * 6, ["Codes:", "", "", "", "alive", 0], ["", "", "", "", "dead", 1]],
        [["Codes:", "", "", "", "alive", 0], ["", "", "", "", "dead", 1]],
    ],
)
def test_extremes_counts_and_codes_below_the_patients_are_passed_over(tmp_path, below):
    named = [[f"P{row[0]}", *row[1:]] for row in ROWS]
    (tmp_path / "t.csv").write_text(text([HEADER, *named, *below]), newline="")
    with pytest.warns(bs.BayeselWarning, match="rows of totals or notes"):
        assert bs.read_table(tmp_path / "t.csv")["age"].tolist() == TRUTH["age"].tolist()
