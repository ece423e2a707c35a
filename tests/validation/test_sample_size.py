"""Riley's criteria against pmsampsize and the papers, and what a study is told of its size."""

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri

import bayesel as bs
from bayesel.report.sample_size import too_small
from bayesel.validation.sample_size import sample_size

TIMED = {"rate": 0.065, "horizon": 2, "follow_up": 2.07}


def test_the_sizes_equal_pmsampsize():
    binary = sample_size(parameters=24, prevalence=0.174, r2=0.288)
    assert (binary.rows, binary.criteria["rows"].tolist()) == (662, [623, 662, 221])
    assert sample_size(parameters=30, r2=0.051, **TIMED).rows == 5143
    assert sample_size(parameters=25, r2=0.2, mean=1.9, sd=0.6).rows == 918


@pytest.mark.parametrize(("auc", "prevalence"), [(0.7, 0.1), (0.89, 0.4)])
def test_an_auc_gives_the_r2_of_a_logistic_fit_to_such_data(auc, prevalence):
    quantiles = [
        ndtri((np.arange(n) + 0.5) / n)
        for n in (round(20_000 * share) for share in (1 - prevalence, prevalence))
    ]
    x = np.append(quantiles[0], quantiles[1] + np.sqrt(2) * ndtri(auc))
    y = np.arange(len(x)) >= len(quantiles[0])
    fitted = bs.Full().fit(pd.DataFrame({"x": x}), y).model_of().log_likelihood / len(x)
    null = prevalence * np.log(prevalence) + (1 - prevalence) * np.log(1 - prevalence)
    found = sample_size(5, prevalence=prevalence, auc=auc).r2
    assert found == pytest.approx(1 - np.exp(2 * (null - fitted)), rel=2e-3)


def test_a_validation_cohort_of_the_stated_size_has_the_stated_precision():
    random, gap, share = np.random.default_rng(0), np.sqrt(2) * ndtri(0.75), 0.3
    ratio, slope, *_ = sample_size(prevalence=share, auc=0.75, validation=True).criteria["rows"]
    ratios = random.binomial(ratio, share, 20_000) / (ratio * share)
    assert np.ptp(np.quantile(ratios, [0.025, 0.975])) == pytest.approx(0.2, rel=0.04)
    y = random.random(25 * slope) < share
    summary = (
        bs.Full()
        .fit(pd.DataFrame({"x": gap * (random.normal(size=len(y)) + gap * y)}), y)
        .summary()
    )
    assert 2 * 1.96 * 5 * summary["se"].item() == pytest.approx(0.2, rel=0.03)


@settings(deadline=None, max_examples=40)
@given(st.integers(1, 300), st.floats(0.001, 0.999), st.floats(0.51, 0.999), st.floats(0.01, 0.99))
def test_more_parameters_never_need_fewer_patients(parameters, prevalence, auc, r2):
    for outcome in (
        {"prevalence": prevalence, "auc": auc},
        {"auc": auc, **TIMED},
        {"mean": 1, "sd": 1, "r2": r2},
    ):
        fewer, more = (sample_size(parameters + extra, **outcome).rows for extra in (0, 1))
        assert parameters < fewer <= more


def test_a_formula_counts_its_real_parameters():
    X = support.planted()[0].assign(b=lambda X: X["b"].mask(X.index < 10))
    size = sample_size(formula="ns(a, df=4) + g * b", data=X, prevalence=0.3)
    assert size.parameters == 4 + 2 + 2 + 2  # b has a missing indicator


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 17.4}, "prevalence must be a number between 0 and 1"),
        ({"prevalence": 0.02, "r2": 0.3}, "Nagelkerke"),
        ({"prevalence": 0.2, "auc": 0.4}, "auc must be a number between 0.5 and 1"),
        ({"prevalence": 0.2, "auc": 0.7, "r2": 0.1}, "not both"),
        ({"rate": 0.1, "horizon": 2}, "follow_up must be a number above 0"),
        ({"rate": 0.1, "horizon": 2, "follow_up": 700}, "same unit"),
        ({"mean": 2, "sd": 1, "auc": 0.7}, "does not apply"),
        ({"prevalence": 0.2, "sd": 1}, "Describe one outcome"),
    ],
)
def test_impossible_inputs_are_refused(options, message):
    with pytest.raises(bs.DataError, match=message):
        sample_size(10, **options)


def study(rows, external):
    X, eta = support.planted(rows + external)
    y, methods = (
        support.binary_outcome(eta),
        {"all": bs.Full(), "few": bs.Full(formula="ns(a, df=2)")},
    )
    other = bs.External(X[rows:], y[rows:], resamples=10)
    return bs.compare(methods, X[:rows], y[:rows], other, importance=False), int(y[rows:].sum())


def test_a_study_is_told_when_its_cohorts_are_too_small():
    results, events = study(90, 70)
    development, external = too_small(results, "all")
    assert "development cohort is too small" in development
    assert "for 8 candidate parameters" in development
    assert f"70 patients and {events} events" in external
    assert "any difference between methods, may be due to chance" in external
    assert results.sample_size.groupby("method")["parameters"].max().to_dict() == {
        "all": 8,
        "few": 2,
    }
    assert not [*too_small(study(1500, 1500)[0], "all")]
