"""Whether a model's hazard ratios are constant over time, and what it costs if they are not."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesel.families import Outcome
from bayesel.families.event_times import kaplan_meier
from bayesel.families.partial import PartialLikelihood
from bayesel.families.survival import round_off
from bayesel.fitting.model import LinearModel
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array
from bayesel.wording import joined

GLOBAL = "GLOBAL"
FAILS_BELOW = 0.05
RIDGE = 1e-7  # keeps a separated level finite, and moves no test
NO_INFORMATION = 1e-7  # as a share of the best-informed column's
# A risk is affected if a twentieth of the patients' move by this share of the mean risk.
NOTABLE_SHIFT = 0.1


@dataclass(frozen=True)
class Shift:
    """How the risks by `horizon` change when the terms are refitted to follow-up up to it.

    Such a fit gives nearly the right risk at that time, whatever the hazards do before it (van
    Houwelingen and Putter 2015). `mean` and `large` are the mean and the 95th percentile of the
    absolute changes. `p_value` tests that the hazard ratios are the same before and after it.
    """

    horizon: float
    mean: float
    large: float
    p_value: float
    affected: bool


class HazardCheck:
    """The maximum-likelihood fit of a survival model's terms, however that model was fitted."""

    def __init__(self, model: LinearModel, table: pd.DataFrame, outcome: Outcome) -> None:
        matrix, slopes = model.encoder.transform(table), model.slopes.mean(axis=0).T
        if model.groups:  # without their effects, every hazard ratio would seem to fade
            columns = model.encoder.group_columns(model.encoder.group_codes(table), matrix)
            pairs = zip(columns, model.groups, strict=True)
            effects = sum(column.times(one.effects.mean(axis=0)[None])[0] for column, one in pairs)
            matrix, slopes = np.column_stack([matrix, effects]), np.append(slopes, [[1]], axis=1)
        scale = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), 1)
        self.model, self.outcome, self.matrix = model, outcome, (matrix - matrix.mean(0)) / scale
        self.tested = np.arange(len(model.encoder.columns))
        self.likelihood, self.theta = self._fitted(outcome, slopes * scale)

    @staticmethod
    def applies(model: LinearModel, outcome: Outcome) -> bool:
        """Whether there are hazard ratios, and more events than them."""
        return model.family.needs_time and 0 < len(model.encoder.columns) < (outcome.y == 1).sum()

    def _fitted(self, outcome: Outcome, start: Array) -> tuple[PartialLikelihood, Array]:
        likelihood = self.model.family.likelihood(outcome).on(self.matrix)
        assert isinstance(likelihood, PartialLikelihood)
        return likelihood, maximise(likelihood, start, ridge=RIDGE).theta

    @cached_property
    def _information(self) -> Array:
        return self.likelihood.information(self.theta)[0]

    def _trend(self, factors: Array) -> tuple[Array, Array]:
        """The score for slopes that move with these factors of time, and its variance."""
        theta, weighted = self.theta, self.likelihood.weighted_by_time(factors)
        cross = weighted.information(theta)[0]
        along = np.linalg.pinv(self._information, NO_INFORMATION, hermitian=True) @ cross
        score = weighted.score(theta)[1][0] - self.likelihood.score(theta)[1][0] @ along
        if self.outcome.needs_sandwich:
            influence = weighted.influence(theta) - self.likelihood.influence(theta) @ along
            return score, self.likelihood.rows.meat(influence)
        squared = self.likelihood.weighted_by_time(factors**2).information(theta)[0]
        return score, squared - cross @ along

    def _test(self, score: Array, variance: Array, columns: Array) -> tuple[float, int, float]:
        spread, axes = np.linalg.eigh(variance[np.ix_(columns, columns)])
        kept = spread > NO_INFORMATION * max(variance.diagonal().max(), 1e-3)
        if not kept.any():
            return np.nan, 0, np.nan
        chisq = float(((score[columns] @ axes[:, kept]) ** 2 / spread[kept]).sum())
        return chisq, int(kept.sum()), float(chdtrc(kept.sum(), chisq))

    def tests(self) -> pd.DataFrame:
        """Score tests of a trend in each term's hazard ratios and in all, as by R's `cox.zph`.

        Time is measured by the Kaplan-Meier curve (Grambsch and Therneau 1994). With repeated
        patients or sampling weights the variance is the sandwich's.
        """
        rows = self.likelihood.outcome
        times, _, curve = kaplan_meier(rows, rows.y == 1)
        score, variance = self._trend(1 - curve[np.searchsorted(times, self.likelihood.times)])
        terms = [*self.model.encoder.positions.items(), (GLOBAL, self.tested)]
        found = [(name, *self._test(score, variance, own)) for name, own in terms if len(own)]
        return pd.DataFrame(found, columns=["term", "chisq", "df", "p_value"]).set_index("term")

    def shift(self, horizon: float) -> Shift:
        outcome, reached = self.outcome, horizon + round_off(self.outcome.time)
        is_early = self.likelihood.times <= reached
        if is_early.all() or not is_early.any():
            return Shift(horizon, 0.0, 0.0, np.nan, False)
        p_value = self._test(*self._trend(1.0 * is_early), self.tested)[2]
        stopped = replace(outcome, y=outcome.y * (outcome.time <= reached))
        whole, early = (
            fit.family.mean(fit.eta(theta), fit.base(theta), outcome.offset, horizon)[0]
            for fit, theta in [(self.likelihood, self.theta), self._fitted(stopped, self.theta)]
        )
        moves, weights = np.abs(early - whole), outcome.weights
        large = float(np.quantile(moves, 0.95, weights=weights, method="inverted_cdf"))
        mean, risk = np.average([moves, whole], axis=1, weights=weights)
        affected = p_value < FAILS_BELOW and large > NOTABLE_SHIFT * min(risk, 1 - risk)
        return Shift(horizon, float(mean), large, p_value, bool(affected))


def fails(tests: pd.DataFrame) -> bool:
    """By the test of all terms, since one of many would often fail by chance."""
    return bool(tests["p_value"].iloc[-1] < FAILS_BELOW)


def failure(tests: pd.DataFrame) -> str:
    """The start of a sentence on failed `tests`, naming the terms most at fault."""
    overall, terms = tests["p_value"].iloc[-1], tests["p_value"].iloc[:-1].sort_values()
    p_value = "p < 0.001" if overall < 0.001 else f"p = {overall:.2g}"
    worst = terms.index[terms < FAILS_BELOW][:3]
    blamed = f", most clearly for {joined(worst)}" if len(worst) else ""
    return f"Hazards are not proportional ({p_value}){blamed}, so each ratio is a mean over time."


def consequence(shift: Shift, time: str | None = None) -> str:
    """Whether the risk by the horizon suffers from hazards that are not proportional."""
    subject = f"The risk by {time or f'time {shift.horizon:g}'} is"
    if np.isnan(shift.p_value):
        return f"{subject} little affected, as the model is fitted to follow-up up to that time."
    moves = (
        f"refitting to follow-up up to that time moves it by {100 * shift.mean:.1f} percentage "
        f"points on average, and by {100 * shift.large:.1f} or more in 5% of patients"
    )
    if shift.affected:
        return f"{subject} affected: {moves}. For that risk, fit with within={shift.horizon:g}."
    if shift.p_value >= FAILS_BELOW:
        return f"{subject} not clearly affected: {moves}, which chance could explain."
    return f"{subject} little affected: {moves}."
