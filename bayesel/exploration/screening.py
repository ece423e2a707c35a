"""Each marker by itself, on its complete cases and adjusted for named terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from bayesel.data.columns import warn_of
from bayesel.data.labels import level_key, name_list
from bayesel.design import schema_of
from bayesel.errors import DataError, listed, require_count, require_known, require_share
from bayesel.families import FamilySpec
from bayesel.fitting.cohort import Cohort, read_cohort
from bayesel.fitting.folds import repeated_folds, require_folds
from bayesel.methods.base import Method
from bayesel.methods.registry import method
from bayesel.methods.workspace import Workspace
from bayesel.metrics import metrics_for
from bayesel.progress import step
from bayesel.reference.sampling import Sampler
from bayesel.runtime import derive_seed, root_seed
from bayesel.validation.intervals import student

PRIORS = {"likelihood": "full", "flat": "flat", "horseshoe": "horseshoe"}
COLUMNS = ["outcome", "marker", "prior", "column", "rows", "missing", "measure", "estimate"]
COLUMNS += ["lower", "upper", "p_value", "metric", "adjusters", "with_marker", "gain"]
COLUMNS += ["gain_lower", "gain_upper", "splits", "note"]


def screen_markers(
    X: object,
    y: object,
    adjust: Sequence[str] = (),
    markers: Sequence[str] | None = None,
    *,
    family: FamilySpec = None,
    priors: Sequence[str] = tuple(PRIORS),
    validate: Sequence[str] | None = None,
    not_taken: str | None = None,
    folds: int = 5,
    repeats: int = 20,
    groups: object = None,
    level: float = 0.95,
    sampler: Sampler | None = None,
    random_state: int | None = None,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Each marker's effect beside the adjusters, and what it adds to them in cross-validation.

    A marker is fitted on the rows where it is known, so markers may differ in their rows.

    Parameters
    ----------
    X : DataFrame or array-like
        The adjusters and markers.
    y : Series, DataFrame or array-like
        The outcome or outcomes.
    adjust : sequence of str, default=()
        The columns in every model, such as age and sex. They are never shrunk.
    markers : sequence of str, default=None
        The columns to screen. By default all the others.
    family : str, Family or dict, default=None
        What y means. By default two values are binomial and other numbers Gaussian.
    priors : sequence of str, default=("likelihood", "flat", "horseshoe")
        The fits to make. "likelihood" is maximum likelihood, and the others are Bayesian.
    validate : sequence of str, default=None
        The priors to cross-validate. By default the first, since each Bayesian one is sampled
        2 x `folds` x `repeats` times for every marker.
    not_taken : str, default=None
        A level that means that the marker is missing.
    folds : int, default=5
        Of the stratified cross-validation.
    repeats : int, default=20
        How often the rows are split afresh.
    groups : str or array-like, default=None
        Each row's patient, whose rows stay in one fold. By default, an identifier that repeats.
    level : float, default=0.95
        The confidence level of every interval.
    sampler : Sampler, default=None
        For the Bayesian fits.
    random_state : int, default=None
        The seed from which each marker's derives.
    n_jobs : int, default=1
        Markers to screen at once. It changes no result.

    Returns
    -------
    DataFrame
        A row per outcome, marker, prior and column. It has the marker's `estimate` with its
        limits, the headline `metric` for the `adjusters` alone and `with_marker`, and the `gain`
        with its limits. `note` says why any of these is missing.

    References
    ----------
    Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. Machine Learning
    52, 239-281.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> found = bs.screen_markers(
    ...     X, y, ["mean radius"], ["mean texture"], priors=["likelihood"], repeats=1
    ... )
    >>> bool(found["gain"].item() > 0)
    True
    """
    adjust, priors = _names(adjust), _names(priors)
    validate = priors[:1] if validate is None else _names(validate)
    _check_priors(priors, validate, sampler)
    require_count(folds, "folds", least=2)
    require_count(repeats, "repeats")
    require_share(level, "level")
    named = _names(markers)
    cohort = read_cohort(X, y, family, groups=groups, keep=[*adjust, *named])
    for option, names in (("adjust", adjust), ("markers", named)):
        for name in names:
            require_known(name, list(cohort.table.columns), option)
    if both := set(adjust) & set(named):
        raise DataError(f"{listed(sorted(both))} cannot be both a marker and an adjuster.")
    named = [name for name in cohort.table if name not in adjust] if markers is None else named
    if not named:
        raise DataError("There is no marker to screen.")
    cohort = replace(cohort, table=_without_level(cohort.table, named, not_taken))
    warn_of(cohort.notes)
    screen = Screen(
        adjust, priors, validate, folds, repeats, level, sampler, root_seed(random_state)
    )
    jobs = [(cohort.only(outcome), marker) for outcome in cohort.families for marker in named]
    found = []
    with step("Markers", len(jobs), workers=effective_n_jobs(n_jobs)) as advance:
        parallel = Parallel(n_jobs, return_as="generator")
        for rows in parallel(delayed(screen.rows)(*job) for job in jobs):
            found += rows
            advance()
    return pd.DataFrame(found, columns=COLUMNS)


def _names(names: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(map(str, name_list(names))))


def _check_priors(priors: list[str], validate: list[str], sampler: Sampler | None) -> None:
    if not priors:
        raise DataError(f"priors: give at least one of {listed(PRIORS)}.")
    for prior in priors:
        require_known(prior, list(PRIORS), "priors")
    for prior in validate:
        require_known(prior, priors, "validate (which takes from priors)")
    if sampler is not None and (priors == ["likelihood"] or not isinstance(sampler, Sampler)):
        raise DataError("sampler takes a bayesel.Sampler, for the flat and horseshoe priors only.")


def _without_level(table: pd.DataFrame, markers: list[str], level: str | None) -> pd.DataFrame:
    """The table with this level of the markers as missing."""
    if level is None:
        return table
    cleaned, wanted = table.copy(), level_key(level)
    for name in table[markers].select_dtypes("category"):
        levels = table[name].cat.categories
        same = [label for label in levels if level_key(label) == wanted]
        cleaned[name] = table[name].cat.remove_categories(same)
    if cleaned.isna().equals(table.isna()):
        raise DataError(f"not_taken: no marker has the level {level!r}.")
    return cleaned


@dataclass(frozen=True)
class Screen:
    """What is done to every marker."""

    adjust: list[str]
    priors: list[str]
    validate: list[str]
    folds: int
    repeats: int
    level: float
    sampler: Sampler | None
    seed: int

    def rows(self, cohort: Cohort, marker: str) -> list[dict[str, Any]]:
        (outcome,) = cohort.families
        seen = np.flatnonzero(cohort.table[marker].notna())
        common = {"outcome": outcome, "marker": marker, "rows": len(seen)}
        common["missing"] = len(cohort) - len(seen)
        cases = replace(cohort, table=cohort.table[[*self.adjust, marker]]).take(seen)
        seed = derive_seed(self.seed, outcome, marker)
        return [
            {**common, "prior": prior, **row}
            for prior in self.priors
            for row in self._under(prior, cases, marker, seed)
        ]

    def _fit(self, prior: str, cohort: Cohort, seed: int) -> Any:
        cohort.check()
        options = {} if prior == "likelihood" else {"sampler": self.sampler}
        fitted: Method = method(PRIORS[prior], force=self.adjust, **options)
        return fitted.fit_cohort(cohort, Workspace(seed, brief=True)).model_of()

    def _under(self, prior: str, cases: Cohort, marker: str, seed: int) -> list[dict[str, Any]]:
        if cases.table[marker].nunique() < 2:
            return [{"note": "too sparse to fit: the marker does not vary where it is known"}]
        try:
            summary = self._fit(prior, cases, seed).summary(self.level)
        except DataError as error:
            return [{"note": f"no fit: {error.message.anonymous}"}]
        gain = self._gain(prior, cases, seed) if prior in self.validate else {}
        return [
            {**row, **gain, "note": "; ".join(filter(None, [row["note"], gain.get("note")]))}
            for row in summary[summary["term"] == marker].reset_index().to_dict("records")
        ]

    def _gain(self, prior: str, cases: Cohort, seed: int) -> dict[str, Any]:
        """The headline metric with and without the marker, on the same folds of the same rows."""
        try:
            require_folds(cases, self.folds)
        except DataError as error:
            return {"note": f"too sparse to validate: {error}"}
        cases, scores, failures = replace(cases, schema=schema_of(cases.table)), [], []
        seeds = [derive_seed(seed, repeat) for repeat in range(self.repeats)]
        for repeat, fold, train, test in repeated_folds(cases, self.folds, seeds):
            own_seed = derive_seed(seed, repeat, fold)
            try:
                scores.append(self._scores(prior, cases.take(train), cases.take(test), own_seed))
            except DataError as error:
                failures.append(error.message.anonymous)
        note = ""
        if failures:
            note = f"{len(failures)} of {len(failures) + len(scores)} folds failed: {failures[0]}"
        if len(failures) > len(scores):
            return {"note": f"too sparse to validate: {note}"}
        metric = metrics_for(next(iter(cases.families.values())))[0]
        without, with_marker = np.array(scores).T
        gains = (with_marker - without) * (-1 if metric.best == "low" else 1)
        gain = student(gains[:, None], self.level, test_to_train=1 / (self.folds - 1))
        return {
            "metric": metric.name,
            "adjusters": without.mean(),
            "with_marker": with_marker.mean(),
            "gain": gain.estimate[0],
            "gain_lower": gain.lower[0],
            "gain_upper": gain.upper[0],
            "splits": len(scores),
            "note": note,
        }

    def _scores(self, prior: str, train: Cohort, test: Cohort, seed: int) -> list[float]:
        ((name, family),) = test.families.items()
        metric, outcome, scores = metrics_for(family)[0], test.outcomes[name], []
        for table in (train.table[self.adjust], train.table):
            model = self._fit(prior, replace(train, table=table), seed)
            scores.append(
                metric.measure(family, outcome, model.assess(test.table, outcome, np.inf))
            )
        if np.isnan(scores).any():
            raise DataError(f"{metric.label} is undefined in the test rows.")
        return scores
