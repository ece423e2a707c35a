"""The compiled kernels against the same algebra in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesel as bs
from bayesel.families import Outcome
from bayesel.families.grams import SparseGrams
from bayesel.families.sparse import Sparse
from bayesel.fitting import quadratic
from bayesel.fitting.linalg import inverse_cholesky


@settings(max_examples=20, deadline=None)
@given(seed=st.integers(0, 1000), members=st.integers(0, 20), share=st.floats(0, 1))
def test_products_of_indicators(seed, members, share):
    random = np.random.default_rng(seed)
    cells = np.column_stack([random.random((50, 8)) < share, random.normal(size=50)])
    usual, weights = random.normal(size=9), random.poisson(1, (members, 50)) * random.random(50)
    matrix, theta = cells + usual, random.normal(size=(members, 9))
    sparse, truth = Sparse(matrix, usual), np.einsum("br,ri,rj->bij", weights, matrix, matrix)
    np.testing.assert_allclose(sparse.grams(weights), truth, atol=1e-10)
    np.testing.assert_allclose(sparse.linear(theta), theta @ matrix.T, atol=1e-10)
    np.testing.assert_allclose(sparse.totals(weights), weights @ matrix, atol=1e-10)


@pytest.mark.parametrize("rows", [slice(None), slice(7, 31), slice(0, 60, 2), np.array([4, 2])])
def test_linear_predictors_of_some_rows_of_rare_levels(rows):
    random = np.random.default_rng(0)
    matrix, slopes = (random.random((60, 45)) < 0.1) - 0.1, random.normal(size=(11, 45, 2))
    found = SparseGrams(matrix).linear_predictors(slopes, rows)
    np.testing.assert_allclose(found, matrix[rows] @ slopes, atol=1e-12)


def test_a_member_that_overflows_leaves_the_others_products_alone():
    matrix, theta = np.eye(5), np.ones((10, 5))
    theta[3] = np.nan
    linear = Sparse(matrix, np.zeros(5)).linear(theta)
    np.testing.assert_array_equal(linear, theta)


@pytest.mark.parametrize("family", [bs.Binomial(), bs.Poisson(), bs.Gaussian()])
def test_a_likelihood_of_rare_levels_has_the_dense_derivatives(family):
    random = np.random.default_rng(0)
    matrix, counts = (random.random((60, 45)) < 0.1) - 0.1, random.poisson(1, (10, 60))
    outcome = Outcome.of(random.random(60) < 0.4, offset=random.normal(size=60))
    batch, theta = family.resampled(outcome, counts).on(matrix), random.normal(0, 0.2, (10, 46))
    assert batch.grams.sparse
    columns = np.column_stack([np.ones(60), matrix])
    linear = theta @ columns.T + outcome.offset
    gradient = counts * (outcome.y - family.link.inverse(linear)) @ columns
    information = np.einsum("br,ri,rj->bij", counts * batch.variance(linear), columns, columns)
    np.testing.assert_allclose(batch.score(theta)[1], gradient, atol=1e-10)
    np.testing.assert_allclose(batch.information(theta), information, atol=1e-10)
    root = inverse_cholesky(information[:2] + np.eye(46))
    longest = np.linalg.norm(root @ columns.T, axis=1).max(axis=1)
    np.testing.assert_allclose(batch.grams.longest_row(root), longest)


def test_large_inverse_factors_pass_over_a_copied_column_and_fixed_parameters():
    matrix = np.random.default_rng(0).normal(size=(400, 150))
    matrix[:, 90] = matrix[:, 3] - matrix[:, 40]
    information, free = matrix.T @ matrix, np.ones((3, 150), bool)
    free[1, [5, 90]] = free[2, 20:] = False
    roots = inverse_cholesky(information[None], free, 1e-9, rows=np.zeros(3, int))
    for root, used in zip(roots, free & (np.arange(150) != 90), strict=True):
        truth, cells = np.zeros((150, 150)), np.ix_(used, used)
        truth[cells] = np.linalg.inv(np.linalg.cholesky(information[cells]))
        np.testing.assert_allclose(root, truth, atol=1e-12)


@settings(max_examples=20, deadline=None)
@given(seed=st.integers(0, 1000))
def test_wald_and_score_forms_leave_out_a_copied_column(seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(30, 9))
    matrix[:, 8] = matrix[:, 6] + matrix[:, 0]
    information, vector = matrix.T @ matrix, matrix.T @ random.normal(size=30)
    edges, held = np.array([1, 3, 6, 9]), np.array([[False, True, False]])
    free = [0, 3, 4, 5]
    root = inverse_cholesky(information[None], np.isin(np.arange(9), free))

    def form(own):
        return vector[own] @ np.linalg.solve(information[np.ix_(own, own)], vector[own])

    least = np.full((1, 9), 1e-9)
    statistic, df = quadratic.score(vector[None], information[None], root, least, edges, ~held)
    gains = [form([*free, 1, 2]) - form(free), 0, form([*free, 6, 7]) - form(free)]
    np.testing.assert_allclose(statistic[0], gains, atol=1e-9)
    assert df[0].tolist() == [2, 0, 2]

    covariance = np.linalg.inv(information[np.ix_(free, free)])[1:, 1:]
    statistic, df = quadratic.wald(vector[None], root, edges, held)
    np.testing.assert_allclose(
        statistic[0, 1], vector[3:6] @ np.linalg.solve(covariance, vector[3:6])
    )
    assert df[0].tolist() == [0, 3, 0]
