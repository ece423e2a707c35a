"""Identifiers that restart in each site, where patient 1 of one is not patient 1 of the next."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import norm

from bayesel.data.roles import may_name_identifier
from bayesel.fitting.rows import read_groups
from bayesel.runtime import Array

# Numbers that restart are shared this often, and by this share of the smaller sites' patients.
LEAST_SHARED, LEAST_SHARE = 10, 0.25
# Strangers are a third apart in a column's quantiles, and one patient's rows this much less.
LEAST_LIKENESS = 0.05
FALSE_LIKENESS = 0.001


def patients_of(table: pd.DataFrame, groups: object, ignored: Collection[str]) -> pd.Series | None:
    """Each row's patient by `groups`, or else by an identifier that repeats, under its name."""
    if isinstance(groups, str) and groups in table:
        codes = pd.factorize(table[groups])[0]
        return pd.Series(codes, table.index, name=groups).mask(codes < 0)
    if groups is not None:
        return None
    codes, name = read_groups(table, np.arange(len(table)), None, ignored)
    return None if name is None else pd.Series(codes, table.index, name=name)


def numbered_apart(
    table: pd.DataFrame, sites: pd.Series, groups: object, ignored: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table with an identifier that tells the sites' patients apart, and a note if it had none.

    Patients do move between sites, but then few numbers are shared, or the rows that share one
    are alike in age, sex or something else.
    """
    patients = patients_of(table, groups, ignored)
    if patients is None:
        return table, []
    keys = pd.DataFrame({"patient": patients.to_numpy(), "site": pd.factorize(sites)[0]})
    firsts = keys.dropna().drop_duplicates().sort_values("patient", kind="stable")
    is_shared = firsts["patient"].duplicated().to_numpy()
    could_be_shared = len(firsts) - firsts["site"].value_counts().max()
    if is_shared.sum() < max(LEAST_SHARED, LEAST_SHARE * could_be_shared):
        return table, []
    places = np.flatnonzero(is_shared)
    rows, namesakes = firsts.index[places].to_numpy(), firsts.index[places - 1].to_numpy()
    traits = table[[n for n in table if n != patients.name and not may_name_identifier(n)]]
    if _are_alike(traits, rows, namesakes, keys["site"].to_numpy()):
        return table, []
    name = str(patients.name)
    note = (
        f"The numbers in {name!r} restart in each site, and rows that share one are no more alike "
        "than strangers'. They are taken as different patients."
    )
    numbers = keys.groupby(["patient", "site"], sort=False).ngroup().to_numpy()
    return table.assign(**{name: numbers}), [note]


def _are_alike(traits: pd.DataFrame, rows: Array, namesakes: Array, sites: Array) -> bool:
    """Whether in some column `rows` are nearer their namesakes than those namesakes' neighbours.

    Neighbours are the yardstick, since a column such as the date rises with the number anywhere.
    """
    pairs = pd.DataFrame({"row": rows, "namesake": namesakes})
    by_sites = pairs.groupby([sites[rows], sites[namesakes]])["namesake"]
    pairs = pairs.assign(before=by_sites.shift(1), after=by_sites.shift(-1)).dropna()
    if len(pairs) < 2:
        return True  # numbers that restart would pair the same two sites again and again
    rows, namesakes, *neighbours = pairs.to_numpy(int).T
    critical = norm.isf(FALSE_LIKENESS / max(traits.shape[1], 1))
    for _, column in traits.items():
        distances = _distances(column, rows, np.array([namesakes, *neighbours]))
        gains = np.nan_to_num(distances[1:].mean(axis=0) - distances[0])
        if gains.mean() > max(LEAST_LIKENESS, critical * gains.std() / np.sqrt(len(gains))):
            return True
    return False


def _distances(column: pd.Series, rows: Array, others: Array) -> Array:
    if column.dtype.kind in "iufM":
        ranks = column.rank(pct=True).to_numpy(float, na_value=np.nan)
        return np.abs(ranks[rows] - ranks[others])
    codes = pd.factorize(column)[0]
    return 1.0 * (codes[rows] != codes[others])
