"""From `compare`'s arguments to a checked study and its splits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd

from bayesel.data.frames import as_pandas, as_table
from bayesel.data.labels import name_list
from bayesel.data.problems import Problems
from bayesel.design import Design, DesignOptions, Encoder, learn_design
from bayesel.errors import DataError, FitError, require_known, require_share
from bayesel.fitting.censoring import censoring_for_scoring
from bayesel.fitting.cohort import Cohort
from bayesel.methods.existing import Existing
from bayesel.runtime import Array, root_seed
from bayesel.validation import existing, horizons, inputs, mismatches, subgroups
from bayesel.validation.records import FINAL, Split
from bayesel.validation.schemes import Scheme, by_name
from bayesel.validation.study import Study, subgroup_column

PER_ROW = ("groups", "sample_weight", "counts")
# These arguments are read into the study's fields, or change no result. Any other is kept in
# `Study.options`, and so reaches the workers and the study's fingerprint.
READ = {"methods", "X", "y", "schemes", "family", *PER_ROW, "horizon", "threshold", "by"}
READ |= {"exclude", "random_state"}
OF_THE_RUN = {"n_jobs", "progress", "out", "overwrite", "scheduler", "source", "labels"}


@dataclass(frozen=True, eq=False)
class Plan:
    """The work to do, the final fit first, and what was noticed in reading the data."""

    study: Study
    schemes: Mapping[str, Scheme]
    splits: list[Split]
    notes: list[str]


def make_plan(given: SimpleNamespace) -> Plan:
    """Check all that can be checked without fitting. `given` holds the arguments of `compare`.

    An error names every fault that can be found before the first of them is mended.
    """
    problems, reading = Problems(), None
    with problems.noting():
        require_share(given.level, "level")
    with problems.noting():
        reading = _Reading(given, problems)
        reading.read()
    problems.refuse()
    assert reading is not None
    return reading.plan()


class _Reading:
    """Each step notes its `problems`, and the next goes as far as it can without it."""

    def __init__(self, given: SimpleNamespace, problems: Problems) -> None:
        self.given, self.problems = given, problems
        self.X, self.y = as_pandas(given.X), as_pandas(given.y)
        self.schemes = by_name(given.schemes)
        self.developed = not any(scheme.takes_all_rows for scheme in self.schemes.values())
        self.methods = inputs.read_methods(given.methods, refit=self.developed)
        self.models = existing.among(self.methods)
        self.per_row = {option: getattr(given, option) for option in PER_ROW}
        self.own_label = (
            existing.purpose(self.methods) if self.developed else next(iter(self.schemes))
        )
        self.notes: list[str] = []
        self.cohorts: dict[str, Cohort] = {}
        self.tables = {self.own_label: as_table(self.X)}

    def read(self) -> None:
        given, noting = self.given, self.problems.noting
        self.seed = root_seed(given.random_state)
        if given.baseline is not None:
            with noting():
                require_known(given.baseline, list(self.methods), "baseline")
        with noting():
            self._read_cohort()
        matched = self._match() if self.cohorts else {}
        if self.cohorts:
            with noting():
                self.thresholds = inputs.read_thresholds(given.threshold, self.cohort)
            with noting():
                self._check_methods()
                self._read_externals()
            self._read_horizons(matched)
        self._read_inputs()
        with noting():
            self._divide()
        self.splits = []
        for scheme in self.schemes.values() if self.cohorts else ():
            with noting():
                self.splits += scheme.splits(self.X, self.cohort, self.seed)

    @property
    def cohort(self) -> Cohort:
        return self.cohorts[self.own_label]

    def _subject(self, label: str, *others: str) -> str:
        return ", ".join([*([] if label == self.own_label else [f"The {label} cohort"]), *others])

    def _model(self, name: str) -> str:
        """An update and its original have the same faults, which are then told once."""
        return "The model" if self.own_label == existing.UPDATING else f"Model {name!r}"

    def _read_cohort(self) -> None:
        fitted = {name: one for name, one in self.methods.items() if name not in self.models}
        stated = inputs.choose_family(self.given.family, fitted, self.y)
        family = existing.family_of(stated, self.models, self.tables[self.own_label], self.y)
        designs = self.designs = {name: one.design_options() for name, one in fitted.items()}
        named = self.named = sorted({c for one in designs.values() for c in one.named_columns})
        reserved = [column for one in self.models.values() for column in one.private_columns]
        reserved = [column for column in reserved if column in self.tables[self.own_label]]
        for column in name_list(self.given.exclude):
            require_known(column, list(self.tables[self.own_label].columns), "exclude")
            reserved.append(column)
        for scheme in self.schemes.values():
            self.X, columns, found = scheme.prepare(self.X, self.given.groups, designs.values())
            reserved += columns
            self.notes += found
        X, per_row = self.X, self.per_row
        only = inputs.columns_in_use(designs.values(), X)
        labels = inputs.label_columns(designs.values(), X)
        cohort = inputs.read_development(
            X, self.y, family, reserved, named, only, labels, **per_row
        )
        self.special = inputs.only_by_name(X, cohort, named, *per_row.values(), *reserved)
        for method in fitted.values():
            method.family = family
        self.cohorts[self.own_label] = cohort

    def _match(self) -> dict[str, Existing]:
        """The existing models that predict these outcomes."""
        matched = {}
        for name, model in self.models.items():
            with self.problems.noting(self._model(name)):
                model.match(self.cohort.families)
                existing.check_time_units(model, self.cohort)
                matched[name] = model
        return matched

    def _check_methods(self) -> None:
        """Each method's terms on all the rows, once its options are known to suit them."""
        self.encoders: dict[str, Encoder] = {}
        designs: dict[DesignOptions, Design] = {}
        for name, options in self.designs.items():
            hidden = sorted(self.special - {*options.named_columns})
            cohort = replace(self.cohort, table=self.cohort.table.drop(columns=hidden))
            with self.problems.noting(f"Method {name!r}"):
                if options not in designs:
                    designs[options] = learn_design(cohort.table, options, cohort.schema)
                # Another method's force does not excuse a column that restates the outcome.
                read = designs[options].encoder.sources
                cohort.refuse_restated_outcomes(
                    [c for c in read if c in self.named and c not in options.named_columns]
                )
                # A method that cannot be fitted to these rows is a result, and the others go on.
                with suppress(FitError):
                    self.methods[name].check(cohort, designs[options])
                self.encoders[name] = designs[options].encoder
        sources = {column for encoder in self.encoders.values() for column in encoder.sources}
        self.columns = [column for column in self.cohort.table if column in sources]
        if self.encoders and not any(encoder.names for encoder in self.encoders.values()):
            raise DataError(" ".join(["No column is left to be a predictor.", *self.cohort.notes]))

    def _read_externals(self) -> None:
        for name, scheme in self.schemes.items():
            with self.problems.noting(self._subject(name)):
                if (table := scheme.own_table()) is None:
                    continue
                self.tables[name] = table
                if (external := scheme.read(self.cohort, self.columns, self.per_row)) is not None:
                    self.cohorts[name] = external
                    for encoder in self.encoders.values():
                        encoder.transform(external.table)  # refuses a level that is new

    def _read_horizons(self, models: Mapping[str, Existing]) -> None:
        given, noting = self.given.horizon, self.problems.noting
        timed = [name for name, family in self.cohort.families.items() if family.needs_time]
        usual = existing.usual_horizons(models, timed)
        with noting():
            self.horizons, self.defaults = horizons.read_horizons(given, self.cohorts, usual)
            for name, model in models.items():
                with noting(self._model(name)):
                    if model.needs_horizon and given is None:
                        raise DataError(
                            "By what time are its risks? Give the horizon.", ["horizon"]
                        )
                    model.check_horizons(self.horizons)

    def _rows(self, label: str) -> Array | slice:
        """Those that have an outcome, or all if that could not be read."""
        return self.cohorts[label].rows if label in self.cohorts else slice(None)

    def _read_inputs(self) -> None:
        self.inputs: dict[str, dict[str, pd.DataFrame]] = {label: {} for label in self.tables}
        for (label, table), (name, model) in product(self.tables.items(), self.models.items()):
            with self.problems.noting(self._subject(label, self._model(name))):
                self.inputs[label][name] = model.read(table.iloc[self._rows(label)])

    def _divide(self) -> None:
        self.divisions: dict[str, list[str]] = {}
        self.codes: dict[str, dict[str, Array]] = {label: {} for label in self.tables}
        for division, own in subgroups.read_by(self.given.by, self.tables[self.own_label]).items():
            columns = {}
            for label, table in self.tables.items():
                with self.problems.noting(self._subject(label)):
                    column = (
                        own if label == self.own_label else subgroups.column_in(division, table)
                    )
                    columns[label] = column.iloc[self._rows(label)]
            with self.problems.noting():
                self.divisions[division.name], codes = subgroups.coded(division, columns)
                for label, found in codes.items():
                    self.codes[label][subgroup_column(division.name)] = found

    def plan(self) -> Plan:
        times, further = horizons.as_outcomes(self.horizons)
        offered, notes = set(self.cohort.table.columns), list(self.notes)
        cohorts = {}
        for label, cohort in self.cohorts.items():
            cohort = existing.with_inputs(cohort, self.inputs[label])
            read = {*self.columns, *(c for model in self.models.values() for c in model.columns)}
            cohort, found = censoring_for_scoring(
                horizons.with_further(cohort, further), read, times
            )
            cohorts[label] = replace(cohort, table=cohort.table.assign(**self.codes[label]))
            subject = "" if label == self.own_label else f"{self._subject(label)}: "
            notes += [subject + note for note in (*cohort.notes, *found)]
        cohort = cohorts.pop(self.own_label) if self.developed else cohorts[self.own_label]
        added = set(cohort.table.columns) - offered
        hidden = {name: list[str]() for name in self.methods}
        for name, design in self.designs.items():
            hidden[name] = sorted(self.special - {*design.named_columns} | added)
        terms = {name: encoder.names for name, encoder in self.encoders.items()}
        given = vars(self.given)
        study = Study(
            methods=self.methods,
            cohort=cohort,
            hidden=hidden,
            given_thresholds=self.thresholds,
            options=SimpleNamespace(**{n: given[n] for n in given if n not in READ | OF_THE_RUN}),
            seed=self.seed,
            terms=terms | {name: model.terms for name, model in self.models.items()},
            externals=cohorts,
            horizons=times,
            further=further,
            divisions=self.divisions,
            developed=self.developed,
            label=self.own_label,
        )
        notes += [*existing.notes(study), *mismatches.in_the_data(study)]
        parts: dict[str, Scheme] = {}
        for name, scheme in self.schemes.items():
            parts |= scheme.parts(name, self.schemes)
        final = Split(FINAL, FINAL, np.arange(len(cohort)), np.arange(0))
        return Plan(study, parts, [final, *self.splits], [*notes, *self.defaults])
