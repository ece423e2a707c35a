"""Models that exist already, as a study takes them in: their outcome, horizon and columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesel import outputs
from bayesel.data.columns import clean_outcomes
from bayesel.data.labels import label_text, truth_key
from bayesel.data.spellings import match_labels
from bayesel.data.units import unit_key
from bayesel.errors import DataError, listed
from bayesel.families import Family, FamilySpec
from bayesel.families.labels import labels_of
from bayesel.fitting.characteristics import DEVELOPMENT
from bayesel.fitting.cohort import Cohort, outcome_table
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing, Fitted
from bayesel.methods.predictor import Predictor
from bayesel.methods.published import Published, PublishedModel
from bayesel.validation.study import Study, alias

SUFFIX = ".bayesel"
UPDATING = "updating"


def is_file(given: object) -> bool:
    return isinstance(given, Path) or (isinstance(given, str) and given.endswith(SUFFIX))


def name_of(given: Any) -> str:
    """What the results call a model that was given without a name."""
    if file := given if is_file(given) else getattr(given, "file_name", None):
        return Path(file).stem
    return getattr(given, "column", None) or getattr(given, "method", type(given).__name__).lower()


def each_model(named: Mapping[str, object]) -> dict[str, object]:
    """With each file loaded, and a study's final models in its place."""
    found: dict[str, object] = {}
    for name, given in named.items():
        model: Any = outputs.load(given) if is_file(given) else given
        if not hasattr(model, "accounts"):
            found[name] = model
            continue
        prefix = f"{name} " if {*model.models} & {*named, *found} - {name} else ""
        found |= {prefix + own: one for own, one in model.models.items()}
    return found


def as_existing(given: Any) -> Existing:
    if is_file(given):
        given = outputs.load(given)
    if isinstance(given, Published | PublishedModel):
        return PublishedModel(getattr(given, "given", given))
    if isinstance(given, Predictor) and "models_" in vars(given):
        return Fitted(given)
    if isinstance(given, Existing):
        return given
    if isinstance(given, Method):
        raise DataError("It is not fitted. Fit it first, or give it to compare, which will.")
    if hasattr(given, "accounts"):
        raise DataError(f"It holds a study. Choose from its models, {listed(given.models)}.")
    raise DataError(
        f"{given!r} is no model. Give a fitted method, a {SUFFIX} file, or a Published. For "
        "another library's model, put its risks in a column of X and give Published(column=)."
    )


def among(methods: Mapping[str, Method]) -> dict[str, Existing]:
    return {name: method for name, method in methods.items() if isinstance(method, Existing)}


def purpose(methods: Mapping[str, Method]) -> str:
    """What these methods make of the rows that are split, which is that cohort's name."""
    models = among(methods)
    if len(models) < len(methods):
        return DEVELOPMENT
    return UPDATING if any(model.is_update for model in models.values()) else "validation"


def family_of(
    stated: FamilySpec, models: Mapping[str, Existing], X: pd.DataFrame, y: object
) -> FamilySpec:
    """What was stated, with the details that a saved model adds to a bare name or to nothing."""
    if not isinstance(stated, str | None):
        return stated
    for name, model in models.items():
        own = model.outcomes()
        if own and all(stated in (None, family.name) for family in own.values()):
            found = _in_these_columns(name, own, X, list(outcome_table(y).columns))
            for family in found.values():
                _require_its_labels(name, family, outcome_table(y))
            return found
    families = [model.family for model in models.values() if model.family is not None]
    return stated or min(families, key=lambda one: isinstance(one, str), default=None)


def _in_these_columns(
    model: str, own: Mapping[str, Family], X: pd.DataFrame, columns: list[str]
) -> dict[str, Family]:
    own = {name: _as_sampled(family, {*X.columns, *columns}) for name, family in own.items()}
    found = {n: f for n, f in own.items() if {*f.outcome_columns} <= {*columns, f.entry_column}}
    if found:
        return found
    needed = [column for family in own.values() for column in family.outcome_columns]
    if len(needed) == len(columns) == 1:
        return {columns[0]: replace(*own.values(), column=columns[0])}
    raise DataError(
        f"The outcome of {model!r} was in {listed(needed)}, but y has {listed(columns)}. Rename "
        "them, or say what they mean with family=, such as Cox('time', 'status')."
    )


def _require_its_labels(model: str, family: Family, y: pd.DataFrame) -> None:
    """Two other labels are another coding, and only the user knows which is the event."""
    if getattr(family, "non_event", None) is None:
        return
    found = labels_of(clean_outcomes(y[[family.column]])[family.column])
    known = [label_text(label) for label in family.labels]
    if len(found) == 2 and None in match_labels(list(map(label_text, found)), known, truth_key):
        raise DataError(
            f"The event of {model!r} was {known[1]!r}, against {known[0]!r}, but here "
            f"{family.column!r} has {listed(found)}. Say which is the event, with "
            "family=Binomial(event=).",
            options=["event"],
        )


def _as_sampled(family: Family, columns: set[str]) -> Family:
    """A survey's weights and delayed entry apply only if this cohort has them too."""
    options = {"weights": family.weights, "entry": family.entry_column}
    lacking: dict[str, Any] = {
        k: None for k, name in options.items() if name and name not in columns
    }
    return replace(family, **lacking)


def usual_horizons(models: Mapping[str, Existing], timed: list[str]) -> dict[str, list[float]]:
    """A baseline risk's times come before those at which a saved model was first scored."""
    found = {}
    for name in timed:
        offered = [model.usual_horizons(name) for model in models.values()]
        binding = [m.usual_horizons(name) for m in models.values() if not m.outcomes()]
        if times := next(filter(None, [*binding, *offered]), None):
            found[name] = list(times)
    return found


def check_time_units(model: Existing, cohort: Cohort) -> None:
    for name, unit in cohort.time_units.items():
        own = model.time_unit(name)
        if own and unit_key(own) != unit_key(unit):
            raise DataError(f"Its times are in {own}, but those of {name!r} are in {unit}.")


def with_inputs(cohort: Cohort, inputs: Mapping[str, pd.DataFrame]) -> Cohort:
    """With each model's columns. One that another reads differently is there twice."""
    table = cohort.table
    for model, own in inputs.items():
        for name, column in own.set_axis(table.index).items():
            if name not in table or not _is_same(column, table[name]):
                table = table.assign(**{alias(name, model) if name in table else name: column})
    return replace(cohort, table=table)


def _is_same(one: pd.Series, other: pd.Series) -> bool:
    return (one.dtype == float) == (other.dtype == float) and one.astype(object).equals(
        other.astype(object)
    )


def notes(study: Study) -> Iterator[str]:
    """Also marks a model that has seen the study's own rows, whose figures then say so."""
    for name, model in among(study.methods).items():
        for place, (label, given) in enumerate(
            study.cohorts.items() if not model.is_update else ()
        ):
            cohort = study.seen_by(name, given)
            if model.has_seen(cohort):
                model.chosen_beforehand |= place == 0  # type: ignore[misc]
                yield (
                    f"Model {name!r} seems to have been fitted to the very rows of the {label} "
                    "cohort, so its figures there are optimistic, and are no validation."
                )
            if empty := [column for column in model.columns if cohort.table[column].isna().all()]:
                yield f"Model {name!r} needs {listed(empty)}, which no {label} row has."
