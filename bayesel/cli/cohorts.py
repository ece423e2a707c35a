"""From the files and the options as typed to X, y and the external cohorts."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bayesel.cli.options import Given
from bayesel.cli.outcomes import Outcomes
from bayesel.cli.reading import load_like
from bayesel.data.conditions import Condition
from bayesel.data.labels import find_name, find_names
from bayesel.data.options import ReadOptions
from bayesel.data.reading import Source
from bayesel.errors import DataError, listed
from bayesel.families import Family
from bayesel.validation.schemes import External

ROLES = ("groups", "counts", "sites", "cohorts")


def is_condition(external: str) -> bool:
    return bool(re.search("[=<>≤≥]", external)) and not Path(external).expanduser().exists()


@dataclass(frozen=True, eq=False)
class Cohorts:
    """`roles` gives the column that each of `ROLES` names. `hidden` are columns of X that are
    there for a reference model to group by, and are no candidates.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    families: dict[str, Family]
    externals: list[External]
    roles: dict[str, str]
    hidden: list[str]
    horizons: dict[str, float] | None
    notes: list[str]


class Reader:
    """The header is known at once. Of the columns, `cohorts` reads only those that are needed."""

    def __init__(self, given: Given, reading: ReadOptions) -> None:
        self._given, self._reading = given, reading
        self._source = Source(given["data"], reading)
        self.names: list[str] = list(self._source.cells.columns)
        self._dropped = find_names(reading.drop, self.names, "--drop")
        self._outcomes = Outcomes(given, self.names)
        self._roles = {
            role: find_name(given[role], self.names, f"--{role}")
            for role in ROLES
            if given.get(role)
        }
        self._externals = list(dict.fromkeys(given.get("external", ())))
        self._filters = [
            Condition.parse(text, self.names, "--external").column
            for text in filter(is_condition, self._externals)
        ]

    def _candidates(self, named: Collection[str]) -> list[str]:
        barred = dict.fromkeys(self._dropped, "is in --drop")
        barred |= dict.fromkeys(self._filters, "tells the external cohort apart")
        barred |= dict.fromkeys(self._outcomes.columns, "gives the outcome")
        only = find_names(self._given["predictors"], self.names, "--predictors")
        for name in (*only, *named):
            if name in barred:
                raise DataError(f"Column {name!r} {barred[name]}, so it cannot be a predictor.")
        if self._given["predictors"]:
            return [name for name in self.names if name in only or name in named]
        return [name for name in self.names if name not in barred]

    def cohorts(self, named: Collection[str] = (), grouping: Collection[str] = ()) -> Cohorts:
        """`named` columns are candidates even if --predictors omits them."""
        outcomes, candidates = self._outcomes, self._candidates(named)
        others = {*self._roles.values(), *outcomes.inputs}
        hidden = [n for n in self.names if n in grouping and n not in {*candidates, *others}]
        kept = {*candidates, *others, *hidden}
        needed = kept | {*outcomes.columns, *self._filters}
        # --drop means no predictor. The outcome, a site or a group is read all the same.
        unread = [name for name in self._dropped if name not in needed]
        self._source.options = self._reading = replace(self._reading, drop=unread)
        cells = self._source.correct().cells
        table = pd.DataFrame({n: self._source.read(cells[n]) for n in self.names if n in needed})
        columns, notes = [name for name in self.names if name in kept], list(self._source.notes)

        development, others_rows = self._separate(table, notes)
        families = outcomes.families(development)
        y = outcomes.labels(development, families)
        externals = []
        for text in self._externals:
            name = text if text in others_rows else Path(text).name
            rows = others_rows[text] if text in others_rows else self._file(text, table, notes)
            try:
                X = rows[[column for column in columns if column in rows]]
                externals.append(External(X, outcomes.labels(rows, families), name))
            except DataError as error:
                raise DataError(f"--external {text}: {error}") from None
        horizons = outcomes.horizons(self._given.get("horizon", ()))
        return Cohorts(
            development[columns], y, families, externals, self._roles, hidden, horizons, notes
        )

    def _separate(
        self, table: pd.DataFrame, notes: list[str]
    ) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """The development rows, and the rows of each condition in --external."""
        conditions = filter(is_condition, self._externals)
        meets = {text: matching_rows(table, text, "--external") for text in conditions}
        if not meets:
            return table, {}
        held_out = pd.DataFrame(meets).any(axis=1, skipna=False)
        if unknown := int(held_out.isna().sum()):
            notes.append(f"{unknown} rows that lack {listed(self._filters)} are left out.")
        development = table[~held_out.fillna(True)]
        if development.empty:
            raise DataError("--external takes every row, and leaves none to fit the models to.")
        externals = {text: table[rows.fillna(False)] for text, rows in meets.items()}
        if groups := self._roles.get("groups"):
            for text, rows in externals.items():
                if shared := rows[groups][rows[groups].isin(development[groups])].nunique():
                    raise DataError(
                        f"--external {text}: {shared} values of {groups!r} have rows on both "
                        "sides, so the cohort is not external."
                    )
        return development, externals

    def _file(self, path: str, like: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        factors = [name for name, column in like.items() if column.dtype.kind == "O"]
        try:
            table, own = load_like(path, self._reading.for_companion(), like.columns, factors)
        except DataError as error:
            raise DataError(f"--external: {error}") from None
        if Path(path).expanduser().samefile(Path(self._given["data"]).expanduser()):
            raise DataError(f"--external: {path} is the file that the models are fitted to.")
        if lacking := [name for name in self._outcomes.columns if name not in table]:
            raise DataError(f"--external: {path} lacks the outcome's {listed(lacking)}.")
        notes += [f"{Path(path).name}: {note}" for note in own]
        return table


def matching_rows(table: pd.DataFrame, text: str, option: str) -> pd.Series:
    """Which rows meet a filter such as `site=va`.

    The result is a nullable boolean, missing where the cell is: such a row is on neither side.
    """
    condition = Condition.parse(text, table.columns, option)
    if not condition.relation:
        raise DataError(f"{option}: give a condition, such as '{condition.column}=VALUE'.")
    rows = condition.holds(table[condition.column]).astype("boolean")
    if not rows.any():
        raise DataError(f"{option}: no row has {condition}.")
    return rows
