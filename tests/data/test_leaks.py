import numpy as np
import pandas as pd
import pytest
from support import shared_path

import bayesel as bs
from bayesel.data.columns import predictor_table
from bayesel.data.leaks import restating_columns


def restating(table, outcome):
    return restating_columns(predictor_table(table)[0], np.asarray(outcome, float))


def test_body_fat_formulas_restate_the_outcome():
    table = bs.read_table(shared_path("data/bodyfat.csv"))
    with pytest.raises(bs.DataError, match="'brozek', 'density' each restate the outcome 'siri'"):
        bs.Full().fit(table.drop(columns="siri"), table["siri"])


def test_a_graded_diagnosis_restates_its_dichotomy():
    table = bs.read_table(shared_path("data/heart_uci.csv"))
    assert restating(table, table["num"] > 0) == ["num"]


def test_recodings_of_an_event_are_found():
    random = np.random.default_rng(0)
    died = random.random(200) < 0.3
    table = pd.DataFrame(
        {
            "status": np.where(died, "dead", "alive"),
            "with gaps": np.where(random.random(200) < 0.1, np.nan, died),
            "day of death": np.where(died, random.integers(1, 60, 200), np.nan),
            "days ventilated": died * random.integers(1, 60, 200),
        }
    )
    assert restating(table, died) == list(table.columns)


@pytest.mark.parametrize("rows", [25, 80, 300, 20_000])
@pytest.mark.parametrize("seed", range(5))
def test_strong_real_predictors_raise_no_alarm(rows, seed):
    random = np.random.default_rng(seed)
    y = random.normal(size=rows)
    strong = y + 0.15 * random.normal(size=rows)  # a correlation of 0.99
    table = pd.DataFrame({"strong": strong, "coarse": np.round(3 * strong)})
    assert restating(table, y) == restating(table, np.round(y * 4)) == []
    assert restating(table.assign(pounds=np.round(-2.2 * y, 3)), y) == ["pounds"]
    event = y > 0
    assert (
        restating(table[["strong"]].assign(test=event ^ (np.arange(rows) % 20 == 0)), event) == []
    )
