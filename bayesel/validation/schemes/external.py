"""Another cohort, on which the final models and the folds' models are scored."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.conforming import select_columns
from bayesel.data.frames import as_pandas, as_table
from bayesel.data.new_rows import read_like
from bayesel.data.notation import Notation
from bayesel.errors import DataError, require_count
from bayesel.fitting.cohort import Cohort, read_cohort
from bayesel.metrics.delong import delong_covariance
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array, derive_seed
from bayesel.validation import intervals
from bayesel.validation.intervals import Estimates
from bayesel.validation.records import FINAL, SchemeRecords
from bayesel.validation.schemes.base import Scheme
from bayesel.validation.schemes.cross_validation import RepeatedCV
from bayesel.validation.scoring import Scorer, counts_patients

SHUFFLES = 10
# Of a subgroup's events. With 13, DeLong's 95% interval held the truth in 87% of cohorts.
FEWEST_FOR_DELONG = 25


@dataclass(frozen=True, eq=False)
class External(Scheme):
    """External validation: the final models are scored on another cohort.

    A binary outcome's AUC has DeLong's interval, and other figures a bootstrap percentile one.
    Together with `RepeatedCV`, each fold's model is scored on the cohort too, as `cv_external`.

    Parameters
    ----------
    X : DataFrame or array-like
        The cohort's predictors, with the columns that the methods read.
    y : Series, DataFrame or array-like
        Its outcomes.
    name : str, default=None
        Tells several external cohorts apart.
    groups : str or array-like, default=None
        As in `compare`. Like `sample_weight` and `counts`, it defaults to the column that
        `compare` names, if this X has that too.
    sample_weight : str or array-like, default=None
        As in `compare`.
    resamples : int, default=500
        Bootstrap samples of this cohort, for the intervals.
    counts : str or array-like, default=None
        As in `compare`.

    References
    ----------
    DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas under two
    or more correlated receiver operating characteristic curves. Biometrics 44, 837-845.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> later = bs.External(X[300:], y[300:], resamples=100)
    >>> bs.compare("full", X[:300], y[:300], later, random_state=1).cohorts["rows"].tolist()
    [300, 142]
    """

    X: object = field(repr=False)
    y: object = field(repr=False)
    name: str | None = None
    groups: object = field(default=None, repr=False)
    sample_weight: object = field(default=None, repr=False)
    resamples: int = 500
    counts: object = field(default=None, repr=False)

    kind = "external"
    title = "External cohort"
    internal = False
    borrows = FINAL

    def __post_init__(self) -> None:
        require_count(self.resamples, "resamples", least=2)

    def describe(self) -> str:
        return "The final model on an external cohort" + (f" ({self.name})" if self.name else "")

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "resamples": int(self.resamples)}

    def name_among(self, schemes: Sequence[object]) -> str:
        cohorts = [scheme for scheme in schemes if isinstance(scheme, External)]
        label = self.name or cohorts.index(self) + 1
        return f"{self.kind}[{label}]" if len(cohorts) > 1 else self.kind

    def own_table(self) -> pd.DataFrame | None:
        return as_table(self.X)

    def read(self, cohort: Cohort, columns: list[str], per_row: Mapping[str, Any]) -> Cohort:
        table, y, families = as_table(self.X), as_pandas(self.y), cohort.families
        needed = {name for family in families.values() for name in family.outcome_columns}
        if len(needed) == 1 and np.ndim(y) == 1:  # type: ignore[arg-type]
            named = pd.Series(y).rename(*needed)
            is_positional = not isinstance(y, pd.Series) and len(named) == len(table)
            y = named.set_axis(table.index) if is_positional else named
        own = {option: getattr(self, option) for option in per_row}
        weighted = self.sample_weight is not None or self.counts is not None
        for option, value in per_row.items():
            is_settled = self.groups is not None if option == "groups" else weighted
            if not is_settled and isinstance(value, str) and value in table.columns:
                own[option] = value
        inputs = [*columns, *(c for family in families.values() for c in family.input_columns)]
        table = read_like(table, {n: one for n, one in cohort.notations.items() if n in inputs})
        table = table.assign(**select_columns(table, columns))
        for name, family in families.items():
            if family.time_column and name in cohort.time_units:
                times = filter(None, [family.time_column, family.entry_column])
                y = read_like(y, dict.fromkeys(times, Notation(unit=cohort.time_units[name])))
        like, grouping = cohort.table[columns], cohort.grouping
        external = read_cohort(table, y, families, grouping=grouping, like=like, **own)
        for name, family in external.families.items():
            counts = family.class_counts(external.outcomes[name])
            if not family.predicts_categories and not all(counts.values()):
                found = " and ".join(f"{count} {kind}" for kind, count in counts.items())
                raise DataError(f"The outcome {name!r} has {found}: nothing can be scored.")
        return external

    def parts(self, name: str, names: Collection[str]) -> dict[str, Scheme]:
        # The workers get the cohort as it was read, and not the user's whole table.
        final = External(None, None, self.name, resamples=self.resamples)
        if RepeatedCV.kind not in names:
            return {name: final}
        return {f"cv_{name}": FoldsOnExternal(name, final), name: final}

    def score(self, name: str, scorer: Scorer) -> None:
        cohort, seed = scorer.study.externals[name], derive_seed(scorer.study.seed, "external")
        scored = scorer.test(name, cohort, SHUFFLES)
        scorer.resample(name, cohort, scored, self.resamples, seed)
        steps = scorer.study.of_metrics("step", scored)
        scorer.record.scores[f"steps of {name}"] = scorer.study.with_averages(steps)

    def _estimate(self, records: SchemeRecords, values: Array) -> Estimates:
        by_method = [records.done[FINAL][m].resampled[records.name] for m in records.methods]
        resampled = records.contrasts(np.stack(by_method, axis=1))
        study, error = records.study, _delong_errors(records)
        level, methods = study.options.level, slice(len(records.methods))
        is_distance = (np.arange(values.shape[1])[:, None] < methods.stop) & study.is_distance
        centres, limits = intervals.mean(values), np.empty((2, *values.shape[1:]))
        sizes = study.scarcer_classes(study.externals[records.name])
        for size in np.unique(sizes):
            own, wider = sizes == size, intervals.expanded(level, size)
            limits[..., own] = intervals.percentiles(
                centres[:, own], resampled[..., own], wider, is_distance[:, own]
            )
        steps = records.final_scores(f"steps of {records.name}")
        limits[:, methods] = intervals.past_all_or_none(
            limits[:, methods], centres[methods], steps, level
        )
        error[:, study.in_subgroup & (sizes < FEWEST_FOR_DELONG)] = np.nan
        found = Estimates.of(values, limits[0], limits[1], intervals.BOOTSTRAP)
        delong = intervals.from_error(values, error, np.inf, level, intervals.DELONG)
        return found.unless(~np.isnan(error), delong)

    def _mean(self, records: SchemeRecords, values: Array) -> Estimates:
        level = records.study.options.level
        return intervals.spread(values, level, "spread: quantiles over shuffles")

    def _held_out(self, records: SchemeRecords, means: list[Array]) -> list[tuple[Array, Array]]:
        return [(np.arange(len(mean)), mean) for mean in means]


class OnlyCohort(External):
    """The external cohort of `validate`, which is the study's X and y."""

    takes_all_rows = True

    def own_table(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class FoldsOnExternal(Scheme):
    """Cross-validation's models on the external `cohort`, which shows how much they vary."""

    cohort: str
    final: External

    kind = "cv_external"
    title = "Folds' models on the external cohort"
    internal = False
    supplementary = True
    borrows = RepeatedCV.kind

    def describe(self) -> str:
        return self.final.describe().replace("The final", "Each fold's", 1)

    def settings(self) -> dict[str, Any]:
        return self.final.settings()

    def score(self, name: str, scorer: Scorer) -> None:
        scored = scorer.predict(scorer.study.externals[self.cohort])
        scorer.record.scores[name] = scorer.scores(scored)

    def _mean(self, records: SchemeRecords, values: Array) -> Estimates:
        return intervals.spread(values, records.study.options.level)


def _delong_errors(records: SchemeRecords) -> Array:
    """Contrasts x columns, NaN but for the AUC of a binary outcome."""
    cohort, (method, baseline) = records.study.externals[records.name], records.pairs
    groups = None if counts_patients(cohort) else cohort.groups
    errors = np.full((len(records.methods) + len(method), len(records.study.columns)), np.nan)
    codes = records.study.subgroup_codes(cohort)
    for place, (name, metric) in enumerate(records.study.own_columns):
        rows = np.arange(len(cohort))
        if subgroup := records.study.subgroups.get(name):
            name, rows = subgroup.outcome, rows[codes[:, subgroup.column] == subgroup.code]
        if metric.name == "auc" and cohort.families[name].is_binary:
            means = [mean for m in records.methods for mean in records.predictions(m, name)]
            risks = [Risks.binary(cohort.outcomes[name].take(rows), mean[rows]) for mean in means]
            covariance = delong_covariance(risks, None if groups is None else groups[rows])
            own = np.diag(covariance)
            paired = own[method] + own[baseline] - 2 * covariance[method, baseline]
            errors[:, place] = np.sqrt(np.maximum(np.concatenate([own, paired]), 0))
    return errors
