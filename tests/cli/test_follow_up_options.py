"""--entry, --strata, --within and sample-size."""

import numpy as np
import pandas as pd
import support
from numpy.testing import assert_allclose

R = support.expected("cox_cohorts")
COX = "--survival time,status --predictors a,b,stage --method full"


def test_entry_and_strata_give_the_fit_and_risks_of_coxph(run):
    table, truth = pd.DataFrame(R["data"]).drop(columns="patient"), R["efron"]["both"]
    table.to_csv("late.csv", index=False)
    found = run(f"select late.csv {COX} --entry start --strata centre --out study --json")
    assert_allclose(list(found["coefficients"].values()), truth["coefficient"], atol=1e-7)
    table[:8].drop(columns=["start", "time", "status"]).to_csv("new.csv", index=False)
    rows = run("predict study/full.bayesel new.csv --time 2.5 --json")["predictions"]
    assert_allclose([row["estimate"] for row in rows], np.array(truth["risk"])[:, 1], atol=1e-7)


def test_strata_are_labels_even_if_most_look_like_numbers(run):
    table, truth = pd.DataFrame(R["data"]).drop(columns="patient"), R["efron"]["both"]
    codes = pd.factorize(table["centre"], sort=True)[0]
    table.assign(centre=np.where(codes, codes, "2b")).to_csv("late.csv", index=False)
    found = run(f"select late.csv {COX} --entry start --strata centre --out study --json")
    assert_allclose(list(found["coefficients"].values()), truth["coefficient"], atol=1e-7)


def test_within_gives_logistic_regression_where_nobody_is_lost_sooner(run, cohort):
    cohort.assign(early=1 * ((cohort["status"] == 1) & (cohort["time"] <= 0.3))).to_csv("both.csv")
    rest = "--predictors a,b --method full --json"
    stated = run(f"select cohort.csv --survival time,status=1 --within 0.3 {rest}")
    assert stated["coefficients"] == run(f"select both.csv --outcome early {rest}")["coefficients"]
    later = run(f"select cohort.csv --survival time,status=1 --within 1 {rest}")
    assert [(row["family"], row["horizon"]) for row in later["outcomes"]] == [("fine_gray", 1)]


def test_qualifiers_that_cannot_apply_are_refused(run):
    start = "select cohort.csv --method full"
    assert "applies to --survival" in run(f"{start} --outcome died --strata site", fails=True)
    assert "competing events" in run(f"{start} --survival time,status=1 --strata site", fails=True)
    assert "as a number" in run(f"{start} --survival time,died --within 6m", fails=True)


def test_sample_size_counts_a_formula_in_a_file(run):
    assert "needs 662 patients" in run("sample-size --parameters 24 --prevalence 0.174 --r2 0.288")
    found = run("sample-size cohort.csv --formula 'ns(a, df=3) + g * b' --prevalence 0.2 --json")
    assert found["parameters"] == 3 + 2 + 1 + 2
    assert "--prevalence" in run("sample-size --parameters 24", fails=True)
