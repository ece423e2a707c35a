"""Each scheme's figures, against R or a computation by hand."""

import numpy as np
import pandas as pd
import pytest
import support
from planning import make_plan
from pytest import approx
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import bayesel as bs
from bayesel.validation import intervals

X, ETA = support.planted(200, noise=2)
Y = support.binary_outcome(ETA)
PAIR = {"full": bs.Full(), "small": bs.Full(formula="a")}


def rows_of(table, **keys):
    return table.loc[(table[list(keys)] == pd.Series(keys)).all(axis=1)]


def test_cross_validation_equals_refitting_by_hand():
    scheme, options = bs.RepeatedCV(4, 2), {"random_state": 3, "level": 0.9}
    results = bs.compare(PAIR, X, Y, scheme, **options)
    by_hand = {name: [] for name in PAIR}
    for split in make_plan(PAIR, X, Y, scheme, **options).splits[1:]:
        assert Y[split.test].sum() == approx(Y.sum() / 4, abs=1)
        for name, columns in {"full": list(X), "small": ["a"]}.items():
            model = bs.Full().fit(X.loc[split.train, columns], Y[split.train])
            risk = model.predict_proba(X.loc[split.test])[:, 1]
            by_hand[name].append(roc_auc_score(Y[split.test], risk))
    assert list(rows_of(results.scores, method="full", metric="auc")["value"]) == approx(
        by_hand["full"]
    )
    gaps = np.subtract(by_hand["small"], by_hand["full"])
    found = rows_of(results.differences(), metric="auc").iloc[0]
    assert (found["lower"] + found["upper"]) / 2 == approx(gaps.mean())
    error = (found["upper"] - gaps.mean()) / stats.t.ppf(0.95, 99)
    assert found["p_value"] == approx(2 * stats.t.sf(abs(gaps.mean()) / error, 99))
    assert rows_of(results.differences("small"), metric="auc")["estimate"].item() == approx(
        -gaps.mean()
    )
    spread = rows_of(results.spread(), method="full", metric="auc")
    assert spread["first_quartile"].item() == approx(np.quantile(by_hand["full"], 0.25))


def prostate_optimism(**options):
    parts = bs.compare([bs.Full()], *support.prostate(), bs.Optimism(200), **options).optimism
    parts = parts.pivot(index="part", columns="metric", values="estimate")
    dxy = 2 * parts["auc"] - (parts.index != "optimism")
    return pd.DataFrame({"Dxy": dxy, "Slope": parts["calibration_slope"], "B": parts["brier"]})


def test_optimism_matches_r_on_its_resamples(monkeypatch):
    truth = support.expected("prostate_optimism")["fixed_resamples"]
    state, counts = truth["seed"], np.zeros((200, 376), int)
    for draw in range(counts.size):
        state = 16807 * state % 2147483647
        counts[draw // 376, state % 376] += 1
    monkeypatch.setattr(
        "bayesel.validation.schemes.optimism.bootstrap_counts", lambda *arguments: counts
    )
    found = prostate_optimism()
    for part in ("apparent", "optimism", "corrected"):
        assert dict(found.loc[part]) == approx(truth[part], abs=1e-6)


def test_optimism_matches_rms_on_its_own_resamples():
    truth = support.expected("prostate_optimism")["rms_validate"]
    for name, value in prostate_optimism(random_state=1).loc["corrected"].items():
        assert value == approx(truth["corrected"][name], abs=truth["tolerance_for_B_200"][name])


def test_the_bootstraps_tables_equal_refitting_by_hand():
    results = bs.compare("full", X, Y, bs.Optimism(15), random_state=1, threshold=0.3)
    splits = make_plan("full", X, Y, bs.Optimism(15), random_state=1).splits
    risks = np.array([bs.Full().fit(*(d.iloc[s.train] for d in (X, Y))).predict_proba(X)[:, 1]
                      for s in splits])  # fmt: skip
    developed, validated, out_of_bag = np.transpose(
        [
            [brier_score_loss(Y[rows], risk[rows]) for rows in (s.train, X.index, s.test)]
            for s, risk in zip(splits[1:], risks[1:], strict=True)
        ]
    )
    apparent, optimism = brier_score_loss(Y, risks[0]), np.mean(developed - validated)
    parts = rows_of(results.optimism, metric="brier").set_index("part")
    assert parts["estimate"]["out_of_bag"] == approx(out_of_bag.mean())
    shifted = apparent - optimism + [0, *np.quantile(developed - developed.mean(), [0.025, 0.975])]
    for table in (parts.loc[["corrected"]], rows_of(results.summary(), metric="brier")):
        assert list(table[["estimate", "lower", "upper"]].iloc[0]) == approx(shifted)
    no_information = ((Y.to_numpy()[:, None] - risks[0]) ** 2).mean()
    weight = 0.632 / (1 - 0.368 * (out_of_bag.mean() - apparent) / (no_information - apparent))
    plus = (1 - weight) * apparent + weight * out_of_bag.mean()
    assert parts["estimate"]["632_plus"] == approx(plus, abs=1e-4)

    slope = rows_of(results.summary(), metric="calibration_slope").iloc[0]
    assert slope["upper"] - slope["lower"] > 0.1
    overall = rows_of(results.instability, bin="all").iloc[0]
    assert overall["mape"] == approx(np.abs(risks[1:] - risks[0]).mean())
    assert overall["reclassified"] == approx(((risks[1:] >= 0.3) != (risks[0] >= 0.3)).mean())
    assert list(results.instability["rows"]) == [20] * 10 + [200]


def test_632_plus_is_not_fooled_by_a_model_that_memorises_noise():
    noise = support.binary_outcome(0 * ETA, seed=5)
    results = bs.compare([KNeighborsClassifier(1)], X, noise, bs.Optimism(20), random_state=1)
    parts = rows_of(results.optimism, metric="auc").set_index("part")
    assert parts["estimate"]["apparent"] == 1 and parts["estimate"]["corrected"] > 0.75
    assert list(parts["estimate"][["out_of_bag", "632_plus"]]) == approx([0.5, 0.5], abs=0.07)
    assert (parts["upper"] - parts["lower"])["corrected"] > 0.02


@pytest.mark.parametrize(
    ("held_out", "expected"), [(0.05, 0.0684), (0.3, 0.1 + 0.2 * 0.632 / 0.816), (0.6, 0.5632)]
)
def test_632_plus_follows_efron_and_tibshirani(held_out, expected):
    for sign in (1, -1):
        apparent, chance = sign * np.array([[0.1], [0.5]])
        out_of_bag = np.full((3, 1), sign * held_out)
        offset, weight = intervals.blend_632(apparent, out_of_bag, chance, np.array([sign < 0]))
        assert offset + weight * sign * held_out == approx([sign * expected])


def test_each_site_is_held_out_and_is_no_candidate():
    site = np.resize(["north", "south", "<east>"], 200)
    results = bs.compare("full", X.assign(site=site), Y, bs.Sites("site"))
    assert results.methods["full"]["terms"] == list(X)
    found = rows_of(results.scores, metric="auc").set_index("split")["value"]
    for name in set(site):
        model = bs.Full().fit(X[site != name], Y[site != name])
        assert found[f"site-{name}"] == approx(model.score(X[site == name], Y[site == name]))
    limits = rows_of(results.summary(), metric="auc")[["lower", "upper"]].iloc[0]
    by_hand = stats.t.interval(0.95, 2, found.mean(), found.sem())
    assert tuple(limits) == approx(np.clip(by_hand, 0, 1))


def test_sites_follow_their_rows_when_outcomes_are_missing():
    site, y = np.repeat([1, 2], 100), Y.mask(Y.index < 30)
    first, second = make_plan("full", X, y, bs.Sites(site)).splits[1:]
    assert (first.name, len(first.test), len(second.test)) == ("site-1", 70, 100)


def test_a_patients_rows_are_never_split():
    patient = np.arange(200) // 4
    table = X.assign(patient=patient, site=np.arange(200) // 70)
    used = [bs.RepeatedCV(5, 2), bs.Optimism(5), bs.Sites("site")]
    plan = make_plan("full", table, Y, used, groups="patient", random_state=1)
    assert plan.study.terms["full"] == list(X)
    assert all(not {*patient[s.train]} & {*patient[s.test]} for s in plan.splits)
    assert len(plan.splits) == 19


def test_each_folds_model_and_the_final_one_are_scored_on_each_external_cohort():
    other, eta = support.planted(150, noise=2, seed=1)
    y = support.binary_outcome(eta, 1)
    cohorts = [
        bs.External(other.iloc[:, ::-1].assign(extra=1), y.to_numpy(), "all", resamples=10),
        bs.External(other[:90], y[:90].rename("dead"), "some", resamples=10),
    ]
    results = bs.compare("full", X, Y, [bs.RepeatedCV(3, 1), *cohorts], random_state=1)
    found = rows_of(results.summary(), metric="auc").set_index("scheme")
    assert found["estimate"]["external[all]"] == approx(results.models["full"].score(other, y))
    folds = make_plan("full", X, Y, bs.RepeatedCV(3, 1), random_state=1).splits[1:]
    by_hand = [bs.Full().fit(X.loc[s.train], Y[s.train]).score(other[:90], y[:90]) for s in folds]
    assert found["estimate"]["cv_external[some]"] == approx(np.mean(by_hand))
    assert found["interval"]["cv_external[some]"].startswith("spread")
    assert list(results.cohorts["events"]) == [Y.sum(), y.sum(), y[:90].sum()]


def test_a_new_column_that_could_be_either_of_two_is_refused():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 2)), columns=["crp max", "crp_max"])
    y = random.binomial(1, 0.5, 80)
    other = X[["crp max"]].rename(columns=str.upper)
    with pytest.raises(bs.DataError, match=r"lacks.*'crp max'.*'crp_max'"):
        bs.compare(["full"], X, y, [bs.External(other, y)])


def test_external_counts_count_as_patients_and_groups_as_one():
    def auc_and_brier(external):
        summary = bs.compare("full", X, Y, external, random_state=1).summary().set_index("metric")
        return (summary["upper"] - summary["lower"])[["auc", "brier"]].to_numpy()

    rows = np.arange(200).repeat(4)
    copies = X.iloc[rows].reset_index(drop=True), Y[rows].to_numpy()
    plain, repeated, weighted, grouped = map(
        auc_and_brier,
        [
            bs.External(X, Y),
            bs.External(*copies),
            bs.External(X, Y, counts=np.full(200, 4)),
            bs.External(*copies, groups=rows),
        ],
    )
    assert weighted[0] == approx(repeated[0]) and grouped == approx(plain)
    assert weighted == approx(plain / 2, rel=0.15) and repeated == approx(plain / 2, rel=0.15)


def test_selection_and_importance_find_the_planted_terms():
    results = bs.compare(["lasso", "full"], X, Y, bs.RepeatedCV(5, 3), random_state=1)
    frequency = rows_of(results.selection, method="lasso").set_index("term")["frequency"]
    assert frequency["a"] == frequency["b"] == 1 > frequency["noise0"]
    sizes = rows_of(results.scores, method="lasso", metric="terms")["value"]
    assert frequency.sum() == approx(sizes.mean())
    importance = rows_of(results.importance, method="full").set_index("term")
    assert importance["estimate"].idxmax() == "a" and importance["lower"]["a"] > 0
    assert importance["estimate"][["noise0", "noise1"]].abs().max() < 0.02


def test_importance_for_a_number_is_the_rise_in_error():
    y = 3 * X["a"] + np.random.default_rng(0).normal(size=200)
    results = bs.compare("full", X, y.rename("y"), bs.RepeatedCV(5, 2), random_state=1)
    expected = np.sqrt(1 + 2 * 9 * X["a"].var()) - 1
    assert rows_of(results.importance, term="a")["estimate"].item() == approx(expected, rel=0.1)


@pytest.mark.parametrize("competing", [False, True])
def test_survival_curves_show_the_true_risks(competing):
    table, eta = support.planted(2500, noise=0)
    y, family = support.survival_outcome(eta, competing=competing), bs.FineGray()
    results = bs.compare(
        "full", table, y, bs.RepeatedCV(3, 1), family=family, horizon=0.9, random_state=1
    )
    curve, risk = results.calibration, support.true_risk(eta, 0.9, competing)
    assert (curve["observed"] - curve["predicted"]).abs() @ curve["share"] < 0.025
    truth = [np.mean((r := risk - (1 - risk) * 0.25) * (risk >= 0.2)), r.mean()]
    found = rows_of(results.decision, threshold=0.2)[["net_benefit", "treat_all"]]
    assert list(found.iloc[0]) == approx(truth, abs=0.025)
    area = -np.trapezoid(results.roc["sensitivity"], results.roc["specificity"])
    assert area == approx(rows_of(results.summary(), metric="auc")["estimate"].item(), abs=0.003)


@pytest.mark.slow
def test_intervals_cover_the_final_models_auc_in_new_patients():
    population, eta = support.planted(20_000, seed=999)
    outcomes, covered = support.binary_outcome(eta, 999), []
    for seed in range(50):
        table, eta = support.planted(250, seed=seed)
        y, used = support.binary_outcome(eta, seed), [bs.RepeatedCV(5, 2), bs.Optimism(60)]
        results = bs.compare("full", table, y, used, importance=False, random_state=seed)
        truth = results.models["full"].score(population, outcomes)
        found = rows_of(results.summary(), metric="auc")
        covered.append((found["lower"] < truth) & (truth < found["upper"]))
    assert np.mean(covered, axis=0).min() >= 0.85


def test_a_reference_model_may_group_by_the_site_that_is_held_out():
    methods = {"full": bs.Full(), "grouped": bs.Projection(reference="a + b + (1|site)")}
    plan = make_plan(methods, X.assign(site=np.resize(list("uvwx"), 200)), Y, bs.Sites("site"))
    assert "site" in plan.study.seen_by("grouped", plan.study.cohort).table
    assert plan.study.terms["full"] == list(X) and "site" not in plan.study.terms["grouped"]
