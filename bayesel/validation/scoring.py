"""Scoring one fitted method on whichever rows a scheme asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.errors import FitError
from bayesel.families import Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.fitting.model import CELLS_AT_ONCE
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing
from bayesel.metrics import Scored, metrics_for
from bayesel.runtime import Array, derive_seed
from bayesel.validation.records import FitRecord, Split
from bayesel.validation.study import Study

COUNTS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Scorer:
    """The method of this `name` as it was fitted in `split`, and the `record` to fill in."""

    study: Study
    split: Split
    method: Method
    record: FitRecord
    name: str

    def model_of(self, outcome: str) -> Any:
        return self.method.models_[self.study.further.get(outcome, outcome)]

    def _own(self, model: Any, table: pd.DataFrame, outcome: Outcome) -> Outcome:
        """An existing model may have another exposure or other strata than the study's family."""
        if not isinstance(self.method, Existing) or self.method.is_update:
            return outcome
        return replace(outcome, offset=model.family.with_inputs(table).offset_of(table))

    def predict(self, cohort: Cohort) -> dict[str, Scored]:
        scored, table = {}, self.study.table_of(self.name, cohort.table)
        subgroups = self.study.subgroup_codes(cohort) if self.study.divisions else None
        for name, outcome in cohort.outcomes.items():
            model, time = self.model_of(name), self.study.horizons.get(name)
            prediction = model.assess(table, self._own(model, table, outcome), time)
            if not np.isfinite(prediction.mean).all():
                raise FitError(f"Some predictions of {name!r} are not finite numbers.")
            family, threshold = cohort.families[name], self.study.threshold_of(name)
            scored[name] = Scored(family, outcome, prediction, threshold, subgroups=subgroups)
        return scored

    def scores(self, scored: Mapping[str, Scored]) -> Array:
        terms = {name: len(self.model_of(name).encoder.names) for name in scored}
        return self.study.scores(scored, terms)

    def keep_predictions(self, scheme: str, scored: Mapping[str, Scored]) -> None:
        self.record.predictions[scheme] = {n: one.prediction.mean for n, one in scored.items()}

    def test(self, scheme: str, cohort: Cohort, shuffles: int = 1) -> dict[str, Scored]:
        """Record all that is wanted of rows that the method has not seen."""
        scored = self.predict(cohort)
        self.record.scores[scheme] = self.scores(scored)
        self.keep_predictions(scheme, scored)
        self.record.held[scheme] = {
            column: cohort.rows[wild]
            for one in scored.values()
            for column, wild in one.prediction.held.items()
        }
        self.shuffle(scheme, cohort.table, scored, shuffles)
        return scored

    def resample(
        self, scheme: str, cohort: Cohort, scored: Mapping[str, Scored], resamples: int, seed: int
    ) -> None:
        """Record the scores in bootstrap samples of the cohort's patients."""
        scores, at_once = [], max(1, COUNTS_AT_ONCE // len(cohort))
        for start in range(0, resamples, at_once):
            drawn = resampled_patients(cohort, min(at_once, resamples - start), seed + start)
            scores += [self.scores(reweighted(scored, counts, cohort)) for counts in drawn]
        self.record.resampled[scheme] = np.array(scores)

    def shuffle(
        self, scheme: str, table: pd.DataFrame, scored: Mapping[str, Scored], shuffles: int = 1
    ) -> None:
        """Record permutation importance, if the study and the split want it."""
        if self.study.options.importance and self.split.shuffled:
            own = self.study.table_of(self.name, table)
            self.record.importance[scheme] = {
                n: self._importance(n, own, scored[n], shuffles) for n in self.study.outcomes
            }

    def _importance(
        self, outcome: str, table: pd.DataFrame, scored: Scored, shuffles: int
    ) -> dict[str, Array]:
        """The loss in the headline metric for each of the model's terms and each shuffle.

        All the columns that a term reads move together. The outcome keeps its offset.
        """
        model, metric = self.method.models_[outcome], metrics_for(scored.family)[0]
        terms, rows = model.encoder.sources_of, np.arange(len(table))
        random = np.random.default_rng(derive_seed(self.study.seed, self.split.name, "importance"))
        weights = scored.outcome.weights
        if np.ptp(weights):
            donors = random.choice(rows, (shuffles, len(rows)), p=weights / weights.sum())
        else:
            donors = np.array([random.permutation(rows) for _ in range(shuffles)])
        moves = [(sources, donor) for sources in terms.values() for donor in donors]
        # Predicting many shuffled copies at once spares a forest or a posterior its overhead.
        at_once = max(1, CELLS_AT_ONCE // (len(rows) * max(1, len(model.encoder.columns))))
        values, own = [], self._own(model, table, scored.outcome)
        for start in range(0, len(moves), at_once):
            batch = moves[start : start + at_once]
            copies = {
                c: table[c].array.take(np.hstack([d if c in moved else rows for moved, d in batch]))
                for c in model.encoder.sources
            }
            tiled = own.take(np.tile(rows, len(batch)))
            stacked = model.assess(pd.DataFrame(copies), tiled, scored.prediction.time)
            for copy in range(len(batch)):
                prediction = stacked.take(rows + copy * len(rows))
                values.append(metric.of(replace(scored, prediction=prediction)))
        change = np.reshape(values, (len(terms), shuffles)) - metric.of(scored)
        loss = change if metric.best == "low" else -change
        return dict(zip(terms, loss, strict=True))


def counts_patients(cohort: Cohort) -> bool:
    """Whether each row stands for as many independent patients as its weight says."""
    return not cohort.is_grouped and not any(one.sampled for one in cohort.outcomes.values())


def resampled_patients(cohort: Cohort, resamples: int, seed: int) -> Array:
    """Resamples x rows: how often each row, or each of the patients that it counts, is drawn."""
    if not counts_patients(cohort):
        return bootstrap_counts(cohort, resamples, seed)
    weights = next(iter(cohort.outcomes.values())).weights
    random = np.random.default_rng(seed)
    return random.multinomial(int(weights.sum()), weights / weights.sum(), resamples)


def reweighted(scored: Mapping[str, Scored], counts: Array, cohort: Cohort) -> dict[str, Scored]:
    """The same predictions in a resample of the cohort. A row keeps its sampling weight."""
    by_patient, drawn = counts_patients(cohort), {}
    for name, one in scored.items():
        weights = counts.astype(float) if by_patient else counts * one.outcome.weights
        outcome = replace(one.outcome, weights=weights)
        drawn[name] = replace(one, outcome=outcome).take(np.flatnonzero(counts))
    return drawn
