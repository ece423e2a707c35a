"""What every scheme in the table promises, and that a new one needs nothing but its line there."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import support
from planning import make_plan
from pytest import approx
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.validation.records import Split
from bayesel.validation.schemes import SCHEMES, ExternalSites, Scheme

X, ETA = support.planted(180, noise=1)
Y = support.binary_outcome(ETA)
PATIENTS = np.arange(180) // 2
CV = bs.RepeatedCV(3, 1)
EXTERNAL = bs.External(X[:100].assign(secret="Smith"), Y[:100], resamples=10)
# The schemes to give `compare`, so that each kind is run.
GIVEN = {
    "external": [EXTERNAL],
    "sites": [bs.Sites(PATIENTS % 3)],
    "cv": [CV],
    "optimism": [bs.Optimism(4)],
    "cv_external": [CV, EXTERNAL],
    "external_sites": [ExternalSites(10 + PATIENTS % 2)],
}
METHODS = {"full": bs.Full(), "fewer": bs.Full(formula="a + b")}
OPTIONS = {"groups": PATIENTS, "random_state": 1}
every_kind = pytest.mark.parametrize("kind", SCHEMES)


@pytest.fixture(scope="module")
def together():
    schemes = list(dict.fromkeys(scheme for kind in SCHEMES for scheme in GIVEN[kind]))
    return bs.compare(METHODS, X, Y, schemes, **OPTIONS)


@every_kind
def test_its_splits_follow_the_seed_and_keep_patients_whole(kind):
    plan, again = (make_plan("full", X, Y, GIVEN[kind], **OPTIONS) for _ in range(2))
    assert len({split.name for split in plan.splits}) == len(plan.splits)
    assert any(split.scheme == (SCHEMES[kind].borrows or kind) for split in plan.splits)
    for split, twin in zip(plan.splits, again.splits, strict=True):
        assert np.array_equal(split.train, twin.train) and np.array_equal(split.test, twin.test)
        assert not {*PATIENTS[split.train]} & {*PATIENTS[split.test]}


@every_kind
def test_the_workers_get_no_column_that_the_study_does_not_read(kind):
    plan = make_plan("full", X, Y, GIVEN[kind], **OPTIONS)
    assert b"Smith" not in pickle.dumps((plan.study, plan.schemes))


@every_kind
def test_it_describes_itself_in_plain_values(kind, together):
    about = together.schemes[kind]
    assert json.loads(json.dumps(about)) == about
    assert about["kind"] == kind and about["title"] and about["description"][0].isupper()
    assert [one["rank"] for one in together.schemes.values()].count(about["rank"]) == 1
    splits = together.scores.query("scheme == @kind")["split"].unique()
    assert len(splits) == about["splits"] == about["shared"]
    assert not about["unit"] or all(split.startswith(f"{about['unit']}-") for split in splits)
    assert (kind in {*together.roc["scheme"]}) != about["supplementary"]
    assert (kind in {*together.selection["scheme"]}) == about["internal"]


@every_kind
def test_it_finds_the_planted_signal_and_pairs_the_methods(kind, together):
    asked = "scheme == @kind and metric == 'auc'"
    full, fewer = together.summary().query(asked).itertuples()
    assert full.lower < full.estimate < full.upper
    assert full.estimate == approx(roc_auc_score(Y, ETA), abs=0.08)
    difference = together.differences("full").query(asked)["estimate"].item()
    assert difference == approx(fewer.estimate - full.estimate)


@every_kind
def test_other_schemes_change_none_of_its_figures(kind, together):
    alone = bs.compare(METHODS, X, Y, GIVEN[kind], **OPTIONS)
    for table in ("scores", "estimates", "pairs", "roc", "importance"):
        one, other = (getattr(r, table).query(f"scheme == {kind!r}") for r in (alone, together))
        assert one.to_csv(index=False) == other.to_csv(index=False)


def test_results_of_version_1_describe_their_schemes_too():
    path = Path(__file__).parents[1] / "storage" / "version_1" / "results.bayesel"
    about = bs.load(path).schemes["cv"]
    assert about["title"] == "Cross-validation" and about["internal"] and not about["corrected"]


@dataclass(frozen=True)
class Halves(Scheme):
    kind = "halves"
    title = "Halves"

    def describe(self):
        return "Each half held out in turn"

    def splits(self, X, cohort, seed):
        first, second = np.array_split(np.arange(len(cohort)), 2)
        return [Split(self.kind, "first", second, first), Split(self.kind, "second", first, second)]


def test_a_new_scheme_needs_only_its_line_in_the_table(monkeypatch, tmp_path):
    with pytest.raises(bs.DataError, match="is not External"):
        bs.compare("full", X, Y, Halves())
    monkeypatch.setitem(SCHEMES, "halves", Halves)
    bs.compare("full", X, Y, Halves()).save(tmp_path / "halves.bayesel")
    results = bs.load(tmp_path / "halves.bayesel")
    aucs = [
        roc_auc_score(Y[test], bs.Full().fit(X[train], Y[train]).predict_risk(X[test]))
        for train, test in [(slice(90), slice(90, None)), (slice(90, None), slice(90))]
    ]
    assert results.summary().query("metric == 'auc'")["estimate"].item() == approx(np.mean(aucs))
    assert "Halves: AUC" in results._repr_html_()
