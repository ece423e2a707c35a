"""The effects of groups that a model has not seen, in new outcomes.

A model holds one effect for any new group. That serves each row's own prediction, but would make
all new groups alike in a simulation.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.labels import is_missing, label_key
from bayesel.design.groups import GroupDraws, Grouping
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array


def new_group_shifts(
    model: LinearModel, table: pd.DataFrame, draws: Array, random: np.random.Generator
) -> Array:
    """Draws x rows to add to eta, so that each new group has an effect of its own."""
    shifts = np.zeros((len(draws), len(table)))
    for grouping, own, rows, values in _new_rows(model, table):
        own = own.take(draws % len(own.sd))  # an updated model has one draw
        groups = _numbered(grouping, table.iloc[rows])
        effects = random.normal(size=(len(draws), groups.max() + 1)) * own.sd[:, None]
        shifts[:, rows] += (effects[:, groups] - own.effects[:, -1:]) * values
    return shifts


def new_group_variance(model: LinearModel, table: pd.DataFrame) -> Array:
    """What each row's new groups add to the variance of eta."""
    variance = np.zeros(len(table))
    for _, own, rows, values in _new_rows(model, table):
        variance[rows] += np.mean(own.sd**2) * values**2
    return variance


def _new_rows(
    model: LinearModel, table: pd.DataFrame
) -> Iterator[tuple[Grouping, GroupDraws, Array, Array]]:
    """Each varying coefficient that meets new groups, their rows, and what it multiplies there."""
    if not model.groups:
        return
    encoder = model.encoder
    columns = encoder.group_columns(encoder.group_codes(table), encoder.transform(table))
    for one, own, column in zip(encoder.varying, model.groups, columns, strict=True):
        if (rows := np.flatnonzero(column.codes == column.size - 1)).size:
            yield one.grouping, own, rows, column.values[rows]


def _numbered(grouping: Grouping, table: pd.DataFrame) -> Array:
    """Rows with the same labels share a number. A row without a label has its own."""
    codes = []
    for name in grouping.by:
        cells = Cells(table[name])
        keys = [None if is_missing(label) else label_key(label) for label in cells.labels]
        own = cells.per_row(pd.factorize(np.array(keys, object))[0], -1)
        codes.append(np.where(own < 0, -1 - np.arange(len(table)), own))
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
