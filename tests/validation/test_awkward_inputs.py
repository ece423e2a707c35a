"""Rare levels, failed fits, leaks, and input that must be refused before any fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import support
from planning import make_plan
from pytest import approx

import bayesel as bs
from bayesel.validation.runner import run_split

X, ETA = support.planted(150, noise=1)
Y, TIMES = support.binary_outcome(ETA), support.survival_outcome(ETA)
CV = bs.RepeatedCV(5, 1)


@dataclass(kw_only=True, eq=False, repr=False)
class Fragile(bs.Full):
    """Fails in the splits whose training rows hold all of `rows`, or lack all of `needs`."""

    rows: tuple = (-1,)
    needs: tuple = ()

    def _fit(self, cohort, design, workspace):
        if np.isin(self.rows, cohort.rows).all() or not np.isin(self.needs, cohort.rows).all():
            raise bs.FitError("Unlucky rows.")
        return super()._fit(cohort, design, workspace)


def test_folds_that_lack_a_rare_level_go_on_and_record_it():
    table = X.assign(g=X["g"].mask(X.index < 2, "rare"))
    results = bs.compare("lasso", table, Y, bs.RepeatedCV(2, 6), random_state=1)
    noted = results.fit_notes[results.fit_notes["note"].str.contains("g[rare]", regex=False)]
    splits = make_plan("lasso", table, Y, bs.RepeatedCV(2, 6), random_state=1).splits
    assert noted["splits"].sum() == sum(split.train.min() > 1 for split in splits) > 0
    assert results.failures.empty


def test_separated_resamples_are_counted_and_the_run_goes_on():
    table, eta = support.planted(40, noise=3, seed=1)
    noisy = eta / 3 + np.random.default_rng(1).logistic(size=40)
    y = pd.Series(noisy > np.sort(noisy)[-13], name="died")
    results = bs.compare("full", table, y, bs.Optimism(40), random_state=1)
    assert y.sum() == 12 and 0 < len(results.failures) < 20
    assert results.failures["reason"].str.contains("separation").all()
    assert set(results.summary()["splits"]) == {40 - len(results.failures)}


def test_methods_are_compared_on_the_splits_that_they_share():
    methods = {"broken": Fragile(rows=(0,)), "full": bs.Full(), "fragile": Fragile(needs=(0,))}
    with pytest.warns(bs.BayeselWarning, match="'broken' is left out of 'cv'.*4 of 5.*Unlucky"):
        results = bs.compare(methods, X, Y, CV, random_state=1)
    assert list(results.methods["broken"]["failed"]) == ["cv"] and "broken" not in results.models
    auc = results.summary().query("metric == 'auc'")
    assert list(auc["method"]) == ["full", "fragile"] and list(auc["splits"]) == [4, 4]
    assert (results.differences()["estimate"] == 0).all() and len(results.differences())
    assert len(results.scores.query("method == 'full' and metric == 'auc'")) == 5
    assert len(results.failures) == 6


def test_methods_that_share_no_split_have_no_estimate():
    sites = np.arange(150) % 2
    methods = {"odd": Fragile(needs=(0,)), "even": Fragile(needs=(1,))}
    summary = bs.compare(methods, X, Y, bs.Sites(sites)).summary()
    assert summary["estimate"].isna().all() and set(summary["splits"]) == {0}


def test_without_a_final_model_there_is_no_apparent_or_external_figure():
    methods = {"full": bs.Full(), "partial": Fragile(rows=tuple(range(150)))}
    schemes = [CV, bs.Optimism(3), bs.External(X, Y, resamples=3)]
    summary = bs.compare(methods, X, Y, schemes, random_state=1).summary()
    found = summary.query("method == 'partial' and metric == 'auc'").dropna(subset="estimate")
    assert list(found["scheme"]) == ["cv", "cv_external"]


@pytest.mark.parametrize("schemes", [[], [CV], [bs.External(X, Y)]])
def test_the_run_stops_when_no_method_is_left(schemes):
    with pytest.raises(bs.FitError, match=r"'fragile' failed.*Unlucky rows"):
        bs.compare([Fragile(rows=(0,))], X, Y, schemes)


@pytest.mark.slow
def test_a_thousand_noise_columns_give_an_auc_near_a_half():
    random = np.random.default_rng(0)
    noise, y = pd.DataFrame(random.normal(size=(100, 1000))), np.arange(100) % 2
    results = bs.compare(["full", "lasso"], noise, y, CV, random_state=1)
    assert results.summary().query("metric == 'auc'")["estimate"].item() == approx(0.5, abs=0.1)
    assert "more rows than columns" in results.methods["full"]["failed"]["cv"]


def test_altering_the_test_rows_leaves_the_fit_unchanged():
    def external_scores(table, y):
        plan = make_plan("lasso", table, y, [CV, bs.External(X, Y)], threshold=0.4, random_state=1)
        return run_split(plan.study, plan.schemes, split)[1]["lasso"].scores["cv_external"]

    table = X.assign(a=X["a"].mask(X.index % 7 == 0))
    split = make_plan("lasso", table, Y, CV, random_state=1).splits[1]
    altered, y = table.copy(), Y.copy()
    altered.loc[split.test, ["a", "b", "g"]] = [1000.0, np.nan, "new"]
    y[split.test] = 1 - y[split.test]
    assert list(external_scores(altered, y)) == list(external_scores(table, Y))


def test_the_longest_follow_up_may_land_in_a_test_fold():
    y = TIMES.copy()
    y.loc[0] = [50, 0]
    results = bs.compare("full", X, y, CV, family=bs.Cox(), random_state=1)
    assert not results.summary()["undefined"].any()
    horizon = results.outcomes["horizon"].item()
    assert horizon == approx(y["time"].median(), rel=0.1) and f"{horizon:g}" in results.notes[0]


def test_a_gap_in_an_external_factor_is_filled():
    other = X.assign(g=X["g"].mask(X.index < 3))
    results = bs.compare("full", X, Y, [CV, bs.External(other, Y, resamples=2)])
    auc = results.summary().query("scheme == 'external' and metric == 'auc'")["estimate"].item()
    assert results.failures.empty and auc == approx(results.models["full"].score(X, Y), abs=0.02)


def test_wild_values_in_scored_rows_are_counted():
    table = X.assign(creat=np.exp(X["a"] / 4)).drop(columns="a")
    other = table.assign(creat=table["creat"].mask(X.index < 7, 88 * table["creat"]))
    notes = bs.compare("full", table, Y, [CV, bs.External(other, Y, resamples=2)]).notes
    assert len(notes) == 1 and "'external', 'creat'" in notes[0] and "7 scored rows" in notes[0]


def test_a_column_that_no_formula_reads_blocks_nothing():
    results = bs.compare([bs.Full(formula="a + b")], X.assign(late=Y), Y, [])
    assert results.models["full"].selected_ == ["a", "b"]


@dataclass(kw_only=True, eq=False, repr=False)
class Buggy(bs.Full):
    error: type = ValueError

    def _fit(self, cohort, design, workspace):
        if 0 not in cohort.rows:
            raise self.error("A bug in one fold.")
        return super()._fit(cohort, design, workspace)


@pytest.mark.parametrize("error", [ValueError, RuntimeError, ZeroDivisionError, KeyError])
def test_a_bug_is_no_failed_fit(error):
    with pytest.raises(error, match="A bug in one fold") as raised:
        bs.compare(["full", Buggy(error=error)], X, Y, CV)
    assert raised.type is error


def test_training_rows_without_an_event_are_a_failed_fit():
    sites = np.where(Y == 1, 0, np.arange(150) % 3)
    failure = bs.compare("full", X, Y, bs.Sites(sites)).failures.iloc[0]
    assert failure["split"] == "site-0" and "nothing can be fitted" in failure["reason"]


def test_an_external_cohort_needs_only_the_columns_that_are_read():
    results = bs.compare([bs.Full(formula="a")], X, Y, bs.External(X[["a"]], Y, resamples=2))
    assert results.summary()["estimate"][0] == approx(bs.Full().fit(X[["a"]], Y).score(X, Y))


def test_the_family_may_come_from_one_method():
    methods = [bs.Full(family="binomial"), bs.Lasso(family=bs.Binomial(event=2)), "stepwise"]
    results = bs.compare(methods, X, Y + 1, [])
    assert "event: 2" in results.outcomes["description"].item() and len(results.models) == 3


COX = {"y": TIMES, "family": bs.Cox()}
REFUSED = [
    ({"y": (X.index < 3) * 1}, "3 events.*150 rows, too few for 5 folds"),
    ({"y": 0 * Y}, "150 rows of 0"),
    (COX | {"horizon": 99}, "99 is outside follow-up, which runs from"),
    (COX | {"horizon": 0}, "0 is outside follow-up"),
    (COX | {"horizon": "5y"}, "horizon must be a time"),
    (COX | {"horizon": {"stats": 1}}, "Did you mean 'status'"),
    (COX | {"horizon": 1, "schemes": bs.External(X, TIMES.assign(time=0.5))}, "external cohort"),
    (COX | {"y": TIMES.assign(status=np.arange(150) % 3)}, "two values"),
    (COX | {"y": TIMES.assign(time=-TIMES["time"])}, "negative"),
    ({"horizon": 5}, "horizon applies to survival"),
    ({"y": ETA, "threshold": 0.3}, "threshold applies"),
    ({"threshold": 30}, "threshold must lie between"),
    ({"level": 95}, "level must lie between"),
    ({"n_jobs": 0}, "n_jobs"),
    ({"baseline": "ful"}, "Did you mean 'full'"),
    ({"methods": []}, "at least one"),
    ({"methods": ["laso"]}, "Did you mean 'lasso'"),
    ({"methods": [bs.Full(), "full"]}, "two are called 'full'"),
    ({"methods": {"lasso": bs.Lasso}}, "Give a name or an estimator"),
    ({"methods": ["full", bs.Lasso(force=["aa"])]}, "Method 'lasso'.*Did you mean 'a'"),
    ({"methods": ["full", bs.Projection(size=99)]}, "Method 'projection'.*size=99"),
    ({"methods": [bs.Full(family="poisson")], "family": "binomial"}, "one outcome only"),
    ({"X": X.assign(late=Y), "methods": [bs.Lasso(force="late"), "full"]}, "'full'.*restates"),
    ({"schemes": [CV, CV]}, "given twice"),
    ({"schemes": ["cv"]}, "is not External.*RepeatedCV"),
    ({"schemes": bs.Sites("gg")}, "Did you mean 'g'"),
    ({"schemes": bs.Sites(["one"] * 150)}, "at least two sites"),
    ({"schemes": bs.Sites(X["g"].mask(X.index == 4))}, "row 4: the site is missing"),
    ({"schemes": bs.Sites("g"), "methods": [bs.Full(force="g")]}, "both a term and the site"),
    ({"schemes": bs.External(X.drop(columns="b"), Y)}, "external cohort.*lacks: 'b'"),
    ({"schemes": bs.External(X.assign(g="huge"), Y)}, "external cohort.*'g'.*'huge'"),
    ({"schemes": bs.External(X, 0 * Y)}, "external cohort.*0 events and 150 non-events"),
    ({"schemes": bs.External(X, [0, 1] * 99)}, "external cohort.*150 rows but y has 198"),
]


@pytest.mark.parametrize(("given", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_refused_before_any_fit(given, message):
    arguments = {"methods": "full", "X": X, "y": Y, "schemes": CV} | given
    with pytest.raises(bs.DataError, match=message):
        bs.compare(**arguments, progress=lambda *state: pytest.fail("The run began."))
