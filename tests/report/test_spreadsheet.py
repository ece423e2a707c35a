"""The spreadsheet's formulas, evaluated without bayesel, against the model's predictions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from grouped import grouped_reference, with_sites
from numpy.testing import assert_allclose
from simulate import KINDS, OUTCOMES, laplace_reference
from support import planted

import bayesel as bs
from bayesel.design.expressions import OPERATIONS
from bayesel.report.arithmetic import WRITTEN
from bayesel.report.equation import equation
from bayesel.report.spreadsheet import letters

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
RELEASED = Path(__file__).parents[1] / "storage" / "version_1" / "released"
FORMULA = (
    "ns(a, df=3) + bs(b, df=4) + poly(noise0, 2) + rcs(noise1, 4) + log(dose) * g + a:g + "
    "log2(dose + 1) + log10(dose + 3) + log1p(dose * 2) + exp(b / 2) + sqrt(dose) + abs(a) + "
    "min(a, b) + I(-a * b - 1 / dose) + I(b ** 4) + I(a < -1) + I(b <= 1) + I(dose > 1) + "
    "I(noise2 >= 0) + I(count == 1) + I(count != 2) + scale(noise3)"
)


class Blank(float):
    """An empty cell is 0 in arithmetic, and equal to the empty text."""

    def __eq__(self, other):
        return other in ("", 0)

    __hash__ = float.__hash__


FUNCTIONS = {
    "IF": lambda test, yes, no: yes if test else no,
    "AND": lambda *tests: all(tests),
    "OR": lambda *tests: any(tests),
    "TRUE": lambda: True,
    "NA": lambda: np.nan,
    "ISNUMBER": lambda cell: not isinstance(cell, Blank | str),
    "TRIM": lambda cell: "" if isinstance(cell, Blank) else str(cell).removesuffix(".0"),
    "EXACT": str.__eq__,
    "LOG": lambda value, base: np.log(value) / np.log(base),
    **{"LN": np.log, "LOG10": np.log10, "EXP": np.exp, "SQRT": np.sqrt, "ABS": abs},
    **{"MIN": min, "MAX": max, "SUMPRODUCT": np.sum},
}


def evaluated(written, row):
    """Each cell's value, by heading. A formula is Python once three operators are respelled."""
    names, found = dict(FUNCTIONS), {}
    columns = [letters(at) for at in range(1000)]
    if written.draws is not None:
        first = columns.index(written.draws_cell.removesuffix("1"))
        for column, values in zip(columns[first:], written.draws.to_numpy().T, strict=False):
            names[f"{column}2_{column}{len(values) + 1}"] = values
    for cell, heading, formula in written.cells.to_numpy():
        if formula:
            code = re.sub(r"\$(\w+)\$2:\$(\w+)\$", r"\g<1>2_\2", formula[1:].replace('"""', '\\""'))
            code = code.replace("^", "**").replace(" = ", " == ").replace("<>", "!=")
            with np.errstate(all="ignore"):
                names[cell] = eval(code, {}, names)
        else:
            names[cell] = Blank() if pd.isna(row[heading]) else row[heading]
        found[heading] = names[cell]
    return found


def predicted(written, rows):
    count = len(written.model.family.titles("y"))
    return np.squeeze([[*evaluated(written, row).values()][-count:] for _, row in rows.iterrows()])


def cases():
    """A name, a model, rows and a time, for every family and every kind of term."""
    for kind in KINDS:
        X, y, family = OUTCOMES[kind](150, 0)
        time = 0.75 if kind in ("cox", "fine_gray") else None
        yield kind, bs.Full(family=family).fit(X, y).model_of(), X[:5], time
        drawn = laplace_reference(X, y, family, draws=30).projected(["a", "b", "g"], draws=30)
        yield f"{kind} with draws", drawn, X[:5], time
    X, y, _ = OUTCOMES["cox"](150, 0)
    yield "strata", bs.Full(family=bs.Cox(strata="g")).fit(X, y).model_of(), X[:5], 0.75
    drawn = laplace_reference(X, y, bs.Cox(strata="g"), draws=30).projected(["a"], draws=30)
    yield "strata with draws", drawn, X[:5], 0.75
    X, y, _ = with_sites("binomial")
    drawn = grouped_reference(X, y, draws=20).projected(["a", "(a|site)", "(1|ward)"], draws=20)
    yield "groups", drawn, pd.concat([X[:4], X[:1].assign(site="elsewhere")]), None
    X, y, _ = OUTCOMES["gaussian"](400, 0)
    X = X.assign(dose=np.exp(X["a"] / 2 + X["noise1"] / 2), count=X["noise3"].round().abs())
    X["g"] = X["g"].cat.rename_categories({"mid": "3", "high": '5"'})
    wider = X[:20].assign(a=1.5 * X["a"], b=1.5 * X["b"], noise1=1.5 * X["noise1"])
    yield "terms", bs.Full(formula=FORMULA).fit(X, y).model_of(), wider, None
    gaps = X[["a", "dose", "g"]].mask(np.random.default_rng(0).random((400, 3)) < 0.2)
    model = bs.Full(formula="ns(a, df=2) + log(dose) * g", impute="indicator").fit(gaps, y)
    yield "fixed fills", model.model_of(), gaps[:20], None
    shaped = y + X["b"] ** 2 + 4 * np.log(X["dose"])
    model = bs.Full(shapes="auto").fit(X[["b", "dose"]], shaped).model_of()
    assert {"bend(b)", "log(dose)"} <= set(model.encoder.columns)
    yield "shapes", model, X[:20], None
    yield "no terms", bs.Preselected().fit(X, y).model_of(), X[:2], None
    for name, then in json.loads((RELEASED / "predicted.json").read_text()).items():
        new = pd.DataFrame(then["new"]["data"], columns=then["new"]["columns"]).dropna()
        yield name, bs.load(RELEASED / name).model_of(), new[:3], then["time"]


def test_the_formulas_give_the_models_predictions():
    assert WRITTEN.keys() == OPERATIONS.keys()
    for name, model, rows, time in cases():
        found = predicted(equation("y", model, time), rows)
        assert_allclose(found, model.predict(rows, time), rtol=1e-6, atol=1e-9, err_msg=name)


def test_an_input_that_the_model_cannot_take_as_typed_gives_no_number():
    X, eta = planted(300)
    X = X.assign(a=X["a"] + X["b"], flag=1.0 * (X["noise0"] > 0))[["a", "b", "g", "flag"]]
    written = bs.Full().fit(X, eta + np.random.default_rng(0).normal(size=300)).equation()
    assert np.isfinite(predicted(written, X[:1]))
    for change in ({"a": np.nan}, {"a": 999}, {"g": "unheard of"}, {"g": None}, {"flag": 0.5}):
        assert np.isnan(predicted(written, X[:1].assign(**change))), change


def test_a_wide_model_is_spread_over_formulas_that_a_spreadsheet_takes():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(500, 300))).add_prefix("x")
    model = bs.Full(impute="indicator").fit(X, random.normal(size=500))
    written = model.equation()
    assert written.cells["formula"].str.len().max() < 8192
    assert_allclose(predicted(written, X[:2]), model.predict(X[:2]), atol=1e-7)


def test_the_coefficients_hold_the_intercept_and_the_reference_level():
    X = pd.DataFrame({"g": ["a", "a", "a", "b", "b", "c", "c"]})
    table = bs.Full().fit(X, [1.0, 2, 3, 5, 7, 9, 13]).equation().coefficients
    assert table["column"].tolist() == ["Intercept", "g[a]", "g[b]", "g[c]"]
    assert_allclose(table["coefficient"], [2, 0, 4, 9], atol=1e-9)


def test_the_printed_definitions_give_a_spline_s_columns():
    X, y, _ = OUTCOMES["gaussian"](150, 0)
    model = bs.Full(formula="ns(a, df=3)").fit(X, y)
    texts = [line.rpartition(" = ")[2] for line in model.equation().lines if "where" in line]
    for a in (-4, -0.3, 0.8, 4):
        by_hand = [eval(text.replace("^", "**"), {"MAX": max, "a": a}) for text in texts]
        encoded = model.model_of().encoder.transform(pd.DataFrame({"a": [a]}))[0]
        assert_allclose(by_hand, encoded, atol=1e-7)
