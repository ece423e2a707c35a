"""Comparing methods on the same splits."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path

from bayesel.errors import BayeselWarning, DataError
from bayesel.families import FamilySpec
from bayesel.validation.execution import execute
from bayesel.validation.plan import make_plan
from bayesel.validation.results import Results
from bayesel.validation.schemes import RepeatedCV, Scheme

DEFAULT_SCHEMES = (RepeatedCV(),)


def compare(
    methods: Mapping[str, object] | Sequence[object] | str,
    X: object,
    y: object,
    schemes: Sequence[Scheme] | Scheme = DEFAULT_SCHEMES,
    *,
    family: FamilySpec = None,
    groups: object = None,
    sample_weight: object = None,
    counts: object = None,
    horizon: float | Mapping[str, float] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    importance: bool = True,
    random_state: int | None = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> Results:
    """Repeat each method's whole procedure in every split, and fit it to all the rows.

    Parameters
    ----------
    methods : A dict or list of bayesel methods, their names, or scikit-learn estimators.
    schemes : Any of `RepeatedCV`, `Optimism`, `Sites` and `External`. With none, only the final
        models are fitted.
    family : What y means, for every method. By default, what the methods say.
    groups : Each row's patient, whose rows are never split. By default, an identifier that repeats.
        Like the next two it is a value per row, or a column of X, which is then no candidate.
    sample_weight : Sampling or class weights, in fits and in metrics. A row is never split.
    counts : How many identical patients each row stands for. They are held out one by one.
    horizon : The time by which survival outcomes' risks are scored, or a dict of them by outcome.
        By default it is about the median time observed.
    threshold : The risk from which a row counts as positive, or a dict of them by outcome. By
        default it is the event rate, for survival by the horizon.
    baseline : The method that `differences()` subtracts. By default the first that did not fail.
    level : Of every interval.
    importance : Whether to measure permutation importance.
    n_jobs : Splits to run at once, -1 for a split per core. It changes no result.
    progress : Called with the splits done and their total, first before any is run.
    out : A folder for the report, tables and models. Each split is kept there as it finishes, and
        the same call resumes from them. A resumed study's `models` may be `SavedModel`s.
    overwrite : Whether to replace another study in `out`, or files of the same names.
    scheduler : The address of a Dask cluster to run the splits on.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise DataError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")
    if progress is not None and not callable(progress):
        raise DataError(f"progress must be a function of (done, total), not {progress!r}.")
    if scheduler is not None and n_jobs is not None:
        raise DataError("n_jobs has no effect with a scheduler: the cluster's workers run it all.")
    if overwrite and out is None:
        raise DataError("overwrite needs out, the folder to write to.")
    destination = None
    if out is not None:
        from bayesel.storage.folder import Destination

        destination = Destination(Path(out).expanduser(), overwrite)
        if random_state is None and (earlier := destination.manifest()):
            random_state = earlier["seed"]
    plan = make_plan(
        methods,
        X,
        y,
        schemes,
        family=family,
        groups=groups,
        sample_weight=sample_weight,
        counts=counts,
        horizon=horizon,
        threshold=threshold,
        baseline=baseline,
        level=level,
        importance=importance,
        random_state=random_state,
    )
    results = execute(
        plan, n_jobs=n_jobs, progress=progress, destination=destination, scheduler=scheduler
    )
    for note in results.notes:
        warnings.warn(note, BayeselWarning, stacklevel=2)
    return results
