"""References given as draws, latent projection, and what a submodel can do."""

import arviz
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import bayesel as bs

ROWS, DRAWS = 150, 200
SLOPES = np.array([1.0, -0.6, 0.3, 0, 0])


def linear_data(seed=0, rows=ROWS):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde"))
    return X, (0.5 + X @ SLOPES + stats.zscore(random.normal(size=rows))).rename("y")


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def exact_draws(X, y):
    """Coefficients under a flat prior and a known noise of 1."""
    Z = with_ones(X)
    mean, covariance = np.linalg.lstsq(Z, y)[0], np.linalg.inv(Z.T @ Z)
    return np.random.default_rng(1).multivariate_normal(mean, covariance, DRAWS)


X, Y = linear_data()
COEFFICIENTS = exact_draws(X, Y)
ETA = COEFFICIENTS @ with_ones(X).T
SIGMA = np.linspace(0.95, 1.05, DRAWS)
DIED = pd.Series(np.where(np.random.default_rng(2).random(ROWS) < expit(ETA[0]), "dead", "alive"))


def labelled(values, *dims):
    return xarray.DataArray(values.reshape(4, -1, *values.shape[1:]), dims=("chain", "draw", *dims))


@pytest.mark.parametrize(
    ("eta", "sigma"),
    [
        (ETA.T, SIGMA),
        (ETA.reshape(4, -1, ROWS), SIGMA.reshape(4, -1)),
        (labelled(ETA, "obs").transpose("obs", "draw", "chain"), labelled(SIGMA).T),
        (labelled(ETA, "obs").stack(sample=("chain", "draw")), SIGMA),
    ],
)
def test_any_layout_gives_the_same_draws(eta, sigma):
    found = bs.Reference.from_draws(X, Y, eta, sigma=sigma).project(list(X)).coefficients
    assert_allclose(found, np.column_stack([COEFFICIENTS, SIGMA]), atol=1e-4)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_square_array_is_read_either_way(turn):
    X_test, y_test = linear_data(seed=5)
    square = COEFFICIENTS[:ROWS]

    def predict(table):
        return turn(square @ with_ones(table).T)

    reference = bs.Reference.from_draws(X, Y, predict(X), sigma=1, predict=predict)
    assert_allclose(reference.projected(list(X)).coefficients.iloc[:, :6], square, atol=1e-4)
    path = reference.search(max_terms=0, test=(X_test, y_test))
    truth = np.log(stats.norm.pdf(y_test, square @ with_ones(X_test).T).mean(axis=0)).sum()
    assert path.reference["test_elpd"].item() == pytest.approx(truth)


def test_a_wild_value_is_held_only_if_the_reference_held_it():
    wild = X.assign(b=X["b"].mask(X.index == 0, 60.0))
    y = Y - 0.6 * (wild["b"] - X["b"])
    with pytest.warns(bs.BayeselWarning, match="took the wild values of 'b' to be real"):
        real = bs.Reference.from_draws(wild, y, COEFFICIENTS @ with_ones(wild).T, sigma=1)
    assert_allclose(real.projected(list(X)).coefficients.iloc[:, :6], COEFFICIENTS, atol=1e-4)
    with pytest.warns(bs.BayeselWarning, match="held at the nearer end"):
        slip = bs.Reference.from_draws(wild, Y, ETA, sigma=1).projected(list(X))
    trusted = bs.Reference.from_draws(wild, Y, ETA, sigma=1, trust="b").projected(list(X))
    assert slip.coefficients["b"].mean() == pytest.approx(COEFFICIENTS[:, 2].mean(), abs=0.05)
    truth = np.linalg.lstsq(with_ones(wild), ETA.T)[0].T
    assert_allclose(trusted.coefficients.iloc[:, :6], truth, atol=1e-4)


def test_probabilities_are_not_taken_for_logits():
    with pytest.raises(bs.DataError, match="eta holds probabilities"):
        bs.Reference.from_draws(X, DIED, expit(ETA))
    # Without signal, logits near 0.5 lie between 0 and 1 too.
    events = np.arange(ROWS) % 8 < 5
    assert len(bs.Reference.from_draws(X, events, 0.5 + ETA / 50).cohort) == ROWS


def test_draws_on_another_scale_are_doubted():
    with pytest.warns(bs.BayeselWarning, match="at another level"):
        bs.Reference.from_draws(X, Y + 100, ETA, sigma=1)
    many, _ = linear_data(rows=2000)
    eta = (many.to_numpy() @ SLOPES) * np.ones((2, 1))
    events = np.random.default_rng(7).random(2000) < expit(eta[0])
    with pytest.warns(bs.BayeselWarning, match="another link"):
        bs.Reference.from_draws(many, events, eta, link="probit")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [1, 20, 120])
def test_a_true_posterior_without_signal_is_not_doubted(columns):
    random = np.random.default_rng(columns)
    noise, y = random.normal(size=(ROWS, columns)), random.normal(size=ROWS)
    eta = exact_draws(noise, y) @ with_ones(noise).T
    assert len(bs.Reference.from_draws(noise, y, eta, sigma=1).cohort) == ROWS


def test_a_refit_must_give_every_parameter_and_a_seed_moves_the_folds():
    seen = []

    def refit(X_train, y_train, X_all):
        seen.append(tuple(X_train.index))
        return ETA

    reference = bs.Reference.from_draws(X, Y, ETA, sigma=1, refit=refit)
    for seed in (1, 1, 2):
        with pytest.raises(bs.DataError, match="refit must return a dict of 'eta', 'sigma'"):
            reference.search(validate="kfold", clusters=1, random_state=seed)
    assert seen[0] == seen[1] != seen[2]


def test_latent_projection_is_least_squares_scored_with_the_references_likelihood():
    nu = np.linspace(4, 9, DRAWS)
    reference = bs.Reference.from_draws(X, Y, ETA, "t", SIGMA, nu=nu)
    Z = with_ones(X[["a", "c"]])
    truth = np.linalg.lstsq(Z, ETA.T)[0].T
    submodel = reference.project(["a", "c"])
    assert_allclose(submodel.coefficients, np.column_stack([truth, SIGMA, nu]), atol=1e-4)
    density = stats.t.logpdf(Y, nu[:, None], truth @ Z.T, SIGMA[:, None])
    assert_allclose(submodel.to_arviz().log_likelihood["outcome"][0], density, atol=1e-4)
    path = reference.search()
    assert path.ranking[:3] == ["a", "b", "c"]
    assert abs(path.table["elpd_diff"].iloc[-1]) < 0.01


@pytest.mark.parametrize("search", ["forward", "l1"])
def test_any_family_can_be_latent(search):
    reference = bs.Reference.from_draws(X, DIED, ETA)
    assert reference.search(search=search, latent=True, max_terms=2).ranking == ["a", "b"]
    truth = np.linalg.lstsq(with_ones(X[["b"]]), ETA.T)[0].T
    assert_allclose(reference.project(["b"], latent=True).coefficients, truth, atol=1e-4)
    # The exact projection averages the risks, which draws its slope toward zero.
    assert abs(reference.project(["b"]).coefficients["b"].mean()) < 0.95 * abs(truth[:, 1].mean())


def test_a_nearly_poisson_draw_does_not_stop_an_l1_search():
    counts = np.random.default_rng(3).poisson(np.exp(2 + ETA.mean(axis=0) / 2))
    alpha = np.exp(np.linspace(4, 34, DRAWS))
    reference = bs.Reference.from_draws(X, counts, 2 + ETA / 2, "negative_binomial", alpha=alpha)
    assert reference.search(search="l1", validate=None).ranking[:3] == ["a", "b", "c"]


def test_a_function_refits_without_the_fold_and_predicts_a_test_set():
    seen, repeated = [], X.set_axis([7] * ROWS)

    def refit(X_train, y_train, X_all):
        seen.append(len(X_train))
        return {"eta": exact_draws(X_train, y_train) @ with_ones(X_all).T, "sigma": 1}

    def predict(X_test):
        return COEFFICIENTS @ with_ones(X_test).T

    options = {"sigma": 1, "refit": refit, "predict": predict}
    reference = bs.Reference.from_draws(repeated, Y.to_numpy(), ETA, **options)
    X_test, y_test = linear_data(seed=5, rows=40)
    loo = reference.search(test=(X_test, y_test))
    assert (loo.validation, seen) == ("loo", [])
    truth = np.log(stats.norm.pdf(y_test, predict(X_test)).mean(axis=0)).sum()
    assert loo.reference["test_elpd"].item() == pytest.approx(truth)
    path = reference.search(validate="kfold", folds=10)
    assert seen == [135] * 10
    assert path.reference["elpd"].item() == pytest.approx(loo.reference["elpd"].item(), abs=3)


@pytest.mark.parametrize(
    ("eta", "options", "message"),
    [
        (ETA[:, 1:], {"sigma": 1}, "draws x 150 rows"),
        (ETA[:, ::-1], {"sigma": 1}, "rows in another order"),
        (10 * ETA, {"sigma": 1}, "worse than no predictors"),
        (ETA, {}, "needs 'sigma', but it was given nothing"),
        (ETA, {"family": "t", "sigma": 1, "df": 3}, "needs 'sigma', 'nu'"),
        (ETA, {"sigma": SIGMA[1:]}, "sigma must hold a positive number for each of 200"),
        (ETA, {"family": "beta", "kappa": 3}, "must be above 0"),
        (ETA, {"family": "studnt_t"}, "family: 'studnt_t' is not known"),
        (ETA, {"sigma": 1, "link": "logg"}, "Did you mean 'log'"),
        (ETA, {"sigma": 1, "refit": True}, "refit must be a function"),
        (ETA, {"family": "cox"}, "cannot be given as draws"),
    ],
)
def test_bad_draws_say_why(eta, options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.Reference.from_draws(X, Y, eta, **options)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_submodel_is_a_model(link, tmp_path):
    reference = bs.Reference.from_draws(X, DIED, ETA, link=link)
    submodel = reference.project(["a", "b"])
    submodel.save(tmp_path / "model.bayesel")
    loaded, risks = bs.load(tmp_path / "model.bayesel"), submodel.predict(X)
    assert 0 < risks.min() < risks.max() < 1
    for model in (submodel, loaded):
        assert model.selected_ == ["a", "b"]
        assert_array_equal(model.predict(X[["b", "a"]]), risks)
        assert_array_equal(model.predict_risk(X), risks)
        assert_allclose(model.predict_interval(X)["estimate"], risks)
        assert list(model.effects().index) == ["a", "b"]
        assert isinstance(model.plot(), matplotlib.figure.Figure)
        assert_allclose((model.simulate(X, random_state=1) == "dead").mean(), risks.mean(), 0.02)
    assert len(repr(reference)) + len(repr(submodel)) < 200


@pytest.mark.slow
def test_a_latent_submodel_can_be_validated_and_reported(tmp_path):
    submodel = bs.Reference.from_draws(X, DIED, ETA / 1.6, link="probit").project(["a", "b"])
    bs.validate({"small": submodel}, X, DIED).report(tmp_path / "report.html")
    assert "Φ(η)" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_arviz_compares_and_plots_the_reference_and_its_submodels():
    reference = bs.Reference.from_draws(X, Y, labelled(ETA, "obs"), sigma=SIGMA)
    models = {"reference": reference, "abc": reference.project(["a", "b", "c"])}
    models["a"] = reference.project(["a"])
    idata = {name: model.to_arviz() for name, model in models.items()}
    assert arviz.compare(idata).index[-1] == "a"
    loo = arviz.loo(idata["reference"])
    own = reference.search(max_terms=0).reference["elpd"].item()
    assert (loo.elpd_loo if hasattr(loo, "elpd_loo") else loo.elpd) == pytest.approx(own, abs=0.5)
    assert idata["a"].posterior_predictive["outcome"].std() == pytest.approx(Y.std(), rel=0.05)
    arviz.plot_forest(idata["abc"])
    if arviz.__version__.startswith("0."):
        arviz.plot_ppc(idata["abc"], num_pp_samples=5)
    else:
        arviz.plot_ppc_dist(idata["abc"], num_samples=5)


def test_the_predictive_check_passes_the_true_family_and_finds_heavy_tails_and_zeros():
    assert (
        bs.Reference.from_draws(X, Y, ETA, sigma=SIGMA).predictive_check()["p_value"].min() > 0.02
    )
    random, truth = np.random.default_rng(4), ETA.mean(axis=0)
    heavy = truth + random.standard_t(2, ROWS) / 3
    check = bs.Reference.from_draws(X, heavy, ETA, sigma=(heavy - truth).std()).predictive_check()
    assert check.loc["kurtosis of the residuals", "p_value"] < 0.005
    counts, eta = random.poisson(np.exp(2 + truth / 3)) * (random.random(ROWS) < 0.7), 2 + ETA / 3
    check = bs.Reference.from_draws(X, counts, eta + np.log(0.7), "poisson").predictive_check()
    assert check.loc["share of zeros", "p_value"] < 0.005
    right = bs.Reference.from_draws(X, counts, eta, "zero_inflated_poisson", psi=0.7)
    assert right.predictive_check().loc["share of zeros", "p_value"] > 0.02


def test_projection_can_be_latent_and_reports_its_check():
    options = {"size": 1, "validate": None, "shapes": "linear", "random_state": 1}
    sampler = bs.Sampler(engine="gibbs", draws=100, rough=True)
    model = bs.Projection(latent=True, sampler=sampler, **options).fit(X, Y)
    # It keeps the true noise of 1, where an exact projection adds what b and c explain.
    assert model.model_of().coefficients["sigma"].mean() == pytest.approx(1, abs=0.05)
    exact = model.reference_.project(["a"]).coefficients["sigma"].mean()
    assert exact == pytest.approx(np.linalg.norm([1, *SLOPES[1:]]), abs=0.12)
    assert model.account().tables["predictive_check"].rows["p_value"].min() > 0.005
