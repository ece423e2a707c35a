import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from simulate import OUTCOMES, laplace_reference
from sklearn.metrics import roc_auc_score

import bayesel as bs
from bayesel.fitting.cohort import read_cohort
from bayesel.methods.workspace import Workspace

GIBBS = bs.Sampler(engine="gibbs")


def twins(rows, seed):
    """`a` and `twin` measure the same thing, and tie exactly: each row comes with them swapped."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows // 2, 5))
    X = pd.DataFrame(z[:, :1] + 0.4 * z[:, 1:3], columns=["a", "twin"]).assign(
        b=z[:, 3], noise=z[:, 4]
    )
    y = random.binomial(1, expit(z[:, 0] + 0.6 * z[:, 3]))
    other = random.normal(size=(rows // 2, 2)) * 1e-3
    swapped = X.assign(a=X["twin"] + other[:, 0], twin=X["a"] + other[:, 1])
    return pd.concat([X, swapped], ignore_index=True), pd.Series(np.tile(y, 2), name="y")


@pytest.fixture(scope="module")
def tied():
    return bs.Projection(size=2, sampler=GIBBS, shapes="linear", random_state=1).fit(
        *twins(1200, 1)
    )


def test_a_near_tie_shows_in_the_stability(tied):
    assert tied.path_.resamples == "halves"
    assert 0.15 < tied.path_.stability.loc[1, "a"] < 0.85
    assert tied.path_.stability.loc[3, "b"] == 1


def test_a_near_tie_leaves_the_curve_true(tied):
    path = tied.reference_.search(3, test=twins(12_000, 2))
    table = path.table.loc[1:]
    assert path.validation == "kfold"
    assert (
        abs(table["elpd_diff"] - table["test_elpd_diff"] / 10) < 3 * table["elpd_diff_se"]
    ).all()
    assert (abs(table["auc"] - table["test_auc"]) < 3 * table["auc_se"]).all()


def test_a_twin_can_stand_in_and_nothing_replaces_the_other(tied, tmp_path):
    tied.save(tmp_path / "model.bayesel")
    loaded = bs.load(tmp_path / "model.bayesel")
    found = loaded.alternatives().set_index(["variable", "replacement"])
    kept, dropped = tied.ranking_[0], ({"a", "twin"} - {tied.ranking_[0]}).pop()
    twin, nothing = found.loc[kept, dropped], found.loc[kept, "(nothing)"]
    assert twin["lower"] < 0 < twin["upper"] < nothing["lower"] and twin["recovered"] > 0.9
    # The twin does nothing of b's work, and at most adds a little of its own.
    assert found.loc["b", "lower"].min() > 0 and found.loc["b", "recovered"].max() < 0.25
    # Nothing of a single patient is saved.
    assert loaded.path_.pointwise is None and loaded.path_.pareto_k is None


def test_a_size_that_the_user_fixed_is_not_called_suggested(tied):
    texts = [text.get_text() for legend in tied.plot.sizes().legends for text in legend.get_texts()]
    assert "fixed size: 2" in texts


def test_the_loss_of_a_lacking_variable_is_its_share_of_the_variance():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(1000, 2)), columns=["a", "b"])
    y = X["a"] + 2 * X["b"] + random.normal(size=1000)
    found = bs.Projection(sampler=GIBBS, validate=None, random_state=1).fit(X, y).alternatives()
    # Without a term of slope s, the residual variance is 1 + s^2 times what it was.
    losses = found.set_index("variable")["loss"]
    np.testing.assert_allclose(losses[["a", "b"]], 500 * np.log([2, 5]), rtol=0.12)


def test_pointwise_scores_errors_and_test_scores_follow_their_definitions():
    (X, y, _), (new, seen, _) = (OUTCOMES["binomial"](600, seed) for seed in (1, 2))
    reference = laplace_reference(X, y)
    path = reference.search(2, clusters=3, draws=100, test=(new, seen))
    table = path.table
    np.testing.assert_allclose(path.pointwise.sum(), [*table["elpd"], *path.reference["elpd"]])
    assert path.pareto_k.index.equals(X.index) and path.pareto_k.max() < 0.7
    risk = reference.projected(path.ranking, draws=100).predict(new)
    assert table["test_elpd"][2] == pytest.approx(
        stats.bernoulli.logpmf(seen, risk).sum(), abs=0.01
    )
    auc = table["test_auc"][2]
    assert auc == pytest.approx(roc_auc_score(seen, risk), abs=1e-4)
    # Hanley and McNeil's standard error.
    cases, controls = seen.sum(), (1 - seen).sum()
    pairs = (cases - 1) * (auc / (2 - auc) - auc**2) + (controls - 1) * (
        2 * auc**2 / (1 + auc) - auc**2
    )
    error = ((auc * (1 - auc) + pairs) / cases / controls) ** 0.5
    assert table["test_auc_se"][2] == pytest.approx(error, rel=0.3)
    with pytest.raises(bs.DataError, match="pair"):
        reference.search(test=new)


def test_a_submodel_expects_nothing_of_the_columns_that_filled_its_gaps():
    """Where `a` is missing, its near copy fills it in the reference, but not in a model of `a`."""
    random = np.random.default_rng(1)
    a = random.normal(size=2000)
    X = pd.DataFrame(
        {"a": np.where(np.arange(2000) % 2, a, np.nan), "copy": a + 0.1 * random.normal(size=2000)}
    )
    y = pd.Series(a + 0.5 * random.normal(size=2000), name="y")
    reference = bs.Horseshoe(sampler=GIBBS, shapes="linear", random_state=1).fit(X, y).reference_
    table = reference.search(1, exclude=["copy"], clusters=2, draws=50).table
    assert table["rmse"][1] == pytest.approx((0.25 + 0.5) ** 0.5, abs=0.04)


@pytest.mark.parametrize(("slope", "least", "most"), [(0, 0, 1), (0.3, 4, 5)])
def test_noise_keeps_no_term_and_a_weak_signal_keeps_some(slope, least, most):
    kept = 0
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(400, 15))).add_prefix("x")
        rows = read_cohort(X, random.binomial(1, expit(slope * X.iloc[:, :4].sum(axis=1))))
        kept += bool(bs.Projection().fit_cohort(rows, Workspace(seed, brief=True)).selected_)
    assert least <= kept <= most


def test_a_very_strong_signal_keeps_all_its_terms():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(71, 20))).add_prefix("x")
    y = random.poisson(np.exp(4 + X.iloc[:, :11] @ np.geomspace(0.8, 0.08, 11)))
    rows = read_cohort(X, y, "poisson")
    kept = bs.Projection().fit_cohort(rows, Workspace(1, brief=True)).selected_
    assert set(X.columns[:11]) <= set(kept) and len(kept) <= 13


def test_a_term_with_gaps_is_not_credited_with_its_proxy_s_work():
    random = np.random.default_rng(1)
    a = random.normal(size=600)
    X = pd.DataFrame({"a": a, "proxy": a + 0.4 * random.normal(size=600)})
    y = random.binomial(1, expit(1.5 * a))
    X.loc[:239, "a"] = np.nan
    kept = bs.Projection().fit_cohort(read_cohort(X, y), Workspace(1, brief=True)).selected_
    assert "proxy" in kept


def test_an_outcome_that_is_noise_does_not_lead_the_search():
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.normal(size=(300, 15))).add_prefix("x")
    y = pd.DataFrame(random.normal(size=(300, 2)), columns=["real", "noise"])
    y["real"] += X["x0"] + 0.4 * X["x1"]
    rows = read_cohort(X, y, {"real": "gaussian", "noise": "gaussian"})
    assert bs.Projection().fit_cohort(rows, Workspace(1, brief=True)).ranking_[:2] == ["x0", "x1"]
