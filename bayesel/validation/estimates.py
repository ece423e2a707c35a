"""From the splits' scores to estimates, paired differences and the parts of optimism."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.fitting.cohort import Cohort
from bayesel.methods.preselected import OPTIMISTIC, Preselected
from bayesel.metrics.delong import delong_covariance
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array
from bayesel.validation import intervals
from bayesel.validation.contrasts import Contrasts
from bayesel.validation.intervals import Estimates
from bayesel.validation.optimism import Bootstrap
from bayesel.validation.pooling import Pooled
from bayesel.validation.results import KEYS
from bayesel.validation.study import TERMS, counts_patients
from bayesel.validation.trials import Trial

LIMITS = ["estimate", "lower", "upper", "interval", "splits", "undefined"]
SCORES = ["scheme", "split", *KEYS[1:], "value"]
SUMMARY = [*KEYS, *LIMITS, "note"]
PAIRS = ["scheme", "method", "baseline", *KEYS[2:], *LIMITS, "p_value", "note"]
PARTS = [*KEYS[1:], "part", *LIMITS]


@dataclass(frozen=True, eq=False)
class Analysis(Contrasts):
    """One scheme's tables."""

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.study, self.trial, self.level)

    def scores(self) -> pd.DataFrame:
        """Every fit's scores, whether or not the split is shared."""
        trial, keys, values = self.trial, [], []
        for split in trial.splits:
            for method in self.study.methods:
                if not (scores := trial.fit(split, method).scores):
                    continue
                keys.append((split.name, method))
                if trial.kind == "optimism":
                    values.append(self.bootstrap.value(split, method))
                else:
                    values.append(scores[trial.name])
        return self._frame(["split", "method"], keys, value=np.array(values))[SCORES]

    def summary_and_pairs(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        names, count = self.trial.methods, len(self.trial.methods)
        found = ESTIMATORS[self.trial.kind](self)
        notes = [self._notes(name) for name in names]
        summary = self._of_methods(found).assign(note=np.concatenate(notes))
        keys = [(names[method], names[baseline]) for method, baseline in self.pairs.T]
        pairs = self._frame(["method", "baseline"], keys, **_arrays(found, slice(count, None)))
        sides = [side for m, b in self.pairs.T for side in zip(notes[m], notes[b], strict=True)]
        pairs["note"] = np.array([_paired_note(*side) for side in sides], str)
        return summary[SUMMARY], pairs[PAIRS]

    def _notes(self, method: str) -> Array:
        """For each column, what a reader must know of the method's figure."""
        is_chosen = isinstance(self.study.methods[method], Preselected)
        if is_chosen and "external" not in self.trial.kind:
            return np.full(len(self.study.columns), OPTIMISTIC)
        if self.trial.kind == "optimism":
            return self.bootstrap.labels(method)
        return np.full(len(self.study.columns), "")

    def parts(self) -> pd.DataFrame:
        tables = [
            self._of_methods(found, bounded=part != "optimism").assign(part=part)
            for part, found in self.bootstrap.parts().items()
        ]
        table = pd.concat(tables).sort_index(kind="stable")
        applies = (table["part"] != "632_plus") | table["estimate"].notna()
        return table.loc[applies & (table["metric"] != TERMS.name), PARTS]

    def _of_methods(self, found: Estimates, bounded: bool = True) -> pd.DataFrame:
        arrays = _arrays(found, slice(len(self.trial.methods)))
        least, most = np.array([metric.limits for _, metric in self.study.columns]).T
        for limit in ("lower", "upper") if bounded else ():
            arrays[limit] = arrays[limit].clip(least, most)
        return self._frame(["method"], [(name,) for name in self.trial.methods], **arrays)

    def _frame(self, names: list[str], keys: Sequence[tuple], **arrays: Array) -> pd.DataFrame:
        """A row for each key and column."""
        columns = self.study.columns
        labels = np.array(keys, object).reshape(-1, len(names)).repeat(len(columns), axis=0)
        return pd.DataFrame(
            {
                "scheme": self.trial.name,
                **dict(zip(names, labels.T, strict=True)),
                "outcome": [outcome for outcome, _ in columns] * len(keys),
                "metric": [metric.name for _, metric in columns] * len(keys),
                **{name: values.ravel() for name, values in arrays.items()},
            }
        )


def _paired_note(own: str, baseline: str) -> str:
    if own and own == baseline:
        return f"each side is {own}"
    return "; ".join(f"one side is {note}" for note in (own, baseline) if note)


def _arrays(found: Estimates, contrasts: slice) -> dict[str, Any]:
    arrays = {part.name: getattr(found, part.name)[contrasts] for part in fields(found)}
    arrays["interval"] = np.where(np.isnan(arrays["lower"]), intervals.NONE, arrays["interval"])
    return arrays


def across_splits(trial: Trial, values: Array, level: float) -> Estimates:
    """The mean of a value that each held-out set gives, with the interval that suits the scheme."""
    if trial.kind == "sites":
        return intervals.student(values, level)
    if trial.kind != "cv":
        return intervals.spread(values, level)
    return intervals.student(values, level, trial.test_to_train)


def _held_out(analysis: Analysis) -> Estimates:
    values = analysis.over_splits(analysis.trial.name)
    found = across_splits(analysis.trial, values, analysis.level)
    return found.unless(analysis.is_terms, intervals.spread(values, analysis.level))


def _cross_validated(analysis: Analysis) -> Estimates:
    """Discrimination is the folds' mean. All else is of each repeat's pooled predictions."""
    study, trial = analysis.study, analysis.trial
    by_fold, pooled = analysis.over_splits(trial.name), Pooled(study, trial)
    spread = intervals.spread(by_fold, analysis.level)
    if not trial.shared:
        return spread
    ranks = np.array([metric.ranks for _, metric in study.columns])
    found = intervals.cross_validated(
        np.where(ranks, by_fold, analysis.contrasts(pooled.scores())),
        by_fold=by_fold,
        resampled=analysis.contrasts(pooled.resampled()),
        unlike=analysis.contrasts(pooled.unlike()),
        steps=pooled.steps(),
        test_to_train=trial.test_to_train,
        patients=int(study.cohort.groups.max()) + 1,
        level=analysis.level,
    )
    return found.unless(analysis.is_terms, spread)


def _external(analysis: Analysis) -> Estimates:
    study, trial = analysis.study, analysis.trial
    cohort, fits = study.externals[trial.name], [trial.final(name) for name in trial.methods]
    values = analysis.of_final(trial.name)
    resampled = analysis.contrasts(np.stack([fit.resampled[trial.name] for fit in fits], axis=1))
    found = intervals.percentile(values, resampled, analysis.level)
    error = np.full(values.shape, np.nan)
    for place, (name, metric) in enumerate(study.columns):
        if metric.name == "auc" and name in cohort.families:
            if cohort.families[name].kind != "binary":
                continue
            risks = [
                Risks.binary(cohort.outcomes[name], f.predictions[trial.name][name]) for f in fits
            ]
            error[:, place] = _delong_errors(risks, analysis.pairs, cohort)
    delong = intervals.normal(values, error, analysis.level, intervals.DELONG)
    return found.unless(~np.isnan(error), delong).unless(analysis.is_terms, intervals.point(values))


def _delong_errors(risks: list[Risks], pairs: Array, cohort: Cohort) -> Array:
    covariance = delong_covariance(risks, None if counts_patients(cohort) else cohort.groups)
    own = np.diag(covariance)
    paired = own[pairs[0]] + own[pairs[1]] - 2 * covariance[pairs[0], pairs[1]]
    return np.sqrt(np.maximum(np.concatenate([own, paired]), 0))


ESTIMATORS: dict[str, Callable[[Analysis], Estimates]] = {
    "cv": _cross_validated,
    "cv_external": _held_out,
    "sites": _held_out,
    "optimism": lambda analysis: analysis.bootstrap.estimates(),
    "external": _external,
}
