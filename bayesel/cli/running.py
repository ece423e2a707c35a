"""A study from the command line: read the data, call `compare`, and print."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import pandas as pd

from bayesel.cli import study_file
from bayesel.cli.cohorts import Cohorts, Reader
from bayesel.cli.existing import existing_models
from bayesel.cli.methods import build_methods
from bayesel.cli.options import AS_GIVEN, Given, is_condition, items
from bayesel.cli.progress import showing_progress
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.cli.targets import out_path
from bayesel.cli.workers import local_workers, processes
from bayesel.data.labels import split_names
from bayesel.data.plain import json_text
from bayesel.errors import DataError, listed, require_known
from bayesel.families import Family, resolve_families
from bayesel.methods.base import Method
from bayesel.metrics import metrics_for
from bayesel.report import text
from bayesel.report.document import results_document
from bayesel.report.screen import results_text
from bayesel.storage.folder import PRIVATE
from bayesel.storage.outputs import REPORT
from bayesel.validation.compare import Provenance, compare
from bayesel.validation.inputs import columns_in_use
from bayesel.validation.results import Results
from bayesel.validation.schemes import Optimism, RepeatedCV, Scheme, Sites
from bayesel.validation.subgroups import columns_named

DEMO_METHODS = ("projection", "horseshoe", "lasso")
DEMO_NOTES = (
    "The data are the Wisconsin diagnostic breast cancer cohort (Wolberg, Street and Mangasarian), "
    "from scikit-learn. Odds ratios are per standard deviation.",
    "The full model is not compared: the 30 measurements separate the tumours completely, so "
    "maximum likelihood has no estimate.",
)


def run_on_file(names: Sequence[str], given: Given) -> None:
    reading = reading_of(given)
    models = existing_models(given["saved"], given) if "saved" in given else {}
    with recorded_warnings() as warned:
        reader = Reader(given, reading)
        methods = build_methods(names, given, reader.names)
        designs = [method.design_options() for method in methods.values()]
        forced = [name for one in designs for name in one.force]
        grouping = [name for one in designs for name in one.grouping]
        reader.take_as_labels([n for n in grouping if all(n in one.grouping for one in designs)])
        in_use = columns_in_use(designs, pd.DataFrame(columns=reader.names))
        by = split_names(given.get("by"), reader.names)
        also = [*columns_named(by, reader.names), *(c for m in models.values() for c in m.columns)]
        cohorts = reader.cohorts(forced, grouping, in_use, also)
    if shared := methods.keys() & models.keys():
        raise DataError(f"A method and a model are both called {listed(shared)}. Use LABEL=METHOD.")
    source = Provenance(Path(given["data"]).name, all_notes(cohorts.notes, warned), reading.missing)
    study: dict[str, Any] = {key: given[key] for key in AS_GIVEN if key in given}
    study |= {role: cohorts.roles.get(role) for role in ("groups", "counts")}
    study |= {"horizon": cohorts.horizons, "importance": not given.get("no_importance")}
    study |= {"points": True} if given.get("points") else {}
    study |= {"schemes": _schemes(given, cohorts) if "folds" in given else []}
    study |= {"by": by, "exclude": cohorts.hidden}
    _compare(given, source, methods | models, cohorts.X, cohorts.y, cohorts.families, **study)


def run_demo(given: Given) -> None:
    from sklearn.datasets import load_breast_cancer

    X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    # One unit is hundreds of standard deviations of some columns. No method depends on the units.
    X, y = X / X.std(), (1 - benign).to_frame("malignant")
    source, families = Provenance("Wisconsin breast cancer", DEMO_NOTES), resolve_families(None, y)
    _compare(given, source, DEMO_METHODS, X, y, families, schemes=RepeatedCV(5, 1))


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


def _compare(
    given: Given,
    source: Provenance,
    methods: Mapping[str, Method] | Sequence[str],
    X: pd.DataFrame,
    y: pd.DataFrame,
    families: Mapping[str, Family],
    **study: Any,
) -> None:
    outcomes = "; ".join(family.describe() for family in families.values())
    title = f"Running {', '.join(methods)} on {len(y.dropna()):,} rows, for {outcomes}"
    call = partial(compare, methods, X, y, family=families, **study)
    run_study(given, source, title, families, call)


def run_study(
    given: Given,
    source: Provenance,
    title: str,
    families: Mapping[str, Family],
    call: Callable[..., Results],
) -> Results:
    """Call with the options of the run, and print what it found."""
    metrics, out = _metrics(families, given), out_path(given)
    n_jobs = None if given["scheduler"] else processes(given["jobs"])
    showing = showing_progress(title, n_jobs)
    try:
        with local_workers(), showing as progress, recorded_warnings() as warned:
            results = call(
                random_state=given["seed"],
                n_jobs=n_jobs,
                progress=progress,
                out=out,
                overwrite=given["overwrite"],
                scheduler=given["scheduler"],
                source=_with_files(source, given, out) if out else source,
            )
    except KeyboardInterrupt:
        advice = "The same command resumes." if out else "With --out, a run can resume."
        raise KeyboardInterrupt(advice) from None
    # The warnings are the notes with their row numbers, which stored results leave out.
    results = replace(results, notes=all_notes(warned))
    if given["json"]:
        click.echo(json_text(results_document(results)))
    else:
        click.echo(results_text(results, metrics))
    if out:
        written = (
            f"Wrote {out / REPORT}, with the tables and models beside it. For Word, run: bayesel "
            f"report {out} paper.docx. Do not share "
            f"{out / PRIVATE}: it holds each patient's predictions."
        )
        click.echo(f"\n{text.paragraph(written)}", err=True)
    return results


def _metrics(families: Mapping[str, Family], given: Given) -> list[str]:
    """Checked before the run, which may take hours."""
    known = [metric.name for family in families.values() for metric in metrics_for(family)]
    wanted = items(given.get("metrics", ()))
    for name in wanted:
        require_known(name, [*dict.fromkeys(known), "terms", "all"], "--metrics")
    if wanted and given["json"]:
        raise DataError("--metrics has no effect with --json, which holds every measure.")
    return [*known, "terms"] if "all" in wanted else wanted


def _with_files(source: Provenance, given: Given, out: Path) -> Provenance:
    """With the inputs, which are never overwritten, and a study file to write."""
    context = click.get_current_context()
    files = [
        given.get("data"),
        given.get("labels"),
        *given.get("models", ()),
        *given.get("saved", ()),
    ]
    files += [text for text in given.get("external", ()) if not is_condition(text)]
    inputs = [Path(name).expanduser() for name in files if name]
    extras = {study_file.NAME: study_file.study_text(str(context.command.name), context.params)}
    if running := context.meta.get(study_file.NAME):
        inputs.append(running)
        if running.resolve() == (out / study_file.NAME).resolve():
            extras = {}  # the file that is being run stays as its author wrote it
    return replace(source, inputs=inputs, extras=extras)
