"""Survival times under proportional hazards, with a random baseline (Harden and Kropko 2019).

A baseline of no set shape favours no model that assumes one, such as the Weibull.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from bayesel.errors import DataError, require_count
from bayesel.runtime import Array

Seed = int | np.random.Generator | None

GRID = 20_001
# Below this baseline survival, rounding would tie the times. Follow-up ends there.
LEAST_SURVIVAL = 1e-12


@dataclass(frozen=True, eq=False)
class HardenKropko:
    """`baseline` is the risk by each time of a row whose linear predictor is 0."""

    baseline: PchipInterpolator

    @classmethod
    def draw(cls, follow_up: float = 100, knots: int = 8, seed: Seed = None) -> Self:
        """A monotone cubic spline through random points, from 0 at time 0 to 1 at `follow_up`."""
        require_count(knots, "knots", least=0)
        if not 0 < follow_up < np.inf:
            raise DataError(f"follow_up must be a positive number, not {follow_up!r}.")
        inner = np.sort(np.random.default_rng(seed).random((knots, 2)), axis=0)
        times, risks = np.vstack([(0, 0), inner, (1, 1)]).T
        return cls(PchipInterpolator(follow_up * times, risks))

    def risk(self, linear_predictor: ArrayLike, time: float) -> Array:
        """Each row's chance that its time, whether censored or not, is at most `time`."""
        survival = 1 - self.baseline(np.clip(time, 0, self.baseline.x[-1]))
        return 1 - np.maximum(survival, 0) ** np.exp(_checked(linear_predictor))

    def simulate(
        self, linear_predictor: ArrayLike, censoring: float = 0.0, seed: Seed = None
    ) -> pd.DataFrame:
        """`time` and `status` for each row, from log hazard ratios centred near 0.

        As in the original, each row keeps its time and is marked as censored with the chance
        `censoring`. That leaves the hazard ratios as they are, and scales the hazard of an
        observed event by 1 - `censoring`.
        """
        eta = _checked(linear_predictor)
        if not 0 <= censoring < 1:
            raise DataError(f"censoring must be a share from 0 to below 1, not {censoring!r}.")
        # A stream of its own, so that the baseline's seed can be used again.
        random = np.random.default_rng(seed).spawn(1)[0]
        hazard = random.exponential(size=len(eta)) * np.exp(-eta)
        most = -np.log(LEAST_SURVIVAL)
        grid = np.linspace(0, self.baseline.x[-1], GRID)
        time = np.interp(-np.expm1(-np.minimum(hazard, most)), self.baseline(grid), grid)
        observed = (random.random(len(eta)) >= censoring) & (hazard < most)
        index = linear_predictor.index if isinstance(linear_predictor, pd.Series) else None
        return pd.DataFrame({"time": time, "status": observed.astype(int)}, index=index)


def _checked(linear_predictor: ArrayLike) -> Array:
    eta = np.asarray(linear_predictor, float)
    if eta.ndim != 1 or not np.isfinite(eta).all():
        raise DataError("The linear predictor must be one finite number for each row.")
    return eta
