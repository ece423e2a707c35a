"""Rounding a regression to whole points, after Sullivan, Massaro and D'Agostino (2004).

A band's points are its mean part of the linear predictor, above the variable's lowest band, in
steps of one size. The total then stands in for the linear predictor. No outcome is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.data.conforming import select_columns
from bayesel.design import Encoder
from bayesel.design.expressions import Columns
from bayesel.design.limits import hold
from bayesel.design.review import encode_new_rows
from bayesel.design.terms import Number, Term
from bayesel.errors import DataError, listed
from bayesel.families import Family, Outcome
from bayesel.fitting.bands import Bands
from bayesel.fitting.group_models import for_new_groups
from bayesel.fitting.model import LinearModel
from bayesel.fitting.prediction import Prediction
from bayesel.fitting.variables import Variable, usual_fill, variables_of
from bayesel.runtime import Array

SCALE = 10
TOTAL = "total points"
MOST_CELLS = 300  # in the table of variables that act together
VALUES_ALONE, VALUES_TOGETHER = 200, 20
TAILS = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class Item:
    """One variable, or several that act together. `points` has an axis for each one's `bands`."""

    bands: tuple[Bands, ...]
    points: Array

    def of_rows(self, table: Columns) -> Array:
        return self.points[tuple(one.of_rows(table[one.variable.name]) for one in self.bands)]

    def merged(self) -> "Item":
        bands, points = list(self.bands), self.points
        for axis, one in enumerate(self.bands):
            bands[axis], kept = one.merged(np.moveaxis(points, axis, 0).reshape(len(one), -1))
            points = points.take(kept, axis)
        return Item(tuple(bands), points)


@dataclass(frozen=True, eq=False)
class Cells:
    """An item before rounding: each cell's share of the rows, and its mean linear predictor.

    `drawn` is each draw's mean over all the cells.
    """

    bands: tuple[Bands, ...]
    shares: Array
    means: Array
    drawn: Array

    @classmethod
    def of(
        cls, model: LinearModel, variables: Sequence[Variable], terms: Sequence[Term]
    ) -> "Cells":
        is_alone = sum(not one.choices for one in variables) <= 1
        bands = tuple(Bands.of(one, is_alone) for one in variables)
        shape = tuple(map(len, bands))
        if len(bands) > 1 and prod(shape) > MOST_CELLS:
            names = listed(one.name for one in variables)
            raise DataError(f"{names} act together in too many ways for a table of points.")
        samples = [one.sample(VALUES_ALONE if is_alone else VALUES_TOGETHER) for one in bands]
        rows = np.indices([len(shares) for _, shares in samples]).reshape(len(bands), -1)
        table = {
            str(column.name): column.iloc[at] for (column, _), at in zip(samples, rows, strict=True)
        }
        weights = reduce(np.multiply.outer, [shares for _, shares in samples]).ravel()
        matrix = _encoded(model.encoder, terms, table, len(weights))
        slopes = model.slopes[:, model.encoder.columns_of([term.name for term in terms]), 0]
        cell = np.ravel_multi_index([one.of_rows(table[one.variable.name]) for one in bands], shape)
        shares = np.bincount(cell, weights, prod(shape))
        sums = np.bincount(cell, weights * (matrix @ slopes.mean(axis=0)), prod(shape))
        # A factor with a level called "missing" has no band for gaps, which then takes the mean.
        means = np.divide(sums, shares, out=np.full(len(sums), sums.sum()), where=shares > 0)
        return cls(bands, shares, means, slopes @ (weights @ matrix))

    @property
    def reach(self) -> float:
        """From its low cells to its high ones, without the rare."""
        low, high = np.quantile(self.means, TAILS, method="inverted_cdf", weights=self.shares)
        return float(high - low)

    def points(self, step: float) -> Array:
        return np.round((self.means - self.means.min()) / step).astype(int)


def _encoded(whole: Encoder, terms: Sequence[Term], table: Columns, rows: int) -> Array:
    """A gap cannot be predicted by hand from the other inputs, so it takes its usual value."""
    encoder = Encoder(tuple(terms))
    observed = encoder.observe(table, rows)
    fills = np.zeros(observed.shape[1])
    for name, part in encoder.parts.items():
        fills[encoder.spans[name][: part.crossed]] = usual_fill(whole, whole.parts[name])
    return encoder.assemble(np.where(np.isnan(observed), fills, observed))


@dataclass(frozen=True, eq=False)
class PointsModel:
    """`encoder` is that of the model that was rounded. `by_total` predicts from the total alone.

    `arbitrary` names the columns that separate the outcome, and so have no finite estimate.
    `averaged` names the model's group terms, for which the score takes a new group.
    """

    encoder: Encoder
    items: tuple[Item, ...]
    by_total: LinearModel
    arbitrary: tuple[str, ...]
    averaged: tuple[str, ...] = ()

    __repr__ = brief_repr

    @classmethod
    def of(cls, model: LinearModel, scale: int = SCALE) -> "PointsModel":
        """The strongest item spans `scale` points."""
        if reason := no_points(model):
            raise DataError(f"This model has no score of points: {reason}.")
        averaged = tuple(model.encoder.group_terms)
        model = for_new_groups(model, model.encoder.varying)
        variables = variables_of(model)
        together = _acting_together(model.encoder).items()
        every = [Cells.of(model, [variables[n] for n in names], terms) for names, terms in together]
        reach = max(one.reach for one in every) or max(np.ptp(one.means) for one in every)
        step = float(reach) / scale or 1.0
        items = [Item(c.bands, c.points(step).reshape(list(map(len, c.bands)))) for c in every]
        # The mean total gets each draw's mean linear predictor, so rounding leaves no bias.
        rest = np.sum([one.drawn - step * one.shares @ one.points(step) for one in every], axis=0)
        by_total = LinearModel(
            model.family,
            Encoder((Number(TOTAL, 0.0, True),)),
            model.base + rest[:, None] @ model.family.shift.T,
            np.full((len(model.base), 1, 1), step),
        )
        # An aliased column has no estimate either, but its slope of 0 does no harm.
        slopes = zip(model.slope_names, model.slopes[0, :, 0], strict=True)
        arbitrary = tuple(name for name, slope in slopes if slope and name in model.unestimable)
        merged = tuple(item.merged() for item in items)
        return cls(model.encoder, merged, by_total, arbitrary, averaged)

    @property
    def family(self) -> Family:
        return self.by_total.family

    @property
    def step(self) -> float:
        """What a point adds to the linear predictor."""
        return float(self.by_total.slopes[0, 0, 0])

    def _totals(self, table: Columns) -> Array:
        return np.sum([item.of_rows(table) for item in self.items], axis=0)

    def total(self, data: object) -> Array:
        """Each row's points. A row that the model would refuse is refused."""
        table = select_columns(data, self.encoder.sources)
        encode_new_rows(self.encoder, table)
        return self._totals(dict(table.items()))

    def predict(self, data: object, time: float | None = None) -> Array:
        others = select_columns(data, self.family.input_columns)
        return self.by_total.predict(others.assign(**{TOTAL: self.total(data)}), time)

    def assess(self, table: pd.DataFrame, outcome: Outcome, time: float | None) -> Prediction:
        """As `LinearModel.assess`."""
        inputs = select_columns(table, self.encoder.sources)
        columns, held = hold(self.encoder.limits, dict(inputs.items()))
        totals = pd.DataFrame({TOTAL: self._totals(columns)}, dtype=float)
        return replace(self.by_total.assess(totals, outcome, time), held=held)


def no_points(model: LinearModel) -> str:
    """Why a model cannot be rounded, or "" if it can."""
    if model.family.width > 1:
        return "its categories each have a linear predictor, which one total cannot stand for"
    if not model.encoder.columns:
        return "it has no terms"
    used = {name for term in model.encoder.terms if term.columns for name in term.sources}
    if used - model.distributions.keys():
        return "it does not hold how its inputs were distributed. Fit it again"
    return ""


def _acting_together(encoder: Encoder) -> dict[tuple[str, ...], list[Term]]:
    """Each largest set of variables that a term reads, with the terms that read no others."""
    terms = [term for term in encoder.terms if term.columns]
    sets = [term.sources for term in terms]
    largest = [one for one in sets if not any(set(one) < set(other) for other in sets)]
    found: dict[tuple[str, ...], list[Term]] = {}
    for term in terms:
        found.setdefault(next(one for one in largest if set(term.sources) <= set(one)), []).append(
            term
        )
    return found
