"""The compiled kernels against the same algebra in NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesel.families.grams import SparseGrams, SparseProducts
from bayesel.fitting import quadratic
from bayesel.fitting.linalg import inverse_cholesky


@settings(max_examples=20, deadline=None)
@given(seed=st.integers(0, 1000), members=st.integers(1, 40), share=st.floats(0, 1))
def test_gram_matrices_of_indicators(seed, members, share):
    random = np.random.default_rng(seed)
    sparse = np.column_stack([random.random((50, 8)) < share, random.normal(size=50)])
    usual, weights = random.normal(size=9), random.poisson(1, (members, 50)) * random.random(50)
    matrix = sparse + usual
    truth = np.einsum("br,ri,rj->bij", weights, matrix, matrix)
    np.testing.assert_allclose(SparseProducts(sparse, usual)(weights), truth, atol=1e-10)


def test_a_wide_matrix_of_rare_levels_keeps_its_gram_matrices():
    random = np.random.default_rng(0)
    matrix, weights = (random.random((60, 45)) < 0.1) - 0.1, random.random((100, 60))
    grams, truth = SparseGrams(matrix), np.einsum("br,ri,rj->bij", weights, matrix, matrix)
    for _ in range(2):  # the second call skips the zeros
        np.testing.assert_allclose(grams(weights), truth, atol=1e-10)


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
