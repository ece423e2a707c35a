import pandas as pd
import pytest

from bayesel.projection.sizes import RULES, default_when_wide


def curve(differences, errors, explained):
    return pd.DataFrame({"elpd_diff": differences, "elpd_diff_se": errors, "explained": explained})


STRONG = curve([-100, -20, -3.5, -3, -1, 0], [10, 6, 3, 2, 2, 0.1], [0, 0.7, 0.9, 0.965, 0.97, 1])


@pytest.mark.parametrize(
    ("rule", "threshold", "size"),
    [
        ("default", None, 3),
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
    assert RULES[rule](STRONG, threshold) == size


def test_the_default_passes_over_a_size_that_validates_badly():
    assert RULES["default"](curve([-50, -12, -4], [8, 2, 1], [0, 0.97, 0.99]), None) == 2
    assert RULES["default"](curve([-50, -12], [8, 2], [0, 0.97]), None) is None


def test_no_term_is_kept_only_when_the_reference_gains_next_to_nothing():
    assert RULES["default"](curve([-1, 0], [2, 1], [0, 0.97]), None) == 0
    # One wild row can make a large gain uncertain. That is no reason to predict from nothing.
    assert RULES["default"](curve([-30, 0], [35, 1], [0, 0.97]), None) == 1


def test_an_overfitted_reference_is_no_standard():
    assert RULES["default"](curve([5, 20, 31, 25], [9, 8, 7, 6], [0, 0.3, 0.5, 0.6]), None) == 2
    assert RULES["default"](curve([25, 26, 22, 15], [9, 8, 7, 6], [0, 0.3, 0.5, 0.6]), None) == 0


def test_a_wide_table_needs_no_noise_columns_to_reach_the_share():
    thin = curve([-60, -20, 1, 0, 0], [7, 5, 3, 2, 1], [0, 0.6, 0.85, 0.9, 0.97])
    assert (default_when_wide(thin), default_when_wide(thin, 0.95)) == (2, 4)
    assert default_when_wide(curve([0.5, 0], [1, 1], [0, 0.2])) == 0
