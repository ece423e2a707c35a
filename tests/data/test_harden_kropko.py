import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesel as bs
from bayesel.data.harden_kropko import HardenKropko


@given(st.integers(0, 10_000), st.integers(0, 30), st.floats(-1, 2))
def test_times_follow_the_baseline_raised_to_the_hazard_ratio(seed, knots, eta):
    generator = HardenKropko.draw(14, knots, seed)
    curve = generator.baseline(np.linspace(0, 14, 500))
    assert curve[[0, -1]] == pytest.approx([0, 1]) and (np.diff(curve) > 0).all()
    time = generator.simulate(np.full(2000, eta), seed=seed)["time"]
    levels = np.maximum(1 - generator.baseline(time), 0) ** np.exp(eta)
    assert stats.kstest(levels, "uniform").pvalue > 1e-4
    assert generator.risk([eta], 5)[0] == pytest.approx((time <= 5).mean(), abs=0.05)


@pytest.mark.parametrize("censoring", [0, 0.25, 0.8])
def test_cox_recovers_the_planted_hazard_ratios(censoring):
    X, eta = support.planted(20_000, noise=0)
    y = HardenKropko.draw(seed=1).simulate(eta / 2, censoring, seed=2)
    assert 1 - y["status"].mean() == pytest.approx(censoring, abs=0.01)
    fit = bs.Full(family=bs.Cox()).fit(X, y).summary()
    truth = pd.Series({"a": 0.6, "b": -0.4, "g[high]": 0.6, "g[mid]": 0})
    assert ((fit["coefficient"] - truth).abs() < 3.5 * fit["se"]).all()


def test_rows_that_outlast_the_baseline_are_censored_rather_than_tied_events():
    y = HardenKropko.draw(seed=0).simulate(np.full(500, -4.0), seed=0)
    assert not y.query("status == 1")["time"].duplicated().any()
    assert (y.query("status == 0")["time"] == y["time"].max()).all()


def test_seeds_repeat_and_row_labels_are_kept():
    eta = pd.Series([0.0, 1, -1], index=[7, 3, 5])
    first, again, other = (HardenKropko.draw(seed=s).simulate(eta, seed=0) for s in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert first.index.equals(eta.index)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HardenKropko.draw(follow_up=0), "follow_up"),
        (lambda: HardenKropko.draw(knots=-1), "knots"),
        (lambda: HardenKropko.draw().simulate([0.0], censoring=25), "censoring"),
        (lambda: HardenKropko.draw().simulate([np.nan]), "finite"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(bs.DataError, match=message):
        call()
