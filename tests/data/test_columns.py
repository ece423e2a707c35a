"""The column rules, on DataFrames as they reach fit and predict."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import binary_outcome, planted

import bayesel as bs
from bayesel.data.cells import Cells
from bayesel.data.columns import as_factor, as_numbers, clean_outcomes, predictor_table
from bayesel.data.conforming import conform
from bayesel.data.labels import label_key
from bayesel.data.limits import MOST_COLUMNS, MOST_LEVELS
from bayesel.data.numerals import read_numeral

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
RANDOM = np.random.default_rng(0)


def read(values, name="x"):
    table, left_out = predictor_table(pd.DataFrame({name: values}))
    return left_out.get(name) or table[name]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 12.5 ", 12.5),
        ("12,5", 12.5),
        ("0,123", 0.123),
        ("1,234", 1234),
        ("1.234", 1.234),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,23,456.5", 123456.5),
        ("1.234E+03", 1234),
        ("\u22120.5", -0.5),
        ("(2.5)", -2.5),
        ("\uff11\uff12", 12),
        (".5", 0.5),
        ("<5", 5),
        ("≥ 2000", 2000),
        ("12 mg", 12),
        ("4.5 mmol/L", 4.5),
        ("97%", 97),
        ("yes", 1),
        (False, 0),
        *((gap, np.nan) for gap in ["", "NA", "n/a", ".", "?", "-", "#DIV/0!", "not done", None]),
    ],
)
def test_a_cell_is_read_as_the_number_meant(text, value):
    np.testing.assert_equal(as_numbers(pd.Series([text], dtype=object)), [value])


@pytest.mark.parametrize(
    "text", ["12-15", "1,2,3", "about 5", "3+", "10³", "120/80", "None", "inf"]
)
def test_any_other_cell_among_numbers_is_named(text):
    with pytest.raises(bs.DataError, match=r"Column 'x', row 2: "):
        read(["1.5", "22", text, "4.25"])


@given(st.lists(st.from_regex(r"-?[0-9]{1,5}([.,][0-9]{1,4})?(e-?[0-9])?", fullmatch=True)))
def test_the_quick_path_for_many_cells_agrees_with_the_rule_for_one(texts):
    column = pd.Series(
        [*texts, "1.000", "1,000", "1.234e3", *map(str, range(60))]
    ).drop_duplicates()
    for style in ("point", "comma"):
        expected = [getattr(read_numeral(text), style) for text in column]
        np.testing.assert_equal(Cells(column).numerals[style], expected)


def test_limits_and_spreadsheet_errors_keep_a_column_numeric_and_are_counted():
    with pytest.warns(bs.BayeselWarning) as caught:
        column = read(["1", "<5", ">2000", "#DIV/0!", "2"])
    np.testing.assert_equal(column.to_numpy(), [1, 5, 2000, np.nan, 2])
    assert "2 cells such as '<5'" in str(caught[0].message)
    assert "1 cell such as '#DIV/0!' read as missing" in str(caught[1].message)


@pytest.mark.parametrize("cells", [["10", "12 mg", "3"], ["10 mg", "1 g", "12 mg", "5 mg"]])
def test_a_unit_is_dropped_only_if_every_value_has_it(cells):
    assert list(read(["10 mg", "12mg", "5 MG"])) == [10, 12, 5]
    with pytest.raises(bs.DataError, match=r"row 1: .* differs from the others"):
        read(cells)


def test_a_dataframe_never_reads_a_cell_two_ways():
    with pytest.raises(bs.DataError, match=r"row 1: '1,234' may have a decimal mark"):
        read(["1,5", "1,234"])


def test_infinity_is_named():
    with pytest.raises(bs.DataError, match=r"'x', row 1: 'inf' is not a finite"):
        read([1.0, np.inf, 2.0])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Male", "male", " Male ", "MALE.", "female", "NA", "?"], ["Male", "female"]),
        (["None", "mask", "None", "n/a"], ["None", "mask"]),
        (["+", "-", "-"], ["+", "-"]),
        (["1", "2", "3a", "10", "2.0"], ["1", "2", "10", "3a"]),
        (["<65", ">=65", "<65"], ["<65", ">=65"]),
        (["Yes", True, "no", "Yes"], ["Yes", "no"]),
        (["caf\u00e9", "cafe\u0301", "tea"], ["caf\u00e9", "tea"]),
    ],
)
def test_labels_become_levels(cells, levels):
    column = read(pd.Series(cells, dtype=object))
    assert list(column.cat.categories) == levels
    assert not column.cat.ordered


def test_only_a_chosen_order_counts_as_declared():
    found = as_factor(pd.Series(["b", "a", "b"]))
    assert not as_factor(found.iloc[:2]).cat.ordered
    chosen = as_factor(pd.Series(pd.Categorical(["b", "a"], ["z", "b", "a"])))
    assert chosen.cat.ordered
    assert list(chosen.cat.categories) == ["b", "a"]
    bands = as_factor(pd.Series(["not taken", "severe", "not taken", "Normal", "mild"]))
    assert bands.cat.ordered
    assert list(bands.cat.categories) == ["Normal", "mild", "severe", "not taken"]


@pytest.mark.parametrize(
    "name", ["id", "ID", "PATIENT_ID", "rownames", "Unnamed: 0", "pid", "case", "MRN", "subjectId"]
)
@pytest.mark.parametrize("prefix", [None, "P"])
def test_identifiers_are_left_out_by_name(name, prefix):
    values = RANDOM.choice(9000, 15, replace=False)
    assert "identifier" in read(values if prefix is None else [f"P{v}" for v in values], name)


@pytest.mark.parametrize(
    "values",
    [np.arange(30), RANDOM.permutation(50) + 1, np.arange(5001, 5041), np.arange(400)[::2] + 70],
)
def test_counters_are_left_out_under_any_name(values):
    assert "identifier" in read(values, "laufnummer")
    assert predictor_table(pd.DataFrame({"n": values}), keep=["n"])[1] == {}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.arange(40, 70)),
        ("alter", np.arange(40, 70)),
        ("dose", np.arange(1, 31)),
        ("marker", np.sort(RANDOM.normal(size=300))),
        ("platelets", np.sort(RANDOM.choice(np.arange(100, 500), 40, replace=False))),
        ("PID", np.arange(40) % 2),
        ("case", np.arange(40) % 2),
        ("site_id", np.arange(200) % 6),
        ("lipid", RANDOM.choice(900, 60, replace=False)),
        ("index", RANDOM.integers(0, 12, 60)),
        ("ticked", np.where(np.arange(40) % 3, 1, np.nan)),
    ],
)
def test_real_predictors_stay_even_if_unique_or_sorted(name, values):
    np.testing.assert_equal(read(values, name).to_numpy(), values)


def test_what_is_left_out_has_a_reason():
    days = pd.date_range("2020-01-01", periods=60)
    table = pd.DataFrame(
        {
            "admitted": days,
            "seen": days.strftime("%d/%m/%Y"),
            "birth date": np.arange(60) % 7 + 30_000,
            "comment": [f"seen by doctor {number}" for number in range(60)],
            "blank": "NA",
            "same": 3,
            "stay": (days - days[0]) / 2,
        }
    )
    kept, left_out = predictor_table(table)
    assert list(kept["stay"]) == list(np.arange(60) / 2)
    assert "free text" in left_out.pop("comment")
    dated = dict.fromkeys(["admitted", "seen", "birth date"], "it holds dates")
    assert left_out == {**dated, "blank": "it is empty", "same": "it does not vary"}


def test_limits_on_levels_and_columns():
    labels = pd.DataFrame({"code": [f"c{number}" for number in range(MOST_LEVELS + 1)] * 5})
    assert "501 values" in predictor_table(labels)[1]["code"]
    with pytest.raises(bs.DataError, match="the limit is 500"):
        bs.Full(force="code").fit(labels, np.arange(len(labels)) % 2)
    with pytest.raises(bs.DataError, match="the limit is 20,000"):
        predictor_table(pd.DataFrame(np.zeros((2, MOST_COLUMNS + 1))))


def test_outcomes_typed_as_text():
    cleaned = clean_outcomes(pd.DataFrame({"a": ["1", " 0", "NA"], "b": ["dead", "?", "None"]}))
    np.testing.assert_equal(cleaned["a"].to_numpy(), [1, 0, np.nan])
    assert cleaned["b"].isna().tolist() == [False, True, False]


def test_an_untidy_dataframe_gives_the_clean_model_and_one_row_reads_as_in_training():
    X, eta = planted(200, noise=0)
    y = binary_outcome(eta)
    X = X.assign(count=RANDOM.integers(5, 3000, 200), smoker=X["b"] > 0.3)
    X["stage"] = RANDOM.choice(["1", "2", "3a"], 200)
    X.loc[0, "count"] = 5
    untidy = X.assign(
        id=range(200),
        a=X["a"].map(repr),
        g=X["g"].mask(X.index % 7 == 0, " " + X["g"].str.upper()),
        count=X["count"].map("{:,}".format).replace("5", "<5"),
        smoker=X["smoker"].astype(str),
    ).rename(columns={"a": "IL-1\u03b2 (%) [max]"})
    clean = bs.Full().fit(X, y)
    with pytest.warns(bs.BayeselWarning, match="'id' is left out"):
        model = bs.Full().fit(untidy, y.astype(str))
    np.testing.assert_allclose(model.coef_, clean.coef_)
    risks = clean.predict_proba(X)
    for row in range(12):
        new = untidy.iloc[[row]].assign(smoker="yes" if X["smoker"][row] else "no")
        if X["stage"][row] != "3a":
            new["stage"] = float(X["stage"][row])
        np.testing.assert_allclose(model.predict_proba(new), risks[[row]])


def test_missing_outcomes_are_dropped_once_and_counted():
    X, eta = planted(100, noise=0)
    y = binary_outcome(eta).map({0: "no", 1: "Yes"}).mask(X.index < 4, "N/A")
    with pytest.warns(bs.BayeselWarning, match="4 rows without an outcome"):
        model = bs.Full().fit(X, y)
    np.testing.assert_allclose(model.coef_, bs.Full().fit(X[4:], binary_outcome(eta)[4:]).coef_)
    with pytest.raises(bs.DataError, match="Which value"):
        bs.Full().fit(X, binary_outcome(eta) + 1)


def test_an_external_cohort_is_read_against_the_training_table():
    training = predictor_table(
        pd.DataFrame({"Creat": RANDOM.uniform(0.6, 1.4, 30), "stage": ["1", "2", "3A"] * 10})
    )[0]
    external = pd.DataFrame({"STAGE": [2.0, 1.0] * 10, "creat": ["1,5", "<0.5"] * 10, "other": 0})
    same = conform(external, training)
    assert same.iloc[:2].to_numpy().tolist() == [[1.5, "2"], [0.5, "1"]]
    with pytest.raises(bs.DataError, match=r"lacks 'Creat'.* has 'other'"):
        conform(external.drop(columns="creat"), training)
    with pytest.raises(bs.DataError, match=r"row 0: '4' is a level that was never seen"):
        conform(external.assign(STAGE=4), training)
    assert set(conform(external.assign(STAGE=4), training, ["stage"])["stage"]) == {"4"}
    with pytest.warns(bs.BayeselWarning, match="Check its unit"):
        conform(external.assign(creat=RANDOM.uniform(55, 120, 20)), training)


def test_spellings_of_one_number_share_a_key():
    assert len({label_key(value) for value in (2, 2.0, "2", " 2.0", "02", np.int8(2))}) == 1
    assert len({label_key(value) for value in (2, 20, "2.5", "-2", "0.2", "2a")}) == 6
