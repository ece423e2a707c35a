import json
from functools import cache

import numpy as np
import pytest
from support import bodyfat, expected, prostate, shared_path

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting import term_tests
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.resampled import Resampled
from bayesel.methods.cumulative import cumulative_table

CODINGS = pytest.mark.parametrize(
    "coding", [pytest.param("dpros_numeric", marks=pytest.mark.slow), "dpros_factor"]
)
DIRECTIONS = pytest.mark.parametrize("direction", ["forward", "backward", "stepwise"])


def ours(term):
    return "DPROS" if term == "factor(DPROS)" else term


def by_term(values):
    return {ours(term): value for term, value in values.items()}


@cache
def draws(seed, rows):
    """The generator stated beside R's numbers, as 1,000 x rows."""
    states = [seed]
    for _ in range(1000 * rows):
        states.append(16807 * states[-1] % 2147483647)
    return np.reshape(states[1:], (1000, rows))


def study(coding):
    X, y = prostate(coding == "dpros_factor")
    truth = expected("prostate_selection")
    return X, y, truth[coding], draws(truth["seed"], len(X))


@CODINGS
def test_term_tests(coding):
    cohort = read_cohort(*prostate(coding == "dpros_factor"))
    design = learn_design(cohort.table, DesignOptions())
    family, outcome = cohort.families["CAPSULE"], cohort.outcomes["CAPSULE"]
    batch, each = Resampled(design, family, outcome, np.ones((7, 376))), np.eye(7, dtype=bool)
    full, reduced = batch.fit(each | True), batch.fit(~each)
    truth = by_term(expected("prostate_glm")[coding]["terms"])
    for name, fits, forms, test in [
        ("wald", full, term_tests.wald_forms, term_tests.wald_test),
        ("lr", full, term_tests.ratio_forms, term_tests.ratio_test),
        ("score", reduced, term_tests.score_forms, term_tests.score_test),
    ]:
        found, wanted = forms(batch, fits, each), [truth[term] for term in batch.terms]
        assert list(found.df[each]) == [one["df"] for one in wanted]
        chisq, p_values = ([one[part][name] for one in wanted] for part in ("chisq", "p"))
        assert found.statistic[each] == pytest.approx(chisq, rel=1e-6)
        assert np.exp(test(batch, fits, each)[each]) == pytest.approx(p_values, abs=1e-6)


def test_cumulative_table():
    cohort, truth = read_cohort(*prostate()), expected("prostate_glm")["cumulative"]
    design = learn_design(cohort.table, DesignOptions())
    table = cumulative_table(cohort, design, [ours(row["added"]) for row in truth])
    for measure in ("auc", "ev_direct", "ev_indirect"):
        assert list(table[measure][1:]) == pytest.approx([row[measure] for row in truth], abs=1e-6)


@CODINGS
@DIRECTIONS
def test_one_selection(coding, direction):
    X, y, truth, _ = study(coding)
    model, truth = bs.Stepwise(direction=direction).fit(X, y), truth["full_data"][direction]
    assert model.selected_ == list(map(ours, truth["selected"]))
    steps = [[step["action"], ours(step["term"])] for step in truth["steps"]]
    assert model.steps_[["action", "term"]].to_numpy().tolist() == steps
    assert list(model.steps_["p_value"]) == pytest.approx(
        [s["p"] for s in truth["steps"]], abs=1e-6
    )


@CODINGS
@DIRECTIONS
def test_bootstrap_frequencies_are_exact(coding, direction):
    X, y, truth, drawn = study(coding)
    model = bs.BootstrapFrequency(direction=direction, resamples=drawn % len(X)).fit(X, y)
    truth = truth["bootstrap"][direction]
    assert model.frequency_.to_dict() == pytest.approx(by_term(truth["frequency"]), abs=1e-12)
    masks = [X.columns.isin(kept) @ 2 ** np.arange(7) for kept in model.resamples_["selected"]]
    assert masks[:50] == truth["first_masks"]
    assert model.selected_ == ["GLEASON", "DPROS", "PSA"]


@CODINGS
def test_random_split_is_exact(coding):
    X, y, truth, drawn = study(coding)
    halves = np.argsort(drawn, axis=1)[:, : len(X) // 2]
    model = bs.RandomSplit(resamples=halves, separated="wald").fit(X, y)
    for column, name in {"frequency": "s", "validated": "v", "sv": "sv"}.items():
        wanted = by_term(truth["random_split_stepwise"][name])
        assert model.importance_[column].to_dict() == pytest.approx(wanted, abs=1e-12)
    assert model.selected_ == ["GLEASON", "DPROS", "PSA"]
    # R's loop has Wald's test only. The default departs from it in the two separated halves alone.
    default = bs.RandomSplit(resamples=halves).fit(X, y).resamples_
    differs = default["selected"] != model.resamples_["selected"]
    assert list(default["separated"][differs]) == [("DCAPS",)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("index", range(12))
def test_other_levels_codings_and_resample_sizes(index):
    truth = json.loads(shared_path("expected/prostate_selection.json").read_text())
    truth = truth["variants_first_400_resamples"][index]
    X, y, _, drawn = study("dpros_numeric" if truth["dpros"] == "DPROS" else "dpros_factor")
    X["PSA"] = {"log(PSA)": np.log(X["PSA"]), "I(PSA > 10)": X["PSA"] > 10}.get(
        truth["psa"], X["PSA"]
    )
    options = {"resamples": drawn[:400, : truth["resample_size"]] % len(X), "separated": "wald"}
    for direction, levels in {
        "forward": {"enter": truth["forward_enter"]},
        "stepwise": {"enter": truth["alpha"], "stay": truth["alpha"]},
    }.items():
        model = bs.BootstrapFrequency(direction=direction, **levels, **options).fit(X, y)
        wanted = list(truth[direction].values())
        assert list(model.frequency_[X.columns]) == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("case", ["height_abdomen_forced", "none_forced"])
def test_backward_aic_on_body_fat(case):
    (X, y), truth = bodyfat(), expected("bodyfat")[case]
    options = {"direction": "backward", "criterion": "aic", "force": truth["forced"]}
    model = bs.Stepwise(**options).fit(X, y)
    assert set(model.selected_) == set(truth["selected"])
    found = {"(Intercept)": model.intercept_, **model.coef_}
    assert found == pytest.approx(dict.fromkeys(X, 0) | truth["fit"]["coef"], abs=1e-6)
    for column, se in model.summary(selection="ignored")["se"].items():
        assert se == pytest.approx(truth["fit"]["se"][column], abs=1e-6)
    resamples = draws(expected("bodyfat")["seed"], len(X)) % len(X)
    frequency = bs.BootstrapFrequency(resamples=resamples, **options).fit(X, y).frequency_
    assert frequency.to_dict() == pytest.approx(truth["bootstrap_frequency"], abs=1e-12)
