"""What every method in the table must do."""

import pickle
from functools import cache

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from support import binary_outcome, planted

import bayesel as bs
from bayesel.methods.registry import DEFAULT_METHODS, EIGHT_TECHNIQUES, METHODS

SMALL = {"random_state": 0, "n_resamples": 20, "repeats": 1, "folds": 2, "draws": 100}
SMALL["sampler"] = bs.Sampler(chains=2)
QUIET = {"importance": False, "random_state": 0}
COSTLY = {"projection", "horseshoe", "flat", "forest", "bayesian_network", "neural_network"}
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name in COSTLY)) for name in METHODS]
every_method = pytest.mark.parametrize("name", NAMES)
# The long tests are of what a class does with its rows, which its other names do not change.
FIRST_NAMES = {entry.name: name for name, entry in reversed(METHODS.items())}
every_class = pytest.mark.parametrize("name", sorted(FIRST_NAMES.values()))


def small(name, **options):
    own = {option: SMALL[option] for option in METHODS[name].options if option in SMALL}
    return bs.method(name, **own | options)


def data(rows=200):
    X, eta = planted(rows, noise=2)
    X.loc[::11, "b"] = np.nan
    return X, binary_outcome(eta)


@cache
def fitted(name):
    return small(name, force=["noise1"]).fit(*data())


def test_the_named_sets():
    assert len(set(DEFAULT_METHODS) & set(METHODS)) == 6
    assert len(set(EIGHT_TECHNIQUES) & set(METHODS)) == 8


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("laso", {}, "Did you mean 'lasso'"),
        ("lasso", {"rules": "bic"}, "Did you mean 'rule'"),
        ("forward", {"direction": "backward"}, "means direction='forward'"),
    ],
)
def test_unknown_names_and_contradictions_are_refused(name, options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.method(name, **options)


@pytest.mark.parametrize("name", METHODS)
def test_an_unknown_forced_term_is_refused(name):
    with pytest.raises(bs.DataError, match="Did you mean 'noise1'"):
        small(name, force=["Noise1"]).fit(*data())


@every_method
def test_clone_and_pickle(name):
    model, X = fitted(name), data()[0]
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "selected_")
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))


@every_method
def test_forced_and_strong_terms_are_kept_and_summarised(name):
    model = fitted(name)
    assert {"noise1", "a"} <= set(model.selected_)
    assert set(model.summary()["term"]) == set(model.selected_)


@every_method
def test_only_the_selected_columns_are_needed(name):
    model, X = fitted(name), data()[0]
    risks, few = model.predict_proba(X), X[model.selected_[::-1]]
    np.testing.assert_array_equal(model.predict_proba(few), risks)
    np.testing.assert_allclose(model.predict_proba(few[5:6]), risks[5:6], atol=1e-12)


@every_method
def test_a_change_of_units_changes_no_prediction(name):
    model, (X, y) = fitted(name), data()
    scaled = X.assign(a=1000 * X["a"], b=1000 * X["b"])
    again = clone(model).fit(scaled, y)
    assert again.selected_ == model.selected_
    # A sampler's path is chaotic in the last digit, which leaves Monte Carlo error.
    tolerance = 0.03 if "sampler" in METHODS[name].options else 1e-6
    np.testing.assert_allclose(again.predict_proba(scaled), model.predict_proba(X), atol=tolerance)


@pytest.mark.slow
@every_class
def test_scikit_learn_can_cross_validate_it(name):
    scores = cross_validate(small(name), *data(400), cv=2, scoring="roc_auc", error_score="raise")
    assert scores["test_score"].mean() > 0.6


@pytest.mark.slow
@every_class
def test_noise_gives_an_auc_near_a_half(name):
    cohorts, scores = 4, []
    for seed in range(cohorts):
        X, y = planted(600, noise=15, seed=seed)[0], binary_outcome(np.zeros(600), seed)
        results = bs.compare([small(name)], X, y, [bs.RepeatedCV(2, 1)], **QUIET)
        scores += list(results.scores.query("scheme == 'cv' and metric == 'auc'")["value"])
    # Three standard errors. A cohort's two folds err together, so they count as one AUC of 300.
    error = np.sqrt(301 / (12 * 113 * 187) / cohorts)
    assert len(scores) == 2 * cohorts and np.mean(scores) == pytest.approx(0.5, abs=3 * error)


@pytest.mark.slow
@every_class
def test_changing_the_test_rows_leaves_the_fit_unchanged(name, monkeypatch):
    X, y = data(300)
    held_out, kind, risks = X.index >= 200, METHODS[name].load(), []
    fit_cohort = kind.fit_cohort

    def watched(self, cohort, workspace):
        if not np.array_equal(cohort.rows, np.flatnonzero(~held_out)):
            return fit_cohort(bs.Full(), cohort, workspace)  # the other fits may be cheap ones
        risks.append(fit_cohort(self, cohort, workspace).predict_proba(X))
        return self

    monkeypatch.setattr(kind, "fit_cohort", watched)
    altered = X.assign(a=X["a"].mask(held_out, 9 - 3 * X["a"]), g=X["g"].mask(held_out, "mid"))
    altered.loc[250:, "noise0"] = np.nan
    for table, outcome in [(X, y), (altered, y.mask(held_out, 1 - y))]:
        bs.compare({name: small(name)}, table, outcome, [bs.Sites(held_out)], **QUIET)
    assert len(risks) == 2
    np.testing.assert_array_equal(*risks)
