"""New rows: what a model refuses, marks and assumes, and how an unknown input widens its limits."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulate import KINDS, OUTCOMES

import bayesel as bs
from bayesel.families import Outcome

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.integers(40, 86, 500), "creat": RANDOM.lognormal(0, 0.3, 500)})
X["smoker"], X["stage"] = RANDOM.integers(2, size=500), RANDOM.choice(["I", "II"], 500)
Y = RANDOM.binomial(1, expit(0.04 * X["age"] + X["creat"] - 4 + X["smoker"] + (X["stage"] == "II")))
USUAL = {"age": 60, "creat": 1.0, "smoker": 0, "stage": "I"}


def patients(*changes):
    rows = [USUAL | change for change in changes]
    return pd.DataFrame(rows, [f"p{row}" for row in range(len(rows))])


@pytest.fixture(scope="module", params=["full", "saved", "naive_bayes"])
def model(request, tmp_path_factory):
    fitted = bs.method("full" if request.param == "saved" else request.param).fit(X, Y)
    if request.param != "saved":
        return fitted
    fitted.save(path := tmp_path_factory.mktemp("model") / "full.bayesel")
    return bs.load(path)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *[("creat", value) for value in (88.4, 45, 0.01, 0, -1)],
        *[("age", value) for value in (999, -99, 0.5, 250, -5)],
        *[("smoker", value) for value in (2, -1, 9, 0.5)],
    ],
)
def test_a_value_past_the_fences_is_refused_by_name(model, column, value):
    for predict in (model.predict_proba, model.predict, model.predict_interval):
        with pytest.raises(bs.DataError, match=f"'{column}', row p1: {value:g} is far from"):
            predict(patients({}, {column: value}))


@pytest.mark.parametrize(("column", "value"), [("age", 95), ("age", 18), ("creat", 6)])
def test_an_unusual_value_is_predicted_and_marked(model, column, value):
    with pytest.warns(bs.BayeselWarning, match=f"'{column}', row p0: {value} is outside"):
        assert 0 < model.predict_proba(patients({column: value}))[0, 1] < 1


def test_a_marked_value_is_taken_as_it_is():
    model = bs.Full().fit(X, X["age"] + RANDOM.normal(size=500))
    assert model.predict(patients({"age": 95}))[0] == pytest.approx(95, abs=0.5)


def test_the_training_rows_are_not_marked(model):
    with warnings.catch_warnings(action="error", category=bs.BayeselWarning):
        model.predict_interval(X)


def test_no_patient_s_extreme_is_stored(tmp_path):
    bs.Full().fit(X.mask(RANDOM.random(X.shape) < 0.05), Y).save(tmp_path / "m")
    text = (tmp_path / "m").read_text()
    extremes = X["creat"].sort_values().iloc[[0, 1, -2, -1]]
    assert not [value for value in extremes if str(value)[:6] in text]


def test_inside_validation_a_wild_value_is_held_and_counted(model):
    one = model.model_of()
    new = patients({"age": 850}, {"age": one.encoder.limits[0].high}, {})
    found = one.assess(new, Outcome.of(np.ones(3)), None)
    assert found.mean[0] == found.mean[1]
    assert list(found.held) == ["age"]
    assert found.take(np.array([2, 0])).held["age"].tolist() == [False, True]


def test_a_typo_in_a_test_fold_or_an_external_cohort_fails_no_fit():
    def scores(table):
        schemes = [bs.RepeatedCV(3, 1), bs.External(table[:200], Y[:200], resamples=5)]
        summary = bs.compare("full", table, Y, schemes, random_state=1).summary()
        return summary.query("metric == 'auc'")["estimate"]

    typed = X.assign(creat=X["creat"].mask(X.index == 0, 88.4))
    assert_allclose(scores(typed), scores(X), atol=0.01)


def test_each_row_gets_its_own_verdict():
    model = bs.Full(formula="age + log(creat - 0.2) + smoker + stage").fit(X, Y)
    verdicts = [
        ({}, None, ""),
        ({"creat": 88.4, "smoker": 2}, "refused", "creat: 88.4 is far.* smoker: 2 is far"),
        ({"stage": "IV"}, "refused", "stage: the level 'IV' was never seen"),
        ({"stage": None}, "refused", "stage: the level is missing"),
        ({"age": "old"}, "refused", "'age'.*'old'"),
        ({"age": np.inf}, "refused", "'age'.*inf"),
        ({"creat": 0.15}, "refused", "not defined at 0.15"),
        ({"age": 95}, "marked", "age: 95 is outside .* 40 to 8[56]"),
        ({"age": None}, "assumed", "age: unknown, and taken as 6[0-4]"),
        ({"smoker": None}, "assumed", r"smoker: unknown, and taken as 0\.[45]"),
    ]
    new = patients(*(change for change, _, _ in verdicts))
    review = model.model_of().review(new)
    for (_, said), (_, verdict, words) in zip(review.iterrows(), verdicts, strict=True):
        assert said.index[said != ""].tolist() == ([verdict] if verdict else [])
        assert said.str.contains(words).any()
    assert model.predict_proba(new[review["refused"] == ""]).shape == (4, 2)


def test_the_review_covers_an_exposure():
    table, y, family = OUTCOMES["poisson"](100, 0)
    model = bs.Full(family=family).fit(table, y).model_of()
    refused = model.review(table[:3].assign(years=[1, None, -1]))["refused"]
    assert refused.str.contains("years").tolist() == [False, True, True]


def test_a_factor_that_had_gaps_is_filled_and_the_shares_are_given():
    stage = pd.Series(["I"] * 300 + ["II"] * 100 + [None] * 100)
    model = bs.Full().fit(stage.to_frame("stage"), Y)
    with pytest.warns(bs.BayeselWarning, match="taken as I 75%, II 25% and as not measured"):
        model.predict_interval(patients({"stage": None}))


def test_an_unknown_input_adds_its_conditional_variance():
    """y = 2a + 3b + ab, where a is 0.8 b with a standard deviation of 0.6 about that."""
    b, own, error = np.random.default_rng(1).normal(size=(3, 20_000))
    table = pd.DataFrame({"a": 0.8 * b + 0.6 * own, "b": b})
    model = bs.Full(formula="a * b").fit(table, table["a"] * (2 + b) + 3 * b + error)
    found = model.predict_interval(pd.DataFrame({"a": [None], "b": [1]})).to_numpy()[0]
    assert_allclose(found, 5.4 + 1.96 * 3 * 0.6 * np.array([0, -1, 1]), atol=0.08)


@pytest.mark.parametrize("as_draws", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_widened_limits_cover_what_the_known_input_would_have_given(kind, as_draws):
    table, y, family = OUTCOMES[kind](500, 0)
    table["proxy"] = table["a"] + np.random.default_rng(1).normal(size=500)
    model = bs.Full(family=family).fit(table, y).model_of()
    if as_draws:
        jitter = np.random.default_rng(2).normal(0, 0.03, (50, *model.slopes.shape[1:]))
        base = model.base.repeat(50, axis=0)
        model = replace(model, base=base, slopes=model.slopes + jitter, covariance_factor=None)
    time = 1.0 if model.family.kind == "survival" else None
    known = model.predict(table, time)
    lower, upper = model.interval(table.assign(a=np.nan), 0.8, time)
    assert 0.75 < np.mean((lower <= known) & (known <= upper)) < 0.93
    mixed = table[:2].assign(a=[table["a"][0], np.nan])
    assert_allclose(model.interval(mixed, 0.8, time)[0][0], model.interval(table, 0.8, time)[0][0])


def test_a_lone_row_of_zeros_is_refused_like_any_other():
    with pytest.raises(bs.DataError, match="0 is far from"):
        bs.Full(formula="age + creat").fit(X, Y).predict_risk(patients({"age": 0, "creat": 0}))


@pytest.mark.parametrize("kind", ["binomial", "cox", "ordinal", "multinomial"])
def test_an_extreme_risk_keeps_the_doubt_about_its_slope(kind):
    """Far out the slope's term outweighs the rest, so a slope that may be 0 allows any risk."""
    table, y, family = OUTCOMES[kind](200, 0)
    table = table[[]].assign(x=np.random.default_rng(5).normal(size=200))
    model = bs.Full(family=family, trust="x").fit(table, y).model_of()
    assert model.summary()["p_value"].min() > 0.1
    time = 1.0 if model.family.kind == "survival" else None
    new = pd.DataFrame({"x": [-5000.0, 5000.0]})
    lower, upper = model.interval(new, time=time)
    likely = model.predict(new, time) > 0.999
    assert likely.any()
    assert (lower[likely] < 0.01).all()
    assert (upper[likely] > 0.999).all()


def test_categories_without_limits_give_no_warning():
    table, y, family = OUTCOMES["ordinal"](200, 0)
    model = replace(bs.Full(family=family).fit(table, y).model_of(), covariance_factor=None)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(model.interval(table)).all()


def test_each_row_of_a_long_table_is_told_its_own_filled_value():
    x = np.linspace(1, 9, 400)
    model = bs.Full(impute="chained").fit(pd.DataFrame({"x": x, "twice": 2 * x}), np.sin(x))
    new = pd.DataFrame({"x": np.tile([3.0, 5.0, 7.0], 6000), "twice": np.nan})
    taken = model.model_of().review(new)["assumed"].str.extract(r"taken as ([\d.]*\d)")[0]
    np.testing.assert_allclose(taken.astype(float), 2 * new["x"], atol=0.05)
