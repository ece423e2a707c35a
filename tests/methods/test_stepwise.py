import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulate import KINDS, OUTCOMES, simulated_cohort
from support import binary_outcome, planted

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood
from bayesel.fitting.resampled import Resampled
from bayesel.fitting.stepwise import Rule, Stepper
from bayesel.fitting.term_tests import log_p_value

DIRECTIONS = ["forward", "backward", "stepwise"]


def plain_search(cohort, direction, criterion):
    """Refit every candidate at every step."""
    ((name, family),) = cohort.families.items()
    design, outcome = learn_design(cohort.table, DesignOptions()), cohort.outcomes[name]
    penalty = 2 if criterion == "aic" else np.log(family.sample_size(outcome))

    def cost(terms):
        model = fit_maximum_likelihood(design.subset(terms), family, outcome)
        return penalty * len(model.slope_names) - 2 * model.log_likelihood

    held = set(design.candidates) if direction == "backward" else set()
    while True:
        smaller = [held - {term} for term in held if direction != "forward"]
        larger = [held | {term} for term in design.addable(held) if direction != "backward"]
        best = min([held, *smaller], key=cost)
        best = min([held, *larger], key=cost) if best == held else best
        if best == held:
            return held
        held = best


@settings(max_examples=5)
@pytest.mark.parametrize(
    "kind", [KINDS[0], *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS[1:])]
)
@given(st.sampled_from(DIRECTIONS), st.sampled_from(["aic", "bic"]), st.integers(0, 99))
def test_a_batch_equals_exhaustive_refits_on_repeated_rows(kind, direction, criterion, seed):
    cohort = simulated_cohort(kind, 120, seed)
    (name,), counts = cohort.families, bootstrap_counts(cohort, 3, seed)
    design = learn_design(cohort.table, DesignOptions())
    batch = Resampled(design, cohort.families[name], cohort.outcomes[name], counts)
    held = Stepper(batch, Rule(direction, criterion)).run().held[-1]
    repeated = cohort.take(np.repeat(np.arange(120), counts[-1]))
    assert set(np.array(batch.terms)[held]) == plain_search(repeated, direction, criterion)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_planted_terms_are_found_in_every_family(kind, direction):
    X, y, family = OUTCOMES[kind](700, 0)
    levels = {"forward": ["enter"], "backward": ["stay"], "stepwise": ["enter", "stay"]}[direction]
    model = bs.Stepwise(direction=direction, family=family, **dict.fromkeys(levels, 0.002))
    assert model.fit(X, y).selected_ == ["a", "b", "g"]


def test_a_gaussian_outcome_gets_the_f_test():
    X, y, _ = OUTCOMES["gaussian"](25, 0)
    truth = stats.f_oneway(*(y[X["g"] == level] for level in X["g"].unique())).pvalue
    for options in (
        {"direction": "forward", "enter": 0.999},
        {"direction": "backward", "stay": 1e-9},
    ):
        assert bs.Stepwise(**options).fit(X[["g"]], y).steps_["p_value"][1] == pytest.approx(truth)


@pytest.mark.parametrize("residual_df", [np.inf, 5000.0])
def test_p_values_keep_their_order_below_the_smallest_float(residual_df):
    statistic = np.geomspace(100, 1e5, 200)
    logs = log_p_value(statistic, np.full(200, 2.0), np.full(200, residual_df))
    exact = statistic if residual_df == np.inf else residual_df * np.log1p(statistic / residual_df)
    np.testing.assert_allclose(logs, -exact / 2, rtol=1e-6)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("criterion", ["p", "bic"])
def test_of_two_equal_columns_one_is_kept_and_a_forced_one_wins(direction, criterion):
    X, eta = planted(500)
    X, y = X.assign(copy=X["a"] * 2 + 1e-8 * X["noise0"]), binary_outcome(eta)
    options = {"direction": direction, "criterion": criterion}
    assert len({"a", "copy"} & set(bs.Stepwise(**options).fit(X, y).selected_)) == 1
    assert "a" not in bs.Stepwise(force=["copy"], **options).fit(X, y).selected_


@pytest.mark.parametrize("direction", ["backward", "stepwise"])
def test_a_sign_that_always_means_death_is_kept_and_named(direction):
    X, eta = planted(500)
    sign = X.index < 60
    X, y = X.assign(sign=sign), binary_outcome(eta).mask(sign, 1)
    with pytest.warns(bs.BayeselWarning, match="separation"):
        model = bs.Stepwise(direction=direction).fit(X, y)
    assert {"a", "b", "sign"} <= set(model.selected_)
    assert np.isnan(model.coef_["sign"])
    assert "sign" not in bs.Stepwise(direction=direction, separated="wald").fit(X, y).selected_


@given(st.integers(0, 999))
def test_refits_from_a_separated_parent_reach_the_maximum(seed):
    X, eta = planted(50, seed=seed)
    y = binary_outcome(eta, seed).mask(X["g"] == "high", 1)
    with warnings.catch_warnings(action="ignore"):
        cohort = read_cohort(X.assign(hint=X["a"] + 3 * (X["g"] == "high")), y)
    design = learn_design(cohort.table, DesignOptions())
    batch = Resampled(design, cohort.families["died"], cohort.outcomes["died"], np.ones((8, 50)))
    parents, fewer = batch.fit(np.ones((8, 8), bool)), ~np.eye(8, dtype=bool)
    warm = batch.refit(parents, np.arange(8), np.arange(8))
    np.testing.assert_allclose(warm.value, batch.fit(fewer).value, atol=1e-5)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_complete_separation_and_wide_tables_are_named(direction):
    X, _ = planted(80)
    y = (X["a"] + X["b"] > 0).astype(int).rename("died")
    with pytest.raises(bs.DataError, match="omplete separation"):
        bs.Stepwise(direction=direction).fit(X, y)
    with pytest.raises(bs.DataError, match="more rows than columns"):
        bs.Stepwise(direction=direction).fit(
            planted(80, noise=100)[0], binary_outcome(np.zeros(80))
        )


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_interaction_is_never_held_without_its_parts(direction):
    X, _ = planted(600)
    y = binary_outcome((X["a"] + 2 * X["a"] * X["noise0"]).to_numpy())
    options = {"direction": direction, "formula": "a * noise0 + b", "n_resamples": 30}
    model = bs.BootstrapFrequency(random_state=0, **options).fit(X, y)
    held = [set(kept) for kept in model.resamples_["selected"] if "a:noise0" in kept]
    assert held and all({"a", "noise0"} <= kept for kept in held)
    assert model.ranking_.index("a:noise0") > model.ranking_.index("noise0")


def test_each_outcome_gets_its_own_terms():
    X, _ = planted(400)
    y = pd.DataFrame(
        {"died": binary_outcome(2 * X["a"].to_numpy()), "days": X["b"] + X.pop("noise0")}
    )
    model = bs.Stepwise(criterion="bic", family={"died": None, "days": None}).fit(X, y)
    assert [model.model_of(name).inputs for name in y] == [["a"], ["b"]]
    assert list(model.steps_.loc["days", "term"]) == ["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "backwards"}, "Did you mean 'backward'"),
        ({"criterion": "aic", "enter": 0.1}, "enter has no meaning"),
        ({"direction": "forward", "stay": 0.1}, "stay has no meaning"),
        ({"enter": 0.2}, "above stay"),
        ({"stay": 5}, "between 0 and 1"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Stepwise(**options).fit(*OUTCOMES["binomial"](60, 0)[:2])
