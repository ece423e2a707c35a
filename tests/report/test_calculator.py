"""The page's calculator against Python's predictions, in a real browser."""

import json
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulate import OUTCOMES, laplace_reference

import bayesel as bs
from bayesel.design.expressions import OPERATIONS
from bayesel.design.terms import TERMS
from bayesel.report.calculator import calculator, model_values
from bayesel.report.page import report_html

LEVEL, ROWS = 0.9, 30
FORMULA = "ns(a, df=3) + bs(b, df=4) + poly(noise0, 2) + log(dose) * g + flag + a:flag:g"
ARITHMETIC = (
    "log2(dose) + log10(dose + 3) + log1p(dose) + exp(b) + sqrt(dose) + abs(a) + min(a, b) + "
    "max(a, 0.5) + I(a * b - 1 / dose) + I(b ** 2) + I(a < 0) + I(b <= 1) + I(dose > 1) + "
    "I(noise0 >= 0) + I(flag == 1) + I(count != 2)"
)


def with_gaps(X):
    random = np.random.default_rng(0)
    X = X.assign(
        dose=np.exp(X["a"] / 2 + X["noise1"] / 2),
        flag=1.0 * (X["b"] + X["noise2"] > 0),
        count=X["noise3"].round().abs(),
    )
    for name in ("a", "b", "g", "dose", "flag"):
        X[name] = X[name].mask(random.random(len(X)) < 0.2)
    return X


def fitted_models():
    for kind, simulate in OUTCOMES.items():
        X, y, family = simulate(150, 0)
        yield f"{kind} by likelihood", bs.Full(family=family).fit(X, y).model_of(), X
        reference = laplace_reference(X, y, family, draws=30)
        yield f"{kind} projected", reference.project(["a", "g"], draws=30), X
    X, y, _ = OUTCOMES["poisson"](150, 0)
    X = X.assign(years=np.log(X["years"]))
    yield "offset", bs.Full(family=bs.Poisson(offset="years")).fit(X, y).model_of(), X
    X, y, _ = OUTCOMES["gaussian"](400, 0)
    X = with_gaps(X)
    beyond = X.assign(a=3 * X["a"], b=3 * X["b"])
    beyond.iloc[0] = np.nan
    for impute in ("indicator", "chained"):
        for name, formula in {"plain": None, "curves": FORMULA, "arithmetic": ARITHMETIC}.items():
            model = bs.Full(formula=formula, impute=impute).fit(X, y).model_of()
            yield f"{name}, {impute}", model, beyond
    yield "no limits", replace(model, directions=None), beyond
    yield "no terms", bs.Preselected(impute="chained").fit(X, y).model_of(), X


def test_every_family_term_and_imputer_predicts_as_python_does(browser):
    cases, expected, kinds = [], {}, set()
    for name, model, X in fitted_models():
        rows, time = X[:ROWS], 0.8 if model.family.kind == "survival" else None
        parts = [model.predict(rows, time), *model.interval(rows, LEVEL, time)]
        expected[name] = np.stack([part.reshape(ROWS, -1) for part in parts], axis=-1)
        given = rows.astype(object).where(rows.notna(), None).to_dict("records")
        cases.append([model_values(model, LEVEL), given, time])
        kinds |= set(map(type, model.encoder.terms))
    assert kinds == set(TERMS.values())
    text = json.dumps(cases)
    assert all(f'["{operation}", ' in text for operation in OPERATIONS)

    script = (files("bayesel.report") / "templates" / "model.js").read_text(encoding="utf-8")
    found = browser(
        f"<script>{script}</script>",
        f"""return {text}.map(([model, rows, time]) => rows.map((row) =>
            bayesel.predict(model, new Map(Object.entries(row)), time).map(Object.values)));""",
    )
    assert isinstance(found, list), found
    for (name, python), javascript in zip(expected.items(), found, strict=True):
        javascript = np.array(javascript, float)
        assert_allclose(javascript[..., 0], python[..., 0], rtol=1e-10, atol=1e-14, err_msg=name)
        # Delta-method limits come from finite differences, which amplify rounding.
        assert_allclose(javascript, python, rtol=1e-7, err_msg=name)


def test_the_form_waits_for_answers_and_refuses_what_python_refuses(browser):
    X, y, _ = OUTCOMES["fine_gray"](300, 0)
    X = X[["a", "g"]].assign(dose=np.exp(X["b"]))
    y = y.assign(early=1 * (y["time"] < 0.5))
    family = {"relapse": bs.FineGray(), "soon": bs.Binomial(column="early")}
    method = bs.Full(formula="a + g + log(dose)")
    results = bs.compare({"full": method}, X, y, [], family=family, horizon=0.5)
    steps = [
        {},
        {"input-0": 0.5, "input-1": 2, "input-2": 1.5},
        {"unknown-0": True, "time-0": 1},
        {"time-0": 99},
        {"time-0": 1, "input-2": -1},
    ]
    blank, known, unknown, late, undefined = browser(
        report_html(results),
        f"""return {json.dumps(steps)}.map((step) => {{
            for (const [id, value] of Object.entries(step)) {{
                const field = document.getElementById(id);
                field[value === true ? "checked" : "value"] = value;
                field.dispatchEvent(new Event("input", {{bubbles: true}}));
            }}
            return [...document.querySelectorAll("output")].map((one) => one.textContent);
        }});""",
    )

    def python(a, outcome, time=None):
        row = pd.DataFrame({"a": [a], "g": "high", "dose": 1.5})
        values = results.models["full"].predict_interval(row, time=time, outcome=outcome)
        return "{:.1%} ({:.1%} to {:.1%})".format(*values.iloc[0])

    assert blank == ["Still to fill in: a, g, dose."] * 2
    assert known[0] == f"Risk: {python(0.5, 'relapse', 0.5)}"
    assert known[1] == f"Probability of 1: {python(0.5, 'soon')}"
    assert unknown[0] == f"Risk: {python(np.nan, 'relapse', 1)}"
    assert "within follow-up" in late[0] and late[1] == unknown[1]
    assert undefined == ["log(dose) is not defined at these values."] * 2


@pytest.mark.parametrize(
    ("gaps", "impute", "optional"),
    [(False, None, False), (True, None, True), (False, "chained", True)],
)
def test_a_level_may_be_unknown_only_where_the_model_can_predict_it(gaps, impute, optional):
    X, y, family = OUTCOMES["poisson"](150, 0)
    X = X[["g", "years"]].assign(g=X["g"].mask(gaps & (X.index < 20)))
    model = bs.Full(family=family, impute=impute).fit(X, y)
    factor, exposure = calculator(model.models_, {}, LEVEL)["inputs"]
    assert factor == {"name": "g", "levels": ["low", "mid", "high"], "optional": optional}
    assert not exposure["optional"]
