"""The opening answer claims only what the intervals support."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulate import OUTCOMES

import bayesel as bs
from bayesel.report.answer import answer
from bayesel.report.reading import featured
from bayesel.report.wording import number
from bayesel.validation import intervals

SELECTOR, LEARNER = "_b $x^$", "<u>bayes</u>"


def verdict(results, gaps, scheme="cv", **columns):
    """The comparison, had each method less another had these limits of its AUC."""
    rows = [(*pair, *limits) for pair, limits in gaps.items()]
    rows += [(baseline, method, -upper, -lower) for method, baseline, lower, upper in rows]
    pairs = pd.DataFrame(rows, columns=["method", "baseline", "lower", "upper"])
    usual = {"metric": "auc", "interval": intervals.CORRECTED, "note": ""}
    pairs = pairs.assign(
        estimate=(pairs["lower"] + pairs["upper"]) / 2,
        scheme=scheme,
        outcome=results.outcomes["outcome"][0],
        **usual | columns,
    )
    return " ".join(answer(replace(results, pairs=pairs), SELECTOR).comparison)


@given(st.floats(-0.1, 0.1), st.floats(0, 0.1))
def test_a_method_is_clearly_better_just_when_the_interval_excludes_zero(compared, lower, width):
    text = verdict(compared, {("full", SELECTOR): (lower, lower + width)})
    assert ("“full” is clearly better" in text) == (lower > 1e-12)
    assert (f"“{SELECTOR}” is clearly better" in text) == (lower + width < -1e-12)


def test_the_best_of_all_must_beat_each_of_the_others(compared):
    gaps = {("full", SELECTOR): (0.01, 0.03), (SELECTOR, LEARNER): (-0.1, 0.1)}
    text = verdict(compared, gaps | {("full", LEARNER): (-0.01, 0.2)})
    assert "no one method is clearly better" in text and "0.020 (0.010 to 0.030)" in text
    text = verdict(compared, gaps | {("full", LEARNER): (0.01, 0.2)})
    assert "“full” is clearly better in AUC than each of the others" in text


@pytest.mark.parametrize(
    "columns",
    [
        {"interval": intervals.SPREAD},
        {"interval": intervals.SHIFTED, "scheme": "optimism"},
        {"scheme": "cv_external"},
        {"note": "one side is optimistic"},
        {"metric": "sensitivity"},
    ],
)
def test_limits_that_are_no_fair_test_give_no_verdict(compared, columns):
    assert "cannot say" in verdict(compared, {("full", SELECTOR): (0.1, 0.2)}, **columns)


def test_a_smaller_error_wins_and_a_fixed_list_is_called_optimistic():
    X, y, _ = OUTCOMES["gaussian"](200, 0)
    methods = {"list": bs.Preselected(terms=["a"]), "noise": bs.Full(formula="noise0")}
    results = bs.compare(methods | {"all": bs.Full()}, X, y, bs.RepeatedCV(5, 1), random_state=1)
    found = answer(results, "list")
    assert "optimistic" in found.performance[0]
    assert "“all” is clearly better than “noise”" in found.comparison[0]
    assert "Not compared, for want of a fair figure: “list”" in found.comparison[0]


def test_the_answer_quotes_the_summary_for_the_first_selector(compared):
    assert featured(compared) == SELECTOR
    found = answer(compared, SELECTOR)
    assert found.terms == {"": compared.models[SELECTOR].selected_}
    rows = compared.summary().query("method == @SELECTOR and metric == 'auc'").set_index("scheme")
    for line, scheme in zip(found.performance, ["external", "cv", "optimism"], strict=True):
        assert "AUC {estimate:.3f} ({lower:.3f} to {upper:.3f})".format(**rows.loc[scheme]) in line
    assert "apparent" in found.performance[-1]
    assert "as the .632+ figure" in answer(compared, LEARNER).performance[-1]


@pytest.mark.parametrize(
    ("validate", "status"), [("loo", "cross-validated"), (None, "is optimistic")]
)
def test_without_validation_nothing_is_called_validated(projected, validate, status):
    results, path = projected(validate)
    warning, within = answer(results, "projection").performance
    assert "no validation" in warning
    assert status in within and f"AUC {path.table['auc'][3]:.3f}" in within


def test_outcomes_with_terms_of_their_own_are_listed_apart():
    X, _, _ = OUTCOMES["gaussian"](200, 0)
    y = pd.DataFrame({"first": X["a"] + X.pop("noise0"), "second": X["b"] + X.pop("noise1")})
    family = dict.fromkeys(y, "gaussian")
    results = bs.compare({"own": bs.BaBIC(combine="individual")}, X, y, [], family=family)
    assert answer(results, "own").terms == {"first": ["a"], "second": ["b"]}


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_rounding_never_hides_which_side_of_zero_a_limit_is(value):
    shown = float(number(value))
    assert (shown > 0, shown < 0) == (value > 0, value < 0)


def test_every_clear_difference_is_listed_whichever_method_leads(compared):
    gaps = {("full", LEARNER): (0.01, 0.03), ("full", SELECTOR): (-0.1, 0.1)}
    text = verdict(compared, gaps | {(SELECTOR, LEARNER): (-0.1, 0.1)})
    assert f"“full” is clearly better than “{LEARNER}”" in text and text.count("better than") == 1
    pairs = compared.pairs.assign(lower=-1.0, upper=1.0)
    worse = (pairs["metric"] == "brier") & (pairs["baseline"] == LEARNER)
    text = answer(replace(compared, pairs=pairs.assign(upper=1.0 - 1.5 * worse)), SELECTOR)
    assert f"Clearly better in Brier score: “full” over “{LEARNER}”" in text.comparison[0]
