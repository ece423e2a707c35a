"""Repeated cross-validation, scored on each repeat's pooled predictions."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from bayesel.errors import require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import repeated_folds, require_folds
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored
from bayesel.runtime import Array, derive_seed
from bayesel.validation import intervals
from bayesel.validation.intervals import Estimates
from bayesel.validation.records import FitRecord, SchemeRecords, Split
from bayesel.validation.schemes.base import SHUFFLED_SPLITS, Scheme
from bayesel.validation.scoring import Scorer, resampled_patients, reweighted
from bayesel.validation.study import Study

# A large cohort gets fewer resamples, and the interval's t allows for that.
MOST_RESAMPLES, LEAST_RESAMPLES, ROWS_RESAMPLED = 100, 25, 250_000
# A count of none in n leaves room for 3 / n, which is two errors of this many steps.
STEPS_IN_DOUBT = 1.5


@dataclass(frozen=True)
class RepeatedCV(Scheme):
    """Stratified, repeated cross-validation. A patient's rows stay in one fold.

    Discrimination is the mean over the folds. All else is scored on each repeat's pooled
    predictions. The intervals allow for the sampling of patients and for the models' training.

    Parameters
    ----------
    folds : int, default=5
        Into how many parts the rows are split.
    repeats : int, default=5
        How often they are split afresh.

    References
    ----------
    Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. Machine Learning
    52, 239-281.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.RepeatedCV(folds=10, repeats=3).describe()
    'Stratified 10-fold cross-validation, repeated 3 times'
    """

    folds: int = 5
    repeats: int = 5

    kind = "cv"
    title = "Cross-validation"

    def __post_init__(self) -> None:
        require_count(self.folds, "folds", least=2)
        require_count(self.repeats, "repeats")

    def describe(self) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"Stratified {self.folds}-fold cross-validation{repeated}"

    def splits(self, X: object, cohort: Cohort, seed: int) -> list[Split]:
        require_folds(cohort, self.folds)
        seeds = [derive_seed(seed, "cv", repeat + 1) for repeat in range(self.repeats)]
        splits = []
        for repeat, fold, train, test in repeated_folds(cohort, self.folds, seeds):
            name, shuffled = f"cv-{repeat + 1}-{fold + 1}", repeat * self.folds < SHUFFLED_SPLITS
            splits.append(Split(self.kind, name, train, test, shuffled, repeat))
        return splits

    def score(self, name: str, scorer: Scorer) -> None:
        for outcome, one in scorer.test(name, scorer.study.cohort.take(scorer.split.test)).items():
            scorer.record.indices[outcome] = one.prediction.index
            if one.prediction.log_density is not None:
                scorer.record.densities[outcome] = one.prediction.log_density
        self.score_final(name, scorer)

    def score_final(self, name: str, scorer: Scorer) -> None:
        # Scores on all the rows show how the final model differs from the folds' models. Those of
        # a model that memorises would show only which rows it has seen.
        if scorer.method.can_memorise:
            scorer.record.scores["whole"] = np.zeros(len(scorer.study.columns))
        else:
            scorer.record.scores["whole"] = scorer.scores(scorer.predict(scorer.study.cohort))

    def _mean(self, records: SchemeRecords, values: Array) -> Estimates:
        return intervals.student(values, records.study.options.level, _test_to_train(records))

    def _estimate(self, records: SchemeRecords, values: Array) -> Estimates:
        level = records.study.options.level
        if not records.shared:
            return intervals.spread(values, level)
        by_repeat = groupby(records.shared, lambda split: split.repeat)
        repeats = [Repeat(records, [*splits]) for _, splits in by_repeat]
        pooled = np.repeat([r.scores() for r in repeats], [len(r.splits) for r in repeats], axis=0)
        ranks = [metric.ranks for _, metric in records.study.columns]
        estimates = np.where(ranks, values, records.contrasts(pooled))
        resampled = _resampled(records.study, repeats)
        error, freedom = _error(records, repeats, values, records.contrasts(resampled))
        found = intervals.from_error(estimates, error, freedom, level, intervals.PATIENTS)
        own = slice(len(records.methods))
        lower = intervals.less_noise(found.lower[own], found.estimate[own], resampled[:, 0])
        found.lower[own] = np.where(records.study.is_distance, lower, found.lower[own])
        return found


class Repeat:
    """The held-out `rows` of a repeat's folds, and each method's predictions of them."""

    def __init__(self, records: SchemeRecords, splits: list[Split]) -> None:
        self.study, self.splits = records.study, splits
        self.rows = np.concatenate([split.test for split in splits])
        self.factors = _slope_factors(records, splits)
        self.methods = [
            {name: self._pooled(records.of(m, splits), name) for name in self.study.cohort.families}
            for m in records.methods
        ]

    def _pooled(self, fits: list[FitRecord], name: str) -> Scored:
        study, sizes = self.study, [len(split.test) for split in self.splits]
        mean = np.concatenate([fit.predictions[RepeatedCV.kind][name] for fit in fits])
        index = np.concatenate([fit.indices[name] for fit in fits])
        densities = [fit.densities[name] for fit in fits if name in fit.densities]
        density = np.concatenate(densities) if densities else None
        prediction = Prediction(mean, index, density, study.horizons.get(name))
        family, outcome = study.cohort.families[name], study.cohort.outcomes[name].take(self.rows)
        folds = np.repeat(np.arange(len(sizes)), sizes)
        subgroups = study.subgroup_codes(study.cohort)[self.rows] if study.divisions else None
        return Scored(family, outcome, prediction, study.threshold_of(name), folds, subgroups)

    def scores(self, counts: Array | None = None) -> Array:
        """Methods x columns, on the rows as they are or in a resample of the cohort."""
        methods = self.methods
        if counts is not None:
            methods = [reweighted(one, counts[self.rows], self.study.cohort) for one in methods]
        scores = np.array([self.study.scores(scored) for scored in methods]) * self.factors
        return np.array([self.study.with_averages(row) for row in scores])


def _test_to_train(records: SchemeRecords) -> float:
    """Held-out rows for each training row."""
    return sum(len(s.test) for s in records.splits) / sum(len(s.train) for s in records.splits)


def _slope_factors(records: SchemeRecords, splits: list[Split]) -> Array:
    """Methods x columns: the final model's slope over the folds' models', on the whole cohort.

    With fewer rows, the folds' models overfit more or are shrunk more. This is Burman's correction
    of cross-validation, as a ratio. In a pooled slope each model counts by its predictor's
    variance, which goes as 1 / slope^2. The other metrics have a factor of 1.
    """
    final, folds = records.final_scores("whole"), records.scores("whole", splits)
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = final * np.nansum(1 / folds**2, axis=0) / np.nansum(1 / folds, axis=0)
    applies = records.study.is_metric("calibration_slope") & np.isfinite(factors) & (factors > 0)
    return np.where(applies, factors, 1)


def _error(
    records: SchemeRecords, repeats: list[Repeat], by_fold: Array, resampled: Array
) -> tuple[Array, int]:
    """The standard error, from the patients and from the models' training, and its freedom.

    The held-out predictions are scored on bootstrap samples of the patients. That takes the models
    as fixed, yet each patient trained the others' models, which adds at most as much variance
    again, as for a degenerate U-statistic. Two repeats differ by a part `test_to_train` of this
    training noise, which gives its size. It is taken as no less than Nadeau and Bengio's allowance.

    A metric with a step counts rows on either side of a cut. A model can move a whole fold across
    that, which only the scores `by_fold` show, and a count of none has no variance to resample.

    The final model may also be unlike the folds' models, as when its penalty is lighter or it
    keeps no term. Their difference in score on the whole cohort counts as an error, except for the
    slopes, which have been carried to the final model already.
    """
    study, test_to_train = records.study, _test_to_train(records)
    training = fixed = intervals.variance(resampled.reshape(-1, *resampled.shape[2:]))
    if len(repeats) > 1:
        between = intervals.mean((resampled[:, 0] - resampled[:, 1]) ** 2) / 2
        training = np.fmin(fixed, np.fmax(between / test_to_train, fixed * test_to_train))

    own = np.array([study.with_averages(study.of_metrics("step", m)) for m in repeats[0].methods])
    steps = np.vstack([own, np.fmax(*own[records.pairs])])
    counted = np.fmax(fixed, intervals.variance_of_mean(by_fold, test_to_train))
    total = np.where(np.isnan(steps), fixed + training, counted + (STEPS_IN_DOUBT * steps) ** 2)

    gaps = records.final_scores("whole") - intervals.mean(records.scores("whole"))
    unlike = np.where(study.is_metric("calibration_slope") | np.isnan(gaps), 0, gaps)
    patients = int(study.cohort.groups.max()) + 1
    return np.sqrt(total + records.contrasts(unlike) ** 2), min(patients, len(resampled)) - 1


def _resampled(study: Study, repeats: list[Repeat]) -> Array:
    """Resamples x 2 x methods x columns: each resample in two repeats, if there are two."""
    count = int(np.clip(ROWS_RESAMPLED // len(study.cohort), LEAST_RESAMPLES, MOST_RESAMPLES))
    drawn = resampled_patients(study.cohort, count, derive_seed(study.seed, "pooled"))
    scores = []
    for b, counts in enumerate(drawn):
        sides = [repeats[(b + side) % len(repeats)] for side in range(min(2, len(repeats)))]
        scores.append([repeat.scores(counts) for repeat in sides])
    return np.array(scores)
