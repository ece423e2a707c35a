"""Saved models and results: what comes back, and what is refused."""

import hashlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, logit
from simulate import KINDS, OUTCOMES
from support import binary_outcome, planted, survival_outcome

import bayesel as bs
from bayesel.storage import codec, files

VERSION_1 = Path(__file__).parent / "version_1"
X, ETA = planted(150, noise=2)
Y = binary_outcome(ETA)


def reopened(saved, folder):
    saved.save(folder / "saved.bayesel")
    return bs.load(folder / "saved.bayesel")


def assert_same_model(model, loaded, new):
    assert loaded.selected_ == model.selected_
    pd.testing.assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
    for outcome, one in model.models_.items():
        time = 1.0 if one.family.kind == "survival" else None
        mine, theirs = (m.predict_interval(new, 0.9, time, outcome) for m in (model, loaded))
        pd.testing.assert_frame_equal(theirs, mine, check_exact=True)
        np.testing.assert_array_equal(loaded.predict(new, outcome), model.predict(new, outcome))


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_comes_back_exactly(kind, tmp_path):
    table, y, family = OUTCOMES[kind](150, 0)
    model = bs.Full(family=family).fit(table, y)
    assert_same_model(model, reopened(model, tmp_path), table)


@pytest.mark.parametrize("impute", ["indicator", "chained"])
def test_every_term_and_imputer_comes_back_exactly(impute, tmp_path):
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    formula = "ns(a, df=3) + bs(noise0, df=4) + g * center(b) + log(abs(noise1) + 1)"
    model = bs.Full(formula=formula, impute=impute).fit(gappy, ETA + Y)
    assert_same_model(model, reopened(model, tmp_path), gappy)


@pytest.mark.parametrize(
    ("name", "options", "tables"),
    [
        ("lasso", {}, ["path_"]),
        ("babic", {}, ["path_"]),
        ("stepwise", {}, ["steps_"]),
        ("bootstrap", {"n_resamples": 10}, ["frequency_", "cumulative_", "resamples_"]),
    ],
)
def test_a_selector_of_several_outcomes_keeps_its_tables(name, options, tables, tmp_path):
    y = survival_outcome(ETA).assign(died=Y)
    model = bs.method(name, family={"died": None, "os": bs.Cox()}, **options).fit(X, y)
    loaded = reopened(reopened(model, tmp_path), tmp_path)
    assert_same_model(model, loaded, X[model.inputs_])
    assert getattr(loaded, "ranking_", None) == getattr(model, "ranking_", None)
    for table in tables:
        assert getattr(loaded, table).equals(getattr(model, table))
        assert getattr(loaded, table).index.names == getattr(model, table).index.names


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["binomial", "fine_gray", "multinomial"])
def test_a_projection_keeps_its_draws_and_its_path(kind, tmp_path):
    table, y, family = OUTCOMES[kind](150, 0)
    model = bs.Projection(family=family, random_state=1).fit(table[["a", "b", "g"]], y)
    loaded = reopened(model, tmp_path)
    assert_same_model(model, loaded, table)
    pd.testing.assert_frame_equal(loaded.path_.table, model.path_.table, check_exact=True)
    assert loaded.path_.suggest_size("one_se") == model.path_.suggest_size("one_se")


def test_results_come_back_and_can_be_reported(tmp_path):
    schemes = [bs.RepeatedCV(2, 1), bs.Optimism(2), bs.External(X[:60], Y[:60], resamples=5)]
    results = bs.compare(["full", "stepwise"], X[60:], Y[60:], schemes, random_state=1)
    loaded = reopened(results, tmp_path)
    for name, value in vars(results).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value, check_exact=True)
        elif name not in ("models", "details", "accounts"):
            assert getattr(loaded, name) == value
    account, stored = results.accounts["stepwise"], loaded.accounts["stepwise"]
    assert (stored.procedure, stored.selected) == (account.procedure, account.selected)
    assert stored.models == loaded.models["stepwise"].models_
    pd.testing.assert_frame_equal(stored.tables["steps"].rows, results.models["stepwise"].steps_)
    assert_same_model(results.models["stepwise"], loaded.models["stepwise"], X)
    loaded.report(tmp_path / "again.html")
    assert "stepwise" in (tmp_path / "again.html").read_text()


def test_a_learner_says_why_it_cannot_be_saved(tmp_path):
    results = bs.compare(["naive_bayes", "full"], X, Y, [], random_state=1)
    with pytest.raises(bs.DataError, match="scikit-learn estimator is not plain data"):
        results.models["naive_bayes"].save(tmp_path / "bayes.bayesel")
    assert not list(tmp_path.iterdir())
    with pytest.warns(bs.BayeselWarning, match="without the model of 'naive_bayes'"):
        assert list(reopened(results, tmp_path).models) == ["full"]


def test_no_patient_is_in_the_file(tmp_path):
    named = X.set_axis([f"patient-{row}" for row in range(len(X))])
    bs.compare(["full", "lasso"], named, Y.to_numpy(), bs.RepeatedCV(2, 1)).save(tmp_path / "r")
    text = (tmp_path / "r").read_text()
    assert "patient-" not in text
    assert not [value for value in X["a"].tolist() if repr(value) in text]


labels = st.text(max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | labels,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(labels, inner),
    max_leaves=8,
)


@given(values, st.lists(st.floats(), min_size=1), labels)
def test_plain_values_survive_strict_json(value, numbers, name):
    table = pd.DataFrame({name: numbers, "type": pd.array([None] * len(numbers), "Int64")})
    text = json.dumps(codec.encode([value, table, np.array(numbers)]), allow_nan=False)
    found, found_table, array = codec.decode(json.loads(text))
    assert repr(found) == repr(value)
    pd.testing.assert_frame_equal(found_table, table, check_exact=True)
    np.testing.assert_array_equal(array, numbers)


# The version 1 files are never written again: every later release must read them.


def test_the_version_1_model_gives_the_risks_of_its_table():
    """10 of 40 died in arm A and 18 of 30 in arm B. The k-th of each arm's first ten events
    came at time k, so that Breslow's likelihood can be maximised by hand."""
    model = bs.load(VERSION_1 / "model.bayesel")
    new = pd.DataFrame({"arm": ["A", "B"]})
    found = model.predict_interval(new, outcome="died")
    margin = 1.959964 * np.sqrt([1 / 10 + 1 / 30, 1 / 18 + 1 / 12])
    np.testing.assert_allclose(found["estimate"], [0.25, 0.6], rtol=1e-7)
    np.testing.assert_allclose(found["lower"], expit(logit([0.25, 0.6]) - margin), rtol=1e-6)

    a, b = 40 - np.arange(10), 30 - np.arange(10)
    ratio = brentq(lambda r: (2 * r * b / (a + r * b)).sum() - 10, 0.1, 10)
    hazard = (2 / (a + ratio * b))[:5].sum() * np.array([1, ratio])
    np.testing.assert_allclose(model.predict_risk(new, 5, "relapse"), -np.expm1(-hazard), rtol=1e-6)


def test_the_version_1_formula_gives_its_planted_equation():
    """It was fitted to pairs of rows at 1 + 2 x + 3 log(z) + 4 w [g = b], plus and minus 1."""
    model = bs.load(VERSION_1 / "formula.bayesel")
    new = pd.DataFrame({"x": [0.3, -1], "z": [1, np.e], "w": [0.5, 2], "g": ["a", "b"]})
    np.testing.assert_allclose(model.predict(new), [1.6, 10], atol=1e-8)
    assert model.model_of().encoder.imputer is not None


def test_the_version_1_results_give_the_auc_of_their_table(tmp_path):
    """In the external cohort 2 of 10 died in arm A, and 6 of 10 in arm B."""
    results = bs.load(VERSION_1 / "results.bayesel")
    auc = results.summary().query("scheme == 'external' and metric == 'auc'")["estimate"].item()
    assert auc == pytest.approx((6 * 8 + (6 * 4 + 2 * 8) / 2) / (8 * 12))
    risks = results.models["full"].predict_proba(pd.DataFrame({"arm": ["A", "B"]}))[:, 1]
    np.testing.assert_allclose(risks, [0.25, 0.6], rtol=1e-7)
    results.report(tmp_path / "report.html")
    assert "0.708" in (tmp_path / "report.html").read_text()


def test_loading_and_predicting_do_not_import_pymc():
    code = (
        "import sys, pandas, bayesel\n"
        f"model = bayesel.load({str(VERSION_1 / 'model.bayesel')!r})\n"
        "model.predict_interval(pandas.DataFrame({'arm': ['A']}), outcome='died')\n"
        "print({'pymc', 'pytensor', 'nutpie', 'bambi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def with_content(text, change):
    """Altered, and with the checksum that the format's description gives."""
    stored = json.loads(text)
    stored["content"] = json.loads(change(json.dumps(stored["content"])))
    compact = json.dumps([stored["kind"], stored["content"]], separators=(",", ":"))
    return json.dumps(stored | {"sha256": hashlib.sha256(compact.encode()).hexdigest()}).encode()


DAMAGE = {
    "cut short": lambda text: text[: len(text) // 2],
    "checksum": lambda text: text.replace(b'"A"', b'"C"'),
    "version 3, which is newer": lambda text: text.replace(b'"version":1', b'"version":3'),
    "not a bayesel model": lambda text: pickle.dumps({"a": 1}),
    "not a bayesel": lambda text: b"",
    "nested too deeply": lambda text: b'{"format":"bayesel","content":' + b"[" * 200_000,
    "'os.system', which bayesel does not know": lambda text: with_content(
        text, lambda content: content.replace('"linear_model"', '"os.system"')
    ),
    "is damaged": lambda text: with_content(
        text, lambda content: content.replace('["A", "B"]', '["A", "B", "C"]')
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_file_is_refused_by_name(message, tmp_path):
    path = tmp_path / "bad.bayesel"
    path.write_bytes(DAMAGE[message]((VERSION_1 / "model.bayesel").read_bytes()))
    with pytest.raises(bs.DataError, match=f"bad.bayesel.*{message}"):
        bs.load(path)


def test_a_file_that_an_editor_laid_out_afresh_still_loads(tmp_path):
    stored = json.loads((VERSION_1 / "model.bayesel").read_text())
    (tmp_path / "m").write_text(json.dumps(stored, indent=4), newline="\r\n")
    assert bs.load(tmp_path / "m").selected_ == ["arm"]


def test_the_size_limit_holds_for_writing_and_reading(tmp_path, monkeypatch):
    model = bs.load(VERSION_1 / "model.bayesel")
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    with pytest.raises(bs.DataError, match="larger than the limit"):
        bs.load(VERSION_1 / "model.bayesel")
    with pytest.raises(bs.DataError, match="exceed the limit"):
        model.save(tmp_path / "large.bayesel")


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path, model = tmp_path / "m.bayesel", bs.load(VERSION_1 / "model.bayesel")
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(bs.DataError, match=r"m\.bayesel cannot be written: No space"):
        model.save(path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_saving_never_replaces_a_data_file(tmp_path):
    (tmp_path / "cohort.csv").write_text("a,b\n1,2\n")
    with pytest.raises(bs.DataError, match="not a bayesel file"):
        bs.load(VERSION_1 / "model.bayesel").save(tmp_path / "cohort.csv")
    assert (tmp_path / "cohort.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("order", ["C", "F"])
def test_draws_are_stored_exactly_in_eleven_bytes_each(order):
    draws = np.array(np.random.default_rng(1).normal(size=(400, 30)), order=order)
    draws[0, 1:3] = np.nan, -np.inf
    text = json.dumps(codec.encode(draws), allow_nan=False)
    read = codec.decode(json.loads(text))
    np.testing.assert_array_equal(read, draws, strict=True)
    assert read.strides == draws.strides
    assert len(text) < 11 * draws.size
