"""`bayesel explore`: the tables that come before modelling."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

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
from bayesel.data.plain import json_text
from bayesel.data.writing import write_csv
from bayesel.errors import DataError
from bayesel.exploration import associations, characteristics, screen_markers
from bayesel.report import text
from bayesel.report.brackets import with_limits
from bayesel.report.table import Table, cells
from bayesel.report.wording import spaced

SHOWN_PAIRS = 15
_GAINS = {"gain": "estimate", "gain_lower": "lower", "gain_upper": "upper"}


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
        click.echo(json_text(tables | {"notes": notes}))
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


def _section(title: str, data: pd.DataFrame) -> str:
    return f"{text.heading(title)}\n{text.table(Table('', cells(data), keys=2))}"


def _strongest(matrix: pd.DataFrame) -> pd.DataFrame:
    first, second = np.triu_indices(len(matrix), 1)
    values = pd.Series(matrix.to_numpy(float)[first, second]).nlargest(SHOWN_PAIRS)
    names = matrix.columns[first[values.index]], matrix.columns[second[values.index]]
    return pd.DataFrame({"variable": names[0], "with": names[1], "Cramér's V": values})


def _shown(tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    yield _section("Characteristics", tables["characteristics"])
    if len(pairs := _strongest(tables["associations"].iloc[:, 1:])):
        yield _section("Strongest associations", pairs)
    for outcome, rows in tables["screening"].groupby("outcome") if "screening" in tables else ():
        gains = rows.filter(like="gain").rename(columns=_GAINS)
        shown = rows[["column", "prior", "rows"]].fillna({"column": rows["marker"]})
        measure, metric = (next(iter(rows[key].dropna()), key) for key in ("measure", "metric"))
        shown[spaced(measure)] = rows.apply(with_limits, axis=1, brief=True)
        shown[f"{metric} gain"] = gains.apply(with_limits, axis=1, brief=True)
        noted = rows[rows["note"].fillna("") != ""]
        yield _section(f"Single markers for {outcome}", shown)
        yield text.notes(f"{row.marker}: {row.note}" for row in noted.itertuples())
