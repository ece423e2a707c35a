import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesel.projection.sizes import RULES, Signal, shared_size


def curve(losses, differences=None, errors=1.0):
    losses = np.array(losses, float)
    differences = -losses if differences is None else differences
    columns = {"elpd_diff": differences, "elpd_diff_se": errors, "loss": losses}
    return pd.DataFrame(columns | {"explained": 1 - losses / losses[0]})


def default(losses, rows, gain=None, threshold=None, is_wide=False, **scores):
    signal = Signal(losses[0] if gain is None else gain, rows, is_wide)
    return RULES["default"](curve(losses, **scores), threshold, signal)


STRONG = curve([100, 30, 10, 3.5, 2.2, 0], [-100, -20, -3.5, -3, -1, 0], [10, 6, 3, 2, 2, 0.1])


@pytest.mark.parametrize(
    ("rule", "threshold", "size"),
    [
        ("default", None, 4),
        ("default", 0.8, 2),
        ("one_se", None, 4),
        ("one_se", 2, 2),
        ("within", None, 2),
        ("within", 2, 4),
        ("explained", None, 5),
        ("explained", 0.5, 1),
    ],
)
def test_each_rule_and_threshold(rule, threshold, size):
    assert RULES[rule](STRONG, threshold, Signal(100, 1000)) == size


def test_a_small_share_of_a_very_strong_signal_is_still_too_much_to_lose():
    losses = [20_000, 5_000, 360, 40, 2.5, 1]
    assert default(losses, rows=71) == 4
    assert default(losses, rows=100_000) == 2


def test_a_weak_signal_keeps_its_terms_and_noise_keeps_none():
    losses = [4, 2, 0.9, 0.3, 0.1]
    assert default(losses, rows=400, gain=0.8) == 3
    assert default(losses, rows=400, gain=0.2) == 0


def test_the_default_is_not_swayed_by_a_dip_in_the_held_out_curve():
    assert default([50, 10, 0.5, 0.2], rows=400, differences=[-50, -10, -30, 0]) == 2


def test_an_overfitted_reference_is_no_standard():
    losses = [100, 70, 50, 40]
    assert default(losses, rows=100, gain=-5, differences=[5, 20, 31, 25]) == 2
    assert default(losses, rows=100, gain=-25, differences=[25, 26, 22, 15]) == 0


def test_a_wide_table_needs_no_noise_columns_to_reach_the_share():
    thin = {"losses": [100, 40, 15, 10, 3], "differences": [-60, -20, 1, 0, 0], "is_wide": True}
    assert (default(rows=50, **thin), default(rows=50, threshold=0.95, **thin)) == (2, 4)
    assert default([5, 4], rows=50, gain=-0.5, is_wide=True) == 0


def test_several_outcomes_stop_at_a_term_that_is_not_worth_its_price_to_them_all():
    signals = [Signal(100, 1000)] * 2  # the price is log(1000) = 6.9
    tail = [8, 6, 4, 2, 0]
    assert shared_size([curve([100, 30, 15, *tail]), curve([100, 50, 12, *tail])], signals) == 3
    # No outcome is sacrificed to the price.
    assert shared_size([curve([100, 30, 15, *tail]), curve([12, 11, 10, *tail])], signals) == 6
    assert shared_size([curve([100, 30, 15, *tail])] * 2, [signals[0], Signal(0, 1000)]) is None


@given(st.lists(st.floats(0.01, 1e4), min_size=1, max_size=20), st.integers(20, 10**6))
def test_the_default_loses_little_both_per_row_and_as_a_share(gains, rows):
    losses = np.append(np.cumsum(sorted(gains))[::-1], 0)
    lost = losses[default(losses, rows, gain=10)]
    assert lost <= max(0.005 * rows, 3) and lost <= 0.08 * losses[0] + 1e-9
