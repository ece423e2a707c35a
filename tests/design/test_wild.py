"""Typing errors among the training rows, and the real long tails that must be left alone."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from simulate import KINDS, OUTCOMES
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.design.limits import Limits, rounded_range


def clinic(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"creat": random.lognormal(0, 0.35, rows), "sbp": random.normal(130, 15, rows)}
    )
    X["crp"], X["smoker"] = random.lognormal(2, 1, rows), random.binomial(1, 0.15, rows) * 1.0
    X["sodium"], X["excess"] = random.normal(140, 4, rows).round(), random.normal(0, 3, rows)
    X["ecog"] = random.integers(4, size=rows) * 1.0
    return X, random.binomial(1, expit(2.6 * X["creat"] - 3.6 + 0.7 * X["smoker"]))


X, Y = clinic(600, 0)
NEW, NEW_Y = clinic(3000, 1)


def wild_rows(values):
    limits = Limits.learn("x", values := np.asarray(values, float))
    return np.flatnonzero(limits.is_wild(values)).tolist() if limits else []


def mistyped(column, change, rows):
    return X.assign(**{column: X[column].mask(X.index.isin(rows), change(X[column]))})


TYPOS = {
    "creat in umol/L": ("creat", lambda x: x * 88.4),
    "creat x 1000": ("creat", lambda x: x * 1000),
    "creat / 100": ("creat", lambda x: x / 100),
    "creat 9999": ("creat", lambda x: 9999),
    "creat -99": ("creat", lambda x: -99),
    "sbp x 10": ("sbp", lambda x: x * 10),
    "sbp / 100": ("sbp", lambda x: x / 100),
    "sodium / 10": ("sodium", lambda x: x / 10),
    "crp 9999": ("crp", lambda x: 9999),
    "crp -99": ("crp", lambda x: -99),
    "excess -140": ("excess", lambda x: -140),
    "smoker 9": ("smoker", lambda x: 9),
    "smoker 99": ("smoker", lambda x: 99),
    "smoker 88": ("smoker", lambda x: 88),
    "ecog 9": ("ecog", lambda x: 9),
}


@pytest.mark.parametrize("rows", [[17], [3, 17, 200, 201, 599]])
@pytest.mark.parametrize("typo", TYPOS)
def test_the_mistyped_rows_are_found_and_no_others(typo, rows):
    column, change = TYPOS[typo]
    assert wild_rows(mistyped(column, change, rows)[column]) == rows


def test_typos_of_several_kinds_do_not_hide_one_another():
    values = X["creat"].to_numpy(copy=True)
    values[:40] *= 88.4
    values[40:44] = [1100, 9999, -99, 0.01]
    assert wild_rows(values) == list(range(44))


@pytest.mark.parametrize("factor", [88.4, 1 / 88.4])
@pytest.mark.parametrize("count", [6, 30])
def test_a_block_in_another_unit_becomes_gaps_though_it_touches_the_tail(count, factor):
    random, gaps = np.random.default_rng(0), []
    for _ in range(100):
        values = random.lognormal(0, 0.7, 600) * np.where(np.arange(600) < count, factor, 1)
        limits = Limits.learn("x", values)
        gaps.append(np.isnan(limits.held(values, limits.is_wild(values))))
    assert np.mean(gaps, axis=0)[:count].mean() > 0.75
    assert np.mean(gaps, axis=0)[count:].mean() < 1 / 1000


def test_a_lone_99_at_the_end_of_the_tail_is_no_code():
    assert wild_rows([99, *range(7, 64)]) == []
    assert wild_rows([99, 99, *range(7, 64)]) == [0, 1]


def test_a_typo_repeated_in_a_patient_s_visits_is_found():
    assert wild_rows(np.repeat([88.4, *X["creat"][:99]], 12)) == list(range(12))


def test_a_code_in_many_rows_is_a_gap():
    rows = range(0, 600, 3)
    coded = learn_design(mistyped("creat", lambda x: -99, rows), DesignOptions())
    empty = learn_design(mistyped("creat", lambda x: np.nan, rows), DesignOptions())
    assert_array_equal(coded.matrix, empty.matrix)
    assert "-99 in rows 0, 3, 6, 9, 12 and 195 more" in coded.notes[0]


@pytest.mark.parametrize(
    "model",
    [
        bs.Full(),
        bs.BaBIC(),
        bs.Lasso(random_state=1),
        bs.Full(formula="ns(creat, df=3) * smoker"),
        bs.Full(formula="scale(creat) + I(creat^2) + smoker"),
        pytest.param(bs.Projection(random_state=1), marks=pytest.mark.slow),
    ],
    ids=repr,
)
def test_one_value_in_another_unit_costs_no_auc_and_is_named(model):
    row = int(np.argmin(Y))
    clean = roc_auc_score(NEW_Y, model.fit(X, Y).predict_proba(NEW)[:, 1])
    with pytest.warns(bs.BayeselWarning, match=f"'creat'.* row {row},"):
        model.fit(mistyped("creat", lambda x: x * 88.4, [row]), Y)
    assert roc_auc_score(NEW_Y, model.predict_proba(NEW)[:, 1]) == pytest.approx(clean, abs=0.01)


@pytest.mark.parametrize("typo", ["creat / 100", "creat -99"])
def test_a_low_typo_does_not_reach_a_logarithm(typo):
    model = bs.Full(formula="log(creat)")
    clean = model.fit(X, Y).summary().iloc[0]
    found = model.fit(mistyped(*TYPOS[typo], np.flatnonzero(Y)[:1]), Y).coef_.item()
    assert found == pytest.approx(clean["coefficient"], abs=clean["se"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_withstands_a_typo(kind):
    table, y, family = OUTCOMES[kind](400, 0)
    clean = bs.Full(family=family).fit(table, y).coef_.filter(regex="^a")
    table.loc[table["a"].idxmax(), "a"] *= 1000
    assert_allclose(bs.Full(family=family).fit(table, y).coef_[clean.index], clean, atol=0.1)


def test_a_typo_does_not_reach_another_column_s_gaps():
    table = X.assign(urea=(5 * X["creat"] + X["excess"] / 10).mask(X.index % 3 == 0))
    new = table[:1].assign(creat=2.0)
    table.loc[[0, 1], "creat"] *= 88.4
    encoder = learn_design(table, DesignOptions()).encoder
    assert encoder.transform(new)[0, encoder.positions["urea"][0]] == pytest.approx(10, abs=0.7)


def test_the_note_leaves_out_the_patient_s_value():
    (note,) = learn_design(mistyped("creat", lambda x: 97.3, [5]), DesignOptions()).notes
    assert "row 5," in note
    assert "97" not in note


def test_a_trusted_column_is_left_as_it_is():
    table = mistyped("creat", lambda x: 97.3, [5])
    model = bs.Full(trust="creat").fit(table, Y)
    assert model.model_of().encoder.transform(table)[5, 0] == 97.3
    assert model.predict_proba(table).shape == (600, 2)
    with pytest.raises(bs.DataError, match=r"trust.*Did you mean 'creat'"):
        bs.Full(trust="creatt").fit(table, Y)


def test_a_code_of_9999_is_not_called_separation():
    table = pd.read_csv(support.shared_path("files/out9999.csv"))
    table, died = table.drop(columns=["id", "died"]), table["died"]
    with pytest.warns(bs.BayeselWarning, match="'creat'.*9999 in row 0"):
        found = bs.Full().fit(table, died).coef_["creat"]
    assert found == pytest.approx(bs.Full().fit(table[1:], died[1:]).coef_["creat"], rel=0.05)


TAILS = {
    "crp": lambda random, rows: random.lognormal(2, 1.5, rows),
    "bilirubin": lambda random, rows: 0.3 + random.lognormal(0, 1.2, rows).round(1),
    "nodes": lambda random, rows: random.negative_binomial(0.4, 0.12, rows),
    "dose": lambda random, rows: random.binomial(1, 0.05, rows) * random.lognormal(3, 1, rows),
    "tablets": lambda random, rows: random.choice([0, 5, 50, 500], rows, p=[0.8, 0.1, 0.07, 0.03]),
    "rare": lambda random, rows: random.binomial(1, 0.01, rows),
    "saturation": lambda random, rows: 100 - random.lognormal(1, 0.7, rows).round(),
    "share": lambda random, rows: random.random(rows),
    "change": lambda random, rows: random.standard_t(4, rows),
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_long_tail_is_neither_altered_nor_refused(tail):
    random = np.random.default_rng(0)
    refused = {100: [], 600: [], 3000: []}
    for rows in [*refused] * 10:
        values = TAILS[tail](random, rows) * 1.0
        assert not wild_rows(values)
        if limits := Limits.learn("x", values):
            refused[rows].append(limits.is_wild(TAILS[tail](random, 2000) * 1.0))
    assert max(map(np.mean, refused.values())) <= 1 / 2000


IMPOSSIBLE = {
    "creatinine, mg/dL": (lambda random: random.lognormal(0.3, 0.75, 200).clip(0.2, 16), [88, -1]),
    "creatinine, umol/L": (lambda random: random.lognormal(4.6, 0.45, 200).round(), [4, -1]),
    "age": (lambda random: random.integers(18, 96, 200), [250, -5, -20]),
    "platelets": (lambda random: random.normal(250, 80, 200).round().clip(10), [-20]),
    "cholesterol": (lambda random: random.normal(220, 45, 200).round(), [-200, 5.5]),
    "glucose": (lambda random: random.lognormal(4.8, 0.35, 200).round(), [5.5]),
    "haemoglobin": (lambda random: random.normal(130, 20, 200).round(), [13.5]),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_an_impossible_value_or_another_unit_is_refused(name):
    (draw, wrong), random = IMPOSSIBLE[name], np.random.default_rng(0)
    found = [Limits.learn("x", draw(random) * 1.0).is_wild(np.array(wrong)) for _ in range(100)]
    assert np.mean(found, axis=0).min() >= 0.95


def wild_cells(table):
    return [name for name, column in table.select_dtypes("number").items() if wild_rows(column)]


@pytest.mark.parametrize(
    "name", ["rotterdam", "gbsg", "pbc", "pbcseq", "mgus2", "flchain", "colon", "cancer", "veteran"]
)
def test_no_value_of_r_s_survival_data_is_altered(name):
    assert not wild_cells(support.survival_data(name))


@pytest.mark.parametrize("name", ["prostate", "bodyfat_heinze", "heart_uci", "support2"])
def test_no_value_of_the_public_cohorts_is_altered(name):
    assert not wild_cells(pd.read_csv(support.shared_path(f"data/{name}.csv")))


def test_no_value_of_the_breast_cancer_data_is_altered():
    assert not wild_cells(load_breast_cancer(as_frame=True).data)


def test_another_unit_is_told_from_kidney_failure():
    """These creatinines are truly as high as 22 mg/dL."""
    values = support.survival_data("mgus2")["creat"].dropna().to_numpy()
    assert Limits.learn("x", values).is_wild(np.array([30, 88.4])).tolist() == [False, True]
    assert wild_rows([1.1 * 88.4, *values]) == [0]


numbers = st.floats(-1e12, 1e12).filter(lambda x: x == 0 or abs(x) > 1e-12)


@given(st.lists(numbers | st.sampled_from([0, 1, 2, 9, 99, -99, np.nan]), max_size=60))
def test_limits_are_in_order_and_leave_most_values_alone(values):
    values = np.array(values, float)
    if limits := Limits.learn("x", values):
        assert limits.floor <= limits.low < limits.high <= limits.ceiling
        wild = limits.is_wild(values)
        assert (wild & ~limits.is_code(values)).mean() <= 0.25
        assert not limits.is_wild(limits.held(values, wild)).any()


@given(numbers, numbers)
def test_a_rounded_range_holds_the_true_one_closely(one, other):
    low, high = sorted([one, other])
    least, most = rounded_range(low, high)
    assert least <= low <= high <= most
    assert most - least <= 1.14 * (high - low) + 1e-14 * abs(high)
    assert (least > 0) == (low > 0)


@given(st.integers(1, 10), st.integers(1, 5), st.integers(30, 400), st.integers(0, 2))
def test_a_short_scale_may_start_at_zero(least, steps, rows, zeros):
    values = least + np.random.default_rng(rows).binomial(steps + 1, 0.5, rows).clip(max=steps)
    limits = Limits.learn("score", np.append(values, [0.0] * zeros))
    if limits.kind != "binary":  # 1 and 2 are a two-way choice
        assert limits.is_wild(np.array([0.0, -99.0])).tolist() == [False, True]


def test_a_zero_among_larger_whole_numbers_is_still_refused_in_a_new_row():
    assert Limits.learn("sodium", X["sodium"].to_numpy()).is_wild(np.zeros(1)).all()
