"""How a model's inputs were distributed in training, coarsely enough to hold no patient's value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import floor, log10

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.design import Encoder
from bayesel.design.limits import hold
from bayesel.design.terms import Factor
from bayesel.families import Outcome
from bayesel.runtime import Array

GROUPS = (100, 40, 20, 8, 4)  # each has the quartiles among its edges
LEAST_IN_GROUP = 10
STEPS_BETWEEN_QUARTILES = 8


@dataclass(frozen=True)
class Distribution:
    """A number has `quantiles`: the rounded edges between groups of equal size, of ten rows or
    more unless they are the quartiles. A factor has the share of each of its `levels`. Both are of
    the rows that were not `missing`.
    """

    missing: float
    quantiles: tuple[float, ...] = ()
    levels: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, values: Array, weights: Array) -> "Distribution":
        seen = ~np.isnan(values)
        missing = _share(~seen, weights)
        if not seen.any():
            return cls(missing)
        count = weights[seen].sum()
        groups = next((one for one in GROUPS if count >= LEAST_IN_GROUP * one), GROUPS[-1])
        shares = np.arange(1, groups) / groups
        # Without counts, the order of the rows is not needed, and a plain sort is quicker.
        order = np.argsort(values[seen]) if np.ptp(weights) else None
        ordered = np.sort(values[seen]) if order is None else values[seen][order]
        reached = (weights[seen] if order is None else weights[seen][order]).cumsum()
        edges = ordered[np.searchsorted(reached, shares * count * (1 - 1e-12))]
        return cls(missing, _rounded(edges))

    @classmethod
    def of_levels(cls, factor: Factor, column: pd.Series, weights: Array) -> "Distribution":
        codes = factor.look_up(column)
        seen = codes >= 0
        levels = {
            level: _share(codes[seen] == code, weights[seen])
            for code, level in enumerate(factor.levels)
        }
        return cls(_share(~seen, weights), levels=levels)

    @property
    def groups(self) -> int:
        return len(self.quantiles) + 1

    def at(self, share: float) -> float:
        """The stored quantile that is nearest to this share."""
        return self.quantiles[int(np.clip(round(share * self.groups), 1, self.groups - 1)) - 1]


def distributions_of(
    encoder: Encoder, table: pd.DataFrame, outcome: Outcome
) -> dict[str, Distribution]:
    """Of the rows as the fit saw them, with wild values held. Only counts weight a row."""
    columns = hold(encoder.limits, {name: table[name] for name in encoder.sources})[0]
    weights = np.ones(len(table)) if outcome.sampled else outcome.weights
    found = {
        factor.name: Distribution.of_levels(factor, columns[factor.name], weights)
        for factor in encoder.factors
    }
    for name in dict.fromkeys(name for term in encoder.terms for name in term.sources):
        if name not in found:
            found[name] = Distribution.of_numbers(as_numbers(columns[name]), weights)
    return found


def round_step(most: float, leading: tuple[int, ...] = (5, 2, 1)) -> float:
    """The largest of these digits times a power of ten that is no more than `most`."""
    power = floor(log10(most * (1 + 1e-9)))
    return next(s for digit in leading if (s := float(f"{digit}e{power}")) <= most * (1 + 1e-9))


def to_step(value: float, step: float) -> float:
    """The nearest multiple, as it would be typed."""
    return float(f"{round(value / step) * step:.12g}") + 0.0


def _share(wanted: Array, weights: Array) -> float:
    return float(f"{weights[wanted].sum() / weights.sum():.2g}") if weights.size else 0.0


def _rounded(edges: Array) -> tuple[float, ...]:
    """Coarser than the data, except that a skewed number keeps two digits of its small values."""
    groups = len(edges) + 1
    spread = edges[3 * groups // 4 - 1] - edges[groups // 4 - 1] or np.ptp(edges)
    step = round_step((spread or np.abs(edges).max() or 1) / STEPS_BETWEEN_QUARTILES, (5, 1))
    found = [
        to_step(edge, min(step, round_step(edge, (1,)) / 10) if edges[0] >= 0 < edge else step)
        for edge in edges.tolist()
    ]
    return tuple(sorted(found))
