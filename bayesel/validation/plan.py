"""From `compare`'s arguments to a checked study and its splits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from bayesel.data.frames import as_pandas, as_table
from bayesel.design import Design, DesignOptions, Encoder, learn_design
from bayesel.errors import DataError, FitError, require_known, require_share
from bayesel.families import FamilySpec
from bayesel.fitting.censoring import censoring_for_scoring
from bayesel.runtime import root_seed
from bayesel.validation import inputs
from bayesel.validation.numbering import numbered_apart
from bayesel.validation.schemes import (
    FINAL,
    External,
    Optimism,
    RepeatedCV,
    Scheme,
    Sites,
    Split,
    by_name,
)
from bayesel.validation.study import Study


@dataclass(frozen=True, eq=False)
class Plan:
    """The work to do, the final fit first, and what is needed to assemble its results."""

    study: Study
    splits: list[Split]
    schemes: Mapping[str, Scheme]
    terms: Mapping[str, list[str]]
    baseline: str | None
    level: float
    notes: list[str]


def make_plan(
    methods: object,
    X: object,
    y: object,
    schemes: object,
    *,
    family: FamilySpec = None,
    groups: object = None,
    sample_weight: object = None,
    counts: object = None,
    horizon: float | Mapping[str, float] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    importance: bool = True,
    random_state: int | None = None,
) -> Plan:
    """Check everything that can be checked without fitting. See `compare` for the arguments."""
    X, y = as_pandas(X), as_pandas(y)
    templates, named_schemes = inputs.read_methods(methods), dict(by_name(schemes))
    require_share(level, "level")
    if baseline is not None:
        require_known(baseline, list(templates), "baseline")
    family = inputs.choose_family(family, templates, y)
    options = {name: method.design_options() for name, method in templates.items()}
    keep = sorted({column for one in options.values() for column in one.named_columns})

    splitters, site, notes = dict(named_schemes), None, list[str]()
    if isinstance(sites := named_schemes.get(Sites.kind), Sites):
        labelled, site = inputs.read_sites(sites, X, options.values()), sites.site
        splitters[Sites.kind] = labelled
        ignored = [*keep, site] if isinstance(site, str) else keep
        table, notes = numbered_apart(as_table(X), labelled.site, groups, ignored)
        X = table if notes else X
    per_row = {"groups": groups, "sample_weight": sample_weight, "counts": counts}
    only = inputs.columns_in_use(options.values(), X)
    cohort = inputs.read_development(X, y, family, site, keep, only, **per_row)
    special = inputs.only_by_name(X, cohort, keep, *per_row.values(), site)
    for template in templates.values():
        template.family = family
    others = {name: one for name, one in named_schemes.items() if isinstance(one, External)}
    study = Study(
        methods=templates,
        cohort=cohort,
        externals={},
        resamples={name: scheme.resamples for name, scheme in others.items()},
        hidden={name: sorted(special - {*one.named_columns}) for name, one in options.items()},
        horizons={},
        given_thresholds=inputs.read_thresholds(threshold, cohort),
        importance=bool(importance),
        bootstrapped=Optimism.kind in named_schemes,
        cross_validated=RepeatedCV.kind in named_schemes,
        seed=root_seed(random_state),
    )
    encoders = _check_methods(study, keep)
    externals = {}
    read = [c for c in cohort.table if any(c in encoder.sources for encoder in encoders.values())]
    for name, scheme in others.items():
        with _naming(f"The {name} cohort"):
            externals[name] = inputs.read_external(scheme, cohort, read, **per_row)
            for encoder in encoders.values():
                encoder.transform(externals[name].table)  # refuses a level that is new
    horizons = inputs.read_horizons(horizon, {"development": cohort, **externals})
    cohort, found = censoring_for_scoring(cohort, read, horizons)
    notes += [*cohort.notes, *found]
    for name, external in externals.items():
        externals[name], found = censoring_for_scoring(external, read, horizons)
        notes += [f"The {name} cohort: {note}" for note in (*external.notes, *found)]
    study = replace(study, cohort=cohort, externals=externals, horizons=horizons)
    notes += _default_horizons(horizons, horizon)

    terms = {name: encoder.names for name, encoder in encoders.items()}
    splits = [Split(FINAL, FINAL, np.arange(len(cohort)), np.arange(0))]
    splits += [split for one in splitters.values() for split in one.splits(cohort, study.seed)]
    return Plan(study, splits, named_schemes, terms, baseline, level, notes)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{subject}: {error}") from None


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


def _default_horizons(horizons: Mapping[str, float], given: object) -> Iterator[str]:
    for name, time in horizons.items():
        if (given.get(name) if isinstance(given, Mapping) else given) is None:
            yield f"No horizon was given for {name!r}: risks are scored at time {time:g}."
