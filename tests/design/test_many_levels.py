"""A factor of many levels: its fits, its gaps, and the limit on the design's size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesel as bs
from bayesel.data import limits


def sites(rows, levels):
    random = np.random.default_rng(0)
    codes, age = np.arange(rows) % levels, random.normal(size=rows)
    X = pd.DataFrame({"age": age, "site": [f"s{code}" for code in codes]})
    return X, age + random.normal(size=levels)[codes] + random.normal(size=rows)


def test_a_fit_with_many_sites_is_the_regression_within_them():
    X, y = sites(1500, 150)
    table = X.assign(y=y)
    age, outcome = (table[c] - table.groupby("site")[c].transform("mean") for c in ("age", "y"))
    slope = age @ outcome / (age @ age)
    variance = ((outcome - slope * age) ** 2).sum() / (1500 - 151) / (age @ age)
    model = bs.Full().fit(X, y).model_of()
    assert_allclose(model.slopes[0, 0, 0], slope)
    assert_allclose((model.covariance_factor[:, 2] ** 2).sum(), variance)


def test_an_unknown_site_takes_the_sites_mean_and_variance_in_little_memory():
    X, y = sites(4000, 100)
    X.loc[3000:, "site"] = None
    tracemalloc.start()
    model = bs.Full(impute="chained").fit(X, y).model_of()
    rows, covariance = model.encoder.gap_covariance(X, model.slopes[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 99**2 * 8  # a matrix for each gap
    known = model.predict(X[:100].assign(age=0.0))
    assert_allclose(model.predict(X[-1:].assign(age=0.0)), known.mean())
    assert len(rows) == 1000
    assert_allclose(covariance, known.var(), rtol=0.02)  # the ridge is worth 50 of 3,000 rows


def test_a_design_beyond_the_limit_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 20_000)
    X, y = sites(500, 50)
    refusal = "50 columns, and 500 rows .* limit of 20,000 cells.* levels of 'site', which makes 49"
    with pytest.raises(bs.DataError, match=refusal):
        bs.Lasso().fit(X, y)
    with pytest.raises(bs.DataError, match=refusal):
        bs.compare("full", X, y)
    assert bs.Full().fit(X[:400], y[:400]).selected_ == ["age", "site"]
