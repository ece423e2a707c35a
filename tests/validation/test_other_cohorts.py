"""A second hospital's file, which is coded, weighted or sampled in its own way."""

import warnings

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit

import bayesel as bs
from bayesel.report import concerns
from bayesel.report.screen import results_text
from bayesel.validation import intervals

X, ETA = support.planted(300, noise=1)
NEW, NEW_ETA = support.planted(400, noise=1, seed=1)
Y, NEW_Y = support.binary_outcome(ETA), support.binary_outcome(NEW_ETA, seed=1)
WORDS = {0: "alive", 1: "dead"}
QUICK = {"resamples": 20, "random_state": 1}


def notes(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return " ".join(bs.validate(*arguments, **QUICK | options).notes)


def figure(table, metric):
    return table[table["metric"] == metric].iloc[0]


def test_the_event_is_matched_by_its_meaning():
    model = bs.Full().fit(X, Y.map(WORDS).rename("status"))
    with pytest.raises(bs.DataError, match="opposite event"):
        bs.validate(model, NEW, (1 - NEW_Y).rename("status=Survived"), family=bs.Binomial())
    with pytest.raises(bs.DataError, match="Say which is the event"):
        bs.validate(model, NEW, NEW_Y.rename("status"))
    assert not notes(model, NEW, NEW_Y.rename("status=died"), family=bs.Binomial())
    assert "backwards" in notes(model, NEW, (1 - NEW_Y).rename("home"), family=bs.Binomial())
    of_zero = bs.Full(family=bs.Binomial(event=0)).fit(X, Y.rename("died"))
    assert not notes(of_zero, NEW, (1 - NEW_Y).rename("died=0"), family=bs.Binomial())


def test_a_risk_by_one_time_is_not_silently_scored_by_another():
    first, second = (
        pd.DataFrame({"time": np.random.default_rng(0).exponential(np.exp(-eta)), "status": 1})
        for eta in (ETA, NEW_ETA)
    )
    model = bs.Full(family=bs.Within("time", "status", 1)).fit(X, first)
    assert not notes(model, NEW, second)
    assert "mean the same" in notes(model, NEW, second, family=bs.Within("time", "status", 2))


def test_a_time_of_entry_is_not_silently_dropped():
    first, second = (
        support.survival_outcome(eta).eval("time = time + 1").assign(start=1.0)
        for eta in (ETA, NEW_ETA)
    )
    model = bs.Full(family=bs.Cox(entry="start")).fit(X, first)
    assert "delayed entry" not in notes(model, NEW, second)
    assert "delayed entry" in notes(model, NEW, second.drop(columns="start"))


@pytest.mark.parametrize(("factor", "horizon"), [(1, 1), (1 / 12, 0.1), (30, 1.5)])
def test_times_in_another_unit_are_noticed(factor, horizon):
    model = bs.Full(family="cox").fit(X, support.survival_outcome(ETA))
    y = support.survival_outcome(NEW_ETA, 1)
    found = notes(model, NEW, y.assign(time=factor * y["time"]), horizon=horizon)
    assert ("same unit" in found) == (factor != 1)


def test_another_coding_or_unit_within_the_old_range_is_noticed():
    def table(rows):
        return pd.DataFrame({"crp": np.exp(rows["a"] + 3), "smoker": 1 * (rows["b"] > 1)})

    model, new = bs.Full().fit(table(X), Y), table(NEW)
    assert "Check its unit" not in notes(model, new, NEW_Y)
    assert "'crp' was typically" in notes(model, new.assign(crp=new["crp"] / 10), NEW_Y)
    with pytest.raises(bs.DataError, match="holds 1 or 2, but in development it held 0 or 1"):
        bs.validate(model, new.assign(smoker=new["smoker"] + 1), NEW_Y)


def test_an_updates_cohort_is_set_beside_that_of_development():
    results = bs.Full().fit(X, Y).update(NEW, NEW_Y, schemes=bs.RepeatedCV(2, 1)).validation_
    assert {*results.cohorts["cohort"], *results.sample_size["cohort"]} == {"updating"}
    assert "development" not in results_text(results)
    rows = results.characteristics.query("group == ''").groupby("cohort")["rows"].max()
    assert rows.to_dict() == {"development": len(X), "updating": len(NEW)}
    with pytest.raises(bs.DataError, match=r"^The model: The table lacks its column 'a'\.$"):
        bs.Published("a").update(NEW[["b"]], NEW_Y)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["intercept", "slope"])
def test_an_update_of_wrong_slopes_without_errors_has_limits_that_cover(how):
    wrong, hits, widths = bs.Published("0.8 * a - 0.2 * b + 0.5 * (g == 'high')"), [], []
    for seed in range(2, 14):
        table, eta = support.planted(300, noise=0, seed=seed)
        y = support.binary_outcome(eta, seed=seed + 50)
        found = wrong.update(table, y, how, schemes=[]).predict_interval(NEW)
        truth = expit(NEW_ETA - 0.5)
        hits.append(((found["lower"] <= truth) & (truth <= found["upper"])).mean())
        widths.append((found["upper"] - found["lower"]).mean())
    assert np.mean(hits) > 0.92 and np.mean(widths) < 0.6


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_an_updated_lasso_is_about_as_sure_as_a_refit_even_without_a_level(family):
    outcome, time = (
        (support.survival_outcome, 1) if family == "cox" else (support.binary_outcome, None)
    )
    model = bs.Lasso(family=family, lambdas=[0.01]).fit(X, outcome(ETA))
    kept, y = (NEW["g"] != "high").to_numpy(), outcome(NEW_ETA, seed=1)
    updated = model.update(NEW[kept], y[kept], "slope", schemes=[])
    refit = bs.Full(family=family).fit(NEW[kept], y[kept])
    assert (updated.summary()["se"][["a", "b"]] > 0.9 * refit.summary()["se"][["a", "b"]]).all()
    ours, theirs = (one.predict_interval(NEW[kept], time=time) for one in (updated, refit))
    ratio = (ours["upper"] - ours["lower"]).mean() / (theirs["upper"] - theirs["lower"]).mean()
    # The step to the refit holds its error once more, and the old slopes' from as many rows.
    assert 0.95 < ratio < np.sqrt(3)
    assert updated.predict_interval(NEW[~kept], time=time).notna().all(axis=None)


def test_the_sample_size_counts_patients_whatever_their_rows_and_weights():
    score, rows = bs.Published("a"), np.tile(NEW.index, 3)
    plain, repeated, weighted = (
        bs.validate(score, table, y, resamples=2, **options).sample_size
        for table, y, options in (
            (NEW, NEW_Y, {}),
            (NEW.loc[rows], NEW_Y[rows], {"groups": rows}),
            (NEW, NEW_Y, {"sample_weight": 9 - 8 * NEW_Y}),
        )
    )
    pd.testing.assert_frame_equal(repeated, plain)
    for found in (plain, weighted):
        row = found[found["criterion"].str.contains("100 events")].iloc[0]
        assert (row["patients"], row["events"]) == (len(NEW), NEW_Y.sum())
        assert row["needed"] == np.ceil(100 / min(NEW_Y.mean(), 1 - NEW_Y.mean()))


def test_few_events_give_no_false_certainty_and_lose_no_site():
    table = pd.DataFrame({"x": np.linspace(-5, 0, 90), "site": np.arange(90) // 30})
    y = pd.Series(table.index.isin([70, 75, 80, 85, 88]), dtype=int)
    with warnings.catch_warnings(action="ignore"):
        results = bs.validate(bs.Published("x"), table, y, by="site", sites="site", **QUICK)
    exact = stats.binomtest(5, 5).proportion_ci()
    assert figure(results.estimates, "sensitivity")["lower"] == approx(exact.low)
    assert not (results.subgroups["lower"] == results.subgroups["upper"]).any()
    assert results.failures.empty and results.sites["site"].nunique() == 3


def test_a_site_with_a_handful_of_a_subgroup_does_not_decide_its_figure():
    site, place = np.divmod(np.arange(len(NEW)), 100)
    rare = place < np.where(site == 0, 2, 50)
    table = NEW.assign(eta=NEW_ETA - 0.5, rare=rare)
    y = NEW_Y.mask(rare & (site == 0), 1 * (table["eta"] < 0))
    score = bs.Published("eta")
    with warnings.catch_warnings(action="ignore"):
        found = bs.compare(score, table, y, bs.Sites(site), by="rare", importance=False).subgroups
    brier = figure(found[found["rows"] == rare.sum()], "brier")["estimate"]
    assert brier == approx(((y - expit(table["eta"])) ** 2)[rare].mean())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50), min_size=2, max_size=8), st.floats(0.01, 1))
def test_equal_weights_give_students_interval(values, weight):
    values = np.array([*values, np.nan])[:, None]
    found = intervals.weighted_student(values, np.full(values.shape, weight), 0.95)
    margin = stats.t.ppf(0.975, len(values) - 2) * stats.sem(values[:-1])
    assert found.upper == approx(values[:-1].mean() + margin, abs=1e-9)


@pytest.mark.slow
def test_a_right_model_seldom_draws_a_calibration_warning():
    random, score, warned = np.random.default_rng(0), bs.Published("x", trust="x"), []
    for seed in range(150):
        x = random.normal(-1.5, 1.2, 250)
        y = 1 * (random.random(250) < expit(x))
        with warnings.catch_warnings(action="ignore"):
            results = bs.validate(
                score, pd.DataFrame({"x": x}), y, resamples=100, random_state=seed
            )
        warned.append(any(concerns.performance(results, "published")))
    assert np.mean(warned) < 0.09
