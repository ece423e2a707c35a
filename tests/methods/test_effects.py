"""Effects over stated contrasts, against least squares by hand and against planted shapes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from simulate import KINDS, OUTCOMES

import bayesel as bs
from bayesel.fitting.distributions import Distribution

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
VERSION_1 = Path(__file__).parents[1] / "storage" / "version_1"
FIGURES = ["estimate", "lower", "upper"]


def clinic(rows=1000):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.normal(60, 12, rows),
            "crp": np.exp(random.normal(2, 1, rows)),
            "sodium": random.normal(138, 5, rows),
            "sex": random.choice(["f", "m"], rows, p=[0.6, 0.4]),
        }
    )
    y = 0.05 * X["age"] + np.log2(X["crp"]) + 0.02 * (X["sodium"] - 138) ** 2 + (X["sex"] == "m")
    return X, (y + random.normal(size=rows)).rename("y")


def test_planted_shapes_get_their_contrasts_and_a_u_shows_both_arms():
    table = bs.Full(shapes="auto").fit(*clinic()).effects()
    simple = table.loc[["age", "crp", "sex"]]
    assert simple["contrast"].tolist() == ["per 10 units", "per doubling", "m vs f"]
    assert_allclose(simple["estimate"], [0.5, 1, 1], atol=0.13)
    sodium = table.loc["sodium"]
    heights = 0.02 * (sodium[["value", "against"]].to_numpy(float) - 138) ** 2
    assert_allclose(sodium["estimate"], heights[:, 0] - heights[:, 1], atol=0.25)
    assert (sodium["lower"].iloc[[0, -1]] > 1).all()
    assert abs(float(sodium["note"].iloc[0].removeprefix("lowest near ")) - 138) <= 1


def test_a_contrast_has_the_limits_of_least_squares():
    X, y = clinic(200)

    def columns(age, crp, sex):
        male = np.asarray(sex) == "m"
        return np.column_stack([age**0, age, age**2, np.sqrt(crp), male, male * age])

    matrix = columns(X["age"], X["crp"], X["sex"])
    slopes, (squares,), *_ = np.linalg.lstsq(matrix, y)
    covariance = np.linalg.inv(matrix.T @ matrix) * squares / 194
    table = bs.Full(formula="age * sex + I(age^2) + sqrt(crp)").fit(X, y).effects(0.9)
    assert len(table) == 2 * 4 + 3 + 1 and table.at["crp", "contrast"].endswith("(quartiles)")
    assert_allclose(
        table.loc["crp", ["against", "value"]].tolist(), X["crp"].quantile([0.25, 0.75]), 0.05
    )
    for name, row in table.iterrows():
        values = {"age": 60.0, "crp": 5.0, "sex": "f"}
        if row["given"]:
            other, value = row["given"].split(" = ")
            values[other] = value if other == "sex" else float(value)
        pair = pd.DataFrame([values | {name: row[end]} for end in ("value", "against")])
        change = np.subtract(*columns(pair["age"], pair["crp"], pair["sex"]))
        estimate, se = change @ slopes, np.sqrt(change @ covariance @ change)
        assert_allclose(
            row[FIGURES].tolist(), [estimate, *stats.t.interval(0.9, 194, estimate, se)]
        )
        assert_allclose(row["p_value"], 2 * stats.t.sf(abs(estimate / se), 194), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_contrast_of_three_units_is_the_slope_of_a_third_of_the_column(kind):
    X, y, family = OUTCOMES[kind](200, 0)
    table = bs.Full(family=family, formula="a + g").fit(X, y).effects(contrasts={"a": 3})
    summary = bs.Full(family=family, formula="I(a / 3) + g").fit(X, y).summary()
    assert_allclose(table[[*FIGURES, "p_value"]], summary[[*FIGURES, "p_value"]], 1e-5)
    assert table["contrast"].unique().tolist() == ["per 3 units", "mid vs low", "high vs low"]


def test_limits_allow_for_selection_as_the_summary_s_do_and_a_gap_has_its_row():
    X, y, _ = OUTCOMES["binomial"](300, 0)
    X["a"] = X["a"].mask(X.index % 10 == 0)
    model, found = bs.Stepwise(criterion="aic").fit(X, y), {}
    units = {name: 1 for name in model.inputs_ if name != "g"}
    for selection in ("repeated", "ignored"):
        found[selection] = model.effects(selection=selection, contrasts=units)
        assert_allclose(found[selection][FIGURES], model.summary(selection=selection)[FIGURES])
    assert (found["repeated"]["upper"] > found["ignored"]["upper"]).any()
    assert found["ignored"].loc["a", "contrast"].tolist() == ["per unit", "missing"]


def test_a_step_in_a_tail_is_not_hidden_between_the_quartiles():
    X, _ = clinic()
    y = 2.0 * (X["age"] >= 85) + np.random.default_rng(1).normal(size=len(X)) / 10
    table = bs.Full(formula="I(age >= 85)").fit(X, y).effects()
    assert_allclose(table["estimate"], [2], atol=0.1)


def test_several_outcomes_and_a_saved_model(tmp_path):
    X, y = clinic(300)
    families = {"y": "gaussian", "high": "binomial"}
    model = bs.Full(family=families, shapes="auto").fit(X, y.to_frame().assign(high=y > 7))
    model.save(tmp_path / "m.bayesel")
    loaded = bs.load(tmp_path / "m.bayesel")
    pd.testing.assert_frame_equal(loaded.effects(), model.effects())
    assert loaded.effects().loc["high", "measure"].eq("odds_ratio").all()
    assert len(loaded.plot.effects().axes) == 8 and len(loaded.plot.effects(["age"], "y").axes) == 1
    stored = {q for one in loaded.model_of("y").distributions.values() for q in one.quantiles}
    assert stored and stored.isdisjoint(X[["age", "crp", "sodium"]].to_numpy().ravel())


def test_a_version_1_file_gives_what_needs_no_range():
    for name in json.loads((VERSION_1 / "released" / "predicted.json").read_text()):
        model = bs.load(VERSION_1 / "released" / name)
        table, encoder = model.effects(), model.model_of().encoder
        assert set(table.index) == set(encoder.sources)
        # Unlike a line, a logarithm or a spline with its knots, this needs a range to be told.
        lacking = [name for t in encoder.terms if "abs(" in t.name for name in t.sources]
        assert table.index[table["note"].str.contains("range")].tolist() == lacking
        given = model.effects(contrasts=dict.fromkeys(lacking, (0, 1)))
        assert (given["estimate"].notna() | given["note"].str.contains("separation")).all()
    model = bs.load(VERSION_1 / "formula.bayesel")
    table, summary = model.effects(), model.summary()
    assert table.at["z", "contrast"] == "per doubling" and len(model.plot.effects().axes) == 4
    assert_allclose(table.at["z", "estimate"], np.log(2) * summary.at["log(z)", "estimate"])
    with pytest.raises(bs.DataError, match="no two quartiles"):
        model.effects(contrasts={"z": "quartiles"})


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ({"agee": 10}, "Did you mean 'age'"),
        ({"age": "decade"}, "a number of units"),
        ({"age": (50, 999)}, "far from 999"),
        ({"sex": 2}, "two values"),
        ({"sex": ("f", "x")}, "'x'"),
        (10, "must be a dict"),
    ],
)
def test_a_bad_contrast_is_named(contrasts, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Full().fit(*clinic(100)).effects(contrasts=contrasts)


@pytest.mark.slow
def test_a_projection_s_curve_lies_beside_its_reference_s_in_a_saved_file(tmp_path):
    X, y = clinic(200)
    method = bs.Projection(size=2, validate=None, draws=50, sampler=bs.Sampler(engine="gibbs"))
    method.set_params(formula="log(crp) + poly(sodium, 2) + sex", random_state=1)
    method.fit(X, y).save(tmp_path / "m.bayesel")
    model = bs.load(tmp_path / "m.bayesel")
    assert "p_value" not in model.effects() and "p_value" not in model.summary()
    own, reference = (line.get_xydata() for line in model.plot.effects(["crp"]).axes[0].lines[:2])
    truth = np.log2(own[:, 0] / X["crp"].median())
    assert_allclose(own[:, 1], truth, atol=0.4)
    assert_allclose(reference[:, 1], truth, atol=0.4)


def test_the_summary_can_show_the_intercept_and_the_noise():
    X, y = clinic(100)
    line = stats.linregress(X["age"], y)
    summary = bs.Full().fit(X[["age"]], y).summary(intercept=True)
    noise = np.std(y - line.intercept - line.slope * X["age"], ddof=2)
    assert summary.index.tolist() == ["Intercept", "age", "sigma"]
    assert_allclose(summary["estimate"], [line.intercept, line.slope, noise])
    assert_allclose(summary["se"], [line.intercept_stderr, line.stderr, np.nan])


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.integers(3, 3000), st.integers(-6, 6), st.floats(-50, 50))
def test_quantiles_are_of_groups_of_ten_and_near_the_truth_on_any_scale(rows, power, shift):
    values = (np.random.default_rng(rows).normal(size=rows) + shift) * 10.0**power
    found = Distribution.of_numbers(values, np.ones(rows))
    assert found.groups == 4 or rows >= 10 * found.groups
    truth = np.quantile(values, [0.25, 0.5, 0.75], method="inverted_cdf")
    assert_allclose([found.at(share) for share in (0.25, 0.5, 0.75)], truth, atol=np.ptp(truth) / 8)
