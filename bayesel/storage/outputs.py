"""The files that a study leaves for its readers. None holds a patient's row."""

import re
import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from bayesel.data.writing import write_csv
from bayesel.errors import BayeselWarning, DataError, listed
from bayesel.fitting.coefficients import coefficient_table
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import Account
from bayesel.methods.predictor import Predictor
from bayesel.storage.saved import UNSAVABLE, can_save, unsavable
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
    names = unsavable(results)
    return [f"There is no model file for {listed(names)}: {UNSAVABLE}"] if names else []


def write_outputs(results: Results, folder: Path) -> None:
    for name, table in results.tables().items():
        write_csv(table, folder / f"{name}.csv")
    stems = file_stems(results.methods)
    for method, model in results.models.items():
        if can_save(model) and not results.methods[method].get("existing"):
            model.save(folder / f"{stems[method]}.bayesel")
            effects = model.effects(results.settings["level"])
            write_csv(effects.reset_index(), folder / f"{stems[method]}-effects.csv")
            write_csv(_equations(model, results), folder / f"{stems[method]}-equation.csv")
        for name, table in file_tables(results.accounts[method]).items():
            write_csv(table, folder / f"{stems[method]}-{name}.csv")
    with warnings.catch_warnings(action="ignore", category=BayeselWarning):  # it is in the notes
        results.save(folder / RESULTS)
    results.report(folder / REPORT)


def _equations(model: Predictor, results: Results) -> pd.DataFrame:
    horizons = results.settings["horizons"]
    tables = {n: coefficient_table(one, horizons.get(n)) for n, one in model.models_.items()}
    return by_outcome({name: one.set_index("term") for name, one in tables.items()}).reset_index()


def file_tables(account: Account) -> dict[str, pd.DataFrame]:
    """A final model's tables by name, with their indexes as columns."""
    tables = {} if account.summary is None else {"coefficients": account.summary}
    tables |= {finding.name: finding.rows for finding in account.tables.values()}
    return {
        name: table.reset_index(drop=table.index.names == [None], allow_duplicates=True)
        for name, table in tables.items()
    }
