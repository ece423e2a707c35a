"""The files that a study leaves for its readers. None holds a patient's row."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bayesel.data.writing import write_csv
from bayesel.errors import BayeselWarning, DataError, listed
from bayesel.storage.saved import UNSAVABLE, can_save
from bayesel.validation.results import Results

REPORT = "report.html"
RESULTS = "results.bayesel"
_TABLES = [name for name, kind in Results.__annotations__.items() if kind is pd.DataFrame]


def file_stems(methods: Collection[str]) -> dict[str, str]:
    """Each method's name, as a file's name may spell it on any system."""
    stems = {name: re.sub(r"\W+", "_", name)[:80] or "_" for name in methods}
    taken = {Path(RESULTS).stem: "the results"}
    for name, stem in stems.items():
        if (other := taken.setdefault(stem.casefold(), repr(name))) != repr(name):
            raise DataError(f"out: the method {name!r} and {other} would share a file. Rename it.")
    return stems


def patterns(methods: Collection[str]) -> list[str]:
    """The names that `write_outputs` may use, known before any fit."""
    tables = [f"{name}.csv" for name in ("summary", "differences", *_TABLES)]
    stems = file_stems(methods).values()
    return [REPORT, RESULTS, *tables, *(s + end for s in stems for end in (".bayesel", "-*.csv"))]


def missing_models(results: Results) -> list[str]:
    """A note on the methods that get no model file, if there are any."""
    names = [name for name, model in results.models.items() if not can_save(model)]
    return [f"There is no model file for {listed(names)}: {UNSAVABLE}"] * bool(names)


def write_outputs(results: Results, folder: Path) -> None:
    for name, table in results.tables().items():
        write_csv(table, folder / f"{name}.csv")
    stems = file_stems(results.methods)
    for method, model in results.models.items():
        if can_save(model):
            model.save(folder / f"{stems[method]}.bayesel")
        for name, table in model_tables(results.details[method]):
            write_csv(table, folder / f"{stems[method]}-{name}.csv")
    with warnings.catch_warnings(action="ignore", category=BayeselWarning):  # it is in the notes
        results.save(folder / RESULTS)
    results.report(folder / REPORT)


def model_tables(details: Mapping[str, Any]) -> Iterator[tuple[str, pd.DataFrame]]:
    """A final model's tables by name, with their indexes as columns."""
    for name, value in details.items():
        found = {"coefficients" if name == "summary" else name.rstrip("_"): value}
        if name == "path_" and isinstance(value, Mapping):
            found = {"path": value["table"]}
            found |= {part: value[part] for part in ("reference", "sizes", "stability")}
        for label, table in found.items():
            if label == "resamples":
                continue  # a thousand rows that the failures and frequencies sum up
            if isinstance(table, pd.DataFrame):
                unnamed = table.index.names == [None] and table.index.dtype.kind == "i"
                yield label, table.reset_index(drop=unnamed, allow_duplicates=True)
