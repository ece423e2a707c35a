"""Comparing methods on the same splits."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from joblib import effective_n_jobs

from bayesel import outputs
from bayesel.data.columns import warn_of
from bayesel.data.labelling import GivenLabels, study_labels
from bayesel.errors import BayeselWarning, DataError, Message
from bayesel.families import FamilySpec
from bayesel.progress import step
from bayesel.validation.assembly import assemble
from bayesel.validation.cluster import on_cluster
from bayesel.validation.inputs import Horizon
from bayesel.validation.plan import Plan, make_plan
from bayesel.validation.records import FitRecord
from bayesel.validation.results import Results
from bayesel.validation.runner import run_splits
from bayesel.validation.schemes import RepeatedCV, Scheme

DEFAULT_SCHEMES = (RepeatedCV(),)


@dataclass(frozen=True)
class Provenance:
    """Where a study's table came from, for its results and its folder.

    Parameters
    ----------
    name : str, default=None
        What the report calls the data, such as a file's name.
    notes : sequence of str, default=()
        What was done in reading. They come first in `Results.notes`.
    missing_codes : mapping, default={}
        The codes that were read as missing, by column. The final models read new rows likewise.
    inputs : sequence of Path, default=()
        The files that were read. They are never replaced, even if they lie in the study's folder.
    extras : mapping of str to bytes, default={}
        Further files to write to that folder, by name.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.compare("full", X, y, [], source=bs.Provenance("diabetes.csv")).settings["data"]
    'diabetes.csv'
    """

    name: str | None = None
    notes: Sequence[str] = ()
    missing_codes: Mapping[str, Any] = field(default_factory=dict)
    inputs: Sequence[Path] = ()
    extras: Mapping[str, bytes] = field(default_factory=dict)


def compare(
    methods: Mapping[str, object] | Sequence[object] | str,
    X: object,
    y: object,
    schemes: Sequence[Scheme] | Scheme = DEFAULT_SCHEMES,
    *,
    by: object = None,
    exclude: Sequence[str] | str | None = None,
    family: FamilySpec = None,
    groups: object = None,
    sample_weight: object = None,
    counts: object = None,
    horizon: Horizon = None,
    threshold: float | Mapping[str, float] | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    importance: bool = True,
    points: bool | None = None,
    labels: GivenLabels = None,
    random_state: int | None = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    source: Provenance | None = None,
) -> Results:
    """Repeat each method's whole procedure in every split, and fit it to all the rows.

    Imputation, tuning and selection are learned again from each split's training rows, and every
    method sees the same splits. The results depend neither on the number of workers nor on an
    interruption.

    Parameters
    ----------
    methods : dict, list or str
        bayesel methods, their names, or scikit-learn estimators. A dict names them. A saved model
        or a `Published` score is scored on the same rows as it stands, and is not refitted.
    X : DataFrame or array-like
        The candidate predictors.
    y : Series, DataFrame or array-like
        The outcome or outcomes.
    schemes : Scheme or list of Scheme, default=RepeatedCV()
        Any of `RepeatedCV`, `Optimism`, `Sites` and `External`. With an empty list, only the
        final models are fitted.
    by : str, list or dict, default=None
        Columns of X that divide the rows for `Results.subgroups`. They stay candidates. A
        measurement is cut near its tertiles, or as in "age:50:70" or "age>=65". A dict gives names
        and a label for each row.
    exclude : list of str, default=None
        Columns of X that are no candidates. `by`, an existing model, or a method that names one
        may still read it.
    family : str, Family or dict, default=None
        What y means, for every method. By default, what the methods say.
    groups : str or array-like, default=None
        Each row's patient, whose rows are never split. By default, an identifier that repeats.
        Like the next two it is a value per row, or a column of X, which is then no candidate.
    sample_weight : str or array-like, default=None
        Sampling or class weights, in fits and in metrics. A row is never split.
    counts : str or array-like, default=None
        How many identical patients each row stands for. They are held out one by one.
    horizon : float, list or dict, default=None
        The time or times by which survival outcomes' risks are scored, or those of each outcome.
        The first leads, and `Results.at` gives the others. By default it is about the median time
        observed.
    threshold : float or dict, default=None
        The risk from which a row counts as positive, or one for each outcome. By default it is
        the event rate, for survival by the horizon.
    baseline : str, default=None
        The method that `Results.differences` subtracts. By default the first that did not fail.
    level : float, default=0.95
        The confidence level of every interval.
    importance : bool, default=True
        Whether to measure permutation importance.
    points : bool, default=None
        Whether to validate each method's bedside score as well. By default, that of the method
        which leads the report, if it selects.
    labels : dict, DataFrame or path, default=None
        What reports, figures and saved models call the columns: ``{"age": "Age (years)"}``, or a
        table with the columns name, label, unit and levels. They add to those that `read_table`
        found, and change no result.
    random_state : int, default=None
        The seed from which every split's and method's derives. By default it is that of the
        study in `out`, or else a fresh one. `Results.seed` has it.
    n_jobs : int, default=None
        Splits to run at once, or -1 for a split per core.
    progress : callable, default=None
        Called with the splits done and their total, first once the arguments have been checked.
        By default, a terminal or a notebook shows them with the time remaining.
    out : str or Path, default=None
        A folder for the report, tables and models. Each split is kept there as it finishes, and
        the same call resumes from them. A resumed study's `models` may be `SavedModel` objects.
    overwrite : bool, default=False
        Whether to replace another study in `out`, or files of the same names.
    scheduler : str, default=None
        The address of a Dask cluster to run the splits on.
    source : Provenance, default=None
        Where the table came from.

    Returns
    -------
    Results
        The estimates, paired differences, curves and final models.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> results = bs.compare(["full", "stepwise"], X, y, bs.RepeatedCV(3, 1), random_state=1)
    >>> results.summary().query("metric == 'r2'")["estimate"].round(1).tolist()
    [0.5, 0.5]
    """
    given = SimpleNamespace(**locals())
    _check_run(given)
    given.source = source or Provenance()
    if random_state is None and out is not None:
        given.random_state = outputs.earlier_seed(out, overwrite)
    plan = _plan(given)
    keeping = nullcontext() if out is None else outputs.study_folder(plan, given)
    with keeping as folder, step("", shown=progress is None):
        results = _run(plan, given, folder)
        notes = results.notes[len(plan.notes) :]
        # A warning may name a patient's row. The results, which are passed on, do not.
        full = map(Message.of, results.notes)
        results.notes[:] = [Message(note.anonymous, options=note.options) for note in full]
        if folder:
            with step("Writing the report"):
                notes += folder.publish(results)
    for note in notes:
        warnings.warn(note, BayeselWarning, stacklevel=2)
    return results


def _check_run(given: SimpleNamespace) -> None:
    n_jobs, progress, source = given.n_jobs, given.progress, given.source
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise DataError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")
    if progress is not None and not callable(progress):
        raise DataError(f"progress must be a function of (done, total), not {progress!r}.")
    if source is not None and not isinstance(source, Provenance):
        raise DataError(f"source must be a bayesel.Provenance, not {source!r}.")
    if given.scheduler is not None and n_jobs is not None:
        raise DataError("n_jobs has no effect with a scheduler: the cluster's workers run it all.")
    if given.overwrite and given.out is None:
        raise DataError("overwrite needs out, the folder to write to.")


def _plan(given: SimpleNamespace) -> Plan:
    """Its notes are all the warnings about the data, which are given before the long wait."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BayeselWarning)
            warn_of(given.source.notes)
            plan = make_plan(given)
            methods = plan.study.methods.values()
            known = {name: own for one in methods for name, own in one.labels_.items() if own}
            given.labels = study_labels(given.labels, given.X, given.y, known=known)
            warn_of(plan.notes)
    finally:
        for one in caught:
            warnings.warn(one.message, stacklevel=3)
    notes = (Message.of(one.message) for one in caught if one.category is BayeselWarning)
    return replace(plan, notes=list(dict.fromkeys(notes)))


def _run(plan: Plan, given: SimpleNamespace, folder: Any) -> Results:
    """With a `folder`, the splits that it holds are not run again, and the others are kept."""
    report = given.progress or (lambda done, total: None)
    done: dict[str, dict[str, FitRecord]] = {}
    models: dict[str, Any] = {}

    def take(split: str, records: dict[str, FitRecord], fitted: Mapping[str, Any]) -> None:
        done[split] = records
        for name, model in fitted.items():
            # New patients are read, and their risks timed, as the study's were.
            model.horizons_ = plan.study.first_horizons
            model.missing_codes_ = getattr(model, "missing_codes_", {}) | {
                **given.source.missing_codes
            }
            model.labels_ = given.labels
            models[name] = model

    for finished in folder.finished() if folder else ():
        take(*finished)
    waiting = [split for split in plan.splits if split.name not in done]
    n_jobs = given.n_jobs and min(effective_n_jobs(given.n_jobs), len(waiting))
    with on_cluster(given.scheduler if waiting else None):
        total = len(plan.splits)
        workers = None if given.scheduler else effective_n_jobs(n_jobs or None)
        report(len(done), total)
        title = "Splits" if total > 1 else "Fitting"
        with step(title, total, done=len(done), workers=workers) as advance:
            for finished in run_splits(plan, waiting, n_jobs) if waiting else ():
                take(*finished)
                if folder:
                    folder.keep(*finished)
                advance()
                report(len(done), total)
    with step("Summarising"):
        results = replace(assemble(plan, done, models), labels=given.labels)
    if given.source.name:
        results.settings["data"] = given.source.name
    return results
