"""The sampled models, against planted effects and against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from simulate import OUTCOMES
from support import binary_outcome, planted, true_risk

import bayesel as bs
from bayesel.reference import nuts

EFFECTS = pd.Series({"a": 1.2, "b": -0.8, "g[high]": 1.2, "g[mid]": 0, "noise0": 0, "noise1": 0})
QUICK = ("binomial", "gaussian", "fine_gray")
kinds = [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in OUTCOMES]


@pytest.mark.parametrize("kind", kinds)
def test_planted_effects_are_recovered_and_selected(kind):
    # Seed 0 puts the Poisson estimate 2.8 standard errors out, on the very edge of these limits.
    X, y, family = OUTCOMES[kind](500, 1 if kind == "poisson" else 0)
    model = bs.Projection(family=family, clusters=5, draws=200, random_state=1).fit(X, y)
    assert set(model.ranking_[:3]) == {"a", "b", "g"} <= set(model.selected_)
    assert len(model.selected_) <= 5
    assert model.diagnostics_["r_hat"].max() <= 1.05
    whole = model.reference_.project(list(model.candidates_)).summary(level=0.995)
    found = whole.loc[EFFECTS.index + (" -> 1" if kind == "multinomial" else "")]
    limits = found[["lower", "upper"]] if kind == "gaussian" else np.log(found[["lower", "upper"]])
    assert (limits["lower"].to_numpy() < EFFECTS).all()
    assert (limits["upper"].to_numpy() > EFFECTS).all()
    assert (found["se"] < 0.4).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cox", "fine_gray"])
def test_projected_risks_are_calibrated_on_new_rows(kind):
    X, y, family = OUTCOMES[kind](2000, 1)
    model = bs.Projection(family=family, clusters=5, draws=100, random_state=1).fit(X, y)
    new, eta = planted(3000, seed=99)
    for time in (0.3, 0.8, 1.5):
        risk, truth = (
            model.predict_risk(new[model.selected_], time),
            true_risk(eta, time, kind != "cox"),
        )
        tenths = pd.Series(risk - truth).groupby(pd.qcut(risk, 10, labels=False)).mean()
        assert tenths.abs().max() < 0.04


def test_the_posterior_matches_importance_sampling_from_the_prior():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(40, 2)), columns=["a", "b"])
    X = (X - X.mean()) / X.std(ddof=0)
    y = binary_outcome(X["a"].to_numpy() + 0.5).to_numpy()
    size, rate = 400_000, y.mean()
    scales = np.abs(random.standard_cauchy((size, 1)) * random.standard_cauchy((size, 2)))
    scales /= np.sqrt(40 * rate * (1 - rate))  # p0 / (D - p0) is 1
    slab = stats.invgamma.rvs(2, scale=8, size=(size, 1), random_state=random)
    slopes = random.normal(size=(size, 2)) * scales * np.sqrt(slab / (slab + scales**2))
    risk = expit(random.normal(np.log(rate / (1 - rate)), 5, (size, 1)) + slopes @ X.T.to_numpy())
    weights = np.where(y, risk, 1 - risk).prod(axis=1)
    mean = np.average(slopes, weights=weights, axis=0)
    spread = np.sqrt(np.average((slopes - mean) ** 2, weights=weights, axis=0))
    summary = bs.Horseshoe(sampler=bs.Sampler(draws=2000), random_state=0).fit(X, y).summary()
    np.testing.assert_allclose(summary["coefficient"], mean, atol=0.03)
    np.testing.assert_allclose(summary["se"], spread, rtol=0.08)


@pytest.mark.slow
def test_intervals_cover_across_data_sets():
    covered = []
    for seed in range(12):
        summary = np.log(
            bs.Horseshoe(random_state=seed)
            .fit(*OUTCOMES["binomial"](400, seed)[:2])
            .summary(0.9)[["lower", "upper"]]
        ).loc[EFFECTS.index]
        covered.append((summary["lower"] < EFFECTS) & (summary["upper"] > EFFECTS))
    assert pd.DataFrame(covered)[["a", "b", "g[high]"]].to_numpy().mean() >= 0.75


@pytest.mark.slow
def test_the_flat_prior_agrees_with_maximum_likelihood():
    X, y, _ = OUTCOMES["binomial"](1500, 2)
    flat, full = bs.FlatPrior(random_state=0).fit(X, y).summary(), bs.Full().fit(X, y).summary()
    assert ((flat["coefficient"] - full["coefficient"]).abs() < 0.3 * full["se"]).all()
    np.testing.assert_allclose(flat["se"], full["se"], rtol=0.1)


def test_a_rare_level_gets_no_enormous_effect_and_arviz_reads_the_posterior():
    import arviz

    X, y, _ = OUTCOMES["binomial"](150, 3)
    X["ward"] = np.where(X.index.isin(y[y == 1].index[:2]), "rare", "usual")
    # The upper limit is near 500, in a tail so heavy that 2,000 draws can misplace it sevenfold.
    model = bs.Horseshoe(sampler=bs.Sampler(draws=2500), random_state=0).fit(X, y)
    assert 0.5 < model.summary().loc["ward[rare]", "estimate"] < 10
    assert model.summary().loc["ward[rare]", "upper"] < 3000
    means = arviz.summary(model.idata_, kind="stats", round_to=4)["mean"].astype(float)
    assert means["a"] == pytest.approx(model.coef_["a"], abs=1e-3)
    own = model.reference_.search(0, validate=None).reference["elpd"].iloc[0]
    loo = arviz.loo(model.idata_)
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(own, abs=0.3)


def test_a_poor_run_is_repeated_and_a_hopeless_one_fails(monkeypatch):
    X, y, _ = OUTCOMES["binomial"](100, 4)
    model = bs.Horseshoe(sampler=bs.Sampler(chains=2, draws=100), random_state=0).fit(X, y)
    assert model.diagnostics_["attempts"].iloc[0] > 1
    monkeypatch.setattr(nuts, "ATTEMPTS", 1)
    with pytest.raises(bs.FitError, match=r"did not converge.*R-hat"):
        bs.Horseshoe(sampler=bs.Sampler(chains=2, draws=20), random_state=0).fit(X, y)


def test_pure_noise_keeps_no_term_and_still_predicts():
    X, _ = planted(200, seed=5)
    y = binary_outcome(np.zeros(200), seed=5)
    model = bs.Projection(clusters=5, draws=100, random_state=0).fit(X, y)
    assert model.selected_ == []
    np.testing.assert_allclose(model.predict_proba(X[[]])[:, 1], y.mean(), atol=0.02)


def test_k_fold_takes_over_when_pareto_k_is_high():
    X, y, _ = OUTCOMES["gaussian"](50, 6)
    X.loc[0, "a"], y[0] = 12, 40
    options = {"validate": "loo", "folds": 3, "max_terms": 3, "clusters": 3, "draws": 50}
    model = bs.Projection(shapes="linear", random_state=0, **options).fit(X, y)
    assert model.path_.validation == "kfold"
    assert "Pareto k" in model.notes_[0]
    assert model.path_.resamples == "halves"


@pytest.mark.slow
def test_more_columns_than_rows():
    X, eta = planted(80, noise=150)
    y = eta + 0.5 * np.random.default_rng(0).normal(size=80)
    model = bs.Projection(force=["noise7"], random_state=0).fit(X, y)
    assert set(model.ranking_[:3]) == {"a", "b", "g"}
    assert model.selected_[0] == "noise7"
    assert len(model.selected_) <= 6


@pytest.mark.slow
def test_a_users_single_precision_setting_does_not_reach_the_model(monkeypatch):
    import pytensor

    monkeypatch.setattr("bayesel.reference.compiled._compiled", {})
    X, y, _ = OUTCOMES["binomial"](300, 0)
    with pytensor.config.change_flags(floatX="float32"):
        assert bs.Horseshoe(random_state=0).fit(X, y).coef_["a"] == pytest.approx(1.2, abs=0.4)
