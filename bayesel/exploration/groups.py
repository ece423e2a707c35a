"""Reading a table for description, with its outcomes and numbers as groups of rows."""

import numpy as np
import pandas as pd

from bayesel.data.columns import predictor_table, warn_of
from bayesel.data.frames import as_table
from bayesel.data.labels import label_text
from bayesel.errors import DataError
from bayesel.families import Family, FamilySpec, Outcome
from bayesel.fitting.cohort import read_cohort
from bayesel.runtime import Array


def described(
    X: object, y: object, family: FamilySpec
) -> tuple[pd.DataFrame, dict[str, pd.Categorical], Array]:
    """The predictors, each outcome's groups, and the positions of the rows with an outcome."""
    if y is None:
        if family is not None:
            raise DataError("family says what y means, but there is no y.")
        table, left_out = predictor_table(as_table(X))
        warn_of(f"Column {name!r} is left out: {why}." for name, why in left_out.items())
        return table, {}, np.arange(len(table))
    cohort = read_cohort(X, y, family)
    warn_of(cohort.notes)
    groups = {name: _groups(cohort.families[name], one) for name, one in cohort.outcomes.items()}
    return cohort.table, groups, cohort.rows


def _groups(family: Family, outcome: Outcome) -> pd.Categorical:
    if outcome.sampled or (outcome.trials > 1).any():
        raise DataError(
            f"These tables count a row as one person, so they cannot use {family.describe()} "
            "with its trials or weights."
        )
    if not (names := family.code_names):
        return quantile_groups(outcome.y, 2)
    return pd.Categorical.from_codes(outcome.y.astype(int), names).remove_unused_categories()


def quantile_groups(values: Array, bins: int) -> pd.Categorical:
    """About equal groups of a number, or its distinct values if there are no more than `bins`."""
    seen = values[~np.isnan(values)]
    distinct = np.unique(seen)
    if len(distinct) <= bins:
        cuts, names = distinct, [label_text(value) for value in distinct]
    else:
        quantiles = np.quantile(seen, np.arange(1, bins) / bins, method="lower")
        cuts = np.unique(np.minimum(quantiles, distinct[-2]))
        names = [*(f"up to {label_text(cut)}" for cut in cuts), f"over {label_text(cuts[-1])}"]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return pd.Categorical.from_codes(codes, names)


def cross_table(first: pd.Categorical, second: pd.Categorical) -> Array:
    """Levels x levels: the counts of the rows that have both."""
    both = (first.codes >= 0) & (second.codes >= 0)
    counts = np.zeros((len(first.categories), len(second.categories)), int)
    np.add.at(counts, (first.codes[both], second.codes[both]), 1)
    return counts


def occupied(counts: Array) -> Array:
    """A cross table without its empty rows and columns."""
    return counts[counts.any(axis=1)][:, counts.any(axis=0)]
