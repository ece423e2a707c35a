"""Putting the splits' records together, in the plan's order and never in order of arrival."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from typing import Any

import pandas as pd

from bayesel.data.plain import plain
from bayesel.errors import FitError, counted, listed
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing
from bayesel.methods.updated import keep_validation
from bayesel.runtime import one_thread
from bayesel.validation import adequacy, description, existing, follow_up, mismatches, views
from bayesel.validation.characteristics import study_characteristics
from bayesel.validation.intervals import OPTIMISTIC
from bayesel.validation.plan import Plan
from bayesel.validation.records import FINAL, FitRecord, SchemeRecords
from bayesel.validation.results import HETEROGENEITY, KEYS, SITES, Results
from bayesel.validation.rounding import rounding_table

LIMITS = ["estimate", "lower", "upper", "interval", "splits", "undefined"]
CURVE = ["scheme", "method", "outcome", "category"]
COLUMNS = {
    "scores": ["scheme", "split", *KEYS[1:], "value"],
    "estimates": [*KEYS, *LIMITS, "note"],
    "pairs": ["scheme", "method", "baseline", *KEYS[2:], *LIMITS, "p_value", "note"],
    "optimism": [*KEYS[1:], "part", *LIMITS],
    "roc": [*CURVE, "specificity", "sensitivity"],
    "calibration": [*CURVE, "predicted", "observed", "lower", "upper", "share"],
    "decision": [*CURVE, "threshold", "net_benefit", "treat_all", "lower", "upper"],
    "selection": ["scheme", "method", "term", "frequency", "final"],
    "importance": ["scheme", "method", "outcome", "term", "metric", *LIMITS],
    "instability": [*CURVE[1:], "bin", "rows", "predicted", *LIMITS[1:3], "mape", "reclassified"],
    "sites": SITES,
    "heterogeneity": HETEROGENEITY,
}

Done = Mapping[str, Mapping[str, FitRecord]]


def assemble(plan: Plan, done: Done, models: Mapping[str, Method]) -> Results:
    """`done` has the records by split and method, and `models` the final split's fitted methods."""
    study, level = plan.study, plan.study.options.level
    by_scheme = [_gather(plan, done, n, one.borrows or n) for n, one in plan.schemes.items()]
    if not by_scheme:
        _gather(plan, done, FINAL, FINAL)
    tables = views.without_unscored(study, _tables(plan, by_scheme))
    tables, further = views.by_horizon(study, views.with_subgroups(plan, tables))
    for name, model in existing.among(study.methods).items():
        if model.is_update and name in models:
            keep_validation(
                models[name], tables["estimates"][tables["estimates"]["method"] == name]
            )
    fits = [(s, name, fit) for s in plan.splits for name, fit in done[s.name].items()]
    failures = [(s.scheme, s.name, m, fit.failure.anonymous) for s, m, fit in fits if fit.failure]
    noted = Counter((s.scheme, m, note) for s, m, fit in fits for note in dict.fromkeys(fit.notes))
    counts = [(*key, count) for key, count in noted.items()]
    methods = {n: _method(plan, n, by_scheme, done[FINAL][n]) for n in study.methods}
    soundest = min(methods, key=lambda name: len(methods[name]["failed"]))
    return Results(
        **tables,
        further_horizons=further,
        rounding=rounding_table(plan.schemes, by_scheme),
        sample_size=adequacy.sample_size_table(study, models, tables["estimates"]),
        follow_up=follow_up.follow_up_table(study),
        at_risk=follow_up.at_risk_table(study),
        risk_shifts=follow_up.risk_shift_table(study, models),
        failures=pd.DataFrame(failures, columns=["scheme", "split", "method", "reason"]),
        fit_notes=pd.DataFrame(counts, columns=["scheme", "method", "note", "splits"]),
        cohorts=description.cohort_table(study),
        characteristics=study_characteristics(study, models),
        outcomes=description.outcome_table(study),
        metrics=description.metric_table(study),
        methods=methods,
        details={name: model.details(level) for name, model in models.items()},
        schemes={records.name: _scheme(plan, records) for records in by_scheme},
        settings=description.settings(study, soundest),
        versions=description.versions(),
        notes=[*plan.notes, *_notes(plan, by_scheme, done, models, tables["estimates"])],
        models=dict(models),
        accounts={
            name: models[name].account(level) if name in models else method.describe()
            for name, method in study.methods.items()
        },
    )


def _gather(plan: Plan, done: Done, name: str, source: str) -> SchemeRecords:
    """It is an error if a scheme, or without any the final fit, is left with no method."""
    records = SchemeRecords(name, plan.study, [s for s in plan.splits if s.scheme == source], done)
    if not records.methods:
        reasons = [f"Method {name!r} " + why for name, why in records.failed.items()]
        raise FitError(reduce(lambda text, more: text + " " + more, reasons))
    return records


def _tables(plan: Plan, by_scheme: list[SchemeRecords]) -> dict[str, pd.DataFrame]:
    pieces = defaultdict(list)
    with one_thread():
        for records in by_scheme:
            for name, piece in plan.schemes[records.name].tables(records):
                if len(piece):
                    pieces[name].append(piece.assign(scheme=records.name)[COLUMNS[name]])
    return {
        name: pd.concat(pieces[name] or [pd.DataFrame(columns=columns)], ignore_index=True)
        for name, columns in COLUMNS.items()
    }


def _method(plan: Plan, name: str, by_scheme: list[SchemeRecords], final: FitRecord) -> dict:
    method = plan.study.methods[name]
    about = {
        "class": type(method).__name__,
        "parameters": plain(method.get_params(deep=False)),
        "terms": list(plan.study.terms[name]),
        "selected": final.selected if final.failure is None else None,
        "failed": {one.name: one.failed[name].anonymous for one in by_scheme if name in one.failed},
    }
    if isinstance(method, Existing):
        about["updated" if method.is_update else "existing"] = True
    return about


def _scheme(plan: Plan, records: SchemeRecords) -> dict[str, Any]:
    scheme = plan.schemes[records.name]
    return {
        "kind": scheme.kind,
        "description": scheme.describe(),
        "settings": scheme.settings(),
        "splits": len(records.splits),
        "shared": len(records.shared),
    }


def _held(records: SchemeRecords) -> Iterator[str]:
    rows: dict[str, set[float]] = defaultdict(set)
    for split, method in product(records.shared, records.methods):
        for column, wild in records.done[split.name][method].held.get(records.name, {}).items():
            rows[column].update(wild)
    for column, wild_rows in rows.items():
        yield (
            f"In {records.name!r}, {column!r} lay far beyond the training range in "
            f"{counted(len(wild_rows), 'scored row')}, and was held at its end or taken as "
            "missing: check the unit."
        )


def _notes(
    plan: Plan,
    by_scheme: list[SchemeRecords],
    done: Done,
    models: Mapping[str, Method],
    summary: pd.DataFrame,
) -> Iterator[str]:
    for name, method in plan.study.methods.items():
        if name in models:
            yield from (f"Method {name!r}: " + warning for warning in models[name].warnings_)
        if failure := done[FINAL][name].failure:
            yield f"Method {name!r} has no final model: " + failure
        if isinstance(method, Existing):
            continue
        if method.chosen_beforehand and (summary["note"] == OPTIMISTIC).any():
            yield f"Internal validation of {name!r} is {OPTIMISTIC}."
    yield from mismatches.in_the_figures(plan.study, models, summary)
    for records in by_scheme:
        yield from _held(records)
        if plan.schemes[records.name].borrows:
            continue  # the failures of those fits are noted with their own scheme
        for name, reason in records.failed.items():
            yield f"Method {name!r} is left out of {records.name!r}. It " + reason
        if lost := len(records.splits) - len(records.shared):
            yield (
                f"A fit failed in {lost} of the {len(records.splits)} splits of {records.name!r}. "
                f"The methods are compared on the other {len(records.shared)}: see the failures."
            )
    for scheme, rows in summary[summary["undefined"] > 0].groupby("scheme", sort=False):
        metrics, methods = listed(rows["metric"].unique(), 4), listed(rows["method"].unique())
        if (rows["splits"] == 1).all():
            yield f"In {scheme!r} there is no value of {metrics} for {methods}."
            continue
        yield (
            f"In some splits of {scheme!r} there is no value of {metrics} for {methods}. The "
            "column 'undefined' counts them, and the estimates are of the other splits."
        )
