"""A study from the command line: plan it, run it, print it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from bayesel.cli import study_file, text
from bayesel.cli.cohorts import Cohorts, Reader
from bayesel.cli.methods import build_methods
from bayesel.cli.options import Given, is_condition, items
from bayesel.cli.progress import showing_progress
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.cli.results_text import results_document, results_text
from bayesel.cli.targets import out_path
from bayesel.cli.workers import local_workers, processes
from bayesel.errors import DataError, require_known
from bayesel.methods.base import Method
from bayesel.storage.folder import PRIVATE, Destination
from bayesel.validation.execution import execute
from bayesel.validation.inputs import columns_in_use
from bayesel.validation.plan import Plan, make_plan
from bayesel.validation.schemes import Optimism, RepeatedCV, Scheme, Sites

DEMO_METHODS = ("projection", "horseshoe", "lasso")
DEMO_NOTES = (
    "The data are the Wisconsin diagnostic breast cancer cohort (Wolberg, Street and Mangasarian), "
    "from scikit-learn. Odds ratios are per standard deviation.",
    "The full model is not compared: the 30 measurements separate the tumours completely, so "
    "maximum likelihood has no estimate.",
)


def run_on_file(names: Sequence[str], given: Given) -> None:
    reading = reading_of(given)
    if not given["outcome"] and not given["survival"]:
        raise DataError("Name the outcome, with --outcome COLUMN or --survival TIME,STATUS.")
    with recorded_warnings() as warned:
        reader = Reader(given, reading)
        methods = build_methods(names, given, reader.names)
        designs = [method.design_options() for method in methods.values()]
        forced = [name for one in designs for name in one.force]
        grouping = [name for one in designs for name in one.grouping]
        in_use = columns_in_use(designs, pd.DataFrame(columns=reader.names))
        cohorts = reader.cohorts(forced, grouping, in_use)
        _hide(cohorts.hidden, methods)
        plan = make_plan(
            methods,
            cohorts.X,
            cohorts.y,
            _schemes(given, cohorts) if "folds" in given else [],
            family=cohorts.families,
            groups=cohorts.roles.get("groups"),
            counts=cohorts.roles.get("counts"),
            horizon=cohorts.horizons,
            threshold=given.get("threshold"),
            baseline=given.get("baseline"),
            level=given["level"],
            importance=not given.get("no_importance"),
            random_state=given["seed"],
        )
    if not any(plan.terms.values()):
        raise DataError(" ".join(["No column is left to be a predictor.", *plan.notes]))
    notes = all_notes(cohorts.notes, warned, plan.notes)
    _run(replace(plan, notes=notes), given, Path(given["data"]).name, reading.missing)


def run_demo(given: Given) -> None:
    from sklearn.datasets import load_breast_cancer

    X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    # One unit is hundreds of standard deviations of some columns. No method depends on the units.
    X, malignant = X / X.std(), (1 - benign).rename("malignant")
    plan = make_plan(DEMO_METHODS, X, malignant, RepeatedCV(5, 1), random_state=given["seed"])
    _run(replace(plan, notes=[*DEMO_NOTES, *plan.notes]), given, "Wisconsin breast cancer", {})


def _hide(columns: list[str], methods: Mapping[str, Method]) -> None:
    """A column that is there for one method's reference is no candidate for the others."""
    for method in methods.values():
        for column in set(columns) - set(method.design_options().grouping):
            method.formula = f"{method.formula or '.'} - `{column}`"


def _schemes(given: Given, cohorts: Cohorts) -> list[Scheme]:
    schemes: list[Scheme] = []
    cv = {key: given[key] for key in ("folds", "repeats") if given[key] is not None}
    if given["no_cv"] and (cv or not (given["external"] or given["optimism"] or given["sites"])):
        raise DataError("--no-cv needs --external, and cannot go with --folds or --repeats.")
    if cv or not (given["optimism"] or given["sites"] or given["no_cv"]):
        schemes.append(RepeatedCV(**cv))
    if given["optimism"]:
        schemes.append(Optimism(given["optimism"]))
    if given["sites"]:
        schemes.append(Sites(cohorts.roles["sites"]))
    return [*schemes, *cohorts.externals]


def _run(plan: Plan, given: Given, data: str, missing: Mapping[str, Any]) -> None:
    metrics, destination = _metrics(plan, given), _destination(given)
    if given["scheduler"] and given["jobs"] is not None:
        raise DataError("--jobs has no effect with --scheduler: the cluster's workers run it all.")
    jobs = min(processes(given["jobs"]), len(plan.splits))
    outcomes = "; ".join(family.describe() for family in plan.study.cohort.families.values())
    about = f"{', '.join(plan.study.methods)} on {len(plan.study.cohort):,} rows, for {outcomes}"
    try:
        with (
            local_workers(),
            showing_progress(text.paragraph(f"Running {about}", "  ")) as progress,
        ):
            results = execute(
                plan,
                n_jobs=jobs,
                progress=progress,
                destination=destination,
                scheduler=given["scheduler"],
                data=data,
                missing_codes=missing,
            )
    except KeyboardInterrupt:
        advice = "The same command resumes." if destination else "With --out, a run can resume."
        raise KeyboardInterrupt(advice) from None
    document = given["json"] and text.as_json(results_document(results))
    click.echo(document or results_text(results, metrics))
    if destination:
        written = (
            f"Wrote {destination.path / 'report.html'}, with the tables and models beside it. Do "
            f"not share {destination.path / PRIVATE}: it holds each patient's predictions."
        )
        click.echo(f"\n{text.paragraph(written)}", err=True)


def _metrics(plan: Plan, given: Given) -> list[str]:
    known = list(dict.fromkeys(metric.name for _, metric in plan.study.columns))
    wanted = items(given.get("metrics", ()))
    for name in wanted:
        require_known(name, [*known, "all"], "--metrics")
    if wanted and given["json"]:
        raise DataError("--metrics has no effect with --json, which holds every measure.")
    return known if "all" in wanted else wanted


def _destination(given: Given) -> Destination | None:
    if (out := out_path(given)) is None:
        return None
    context = click.get_current_context()
    files = [
        given.get("data"),
        *(one for one in given.get("external", ()) if not is_condition(one)),
    ]
    inputs = [Path(name).expanduser() for name in files if name]
    extras = {study_file.NAME: study_file.study_text(str(context.command.name), context.params)}
    if source := context.meta.get(study_file.NAME):
        inputs.append(source)
        if source.resolve() == (out / study_file.NAME).resolve():
            extras = {}  # the file that is being run stays as its author wrote it
    return Destination(out, given["overwrite"], extras, inputs)
