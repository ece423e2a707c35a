"""Saved and published models in `validate`, `compare` and `update`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

import bayesel as bs
from bayesel.design.published import LinearPredictor
from bayesel.metrics.risks import Risks
from bayesel.metrics.smoothed import CalibrationErrors

X, ETA = support.planted(300, noise=1)
Y = support.binary_outcome(ETA)
NEW, NEW_ETA = support.planted(400, noise=1, seed=1)
NEW_Y = support.binary_outcome(0.5 * NEW_ETA + 1, seed=1)
TRUTH = "-0.5 + 1.2 * a - 0.8 * b + 1.2 * (g == 'high')"
QUICK = {"resamples": 5, "random_state": 1}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "ours.bayesel"
    bs.Full().fit(X, Y).save(path)
    return bs.load(path)


def figure(results, metric, method=None):
    rows = results.estimates[results.estimates["metric"] == metric]
    return (rows if method is None else rows[rows["method"] == method])["estimate"].item()


def test_validate_gives_the_figures_of_an_external_scheme_without_the_development_rows(saved):
    alone = bs.validate(saved, NEW, NEW_Y, threshold=0.4, **QUICK)
    scheme = bs.External(NEW, NEW_Y, resamples=5)
    whole = bs.compare({"ours": "full"}, X, Y, scheme, threshold=0.4, random_state=1)
    pd.testing.assert_frame_equal(alone.summary(), whole.summary())
    assert alone.cohorts["cohort"].tolist() == ["external"]


def test_the_case_mix_is_set_beside_that_of_development(saved):
    shifted = NEW.assign(a=NEW["a"] + 1, b=NEW["b"].mask(NEW.index < 100))
    table = bs.validate(saved, shifted, NEW_Y, **QUICK).characteristics.query("group == ''")
    table = table.set_index(["cohort", "variable"]).sort_index()
    assert table.loc[("development", "a"), "mean"].item() == approx(X["a"].mean(), rel=1e-4)
    assert table.loc[("external", "a"), "smd"].item() == approx(1, abs=0.2)
    assert table.loc[("external", "b"), "missing"].item() == 100


def test_a_version_1_model_is_validated_and_updated_without_a_case_mix():
    model = bs.load(Path(__file__).parents[1] / "storage/version_1/released/binomial.bayesel")
    encoder, random = model.model_of().encoder, np.random.default_rng(0)
    table = pd.DataFrame({name: random.normal(size=200) for name in model.inputs_})
    table = table.assign(**{f.name: random.choice(f.levels, 200) for f in encoder.factors})
    risk = model.predict_risk(table)
    events = random.random(200) < 0.5
    y = np.array(model.model_of().family.labels)[1 * events]
    results = bs.validate(model, table, y, **QUICK)
    assert figure(results, "brier") == approx(brier_score_loss(events, risk))
    assert "development" not in {*results.characteristics["cohort"]}
    assert model.update(table, y, schemes=[]).predict_risk(table).mean() == approx(events.mean())


def test_compare_scores_existing_models_as_they_stand(saved):
    table = NEW.assign(risk=expit(NEW_ETA))
    methods = {"full": "full", "ours": saved, "given": bs.Published(column="risk")}
    results = bs.compare(methods, table, NEW_Y, bs.RepeatedCV(2, 1), random_state=1)
    assert figure(results, "brier", "ours") == approx(
        brier_score_loss(NEW_Y, saved.predict_risk(NEW))
    )
    assert figure(results, "brier", "given") == approx(brier_score_loss(NEW_Y, table["risk"]))
    alone = bs.compare("full", NEW, NEW_Y, bs.RepeatedCV(2, 1), random_state=1)
    pd.testing.assert_frame_equal(results.summary().query("method == 'full'"), alone.summary())


def test_each_model_reads_a_column_in_its_own_way():
    codes = NEW.assign(g=NEW["g"].map({"low": 1, "mid": 2, "high": 5}))
    as_factor = bs.Full(formula="a + C(g)").fit(codes[:200], NEW_Y[:200])
    results = bs.validate([as_factor, bs.Published("0.1 * g")], codes[200:], NEW_Y[200:], **QUICK)
    for name, risk in (
        ("full", as_factor.predict_risk(codes)),
        ("published", expit(codes["g"] / 10)),
    ):
        assert figure(results, "brier", name) == approx(brier_score_loss(NEW_Y[200:], risk[200:]))


def test_a_models_own_rows_are_no_validation(saved):
    with pytest.warns(bs.BayeselWarning, match="the very rows"):
        results = bs.validate(saved, X, Y, **QUICK)
    assert results.summary()["note"].str.contains("optimistic").all()
    assert not bs.validate(saved, NEW[:300], NEW_Y[:300], **QUICK).notes


def test_a_score_that_only_ranks_has_only_its_discrimination(saved):
    points = bs.Published("1000 * a", ranks_only=True)
    results = bs.validate({"ours": saved, "points": points}, NEW, NEW_Y, **QUICK)
    assert {*results.summary().query("method == 'points'")["metric"]} == {"auc", "terms"}
    assert figure(results, "auc", "points") == approx(roc_auc_score(NEW_Y, NEW["a"]))
    assert {*results.calibration["method"], *results.decision["method"]} == {"ours"}
    assert {*results.differences()["metric"]} == {"auc", "terms"}


def test_a_baseline_risk_gives_the_planted_survival_risks():
    y, times = support.survival_outcome(NEW_ETA), [0.5, 1.0]
    baseline = {time: support.true_risk(-0.0, time) for time in times}
    score = bs.Published("0.5 + " + TRUTH, baseline_risk=baseline)
    column = NEW.assign(risk=support.true_risk(NEW_ETA, 1.0))
    both = bs.validate(score, NEW, y, family="cox", **QUICK)
    given = bs.validate(bs.Published(column="risk"), column, y, family="cox", horizon=1, **QUICK)
    assert both.models["published"].predict_risk(NEW, 0.5) == approx(
        support.true_risk(NEW_ETA, 0.5)
    )
    for metric in ("c_index", "brier", "observed_expected"):
        assert figure(both.at(1), metric) == approx(figure(given, metric), abs=1e-3)
    with pytest.raises(bs.DataError, match=r"none by the horizon 0\.7"):
        bs.validate(score, NEW, y, family="cox", horizon=0.7)
    with pytest.raises(bs.DataError, match="Give the horizon"):
        bs.validate(bs.Published(column="risk"), column, y, family="cox")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-(a - 2) / 4 + 3", lambda t: -(t.a - 2) / 4 + 3),
        ("2 * a^2 - a * b + log(2) * b", lambda t: 2 * t.a**2 - t.a * t.b + np.log(2) * t.b),
        ("a * (g != 'low') + (g == 'MID')", lambda t: t.a * (t.g != "low") + (t.g == "mid")),
        (
            "(g=='low') + 2*(g=='mid') + 4*(g=='high')",
            lambda t: t.g.map({"low": 1, "mid": 2, "high": 4}),
        ),
        ("\N{MINUS SIGN}1 + 2 \N{MULTIPLICATION SIGN} [a ≥ 0]", lambda t: -1 + 2 * (t.a >= 0)),
        (
            "max(a - 1, 0) + ln(exp(b)) + 1e-1 * `noise0`",
            lambda t: (t.a - 1).clip(0) + t.b + t.noise0 / 10,
        ),
        ("a / (abs(b) + 1)", lambda t: t.a / (t.b.abs() + 1)),
    ],
)
def test_an_equation_means_its_arithmetic(text, value):
    predictor = LinearPredictor.parse(text)
    encoder, slopes = predictor.encoded({"g": ["high", "low", "mid"]})
    assert predictor.intercept + encoder.transform(X) @ slopes == approx(value(X).to_numpy())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either an equation or column"),
        ({"equation": "0.03 age"}, "lacks an operator"),
        ({"equation": "1 + "}, "cannot be read"),
        ({"equation": "2 * age > 65 + sex"}, "needs brackets"),
        ({"equation": "open('x')"}, "quotes are for a label"),
        ({"equation": "logg(a)"}, "Did you mean 'log'"),
        ({"equation": "1 + 2"}, "names no column"),
        ({"equation": "a / 0"}, "not finite"),
        ({"equation": "a", "baseline_risk": {1: 0.9, 5: 0.7}}, "1 minus the baseline survival"),
    ],
)
def test_a_bad_published_model_is_refused_at_once(options, cause):
    with pytest.raises(bs.DataError, match=cause):
        bs.Published(**options)


def test_one_error_names_every_problem(saved):
    table = NEW.drop(columns="b").assign(g=NEW["g"].replace("mid", "medium"), risk=50.0)
    models = [saved, bs.Published("log(a) + (g == 'hihg')"), bs.Published(column="risk")]
    with pytest.raises(bs.DataError) as caught:
        bs.validate(models, table, NEW_Y, by="sex", threshold=3)
    causes = ["column 'b'", "'medium'", "log(a) is not defined", "'hihg'", "from 0 to 1", "'sex'"]
    assert all(cause in str(caught.value) for cause in [*causes, "threshold", "7 problems"])


def test_another_unit_outcome_or_event_is_refused(saved):
    with pytest.raises(bs.DataError, match="same unit"):
        bs.validate(saved, NEW.assign(a=100 + NEW["a"]), NEW_Y)
    with pytest.raises(bs.DataError, match="predicts a binary outcome"):
        bs.validate(saved, NEW, NEW_ETA, family="gaussian")
    with pytest.raises(bs.DataError, match="in that order"):
        bs.validate(saved, NEW, NEW_Y, family=bs.Binomial(event=0))
    with pytest.raises(bs.DataError, match="not fitted"):
        bs.validate(bs.Full(), NEW, NEW_Y)


def test_an_update_is_validated_and_saved_with_its_origin(saved, tmp_path):
    before = saved.predict_risk(NEW)
    updated = saved.update(NEW, NEW_Y, "slope", schemes=bs.RepeatedCV(5, 1), random_state=1)
    assert figure(updated.validation_, "observed_expected", "original") > 1.3
    assert figure(updated.validation_, "observed_expected", "updated") == approx(1, abs=0.02)
    updated.save(tmp_path / "updated.bayesel")
    loaded = bs.load(tmp_path / "updated.bayesel")
    assert np.array_equal(loaded.predict_risk(NEW), updated.predict_risk(NEW))
    assert np.array_equal(saved.predict_risk(NEW), before)
    (record,) = loaded.updates_
    assert (record["rows"], record["events"]) == (len(NEW), NEW_Y.sum())
    assert record["origin"]["file"] == "ours.bayesel" and len(record["validation"])
    assert loaded.predict_risk(NEW) == approx(
        expit(record["intercept"] + record["slope"] * logit(before))
    )
    assert [one["how"] for one in loaded.update(X, Y, schemes=[]).updates_] == [
        "slope",
        "intercept",
    ]


def test_updating_the_slope_of_one_term_is_refitting_it_with_the_same_limits():
    y, old = support.survival_outcome(NEW_ETA), support.survival_outcome(ETA)
    for first, second, family, time in ((Y, NEW_Y, None, None), (old, y, "cox", 1)):
        model = bs.Full(family=family).fit(X[["a"]], first)
        updated = model.update(NEW, second, "slope", schemes=[])
        refitted = bs.Full(family=family).fit(NEW[["a"]], second)
        ours, theirs = (m.predict_interval(NEW[:9], time=time) for m in (updated, refitted))
        assert ours.to_numpy() == approx(theirs.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "ordinal", "multinomial"])
def test_an_update_on_the_training_rows_changes_nothing(family):
    random = np.random.default_rng(0)
    y = random.poisson(np.exp(ETA / 3)).clip(0, 2) + (family == "gamma") * random.random(len(X))
    model = bs.Full(family=family).fit(X, y)
    for how in ("intercept", "slope"):
        updated = model.update(X, y, how, schemes=[]).model_of()
        assert updated.predict(X) == approx(model.model_of().predict(X), abs=1e-5)


def test_counts_are_repeated_rows_in_an_update(saved):
    counts = np.arange(len(NEW)) % 3 + 1
    rows = NEW.index.repeat(counts)
    counted = saved.update(NEW, NEW_Y, "slope", counts=counts, schemes=[])
    written = saved.update(NEW.loc[rows], NEW_Y[rows], "slope", schemes=[])
    assert counted.predict_risk(NEW) == approx(written.predict_risk(NEW))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_weights_are_repeated_rows_in_the_calibration_errors(cells):
    risk, cases, controls = np.array(cells, float).T
    if not (total := (cases + controls).astype(int)).any():
        return
    events = np.concatenate([np.arange(n) < k for k, n in zip(cases, total, strict=True)])
    counted = CalibrationErrors.of(Risks(risk / 20, cases, controls))
    written = CalibrationErrors.of(Risks(risk.repeat(total) / 20, 1.0 * events, 1.0 - events))
    assert counted.mean() == approx(written.mean())
    errors = written.errors.repeat(written.weights.astype(int))
    assert counted.quantile(0.9) == approx(np.quantile(errors, 0.9))
