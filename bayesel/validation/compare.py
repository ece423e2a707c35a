"""Comparing methods on the same splits."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral

from bayesel.errors import BayeselWarning, DataError
from bayesel.families import FamilySpec
from bayesel.validation.assembly import assemble
from bayesel.validation.plan import make_plan
from bayesel.validation.results import Results
from bayesel.validation.runner import run_splits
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
    horizon: float | Mapping[str, float] | None = None,
    threshold: float | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    importance: bool = True,
    random_state: int | None = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Results:
    """Repeat each method's whole procedure in every split, and fit it to all the rows.

    Parameters
    ----------
    methods : A dict or list of bayesel methods, their names, or scikit-learn estimators.
    schemes : Any of `RepeatedCV`, `Optimism`, `Sites` and `External`. With none, only the final
        models are fitted.
    family : What y means, for every method. By default, what the methods say.
    groups, sample_weight : A value per row, or a column of X, which is then no candidate. The rows
        of a group are never split, and a row counts as many times as its weight.
    horizon : The time by which survival outcomes' risks are scored, or a dict of them by outcome.
        By default it is about the median time observed.
    threshold : The risk from which a row counts as positive. By default 0.5.
    baseline : The method that `differences()` subtracts. By default the first that did not fail.
    level : Of every interval.
    importance : Whether to measure permutation importance.
    n_jobs : Splits to run at once, -1 for a split per core. It changes no result.
    progress : Called with the splits done and their total, first with none done.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise DataError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")
    if progress is not None and not callable(progress):
        raise DataError(f"progress must be a function of (done, total), not {progress!r}.")
    plan = make_plan(
        methods,
        X,
        y,
        schemes,
        family=family,
        groups=groups,
        sample_weight=sample_weight,
        horizon=horizon,
        threshold=threshold,
        baseline=baseline,
        level=level,
        importance=importance,
        random_state=random_state,
    )
    report = progress or (lambda done, total: None)
    report(0, len(plan.splits))
    done, models = {}, {}
    for result, fitted in run_splits(plan.study, plan.splits, n_jobs):
        done[result.name] = result
        models.update(fitted)
        report(len(done), len(plan.splits))
    results = assemble(plan, done, models)
    for note in results.notes:
        warnings.warn(note, BayeselWarning, stacklevel=2)
    return results
