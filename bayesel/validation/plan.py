"""From `compare`'s arguments to a checked study and its splits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from bayesel.design import Design, DesignOptions, Encoder, learn_design
from bayesel.errors import DataError, FitError, require_known, require_share
from bayesel.families import FamilySpec
from bayesel.runtime import root_seed
from bayesel.validation import inputs
from bayesel.validation.runner import unexpected_gaps
from bayesel.validation.schemes import FINAL, External, Optimism, Scheme, Sites, Split, by_name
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
    horizon: float | Mapping[str, float] | None = None,
    threshold: float | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    importance: bool = True,
    random_state: int | None = None,
) -> Plan:
    """Check everything that can be checked without fitting. See `compare` for the arguments."""
    templates, named_schemes = inputs.read_methods(methods), dict(by_name(schemes))
    require_share(level, "level")
    if baseline is not None:
        require_known(baseline, list(templates), "baseline")
    family = inputs.choose_family(family, templates, y)
    options = {name: method.design_options() for name, method in templates.items()}
    keep = sorted({column for one in options.values() for column in one.named_columns})

    splitters, site = dict(named_schemes), None
    if isinstance(sites := named_schemes.get(Sites.kind), Sites):
        splitters[Sites.kind], site = inputs.read_sites(sites, X, options.values()), sites.site
    per_row = {"groups": groups, "sample_weight": sample_weight}
    cohort = inputs.read_development(X, y, family, site, keep, **per_row)
    special = inputs.only_by_name(X, cohort, keep, groups, sample_weight, site)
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
        threshold=inputs.read_threshold(threshold, cohort),
        importance=bool(importance),
        bootstrapped=Optimism.kind in named_schemes,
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
    study = replace(study, externals=externals, horizons=horizons)

    terms = {name: encoder.names for name, encoder in encoders.items()}
    splits = [Split(FINAL, FINAL, np.arange(len(cohort)), np.arange(0))]
    splits += [split for one in splitters.values() for split in one.splits(cohort, study.seed)]
    return Plan(study, splits, named_schemes, terms, baseline, level, _notes(study, horizon))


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
            # Another method's force does not excuse a column that restates the outcome.
            unexcused = [c for c in cohort.table if c in named and c not in options.named_columns]
            cohort.refuse_restated_outcomes(unexcused)
            if options not in designs:
                designs[options] = learn_design(cohort.table, options, cohort.schema)
            # A method that cannot be fitted to these rows is a result, and the others go on.
            with suppress(FitError):
                method.check(cohort, designs[options])
        encoders[name] = designs[options].encoder
    return encoders


def _notes(study: Study, horizon: object) -> list[str]:
    notes = list(study.cohort.notes)
    for scheme, cohort in study.externals.items():
        notes += [f"The {scheme} cohort: {note}" for note in cohort.notes]
    notes += [
        f"The {scheme} cohort lacks {factor!r} in {count} rows, and the development cohort in "
        "none. A model that does not impute gives those rows the reference level."
        for scheme, factor, count in unexpected_gaps(study)
    ]
    for name, time in study.horizons.items():
        if (horizon.get(name) if isinstance(horizon, Mapping) else horizon) is None:
            notes.append(f"No horizon was given for {name!r}: risks are scored at time {time:g}.")
    return notes
