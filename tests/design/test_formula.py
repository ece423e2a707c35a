"""Formulas: their notation, their terms against R's, and their hierarchy."""

import dataclasses
import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesel import DataError
from bayesel.data.columns import predictor_table
from bayesel.design import DesignOptions, learn_design, schema_of
from bayesel.design.formula import parse_candidates, parse_formula
from bayesel.design.terms import TERMS

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.uniform(1, 9, (60, 4)), columns=list("abcd"))
TABLE["g"] = RANDOM.choice(["x", "y", "z"], 60, p=[0.6, 0.2, 0.2])
X = {"x": [1, 2, 3.5, 4, 6, 7.5, 9, 12, 15, 20]}


def design_of(formula, columns=TABLE, force=()):
    table = predictor_table(pd.DataFrame(columns))[0]
    return learn_design(table, DesignOptions(force, parse_candidates(formula)))


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ a + b + a", "a, b"),
        ("~ 1 + a * g", "a, g, a:g"),
        ("a:b + b:a", "a, b, a:b"),
        ("a * b * c - c:b:a", "a, b, c, a:b, a:c, b:c"),
        ("(a + b + c)^2", "a, b, c, a:b, a:c, b:c"),
        ("a * b + c - b", "a, c"),
        (". - d - g + log( d )", "a, b, c, log(d)"),
        ("(a + b):g", "a, g, b, a:g, b:g"),
        ("np.log(a) + log(a)\n + {b^2} + Q('c')", "np.log(a), I(b ** 2), c"),
        ("1", ""),
    ],
)
def test_notation(formula, names):
    assert ", ".join(design_of(formula).encoder.names) == names


@pytest.mark.parametrize(
    ("formula", "new", "values"),
    [  # R 4: predict(bs(x, df = 5), new) and so on
        (
            "bs(x, df=5)",
            [2.5, 10],
            [
                [0.65820312, 0.20939556, 0.00740132, 0, 0],
                [0, 0.29904306, 0.53385983, 0.16634579, 0.00075131],
            ],
        ),
        ("bs(x, knots=[5, 10], degree=1)", [2.5, 10], [[0.375, 0, 0], [0, 1, 0]]),
        (
            "ns(x, df=3)",
            [-2, 2.5, 10, 25],
            [
                [0.26108742, -0.64085095, 0.37976353],
                [-0.11751082, 0.30660252, -0.18169038],
                [0.42457729, 0.43458476, -0.15820511],
                [-0.74231465, 0.45840868, 1.28390597],
            ],
        ),
        (
            "poly(x, 2)",
            [2.5, 10, 25],
            [[-0.3002731, 0.19342253], [0.10919022, -0.36957446], [0.92811685, 1.78876198]],
        ),
    ],
)
def test_bases_are_rs(formula, new, values):
    assert_allclose(design_of(formula, X).encoder.transform({"x": new}), values, atol=1e-8)


def test_a_b_spline_is_level_beyond_its_data():
    encoder = design_of("bs(x, df=5)", X).encoder
    assert_allclose(encoder.transform({"x": [-2, 40]}), encoder.transform({"x": [1, 20]}))


@given(
    st.sampled_from(["bs(x, df=6)", "ns(x, df=4)", "poly(x, 3)"]),
    st.lists(st.integers(0, 6), min_size=4, max_size=25).filter(lambda x: len(set(x)) > 1),
)
def test_a_curve_on_tied_values_still_holds_the_straight_line(formula, x):
    matrix = design_of(formula, {"x": x}).matrix
    assert matrix.shape[1] < len(set(x))
    line = np.array(x) - np.mean(x)
    assert_allclose(matrix @ np.linalg.lstsq(matrix, line)[0], line, atol=1e-7)


def test_transforms_follow_arithmetic():
    formula = "log(a + 1) + I(-a / b^2) + I(a >= 5) + min(a, 4) + scale(c) + center(d)"
    a, b, c, d = TABLE[list("abcd")].to_numpy().T
    truth = [np.log1p(a), -a / b**2, a >= 5, a.clip(max=4), (c - c.mean()) / c.std(), d - d.mean()]
    assert_allclose(design_of(formula).encoder.transform(TABLE).T, truth, atol=1e-12)


def test_a_gap_is_flagged_once_and_is_not_a_false_comparison():
    encoder = design_of("x + I(x^2) + I(x > 2)", {"x": [1, 3, 5, None] * 10}).encoder
    assert encoder.columns == ["x", "x[missing]", "I(x ** 2)", "I(x > 2)", "I(x > 2)[missing]"]
    assert_allclose(encoder.transform({"x": [None]}), [[3, 1, 35 / 3, 2 / 3, 1]], atol=1e-9)


@pytest.mark.parametrize("name", ["CRP (mg/L)", "(%)lymphocyte", "IL-1β", "a:b", "~x #1", "o'x"])
def test_any_name_can_be_used_in_backticks(name):
    encoder = design_of(f"y ~ `{name}` + log(`{name}`)", {name: [1, 2, 4]}).encoder
    assert encoder.names == [name, f"log({name})"]
    assert_allclose(encoder.transform({name: [np.e]}), [[np.e, 1]])


@pytest.mark.parametrize("name", ["d.time", "white cells 2", "class", "µg", "log", "None"])
def test_words_need_no_backticks(name):
    assert design_of(f"sqrt({name})", {name: [1, 2, 4]}).encoder.sources == [name]


@given(st.permutations(range(15)))
def test_hierarchy_holds_at_the_fourth_order(preference):
    design, held = design_of("a:b:c:d"), []
    while options := design.addable(held):
        term = min(options, key=lambda name: preference[design.candidates.index(name)])
        parts = term.split(":")
        lower = {":".join(c) for k in range(1, len(parts)) for c in combinations(parts, k)}
        assert lower <= set(held)
        held.append(term)
        assert not lower & set(design.removable(held))
    assert len(held) == 15


def test_a_power_waits_for_lower_powers():
    design = design_of("I(a^3) + a * g + I(a^2) * g")
    assert design.addable([]) == ["a", "g"]
    assert set(design.completed(["I(a ** 2):g"])) == {"a", "g", "a:g", "I(a ** 2)", "I(a ** 2):g"}


def test_force_takes_any_spelling_or_a_column():
    assert design_of("a * b + c", force=("b : a",)).forced == ("a", "b", "a:b")
    assert design_of("ns(a, df=2) * b", force=("a",)).forced == ("ns(a, df=2)",)
    with pytest.raises(DataError, match="force: 'c' is not known"):
        design_of("a + b", force=("c",))


def test_levels_that_no_row_combines_have_no_column():
    table = {"g": list("aaaabbbcc"), "h": list("uuuvuuvuu")}
    assert design_of("g * h", table).encoder.columns == ["g[b]", "g[c]", "h[v]", "g[b]:h[v]"]


def test_a_code_that_a_fold_lacks_is_the_reference_level():
    table = pd.DataFrame({"cp": [1.0, 1, 2, 3]})
    options = DesignOptions(formula=parse_candidates("C(cp)"))
    design = learn_design(table[:3], options, schema_of(table))
    assert design.encoder.columns == ["cp[2]"]
    assert_array_equal(design.encoder.transform(table), [[0], [0], [1], [0]])


def test_a_bad_domain_names_column_and_row_in_training_and_prediction():
    bad = pd.DataFrame({"crp": [3, None, 0]}, index=[7, 8, 9])
    with pytest.raises(DataError, match=r"'crp', row 9: log\(crp\) is not defined at 0"):
        design_of("log(crp)", bad)
    encoder = design_of("I(log(crp) > 1)", {"crp": [1, 2, 3]}).encoder
    with pytest.raises(DataError, match="'crp', row 9"):
        encoder.transform(bad)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + bb", "Did you mean 'b'"),
        ("a + (%)cells", "backticks"),
        ("a b", "'a b' is not known"),
        ("`a` `b`", "is not known"),
        ("a # + b", "cannot be read"),
        ("a +", "cannot be read"),
        ("y ~", "names no|not arithmetic"),
        ("lg(a)", "Did you mean 'log'"),
        ("open('a')", "'open' is not known"),
        ("a^2", r"write I\(a \*\* 2\)"),
        ("a / b", "For arithmetic"),
        ("log(a, 2)", "one argument"),
        ("log(g)", "'g' is a factor"),
        ("bs(a, df=2)", "at least 3"),
        ("ns(a, df=2, knots=[3])", "either df or knots"),
        ("ns(a, degree=2)", "'degree' is not known"),
        ("a + 2", "names no column"),
        ("0 + a", "intercept"),
        ("a - 1", "intercept"),
        ("a + offset(b)", "exposure"),
        ("a + (1|g)", "only Projection"),
        ("log(y) ~ a", "write y"),
        ("a ~ .", "'a' is the outcome"),
        (["a"], "must be text"),
    ],
)
def test_a_bad_formula_says_why(formula, message):
    with pytest.raises(DataError, match=message):
        design_of(formula)


def test_group_terms_are_read_as_bambi_reads_them():
    formula = parse_formula("y ~ (a|site) + (0 + b|g) + (1|site/ward)")
    assert [group.name for group in formula.groups] == [
        "(1|site)",
        "(a|site)",
        "(b|g)",
        "(1|site:ward)",
    ]


def test_terms_are_plain_values_of_listed_kinds():
    terms = design_of("bs(a, df=4) * g + log(b) + c").encoder.terms
    assert {type(term) for term in terms} == set(TERMS.values())
    stored = json.dumps([dataclasses.asdict(term) for term in terms], allow_nan=False)
    assert json.loads(stored)[2]["expression"] == ["log", "b"]
