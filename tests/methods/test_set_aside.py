import numpy as np
import pandas as pd
from scipy.special import expit

import bayesel as bs
from bayesel.projection import validation

GIBBS = bs.Sampler(engine="gibbs")


def cohort(rows=600):
    """Not taking urea predicts, and its result does not. A few crp values are lacking at random."""
    random = np.random.default_rng(1)
    urea, z = random.choice(["normal", "high", "not taken"], rows), random.normal(size=rows)
    X = pd.DataFrame({"urea": pd.Categorical(urea, ["normal", "high", "not taken"], ordered=True)})
    X["sodium"] = np.where(random.random(rows) < 0.1, np.nan, 14_000 + 400 * z)
    return X, random.binomial(1, expit(1.5 * (urea == "not taken") + z**2 - 1.5))


def test_each_fold_sets_terms_aside_by_its_own_rows(monkeypatch):
    rows, led = [], validation.led_by_level

    def recorded(model, design, level):
        rows.append(len(design.matrix))
        return led(model, design, level)

    monkeypatch.setattr(validation, "led_by_level", recorded)
    model = bs.Projection(set_aside="not taken", folds=3, sampler=GIBBS, random_state=1)
    model.fit(*cohort())
    assert model.set_aside_ == ["urea"] and model.ranking_ == ["sodium"]
    assert rows[0] == 600 and sum(rows[1:4]) == 2 * 600


def test_a_bend_in_small_units_still_outweighs_a_missing_indicator():
    model = bs.Projection(set_aside="missing", validate=None, sampler=GIBBS, random_state=1)
    assert "bend(sodium)" in model.fit(*cohort()).coef_ and model.set_aside_ == []
