"""What a file says beside its values: identifiers, units and censoring; and the tables' words."""

import numpy as np
import pytest

import bayesel as bs

COMPARE = "compare visits.csv --outcome died --methods full --repeats 1 --no-importance"
FEW = "--predictors a,b"


@pytest.mark.parametrize(
    "options", ["--drop time,status", FEW, "--drop id,time,status", "--formula a+b"]
)
@pytest.mark.parametrize("pattern", ["{}", "P-{:03}"])
def test_a_repeated_identifier_is_the_groups_even_when_left_out(run, cohort, options, pattern):
    cohort.assign(id=[pattern.format(row // 4) for row in range(240)]).to_csv(
        "visits.csv", index=False
    )
    found = run(f"{COMPARE} {options} --json")
    assert found["cohorts"][0]["groups"] == 60 and "id" not in found["selected"]
    assert any("'id' repeats" in note for note in found["notes"])


def test_an_external_files_own_identifier_groups_it(run, cohort):
    cohort.drop(columns="id").to_csv("visits.csv", index=False)
    cohort.assign(id=np.arange(240) // 4).to_csv("other.csv", index=False)
    found = run(f"{COMPARE} {FEW} --external other.csv --json")
    assert [one["groups"] for one in found["cohorts"]] == [240, 60]


@pytest.mark.parametrize(
    "options", ["--external site=va", "--external site=va --groups id", "--sites site"]
)
def test_numbers_that_restart_in_each_site_are_not_on_both_sides(run, cohort, options):
    cohort.assign(id=1 + cohort.groupby("site").cumcount()).to_csv("visits.csv", index=False)
    found = run(f"{COMPARE} {FEW} {options} --json")
    assert all(one["groups"] == one["rows"] for one in found["cohorts"])
    assert any("restart" in note for note in found["notes"]) and not found["failures"]


def test_the_same_patients_on_both_sides_are_refused(run, cohort):
    number = np.arange(240) // 3
    cohort.assign(id=number, b=cohort["b"].to_numpy()[number]).to_csv("visits.csv", index=False)
    assert "80 values of 'id'" in run(f"{COMPARE} {FEW} --external site=va", fails=True)


def test_a_spread_is_not_called_limits_and_632_plus_is_named(run, cohort):
    cohort[::2].to_csv("other.csv", index=False)
    shown = run(
        f"compare cohort.csv --outcome died {FEW} --methods full,naive_bayes --repeats 1 "
        "--optimism 5 --external other.csv --no-importance"
    )
    words = " ".join(shown.split())
    assert "limits: spread" not in words and "limits: none" not in words
    assert "95% limits" not in words.partition("cv_external:")[2].partition(" external:")[0]
    assert "Spread: the middle 95% of the splits" in words
    assert "naive_bayes: the .632+ figure" in words


def test_units_reach_the_model_and_bind_an_external_cohort(run, cohort):
    def write(name, a="mg/dL", time="days"):
        written = {
            "a": cohort["a"].map(f"{{}} {a}".format),
            "time": cohort["time"].map(f"{{}} {time}".format),
        }
        cohort.assign(**written).to_csv(name, index=False)

    write("visits.csv")
    line = (
        f"compare visits.csv --survival time,died {FEW} --methods full --no-cv --external other.csv"
    )
    write("other.csv", a="mmol/L")
    assert "fitted in mg/dL" in run(line, fails=True)
    write("other.csv", time="years")
    assert "fitted in days" in run(line, fails=True)
    run(
        f"select visits.csv --survival time,died {FEW} --method full --missing b=-99 --trust a "
        "--out saved"
    )
    model = bs.load("saved/full.bayesel")
    assert model.notations()["a"].unit == "mg/dL" and model.notations()["b"].missing == ("-99",)
    assert model.time_units_ == {"died": "days"} and model.parameters["trust"] == ["a"]


def test_censoring_can_be_declared_independent(run):
    line = f"select cohort.csv --survival time,status=1 --censored 2 {FEW} --method full --json"
    assert run(line)["settings"]["censoring_groups"]
    assert not run(f"{line} --censoring independent")["settings"]["censoring_groups"]
