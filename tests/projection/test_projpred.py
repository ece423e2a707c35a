"""Against R's projpred, on stored posterior draws, so that no sampling noise remains."""

import numpy as np
import pandas as pd
import pytest
from support import bodyfat, expected, prostate, shared_path

import bayesel as bs


@pytest.fixture(scope="module", params=["prostate", "bodyfat"])
def case(request):
    X, y = {"prostate": prostate, "bodyfat": bodyfat}[request.param]()
    draws = pd.read_csv(shared_path(f"expected/draws/projection_{request.param}.csv"))
    sigma = draws.pop("sigma") if "sigma" in draws else None
    matrix = pd.get_dummies(X, drop_first=True, prefix_sep="", dtype=float).assign(
        **{"(Intercept)": 1}
    )
    reference = bs.Reference.from_draws(X, y, (draws @ matrix.T).to_numpy(), sigma=sigma)
    return reference, expected(f"projection_{request.param}")


@pytest.mark.parametrize(
    ("key", "options"),
    [("projected_one_cluster", {"clusters": 1}), ("projected_10_thinned_draws", {"draws": 10})],
)
def test_projected_coefficients(case, key, options):
    reference, truth = case
    found = reference.project(truth["subset"], **options).coefficients
    assert found.columns[0] == "Intercept"
    found.columns = found.columns.str.replace(r"[\[\]]", "", regex=True)
    wanted = pd.DataFrame(truth[key]).rename(columns={"(Intercept)": "Intercept"})
    np.testing.assert_allclose(found[wanted.columns], wanted, atol=1e-3)


def test_ranking_by_thinned_draws(case):
    reference, truth = case
    path = reference.search(7, clusters=20, thin_search=True, validate=None)
    assert path.ranking == truth["ranking_20_thinned_draws"]


@pytest.mark.parametrize(
    ("key", "draws", "validate"),
    [
        ("loo_search_once_one_cluster_100_thinned_draws", 100, None),
        ("loo_search_per_fold_one_cluster_10_thinned_draws", 10, "loo"),
    ],
)
def test_loo_curves(case, key, draws, validate):
    reference, truth = case[0], case[1][key]
    path = reference.search(max_terms=7, clusters=1, draws=draws, validate=validate)
    assert path.ranking == truth["ranking"]
    columns, wanted = (
        ["elpd", "elpd_se", "elpd_diff", "elpd_diff_se"],
        pd.DataFrame(truth["by_size"]),
    )
    np.testing.assert_allclose(path.table[columns], wanted.drop(columns="size"), atol=0.05)
    assert path.reference["elpd"].iloc[0] == pytest.approx(truth["reference"]["elpd"], abs=0.05)
    assert path.suggest_size("one_se") == truth["suggested_size"]
    if validate:
        shares = pd.DataFrame(truth["share_of_folds_within_first_k"]).drop(columns="_row")
        np.testing.assert_allclose(path.stability[shares.columns], shares, atol=1e-9)
    else:
        assert "optimistic" in path.notes[0]
