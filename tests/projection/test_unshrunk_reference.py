"""Under flat priors each noise column holds about 1 in elpd, which is no reason to keep it."""

import numpy as np
import pandas as pd
import pytest

import bayesel as bs

TRUE = {"x0", "x1", "x2"}


def cohort(seed, rows=200):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 15))).add_prefix("x")
    return X, X.iloc[:, :3] @ [0.5, -0.4, 0.4] + random.normal(size=rows), random


def test_the_default_size_leaves_out_an_outside_reference_s_noise():
    kept = []
    for seed in range(4):
        X, y, random = cohort(seed)
        matrix = np.column_stack([np.ones(len(X)), X])
        fit, squares = np.linalg.lstsq(matrix, y)[:2]
        sigma = np.sqrt(squares / random.chisquare(len(X) - len(fit), 1000))
        errors = random.multivariate_normal(0 * fit, np.linalg.inv(matrix.T @ matrix), 1000)
        eta = (fit + sigma[:, None] * errors) @ matrix.T
        path = bs.Reference.from_draws(X, y, eta, sigma=sigma).search(draws=100, clusters=5)
        kept.append(set(path.ranking[: path.suggest_size()]))
    assert all(terms >= TRUE for terms in kept)
    assert np.mean([len(terms - TRUE) for terms in kept]) < 0.157 * 12  # what AIC would admit


@pytest.mark.slow
def test_so_does_a_normal_prior_s():
    X, y, _ = cohort(1)
    model = bs.Projection(prior=bs.priors.Normal(), sampler=bs.Sampler(engine="gibbs"))
    results = bs.compare({"normal": model}, X, y, bs.RepeatedCV(3, 1), random_state=1)
    final = results.models["normal"]
    assert set(final.selected_) >= TRUE and final.size_ <= 5
    assert "did not learn" in " ".join(final.account().remarks)
    assert results.scores.query("metric == 'terms'")["value"].mean() <= 5
