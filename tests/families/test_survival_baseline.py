"""The absolute risks of Bayesian survival models, whatever the hazard's shape."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulate import laplace_reference

import bayesel as bs
from bayesel.families.baseline import Baseline, Blocks

SHAPES = {
    "early deaths": lambda h: np.where(h < 1, 20 * h**2, 20 + 30_000 * (h - 1)),
    "late deaths": lambda h: 250 + 40 * h**0.2,
    "visits": lambda h: 90 * np.ceil(3 * h),
}
FAMILIES = [bs.Cox(), bs.FineGray(censoring="independent")]
TYPICAL = pd.DataFrame({"a": [0.0]})


def cohort(shape, family, rows, hazard, seed=0):
    """`SHAPES` give the time at which the baseline reaches h times `hazard`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.normal(size=rows)})
    event = SHAPES[shape](random.exponential(size=rows) / np.exp(0.7 * X["a"]) / hazard)
    other = random.exponential(1500 if isinstance(family, bs.FineGray) else 1e12, rows)
    times = np.array([random.uniform(300, 2000, rows), event, other])
    return X, pd.DataFrame({"time": times.min(axis=0), "status": times.argmin(axis=0)})


def every_time(y):
    """Event times, the times between them, and the end of follow-up."""
    times = np.unique(y["time"][y["status"] == 1])
    times = np.concatenate([times[:20], times[20 :: len(times) // 20 + 1], [y["time"].max()]])
    return np.append(times, (times[1:] + times[:-1]) / 2)


def mean_risks(model, X, times):
    return np.array([model.predict(X, time).mean() for time in times])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("rows", "hazard"), [(130, 0.1), (400, 0.8)])
def test_projected_risks_follow_maximum_likelihood_at_every_time(shape, family, rows, hazard):
    X, y = cohort(shape, family, rows, hazard)
    full, reference = bs.Full(family=family).fit(X, y).model_of(), laplace_reference(X, y, family)
    truth = mean_risks(full, X, every_time(y))
    for options in ({"draws": 100}, {"clusters": 1}, {"clusters": 4}):
        model = reference.project(["a"], **options)
        assert_allclose(mean_risks(model, X, every_time(y)), truth, rtol=0.05)
        assert_allclose(model.mean_slopes, full.mean_slopes, atol=0.1)


@pytest.mark.parametrize("repeats", [1, 4])
def test_the_baseline_s_own_uncertainty_is_in_the_interval(repeats):
    X, y = cohort("early deaths", bs.Cox(), 300, 0.5)
    rows = np.arange(len(X)).repeat(repeats)
    reference = laplace_reference(
        X.iloc[rows], y.iloc[rows], bs.Cox(ties="breslow"), 400, groups=rows
    )
    model, full = reference.project([]), bs.Preselected(family=bs.Cox()).fit(X, y).model_of()
    for time in (1, 5, 30, 500):
        widths = [np.diff(m.interval(TYPICAL, 0.95, time), axis=0).item() for m in (model, full)]
        assert widths[0] == pytest.approx(widths[1], rel=0.12)


def test_thousands_of_events_need_few_numbers_a_draw():
    X, y = cohort("early deaths", bs.Cox(), 6000, 0.8)
    model = laplace_reference(X, y, bs.Cox(), draws=20).project(["a"])
    assert y["status"].sum() > 3000
    assert model.base.shape[1] < 40
    full = bs.Full(family=bs.Cox()).fit(X, y).model_of()
    risks = (mean_risks(one, X[:50], every_time(y)) for one in (model, full))
    assert_allclose(*risks, rtol=0.02)


@given(st.lists(st.floats(1e-8, 1), min_size=1, max_size=200))
def test_blocks_give_back_every_jump_and_bound_the_growth_of_variance(values):
    jumps, times = np.array(values), np.arange(1.0, len(values) + 1)
    blocks = Blocks.by_variance(jumps, growth=1.5)
    ends, shares = tuple(times[blocks.ends - 1]), tuple(blocks.shares(jumps))
    baseline = Baseline(ends, 1, len(values), steps=tuple(times), shares=shares)
    for shift in (0, 0.5):
        hazards = [blocks.sums(jumps) @ baseline.accrued(time + shift) for time in times]
        assert_allclose(hazards, jumps.cumsum())
    total, starts = jumps.cumsum(), np.append(0, blocks.ends[:-1])
    assert (total[blocks.ends - 1] <= 1.500001 * total[starts]).all()


def test_a_baseline_without_steps_accrues_evenly():
    assert_allclose(Baseline((0, 2, 6), 0, 6).accrued(3), [1, 1, 0.25])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "family"),
    [(bs.Projection, bs.Cox()), (bs.Horseshoe, bs.FineGray()), (bs.FlatPrior, bs.Cox())],
)
def test_every_sampled_model_follows_it_too_and_is_saved_whole(method, family, tmp_path):
    X, y = cohort("early deaths", family, 250, 0.12)
    X["b"] = np.random.default_rng(1).normal(size=len(X))
    X.loc[:25, "b"] = np.nan
    options = {"imputations": 2, "sampler": bs.Sampler(draws=200), "random_state": 0}
    model, times = method(family=family, **options).fit(X, y), every_time(y)
    risks, truth = model.predict_risk(X, times), bs.Full(family=family).fit(X, y)
    assert_allclose(risks.mean(axis=0), truth.predict_risk(X, times).mean(axis=0), rtol=0.1)
    model.save(tmp_path / "model.bayesel")
    assert_allclose(bs.load(tmp_path / "model.bayesel").predict_risk(X, times), risks, rtol=1e-12)
