"""`describe`, `prepare` and the reading options that the commands share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bayesel as bs
from bayesel.cli import main
from bayesel.cli.cohorts import matching_rows
from bayesel.cli.commands import describe, prepare
from bayesel.cli.reading import load_like, read_options
from bayesel.data.conditions import Condition
from bayesel.data.labels import find_names

COHORT = "id;Age;cp;chol;note;num\n" + "".join(
    f"{row};{50 + row % 9};{[4, 4, 1, 2][row % 4]};{0 if row < 4 else 200 + row % 5};"
    f"text {row};{'' if row == 0 else row % 3}\n"
    for row in range(31)
)
LABS = """pid,taken,crp,urea,rare,age,admitted,left,status
1,2020-03-01 12:00,10,2,,60,2020-03-01,2020-03-09,alive
1,2020-03-02 12:00,30,5,1,60,2020-03-01,2020-03-09,alive
2,2020-03-01 12:00,80,4,,70,2020-03-01,2020-03-02,dead
2,2020-03-02 12:00,99,9,,70,2020-03-01,2020-03-02,dead
"""
PREPARE = "labs.csv --patient PID --time taken --key-date admitted --outcome status=dead --end left"
PREPARE += " --no-landmark"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cohort.csv").write_text(COHORT)
    (tmp_path / "labs.csv").write_text(LABS)

    def run(command, arguments):
        result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
        assert result.exit_code == 0
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_describe_shows_how_each_column_was_read(run):
    options = "cohort.csv --outcome NUM>0 --categorical cp --missing chol=0"
    report = run(describe, f"{options} --json")
    columns = report["columns"]
    assert columns["cp"]["levels"] == {"1": 8, "2": 7, "4": 16}
    assert columns["cp"]["reference"] == "4"
    assert columns["chol"]["missing_share"] == pytest.approx(4 / 31)
    assert columns["chol"]["events"] == {"num>0": 18}
    assert [name for name in columns if columns[name]["left_out"]] == ["id", "note", "num"]
    (outcome,) = report["outcomes"]
    assert (outcome["events"], outcome["missing"], report["candidate_columns"]) == (20, 1, 5)
    assert outcome["events_per_column"] == 10 / 5
    shown = run(describe, options)
    assert "1 (8), 2 (7), 4* (16)" in shown
    assert "2.0 non-events per candidate column" in shown


def test_describe_takes_survival_and_continuous_outcomes(run):
    report = run(describe, "cohort.csv --survival age,num=2 --outcome chol --drop note --json")
    assert [outcome.get("events") for outcome in report["outcomes"]] == [None, 10]
    assert "Fine-Gray" in report["outcomes"][1]["name"]


def test_describe_lists_every_problem_at_once(run, tmp_path):
    rows = [f"{row}.5,{row * 2}.25,{'ab'[row % 2]},{row % 2}\n" for row in range(30)]
    (tmp_path / "bad.csv").write_text("a,b,c,y\n" + "".join(rows) + "high,low,a,0\n")
    problems = [
        line for line in run(describe, "bad.csv --outcome y").splitlines() if "Problem" in line
    ]
    assert [line.split("'")[1] for line in problems] == ["a", "b", "c"]
    assert "row 32: 'high' is not a number" in problems[0]
    assert "restates the outcome" in problems[2]


def test_prepare_writes_the_table_and_reports_the_flow(run):
    options = "--reading last --reading urea=first --derive r=crp/urea --min-share 0.6 --window 0,2"
    report = run(prepare, f"{PREPARE} {options} --out rows.csv --json")
    assert pd.read_csv("rows.csv").to_dict("list") == {
        "pid": [1, 2],
        "age": [60, 70],
        "crp": [30, 80],
        "urea": [2, 4],
        "r": [6, 20],
        "outcome": [0, 1],
    }
    assert (report["sparse"], report["flow"][0]["patients"]) == (["rare"], 2)
    assert "Wrote 1 patient" in run(
        prepare, f"{PREPARE} --include age>65 --out rows.csv --overwrite"
    )


def test_prepare_never_writes_over_an_input(run, tmp_path):
    with pytest.raises(bs.DataError, match="inputs are never changed"):
        run(prepare, f"{PREPARE} --out ./labs.csv")
    assert (tmp_path / "labs.csv").read_text() == LABS


def test_prepare_replaces_no_other_file_unasked(run, tmp_path):
    with pytest.raises(bs.DataError, match="add --overwrite"):
        run(prepare, f"{PREPARE} --out cohort.csv")
    assert (tmp_path / "cohort.csv").read_text() == COHORT


TABLE = pd.DataFrame(
    {"Status": ["Dead", "alive", None], "num": [2, 0, np.nan], "age>65": [True, False, True]}
)


def read_outcome(text):
    condition = Condition.parse(text, TABLE.columns, "--outcome")
    column = TABLE[condition.column]
    return condition.holds(column) if condition.relation else column, condition.column


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        ("status=dead", "Status", [1, 0, np.nan]),
        ("status != alive", "Status", [1, 0, np.nan]),
        ("NUM>0", "num", [1, 0, np.nan]),
        ("num<=0", "num", [0, 1, np.nan]),
        ("num=0,2", "num", [1, 1, np.nan]),
        ("age>65", "age>65", [1, 0, 1]),
        ("age>65=no", "age>65", [0, 1, 0]),
    ],
)
def test_an_outcome_as_typed(text, column, values):
    outcome, source = read_outcome(text)
    np.testing.assert_equal(outcome.to_numpy(float), values)
    assert source == column


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("staus=dead", "Did you mean 'Status'"),
        ("status=daed", "It holds 'Dead', 'alive'"),
        ("num>many", "not a number"),
        ("num=", "needs a value"),
    ],
)
def test_a_mistyped_outcome_is_named(text, message):
    with pytest.raises(bs.DataError, match=message):
        read_outcome(text)


def test_filters_and_lists_of_names():
    assert matching_rows(TABLE, "status=dead", "--external").tolist() == [True, False, pd.NA]
    assert find_names(["AGE,urea, serum"], ["urea, serum", "age"], "--force") == [
        "age",
        "urea, serum",
    ]
    assert read_options(["a=0,b=9", "c=1,2", "-99"]).missing == {
        "a": ["0"],
        "b": ["9"],
        "c": ["1", "2"],
        "*": ["-99"],
    }


def test_new_rows_are_read_like_the_training_table(tmp_path):
    (tmp_path / "new.csv").write_text("NODES;crp;junk\n1;2,5;1.5\n>2;<5;2.5\n2;7;x\n")
    options = read_options(["gone=0"], drop=["also gone"])
    table, _ = load_like(tmp_path / "new.csv", options, ["crp"], factors=["nodes"])
    assert table[["nodes", "crp"]].to_numpy().tolist() == [["1", 2.5], [">2", 5], ["2", 7]]


def test_a_study_file_keeps_the_header_row(run):
    rows = "".join(f"{row % 7},{row % 3 + row % 7}\n" for row in range(30))
    Path("t.csv").write_text(f"Dose,Response\nx,y\n{rows}")
    run(main, "select t.csv --header-row 2 --outcome y --method full --out first --jobs 1")
    assert 'header_row = "2"' in Path("first/study.toml").read_text()
    assert "y (gaussian" in run(main, "run first/study.toml --out second --jobs 1")
