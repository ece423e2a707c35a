"""From `compare`'s arguments to a checked study and its splits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from bayesel.data.frames import as_pandas
from bayesel.design import Design, DesignOptions, Encoder, learn_design
from bayesel.errors import DataError, FitError, require_known, require_share
from bayesel.fitting.censoring import censoring_for_scoring
from bayesel.runtime import root_seed
from bayesel.validation import inputs
from bayesel.validation.records import FINAL, Split
from bayesel.validation.schemes import Scheme, by_name
from bayesel.validation.study import Study

PER_ROW = ("groups", "sample_weight", "counts")
# These arguments are read into the study's fields, or change no result. Any other is kept in
# `Study.options`, and so reaches the workers and the study's fingerprint.
READ = {"methods", "X", "y", "schemes", "family", *PER_ROW, "horizon", "threshold", "random_state"}
OF_THE_RUN = {"n_jobs", "progress", "out", "overwrite", "scheduler", "source", "labels"}


@dataclass(frozen=True, eq=False)
class Plan:
    """The work to do, the final fit first, and what was noticed in reading the data."""

    study: Study
    schemes: Mapping[str, Scheme]
    splits: list[Split]
    notes: list[str]


def make_plan(given: SimpleNamespace) -> Plan:
    """Check all that can be checked without fitting. `given` holds the arguments of `compare`."""
    X, y = as_pandas(given.X), as_pandas(given.y)
    methods, schemes = inputs.read_methods(given.methods), by_name(given.schemes)
    require_share(given.level, "level")
    if given.baseline is not None:
        require_known(given.baseline, list(methods), "baseline")
    family = inputs.choose_family(given.family, methods, y)
    designs = {name: method.design_options() for name, method in methods.items()}
    named = sorted({column for one in designs.values() for column in one.named_columns})
    reserved, notes = [], []
    for scheme in schemes.values():
        X, columns, found = scheme.prepare(X, given.groups, designs.values())
        reserved += columns
        notes += found
    per_row = {option: getattr(given, option) for option in PER_ROW}
    only = inputs.columns_in_use(designs.values(), X)
    cohort = inputs.read_development(X, y, family, reserved, named, only, **per_row)
    special = inputs.only_by_name(X, cohort, named, *per_row.values(), *reserved)
    for method in methods.values():
        method.family = family
    options = {name: v for name, v in vars(given).items() if name not in READ | OF_THE_RUN}
    study = Study(
        methods=methods,
        cohort=cohort,
        hidden={name: sorted(special - {*one.named_columns}) for name, one in designs.items()},
        given_thresholds=inputs.read_thresholds(given.threshold, cohort),
        options=SimpleNamespace(**options),
        seed=root_seed(given.random_state),
    )
    encoders = _check_methods(study, named)
    terms = {name: encoder.names for name, encoder in encoders.items()}
    if not any(terms.values()):
        raise DataError(" ".join(["No column is left to be a predictor.", *cohort.notes]))
    externals = {}
    read = [c for c in cohort.table if any(c in encoder.sources for encoder in encoders.values())]
    for name, scheme in schemes.items():
        with _naming(f"The {name} cohort"):
            if (external := scheme.read(cohort, read, per_row)) is not None:
                externals[name] = external
                for encoder in encoders.values():
                    encoder.transform(external.table)  # refuses a level that is new
    horizons, defaults = inputs.read_horizons(given.horizon, {"development": cohort, **externals})
    cohort, found = censoring_for_scoring(cohort, read, horizons)
    notes += [*cohort.notes, *found]
    for name, external in externals.items():
        externals[name], found = censoring_for_scoring(external, read, horizons)
        notes += [f"The {name} cohort: " + note for note in (*external.notes, *found)]
    study = replace(study, cohort=cohort, externals=externals, horizons=horizons, terms=terms)

    parts: dict[str, Scheme] = {}
    splits = [Split(FINAL, FINAL, np.arange(len(cohort)), np.arange(0))]
    for name, scheme in schemes.items():
        parts |= scheme.parts(name, schemes)
        splits += scheme.splits(X, cohort, study.seed)
    return Plan(study, parts, splits, [*notes, *defaults])


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{subject}: " + error.message) from None


def _check_methods(study: Study, named: list[str]) -> dict[str, Encoder]:
    """Each method's terms on all the rows, once its options are known to suit them."""
    designs: dict[DesignOptions, Design] = {}
    encoders = {}
    for name, method in study.methods.items():
        cohort, options = study.seen_by(name, study.cohort), method.design_options()
        with _naming(f"Method {name!r}"):
            if options not in designs:
                designs[options] = learn_design(cohort.table, options, cohort.schema)
            # Another method's force does not excuse a column that restates the outcome.
            read = designs[options].encoder.sources
            cohort.refuse_restated_outcomes(
                [c for c in read if c in named and c not in options.named_columns]
            )
            # A method that cannot be fitted to these rows is a result, and the others go on.
            with suppress(FitError):
                method.check(cohort, designs[options])
        encoders[name] = designs[options].encoder
    return encoders
