"""`bayesel predict` on rows that are not like those of training."""

import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesel as bs
from bayesel.cli import main

RELEASED = Path(__file__).parents[1] / "storage" / "version_1" / "released"
HEADER = "id,age,sex,creat,smoker"


@pytest.fixture
def patients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.integers(40, 81, 300),
            "sex": random.choice(["Male", "Female"], 300),
            "creat": random.lognormal(0, 0.25, 300).round(3),
            "smoker": random.integers(0, 2, 300),
        }
    )
    risk = expit((table["age"] - 60) / 15 + 2 * (table["creat"] - 1))
    return table.assign(died=1 * (random.random(300) < risk))


def select(name, options=""):
    line = f"select {name} --outcome died --method full --out study {options}"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return bs.load("study/full.bayesel")


def predict(lines, model="study/full.bayesel", status=0):
    """The table on stdout, and stderr on one line."""
    Path("new.csv").write_text("\n".join(lines))
    result = CliRunner().invoke(main, ["predict", str(model), "new.csv"], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    gaps = {name: [""] for name in ("estimate", "lower", "upper")}
    table = pd.read_csv(io.StringIO(result.stdout), keep_default_na=False, na_values=gaps)
    return table, " ".join(result.stderr.split())


def test_each_bad_row_gets_its_reason_and_the_others_are_scored(patients):
    patients.assign(creat=patients["creat"].astype(str) + " mg/dL").to_csv("a.csv", index=False)
    model = select("a.csv", "--missing age=-1")
    bad = {
        "60,Male,pending,1": "'pending' is not a number",
        "999,Male,1.1,1": "age: 999 is far",
        "-99,Male,1.1,1": "age: -99 is far",
        "6 months,Male,1.1,1": "is in months",
        "60,Male,88,1": "creat: 88 is far",
        "60,Male,88 umol/L,1": "in umol/L, but the model was fitted in mg/dL",
        "60,Male,1.1,2": "smoker: 2 is far",
        "60,Other,1.1,1": "'Other' was never seen",
        "60,,1.1,1": "sex: the level is missing",
    }
    good = ["60,male,1.1 mg/dl,1", "84,Male,1.1,1", ",Male,1.1,1", "-1,Male,1.1,1"]
    found, said = predict([HEADER, *(f"p{at},{row}" for at, row in enumerate([*bad, *good]))])
    assert " ".join(found) == "row id estimate lower upper refused marked assumed"
    assert found["row"].tolist() == list(range(2, 15))
    assert all(part in reason for part, reason in zip(bad.values(), found["refused"], strict=False))
    assert found.loc[:8, ["estimate", "lower", "upper"]].isna().all(axis=None)
    assert "Not scored: 9 of 13 rows" in said

    usual, old, empty, coded = found[9:].itertuples()
    clean = pd.DataFrame({"age": [60.0], "sex": "Male", "creat": 1.1, "smoker": 1})
    assert_allclose(usual.estimate, model.predict_risk(clean))
    assert usual.refused == usual.marked == usual.assumed == ""
    assert old.estimate > usual.estimate and "age: 84 is outside" in old.marked
    assert "age: unknown, and taken as" in empty.assumed and coded[3:] == empty[3:]
    assert empty.lower < usual.lower - 0.1 and empty.upper > usual.upper + 0.1

    found, said = predict([HEADER, "p1,60,Male,88 umol/L,1"], status=2)
    assert "umol/L" in said and "mg/dL" in said and found["estimate"].isna().all()


def test_the_training_files_decimal_mark_is_remembered(patients):
    table = patients[["age", "died"]].assign(wbc=(5000 * patients["creat"]).round() + 1)
    written = table.assign(wbc=(table["wbc"] / 1000).map("{:.3f}".format))
    written.to_csv("a.tsv", sep="\t", index=False)
    model = select("a.tsv", "--decimal ,")
    found, _ = predict(Path("a.tsv").read_text().splitlines())
    assert_allclose(found["estimate"], model.predict_risk(table))


def test_a_workbooks_percentages_are_those_of_a_text_file(patients):
    book = openpyxl.Workbook()
    book.active.append(["ef", "died"])
    for age, died in zip(patients["age"], patients["died"], strict=True):
        book.active.append([age / 100, died])
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save("a.xlsx")
    model = select("a.xlsx")
    found, _ = predict(["id,ef", "a,45%", "b,70%"])
    assert_allclose(found["estimate"], model.predict_risk(pd.DataFrame({"ef": [0.45, 0.7]})))


def test_a_bad_cell_costs_only_the_outcomes_that_use_it(patients):
    y = patients[["died"]].assign(falls=np.random.default_rng(1).poisson(patients["creat"]))
    family = {"died": bs.Binomial(column="died"), "falls": bs.Poisson(exposure="creat")}
    bs.Full(family=family).fit(patients[["age", "creat"]], y).save("two.bayesel")
    found, _ = predict(["age,creat", "60,1", "60,pending", "60,0"], "two.bayesel")
    assert found["outcome"].tolist() == ["died", "falls"] * 3
    assert found["estimate"].notna().tolist() == [True, True, True, False, True, False]


def test_a_released_model_reads_units_as_it_did_and_refuses_by_the_row(patients):
    then = json.loads((RELEASED / "predicted.json").read_text())["binomial.bayesel"]
    new = pd.DataFrame(then["new"]["data"], columns=then["new"]["columns"])
    new["a"] = new["a"].map("{!r} mg/dL".format, na_action="ignore")
    new = pd.concat([new, new[:1].assign(a="pending")])
    found, _ = predict(new.to_csv(index=False).splitlines(), RELEASED / "binomial.bayesel")
    assert_allclose(found["estimate"], [*np.array(then["interval"])[:, 0], np.nan])
    assert "'pending'" in found["refused"].iloc[-1]


def test_thousands_of_undefined_values_each_get_their_reason(patients):
    model = bs.Full(formula="log(abs(age - 60.5)) + creat")
    model.fit(patients[["age", "creat"]], patients["died"]).save("log.bayesel")
    found, _ = predict(["age,creat", *["60.5,1", "61,1", ",1"] * 2000], "log.bayesel")
    assert found["estimate"].isna().tolist() == [True, False, False] * 2000
    (reason,) = set(found["refused"][::3])
    assert "is not defined at 60.5" in reason and "row" not in reason


def test_rows_that_look_like_headings_or_totals_get_a_line(patients):
    patients.to_csv("train.csv", index=False)
    select("train.csv")
    rows = [
        "Smith,tbc,male?,haemolysed,ex",
        "Lee,60,Male,<0.6,0",
        "Count,61,Male,1,0",
        "pending,,,,",
    ]
    Path("new.csv").write_text("\n".join([HEADER, *rows, "(4 rows affected)"]))
    output = CliRunner().invoke(main, ["predict", "study/full.bayesel", "new.csv"]).stdout
    found = pd.read_csv(io.StringIO(output), index_col="id")
    assert found["refused"].isna().to_dict() == {"Smith": 0, "Lee": 1, "Count": 1, "pending": 0}
    assert found.loc["Lee", "assumed"] == "creat: <0.6, and taken as 0.6."
