"""Files as people save them give the table that a clean file gives."""

import csv
import io
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesel as bs
from bayesel.data import delimited, files
from bayesel.data.writing import csv_text, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
HEADER = ["age", "sex", "crp µg", "admitted", "ward", "died"]
ROWS = [
    ["61", "male", "12.5", "2020-03-01", "Hôpital, général", "0"],
    ["72", "female", "1234.25", "2020-03-14", "None", "1"],
    ["45", "male", "", "2020-04-02", "None", "0"],
    ["58", "male", "-0.75", "2020-04-25", "Hôpital, général", "1"],
]
TRUTH = pd.DataFrame(
    {
        "age": [61, 72, 45, 58],
        "sex": ["male", "female", "male", "male"],
        "crp µg": [12.5, 1234.25, np.nan, -0.75],
        "admitted": pd.to_datetime([row[3] for row in ROWS]),
        "ward": [row[4] for row in ROWS],
        "died": [0, 1, 0, 1],
    }
)


def text(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def changed(column, change):
    return [HEADER, *([*row[:column], change(row[column]), *row[column + 1 :]] for row in ROWS)]


def dated(spelling):
    return text(changed(3, lambda day: pd.Timestamp(day).strftime(spelling)))


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bs.read_table(tmp_path / name, **options)

    return read


LAYOUTS = {
    "title": [["COVID cohort, 2020"], [], HEADER, *ROWS],
    "padded title": [["COVID cohort", *[""] * 5], [""] * 6, HEADER, *ROWS],
    "metadata": [["Exported", "2020-05-01"], ["Rows", "4"], HEADER, *ROWS],
    "headings": [["Patient", "", "Laboratory", "Stay", "", "End"], HEADER, *ROWS],
    "units": [HEADER, ["years", "", "mg/L", "", "", ""], *ROWS],
    "one unit": [HEADER, ["", "", "(mg/L)", "", "", ""], *ROWS],
    "dashes": [HEADER, ["-", "", "-", "", "", "-"], *ROWS],
    "totals": [HEADER, *ROWS, ["Total", "", "1246", "", "", "2"]],
    "totals and means": [
        HEADER,
        *ROWS,
        [],
        ["236", "Sum", "1246", "", "", "2"],
        ["Mean", "", "415", "", "", ""],
    ],
    "footnote": [HEADER, *ROWS, [], ["Source: the laboratory"]],
    "empty rows": [[], HEADER, ROWS[0], [], [" "], [""] * 6, *ROWS[1:], []],
    "header again": [HEADER, *ROWS[:2], HEADER, *ROWS[2:]],
    "trailing separator": [[*row, ""] for row in (HEADER, *ROWS)],
    "trailing separator in data": [HEADER, *([*row, ""] for row in ROWS)],
    "trailing separator in header": [[*HEADER, ""], *ROWS],
    "empty first column": [["", *row] for row in (HEADER, *ROWS)],
    "spaces": [[f" {cell} " for cell in row] for row in (HEADER, *ROWS)],
    "letter case": [HEADER, *ROWS[:3], [cell.upper() for cell in ROWS[3]]],
    **{gap: changed(2, lambda cell, gap=gap: cell or gap) for gap in ("NA", "N/A", ".", "?")},
}
COMMAS = changed(2, lambda cell: cell.replace(".", ","))
FORMS = {
    "clean": text(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "decimal commas": text(COMMAS, delimiter=";"),
    "quoted decimal commas": text(COMMAS),
    "thousands points": text(COMMAS, delimiter=";").replace("1234", "1.234"),
    "thousands commas": text(changed(2, lambda cell: cell.replace("1234", "1,234"))),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "space after quoted": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "sep line": "sep=;\r\n" + text(delimiter=";"),
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "no last line end": text().rstrip(),
    "line break in a cell": text(changed(4, lambda cell: cell.replace(" ", "\n"))),
    **{code: text().encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{day: dated(day) for day in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y")},
    **{day: dated(day) for day in ("%B %d, %Y", "%d%b%Y:00:00:00", "%m/%d/%Y 12:00 AM")},
    **{name: text(rows) for name, rows in LAYOUTS.items()},
}


@pytest.mark.parametrize("large", [0, delimited.LARGE_BYTES])
@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_in_any_form_gives_the_same_table(read, monkeypatch, form, large):
    monkeypatch.setattr(delimited, "LARGE_BYTES", large)
    pd.testing.assert_frame_equal(read(FORMS[form]), TRUTH)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_workbook_in_any_layout_gives_the_same_table(tmp_path, layout):
    path = workbook(tmp_path / "t.XLSX", notes=[["Read me"]], data=LAYOUTS[layout])
    pd.testing.assert_frame_equal(bs.read_table(path), TRUTH)


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["a", "b"], [1.234, "#DIV/0!"]], new=[HEADER, *ROWS])
    with pytest.raises(bs.DataError, match="sheets 'old', 'new'"):
        bs.read_table(path)
    pd.testing.assert_frame_equal(bs.read_table(path, sheet="NEW"), TRUTH)
    assert bs.read_table(path, sheet=1, decimal=",")["a"].tolist() == [1.234]


def test_every_row_passed_over_is_counted(read):
    rows = [["Title"], HEADER, ["years", "", "mg/L", "", "", ""], ROWS[0], [], *ROWS[1:], ["Total"]]
    with pytest.warns(bs.BayeselWarning) as caught:
        read(text(rows))
    assert [str(warning.message).removeprefix("Passed over 1 row ") for warning in caught] == [
        "above the header (row 1).",
        "of units (row 3).",
        "of totals or notes (row 9).",
        "with nothing in it (row 5).",
    ]
    with warnings.catch_warnings(action="error"):
        read(text())


@pytest.mark.parametrize(
    ("content", "shape"),
    [
        ("hip,age\nPartial,61\nPartial,70\nTotal,80\n", (3, 2)),
        ("a,b,c\nNA,?,x\n1,2,y\n3,4,x\n", (3, 3)),
        ("a,b,c\n<5,<1,x\n7,2,y\n8,4,x\n", (3, 3)),
        ("id,a,b\nP1,1,2\nP2,3,4\nP3,,\n", (3, 3)),
        (",sex,ward\nr1,m,a\nr2,f,b\nr3,m,b\n", (3, 3)),
        (",age\n0,61\n1,70\n", (2, 2)),
        ("name,age\nAnn,61\nBo,70\nMax,80\n", (3, 2)),
        ("Study, 2020\nBy: x\n\nage,sex,crp\n61,m,1.5\n", (1, 3)),
        ("age\n61\n70\n", (2, 1)),
        ("0,1,2\n0.5,1.5,3\n", (1, 3)),
        ("a,b,c\n1,,\n2,,\n", (2, 3)),
    ],
)
def test_real_rows_are_not_taken_for_layout(read, content, shape):
    assert read(content).shape == shape


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("61,1.5,m\n72,2.5,f\n", "needs a header"),
        ("crp\n1,5\n2,5\n", "single column with decimal commas"),
        ("a,x;b,y\n1,5;2,5\n3,5;4,5\n", "Name the separator"),
        ("a,b,a\n1,2,3\n", "more than once: 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 3 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5,5,6\n6,7,8\n", "Row 3 has 4 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Row 2 opens a quotation mark"),
        ("a;b\n1,234;x\n5;y\n", "row 2: '1,234' may have a decimal mark"),
        ("a;b\n1.234;x\n5;y\n", "row 2: '1.234' may have a decimal mark"),
        ("a,b\n1.5,x\n\n2.5,y\nhigh,z\n", "Column 'a', row 5: 'high' is not a number"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
@pytest.mark.parametrize("large", [0, delimited.LARGE_BYTES])
def test_what_cannot_be_read_is_named(read, monkeypatch, content, message, large):
    monkeypatch.setattr(delimited, "LARGE_BYTES", large)
    with pytest.raises(bs.DataError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.dta", "t.sav", "t.sas7bdat"])
def test_a_damaged_file_is_bad_input(read, name):
    with pytest.raises(bs.DataError, match="cannot be read"):
        read("a,b\n1,2\n", name)


def test_limits_are_refused_before_reading(read, monkeypatch):
    with pytest.raises(bs.DataError, match="20,001 columns"):
        read("a," * 20_000 + "a\n")
    monkeypatch.setattr(files, "MOST_BYTES", 5)
    with pytest.raises(bs.DataError, match="the limit"):
        read("a,b\n1,2\n")


def test_the_file_or_an_option_settles_the_decimal_mark(read):
    assert read("a;b\n1,234;0,5\n1.234;2\n")["a"].tolist() == [1.234, 1234]
    assert read("a;b\n1.000;0,5\n")["a"].tolist() == [1000]
    assert read('a,b\n"1,234",0.5\n1.234,2\n')["a"].tolist() == [1234, 1.234]
    assert read("a;b\n1,234;x\n", decimal=",")["a"].tolist() == [1.234]
    assert read("a;b\n1,234;x\n", decimal=".")["a"].tolist() == [1234]


def test_day_and_month_are_never_guessed(read):
    unclear = "a,b\n01/02/2020,1\n03/04/2020 1:30 pm,2\n"
    with pytest.warns(bs.BayeselWarning, match="row 2: '01/02/2020' may have the day or the month"):
        assert read(unclear)["a"][0] == "01/02/2020"
    assert read(unclear, date_order="dmy")["a"][1] == pd.Timestamp("2020-04-03 13:30")
    assert read(unclear, date_order="mdy")["a"][0] == pd.Timestamp("2020-01-02")
    assert read("a,b\n01/02/2020,25/03/2020\n")["a"][0] == pd.Timestamp("2020-02-01")
    with pytest.warns(bs.BayeselWarning, match="row 3: '03/25/2020' is not a date in the order"):
        read("a,b\n25/03/2020,1\n03/25/2020,2\n")


def test_dates_with_points_have_the_day_first_unless_shown_otherwise(read):
    february, january = pd.Timestamp("2020-02-01"), pd.Timestamp("2020-01-02")
    assert read("a,b\n01.02.2020,1\n")["a"][0] == february
    assert read("a,b\n01.02.2020,1\n", date_order="mdy")["a"][0] == january
    assert read("a,b\n01.02.2020,1\n03.25.2020,2\n")["a"][0] == january
    assert read("a,b\n01.02.2020,03.25.2020\n")["a"][0] == january
    # A German spreadsheet converts the American dates that it can, and leaves the others.
    assert read("a,b\n01.02.2020,1\n03/25/2020,2\n")["a"][0] == january


def test_times_of_day_are_kept_beside_gaps(read):
    found = read("a,b\n25/03/2020 9:05,1\n,2\n01/02/2020 23:59:58,3\n")["a"]
    assert found.tolist() == [
        pd.Timestamp("2020-03-25 09:05"),
        pd.NaT,
        pd.Timestamp("2020-02-01 23:59:58"),
    ]


def test_options_correct_the_reading(read):
    content = "CP,Chol,junk,y\n" + "4,0,1.5,0\n4,200,x,1\n1,-99,2.5,1\n4,210,3,0\n1,9,3,0\n" * 3
    table = read(content, categorical=["cp"], missing={"chol": 0, "*": [-99]}, drop="JUNK")
    assert table["Chol"].isna().sum() == 6
    assert list(bs.Full().fit(table[["CP"]], table["y"]).coef_.index) == ["CP[1]"]
    with pytest.raises(bs.DataError, match="Did you mean 'Chol'"):
        read(content, missing={"chole": 0})
    with pytest.raises(bs.DataError, match="not a workbook"):
        read(content, sheet="a")


def test_identifiers_keep_their_digits(read):
    table = read("id,key\n007,12345678901234567891\n010,12345678901234567892\n011,1\n")
    assert table.iloc[0].tolist() == ["007", "12345678901234567891"]


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_become_levels(tmp_path, kind):
    codes = pd.DataFrame({"sex": [1, 2, 1], "age": [60, 70, 999]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {999: "refused"}}
    path = str(tmp_path / f"t.{kind}")
    getattr(pyreadstat, f"write_{kind}")(codes, path, variable_value_labels=labels)
    with pytest.warns(bs.BayeselWarning, match="999.*refused"):
        assert bs.read_table(path)["sex"].tolist() == ["male", "female", "male"]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    labels = ["=SUM(A1)", "+ve", "-", "@home", "<script>", "\u03b2"]
    table = pd.DataFrame({"=x": labels, "n": [-1.5, 2, 3, 4, 5, 6]})
    assert csv_text(table).split()[:4] == ["'=x,n", "'=SUM(A1),-1.5", "'+ve,2.0", "'-,3.0"]
    assert (
        csv_text(pd.DataFrame({"v": ["-2", -3]}, ["=a", "b"]).reset_index()).split()[1] == "'=a,-2"
    )
    write_csv(table, tmp_path / "t.csv")
    pd.testing.assert_frame_equal(bs.read_table(tmp_path / "t.csv"), table)


LABELS = ["None", "a;b", "c, d", 'say "x"', "Größe", "=1+1", "<b>", "x|y", "it's"]


@st.composite
def tables(draw):
    size = draw(st.integers(1, 12))

    def column(cells):
        return draw(st.lists(cells, min_size=size, max_size=size))

    hundredths = st.integers(-(10**8), 10**8).map(lambda whole: whole / 100)
    return pd.DataFrame(
        {
            "count": column(st.integers(-5000, 5000)),
            "level": column(hundredths | st.just(np.nan)),
            "label": column(st.sampled_from(LABELS)),
            "taken": pd.to_datetime(column(st.integers(0, 2 * 10**9)), unit="s"),
        }
    )


def workbook_of(table, path):
    workbook(
        path,
        data=[
            list(table),
            *table.replace("=1+1", "'=1+1")
            .astype(object)
            .where(table.notna(), None)
            .to_numpy()
            .tolist(),
        ],
    )


WRITERS = {
    "own.csv": write_csv,
    "plain.csv": lambda table, path: table.to_csv(path, index=False),
    "european.csv": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", na_rep="NA"
    ),
    "unicode.txt": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "t.xlsx": workbook_of,
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "t.sav": lambda table, path: pyreadstat.write_sav(table, str(path)),
    "t.xpt": lambda table, path: pyreadstat.write_xport(table, str(path)),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(table=tables())
def test_writing_and_reading_changes_nothing(tmp_path_factory, name, table):
    path = tmp_path_factory.mktemp("round") / name
    WRITERS[name](table, path)
    before = path.read_bytes()
    pd.testing.assert_frame_equal(bs.read_table(path), table, check_dtype=False, rtol=1e-14)
    assert path.read_bytes() == before


def test_a_cell_merged_down_holds_for_each_row(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["site", "age"], ["va", 60], [None, 70], ["b", 80]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert bs.read_table(path)["site"].tolist() == ["va", "va", "b"]


@pytest.mark.parametrize("columns", [2, 3, 600])
@pytest.mark.parametrize("separator", [";", "\t"])
def test_decimal_commas_are_not_taken_for_separators(read, columns, separator):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, columns)).round(2))
    table = table.add_prefix("lab ").add_suffix(", serum" * (columns > 2))
    pd.testing.assert_frame_equal(
        read(table.to_csv(sep=separator, decimal=",", index=False)), table
    )
