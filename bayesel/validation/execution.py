"""Running a plan: here or on a cluster, and with a folder so that no finished split is lost."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from bayesel.validation.assembly import assemble
from bayesel.validation.cluster import on_cluster
from bayesel.validation.plan import Plan
from bayesel.validation.records import SplitResult
from bayesel.validation.results import Results
from bayesel.validation.runner import run_splits

if TYPE_CHECKING:
    from bayesel.storage.folder import Destination


def execute(
    plan: Plan,
    *,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    destination: "Destination | None" = None,
    scheduler: str | None = None,
    data: str | None = None,
    missing_codes: Mapping[str, Any] | None = None,
) -> Results:
    """`data` names the file that was read, and `missing_codes` are those it was read with."""
    report = progress or (lambda done, total: None)
    done: dict[str, SplitResult] = {}
    models: dict[str, Any] = {}

    def take(result: SplitResult, fitted: Mapping[str, Any]) -> None:
        done[result.name] = result
        for name, model in fitted.items():
            # New patients are read, and their risks timed, as the study's were.
            model.horizons_ = dict(plan.study.horizons)
            model.missing_codes_ = dict(missing_codes or {})
            models[name] = model

    with destination.opened(plan) if destination else nullcontext() as folder:
        for finished in folder.finished() if folder else ():
            take(*finished)
        waiting = [split for split in plan.splits if split.name not in done]
        with on_cluster(scheduler if waiting else None):
            report(len(done), len(plan.splits))
            for finished in run_splits(plan.study, waiting, n_jobs) if waiting else ():
                take(*finished)
                if folder:
                    folder.keep(*finished)
                report(len(done), len(plan.splits))
        results = assemble(plan, done, models)
        if data:
            results.settings["data"] = data
        if folder:
            folder.publish(results)
    return results
