"""Cross-validation's scores on each repeat's pooled predictions, and their sampling error."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored
from bayesel.runtime import Array, derive_seed
from bayesel.validation.redrawing import Redrawn, redrawn
from bayesel.validation.schemes import Split
from bayesel.validation.study import Study
from bayesel.validation.trials import Trial

# A large cohort gets fewer resamples, and the interval's t allows for that.
MOST_RESAMPLES, LEAST_RESAMPLES, ROWS_RESAMPLED = 100, 25, 250_000


@dataclass(frozen=True, eq=False)
class Repeat:
    """The held-out `rows` of a repeat's folds, and each method's predictions of them."""

    study: Study
    folds: int
    rows: Array
    methods: list[dict[str, Scored]]

    @classmethod
    def of(cls, study: Study, trial: Trial, splits: list[Split]) -> "Repeat":
        rows = np.concatenate([split.test for split in splits])
        folds = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        share = sum(len(split.train) for split in splits) / (len(splits) * len(study.cohort))

        def pooled(method: str, name: str) -> Scored:
            fits = [trial.fit(split, method) for split in splits]
            mean = np.concatenate([fit.predictions[trial.name][name] for fit in fits])
            index = np.concatenate([fit.indices[name] for fit in fits])
            densities = [fit.densities[name] for fit in fits if name in fit.densities]
            density = np.concatenate(densities) if densities else None
            prediction = Prediction(mean, index, density, study.horizons.get(name))
            family, outcome = study.cohort.families[name], study.cohort.outcomes[name].take(rows)
            # A learner's predictions may stay too bold or too timid, however many rows it has.
            trained = 1.0 if study.methods[method].can_memorise else share
            return Scored(family, outcome, prediction, study.threshold_of(name), folds, trained)

        names = study.cohort.families
        methods = [{name: pooled(method, name) for name in names} for method in trial.methods]
        return cls(study, len(splits), rows, methods)

    def scores(self, drawn: Redrawn | None = None) -> Array:
        """Methods x columns, on the rows as they are or on a resample of them."""
        methods = self.methods
        if drawn is not None:
            methods = [drawn.of(scored, self.rows) for scored in methods]
        return np.array([self.study.scores(scored) for scored in methods])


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
