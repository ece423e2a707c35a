"""The bootstrap's figures: Harrell's correction, and .632+ for a method that can memorise."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.errors import DataError, require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.metrics.scored import Scored, category_names
from bayesel.runtime import Array, derive_seed
from bayesel.validation import estimates, intervals
from bayesel.validation.displays import Tables
from bayesel.validation.intervals import OUT_OF_BAG, PLUS_632, Estimates
from bayesel.validation.records import FINAL, SchemeRecords, Split
from bayesel.validation.schemes.base import SHUFFLED_SPLITS, Scheme
from bayesel.validation.scoring import Scorer

NO_INFORMATION_SHUFFLES = 50
# By then the out-of-bag curves have settled.
RESAMPLES_IN_CURVES = 100
MOST_BINS, LEAST_ROWS_IN_A_BIN = 10, 10


@dataclass(frozen=True)
class Optimism(Scheme):
    """Harrell's bootstrap correction for optimism. A patient's rows are drawn together.

    A resample holds 63% of the original rows, so a model that has learnt them by heart does well
    on the original too, and Harrell's correction is far too small. Such a method's figure is
    .632+, or the out-of-bag one for a metric that has no value by chance. `Results.optimism` has
    every step, and `Results.instability` shows how far the resamples' predictions differ.

    Parameters
    ----------
    resamples : int, default=200
        How many bootstrap samples each method is fitted to.

    References
    ----------
    Harrell, F. E., Lee, K. L. and Mark, D. B. (1996). Multivariable prognostic models. Statistics
    in Medicine 15, 361-387.

    Efron, B. and Tibshirani, R. (1997). Improvements on cross-validation: the .632+ bootstrap
    method. Journal of the American Statistical Association 92, 548-560.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> results = bs.compare("full", X, y, bs.Optimism(20), random_state=1)
    >>> rmse = results.optimism.query("metric == 'rmse'").set_index("part")["estimate"]
    >>> bool(rmse["corrected"] > rmse["apparent"])
    True
    """

    resamples: int = 200

    kind = "optimism"
    title = "Bootstrap"
    corrected = True

    def __post_init__(self) -> None:
        require_count(self.resamples, "resamples", least=2)

    def describe(self) -> str:
        return f"Bootstrap correction for optimism, {self.resamples} resamples"

    def splits(self, X: object, cohort: Cohort, seed: int) -> list[Split]:
        if not cohort.groups.any():
            raise DataError("All rows are in one group, so there is nothing to resample.")
        rows = np.arange(len(cohort), dtype=np.int32)
        drawn = bootstrap_counts(cohort, self.resamples, derive_seed(seed, "optimism"))
        return [
            Split(self.kind, f"boot-{b}", rows.repeat(n), rows[n == 0], b <= SHUFFLED_SPLITS)
            for b, n in enumerate(drawn, 1)
        ]

    def score(self, name: str, scorer: Scorer) -> None:
        cohort, split, scores = scorer.study.cohort, scorer.split, scorer.record.scores
        scored = scorer.predict(cohort)
        scorer.keep_predictions(name, scored)
        scores["developed"] = scorer.scores({n: one.take(split.train) for n, one in scored.items()})
        scores["validated"] = scorer.scores(scored)
        scores["out_of_bag"] = np.full(len(scorer.study.columns), np.nan)
        if split.test.size:
            out_of_bag = {outcome: one.take(split.test) for outcome, one in scored.items()}
            scores["out_of_bag"] = scorer.scores(out_of_bag)
            if split.shuffled:
                scorer.shuffle(name, cohort.table.iloc[split.test], out_of_bag)

    def score_final(self, name: str, scorer: Scorer) -> None:
        scored = scorer.predict(scorer.study.cohort)
        scorer.keep_predictions(name, scored)
        scorer.record.scores["apparent"] = scorer.scores(scored)
        scorer.record.scores["chance"] = _by_chance(scorer, scored)

    def tables(self, records: SchemeRecords) -> Tables:
        yield from super().tables(records)
        pieces = [
            estimates.of_methods(records, found, bounded=part != "optimism").assign(part=part)
            for part, found in _parts(records).items()
        ]
        table = pd.concat(pieces).sort_index(kind="stable")
        applies = (table["part"] != "632_plus") | table["estimate"].notna()
        yield "optimism", table[applies & (table["metric"] != "terms")]

    def _values(self, records: SchemeRecords) -> dict[tuple[str, str], Array]:
        study, values = records.study, {}
        blends = dict(zip(records.methods, np.stack(_blend(records), axis=1), strict=True))
        is_terms = study.is_metric("terms")
        for (split, method), scores in records.fitted.items():
            if study.methods[method].can_memorise:
                (offset, weight), held = blends.get(method, (np.nan, np.nan)), scores["out_of_bag"]
                value = np.where(np.isnan(offset), held, offset + weight * held)
            else:
                apparent = records.done[FINAL][method].scores.get("apparent", np.nan)
                value = apparent - (scores["developed"] - scores["validated"])
            values[split, method] = np.where(is_terms, scores["developed"], value)
        return values

    def _estimate(self, records: SchemeRecords, values: Array) -> Estimates:
        memorises = _memorises(records)
        involved = np.vstack([memorises, memorises[records.pairs].any(axis=0)])
        return _corrected(records).unless(involved, self._mean(records, values))

    def _mean(self, records: SchemeRecords, values: Array) -> Estimates:
        return intervals.spread(values, records.study.options.level)

    def _notes(self, records: SchemeRecords) -> Array:
        labels = np.where(np.isnan(_blend(records)[0]), OUT_OF_BAG, PLUS_632)
        return np.where(_memorises(records) & ~records.study.is_metric("terms"), labels, "")

    def _held_out(self, records: SchemeRecords, means: list[Array]) -> list[tuple[Array, Array]]:
        held_out = super()._held_out(records, means)[:RESAMPLES_IN_CURVES]
        return [(rows, mean[rows]) for rows, mean in held_out]

    def _displays(self, records: SchemeRecords, method: str, outcome: str) -> Tables:
        yield from super()._displays(records, method, outcome)
        if records.done[FINAL][method].failure is None:
            yield from _instability(records, method, outcome)


def _by_chance(scorer: Scorer, scored: dict[str, Scored]) -> Array:
    """The scores when each row is given another's prediction, which .632+ needs."""
    random = np.random.default_rng(derive_seed(scorer.study.seed, "no information"))
    weights, shuffled = next(iter(scored.values())).outcome.weights, []
    for _ in range(NO_INFORMATION_SHUFFLES):
        rows = random.permutation(len(weights))
        if np.ptp(weights):
            rows = random.choice(len(weights), len(weights), p=weights / weights.sum())
        # A prediction's density is of its own row's outcome, and does not carry over.
        given = {
            name: replace(one, prediction=replace(one.prediction.take(rows), log_density=None))
            for name, one in scored.items()
        }
        shuffled.append(scorer.scores(given))
    constant = np.array([metric.chance for _, metric in scorer.study.columns], float)
    return np.where(np.isnan(constant), np.mean(shuffled, 0), constant)


def _memorises(records: SchemeRecords) -> Array:
    """Methods x 1."""
    return np.array([[records.study.methods[method].can_memorise] for method in records.methods])


def _blend(records: SchemeRecords) -> tuple[Array, Array]:
    """Methods x columns: the offset and weight of .632+, NaN for a metric with an ideal value."""
    best = [metric.best for _, metric in records.study.columns]
    chance = records.final_scores("chance")
    chance[:, [one not in ("high", "low") for one in best]] = np.nan
    apparent, out_of_bag = records.final_scores("apparent"), records.scores("out_of_bag")
    return intervals.blend_632(apparent, out_of_bag, chance, np.array([b == "high" for b in best]))


def _corrected(records: SchemeRecords) -> Estimates:
    """Harrell's corrected figure, with the developed figures' interval moved to centre on it.

    A fit forces some developed figures, such as a calibration slope of 1 or a forest's AUC of 1,
    and that interval would have no width. Wherever the validated figure varies more than the
    developed one, the limits are therefore those of apparent - optimism. A fit forces a
    subgroup's figures in part, so there the limits are those of whichever varies more.
    """
    apparent = records.contrasts(records.final_scores("apparent"))
    developed = records.contrasts(records.scores("developed"))
    validated = records.contrasts(records.scores("validated"))
    study, each = records.study, apparent - (developed - validated)
    known = np.where(np.isnan(each), np.nan, developed)
    moved = known - intervals.mean(known) + intervals.mean(each)
    rival = np.where(study.in_subgroup, intervals.variance(each), intervals.variance(validated))
    is_forced = rival > intervals.variance(developed)
    sizes = np.where(study.in_subgroup, study.scarcer_classes(study.cohort), np.inf)
    chosen = np.where(is_forced, each, moved)
    lower, upper = intervals.expanded_quantiles(chosen, study.options.level, sizes)
    shifted, subtracted = (
        Estimates.of(each, lower, upper, kind) for kind in (intervals.SHIFTED, intervals.SUBTRACTED)
    )
    return shifted.unless(is_forced, subtracted)


def _parts(records: SchemeRecords) -> dict[str, Estimates]:
    """The steps from the apparent figure to the corrected one, and the rivals of that."""
    developed, validated, out_of_bag = map(records.scores, ("developed", "validated", "out_of_bag"))
    (offset, weight), level = _blend(records), records.study.options.level
    return {
        "apparent": intervals.spread(records.final_scores("apparent")[None], level),
        "developed": intervals.spread(developed, level),
        "validated": intervals.spread(validated, level),
        "optimism": intervals.spread(developed - validated, level),
        "corrected": _corrected(records),
        "out_of_bag": intervals.spread(out_of_bag, level),
        "632_plus": intervals.spread(offset + weight * out_of_bag, level),
    }


def _instability(records: SchemeRecords, method: str, name: str) -> Tables:
    """Riley and Collins's comparison of the bootstrap models' predictions with the final one's."""
    study, level = records.study, records.study.options.level
    family, outcome = study.cohort.families[name], study.cohort.outcomes[name]
    final = records.done[FINAL][method].predictions[records.name][name].reshape(len(outcome), -1)
    redone = np.reshape(records.predictions(method, name), (-1, *final.shape))
    for index, category in enumerate(category_names(family)):
        own, others = final[:, index], redone[..., index]
        lower, upper = np.quantile(others, [(1 - level) / 2, (1 + level) / 2], axis=0)
        threshold = study.threshold_of(name, category)
        crossed = ((others >= threshold) != (own >= threshold)).mean(axis=0)
        per_row = {
            "predicted": own,
            "lower": lower,
            "upper": upper,
            "mape": np.abs(others - own).mean(axis=0),
            "reclassified": np.full(len(own), np.nan) if family.predicts_mean else crossed,
        }
        count = np.clip(len(own) // LEAST_ROWS_IN_A_BIN, 1, MOST_BINS)
        bins = dict(enumerate(np.array_split(own.argsort(kind="stable"), count), 1))
        weights = outcome.weights * outcome.trials
        summaries = [
            {"category": category, "bin": str(label), "rows": len(rows)}
            | {part: np.average(v[rows], weights=weights[rows]) for part, v in per_row.items()}
            for label, rows in [*bins.items(), ("all", np.arange(len(own)))]
        ]
        yield "instability", pd.DataFrame(summaries)
