"""What every comparison promises, whatever its schemes."""

import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import support
from pandas.testing import assert_frame_equal
from planning import make_plan
from pytest import approx
from sklearn.tree import DecisionTreeClassifier

import bayesel as bs
from bayesel.errors import Message
from bayesel.methods.preselected import Preselected
from bayesel.validation.assembly import assemble
from bayesel.validation.records import FitRecord
from bayesel.validation.results import KEYS
from bayesel.validation.runner import run_split

X, ETA = support.planted(173, noise=1)
RANDOM = np.random.default_rng(0)
Y = support.survival_outcome(ETA, competing=True).assign(
    died=support.binary_outcome(ETA),
    level=ETA + RANDOM.normal(size=173),
    visits=RANDOM.poisson(np.exp(ETA / 3) * RANDOM.gamma(2, 0.5, 173)),
    grade=np.digitize(ETA + RANDOM.logistic(size=173), [-0.5, 1]),
)
DIED = Y["died"]
METHODS = {"lasso": bs.Lasso(), "tree": DecisionTreeClassifier(max_features=2)}


def every_scheme(y=DIED):
    external = bs.External(X[:100], y[:100], resamples=10)
    return [bs.RepeatedCV(3, 1), bs.Optimism(4), bs.Sites(np.arange(173) % 2), external]


def assert_same(one, other):
    assert list(one.tables()) == list(other.tables()) and one.notes == other.notes
    for name, table in one.tables().items():
        assert_frame_equal(table, other.tables()[name], check_exact=True, obj=name)


@pytest.fixture(scope="module")
def results():
    with pytest.warns(bs.BayeselWarning, match="no value of 'calibration_slope'"):
        return bs.compare(METHODS, X, DIED, every_scheme(), random_state=1)


def test_the_summary_has_one_row_for_each_key_and_is_the_mean_of_the_scores(results):
    summary = results.summary().set_index(KEYS)
    assert summary.index.is_unique and len(summary) == 5 * 2 * len(results.metrics)
    values = results.scores.groupby(KEYS, sort=False)["value"]
    unpooled = summary.query("scheme != 'cv' or metric in ['auc', 'terms']")
    assert list(unpooled["estimate"]) == approx(list(values.mean()[unpooled.index]), nan_ok=True)
    assert list(unpooled["undefined"]) == list((values.size() - values.count())[unpooled.index])
    assert unpooled["undefined"].any()


def test_results_are_plain_and_hold_no_row_per_patient(results):
    json.dumps([results.methods, results.schemes, results.settings, results.versions])
    assert results.methods["tree"]["parameters"]["estimator"]["max_features"] == 2
    assert_frame_equal(results.details["lasso"]["path_"], results.models["lasso"].path_)
    fewer = [bs.RepeatedCV(3, 1), bs.Optimism(4), bs.Sites(np.arange(120) % 2), every_scheme()[3]]
    smaller = bs.compare(METHODS, X[:120], DIED[:120], fewer, random_state=1)
    for name in ("scores", "roc", "calibration", "decision", "instability", "importance"):
        assert len(getattr(smaller, name)) == len(getattr(results, name)) > 0


def test_adding_a_method_changes_no_other_number(results):
    more = bs.compare({"full": "full", **METHODS}, X, DIED, every_scheme(), random_state=1)
    for name in ("scores", "estimates", "optimism", "calibration", "importance"):
        others = getattr(more, name).query("method != 'full'").reset_index(drop=True)
        assert_frame_equal(others, getattr(results, name), check_exact=True, obj=name)


def test_a_column_that_one_method_forces_is_no_candidate_for_the_others():
    table = X.assign(patient_id=np.arange(173))
    methods = {"plain": bs.Full(), "forced": bs.Full(force=["patient_id"])}
    models = bs.compare(methods, table, DIED, []).models
    assert "patient_id" in models["forced"].selected_ and models["plain"].selected_ == list(X)


def test_splits_may_finish_in_any_order_and_pass_through_text(results):
    plan = make_plan(METHODS, X, DIED, every_scheme(), random_state=1)
    done, models = {}, {}
    for split in plan.splits[::-1]:
        name, records, fitted = run_split(plan.study, plan.schemes, split)
        done[name] = {m: FitRecord.from_json(one.to_json()) for m, one in records.items()}
        models |= fitted
    assert_same(assemble(plan, done, models), results)


@pytest.mark.slow
def test_workers_change_nothing(results):
    assert_same(bs.compare(METHODS, X, DIED, every_scheme(), random_state=1, n_jobs=2), results)


def test_a_study_that_was_sent_to_a_worker_scores_alike():
    plan = make_plan("full", X, DIED, bs.RepeatedCV(2, 1), random_state=1)
    here = run_split(plan.study, plan.schemes, plan.splits[1])[1]["full"]
    sent = deepcopy((plan.study, plan.schemes))
    assert run_split(*sent, plan.splits[1])[1]["full"].to_json() == here.to_json()


def test_a_fresh_seed_is_recorded_and_progress_is_reported():
    calls, scheme = [], bs.RepeatedCV(2, 1)
    first = bs.compare("full", X, DIED, scheme, progress=lambda *state: calls.append(state))
    assert_same(first, bs.compare("full", X, DIED, scheme, random_state=first.seed))
    assert calls == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_without_schemes_only_the_final_models_are_fitted():
    method = bs.Full()
    results = bs.compare([method], X, DIED, [], family="binomial", level=0.8)
    assert results.summary().empty and results.differences().empty and results.spread().empty
    assert method.family is None and not hasattr(method, "models_")
    assert_frame_equal(results.details["full"]["summary"], bs.Full().fit(X, DIED).summary(0.8))
    with pytest.raises(bs.DataError, match="never was in training"):
        results.models["full"].predict(X.assign(g=None))


@pytest.mark.parametrize(
    "family",
    [
        bs.Gaussian(column="level"),
        bs.Poisson(column="visits"),
        bs.NegativeBinomial(column="visits"),
        bs.Ordinal(column="grade"),
        bs.Multinomial(column="grade"),
        bs.FineGray(),
    ],
    ids=lambda family: family.name,
)
def test_every_family_has_every_metric_in_every_scheme(family):
    results = bs.compare("full", X, Y, every_scheme(Y), family=family, random_state=1)
    summary = results.summary().query("metric != 'terms'")
    assert summary[["estimate", "lower", "upper"]].notna().all(axis=None)
    assert results.failures.empty and len(results.calibration) and len(results.instability)


def test_several_outcomes_are_scored_apart_and_averaged():
    family = {"relapse": bs.FineGray(), "died": "binomial"}
    options = {"horizon": {"relapse": 0.7}, "random_state": 1}
    results = bs.compare("full", X, Y, every_scheme(Y), family=family, **options)
    wide = results.summary().pivot(index=["scheme", "metric"], columns="outcome", values="estimate")
    assert list(wide["average"]) == approx(
        list(wide["relapse"] / 2 + wide["died"] / 2), nan_ok=True
    )
    assert wide["average"].notna()["cv", "auc"] and results.settings["horizons"] == {"relapse": 0.7}


@pytest.mark.parametrize(
    "option",
    [
        {"level": 0.8},
        {"threshold": 0.2},
        {"horizon": 0.4},
        {"baseline": "small"},
        {"random_state": 2},
        {"groups": np.arange(173) // 2},
        {"sample_weight": 1 + np.arange(173) % 3},
        {"importance": False},
    ],
    ids=lambda option: next(iter(option)),
)
def test_each_option_changes_the_output(option):
    def run(**given):
        methods = {"full": bs.Full(), "small": bs.Full(formula="a")}
        given = {"family": bs.FineGray(), "random_state": 1} | given
        found = bs.compare(methods, X, Y, bs.RepeatedCV(2, 1), **given)
        return pd.concat([found.differences(), found.importance])

    assert not run(**option).equals(run())


def test_a_higher_level_widens_every_interval():
    def widths(level):
        found = bs.compare("full", X, DIED, every_scheme(), level=level, random_state=1)
        summary = found.summary().query("metric in ['auc', 'log_score']")
        return summary["upper"] - summary["lower"]

    assert (widths(0.99) > widths(0.8)).all()


def test_terms_chosen_beforehand_are_labelled():
    methods = {"full": bs.Full(), "chosen": Preselected(terms=["a", "g"])}
    results = bs.compare(methods, X, DIED, every_scheme(), random_state=1)
    summary = results.summary()
    internal = (summary["method"] == "chosen") & ~summary["scheme"].str.contains("external")
    assert list(summary["note"].str.contains("optimistic")) == list(internal)
    assert results.models["chosen"].selected_ == ["a", "g"] and "optimistic" in results.notes[0]


@pytest.mark.slow
def test_bayesian_methods_share_splits_and_leave_plain_details():
    results = bs.compare(["projection", "horseshoe"], X, DIED, bs.RepeatedCV(2, 1), random_state=1)
    path = results.details["projection"]["path_"]
    assert path["ranking"][0] == "a" and "elpd" in path["table"]
    assert len(results.details["horseshoe"]["diagnostics_"]) == 1
    assert results.summary().query("metric == 'auc'")["estimate"].min() > 0.65


def test_what_reading_noticed_is_told_before_the_first_fit_and_kept_without_patients():
    note = Message("Row 7 is odd.", anonymous="A row is odd.")
    source = bs.Provenance("cohort.csv", [note], {"a": [999]})
    table = X.assign(patient_id=range(173))
    with pytest.warns(bs.BayeselWarning) as caught:
        told = []
        results = bs.compare(
            "full", table, DIED, [], source=source, progress=lambda *_: told.append(len(caught))
        )
    assert told == [2, 2] and [str(one.message) for one in caught] == [note, results.notes[1]]
    assert results.notes[0] == "A row is odd." and "'patient_id' is left out" in results.notes[1]
    assert results.settings["data"] == "cohort.csv"
    assert results.models["full"].missing_codes_ == {"a": [999]}


class Fussy(bs.Full):
    def _fit(self, cohort, design, workspace):
        raise bs.FitError(Message("Row 7 is odd.", anonymous="A row is odd."), options=["trust"])


def test_a_failure_names_its_row_to_the_user_but_not_in_the_results(tmp_path):
    with pytest.raises(bs.FitError, match="Row 7") as refused:
        bs.compare(Fussy(), X, DIED, [])
    assert refused.value.message.options == ("trust",)
    with pytest.warns(bs.BayeselWarning, match="Row 7"):
        results = bs.compare(["full", Fussy()], X, DIED, bs.RepeatedCV(2, 1), importance=False)
    results.save(tmp_path / "results.bayesel")
    stored = (tmp_path / "results.bayesel").read_text()
    assert "A row is odd." in stored and "Row 7" not in stored


def test_a_study_without_any_candidate_is_refused():
    with pytest.raises(bs.DataError, match=r"No column is left.*'patient_id'"):
        bs.compare("full", pd.DataFrame({"patient_id": range(173)}), DIED)
