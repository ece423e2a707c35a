"""Who is one patient: repeated identifiers, numbers that restart, weights and counts."""

import numpy as np
import pandas as pd
import pytest
import support
from planning import make_plan
from pytest import approx
from sklearn.tree import DecisionTreeClassifier

import bayesel as bs

X, ETA = support.planted(240, noise=1)
Y, CV = support.binary_outcome(ETA), bs.RepeatedCV(4, 1)
NOISE = support.binary_outcome(0 * ETA, seed=3)
SITE = np.repeat(["north", "south", "va"], 80)


def tree_auc(table, y, **options):
    results = bs.compare([DecisionTreeClassifier()], table, y, CV, random_state=1, **options)
    return results.summary().query("metric == 'auc'")["estimate"].item(), results


def test_a_repeated_identifier_keeps_a_patient_in_one_fold():
    rows = np.arange(240).repeat(3)
    table = X.iloc[rows].assign(patient_id=rows).reset_index(drop=True)
    auc, results = tree_auc(table, NOISE[rows].to_numpy())
    assert auc == approx(0.5, abs=0.1) and "'patient_id' repeats" in " ".join(results.notes)
    assert results.settings["grouped_by"] == {"development": "patient_id"}


def test_class_weights_never_split_a_row_and_counts_do():
    weights = np.where(NOISE, 6, 1)
    auc, results = tree_auc(X, NOISE, sample_weight=weights)
    assert auc == approx(0.5, abs=0.1) and results.cohorts["rows"].item() == 240
    assert tree_auc(X, NOISE, counts=weights)[1].cohorts["rows"].item() == weights.sum()


def test_an_external_cohort_has_its_own_identifier_and_inherits_counts():
    twice = X.assign(patient_id=np.arange(240) // 2, n=3)
    plan = make_plan("full", X.assign(n=2), Y, bs.External(twice, Y), counts="n")
    external = plan.study.externals["external"]
    assert external.groups.max() == 119 and external.outcomes["died"].weights.sum() == 720


@pytest.mark.parametrize("groups", [None, "patient_id"])
@pytest.mark.parametrize("visits", [1, 2])
def test_numbers_that_restart_in_each_site_are_different_patients(groups, visits):
    number = np.arange(240) % 80 // visits
    # The day of enrolment rises with the number at every site.
    table = X.assign(patient_id=number + 1, site=SITE, day=3.0 * number + X["noise0"] / 9)
    plan = make_plan("full", table, Y, bs.Sites("site"), groups=groups)
    assert [len(split.train) for split in plan.splits[1:]] == [160] * 3
    assert plan.study.cohort.groups.max() + 1 == 240 // visits and "restart" in plan.notes[0]
    assert "patient_id" not in plan.study.terms["full"]


def test_patients_who_are_seen_at_two_sites_stay_out_of_training():
    number = np.arange(240)
    number[80:120] = np.arange(40)
    table = X.assign(patient_id=number, site=SITE, age=50 + 10 * X["b"].to_numpy()[number])
    plan = make_plan("full", table, Y, bs.Sites("site"))
    assert [len(split.train) for split in plan.splits[1:]] == [120, 120, 160]


def test_sites_that_share_every_patient_are_refused():
    table = pd.concat([X[:120], X[:120]], ignore_index=True)
    table = table.assign(patient_id=np.arange(240) % 120, site=np.arange(240) // 120)
    with pytest.raises(bs.DataError, match="none is left to train on"):
        make_plan("full", table, Y, bs.Sites("site"))
