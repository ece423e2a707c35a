"""From the files and the options as typed to X, y and the external cohorts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bayesel.cli.options import Given, is_condition
from bayesel.cli.outcomes import Outcomes
from bayesel.cli.reading import load_like
from bayesel.data.conditions import Condition
from bayesel.data.labels import find_name, find_names, match_name
from bayesel.data.options import ReadOptions
from bayesel.data.reading import Source
from bayesel.data.roles import may_name_identifier
from bayesel.errors import DataError, listed
from bayesel.families import Family
from bayesel.fitting.rows import repeated_identifiers
from bayesel.validation.numbering import numbered_apart, patients_of
from bayesel.validation.schemes import External

ROLES = ("groups", "counts", "sites", "cohorts")


@dataclass(frozen=True, eq=False)
class Cohorts:
    """`roles` gives the column that each of `ROLES` names. `hidden` are columns of X that are
    there for a reference model's groups, for subgroups or for an existing model, and are no
    candidates.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    families: dict[str, Family]
    externals: list[External]
    roles: dict[str, str]
    hidden: list[str]
    horizons: dict[str, list[float]] | None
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

    def take_as_labels(self, names: Collection[str]) -> None:
        """As --categorical does, so that wards 7 and 7A are both wards."""
        declared = [*self._reading.categorical, *(name for name in names if name in self.names)]
        self._reading = replace(self._reading, categorical=declared)

    def cohorts(
        self,
        named: Collection[str] = (),
        grouping: Collection[str] = (),
        in_use: Collection[str] | None = None,
        also: Collection[str] = (),
    ) -> Cohorts:
        """`named` columns are candidates even if --predictors omits them. With `in_use`, the
        methods' formulas read no other column. Those in `also` are read, candidates or not.
        """
        outcomes, candidates = self._outcomes, self._candidates(named)
        candidates = [name for name in candidates if in_use is None or name in in_use]
        others = {*self._roles.values(), *outcomes.inputs}
        wanted = {*grouping, *(match_name(name, self.names) for name in also)}
        hidden = [n for n in self.names if n in wanted and n not in {*candidates, *others}]
        kept = {*candidates, *others, *hidden}
        table = self._table(kept | {*outcomes.columns, *self._filters})
        notes = list(self._source.notes)

        not_patients = {*named, *grouping, *others, *outcomes.columns, *self._filters}
        development, others_rows = self._separate(table, not_patients, notes)
        # An identifier still gives the groups when --predictors or --drop leaves it out.
        kept |= {*repeated_identifiers(development, not_patients)}
        columns = [name for name in self.names if name in kept]
        families = outcomes.families(development)
        y = outcomes.labels(development, families)
        externals = []
        for text in self._externals:
            name = text if text in others_rows else Path(text).name
            rows = others_rows[text] if text in others_rows else self._file(text, table, notes)
            try:
                identifiers = {*filter(may_name_identifier, rows.columns)} - not_patients
                X = rows[[column for column in rows if column in kept | identifiers]]
                externals.append(External(X, outcomes.labels(rows, families), name))
            except DataError as error:
                raise DataError(f"--external {text}: " + error.message) from None
        horizons = outcomes.horizons(self._given.get("horizon", ()))
        return Cohorts(
            development[columns], y, families, externals, self._roles, hidden, horizons, notes
        )

    def _table(self, needed: set[str]) -> pd.DataFrame:
        """These columns, and any other that may identify patients, which stays as typed."""
        identifiers = [n for n in self.names if n not in needed and may_name_identifier(n)]
        # --drop means no predictor. The outcome, a site or a group is read all the same.
        unread = [name for name in self._dropped if name not in {*needed, *identifiers}]
        self.take_as_labels(self._outcomes.strata)
        self._source.options = replace(self._reading, drop=unread)
        self._reading = self._source.options
        source = self._source.correct()
        table = source.table([name for name in self.names if name in needed])
        return table.assign(**{name: source.cells[name] for name in identifiers})

    def _separate(
        self, table: pd.DataFrame, not_patients: Collection[str], notes: list[str]
    ) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """The development rows, and the rows of each condition in --external."""
        conditions = filter(is_condition, self._externals)
        meets = {text: matching_rows(table, text, "--external") for text in conditions}
        if not meets:
            return table, {}
        held_out = pd.DataFrame(meets).any(axis=1, skipna=False)
        if unknown := int(held_out.isna().sum()):
            notes.append(f"{unknown} rows that lack {listed(self._filters)} are left out.")
        is_developed, groups = ~held_out.fillna(True), self._roles.get("groups")
        if not is_developed.any():
            raise DataError("--external takes every row, and leaves none to fit the models to.")
        for text, rows in meets.items():
            condition = Condition.parse(text, table.columns, "--external")
            sites = table[condition.column] if condition.relation in ("=", "!=") else rows
            table, found = numbered_apart(table, sites, groups, not_patients)
            notes += found
        if (patients := patients_of(table, groups, not_patients)) is not None:
            for text, rows in meets.items():
                own = patients[rows.fillna(False)]
                if shared := own[own.isin(patients[is_developed])].nunique():
                    raise DataError(
                        f"--external {text}: {shared} values of {patients.name!r} have rows on "
                        "both sides, so the cohort is not external. Leave those patients out of "
                        "one side or, if they are different people, give them different numbers."
                    )
        return table[is_developed], {t: table[rows.fillna(False)] for t, rows in meets.items()}

    def _file(self, path: str, like: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        factors = [name for name, column in like.items() if column.dtype.kind == "O"]
        try:
            table, own = load_like(path, self._reading.for_companion(), like.columns, factors)
        except DataError as error:
            raise DataError("--external: " + error.message) from None
        if Path(path).expanduser().samefile(Path(self._given["data"]).expanduser()):
            raise DataError(f"--external: {path} is the file that the models are fitted to.")
        if lacking := [name for name in self._outcomes.columns if name not in table]:
            raise DataError(f"--external: {path} lacks the outcome's {listed(lacking)}.")
        notes += [f"{Path(path).name}: " + note for note in own]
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
