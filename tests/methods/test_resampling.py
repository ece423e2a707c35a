import numpy as np
import pandas as pd
import pytest
from simulate import KINDS, OUTCOMES
from support import binary_outcome, planted

import bayesel as bs
from bayesel.fitting import resampled
from bayesel.fitting.cohort import read_cohort
from bayesel.methods.cumulative import size_by_gain
from bayesel.methods.workspace import Workspace

STEPPING = [bs.BootstrapFrequency, bs.RandomSplit]
SMALL = {kind: {"n_resamples": 12} for kind in STEPPING}
SMALL[bs.LassoFrequency] = {"folds": 2, "repeats": 1, "rule": "bic"}


def small(selector, **options):
    return selector(**SMALL[selector] | {"random_state": 0} | options)


def binary(rows=300):
    return OUTCOMES["binomial"](rows, 0)[:2]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("selector", SMALL)
def test_planted_terms_lead_in_every_family(selector, kind):
    X, y, family = OUTCOMES[kind](500, 0)
    model = small(selector, family=family).fit(X, y)
    assert {"a", "b"} <= set(model.selected_) and set(model.ranking_[:2]) < {"a", "b", "g"}
    assert model.frequency_["a"] == 1 and model.frequency_.filter(like="noise").mean() < 0.6
    assert (model.resamples_["failure"] == "").all()
    refitted = bs.Full(family=family).fit(X[model.inputs_], y)
    pd.testing.assert_series_equal(model.coef_[model.coef_ != 0], refitted.coef_, atol=1e-6)


@pytest.mark.parametrize("selector", SMALL)
def test_each_outcome_gets_its_own_ranking(selector):
    X, _ = planted(300)
    days = X["b"] + X.pop("noise0")
    y = pd.DataFrame({"died": binary_outcome(2 * X["a"].to_numpy()), "days": days})
    model = small(selector, family={"died": None, "days": None}).fit(X, y)
    assert [model.frequency_[name].index[0] for name in y] == ["a", "b"]
    assert "b" not in model.model_of("died").inputs and set(model.ranking_[:2]) == {"a", "b"}


def test_a_resample_is_stepwise_selection_on_its_rows():
    X, y = binary(150)
    resamples = np.random.default_rng(0).integers(0, 150, (4, 150))
    y = y.mask(y.index % 10 == 0)  # positions count these rows too
    with pytest.warns(bs.BayeselWarning, match="without an outcome"):
        model = bs.BootstrapFrequency(resamples=resamples).fit(X, y)
        fits = [bs.Stepwise().fit(X.iloc[rows], y.iloc[rows]) for rows in resamples]
    assert list(map(set, model.resamples_["selected"])) == [set(fit.selected_) for fit in fits]
    mean = np.mean([fit.summary(selection="ignored").loc["a", "p_value"] for fit in fits])
    assert model.importance_.loc["a", "mean_p_value"] == pytest.approx(mean, rel=1e-4)


@pytest.mark.parametrize("selector", STEPPING)
def test_the_size_of_a_batch_changes_nothing(selector, monkeypatch):
    together = small(selector).fit(*binary())
    monkeypatch.setattr(resampled, "CELLS_AT_ONCE", 7000)
    pd.testing.assert_frame_equal(small(selector).fit(*binary()).importance_, together.importance_)


@pytest.mark.parametrize("selector", STEPPING)
def test_a_patients_rows_are_drawn_together(selector):
    patients = np.tile(np.arange(50), 3)
    counts = small(selector)._counts(read_cohort(*binary(150), groups=patients), seed=0)[0]
    assert (counts == counts[:, patients]).all() and counts.std(axis=0).mean() > 0.3


@pytest.mark.parametrize("selector", STEPPING)
def test_a_table_of_counts_is_resampled_by_person(selector):
    X = pd.DataFrame({"smoker": [0, 0, 1, 1] * 2, "tall": [0] * 4 + [1] * 4})
    y, people = pd.Series([0, 1] * 4, name="died"), [90, 30, 40, 80] * 2
    model = small(selector, n_resamples=200).fit(X, y, counts=people)
    assert model.frequency_["smoker"] == 1 and model.frequency_["tall"] < 0.1
    assert model.selected_ == ["smoker"]


def test_failed_and_separated_resamples_are_counted_and_most_failing_stops():
    X, y = binary(150)
    X["rare"] = X.index.isin(y.index[y == 1][:8])
    everyone, survivors = np.arange(150), np.flatnonzero(y == 0)
    with pytest.warns(bs.BayeselWarning, match="1 of 3 resamples failed.*does not vary"):
        model = bs.BootstrapFrequency(resamples=[everyone, survivors, everyone], size=1).fit(X, y)
    assert model.frequency_["a"] == 1
    assert list(model.resamples_["separated"]) == [("rare",), (), ("rare",)]
    assert any("In 2 of 3 resamples" in note and "'rare'" in note for note in model.notes_)
    with pytest.raises(bs.FitError, match="2 of 3 resamples failed"):
        bs.BootstrapFrequency(resamples=[everyone, survivors, survivors]).fit(X, y)


@pytest.mark.parametrize("selector", STEPPING)
def test_twelve_events_and_complete_separation(selector):
    X, eta = planted(60)
    y = pd.Series(binary_outcome(eta).to_numpy() * (np.cumsum(binary_outcome(eta)) <= 12), name="y")
    model = small(selector, direction="backward", n_resamples=60)
    assert len(model.fit(X, y).resamples_) == 60 and model.frequency_.between(0, 1).all()
    with pytest.raises(bs.FitError, match="Complete separation"):
        small(selector).fit(X, (X["a"] + X["b"] > 0).rename("y"))


def test_the_size_rules():
    X, y = binary(600)
    sizes = {
        str(options): len(small(bs.BootstrapFrequency, **options).fit(X, y).selected_)
        for options in ({}, {"size": 5}, {"size": 0}, {"min_gain": 0.9}, {"min_frequency": 0.95})
    }
    assert list(sizes.values()) == [3, 5, 0, 0, 3]


@pytest.mark.parametrize(
    ("gains", "p_values", "size"),
    [
        ([0.1, 0.05, 0.001, 0.001, 0.05], [0] * 5, 2),
        ([0.001, 0.2, 0.001], [0] * 3, 2),
        ([0.1, 0.03, 0.03], [0, 0.2, 0.3], 1),
    ],
)
def test_the_rule_stops_at_two_negligible_gains(gains, p_values, size):
    table = pd.DataFrame({"auc": np.cumsum([0.5, *gains]), "p_value": [np.nan, *p_values]})
    assert size_by_gain(table, 0.01, 0.05) == size


def test_explained_variation_of_a_gaussian_outcome_is_r_squared():
    X, y, _ = OUTCOMES["gaussian"](200, 0)
    first = small(bs.BootstrapFrequency).fit(X, y).cumulative_.loc[1]
    assert first["r2"] == pytest.approx(np.corrcoef(X[first["term"]], y)[0, 1] ** 2)


def test_lasso_frequency_passes_options_on_and_takes_wide_tables():
    X, eta = planted(200)
    untested = np.random.default_rng(1).random(200) < 0.4
    X["lab"] = np.where(untested, "not_taken", np.where(X.index % 9, "normal", "high"))
    y = binary_outcome(eta - 3 * untested + 1)
    assert small(bs.LassoFrequency, group=True).fit(X, y).frequency_["lab"] == 1
    aside = small(bs.LassoFrequency, set_aside="not taken").fit(X, y)
    assert aside.frequency_["lab"] == 0 and any("2 of 2 fits" in note for note in aside.notes_)
    X, _ = planted(100, noise=120)
    assert (
        "a"
        in bs.LassoFrequency(folds=3, repeats=1, random_state=0)
        .fit(X, 4 * X["a"] + X.pop("noise0"))
        .selected_
    )


@pytest.mark.parametrize(
    ("selector", "options", "message"),
    [
        (bs.BootstrapFrequency, {"size": 2, "min_gain": 0.1}, "give one"),
        (bs.BootstrapFrequency, {"size": 8}, "7 terms"),
        (bs.BootstrapFrequency, {"n_resamples": 0}, "n_resamples"),
        (bs.BootstrapFrequency, {"resamples": [[0, 60]]}, "from 0 to 59"),
        (bs.BootstrapFrequency, {"resamples": 100}, "lists of row positions"),
        (bs.BootstrapFrequency, {"resamples": [[0, 1]], "n_resamples": 5}, "1 are given"),
        (bs.RandomSplit, {"resamples": [[0, 0, 1]]}, "twice"),
        (bs.LassoFrequency, {"min_frequency": 50}, "between 0 and 1"),
        (bs.LassoFrequency, {"rule": "1se"}, "rule"),
    ],
)
def test_options_that_cannot_work_are_refused(selector, options, message):
    with pytest.raises(bs.DataError, match=message):
        selector(**options).fit(*binary(60))


@pytest.mark.parametrize("rule", [{}, {"min_gain": 1e-4}, {"size": 5}, {"min_frequency": 0.3}])
def test_a_fold_stops_its_gain_table_early_and_keeps_the_same_terms(rule):
    X, eta = planted(300, noise=8)
    cohort = read_cohort(X, binary_outcome(eta), None)
    whole, brief = (
        small(bs.BootstrapFrequency, **rule).fit_cohort(cohort, Workspace(0, brief))
        for brief in (False, True)
    )
    assert {"a", "b"} <= set(brief.selected_)
    assert (brief.selected_, brief.notes_) == (whole.selected_, whole.notes_)
    assert len(brief.cumulative_) < len(whole.cumulative_)


@pytest.mark.parametrize("given, drawn", [(None, 250), (300, 300)])
def test_a_fold_draws_fewer_resamples_unless_their_number_is_given(given, drawn):
    X, eta = planted(300, noise=2)
    method = bs.BootstrapFrequency(n_resamples=given)
    method.fit_cohort(read_cohort(X, binary_outcome(eta)), Workspace(0, brief=True))
    assert len(method.resamples_) == drawn and method.n_resamples == given
    assert {"a", "b"} <= set(method.selected_)
    assert ("250 within each split" in method.describe().procedure) == (given is None)
