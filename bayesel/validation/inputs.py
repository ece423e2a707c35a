"""Reading and checking what `compare` is given, so that bad input stops before any fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from bayesel.data.columns import clean_outcomes, predictor_table
from bayesel.data.frames import as_table
from bayesel.data.problems import Problems
from bayesel.data.roles import names_patients
from bayesel.design import DesignOptions, schema_of
from bayesel.errors import DataError, listed, require_known, require_share
from bayesel.families import Family, FamilySpec, resolve_families
from bayesel.fitting.cohort import Cohort, columns_read, outcome_table, read_cohort
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing
from bayesel.methods.learner import Learner
from bayesel.methods.predictor import Predictor
from bayesel.methods.published import Published
from bayesel.methods.registry import method as named_method
from bayesel.validation import existing
from bayesel.validation.study import AVERAGE

Times = float | Sequence[float]
Horizon = Times | Mapping[str, Times] | None


def read_methods(methods: object, refit: bool = True) -> dict[str, Method]:
    """Unfitted copies, by name. The user's own objects are never touched.

    Without `refit`, each must be a model that exists already.
    """
    problems, found = Problems(), dict[str, Method]()
    for name, given in named_methods(methods).items():
        is_saved = isinstance(given, Predictor) and not isinstance(given, Method)
        if (
            not refit
            or is_saved
            or isinstance(given, Published | Existing)
            or existing.is_file(given)
        ):
            with problems.noting(f"Model {name!r}"):
                found[name] = existing.as_existing(given)
        else:
            with problems.noting():
                found[name] = _as_method(name, given)
    problems.refuse()
    return found


def named_methods(methods: object) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        pairs = [(str(name), method) for name, method in methods.items()]
    else:
        given = methods if isinstance(methods, list | tuple) else [methods]
        pairs = [(_name_of(method), method) for method in given]
    names = pd.Index([name for name, _ in pairs])
    if names.empty:
        raise DataError("methods: give at least one.")
    if names.has_duplicates:
        raise DataError(
            f"methods: two are called {names[names.duplicated()][0]!r}. Name them in a dict."
        )
    return dict(pairs)


def _name_of(method: object) -> str:
    if existing.is_file(method) or isinstance(method, Published) or hasattr(method, "file_name"):
        return existing.name_of(method)
    return method if isinstance(method, str) else type(method).__name__.lower()


def _as_method(name: str, method: Any) -> Method:
    if isinstance(method, str):
        return named_method(method)
    if isinstance(method, type) or not (hasattr(method, "fit") and hasattr(method, "get_params")):
        raise DataError(
            f"methods: {name!r} is {method!r}. Give a name or an estimator, such as Lasso()."
        )
    return clone(method if isinstance(method, Method) else Learner(estimator=method))


def choose_family(family: FamilySpec, methods: Mapping[str, Method], y: object) -> FamilySpec:
    """The one family that `compare` and the methods state. A bare name agrees with its details."""
    stated = {"compare": family} | {f"the method {n!r}": m.family for n, m in methods.items()}
    stated = {who: spec for who, spec in stated.items() if spec is not None}
    if len(stated) < 2:
        return next(iter(stated.values()), None)
    labels = clean_outcomes(outcome_table(y))
    first = min(stated, key=lambda who: isinstance(stated[who], str))
    families = resolve_families(stated[first], labels)
    for who, spec in stated.items():
        if isinstance(spec, str):
            agrees = all(one.name == spec for one in families.values())
        else:
            agrees = list(resolve_families(spec, labels).values()) == list(families.values())
        if not agrees:
            raise DataError(
                f"family: {first} has {stated[first]!r}, but {who} has {spec!r}. Methods can be "
                "compared on one outcome only: state it once, in compare."
            )
    return stated[first]


def columns_in_use(options: Collection[DesignOptions], X: object) -> set[str] | None:
    """The only columns that any of the methods reads, or None if one reads them all."""
    in_use: set[str] = set()
    for one in options:
        if (read := columns_read(one, X)) is None:
            return None
        in_use |= read
    return in_use


def label_columns(options: Collection[DesignOptions], X: object) -> list[str]:
    """Those of group terms, but for numbers that another method may take as a predictor."""
    numbers = as_table(X).select_dtypes("number").columns
    return [
        name
        for name in dict.fromkeys(name for one in options for name in one.grouping)
        if name not in numbers or names_patients(name) or all(name in o.grouping for o in options)
    ]


def read_development(
    X: object,
    y: object,
    family: FamilySpec,
    reserved: Collection[str],
    named: Collection[str],
    only: Collection[str] | None,
    grouping: Collection[str] = (),
    **per_row: Any,
) -> Cohort:
    """`per_row` holds `groups`, `sample_weight` and `counts`. The schemes use `reserved`."""
    needed = [*named, *(value for value in per_row.values() if isinstance(value, str))]
    for one in family.values() if isinstance(family, Mapping) else [family]:
        needed += one.input_columns if isinstance(one, Family) else ()
    if unwanted := [column for column in reserved if column not in needed]:
        X = as_table(X).drop(columns=unwanted)
    # One method's (1|patient) must not split patients between the folds that all the methods share.
    keep = [name for name in named if name not in grouping or names_patients(name) is False]
    cohort = read_cohort(X, y, family, keep=keep, only=only, grouping=grouping, **per_row)
    if AVERAGE in cohort.families and len(cohort.families) > 1:
        raise DataError(
            f"The results use {AVERAGE!r} for the mean of the outcomes: rename that one."
        )
    return replace(cohort, table=_quick_to_slice(cohort.table), schema=schema_of(cohort.table))


def _quick_to_slice(table: pd.DataFrame) -> pd.DataFrame:
    """With its numbers in one block, and labels that each split need not convert from Arrow."""
    columns = {name: column.array for name, column in table.items()}
    for name in table.select_dtypes("category"):
        columns[name] = columns[name].rename_categories(columns[name].categories.astype(object))
    rebuilt = pd.DataFrame(columns, table.index)
    rebuilt.attrs = table.attrs
    return rebuilt.set_axis(table.columns.astype(object), axis=1).copy()


def only_by_name(X: object, cohort: Cohort, named: Collection[str], *roles: object) -> set[str]:
    """The columns that are in the cohort only because some method names them."""
    table = as_table(X).iloc[cohort.rows]
    present = [name for name in named if name in table.columns]
    special = {name for family in cohort.families.values() for name in family.input_columns}
    special |= {role for role in (*roles, cohort.grouped_by) if isinstance(role, str)}
    return {*special.intersection(present), *predictor_table(table[present])[1]}


def read_thresholds(threshold: object, cohort: Cohort) -> dict[str, float]:
    """The thresholds that were given, by outcome."""
    risky = [name for name, family in cohort.families.items() if family.predicts_risk]
    if threshold is not None and not risky:
        raise DataError(
            f"threshold applies to the risk of an event, and {listed(cohort.families)} has none."
        )
    given = {n: v for n, v in by_outcome(threshold, risky, "threshold").items() if v is not None}
    for value in given.values():
        require_share(value, "threshold")
    return {name: float(value) for name, value in given.items()}


def by_outcome(value: object, outcomes: list[str], option: str) -> dict[str, Any]:
    """An option that is one value for all these outcomes, or a dict for some of them."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(outcomes, value)
    for name in value:
        require_known(name, outcomes, option)
    return {name: value.get(name) for name in outcomes}
