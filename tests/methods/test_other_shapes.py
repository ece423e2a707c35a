"""The limits of a curve allow for the choice of its shape."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulate import KINDS, OUTCOMES

import bayesel as bs

FIGURES = ["estimate", "lower", "upper"]


def mild_curve(seed, rows=400):
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, 2))
    X = pd.DataFrame({"age": 60 + 10 * z[:, 0], "other": z[:, 1]})
    return X, 0.7 * z[:, 0] + 0.12 * z[:, 0] ** 2 + 0.5 * z[:, 1], random


def test_a_line_s_limits_span_those_of_least_squares_on_a_spline():
    X, eta, random = mild_curve(1)
    y, wanted = eta + 3 * random.normal(size=len(X)), {"age": (60, 78)}
    learned = bs.Full(shapes="auto").fit(X, y)
    assert list(learned.coef_.index) == ["age", "other"]
    knots = list(learned.model_of().other_shapes["age"].terms[1].knots)
    line, spline, found = (
        model.effects(contrasts=wanted).loc["age"]
        for model in (
            bs.Full().fit(X, y),
            bs.Full(formula=f"rcs(age, knots={knots}) + other").fit(X, y),
            learned,
        )
    )
    assert found["estimate"] == pytest.approx(line["estimate"])
    assert found["lower"] == pytest.approx(min(line["lower"], spline["lower"]), abs=0.005)
    assert found["upper"] == pytest.approx(max(line["upper"], spline["upper"]), abs=0.005)
    # An average slope makes no claim about the shape.
    pd.testing.assert_frame_equal(learned.effects(), bs.Full().fit(X, y).effects())


@pytest.mark.parametrize(
    "trouble",
    [
        "none",
        *(
            pytest.param(one, marks=pytest.mark.slow)
            for one in ("typo", "gaps", "repeats", "weights", "few events")
        ),
    ],
)
def test_the_limits_hold_a_curve_that_is_too_mild_to_prove(trouble):
    held = []
    for seed in range(30):
        (X, eta, random), options = mild_curve(seed), {}
        y = pd.Series(random.binomial(1, expit(eta - (3 if trouble == "few events" else 0))))
        if trouble == "typo":
            X.loc[0, "age"] *= 10
        elif trouble == "gaps":
            X["age"] = X["age"].mask(random.random(len(X)) < 0.2)
        elif trouble == "repeats":
            X, y = (one.loc[X.index.repeat(3)].reset_index(drop=True) for one in (X, y))
            options = {"groups": X.index.to_numpy() // 3}
        elif trouble == "weights":
            options = {"sample_weight": random.lognormal(0, 0.7, len(y))}
        model = bs.Full(shapes="auto").fit(X, y, **options)
        for z in (-1.6, 1.6):
            row = model.effects(contrasts={"age": (60, 60 + 10 * z)}).iloc[0]
            held.append(row["lower"] <= np.exp(0.7 * z + 0.12 * z**2) <= row["upper"])
            assert (row["p_value"] < 0.05) == (row["lower"] > 1 or row["upper"] < 1)
    assert np.mean(held) >= 0.88  # the line's own limits hold about 0.7


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_widens_its_limits_and_saves_them(kind, tmp_path):
    X, y, family = OUTCOMES[kind](300, 1)
    wanted = {"noise0": (0, 1.8)}
    line, learned = (bs.Full(family=family, shapes=one).fit(X, y) for one in ("linear", "auto"))
    learned.save(tmp_path / "model.bayesel")
    narrow, wide, loaded = (
        model.effects(contrasts=wanted).loc[["noise0"], FIGURES]
        for model in (line, learned, bs.load(tmp_path / "model.bayesel"))
    )
    assert (wide["upper"] - wide["lower"] > narrow["upper"] - narrow["lower"]).all()
    pd.testing.assert_frame_equal(loaded, wide)
