"""Cross-validation's scores on each repeat's pooled predictions, and their sampling error."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored
from bayesel.runtime import Array, derive_seed
from bayesel.validation import intervals
from bayesel.validation.redrawing import Redrawn, redrawn
from bayesel.validation.schemes import Split
from bayesel.validation.study import Study
from bayesel.validation.trials import Trial

# A large cohort gets fewer resamples, and the interval's t allows for that.
MOST_RESAMPLES, LEAST_RESAMPLES, ROWS_RESAMPLED = 100, 25, 250_000


@dataclass(frozen=True, eq=False)
class Repeat:
    """The held-out `rows` of a repeat's folds, and each method's predictions of them.

    `factors` is methods x own columns, and carries the calibration slopes to the final models.
    """

    study: Study
    folds: int
    rows: Array
    methods: list[dict[str, Scored]]
    factors: Array

    @classmethod
    def of(cls, study: Study, trial: Trial, splits: list[Split]) -> "Repeat":
        rows = np.concatenate([split.test for split in splits])
        folds = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])

        def pooled(method: str, name: str) -> Scored:
            fits = [trial.fit(split, method) for split in splits]
            mean = np.concatenate([fit.predictions[trial.name][name] for fit in fits])
            index = np.concatenate([fit.indices[name] for fit in fits])
            densities = [fit.densities[name] for fit in fits if name in fit.densities]
            density = np.concatenate(densities) if densities else None
            prediction = Prediction(mean, index, density, study.horizons.get(name))
            family, outcome = study.cohort.families[name], study.cohort.outcomes[name].take(rows)
            return Scored(family, outcome, prediction, study.threshold_of(name), folds)

        names = study.cohort.families
        methods = [{name: pooled(method, name) for name in names} for method in trial.methods]
        factors = [_slope_factors(study, trial, splits, method) for method in trial.methods]
        return cls(study, len(splits), rows, methods, np.array(factors))

    def scores(self, drawn: Redrawn | None = None) -> Array:
        """Methods x columns, on the rows as they are or on a resample of them."""
        methods = self.methods
        if drawn is not None:
            methods = [drawn.of(scored, self.rows) for scored in methods]
        scores = np.array([self.study.scores(scored) for scored in methods])
        own = scores[:, : self.factors.shape[1]] * self.factors
        return np.array([self.study.with_averages(row) for row in own])


def _slope_factors(study: Study, trial: Trial, splits: list[Split], method: str) -> Array:
    """The final model's slope over that of the folds' models, all on the whole cohort. Others: 1.

    With fewer rows, the folds' models overfit more or are shrunk more. This is Burman's correction
    of cross-validation, as a ratio. In a pooled slope each model counts by its predictor's
    variance, which goes as 1 / slope^2.
    """
    count = len(study.own_columns)
    final = trial.final_scores(method, "whole", count)[:count]
    folds = np.array([trial.fit(split, method).scores["whole"][:count] for split in splits])
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = final * np.nansum(1 / folds**2, axis=0) / np.nansum(1 / folds, axis=0)
    applies = _are_slopes(study)[:count] & np.isfinite(factors) & (factors > 0)
    return np.where(applies, factors, 1)


def _are_slopes(study: Study) -> Array:
    return np.array([metric.name == "calibration_slope" for _, metric in study.columns])


@dataclass(frozen=True, eq=False)
class Pooled:
    study: Study
    trial: Trial

    @cached_property
    def repeats(self) -> list[Repeat]:
        by_repeat = groupby(self.trial.shared, lambda split: split.repeat)
        return [Repeat.of(self.study, self.trial, [*splits]) for _, splits in by_repeat]

    def scores(self) -> Array:
        """Splits x methods x columns: each fold has its repeat's scores."""
        scores = [repeat.scores() for repeat in self.repeats]
        return np.repeat(scores, [repeat.folds for repeat in self.repeats], axis=0)

    def unlike(self) -> Array:
        """Methods x columns: the final model's scores on the whole cohort, less the folds' mean.

        The slopes have been carried to the final model already.
        """
        trial, count = self.trial, len(self.study.columns)
        finals = [trial.final_scores(method, "whole", count) for method in trial.methods]
        gaps = np.array(finals) - intervals.mean(trial.stacked("whole", count))
        return np.where(_are_slopes(self.study) | np.isnan(gaps), 0, gaps)

    def steps(self) -> Array:
        """For each column that counts rows on either side of a cut, its step. Otherwise NaN."""
        scored, columns = self.repeats[0].methods[0], self.study.own_columns
        steps = [metric.step(scored[name]) if metric.step else np.nan for name, metric in columns]
        return self.study.with_averages(steps)

    def resampled(self) -> Array:
        """Resamples x 2 x methods x columns: each resample in two repeats, if there are two."""
        cohort, repeats = self.study.cohort, self.repeats
        count = int(np.clip(ROWS_RESAMPLED // len(cohort), LEAST_RESAMPLES, MOST_RESAMPLES))
        resamples = redrawn(cohort, count, derive_seed(self.study.seed, "pooled"))
        sides = range(min(2, len(repeats)))
        return np.array(
            [
                [repeats[(b + side) % len(repeats)].scores(drawn) for side in sides]
                for b, drawn in enumerate(resamples)
            ]
        )
