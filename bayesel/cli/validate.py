"""`bayesel validate` and `bayesel update`: existing models on another cohort's file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click
import pandas as pd

from bayesel.cli.existing import existing_models
from bayesel.cli.options import AS_GIVEN, Given
from bayesel.cli.outcomes import Outcomes, typed_times
from bayesel.cli.reading import all_notes, load_like, reading_of, recorded_warnings
from bayesel.cli.running import run_study
from bayesel.cli.targets import check_target, out_path
from bayesel.data.conditions import Condition
from bayesel.data.labels import find_name, match_name, split_names
from bayesel.data.problems import Problems
from bayesel.data.reading import Source
from bayesel.errors import DataError, listed
from bayesel.families import Family
from bayesel.methods.existing import Existing
from bayesel.validation.compare import Provenance
from bayesel.validation.existing import SUFFIX
from bayesel.validation.results import Results
from bayesel.validation.schemes import Optimism, RepeatedCV, Scheme
from bayesel.validation.subgroups import columns_named
from bayesel.validation.update import UPDATED, update_study
from bayesel.validation.validate import validate

ROLES = ("groups", "counts", "sites", "weights")


def run_validate(given: Given) -> None:
    models = existing_models(given["models"], given)
    options = {"resamples": given["resamples"], "importance": given["importance"]}
    _run(given, models, f"Validating {', '.join(models)}", partial(validate, models, **options))


def run_update(given: Given) -> None:
    models, out = existing_models(given["models"], given), out_path(given)
    if len(models) > 1:
        raise DataError(f"update takes one model, and there are {listed(models)}.")
    if is_file := out is not None and out.suffix == SUFFIX:
        check_target(out, [*given["models"], given["data"]], given["overwrite"], SUFFIX)
        given = given | {"out": None, "overwrite": False}
    cv = {key: given[key] for key in ("folds", "repeats") if given[key] is not None}
    schemes: list[Scheme] = [Optimism(given["optimism"])] if given["optimism"] else []
    if cv or not schemes:
        schemes.append(RepeatedCV(**cv))
    (model,) = models.values()
    study = partial(update_study, model, how=given["how"], schemes=schemes)
    results = _run(given, models, f"Updating {', '.join(models)}", study)
    if out is None:
        click.echo("\nTo keep the updated model, add --out FILE.bayesel or --out DIR.", err=True)
    elif is_file:
        results.models[UPDATED].save(out)
        click.echo(f"\nWrote {out}.", err=True)


def _run(
    given: Given, models: Mapping[str, Existing], verb: str, study: Callable[..., Results]
) -> Results:
    reading = reading_of(given)
    with recorded_warnings() as warned:
        file = _File(given, Source(given["data"], reading), models)
        try:
            table, notes = load_like(file.source, reading, file.columns, file.factors)
        except DataError as error:
            _refuse_with_the_rest(error, study, file)
        arguments = file.arguments(table)
    source = Provenance(Path(given["data"]).name, all_notes(notes, warned), reading.missing)
    families = arguments["family"] or file.saved_outcomes
    title = f"{verb} on {len(arguments['y'].dropna()):,} rows"
    return run_study(given, source, title, families, partial(study, **arguments))


def _refuse_with_the_rest(
    error: DataError, study: Callable[..., Results], file: "_File"
) -> NoReturn:
    """Reading stops at the first bad cell. From the cells as typed, the library finds them all."""

    def stop(done: int, total: int) -> None:
        raise error

    study(**file.arguments(file.source.cells), progress=stop)
    raise error


@dataclass
class _File:
    """What the options and the models want of the file's columns."""

    given: Given
    source: Source
    models: Mapping[str, Existing]

    def __post_init__(self) -> None:
        given, names, problems = self.given, list(self.source.cells.columns), Problems()
        outcomes = (model.outcomes() for model in self.models.values())
        self.saved_outcomes: dict[str, Family] = next(filter(None, outcomes), {})
        self.is_typed = bool(given["outcome"] or given["survival"])
        self.roles, self.by = {}, split_names(given["by"], names)
        for role in (role for role in ROLES if given.get(role)):
            with problems.noting():
                self.roles[role] = find_name(given[role], names, f"--{role}")
        with problems.noting():
            self.outcomes = Outcomes(self._with_family(), names)
            self.conditions = {} if self.is_typed else self._saved_columns(names)
        if problems:  # the library would have named these with its own
            for name, model in self.models.items():
                for column in (c for c in model.columns if not match_name(c, names)):
                    problems.add(f"Model {name!r}: The table lacks its column {column!r}.")
        problems.refuse()
        self.factors = [c for model in self.models.values() for c in model.factors]
        self.factors += [self.roles[role] for role in ("groups", "sites") if role in self.roles]
        self.factors += self.outcomes.strata
        self.columns = [c for model in self.models.values() for c in model.columns]
        self.columns += [*self.outcomes.columns, *self.outcomes.inputs, *self.roles.values()]
        self.columns += [one.column for one in self.conditions.values()]
        self.columns += columns_named(self.by, names)

    def _with_family(self) -> Given:
        """A column that is named as a count's or a grade's outcome is of the model's kind."""
        given, families = self.given, list(self.saved_outcomes.values())
        if len(given["outcome"]) != 1 or len(families) != 1 or given["family"]:
            return given
        if (family := families[0]).predicts_risk:
            return given
        found = {"family": (family.name,), "exposure": family.input_columns}
        if family.predicts_categories:
            found["levels"] = (",".join(family.code_names),)
        return given | {key: given[key] or value for key, value in found.items()}

    def _saved_columns(self, names: list[str]) -> dict[str, Condition]:
        """A saved model's outcome columns, among which a condition such as num>0 is one."""
        if not self.saved_outcomes:
            raise DataError("Name the outcome, with --outcome COLUMN or --survival TIME,STATUS.")
        found, lacking = {}, []
        for family in self.saved_outcomes.values():
            for column in family.outcome_columns:
                try:
                    found[column] = Condition.parse(column, names, "--outcome")
                except DataError:
                    lacking += [] if column == family.entry_column else [column]
        if lacking:
            raise DataError(
                f"The model's outcome was in {listed(lacking)}, which {self.given['data']} lacks. "
                "Name it here with --outcome COLUMN or --survival TIME,STATUS."
            )
        return found

    def arguments(self, table: pd.DataFrame) -> dict[str, Any]:
        """Those of `validate` that the file and the options give."""
        given, roles = self.given, dict(self.roles)
        weights = roles.pop("weights", None)
        found = {key: given[key] for key in AS_GIVEN if key in given} | roles
        found |= {"X": table, "by": self.by}
        if self.is_typed:
            families = self.outcomes.families(table)
            y, horizon = (
                self.outcomes.labels(table, families),
                self.outcomes.horizons(given["horizon"]),
            )
            return found | {"y": y, "family": families, "horizon": horizon}
        y = pd.DataFrame(
            {
                name: one.holds(table[one.column]) if one.relation else table[one.column]
                for name, one in self.conditions.items()
            }
        )
        y.attrs = table.attrs  # the unit of time
        times = typed_times(",".join(given["horizon"])) if given["horizon"] else None
        return found | {"y": y, "family": None, "horizon": times, "sample_weight": weights}
