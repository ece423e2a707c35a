"""Simulated cohorts with the shapes of two published studies whose data are not public."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from bayesel.runtime import Array


def _percentiles(random: np.random.Generator, rows: int, columns: int, panel: int) -> Array:
    """Uniform scores, more alike within a panel (0.5) than between panels (0.15)."""
    member = np.arange(columns) // panel
    correlation = np.where(member[:, None] == member, 0.5, 0.15) + np.eye(columns) / 2
    return ndtr(random.standard_normal((rows, columns)) @ np.linalg.cholesky(correlation).T)


def labs(rows: int = 534, seed: int = 0) -> pd.DataFrame:
    """Age, sex and 25 banded laboratory tests, some not taken, with the outcome `severe`.

    Age and the tests 00, 01, 06, 10 and (weakly) 17 matter.
    """
    random = np.random.default_rng(seed)
    scores = _percentiles(random, rows, 25, panel=5)
    age = np.round(np.clip(random.normal(70, 15, rows), 18, 100))
    columns: dict[str, Array] = {"age": age, "sex": random.choice(["female", "male"], rows)}
    worst_band_effect = {0: 2.2, 1: 1.4, 6: 1.4, 10: 1.8, 17: 0.3}
    log_odds = (age - 150) / 28
    for test, score in enumerate(scores.T):
        names, cuts = ["normal", "abnormal"], [0.58]
        if test % 5 < 2:
            names, cuts = ["normal", "mild", "moderate", "severe"], [0.46, 0.73, 0.88]
        band = np.searchsorted(cuts, score)
        log_odds += worst_band_effect.get(test, 0) * band / len(cuts)
        skipped = random.random(rows) < random.uniform(0.05, 0.5)
        columns[f"lab{test:02}"] = np.where(skipped, "not taken", np.take(names, band))
    return pd.DataFrame(columns).assign(severe=random.binomial(1, expit(log_odds)))


def ageing(rows: int = 5531, seed: int = 0) -> pd.DataFrame:
    """39 factors, and times in days to death and to three disabilities (`adl`, `iadl`, `walk`).

    A disability's status is 0 (censored), 1 (its onset) or 2 (died first). The first eight
    factors affect every outcome, and five more affect each one.
    """
    random = np.random.default_rng(seed)
    levels = np.array([10, 2, *np.tile([5, 3, 2, 2, 3, 2], 6), 2])
    bands = (_percentiles(random, rows, len(levels), panel=3) * levels).astype(int)
    names = ["age", "sex", *(f"item{index:02}" for index in range(37))]
    table = pd.DataFrame(np.char.add("g", bands.astype(str)), columns=names)
    end = random.uniform(12, 14, rows)
    competing = np.zeros(rows, int)
    for name, median_years in [("death", 9.5), ("adl", 15), ("iadl", 14), ("walk", 27)]:
        own = random.permutation(np.append(random.uniform(0.15, 0.4, 5), np.zeros(26)))
        effects = np.append([1.2, 0.3, 0.4, 0.3, 0.25, 0.25, 0.3, 0.2], own)
        hazard = np.log(2) * np.exp((bands / (levels - 1) - 0.5) @ effects)
        years = median_years * random.weibull(1.4, rows) / hazard ** (1 / 1.4)
        table[f"{name}_time"] = np.ceil(365.25 * np.minimum(years, end))
        table[f"{name}_status"] = np.where(years <= end, 1, competing)
        if name == "death":
            competing, end = 2 * (years <= end), np.minimum(years, end)
    return table
