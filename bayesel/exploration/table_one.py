"""The table of patients' characteristics, by outcome and by cohort."""

from itertools import combinations
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from bayesel.data.codebook import Codebook
from bayesel.data.columns import as_factor
from bayesel.data.findings import refuse_rows
from bayesel.data.frames import as_table
from bayesel.data.labelling import GivenLabels, study_labels
from bayesel.design.profiles import profile, standardised_differences
from bayesel.errors import DataError, require_known
from bayesel.exploration.groups import cross_table, described, occupied, quantile_groups
from bayesel.families import FamilySpec
from bayesel.fitting.rows import read_groups
from bayesel.runtime import Array

Variable: TypeAlias = Array | pd.Categorical
Line = tuple[str, str]
"""A variable, and one of its levels or summaries."""

MOST_COHORTS = 20
LEAST_EXPECTED = 5


def characteristics(
    X: object,
    y: object = None,
    *,
    family: FamilySpec = None,
    cohorts: object = None,
    labels: GivenLabels = None,
) -> pd.DataFrame:
    """Counts and percentages, or medians and quartiles, as text, and how the groups differ.

    Missing values are counted, and left out of percentages and tests.

    Parameters
    ----------
    X : DataFrame or array-like
        The columns to describe.
    y : Series, DataFrame or array-like, default=None
        The outcome or outcomes. A number is split at its median, and survival by status.
    family : str, Family or dict, default=None
        What y means. By default two values are binomial and other numbers Gaussian.
    cohorts : str or array-like, default=None
        A column of X, or a label for each row, by which to compare the rows as well.
    labels : dict, DataFrame or path, default=None
        As in `compare`. With these, or those that `read_table` found, the first column is `label`.

    Returns
    -------
    DataFrame
        Indexed by variable and level. After `all`, each outcome and then the cohorts get a column
        per group, an `smd` (the largest absolute standardised difference between two groups), a
        `test` and a `p_value`.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> table = bs.characteristics(X[["mean radius"]], y)
    >>> table.loc[("mean radius", "median [quartiles]"), "all"]
    '13.37 [11.7, 15.78]'
    """
    book = Codebook(study_labels(labels, X, y))
    whole, named = as_table(X), None
    if isinstance(cohorts, str):
        require_known(cohorts, list(whole.columns), "cohorts")
        named, X = whole[cohorts], whole.drop(columns=cohorts)
    elif cohorts is not None:
        named = _labels(cohorts, whole.index)
    table, groupings, rows = described(X, y, family)
    variables: dict[str, Variable] = {name: _variable(column) for name, column in table.items()}
    if named is not None:
        variables = groupings | variables
        groupings = groupings | {str(named.name): _cohorts(named.iloc[rows])}

    everyone = pd.Categorical.from_codes(np.zeros(len(table), int), ["all"])
    # The tests need independent rows, so they take the first of each patient's.
    tested = ~pd.Index(read_groups(whole, rows, None, ())[0]).duplicated()
    parts = [_compared(variables, everyone, tested)[["all"]]]
    for name, groups in groupings.items():
        others = {other: values for other, values in variables.items() if values is not groups}
        parts.append(_compared(others, groups, tested).add_prefix(f"{name}: "))
    joined = pd.concat(parts, axis=1, sort=False).rename_axis(["variable", "level"])
    if book.labels:
        lines = (
            f"{book.term(name)}: {book.level(name, level)}" for name, level in joined.index[1:]
        )
        joined.insert(0, "label", ["", *lines])
    return joined.fillna({name: "" for name in joined if not name.endswith((": smd", ": p_value"))})


def _labels(cohorts: object, index: pd.Index) -> pd.Series:
    labels = pd.Series(cohorts)
    if len(labels) != len(index):
        raise DataError(f"X has {len(index)} rows but cohorts has {len(labels)}.")
    if isinstance(cohorts, pd.Series) and index.is_unique and set(labels.index) == set(index):
        labels = labels.loc[index]
    return labels.set_axis(index).rename("cohort" if labels.name is None else labels.name)


def _cohorts(labels: pd.Series) -> pd.Categorical:
    cohorts = as_factor(labels).array.remove_unused_categories()
    refuse_rows(labels, cohorts.codes < 0, "the cohort is missing")
    if not 2 <= len(cohorts.categories) <= MOST_COHORTS:
        raise DataError(
            f"cohorts: {labels.name!r} has {len(cohorts.categories)} values, but the table can "
            f"compare from 2 to {MOST_COHORTS}."
        )
    return cohorts


def _variable(column: pd.Series) -> Variable:
    if column.dtype != float:
        return column.array
    return quantile_groups(column.to_numpy(), 2) if column.nunique() <= 2 else column.to_numpy()


def _compared(
    variables: dict[str, Variable], groups: pd.Categorical, tested: Array
) -> pd.DataFrame:
    """A variable's first line has its difference, and its test of the rows that `tested` marks."""
    members = [groups.codes == code for code in range(len(groups.categories))]
    lines: dict[Line, list[object]] = {("rows", ""): [str(own.sum()) for own in members]}
    smd = _largest_differences(variables, members)
    for name, values in variables.items():
        gaps = pd.isna(values)
        if isinstance(values, pd.Categorical):
            counts = cross_table(values, groups)
            totals = counts.sum(axis=0)
            test = _test_counts(occupied(cross_table(values[tested], groups[tested])))
            cells = {
                level: list(map(_share, row, totals))
                for level, row in zip(values.categories, counts, strict=True)
            }
        else:
            samples = [values[own & ~gaps] for own in members]
            cells = {"median [quartiles]": list(map(_quartiles, samples))}
            samples = [values[own & ~gaps & tested] for own in members]
            test = _test_ranks([sample for sample in samples if sample.size])
        if gaps.any():
            cells["(missing)"] = [_share(gaps[own].sum(), own.sum()) for own in members]
        for position, (level, row) in enumerate(cells.items()):
            lines[name, level] = [*row, *(() if position else (smd.get(name, np.nan), *test))]
    names = [*groups.categories, "smd", "test", "p_value"]
    padded = [[*row, np.nan, "", np.nan][: len(names)] for row in lines.values()]
    return pd.DataFrame(padded, pd.MultiIndex.from_tuples(list(lines)), names)


def _largest_differences(variables: dict[str, Variable], members: list[Array]) -> pd.Series:
    table = pd.DataFrame(variables)
    whole = profile(dict(table.items()))
    profiles = [profile(dict(table[own].items()), like=whole) for own in members]
    pairs = [standardised_differences(*pair) for pair in combinations(profiles, 2)]
    return pd.DataFrame(pairs).max()


def _share(count: int, total: int) -> str:
    return f"{count} ({count / total:.1%})" if total else ""


def _quartiles(sample: Array) -> str:
    if not sample.size:
        return ""
    median, lower, upper = (
        np.format_float_positional(value, 4, fractional=bool(abs(value) >= 1e4), trim="-")
        for value in np.quantile(sample, [0.5, 0.25, 0.75])
    )
    return f"{median} [{lower}, {upper}]"


def _test_counts(counts: Array) -> tuple[str, float]:
    if min(counts.shape) < 2:
        return "", np.nan
    pearson = stats.chi2_contingency(counts, correction=False)
    if pearson.expected_freq.min() >= LEAST_EXPECTED:
        return "chi-square", pearson.pvalue
    if counts.shape == (2, 2):
        return "Fisher's exact", stats.fisher_exact(counts).pvalue
    # Small counts spoil the chi-square distribution, so draw tables with the same margins.
    drawn = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0).rvs(9999)
    expected = pearson.expected_freq
    extreme = ((drawn - expected) ** 2 / expected).sum(axis=(1, 2)) >= pearson.statistic - 1e-9
    return "chi-square, simulated", (extreme.sum() + 1) / (len(drawn) + 1)


def _test_ranks(samples: list[Array]) -> tuple[str, float]:
    if len(samples) < 2 or not np.ptp(np.concatenate(samples)):
        return "", np.nan
    if len(samples) == 2:
        return "Mann-Whitney", stats.mannwhitneyu(*samples).pvalue
    return "Kruskal-Wallis", stats.kruskal(*samples).pvalue
