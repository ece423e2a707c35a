"""Bedside scores: read by hand from their tables, and against planted effects."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulate import KINDS, OUTCOMES, laplace_reference
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.fitting.model import with_distributions
from bayesel.fitting.points import PointsModel

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")


def clinic(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.normal(60, 12, rows).round(),
            "crp": np.exp(random.normal(2, 1, rows)),
            "sodium": random.normal(138, 5, rows),
            "sex": random.choice(["f", "m"], rows),
            "smoker": random.integers(0, 2, rows),
        }
    )
    eta = 0.04 * X["age"] + 0.6 * np.log(X["crp"]) + 0.02 * (X["sodium"] - 138) ** 2
    eta += 0.5 * (X["sex"] == "m") + 0.8 * X["smoker"] - 5.5
    X["crp"] = X["crp"].mask(random.random(rows) < 0.1)
    return X, pd.Series(random.random(rows) < expit(eta), name="died")


def holds(band, value):
    """As a reader would take a band's words."""
    if pd.isna(value) or band == "not known":
        return pd.isna(value) and band == "not known"
    if isinstance(value, str):
        return band == value
    ends = list(map(float, re.findall(r"-?[\d.]+", band)))
    if band.startswith("under"):
        return value < ends[0]
    if "under" in band:
        return ends[0] <= value < ends[1]
    return band == "any" or (value >= ends[0] and ("more" in band or value <= ends[-1]))


@pytest.mark.parametrize("formula", [None, "age * sex + log(crp) * sodium + smoker"])
def test_the_printed_tables_give_the_prediction(formula):
    X, y = clinic(1500)
    score = bs.Full(formula=formula, shapes="auto").fit(X, y).points()
    table, new, totals = score.table, clinic(60, 1)[0], []
    for _, patient in new.iterrows():
        own = [
            (names, points)
            for names, bands, points in table.to_numpy()
            if all(map(holds, bands.split(", "), patient[names.split(", ")]))
        ]
        assert [names for names, _ in own] == table["variable"].unique().tolist()
        totals.append(sum(points for _, points in own))
    assert score.total(new).tolist() == totals
    assert_allclose(score.predict(new), score.risks["risk"][totals])
    assert_allclose(score.predict_risk(new), score.predict(new))


def test_effects_that_are_whole_steps_are_kept_exactly():
    X = pd.DataFrame({"a": [0, 1] * 30, "g": np.repeat(["x", "y", "z"], 20)})
    y = 5 + 0.6 * X["a"] + X["g"].map({"x": 0, "y": -0.4, "z": 1.6}) + np.tile([1, 1, -1, -1], 15)
    model = bs.Full().fit(X, y)
    score = model.points()
    points = score.table.set_index("band")["points"]
    assert points[["0", "1", "x", "y", "z"]].tolist() == [0, 3, 2, 0, 10]
    assert_allclose(score.predict(X), model.predict(X), atol=1e-9)


def test_rounding_keeps_calibration_and_loses_less_on_a_finer_scale(tmp_path):
    bs.Full(shapes="auto").fit(*clinic(3000)).save(tmp_path / "m.bayesel")
    model, (X, y) = bs.load(tmp_path / "m.bayesel"), clinic(20_000, 1)
    X["crp"] = X["crp"].clip(0.5, 200)
    risks = [model.points(3).predict(X), model.points().predict(X), model.predict_risk(X)]
    coarse, fine, whole = (roc_auc_score(y, risk) for risk in risks)
    assert coarse < fine and whole - 0.01 < fine
    assert abs(risks[1].mean() - risks[2].mean()) < 0.01
    sodium = model.points().table.query("variable == 'sodium' and band != 'not known'")["points"]
    assert min(sodium.iloc[0], sodium.iloc[-1]) >= 5 and sodium.min() == 0


def assert_follows(rounded, model, X, time):
    """On the link's scale, rounding and banding each add a variance of about step² / 12 an item."""
    own, whole = (one.predict(X, time).reshape(len(X), -1)[:, 0] for one in (rounded, model))
    is_inside = (whole < 0.999) | (not model.family.predicts_risk)  # the link fails at a risk of 1
    errors = (model.family.link(own) - model.family.link(whole))[is_inside] / rounded.step
    assert abs(errors.mean()) < 0.15 and errors.std() < 1.5 * np.sqrt(len(rounded.items) / 6)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "multinomial"])
def test_every_family_s_score_follows_its_model(kind):
    X, y, family = OUTCOMES[kind](1000, 0)
    time = 0.75 if kind in ("cox", "fine_gray") else None
    model = bs.Full(family=family, formula="a + b + g").fit(X, y)
    score = model.points(time=time)
    assert_follows(score.model, model.model_of(), X, time)
    looked_up = score.risks.to_numpy()[score.total(X)].squeeze() * np.asarray(X.get("years", 1))
    assert_allclose(looked_up, score.predict(X))


def test_draws_and_strata_reach_the_risks():
    X, y, _ = OUTCOMES["cox"](400, 0)
    score = bs.Full(family=bs.Cox(strata="g")).fit(X, y).points(time=0.75)
    columns = score.risks.columns.get_indexer("risk if g = " + X["g"].astype(str))
    assert_allclose(score.risks.to_numpy()[score.total(X), columns], score.predict(X))
    reference = laplace_reference(X, y, bs.Cox(), draws=50)
    drawn, cohort = {"status": reference.projected(["a", "b"], draws=50)}, reference.cohort
    model = with_distributions(drawn, cohort.table, cohort.outcomes)["status"]
    assert_follows(PointsModel.of(model), model, X, 0.75)


def test_a_short_scale_is_banded_and_contrasted_at_its_own_steps():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"oedema": random.choice([0, 0.5, 1], 300, p=[0.8, 0.1, 0.1])})
    model = bs.Full().fit(X, X["oedema"] + random.normal(size=300))
    assert model.points().total(pd.DataFrame({"oedema": [0, 0.5, 1]})).tolist() == [0, 5, 10]
    assert len(model.points().table) == 4 and model.effects()["contrast"].item() == "per 0.5 units"


def test_a_column_that_is_one_value_or_empty_counts_by_its_gaps():
    X = pd.DataFrame({"noted": [1.0, np.nan] * 20})
    model = bs.Full().fit(X, 3.0 * X["noted"].isna() + np.tile([1, 1, -1, -1], 10))
    assert model.points().total(X[:2]).tolist() == [0, 10]
    assert model.effects()[["contrast", "estimate"]].to_numpy().tolist() == [
        ["missing", pytest.approx(3)]
    ]


def test_a_rare_level_without_events_is_named_and_leaves_the_scale_to_the_others():
    X, y = clinic(1000)
    X["sex"] = X["sex"].mask(~y & (X.index < 15), "x")
    score = bs.Full(formula="age + sex").fit(X, y).points()
    assert score.table.query("variable == 'age'")["points"].max() >= 10
    assert "sex[x] has no finite estimate" in str(score)


def test_what_has_no_score_says_why():
    X, y, family = OUTCOMES["multinomial"](100, 0)
    survival = OUTCOMES["cox"](100, 0)
    refused = {
        "one total": bs.Full(family=family).fit(X, y),
        "no terms": bs.Preselected().fit(X, y > 0),
        "no coefficients": bs.Learner(estimator="naive_bayes").fit(X, y > 0),
        "by a time": bs.Full(family=bs.Cox()).fit(*survival[:2]),
    }
    for reason, model in refused.items():
        with pytest.raises(bs.DataError, match=reason):
            model.points()
    X, y = clinic(300)
    with pytest.raises(bs.DataError, match="999"):
        bs.Full().fit(X, y).points().total(X[:1].assign(age=999))
