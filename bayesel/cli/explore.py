"""`bayesel explore`: the tables that come before modelling."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import click
import pandas as pd

from bayesel.cli import text
from bayesel.cli.cohorts import Reader
from bayesel.cli.options import (
    SCREENING,
    Given,
    flag_of,
    items,
)
from bayesel.cli.reading import all_notes, reading_of, recorded_warnings
from bayesel.cli.targets import check_target, out_path
from bayesel.cli.workers import local_workers, processes
from bayesel.data.disk import writing
from bayesel.data.labels import find_names
from bayesel.data.options import ReadOptions
from bayesel.data.writing import write_csv
from bayesel.errors import DataError
from bayesel.exploration import associations, characteristics, screen_markers

SHOWN_PAIRS = 15


def run_explore(given: Given) -> None:
    reading = reading_of(given)

    for key in (*SCREENING, "groups", "jobs"):
        if given[key] not in (None, ()) and not given["screen"]:
            raise DataError(f"{flag_of(key)} applies to screening: add --screen.")
    if given["screen"] and not (given["outcome"] or given["survival"]):
        raise DataError("--screen needs --outcome or --survival.")
    paths = _targets(given)
    with recorded_warnings() as warned:
        tables, notes = _tables(given, reading)
    notes = all_notes(notes, warned)
    for name, path in paths.items():
        write_csv(tables[name], path)
    if given["json"]:
        click.echo(text.as_json(tables | {"notes": notes}))
    else:
        click.echo(text.joined([*_shown(tables), text.notes(notes)]))


def _targets(given: Given) -> dict[str, Path]:

    if (out := out_path(given)) is None:
        return {}
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    names = ["characteristics", "associations", *(["screening"] if given["screen"] else [])]
    paths = {name: out / f"{name}.csv" for name in names}
    for path in paths.values():
        check_target(path, [given["data"]], given["overwrite"])
    return paths


def _tables(given: Given, reading: ReadOptions) -> tuple[dict[str, pd.DataFrame], list[str]]:

    reader = Reader(given, reading)
    adjust = find_names(given["adjust"], reader.names, "--adjust")
    study = reader.cohorts(adjust)
    cohorts, groups = study.roles.get("cohorts"), study.roles.get("groups")
    y, family = (study.y, study.families) if study.families else (None, None)
    X = study.X.drop(columns=[groups] if groups else [])
    tables = {
        "characteristics": characteristics(X, y, family=family, cohorts=cohorts).reset_index(),
        "associations": associations(X, y, family=family).reset_index(allow_duplicates=True),
    }
    if given["screen"]:
        settings = {key: given[key] for key in ("not_taken", "folds", "repeats") if given[key]}
        settings |= {key: items(given[key]) for key in ("priors", "validate") if given[key]}
        settings |= {"groups": groups, "random_state": given["seed"]}
        X = study.X.drop(columns=[cohorts] if cohorts and cohorts not in adjust else [])
        jobs = processes(given["jobs"])
        click.echo("Screening the markers", err=True)
        with local_workers():
            tables["screening"] = screen_markers(
                X, y, adjust, family=family, n_jobs=jobs, **settings
            )
    return tables, study.notes


def _shown(tables: dict[str, pd.DataFrame]) -> Iterator[str]:

    yield f"{text.heading('Characteristics')}\n{text.table(tables['characteristics'], 2)}"
    names, matrix = tables["associations"].columns[1:], tables["associations"].to_numpy()[:, 1:]
    found = [(names[a], names[b], matrix[a, b]) for a, b in combinations(range(len(names)), 2)]
    pairs = pd.DataFrame(found, columns=["variable", "with", "Cramér's V"])
    if len(pairs):
        strongest = text.table(pairs.nlargest(SHOWN_PAIRS, "Cramér's V"), 2)
        yield f"{text.heading('Strongest associations')}\n{strongest}"
    for outcome, rows in tables["screening"].groupby("outcome") if "screening" in tables else ():
        gains = rows[["gain", "gain_lower", "gain_upper"]].set_axis(
            ["estimate", "lower", "upper"], axis=1
        )
        shown = rows[["column", "prior", "rows"]].assign(
            column=rows["column"].fillna(rows["marker"])
        )
        measure, metric = (next(iter(rows[key].dropna()), key) for key in ("measure", "metric"))
        shown[measure.replace("_", " ")] = rows.apply(text.interval, axis=1)
        shown[f"{metric} gain"] = gains.apply(text.interval, axis=1)
        noted = rows[rows["note"].fillna("") != ""]
        yield f"{text.heading(f'Single markers for {outcome}')}\n{text.table(shown, 2)}"
        yield text.notes(f"{row.marker}: {row.note}" for row in noted.itertuples())
