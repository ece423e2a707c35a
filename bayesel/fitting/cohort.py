"""The rows of a study as every method sees them: a clean table and numeric outcomes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.data.columns import as_factor, as_numbers, clean_outcomes, predictor_table
from bayesel.data.conforming import conform
from bayesel.data.frames import as_pandas, as_table
from bayesel.data.leaks import restating_columns
from bayesel.data.notation import Notation, notations_of
from bayesel.design import DesignOptions, Schema
from bayesel.design.expressions import sources_of
from bayesel.errors import DataError, counted, listed, require_known
from bayesel.families import Family, FamilySpec, Outcome, resolve_families
from bayesel.fitting.rows import Weights, read_groups, read_weights, require_aligned
from bayesel.fitting.rows import per_row as per_row
from bayesel.runtime import Array

# Beyond this many patients, counts stay as weights, if there are rows enough to resample whole.
MOST_WRITTEN_OUT = 20_000
LEAST_COUNTED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Cohort:
    """`groups` numbers the rows that must stay together: one patient's, or a bootstrap's copies.

    `rows` gives each row's position in the user's data. `schema` is set inside validation only.
    `grouped_by` names the identifier that gave the groups, if the user named none. `columns` lists
    all those of X, and `notations` and `time_units` say how inputs and times were written.
    `typed_labels` has an outcome's labels as text, where y held its numbers as text.
    `grouping` names the columns that were read as the labels of group terms.
    """

    table: pd.DataFrame
    families: Mapping[str, Family]
    outcomes: Mapping[str, Outcome]
    groups: Array
    rows: Array
    schema: Schema | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    missing_outcomes: int = 0
    grouped_by: str | None = None
    columns: tuple[str, ...] = ()
    notations: Mapping[str, Notation] = field(default_factory=dict)
    time_units: Mapping[str, str] = field(default_factory=dict)
    typed_labels: Mapping[str, list[str]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    grouping: tuple[str, ...] = ()

    __repr__ = brief_repr

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Array) -> "Cohort":
        """These rows. Copies of one row share its group, so they leave together."""
        outcomes = {name: outcome.take(rows) for name, outcome in self.outcomes.items()}
        outcomes = {name: o.as_sample() if o.sampled else o for name, o in outcomes.items()}
        outcomes = {name: _copies_apart(outcome, rows) for name, outcome in outcomes.items()}
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        table = self.table.iloc[rows]
        return replace(self, table=table, outcomes=outcomes, groups=groups, rows=self.rows[rows])

    def only(self, name: str) -> "Cohort":
        return replace(
            self, families={name: self.families[name]}, outcomes={name: self.outcomes[name]}
        )

    def check(self) -> None:
        if len(self) < 3:
            raise DataError(
                f"Too few rows have an outcome to fit anything (n_samples = {len(self)})."
            )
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
        labels = [family.fold_labels(self.outcomes[name]) for name, family in self.families.items()]
        return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()

    @property
    def is_grouped(self) -> bool:
        return int(self.groups.max()) + 1 < len(self)

    @property
    def notes(self) -> list[str]:
        """What was left out in reading."""
        notes = [f"Column {name!r} is left out: {why}." for name, why in self.left_out.items()]
        if self.grouped_by is not None:
            notes.append(
                f"{self.grouped_by!r} repeats, so it is taken as the groups: {len(self)} rows of "
                f"{self.groups.max() + 1} patients. A patient's rows are held out together, and "
                "tests and intervals allow for their likeness."
            )
        if self.missing_outcomes:
            notes.append(f"{self.missing_outcomes} rows without an outcome are left out.")
        return [*notes, *self.remarks]


def _copies_apart(outcome: Outcome, rows: Array) -> Outcome:
    """A bootstrap's copies of a patient stand for other patients, so each is its own cluster."""
    if outcome.clusters is None:
        return outcome
    copy = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return replace(outcome, clusters=pd.factorize(outcome.clusters * len(rows) + copy)[0])


def outcome_table(y: object) -> pd.DataFrame:
    y = as_pandas(y)
    if isinstance(y, pd.DataFrame):
        return as_table(y)
    if y is None:
        raise DataError("The fit requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series) and hasattr(y, "__array__"):
        y = np.asarray(y)
    if not isinstance(y, pd.Series) and np.ndim(y) == 2:  # type: ignore[arg-type]
        return as_table(y)
    series = y if isinstance(y, pd.Series) else pd.Series(y)
    return series.to_frame("outcome" if series.name is None else str(series.name))


def columns_read(options: DesignOptions, X: object) -> set[str] | None:
    """The only columns that these terms and their reference use, or None if they use all."""
    if options.formula is None:
        return None
    every = list(as_table(X).columns)
    formulas = filter(None, [options.formula, options.reference])
    atoms = {atom for formula in formulas for term in formula.products(every) for atom in term}
    used = {name for atom in atoms for name in sources_of(atom.expression)}
    # A mistyped name is best reported beside all the names that it might be.
    known = {name for one in (options.formula, options.reference) if one for name in one.columns}
    return used | {*options.force, *options.grouping} if known <= {*every} else None


def read_cohort(
    X: object,
    y: object,
    family: FamilySpec = None,
    *,
    groups: object = None,
    sample_weight: object = None,
    counts: object = None,
    keep: Collection[str] = (),
    only: Collection[str] | None = None,
    grouping: Collection[str] = (),
    like: pd.DataFrame | None = None,
) -> Cohort:
    """Check and convert the user's data. Columns in `keep` are never left out or refused.

    With `only`, no other column is read as a predictor. Rows that are only to be scored are read
    `like` the table that the models were fitted to. The `grouping` columns of group terms are
    kept as labels, even if they look like numbers, and may have new ones. Unless it is in `keep`
    too, such a column may still be the identifier that gives the groups.
    """
    X, y = as_pandas(X), as_pandas(y)
    given = table = as_table(X)
    labels = clean_outcomes(outcome_table(y))
    require_aligned(table, y if isinstance(X, pd.DataFrame) else np.asarray(labels), "y")
    labels = labels.set_axis(table.index)
    families = resolve_families(family, labels)
    entries = [one.entry_column for one in families.values() if one.entry_column]
    table, labels = _with_design_columns(table, labels, families.values(), entries)
    written = table
    outcome_columns = {column for f in families.values() for column in f.outcome_columns}
    named = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    for name in outcome_columns.intersection(table.columns) if named else ():
        is_candidate = name not in (*keep, *entries) and (only is None or name in only)
        if is_candidate and table[name].equals(labels[name]):
            raise DataError(f"Column {name!r} restates the outcome: leave it out of X.")

    observed = labels[sorted(outcome_columns)].notna().all(axis=1).to_numpy()
    weights = read_weights(table, families.values(), sample_weight, counts)
    weights, unfollowed, remarks = _followed(weights, labels, observed, families.values())
    rows = np.flatnonzero(observed & (weights.values > 0))
    not_terms = [column for f in families.values() for column in f.input_columns]
    not_terms += [name for name in entries if name in table]
    not_terms += [name for name in (groups, weights.column) if isinstance(name, str)]
    ignored = [*not_terms, *keep]
    group_codes, grouped_by = read_groups(table, rows, groups, ignored)
    if groups is not None and like is None and not group_codes.any():
        raise DataError("groups: every row is in the same group, so none can be held out.")
    if len(rows) < len(table):
        table, labels = table.iloc[rows], labels.iloc[rows]

    clusters = group_codes if group_codes.max(initial=-1) + 1 < len(rows) else None
    remarks += [note for one in families.values() for note in _new_levels(one, table)]
    families = {name: one.with_inputs(table) for name, one in families.items()}
    outcomes = {
        name: replace(weights.applied(one.read(labels, table), rows), clusters=clusters)
        for name, one in families.items()
    }
    remarks += [note for n, one in families.items() for note in one.reading_notes(outcomes[n])]
    cohort = Cohort(table, families, outcomes, group_codes, rows, remarks=tuple(remarks))
    missing = int((~observed).sum()) + unfollowed
    cohort = replace(cohort, missing_outcomes=missing, grouped_by=grouped_by, grouping=(*grouping,))
    keep = {*keep, *grouping}
    if like is not None:
        return replace(cohort, table=conform(table, like, keep))
    unused = [] if only is None else table.columns.difference(list(only)).tolist()
    unread = {*unused, *(name for name in not_terms if name not in keep)}
    unread |= {grouped_by}.intersection(table.columns) - {*grouping}
    predictors, left_out = predictor_table(table.drop(columns=list(unread)), keep, grouping)
    # A formula that subtracts a column needs its name, and none of its cells.
    predictors = predictors.assign(**{name: np.nan for name in unused if name in keep})
    inputs = {
        column: (as_factor if column in one.input_levels else as_numbers)(table[column])
        for one in families.values()
        for column in one.input_columns
    }
    cohort = replace(
        cohort,
        table=predictors,
        left_out=left_out,
        columns=tuple(given.columns),
        notations=notations_of(written, predictors.assign(**inputs)),
        time_units=_time_units(outcome_table(y), labels, families),
        typed_labels=_typed_labels(outcome_table(y).iloc[rows], labels, families),
    )
    cohort.check()
    cohort.refuse_restated_outcomes([name for name in predictors if name not in keep])
    return cohort if counts is None or groups is not None or grouped_by else _written_out(cohort)


def _with_design_columns(
    table: pd.DataFrame, labels: pd.DataFrame, families: Iterable[Family], entries: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """X with any strata and y with any time of entry, in whichever of the two they were given."""
    for name in entries:
        require_known(name, [*labels.columns, *table.columns], "entry")
        if name not in labels:
            labels = labels.assign(**{name: clean_outcomes(table[[name]])[name]})
    for name in (name for family in families for name in family.input_levels):
        if name in labels and name not in table:
            table = table.assign(**{name: labels[name]})
    return table, labels


def _followed(
    weights: Weights, labels: pd.DataFrame, observed: Array, families: Iterable[Family]
) -> tuple[Weights, int, list[str]]:
    """The weights less the rows whose follow-up gives no outcome, their number, and a note."""
    used, factors = observed & (weights.values > 0), np.ones(len(labels))
    for family in families:
        if family.time_column and used.any():
            factors[used] *= family.row_factors(labels[used], weights.values[used])
    if not (lost := int((factors == 0).sum())):
        return weights, 0, []
    if lost == used.sum():
        raise DataError("No row was followed for long enough to have an outcome. Check the unit.")
    is_weighted = factors.max() > 1 + 1e-9
    note = f"Those left out include {counted(lost, 'row')} with no time at risk after entry."
    if is_weighted:
        note = (
            f"With {counted(lost, 'row')} censored too soon to have an outcome, the others are "
            "weighted by the inverse chance of staying uncensored."
        )
    sampled = weights.sampled or is_weighted
    return replace(weights, values=weights.values * factors, sampled=sampled), lost, [note]


def _new_levels(family: Family, table: pd.DataFrame) -> Iterator[str]:
    for name, known in family.input_levels.items():
        if known and (new := family.with_inputs(table).input_levels[name][len(known) :]):
            yield (
                f"The development cohort had no {name} {listed(new)}. Risks there come from the "
                "mean baseline hazard of its own strata."
            )


def _time_units(
    given: pd.DataFrame, labels: pd.DataFrame, families: Mapping[str, Family]
) -> dict[str, str]:
    times = {name: one.time_column for name, one in families.items() if one.time_column}
    notations = notations_of(given, labels[list(dict.fromkeys(times.values()))])
    return {name: notations[time].unit for name, time in times.items() if notations[time].unit}


def _typed_labels(
    given: pd.DataFrame, labels: pd.DataFrame, families: Mapping[str, Family]
) -> dict[str, list[str]]:
    found = {}
    for name, family in families.items():
        typed, read = given[family.column], labels[family.column]
        is_converted = pd.api.types.is_string_dtype(typed) and read.dtype.kind != "O"
        if is_converted and family.has_classes:
            spellings = dict(zip(read.tolist(), typed.tolist(), strict=True))
            found[name] = [spellings.get(label, str(label)) for label in family.labels]
    return found


def _written_out(cohort: Cohort) -> Cohort:
    """A row for each patient that a count stands for, so that they can be held out one by one.

    Holding out a whole cell of a table of counts would leave nothing to predict it from.
    """
    counts = next(iter(cohort.outcomes.values())).weights
    if counts.sum() > MOST_WRITTEN_OUT and len(counts) >= LEAST_COUNTED_ROWS:
        return cohort
    if counts.sum() > 100 * MOST_WRITTEN_OUT:
        raise DataError(
            f"counts: {counts.sum():.0f} patients in {len(counts)} rows are too many. If these "
            "are a survey's sampling weights, give them as sample_weight."
        )
    full = cohort.take(np.arange(len(counts)).repeat(counts.astype(int)))
    outcomes = {name: replace(o, weights=np.ones(len(full))) for name, o in full.outcomes.items()}
    return replace(full, outcomes=outcomes, groups=np.arange(len(full)))
