import numpy as np
import pandas as pd
import pytest
from simulate import OUTCOMES
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import binary_outcome, planted, unpenalised

import bayesel as bs
from bayesel.methods.techniques import TECHNIQUES


@pytest.mark.parametrize("kind", ["binomial", "trials", "multinomial", "gaussian"])
@pytest.mark.parametrize("weights", [None, [1, 3], [0.5, 1.7]])
def test_a_linear_estimator_predicts_as_the_full_model_does(kind, weights):
    X, y, family = OUTCOMES[kind](200, 0)
    X.loc[:20, "a"], X.loc[15:40, "g"] = np.nan, np.nan
    estimator = LinearRegression() if kind == "gaussian" else unpenalised()
    options = {"sample_weight": weights and weights * 100}
    models = bs.Learner(estimator=estimator, family=family), bs.Full(family=family)
    ours, full = (model.fit(X, y, **options).model_of() for model in models)
    np.testing.assert_allclose(ours.predict(X), full.predict(X), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", TECHNIQUES)
@pytest.mark.parametrize("kind", ["binomial", "multinomial", "gaussian"])
def test_each_technique_learns_planted_effects(name, kind):
    (X, y, family), (new, truth, _) = OUTCOMES[kind](400, 0), OUTCOMES[kind](1000, 1)
    model = bs.Learner(estimator=name, family=family, folds=2, random_state=0)
    if kind == "gaussian" and "bayes" in name:
        with pytest.raises(bs.DataError, match="needs a regressor"):
            model.fit(X, y)
    else:
        # The regression is the true model. Each technique must come more than halfway to it.
        chance = -truth.std() if kind == "gaussian" else 0.5
        best = bs.Full(family=family).fit(X, y).score(new, truth)
        assert model.fit(X, y).score(new, truth) > (chance + best) / 2


@pytest.mark.parametrize("name", ["svm", "neural_network"])
def test_tuning_finds_a_boundary_that_no_line_can(name):
    X, _ = planted(600, noise=0)
    y = binary_outcome(4 * (X["a"] * X["b"]).to_numpy())
    model = bs.Learner(estimator=name, folds=2, random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.8


def test_the_networks_give_the_shares_in_a_table_of_counts():
    X = pd.DataFrame({"walks": np.repeat(["no", "yes"], 400), "odd": np.arange(800) % 2})
    y = pd.Series(np.repeat([1, 0, 1, 0], [300, 100, 80, 320]), name="died")
    for name, kept in {"bayesian_network": ["walks"], "naive_bayes": ["walks", "odd"]}.items():
        model = bs.Learner(estimator=name, random_state=0).fit(X, y)
        assert model.selected_ == kept
        assert model.predict_proba(X[kept])[[0, -1], 1] == pytest.approx([0.75, 0.2], abs=0.003)


GRID = {"n_neighbors": [1, 90]}


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": KNeighborsClassifier(), "grid": GRID},
        {"estimator": GridSearchCV(KNeighborsClassifier(), GRID)},
        {"estimator": make_pipeline(GridSearchCV(KNeighborsClassifier(), GRID, cv=KFold(3)))},
    ],
)
def test_tuning_is_not_fooled_by_a_patients_repeated_rows(options):
    X, eta = planted(150)
    y, rows = binary_outcome(eta), np.tile(np.arange(150), 3)
    model = bs.Learner(**options, random_state=0).fit(X.iloc[rows], y.iloc[rows], groups=rows)
    assert model.score(X, y) < 0.95  # one neighbour would recall every row


def test_unset_seeds_follow_the_methods_and_set_ones_stay():
    X, y, _ = OUTCOMES["binomial"](100, 0)

    def risks(own, seed):
        forest = RandomForestClassifier(3, random_state=own)
        model = bs.Learner(estimator=forest, random_state=seed).fit(X, y)
        assert forest.random_state == own
        return list(model.predict_proba(X)[:, 1])

    assert risks(None, 1) == risks(None, 1) != risks(None, 2)
    assert risks(7, 1) == risks(7, 2)


def test_a_classifier_without_probabilities_is_calibrated():
    X, y, _ = OUTCOMES["binomial"](500, 0)
    risks = bs.Learner(estimator=LinearSVC(), random_state=0).fit(X, y).predict_proba(X)
    assert np.abs(risks - bs.Full().fit(X, y).predict_proba(X)).mean() < 0.03


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("cox", {}, "censoring"),
        ("poisson", {}, "exposure"),
        ("gaussian", {"estimator": LinearSVC()}, "needs a regressor"),
        ("binomial", {"estimator": LinearRegression()}, "needs a classifier"),
        ("binomial", {"estimator": LinearSVC}, "scikit-learn estimator"),
        ("binomial", {"estimator": "forrest"}, "Did you mean 'forest'"),
        ("binomial", {"estimator": "svm", "grid": {"gama": [1]}}, "Did you mean 'gamma'"),
        ("binomial", {"estimator": "svm", "grid": {"C": 1}}, "list of values"),
    ],
)
def test_what_cannot_work_is_refused(kind, options, message):
    X, y, family = OUTCOMES[kind](60, 0)
    with pytest.raises(bs.DataError, match=message):
        bs.Learner(family=family, **options).fit(X, y)
