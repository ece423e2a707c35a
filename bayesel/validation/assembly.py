"""Putting the splits' results together, in the plan's order and never in order of arrival."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import pandas as pd

from bayesel.errors import counted, listed
from bayesel.methods.base import Method
from bayesel.methods.preselected import OPTIMISTIC, Preselected
from bayesel.runtime import one_thread
from bayesel.validation import description, displays, estimates
from bayesel.validation.plan import Plan
from bayesel.validation.records import SplitResult
from bayesel.validation.results import Results
from bayesel.validation.schemes import FINAL
from bayesel.validation.trials import Trial, trials_of

COLUMNS = displays.COLUMNS | {
    "scores": estimates.SCORES,
    "estimates": estimates.SUMMARY,
    "pairs": estimates.PAIRS,
    "optimism": estimates.PARTS,
}


def assemble(plan: Plan, done: Mapping[str, SplitResult], models: Mapping[str, Method]) -> Results:
    """`done` has every split's result by name, and `models` the final split's fitted methods."""
    study, trials = plan.study, trials_of(plan, done)
    pieces = defaultdict(list)
    with one_thread():
        for name, piece in _pieces(plan, trials):
            if len(piece):
                pieces[name].append(piece[COLUMNS[name]])
    tables = {
        name: pd.concat(pieces[name] or [pd.DataFrame(columns=columns)], ignore_index=True)
        for name, columns in COLUMNS.items()
    }
    fits = [(s, name, done[s.name].fits[name]) for s in plan.splits for name in study.methods]
    failures = [(s.scheme, s.name, m, fit.failure) for s, m, fit in fits if fit.failure is not None]
    noted = Counter((s.scheme, m, note) for s, m, fit in fits for note in dict.fromkeys(fit.notes))
    return Results(
        **tables,
        failures=pd.DataFrame(failures, columns=["scheme", "split", "method", "reason"]),
        fit_notes=pd.DataFrame(
            [(*key, count) for key, count in noted.items()],
            columns=["scheme", "method", "note", "splits"],
        ),
        cohorts=description.cohort_table(study),
        outcomes=description.outcome_table(study),
        metrics=description.metric_table(study),
        methods={
            name: _method(plan, name, trials, done[FINAL])
            | description.inference_of(models.get(name))
            for name in study.methods
        },
        details={name: m.details(plan.level) for name, m in models.items()},
        schemes={trial.name: _scheme(plan, trial) for trial in trials},
        settings=_settings(plan, trials),
        versions=description.versions(),
        notes=[*plan.notes, *_notes(plan, trials, done[FINAL], models, tables["estimates"])],
        models=dict(models),
        accounts={
            name: models[name].account(plan.level) if name in models else method.describe()
            for name, method in study.methods.items()
        },
    )


def _pieces(plan: Plan, trials: list[Trial]) -> displays.Tables:
    for trial in trials:
        analysis = estimates.Analysis(plan.study, trial, plan.level)
        yield "scores", analysis.scores()
        yield from zip(("estimates", "pairs"), analysis.summary_and_pairs(), strict=True)
        if trial.kind == "optimism":
            yield "optimism", analysis.parts()
        for method in trial.methods:
            yield from displays.displays(plan.study, trial, method, plan.terms[method], plan.level)


def _method(plan: Plan, name: str, trials: list[Trial], final: SplitResult) -> dict[str, Any]:
    method, fit = plan.study.methods[name], final.fits[name]
    return {
        "class": type(method).__name__,
        "parameters": description.plain(method.get_params(deep=False)),
        "impute": method.design_options().impute,
        "terms": list(plan.terms[name]),
        "selected": fit.selected if fit.failure is None else None,
        "failed": {trial.name: trial.failed[name] for trial in trials if name in trial.failed},
    }


def _scheme(plan: Plan, trial: Trial) -> dict[str, Any]:
    by_folds = trial.kind == "cv_external"
    scheme = plan.schemes[trial.name.removeprefix("cv_")]
    text = scheme.describe()
    return {
        "kind": trial.kind,
        "description": text.replace("The final", "Each fold's", 1) if by_folds else text,
        "settings": scheme.settings(),
        "splits": len(trial.splits),
        "shared": len(trial.shared),
    }


def _settings(plan: Plan, trials: list[Trial]) -> dict[str, Any]:
    study = plan.study
    cohorts = study.cohorts
    outcomes = [one for cohort in cohorts.values() for one in cohort.outcomes.values()]
    soundest = min(study.methods, key=lambda name: sum(name in trial.failed for trial in trials))
    return {
        "seed": study.seed,
        "level": float(plan.level),
        "threshold": _threshold(study.thresholds),
        "baseline": soundest if plan.baseline is None else plan.baseline,
        "horizons": dict(study.horizons),
        "importance": study.importance,
        "grouped": study.cohort.is_grouped,
        "grouped_by": {name: c.grouped_by for name, c in cohorts.items() if c.grouped_by},
        "weighted": any(bool((one.weights != 1).any()) for one in study.cohort.outcomes.values()),
        "clustered": any(one.clusters is not None for one in study.cohort.outcomes.values()),
        "sampled": any(one.sampled for one in study.cohort.outcomes.values()),
        "censoring_groups": any(bool(one.censoring.any()) for one in outcomes),
        "short_follow_up": any(bool((one.censoring < 0).any()) for one in outcomes),
    }


def _threshold(thresholds: Mapping[str, float]) -> float | dict[str, float] | None:
    """One number, unless the outcomes differ."""
    distinct = set(thresholds.values())
    return dict(thresholds) if len(distinct) > 1 else next(iter(distinct), None)


def _held(trial: Trial) -> Iterator[str]:
    rows: dict[str, set[float]] = defaultdict(set)
    for split, method in product(trial.shared, trial.methods):
        for column, wild in trial.fit(split, method).held.get(trial.name, {}).items():
            rows[column].update(wild)
    for column, wild_rows in rows.items():
        yield (
            f"In {trial.name!r}, {column!r} lay far beyond the training range in "
            f"{counted(len(wild_rows), 'scored row')}, and was held at its end or taken as "
            "missing: check the unit."
        )


def _notes(
    plan: Plan,
    trials: list[Trial],
    final: SplitResult,
    models: Mapping[str, Method],
    summary: pd.DataFrame,
) -> Iterator[str]:
    for name, method in plan.study.methods.items():
        if name in models:
            yield from (f"Method {name!r}: {warning}" for warning in models[name].warnings_)
        else:
            yield f"Method {name!r} has no final model: {final.fits[name].failure}"
        if isinstance(method, Preselected) and (summary["note"] == OPTIMISTIC).any():
            yield f"Internal validation of {name!r} is {OPTIMISTIC}."
    for trial in trials:
        yield from _held(trial)
        if "external" in trial.kind:
            continue
        for name, reason in trial.failed.items():
            yield f"Method {name!r} is left out of {trial.name!r}. It {reason}"
        if lost := len(trial.splits) - len(trial.shared):
            yield (
                f"A fit failed in {lost} of the {len(trial.splits)} splits of {trial.name!r}. The "
                f"methods are compared on the other {len(trial.shared)}: see the failures."
            )
    for scheme, rows in summary[summary["undefined"] > 0].groupby("scheme", sort=False):
        metrics, methods = listed(rows["metric"].unique(), 4), listed(rows["method"].unique())
        yield (
            f"In some splits of {scheme!r} there is no value of {metrics} for {methods}. The "
            "column 'undefined' counts them, and the estimates are of the other splits."
        )
