"""Fitting and scoring every method in each split. No split depends on another."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace

from joblib import Parallel, delayed

from bayesel.errors import DataError, Message
from bayesel.fitting.cohort import Cohort
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.runtime import derive_seed, one_thread
from bayesel.validation import rounding
from bayesel.validation.plan import Plan
from bayesel.validation.records import FINAL, FitRecord, Split
from bayesel.validation.schemes import Scheme
from bayesel.validation.scoring import Scorer
from bayesel.validation.study import Study

Finished = tuple[str, dict[str, FitRecord], dict[str, Method]]
"""A split's name, its records and, for the final split only, the fitted methods."""


def run_splits(plan: Plan, splits: list[Split], n_jobs: int | None) -> Iterator[Finished]:
    """Each split as it finishes, on whichever backend joblib is set to use."""
    parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
    return parallel(delayed(run_split)(plan.study, plan.schemes, split) for split in splits)


def run_split(study: Study, schemes: Mapping[str, Scheme], split: Split) -> Finished:
    is_final = split.scheme == FINAL
    train = study.cohort.take(split.train)
    if is_final:
        # Like a model fitted directly, it then refuses any value that it was not trained on.
        train = replace(train, schema=None)
    workspace = Workspace(derive_seed(study.seed, split.name), brief=not is_final)
    records, fitted = {}, {}
    for name, template in study.methods.items():
        try:
            if name not in study.unchanged:  # which needs nothing of the training outcomes
                train.check()
            method = copy(template).fit_cohort(study.seen_by(name, train), workspace)
            records[name], fitted[name] = _score(study, schemes, split, name, method), method
            if name in rounding.rounded_methods(study) and rounding.is_rounded(schemes, split):
                records[name].rounded = _score_rounded(study, schemes, split, name, method, train)
        except DataError as error:  # these rows cannot be fitted; anything else is a bug
            records[name] = FitRecord(failure=error.message)
    return split.name, records, fitted if is_final else {}


def _score_rounded(
    study: Study,
    schemes: Mapping[str, Scheme],
    split: Split,
    label: str,
    method: Method,
    train: Cohort,
) -> FitRecord:
    main = {name: scheme for name, scheme in schemes.items() if not scheme.supplementary}
    try:
        rounded = rounding.rounded(method, train)
        return _score(study, main, replace(split, shuffled=False), label, rounded)
    except DataError as error:
        return FitRecord(failure=error.message)


def _score(
    study: Study, schemes: Mapping[str, Scheme], split: Split, label: str, method: Method
) -> FitRecord:
    notes = [Message.of(note).anonymous for note in method.notes_]
    record = FitRecord(selected=list(method.selected_), notes=notes)
    scorer = Scorer(study, split, method, record, label)
    with one_thread():
        for name, scheme in schemes.items():
            if split.scheme == (scheme.borrows or name):
                scheme.score(name, scorer)
            elif split.scheme == FINAL:
                scheme.score_final(name, scorer)
    return scorer.record
