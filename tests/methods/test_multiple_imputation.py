"""Multiple imputation for `Full` and `Preselected`, against mice and against planted effects."""

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from simulate import OUTCOMES

import bayesel as bs
from bayesel.fitting.multiple_imputation import pooled

R = support.expected("multiple_imputation")
SLOPES = pd.Series({"a": 0.5, "b": 0.7, "g": -0.6})


@pytest.mark.parametrize(
    ("family", "columns"),
    [("gaussian", "time"), ("binomial", "status"), ("cox", ["time", "status"])],
)
def test_pooling_equals_mice(family, columns):
    tables, truth = list(map(pd.DataFrame, R["rules"]["tables"].values())), R["rules"][family]
    fits = [bs.Full(family=family).fit(t[["a", "b"]], t[columns]).model_of() for t in tables]
    model, costs = pooled(fits, tables[0]["status"].sum() if family == "cox" else len(tables[0]))
    found = model.summary().join(costs)
    if model.family.ratio:
        found["lower"] = np.log(found["lower"])
    for name, values in truth.items():
        assert_allclose(found[name], values, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("family", ["cox", "binomial"])
def test_the_whole_procedure_agrees_with_mice_on_a_real_cohort(family):
    pbc, truth = support.survival_data("pbc"), R["pbc"][family]
    X = pbc[["age", "bili", "albumin", "copper", "platelet", "hepato"]]
    X = X.assign(bili=np.log(X["bili"]), copper=np.log(X["copper"]))
    y = pd.DataFrame({"time": pbc["time"], "status": pbc["status"] == 2})
    method = bs.Full(family=family, imputations=30, random_state=1)
    found = method.fit(X, y if family == "cox" else y["status"]).summary()
    distances = (found["coefficient"] - truth["coefficient"]) / truth["se"]
    assert_allclose(distances, 0, atol=0.4)
    assert_allclose(found["se"], truth["se"], rtol=0.15)


def planted(kind, rows, seed):
    """With 40% of `b` and a quarter of `g` missing, mostly in rows with a certain outcome."""
    random, options, groups = np.random.default_rng(seed), {}, None
    a = random.normal(size=rows)
    X = pd.DataFrame({"a": a, "b": a / 2 + random.normal(0, 0.87, rows)})
    X["g"], truth, noise = 1.0 * (random.random(rows) < expit(a)), SLOPES, random.normal(size=rows)
    unit = np.arange(rows)
    if kind == "patients":
        unit = groups = np.arange(rows) // 4
        X["b"], noise = random.normal(size=rows)[unit], noise + random.normal(size=rows)[unit] / 2
    eta = X @ SLOPES
    if kind == "interaction":
        eta, truth = eta + X["a"] * X["b"] / 2, pd.concat([SLOPES, pd.Series({"a:b": 0.5})])
        options = {"formula": "a * b + g"}
    y = eta + noise
    pull = (y - y.mean()) / y.std()
    if kind == "binary":
        y = 1 * (random.random(rows) < expit(eta))
        pull = 2 * y - 1
    if kind == "cox":
        time, lost = random.exponential(np.exp(-eta)), random.exponential(2, rows)
        y = pd.DataFrame({"time": np.minimum(time, lost), "status": 1 * (time < lost)})
        pull, options = 2 * y["status"] - 1.2, {"family": "cox"}
    X["b"] = X["b"].mask(
        random.random(rows)[unit] < expit(pull.groupby(unit).transform("mean") - 0.5)
    )
    X["g"] = X["g"].mask(random.random(rows) < expit(-1.3 - 0.7 * pull))
    return X, y, options, groups, truth


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "binary", "cox", "interaction", "patients"])
def test_gaps_that_go_with_the_outcome_bias_no_slope(kind):
    X, y, options, groups, truth = planted(kind, 12_000, 0)
    found = bs.Full(imputations=3, random_state=0, **options).fit(X, y, groups=groups).summary()
    assert ((found["coefficient"] - truth).abs() < 3 * found["se"]).all()
    assert found["se"].max() < 0.07


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_a_skewed_number_keeps_its_slope(family):
    random, rows = np.random.default_rng(0), 6000
    a = random.normal(size=rows)
    b = np.exp(a / 2 + random.normal(0, 0.87, rows))
    slope = -0.3 if family == "poisson" else 0.3
    rate, lost = np.exp(a / 2 + slope * b), random.exponential(size=rows)
    time = random.exponential(1 / rate)
    y, marked = pd.DataFrame({"time": np.minimum(time, lost), "status": time < lost}), time < lost
    if family == "binomial":
        y = marked
    if family == "poisson":
        y = random.poisson(3 * rate)
        marked = y > 2
    X = pd.DataFrame({"a": a, "b": np.where(random.random(rows) < 0.2 + 0.4 * marked, np.nan, b)})
    method = bs.Full(family=family, imputations=5, trust=["b"], random_state=0)
    assert method.fit(X, y).coef_["b"] == pytest.approx(slope, rel=0.12)


@pytest.mark.slow
def test_intervals_cover_the_planted_slopes():
    covered = []
    for seed, kind in enumerate(["linear", "cox"] * 60):
        X, y, options, _, truth = planted(kind, 300, seed)
        found = bs.Full(imputations=5, random_state=seed, **options).fit(X, y).summary()
        truth = truth if kind == "linear" else np.exp(truth)
        covered.append(truth.between(found["lower"], found["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_family_is_imputed_saved_and_predicted(kind, tmp_path):
    X, y, family = OUTCOMES[kind](200, 0)
    gaps = X.assign(a=X["a"].mask(X.index % 9 == 0), g=X["g"].mask(X.index % 10 == 1))
    options = {"family": family, "formula": "ns(a, df=2) + b + g"}
    whole = bs.Full(**options).fit(X, y).summary().filter(like="b", axis=0)
    model = bs.Full(imputations=3, random_state=0, **options).fit(gaps, y)
    found = model.summary().loc[whole.index]
    assert ((found["coefficient"] - whole["coefficient"]).abs() < 1.5 * found["se"]).all()
    model.save(tmp_path / "model.bayesel")
    loaded = bs.load(tmp_path / "model.bayesel")
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    assert_array_equal(loaded.predict(gaps), model.predict(gaps))
    assert "Rubin's rules" in loaded.account().imputation


def test_preselected_terms_are_imputed_with_the_help_of_the_others():
    X, y, *_ = planted("linear", 600, 1)
    whole = np.random.default_rng(1).normal(size=(2, 600))
    proxy = whole[0] / 2 + 0.87 * whole[1] + np.random.default_rng(2).normal(0, 0.1, 600)
    method = bs.Preselected(terms=["a", "b", "g"], imputations=10, random_state=0)
    alone = method.fit(X, y).imputation_.loc["b", "missing_information"]
    assert (
        method.fit(X.assign(proxy=proxy), y).imputation_.loc["b", "missing_information"] < alone / 3
    )
    assert method.inputs_ == ["a", "b", "g"]


def test_validation_gains_nothing_from_the_outcome_in_the_imputation():
    """Imputing held-out rows from their outcome would let a mostly missing column predict it."""
    random = np.random.default_rng(0)
    x = random.normal(size=1500)
    y = 1 * (random.random(1500) < expit(2 * x))
    X = pd.DataFrame({"x": np.where(np.arange(1500) < 1350, np.nan, x)})
    results = bs.compare(bs.Full(imputations=3), X, y, bs.RepeatedCV(3, 1), random_state=0)
    assert results.summary().set_index("metric").loc["auc", "estimate"] < 0.62  # 0.85 if complete


def test_without_gaps_the_fit_is_the_ordinary_one():
    X, y, _ = OUTCOMES["binomial"](150, 0)
    pd.testing.assert_frame_equal(
        bs.Full(imputations=5).fit(X, y).summary(), bs.Full().fit(X, y).summary()
    )


@pytest.mark.parametrize("options", [{"imputations": 0}, {"imputations": 5, "impute": "indicator"}])
def test_bad_options_are_refused(options):
    with pytest.raises(bs.DataError, match="imputations"):
        bs.Full(**options).fit(*OUTCOMES["binomial"](50, 0)[:2])
