"""Who a study's patients were: each cohort's predictors and outcomes, in summary."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from bayesel.design.limits import Limits, hold, learn_limits
from bayesel.design.profiles import COLUMNS as PROFILE
from bayesel.design.profiles import MOST_VARIABLES, profile, standardised_differences
from bayesel.fitting.cohort import Cohort
from bayesel.runtime import Array

DEVELOPMENT = "development"
COLUMNS = ["cohort", "group", *PROFILE, "smd"]
MOST_GROUPS = 4


def cohort_profile(
    cohort: Cohort, names: Iterable[str], limits: Collection[Limits]
) -> pd.DataFrame:
    """The profile that a model keeps of its training rows, with the wild values held as it did."""
    columns = _predictors(cohort, names)
    held = hold([one for one in limits if one.name in columns], columns)[0]
    return _profile(cohort, {**held, **_outcomes(cohort)}, np.arange(len(cohort)))


def characteristics_table(
    cohorts: Mapping[str, Cohort],
    names: Iterable[str],
    trusted: Collection[str] = (),
    development: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Each cohort's profile, and for the first cohort also that of each class of its outcome.

    `development` is a saved model's profile, which then stands for the development cohort. `smd`
    sets a cohort against the development cohort, and a group against the first group. If there
    are too many `names`, the first are taken.
    """
    names, parts = list(dict.fromkeys(names)), []
    if development is not None:
        parts.append(development.assign(cohort=DEVELOPMENT, group=""))
    for place, (label, cohort) in enumerate(cohorts.items()):
        columns = _predictors(cohort, names)
        numbers = {name: column for name, column in columns.items() if column.dtype == float}
        # Each cohort has its own limits, so that another unit shows rather than being held.
        held = hold(learn_limits(numbers, trusted), columns)[0]
        first = parts[0] if parts else None
        whole = _profile(cohort, {**held, **_outcomes(cohort)}, np.arange(len(cohort)), first)
        parts.append(_against(whole, first).assign(cohort=label, group=""))
        first = None
        for group, rows in _groups(cohort).items() if place == 0 else ():
            own = _profile(cohort, held, rows, whole)
            parts.append(_against(own, first).assign(cohort=label, group=group))
            first = own if first is None else first
    return pd.concat(parts, ignore_index=True).reindex(columns=COLUMNS)


def _predictors(cohort: Cohort, names: Iterable[str]) -> dict[str, pd.Series]:
    """In the table's order."""
    chosen = set([name for name in names if name in cohort.table][:MOST_VARIABLES])
    return {name: cohort.table[name] for name in cohort.table.columns if name in chosen}


def _outcomes(cohort: Cohort) -> dict[str, pd.Series]:
    """Without events out of trials, which are no one patient's outcome."""
    found = {}
    for name, outcome in cohort.outcomes.items():
        if (outcome.trials > 1).any() or name in cohort.table:
            continue
        if codes := cohort.families[name].code_names:
            classes = pd.Categorical.from_codes(outcome.y.astype(int), codes)
            found[name] = pd.Series(classes.remove_unused_categories())
        else:
            found[name] = pd.Series(outcome.y)
    return found


def _groups(cohort: Cohort) -> dict[str, Array]:
    """The rows of each class of the first outcome."""
    outcome = _outcomes(cohort).get(next(iter(cohort.outcomes)))
    if outcome is None or outcome.dtype == float or len(outcome.cat.categories) > MOST_GROUPS:
        return {}
    return {level: np.flatnonzero(outcome == level) for level in outcome.cat.categories}


def _profile(
    cohort: Cohort, columns: Mapping[str, pd.Series], rows: Array, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    outcome = next(iter(cohort.outcomes.values()))
    if len(rows) < len(cohort):
        columns = {name: column.iloc[rows] for name, column in columns.items()}
    return profile(columns, outcome.weights[rows], outcome.sampled, like)


def _against(own: pd.DataFrame, first: pd.DataFrame | None) -> pd.DataFrame:
    if first is None:
        return own
    return own.assign(smd=own["variable"].map(standardised_differences(own, first)))
