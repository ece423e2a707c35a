"""baBIC against R's paths, and its options."""

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose
from sklearn.base import clone

import bayesel as bs

TRUTH = support.expected("rotterdam_babic")
RUNS = ["wolbers_breslow", "fine_gray_and_breslow", "node_positive_wolbers_breslow"]


def on_rotterdam(run, ties="breslow", **options):
    table = support.rotterdam()
    table = table.query("nodes > 0") if run.startswith("node") else table
    family = {
        "recurrence": bs.FineGray(
            "rfs_time", "cr_status", wolbers="wolbers" in run, censoring="independent"
        ),
        "death": bs.Cox("dtime", "death", ties=ties),
    }
    X, y = table[TRUTH["terms"]], table[["rfs_time", "cr_status", "dtime", "death"]]
    return bs.BaBIC(family=family, force=TRUTH["forced"], **options).fit(X, y), X, y


def assert_same_path(table, score, truth):
    steps = truth["path"][::-1]
    assert table["term"].tolist()[1:] == [step["dropped"] for step in steps[:-1]]
    assert table["columns"].tolist() == [step["k"] for step in steps]
    assert_allclose(table[score], [step["score"] for step in steps], rtol=0, atol=1e-5)
    assert table.index[table["chosen"]].tolist() == [len(truth["selected"]) - 2]


@pytest.mark.parametrize("run", RUNS)
def test_whole_paths(run):
    model, truth = on_rotterdam(run)[0], TRUTH[run]
    assert_same_path(model.path_, "babic", truth["babic"])
    for name, own in truth["individual"].items():
        assert_same_path(model.individual_paths_[name], "bic", own)
        assert model.individual_[name] == own["selected"]
        for measure in ("bic", "nbic"):
            values = [step[measure][name] for step in truth["babic"]["path"][::-1]]
            assert_allclose(model.path_[f"{measure}[{name}]"], values, rtol=0, atol=1e-5)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("combine", ["babic", "union", "intersection"])
def test_final_models(run, combine):
    model, X, y = on_rotterdam(run, combine=combine)
    truth = TRUTH[run]["final"][combine]
    assert set(model.selected_) == set(truth["terms"])
    assert model.babic_ == pytest.approx(truth["babic"], abs=1e-5)
    mean_c = np.mean(list(truth["harrell_c"].values()))
    assert model.score(X[model.selected_], y) == pytest.approx(mean_c, abs=1e-5)


def test_individual_models_keep_their_own_terms():
    model = on_rotterdam(RUNS[2], combine="individual")[0]
    for name, own in TRUTH[RUNS[2]]["individual"].items():
        assert model.model_of(name).encoder.names == own["selected"]
    assert set(model.selected_) == set(TRUTH[RUNS[2]]["final"]["union"]["terms"])
    assert model.babic_ == 0


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_familys_ties_are_honoured(ties):
    table = support.rotterdam()
    model = bs.BaBIC(family=bs.Cox("dtime", "death", ties=ties))
    model.fit(table[support.ROTTERDAM_COLUMNS], table[["dtime", "death"]])
    truth = support.expected("rotterdam_cox")["days"][ties]["bic_log_events"]
    assert model.path_["bic[death]"].iloc[-1] == pytest.approx(truth, abs=1e-6)


def mixed_problem(rows=600):
    X, eta = support.planted(rows)
    y = support.survival_outcome(eta, competing=True).assign(died=support.binary_outcome(eta))
    y["level"] = X["a"] + np.random.default_rng(5).normal(size=rows)
    return X, y, {"relapse": bs.FineGray(), "died": "binomial", "level": "gaussian"}


@pytest.mark.parametrize("search", ["backward", "lasso"])
def test_mixed_families_find_the_planted_terms(search):
    X, y, family = mixed_problem()
    model = bs.BaBIC(family=family, search=search).fit(X, y)
    assert set(model.selected_) == {"a", "b", "g"}
    assert model.selected_ == model.ranking_[:3]
    assert model.set_params(combine="intersection").fit(X, y).selected_ == ["a"]
    assert not hasattr(model, "ranking_")


def test_the_lasso_variant_normalises_by_the_tuned_lasso_and_the_full_model():
    X, y, _ = mixed_problem()
    model = bs.BaBIC(search="lasso").fit(X, y["died"])
    lasso = bs.Lasso(rule="bic").fit(X, y["died"])
    best = lasso.path_["bic"].min()
    full = -2 * bs.Full().fit(X, y["died"]).model_of().log_likelihood + 8 * np.log(len(X))
    assert model.individual_["died"] == lasso.selected_
    assert_allclose(model.path_["babic"], (model.path_["bic[died]"] - best) / (full - best))
    assert model.individual_paths_["died"]["nbic"].iloc[-1] == pytest.approx(1)


@pytest.mark.parametrize("search", ["backward", "lasso"])
def test_a_best_full_model_divides_by_log_n(search):
    X, y, _ = mixed_problem()
    model = bs.BaBIC(search=search).fit(X[["a", "b"]], y["died"])
    bic = model.path_["bic[died]"]
    assert_allclose(model.path_["babic"], (bic - bic.iloc[-1]) / np.log(len(X)), atol=1e-4)
    assert any("log N" in note for note in model.notes_)


@pytest.mark.parametrize("search", ["backward", "lasso"])
def test_noise_leaves_a_model_of_the_forced_terms(search):
    X, y, family = mixed_problem()
    X = X.filter(like="noise")
    model = bs.BaBIC(family=family, search=search).fit(X, y)
    assert model.selected_ == []
    assert_allclose(model.predict_proba(X, "died")[:, 1], y["died"].mean())
    assert np.ptp(model.predict_risk(X, 1, "relapse")) == 0
    for force in (["noise2"], list(X.columns)):
        assert clone(model).set_params(force=force).fit(X, y).selected_ == force


def test_weights_equal_repeated_rows_and_units_do_not_matter():
    X, y, family = mixed_problem(200)
    counts = np.random.default_rng(0).integers(0, 3, len(X))
    weighted = bs.BaBIC(family=family).fit(X, y, counts=counts)
    X, y = (table.loc[table.index.repeat(counts)].reset_index(drop=True) for table in (X, y))
    repeated = bs.BaBIC(family=family).fit(X.assign(a=1000 * X["a"]), y)
    pd.testing.assert_frame_equal(weighted.path_, repeated.path_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"combine": "unoin"}, "Did you mean 'union'"),
        ({"search": "laso"}, "Did you mean 'lasso'"),
        ({"force": ["noise"]}, "force"),
    ],
)
def test_unknown_options(options, message):
    X, y, _ = mixed_problem(50)
    with pytest.raises(bs.DataError, match=message):
        bs.BaBIC(**options).fit(X, y["died"])


def test_data_without_a_full_model_is_refused():
    X, y, _ = mixed_problem(60)
    with pytest.raises(bs.FitError, match="Complete separation"):
        bs.BaBIC().fit(X, X["a"] + X["b"] > 0)
    with pytest.raises(bs.FitError, match="more rows than columns"):
        bs.BaBIC().fit(X.head(7).drop(columns="g"), y["level"].head(7))
    with pytest.raises(bs.FitError, match="more than one event"):
        bs.BaBIC(family=bs.Cox()).fit(X, y.assign(status=y.index == 5))
