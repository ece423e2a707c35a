"""The rows of a study as every method sees them: a clean table and numeric outcomes."""

from collections.abc import Collection, Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.cells import refuse_rows
from bayesel.data.columns import as_table, clean_outcomes, complete_numbers, predictor_table
from bayesel.data.conforming import conform
from bayesel.data.leaks import restating_columns
from bayesel.design import Schema
from bayesel.errors import DataError, listed, require_known
from bayesel.families import Family, FamilySpec, Outcome, resolve_families
from bayesel.runtime import Array

# Beyond this many patients, counts stay as weights, if there are rows enough to resample whole.
MOST_WRITTEN_OUT = 20_000
LEAST_COUNTED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Cohort:
    """`groups` numbers the rows that must stay together: one patient's, or a bootstrap's copies.

    `rows` gives each row's position in the user's data. `schema` is set inside validation only.
    """

    table: pd.DataFrame
    families: Mapping[str, Family]
    outcomes: Mapping[str, Outcome]
    groups: Array
    rows: Array
    schema: Schema | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    missing_outcomes: int = 0

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Array) -> "Cohort":
        """These rows. Copies of one row share its group, so they leave together."""
        outcomes = {name: outcome.take(rows) for name, outcome in self.outcomes.items()}
        outcomes = {name: o.as_sample() if o.sampled else o for name, o in outcomes.items()}
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        table = self.table.iloc[rows]
        return replace(self, table=table, outcomes=outcomes, groups=groups, rows=self.rows[rows])

    def only(self, name: str) -> "Cohort":
        return replace(
            self, families={name: self.families[name]}, outcomes={name: self.outcomes[name]}
        )

    def check(self) -> None:
        if len(self) < 3:
            raise DataError(f"Only {len(self)} rows have an outcome: nothing can be fitted.")
        for name, family in self.families.items():
            family.check(self.outcomes[name])

    def refuse_restated_outcomes(self, columns: list[str]) -> None:
        table = self.table[columns]
        for name, outcome in self.outcomes.items():
            if found := restating_columns(table, outcome.y, outcome.time):
                subject = "Column {} restates" if len(found) == 1 else "Columns {} each restate"
                raise DataError(
                    f"{subject.format(listed(found))} the outcome {name!r} (complete separation). "
                    "Leave it out, or name it in force if it really is known beforehand."
                )

    @cached_property
    def strata(self) -> Array:
        """A label per combination of the outcomes' strata, in lexical order."""
        labels = [family.strata(self.outcomes[name]) for name, family in self.families.items()]
        return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()

    @property
    def is_grouped(self) -> bool:
        return int(self.groups.max()) + 1 < len(self)

    @property
    def notes(self) -> list[str]:
        """What was left out in reading."""
        notes = [f"Column {name!r} is left out: {why}." for name, why in self.left_out.items()]
        if self.missing_outcomes:
            notes.append(f"{self.missing_outcomes} rows without an outcome are left out.")
        return notes


def outcome_table(y: object) -> pd.DataFrame:
    if isinstance(y, pd.DataFrame):
        return as_table(y)
    if y is None:
        raise DataError("y is missing: give the outcome.")
    if not isinstance(y, pd.Series) and np.ndim(y) == 2:  # type: ignore[arg-type]
        return as_table(y)
    series = y if isinstance(y, pd.Series) else pd.Series(y)
    return series.to_frame("outcome" if series.name is None else str(series.name))


def per_row(values: object, table: pd.DataFrame, option: str) -> pd.Series:
    """A value for each row, given as such or as the name of a column of X."""
    if isinstance(values, str):
        require_known(values, list(table.columns), option)
        return table[values]
    _require_aligned(table, values, option)
    return pd.Series(np.asarray(values), index=table.index, name=option)


def _require_aligned(table: pd.DataFrame, other: object, name: str) -> None:
    if not isinstance(other, Sized):
        raise DataError(f"{name} must have a value for each row, not {other!r}.")
    length = len(other)
    if length != len(table):
        raise DataError(f"X has {len(table)} rows but {name} has {length}.")
    labelled = isinstance(other, pd.Series | pd.DataFrame)
    index = other.index if labelled else table.index  # type: ignore[attr-defined]
    if not index.equals(table.index) and set(index) == set(table.index):
        raise DataError(
            f"X and {name} have the same row labels in different orders. Put them in one order, "
            f"for instance with {name}.loc[X.index]."
        )


def read_cohort(
    X: object,
    y: object,
    family: FamilySpec = None,
    *,
    groups: object = None,
    sample_weight: object = None,
    keep: Collection[str] = (),
    like: pd.DataFrame | None = None,
) -> Cohort:
    """Check and convert the user's data. Columns in `keep` are never left out or refused.

    Rows that are only to be scored are read `like` the table that the models were fitted to.
    """
    table, labels = as_table(X), clean_outcomes(outcome_table(y))
    if isinstance(X, pd.DataFrame):
        _require_aligned(table, y, "y")
    else:
        _require_aligned(table, np.asarray(labels), "y")
    labels = labels.set_axis(table.index)
    families = resolve_families(family, labels)
    outcome_columns = {column for f in families.values() for column in f.outcome_columns}
    named = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    for name in outcome_columns.intersection(table.columns) if named else ():
        if table[name].equals(labels[name]) and name not in keep:
            raise DataError(f"Column {name!r} restates the outcome: leave it out of X.")

    observed = labels[sorted(outcome_columns)].notna().all(axis=1).to_numpy()
    weights = np.ones(len(table))
    if survey := {f.weights for f in families.values()} - {None}:
        if len(survey) > 1 or sample_weight is not None:
            raise DataError("Give one set of weights: in the family, or as sample_weight.")
        (sample_weight,) = survey
    if sample_weight is not None:
        given = per_row(sample_weight, table, "sample_weight")
        weights = complete_numbers(given.to_frame(), str(given.name), "weight")
        refuse_rows(given, weights < 0, "a weight cannot be negative")
    rows = np.flatnonzero(observed & (weights > 0))
    group_codes = np.arange(len(rows))
    if groups is not None:
        given = per_row(groups, table, "groups").iloc[rows]
        refuse_rows(given, given.isna().to_numpy(), "the group is missing")
        group_codes = pd.factorize(given)[0]
        if like is None and not group_codes.any():
            raise DataError("groups: every row is in the same group, so none can be held out.")
    if len(rows) < len(table):
        table, labels = table.iloc[rows], labels.iloc[rows]

    outcomes = {n: f.read(labels, table).weighted(weights[rows]) for n, f in families.items()}
    if survey or (weights % 1).any():  # a fraction cannot be a count of rows
        outcomes = {name: outcome.as_sample() for name, outcome in outcomes.items()}
    missing = int((~observed).sum())
    if like is not None:
        return Cohort(
            conform(table, like, keep), families, outcomes, group_codes, rows, None, {}, missing
        )
    not_terms = [column for f in families.values() for column in f.input_columns]
    not_terms += [name for name in (groups, sample_weight) if isinstance(name, str)]
    candidates = table.drop(columns=[name for name in not_terms if name not in keep])
    predictors, left_out = predictor_table(candidates, keep)
    cohort = Cohort(predictors, families, outcomes, group_codes, rows, None, left_out, missing)
    cohort.check()
    cohort.refuse_restated_outcomes([name for name in predictors if name not in keep])
    return _written_out(cohort, grouped=groups is not None)


def _written_out(cohort: Cohort, grouped: bool) -> Cohort:
    """A row for each patient that a count stands for, so that they can be held out one by one.

    Holding out a whole cell of a table of counts would leave nothing to predict it from.
    """
    outcome = next(iter(cohort.outcomes.values()))
    counts = outcome.weights
    if outcome.sampled or grouped or (counts == 1).all():
        return cohort
    if counts.sum() > MOST_WRITTEN_OUT and len(counts) >= LEAST_COUNTED_ROWS:
        return cohort
    if counts.sum() > 100 * MOST_WRITTEN_OUT:
        raise DataError(
            f"sample_weight counts {counts.sum():.0f} patients in {len(counts)} rows, too many. If "
            "these are a survey's sampling weights, name their column in the family's weights=."
        )
    full = cohort.take(np.arange(len(counts)).repeat(counts.astype(int)))
    outcomes = {name: replace(o, weights=np.ones(len(full))) for name, o in full.outcomes.items()}
    return replace(full, outcomes=outcomes, groups=np.arange(len(full)))
