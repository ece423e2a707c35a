"""scikit-learn's contract: its own checks, its scorers and its selectors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from simulate import OUTCOMES
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesel as bs

CANNOT_APPLY = {
    "check_regressors_train": "score is minus the RMSE, not R², and the check wants it above 0.5",
    "check_supervised_y_2d": "y is a table by right, so a single column of it needs no warning",
    "check_sample_weight_equivalence_on_dense_data": (
        "sample_weight is a sampling weight; counts= repeats rows, and is tested to do so"
    ),
}


@parametrize_with_checks(
    [
        bs.Lasso(family="gaussian", lambdas=[0.01]),
        bs.Lasso(family="multinomial", lambdas=[0.01]),
    ],
    expected_failed_checks=lambda estimator: CANNOT_APPLY,
)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    # The checks' blobs lie so far apart that a column restates the outcome, which bayesel refuses.
    monkeypatch.setattr("bayesel.fitting.cohort.restating_columns", lambda *columns: [])
    check(estimator)


def cohort(rows=300):
    X, y, _ = OUTCOMES["binomial"](rows, 12)
    return X, y, y.map({0: "survived", 1: "died"})


def test_classes_are_sorted_and_the_risk_is_the_events():
    X, y, labels = cohort()
    model, coded = bs.Full().fit(X, labels), bs.Full().fit(X, y)
    assert (list(model.classes_), model.event_) == (["died", "survived"], "died")
    assert_allclose(model.predict_risk(X), coded.predict_proba(X)[:, 1])
    assert roc_auc_score(labels, model.predict_proba(X)[:, 1]) == pytest.approx(coded.score(X, y))
    held_out = cross_val_predict(bs.Full(), X, labels, method="predict_proba")
    assert roc_auc_score(y, held_out[:, 0]) > 0.75


def test_a_grid_search_finds_the_better_candidate():
    X, _, labels = cohort()
    search = GridSearchCV(bs.Lasso(), {"lambdas": [[10.0], [0.01]]}, scoring="roc_auc", cv=3)
    assert search.fit(X, labels).best_params_ == {"lambdas": [0.01]}


def test_folds_are_stratified():
    X, y, _ = cohort()
    y = y.sort_values()
    assert cross_val_score(bs.Full(), X.loc[y.index], y, scoring="roc_auc").min() > 0.6


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["bare", "pipeline"])
@pytest.mark.parametrize(
    ("labels", "family"),
    [
        (["survived", "died"], None),
        ([2, 1], bs.Binomial(event=1)),
        (["low", "medium", "high"], bs.Ordinal(levels=["low", "medium", "high"])),
    ],
)
def test_log_loss_is_the_likelihood_whatever_the_labels(wrap, labels, family):
    X, codes, coded = OUTCOMES["ordinal" if len(labels) > 2 else "binomial"](200, 1)
    codes = np.minimum(codes, len(labels) - 1)
    shares = bs.Full(family=coded).fit(X, codes).predict_proba(X)
    truth = stats.multinomial.logpmf(np.eye(len(labels))[codes], 1, shares).mean()
    y = pd.Series(np.array(labels)[codes])
    model = wrap(bs.Full(family=family)).fit(X, y)
    assert get_scorer("neg_log_loss")(model, X, y) == pytest.approx(truth)


def test_a_method_says_what_it_is():
    X, y, _ = OUTCOMES["gaussian"](100, 0)
    assert is_regressor(bs.Full(family="gaussian"))
    assert is_regressor(bs.Full(family=bs.Poisson()))
    assert is_regressor(bs.Full().fit(X, y))
    assert is_classifier(bs.Full(family="ordinal"))


@pytest.mark.parametrize("convert", [lambda X: X, pd.DataFrame.to_numpy], ids=["table", "array"])
def test_selectors_pick_the_planted_columns(convert):
    X, y, _ = cohort(600)
    X = convert(X[["noise0", "noise1", "b", "noise2", "a"]])
    truth = [False, False, True, False, True]
    model = bs.BaBIC().fit(X, y)
    assert model.n_features_in_ == 5
    assert_array_equal(model.get_support(), truth)
    assert_array_equal(model.transform(X), np.asarray(X)[:, truth])
    assert_array_equal(SelectFromModel(bs.BaBIC()).fit(X, y).get_support(), truth)
    assert_array_equal(RFE(bs.BaBIC(), n_features_to_select=2).fit(X, y).get_support(), truth)
    assert make_pipeline(bs.BaBIC(), LogisticRegression()).fit(X, y)[-1].n_features_in_ == 2


def test_a_saved_model_selects_by_name(tmp_path):
    X, y, _ = cohort(600)
    bs.BaBIC().fit(X.assign(id=range(600)), y).save(tmp_path / "model.bayesel")
    model = bs.load(tmp_path / "model.bayesel")
    assert list(model.feature_names_in_) == [*X, "id"]
    assert list(model.transform(X.iloc[:, ::-1])) == list(model.get_feature_names_out())
    assert list(model.get_feature_names_out()) == ["a", "b", "g"]


def test_an_array_of_another_width_is_refused():
    X, y, _ = cohort()
    array = X.drop(columns="g").to_numpy()
    with pytest.raises(bs.DataError, match="X has 7 features, but Full is expecting 6"):
        bs.Full().fit(array, y).predict(np.column_stack([y, array]))


def test_numbers_given_as_text_come_back_as_text():
    X, y, _ = cohort()
    model = bs.Full().fit(X, y.astype(str))
    assert (list(model.classes_), model.event_) == (["0", "1"], "1")
    assert_array_equal(model.predict(X).astype(int), bs.Full().fit(X, y).predict(X))
    assert model.score(X, y.to_numpy()[:, None]) == model.score(X, y)
