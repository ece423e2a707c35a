"""The cost of a bedside score, against the same folds run by hand."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulate import OUTCOMES
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.report import points
from bayesel.validation.records import FitRecord

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
QUICK = {"importance": False, "random_state": 1}


def test_the_score_is_made_from_each_split_s_training_rows_alone():
    X, y, _ = OUTCOMES["binomial"](450, 0)
    site, method = X.index % 3, bs.Preselected(terms=["a", "b", "g"])
    results = bs.compare({"m": method}, X, y, bs.Sites(pd.Series(site)), **QUICK)
    found = []
    for held in range(3):
        model, test = method.fit(X[site != held], y[site != held]), X[site == held]
        risks = model.predict_risk(test), model.points().predict(test)
        found.append([roc_auc_score(y[site == held], risk) for risk in risks])
    whole, rounded = pd.DataFrame(found).mean()
    row = results.rounding.set_index("metric").loc["auc", ["model", "score", "estimate"]]
    assert_allclose(row.tolist(), [whole, rounded, rounded - whole])


def test_the_leading_selector_s_score_is_validated_in_every_scheme_and_reported(tmp_path):
    X, y, family = OUTCOMES["cox"](300, 0)
    schemes = [bs.RepeatedCV(2, 1), bs.Optimism(3), bs.External(X[200:], y[200:], resamples=5)]
    study = {"family": family, "horizon": 0.75, **QUICK}
    bs.compare(["full", "stepwise"], X[:200], y[:200], schemes, **study).save(tmp_path / "r")
    results = bs.load(tmp_path / "r")
    assert set(results.rounding["scheme"]) == {"cv", "optimism", "external"}
    own = results.rounding.merge(results.summary(), on=["scheme", "method", "metric"])
    assert set(own["method"]) == {"stepwise"} and set(results.summary()["method"]) == {
        "full",
        "stepwise",
    }
    assert_allclose(own["model"], own["estimate_y"])
    *_, risks, cost = points.bedside_score(results, "stepwise")
    assert_allclose(risks.data["risk"], results.models["stepwise"].points(time=0.75).risks["risk"])
    assert len(cost.data) == len(results.rounding)
    assert "not validated" in [*points.bedside_score(results, "full")][-1]


def test_a_model_that_cannot_be_rounded_fails_nothing_else():
    X, y, family = OUTCOMES["multinomial"](150, 0)
    results = bs.compare(["full"], X, y, bs.RepeatedCV(2, 1), family=family, points=True, **QUICK)
    assert results.rounding.empty and results.failures.empty
    assert not [*points.bedside_score(results, "full")]


def test_a_resumed_study_keeps_the_score_s_record():
    record = FitRecord(rounded=FitRecord(scores={"cv": [0.5, 0.25]}))
    assert FitRecord.from_json(record.to_json()).rounded.scores["cv"].tolist() == [0.5, 0.25]
