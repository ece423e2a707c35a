"""From the splits' scores to estimates, paired differences and the parts of optimism."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from bayesel.fitting.cohort import Cohort
from bayesel.methods.preselected import OPTIMISTIC, Preselected
from bayesel.metrics.delong import delong_covariance
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array
from bayesel.validation import intervals
from bayesel.validation.intervals import Estimates
from bayesel.validation.results import KEYS
from bayesel.validation.study import TERMS, Study, counts_patients
from bayesel.validation.trials import Trial

LIMITS = ["estimate", "lower", "upper", "interval", "splits", "undefined"]
SCORES = ["scheme", "split", *KEYS[1:], "value"]
SUMMARY = [*KEYS, *LIMITS, "note"]
PAIRS = ["scheme", "method", "baseline", *KEYS[2:], *LIMITS, "p_value", "note"]
PARTS = [*KEYS[1:], "part", *LIMITS]


@dataclass(frozen=True, eq=False)
class Analysis:
    """Arrays here are contrasts x columns: first each method, then each method less another."""

    study: Study
    trial: Trial
    level: float

    @cached_property
    def pairs(self) -> Array:
        """2 x pairs, as positions among the methods."""
        return np.array([*permutations(range(len(self.trial.methods)), 2)], int).reshape(-1, 2).T

    def contrasts(self, values: Array) -> Array:
        method, baseline = self.pairs
        return np.concatenate([values, values[..., method, :] - values[..., baseline, :]], axis=-2)

    def over_splits(self, rows: str) -> Array:
        return self.contrasts(self.trial.stacked(rows, len(self.study.columns)))

    def of_final(self, rows: str) -> Array:
        methods = self.trial.methods
        return self.contrasts(np.array([self._final_scores(method, rows) for method in methods]))

    def _final_scores(self, method: str, rows: str) -> Array:
        return self.trial.final(method).scores.get(rows, np.full(len(self.study.columns), np.nan))

    @cached_property
    def is_terms(self) -> Array:
        return np.array([metric.name == TERMS.name for _, metric in self.study.columns])

    def scores(self) -> pd.DataFrame:
        """Every fit's scores, whether or not the split is shared."""
        trial, keys, values = self.trial, [], []
        for split in trial.splits:
            for method in self.study.methods:
                if not (scores := trial.fit(split, method).scores):
                    continue
                keys.append((split.name, method))
                if trial.kind == "optimism":
                    optimism = scores["developed"] - scores["validated"]
                    corrected = self._final_scores(method, "apparent") - optimism
                    values.append(np.where(self.is_terms, scores["developed"], corrected))
                else:
                    values.append(scores[trial.name])
        return self._frame(["split", "method"], keys, value=np.array(values))[SCORES]

    def summary_and_pairs(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        names, count = self.trial.methods, len(self.trial.methods)
        found = ESTIMATORS[self.trial.kind](self)
        keys = [(names[method], names[baseline]) for method, baseline in self.pairs.T]
        pairs = self._frame(["method", "baseline"], keys, **_arrays(found, slice(count, None)))
        summary = self._of_methods(found)
        chosen = [name for name in names if isinstance(self.study.methods[name], Preselected)]
        chosen = [] if "external" in self.trial.kind else chosen
        summary["note"] = np.where(summary["method"].isin(chosen), OPTIMISTIC, "")
        involved = pairs[["method", "baseline"]].isin(chosen).any(axis=1)
        pairs["note"] = np.where(involved, f"one side is {OPTIMISTIC}", "")
        return summary[SUMMARY], pairs[PAIRS]

    def parts(self) -> pd.DataFrame:
        """The steps from the apparent figure to the corrected one, and the rivals of that."""
        apparent, level = self.of_final("apparent"), self.level
        developed, validated, out_of_bag = map(
            self.over_splits, ("developed", "validated", "out_of_bag")
        )
        best = [metric.best for _, metric in self.study.columns]
        chance = self.of_final("no_information")
        chance[:, [not isinstance(one, str) for one in best]] = np.nan
        higher = np.array([one == "high" for one in best])
        parts = {
            "apparent": intervals.point(apparent),
            "developed": intervals.spread(developed, level),
            "validated": intervals.spread(validated, level),
            "optimism": intervals.spread(developed - validated, level),
            "corrected": intervals.corrected(apparent, developed, validated, level),
            "out_of_bag": intervals.spread(out_of_bag, level),
            "632_plus": intervals.plus_632(apparent, out_of_bag, chance, higher, level),
        }
        tables = [
            self._of_methods(found, bounded=part != "optimism").assign(part=part)
            for part, found in parts.items()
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
    tested, trained = (sum(len(getattr(s, p)) for s in trial.splits) for p in ("test", "train"))
    return intervals.student(values, level, tested / trained)


def _held_out(analysis: Analysis) -> Estimates:
    values = analysis.over_splits(analysis.trial.name)
    found = across_splits(analysis.trial, values, analysis.level)
    return found.unless(analysis.is_terms, intervals.spread(values, analysis.level))


def _optimism(analysis: Analysis) -> Estimates:
    developed, validated = analysis.over_splits("developed"), analysis.over_splits("validated")
    found = intervals.corrected(analysis.of_final("apparent"), developed, validated, analysis.level)
    return found.unless(analysis.is_terms, intervals.spread(developed, analysis.level))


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
    "cv": _held_out,
    "cv_external": _held_out,
    "sites": _held_out,
    "optimism": _optimism,
    "external": _external,
}
