"""`bayesel validate` and `bayesel update`, in a folder with a model's file and other patients."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import brier_score_loss, roc_auc_score

import bayesel as bs

QUICK = "--resamples 5 --jobs 1"


@pytest.fixture
def new(run, cohort):
    """The model's outcome is a condition, which new.csv must be put to again."""
    cohort[:120].to_csv("old.csv", index=False)
    cohort[120:].to_csv("new.csv", index=False)
    old = cohort[:120]
    bs.Full().fit(old[["a", "b", "g"]], (old["status"] > 0).astype(int).rename("status>0")).save(
        "ours.bayesel"
    )
    return cohort[120:]


def estimates(document, metric):
    return {
        row["method"]: row["estimate"] for row in document["summary"] if row["metric"] == metric
    }


def test_a_file_alone_is_validated_beside_published_models_by_subgroup(run, new):
    others = "--published 'paper=a - b' --score b"
    found = run(f"validate ours.bayesel new.csv {others} --by site,a {QUICK} --json")
    risks = {"ours": bs.load("ours.bayesel").predict_risk(new), "paper": new.a - new.b, "b": new.b}
    aucs = {name: roc_auc_score(new["status"] > 0, risk) for name, risk in risks.items()}
    assert estimates(found, "auc") == approx(aucs)
    subgroups = pd.DataFrame(found["subgroups"]).query("metric == 'auc' and method == 'ours'")
    assert subgroups.groupby("by")["rows"].sum().to_dict() == {"a": 120, "site": 120}


def test_a_validation_writes_its_report_and_can_be_run_again(run, new):
    screen = run(f"validate ours.bayesel new.csv --by g --sites site {QUICK} --out study")
    assert "Subgroups: ours" in screen and "A new site" in screen
    assert {"subgroups.csv", "sites.csv", "heterogeneity.csv"} < {
        p.name for p in Path("study").iterdir()
    }
    assert "random-effects" in Path("study/report.html").read_text(encoding="utf-8")
    assert run("run study") == screen


def test_a_survival_equation_takes_its_baseline_risks(run, new):
    options = "--published '1.2*a - 0.8*b' --baseline-risk 0.5:0.1,1:0.3 --survival time,status=1"
    found = run(f"validate new.csv {options} {QUICK} --json")
    assert {row["horizon"] for row in found["summary"]} == {0.5, 1}


def test_an_update_is_written_and_makes_the_mean_risk_right(run, new):
    line = "update ours.bayesel new.csv --outcome died --repeats 1 --jobs 1 --out"
    assert "Before and after" in run(f"{line} local.bayesel")
    assert bs.load("local.bayesel").predict_risk(new).mean() == approx(new["died"].mean())
    assert "exists" in run(f"{line} local.bayesel", fails=True)
    assert "is an input" in run(f"{line} ours.bayesel --overwrite", fails=True)


def test_compare_reads_a_saved_models_columns_without_making_them_candidates(run, new):
    options = "--outcome status>0 --predictors a --methods full --folds 2 --repeats 1"
    found = run(f"compare new.csv {options} --saved ours.bayesel --by g --shapes linear --json")
    brier = brier_score_loss(new["status"] > 0, bs.load("ours.bayesel").predict_risk(new))
    assert estimates(found, "brier")["ours"] == approx(brier)
    assert found["methods"]["full"]["selected"] == ["a"] and found["subgroups"]


def test_one_error_names_every_bad_column(run, new):
    bad = new.drop(columns="g").astype({"a": object, "b": object})
    bad.loc[125, "a"], bad.loc[130, "b"] = "1.2.3", "high"
    bad.to_csv("bad.csv", index=False)
    error = run("validate ours.bayesel bad.csv --by sex", fails=True)
    assert all(cause in error for cause in ("'1.2.3'", "'high'", "column 'g'", "'sex'"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("validate new.csv", "Name a model"),
        ("validate new.csv ours.bayesel", "is a model"),
        ("validate old.csv new.csv", "not a bayesel model"),
        ("validate new.csv --published a", "Name the outcome"),
        ("validate ours.bayesel new.csv --baseline-risk 0.1", "applies to --published"),
        ("validate ours.bayesel new.csv --horizon 3", "applies to survival"),
        ("update ours.bayesel new.csv --published a", "one model"),
    ],
)
def test_bad_input_is_named(run, new, line, cause):
    assert cause in run(line, fails=True)
