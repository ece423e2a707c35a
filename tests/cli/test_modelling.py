"""`select`, `compare` and `explore`: each option reaches the library, or is refused."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.cli import main
from bayesel.cli.methods import build_methods
from bayesel.cli.options import with_flags
from bayesel.cli.progress import Estimate
from bayesel.errors import Message
from bayesel.methods.registry import DEFAULT_METHODS, EIGHT_TECHNIQUES, METHODS
from bayesel.report import text
from bayesel.report.table import Table

FULL = "select cohort.csv --method full --json"
SMALL = "compare cohort.csv --outcome died --predictors a,b,g,noise0 --no-importance"


def test_a_two_by_two_table_gives_its_odds_ratio(run, cohort):
    found = run(f"{FULL} --outcome 'status>0' --predictors died")
    (a, b), (c, d) = pd.crosstab(cohort["died"], cohort["status"] > 0).to_numpy()
    assert found["selected"] == ["died"]
    assert found["coefficients"] == {"died": pytest.approx(np.log(a * d / (b * c)))}
    assert found["intercept"] == pytest.approx(np.log(b / a))


@pytest.mark.parametrize(
    ("options", "family", "columns"),
    [
        ("--survival time,status=2", bs.FineGray(event=2), ["time", "status"]),
        ("--survival time,status=1 --censored 2", bs.FineGray(censored=2), ["time", "status"]),
        ("--survival time,died", bs.Cox(status="died"), ["time", "died"]),
        ("--survival time,died=0", bs.Cox(status="died", event=0), ["time", "died"]),
        ("--survival time,died --censored 1", bs.Cox(status="died", event=0), ["time", "died"]),
        (
            "--survival years,died --ties breslow",
            bs.Cox("years", "died", "breslow"),
            ["years", "died"],
        ),
        ("--survival time,status=1,2", bs.Cox(status="any"), ["time", "any"]),
        ("--outcome falls --exposure years", bs.Poisson(exposure="years"), "falls"),
        ("--outcome falls --family negative-binomial", "negative_binomial", "falls"),
        ("--outcome died --trials years", bs.Binomial(trials="years"), ["died", "years"]),
        ("--outcome died --weights years", bs.Binomial(weights="years"), "died"),
        ("--outcome grade --family multinomial", "multinomial", "grade"),
        (
            "--outcome grade --family ordinal --levels mild,bad,worst",
            bs.Ordinal(levels=["mild", "bad", "worst"]),
            "grade",
        ),
    ],
)
def test_an_outcome_as_typed_is_the_librarys(run, cohort, options, family, columns):
    y = cohort.assign(any=cohort["status"] > 0)[columns]
    X = cohort[["a", "b", *["years"] * ("years" not in columns)]]
    model = bs.Full(family=family, formula="a + b").fit(X, y)
    found = run(f"{FULL} --predictors A,b {options}")
    assert found["coefficients"] == pytest.approx(model.coef_.to_dict())


def test_counts_equal_repeated_rows(run, cohort):
    patients = cohort.loc[cohort.index.repeat(cohort["years"])].drop(columns="id")
    patients.to_csv("long.csv", index=False)
    counted = run(f"{FULL} --outcome died --predictors a --counts years")
    repeated = run("select long.csv --method full --json --outcome died --predictors a")
    for key in ("coefficient", "se"):
        mine, theirs = (found["tables"]["coefficients"][0][key] for found in (counted, repeated))
        assert mine == pytest.approx(theirs)


def test_mixed_outcomes_are_named_with_their_families(run):
    shown = run(
        "select cohort.csv --method babic,union,stepwise --predictors a,b,noise0 --outcome died "
        "--outcome falls --family falls=poisson --survival time,status=1 --survival time,status=2 "
        "--horizon 1 --horizon status=2=0.5"
    )
    assert "Outcome: falls (poisson)" in shown
    assert "time, status (Fine-Gray, event: 1); risks by time 1\n" in shown
    assert "time, status (Fine-Gray, event: 2); risks by time 0.5\n" in shown
    assert "Chosen model, 2 of 3 terms: a, b" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_the_columns_behind_the_outcome_and_the_cohort_are_no_candidates(run, cohort):
    found = run(
        "compare cohort.csv --outcome 'falls>0' --external site=va --no-cv --methods full --json "
        "--drop died,time,status,grade,years --no-importance"
    )
    assert found["selected"] == ["a", "b", "noise0", "noise1", "g"]
    assert [row["rows"] for row in found["cohorts"]] == [160, 80]
    assert any("'id' is left out" in note for note in found["notes"])
    inside, outside = (cohort[(cohort["site"] == "va") == side] for side in (False, True))
    model = bs.Full().fit(inside[found["selected"]], inside["falls"] > 0)
    auc = roc_auc_score(outside["falls"] > 0, model.predict_proba(outside)[:, 1])
    assert found["summary"][0]["estimate"] == pytest.approx(auc)


def test_a_dropped_column_still_serves_as_outcome_cohort_or_group(run):
    line = f"{SMALL} --external site=va --groups id --methods full --no-cv --json"
    assert run(f"{line} --drop died,site,id") == run(line)


def test_an_external_file_is_read_as_people_save_it(run, cohort):
    line = "--outcome 'grade=worst' --predictors a,g --methods full --no-cv --no-importance --json"
    cohort[cohort["site"] != "va"].to_csv("inside.csv", index=False)
    outside = cohort[cohort["site"] == "va"][["grade", "g", "a"]].rename(columns=str.upper)
    outside.assign(G=outside["G"].str.title()).to_csv("va.csv", sep=";", decimal=",", index=False)
    by_file = run(f"compare inside.csv --external va.csv {line}")
    assert by_file["summary"] == run(f"compare cohort.csv --external site=va {line}")["summary"]


def test_a_row_without_a_site_is_on_neither_side(run, cohort):
    cohort.assign(site=cohort["site"].mask(cohort.index < 3)).to_csv("cohort.csv", index=False)
    found = run(f"{SMALL} --external site=va --methods full --no-cv --json")
    assert [row["rows"] for row in found["cohorts"]] == [158, 79]
    assert "3 rows that lack 'site' are left out." in found["notes"]


def test_a_column_outside_the_predictors_cannot_fail(run, cohort):
    cohort.assign(noise0=["12 mg", "3 kg", *range(238)]).to_csv("cohort.csv", index=False)
    assert run(f"{FULL} --outcome died --predictors a --force b")["selected"] == ["b", "a"]


def test_the_comparison_shows_every_scheme_within_80_columns(run):
    shown = run(f"{SMALL} --methods babic,full --folds 2 --repeats 1 --optimism 3 --sites site")
    for part in ("cv: Stratified 2-fold", "optimism: ", "sites: ", "Corrected", ".632+"):
        assert part in shown
    assert shown.count("each method minus babic") == 3
    assert max(map(len, shown.splitlines())) <= 80


def test_a_ranking_is_printed_but_a_path_of_penalties_is_not(run):
    line = "select cohort.csv --outcome died --predictors a,b,g --method babic"
    assert "(no terms)" in run(line)
    printed = run(f"{line} --set combine=union --set search=lasso")
    assert len(printed.partition("Read with care")[0].splitlines()) < 25


def test_the_default_seed_is_fixed_and_another_changes_the_folds(run):
    line = f"{SMALL} --methods full --folds 2 --repeats 1 --json"
    assert run(line) == run(line)
    assert run(line)["summary"] != run(f"{line} --seed 2")["summary"]


def test_a_failed_method_is_reported_and_the_others_go_on(run, cohort):
    cohort.assign(died=(cohort["a"] + cohort["b"] > 0) * 1).to_csv("cohort.csv", index=False)
    shown = run(f"{SMALL} --methods full,lasso --folds 2 --repeats 1")
    assert "full, 2 in cv: " in shown.split("Failed fits")[1]
    assert "Chosen model" in shown


def methods_of(line):
    given = main.commands["compare"].make_context("compare", ["data", *line.split()]).params
    return build_methods(given["methods"] or ["default"], given, ["Age", "hb", "wbc", "crp"])


def test_every_method_has_a_name():
    assert tuple(methods_of("")) == DEFAULT_METHODS
    assert tuple(methods_of("--methods eight")) == EIGHT_TECHNIQUES
    assert list(methods_of(f"--methods {','.join(METHODS)}")) == list(METHODS)


def test_options_reach_the_methods_that_have_them():
    found = methods_of(
        "--methods projection,lasso,sparse=lasso,bootstrap,forest --force age --size one_se "
        "--costs blood=5,CRP=2.5 --panels blood=hb,wbc --budget 6 --imputations 3 --set-aside no "
        "--set sparse.folds=7 --set folds=3 --set validate=none --set sampler.draws=80 "
        "--set sampler.chains=2 --set lasso.group=True --set lambdas=0.1,0.2 "
        "--set forest.grid={max_depth=[2,3]} --set bootstrap.direction=forward"
    )
    projection = found["projection"]
    assert {tuple(method.force) for method in found.values()} == {("Age",)}
    assert (projection.size, found["bootstrap"].size) == ("one_se", None)
    assert (projection.costs, projection.budget) == ({"blood": 5, "crp": 2.5}, 6)
    assert (projection.panels, projection.imputations) == ({"blood": ["hb", "wbc"]}, 3)
    assert (projection.validate, projection.sampler) == (None, bs.Sampler(2, 80))
    assert (found["lasso"].folds, found["sparse"].folds, found["lasso"].set_aside) == (3, 7, "no")
    assert (found["lasso"].group, found["sparse"].group) == (True, False)
    assert (found["lasso"].lambdas, found["forest"].grid) == ([0.1, 0.2], {"max_depth": [2, 3]})
    assert found["bootstrap"].direction == "forward"


def test_a_formulas_term_can_be_forced(run):
    found = run(
        "select cohort.csv --outcome died --method stepwise --json --predictors a,noise0 "
        "--formula 'ns(noise0, df=2) + a' --force 'ns(noise0, df=2)'"
    )
    assert found["selected"] == ["ns(noise0, df=2)", "a"]


BAD = {
    "select absent.csv --outcome died": "absent.csv",
    "select cohort.csv": "Name the outcome",
    "select cohort.csv --outcome dead": "Did you mean 'died'",
    "select cohort.csv --outcome grade": "'ordinal' or 'multinomial'",
    "select cohort.csv --outcome died --outcome DIED": "Give it once",
    "select cohort.csv --outcome died --method laso": "Did you mean 'lasso'",
    "select cohort.csv --outcome died --folds 3": "No such option",
    "select cohort.csv --outcome died --horizon 3": "--horizon applies to --survival",
    "select cohort.csv --outcome died --force died": "gives the outcome",
    "select cohort.csv --outcome died --force agee": "agee",
    "select cohort.csv --outcome died --overwrite": "needs --out",
    "select cohort.csv --outcome died --size 2 --size 3": "given twice",
    "select cohort.csv --outcome died --costs a": "NAME=PRICE",
    "select cohort.csv --outcome died --set draws=many": "draws takes int",
    "select cohort.csv --outcome died --set drawz=3": "Did you mean 'draws'",
    "select cohort.csv --outcome died --set lasso.rule=min": "among the methods chosen",
    "select cohort.csv --outcome died --method full --budget 3": "--budget 3.0 suits none",
    "select cohort.csv --outcome died --family binomial --exposure years": "does not apply",
    "select cohort.csv --outcome grade --levels mild,bad": "--levels needs --family",
    "select cohort.csv --survival time": "TIME,STATUS",
    "select cohort.csv --survival time,status": "Name the event, as in 'time,status=1'",
    "select cohort.csv --survival time,status=7": "no row of 'status' is '7'",
    "select cohort.csv --survival a,died": "cannot be negative",
    "select cohort.csv --survival time,died --horizon 99": "outside follow-up",
    "select cohort.csv --survival time,died --horizon soon": "give a time",
    f"{SMALL} --external site=mars": "It holds 'north'",
    f"{SMALL} --external 'a>-9'": "tells the external cohort apart",
    f"{SMALL} --external 'time>0'": "takes every row",
    f"{SMALL} --external cohort.csv": "the file that the models are fitted to",
    f"{SMALL} --external site=va --groups years": "rows on both sides",
    f"{SMALL} --out ''": "--out is empty",
    f"{SMALL} --drop a": "'a' is in --drop",
    f"{SMALL} --scheduler unknown://cluster": "no Dask scheduler",
    "select cohort.csv --outcome died --predictors id": "No column is left",
    f"{SMALL} --no-cv": "needs --external",
    f"{SMALL} --folds 1": "--folds",
    f"{SMALL} --metrics aucc": "Did you mean 'auc'",
    f"{SMALL} --jobs 0": "--jobs",
    "explore cohort.csv --outcome died --adjust a": "add --screen",
}


@pytest.mark.parametrize("line", BAD)
def test_bad_input_exits_2_with_one_message(run, line):
    assert BAD[line] in run(line, fails=True)


def test_explore_gives_the_tables_before_modelling(run, cohort):
    line = "explore cohort.csv --outcome died --predictors a,g --cohorts site --screen --adjust a "
    line += "--priors likelihood --repeats 1 --jobs 1"
    found = run(f"{line} --json --out tables")
    expected = chi2_contingency(pd.crosstab(cohort["g"], cohort["died"])).pvalue
    row = next(row for row in found["characteristics"] if row["variable"] == "g")
    assert row["died: p_value"] == pytest.approx(expected)
    assert set(pd.read_csv("tables/screening.csv")["marker"]) == {"g"}
    assert "exists" in run(f"{line} --out tables", fails=True)
    assert "auc gain" in run(line)
    assert "Cramér's V" in run("explore cohort.csv --predictors a,g")


def test_a_wide_table_is_folded_and_never_cut(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    wide = pd.DataFrame({"term": ["x" * 50], **{f"measure {k}": [k + 0.5] for k in range(9)}})
    shown = text.table(Table.of("", wide))
    assert max(map(len, shown.splitlines())) <= 80
    assert all(f"{k}.500" in shown for k in range(9))
    assert shown.count("x" * 50) == shown.count("\n\n") + 1


def test_a_label_is_never_markup_and_a_long_note_wraps(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    labels = ["g[bold]", "[/red]", ":smile:", "年齢"]
    rows = pd.DataFrame({"[link=x]": labels, "note": "a few words " * 20})
    shown = text.table(Table.of("[b]", rows, "[i]", wraps=True))
    assert all(label in shown for label in (*labels, "[link=x]", "[b]", "[i]"))
    assert shown.count("words") == 80 and max(map(len, shown.splitlines())) <= 80


def test_a_librarys_message_gains_its_flags_once():
    message = Message("Row 7: give header=.", options=["header"], anonymous="Give header=.")
    flagged = with_flags(with_flags(message))
    assert flagged == "Row 7: give header=. On the command line: --header-row."
    assert flagged.anonymous == "Give header=. On the command line: --header-row."


def test_the_time_remaining_ignores_resumed_splits():
    estimate = Estimate(clock=iter([0, 30, 40, 40]).__next__)
    assert estimate.line(50, 101) == "Resuming: 50 of 101 splits done"
    assert estimate.line(51, 101) == "51 of 101 splits done"
    assert estimate.line(52, 101) == "52 of 101 splits done, about 8 min remaining"


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from bayesel.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "print({'numpy', 'pandas', 'sklearn', 'pymc'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.slow
def test_projection_prints_its_ranking_and_a_site_stays_out_of_the_others(run):
    shown = run(
        f"{SMALL} --methods projection,full --external site=va --no-cv "
        "--reference 'y ~ . + (1|site)'"
    )
    assert shown.split("The size under each rule")[1].splitlines()[2].startswith("default ")
    ranked = [line.split()[1] for line in shown.split("(no terms)")[1].splitlines()[1:5]]
    assert (ranked[0], ranked[-1]) == ("a", "noise0")
    assert next(line for line in shown.splitlines() if line.startswith("full")).endswith(" 4.0")


def test_the_demo_takes_malignant_as_the_event(monkeypatch):
    monkeypatch.setattr("bayesel.cli.running.DEMO_METHODS", ["tree"])
    shown = CliRunner().invoke(main, ["demo", "--jobs", "1"], catch_exceptions=False).stdout
    assert "569 rows, 212 events" in shown
