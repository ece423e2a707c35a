import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st

from bayesel.reference.psis import leave_out


def each_row(log_density):
    rows = log_density.shape[1]
    return leave_out([log_density], np.ones(rows), np.arange(rows))


# ArviZ 1 declines to fit the tail of five that fewer than 30 draws give.
@given(seed=st.integers(0, 1000), draws=st.integers(30, 2000), spread=st.floats(0.05, 2))
def test_weights_and_pareto_k_equal_arviz_s(seed, draws, spread):
    log_density = -((spread * np.random.default_rng(seed).normal(1, 1, (draws, 3))) ** 2)
    log_weights, pareto_k = array_stats.psislw((log_density - log_density.min(axis=0)).T)
    found = each_row(log_density)
    np.testing.assert_allclose(found.pareto_k, pareto_k, atol=1e-8)
    np.testing.assert_allclose(found.weights, np.exp(log_weights), atol=1e-10)


def test_a_constant_row_is_trusted_and_one_ruled_by_a_single_draw_is_not():
    log_density = np.zeros((100, 2))
    log_density[0, 1] = -5000
    found = each_row(log_density)
    assert list(found.pareto_k) == [0, np.inf]
    assert found.weights[0] == pytest.approx(0.01)
