"""The shapes that a number may take in place of a line: its logarithm, or a smooth bend.

Each is a term under the number's own name, so that a selector still counts one variable. Their
constants are rounded, which makes an equation easy to type and keeps patients' values out of it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.design.expressions import Expression, evaluate
from bayesel.design.splines import evaluate_pieces, restricted_cubic
from bayesel.design.terms import Spline, Term, Transform, as_tuples
from bayesel.runtime import Array

SHAPES = ("auto", "linear")
LEAST_SKEWNESS = 0.75
LEAST_VALUES = 5  # distinct ones, for any shape
KNOT_SHARES = (0.1, 0.5, 0.9)
FINER_KNOT_SHARES = (0.05, 0.275, 0.5, 0.725, 0.95)
LEAST_SPACING = 0.02  # between two knots, as a share of that between the outer ones

Shape = tuple[Transform, Array]
"""A term, and its rows x columns of values."""


@dataclass(frozen=True, eq=False)
class OtherShapes:
    """How a number's curve would change if it took all the shapes that it was offered.

    `moves` is rows x the columns of these `terms` x width. Its first row is the change in their
    slopes, and the others are a factor of that change's covariance.
    """

    terms: tuple[Term, ...]
    moves: Array

    __repr__ = brief_repr

    def between(self, values: Array, against: Array) -> Array:
        """Pairs x rows of `moves` x width: the change in each value's effect against another."""
        table = {self.terms[0].name: pd.Series(np.concatenate([values, against]))}
        columns = np.hstack([term.observe(table)[:, : term.crossed] for term in self.terms])
        return np.einsum("pc,rcw->prw", np.subtract(*np.split(columns, 2)), self.moves)


def shapes_of(name: str, values: Array) -> list[Shape]:
    """The shapes that suit a number with these training values, simplest first."""
    seen = values[~np.isnan(values)]
    if len(np.unique(seen)) < LEAST_VALUES:
        return []
    bent, centred = _bend(name, values, name, name), seen - seen.mean()
    # Standardising and back again may have left a zero just off it.
    noise = 1e-9 * np.abs(seen).max()
    if seen.min() < -noise or np.mean(centred**3) < LEAST_SKEWNESS * np.mean(centred**2) ** 1.5:
        return [bent]
    term, logs = _logarithm(name, np.where(values < noise, 0, values))
    return [(term, logs), bent, _bend(name, logs[:, 0], term.expression, term.labels[0])]


def _logarithm(name: str, values: Array) -> Shape:
    """A floor keeps it defined for a new patient who is below all of these."""
    seen = values[~np.isnan(values)]
    expression: Expression
    if seen.min() > 0:
        expression, label, logs = ("max", name, _one_digit(seen.min() / 2)), name, np.log(values)
    else:
        shift = _one_digit(np.quantile(seen[seen > 0], 0.05))
        expression, label = ("+", ("max", name, 0.0), shift), f"{name} + {shift:g}"
        logs = np.log(values + shift)
    term = Transform.learn(name, logs, ("log", expression))
    return replace(term, labels=(f"log({label})",)), logs[:, None]


def _bend(name: str, values: Array, expression: Expression, label: str) -> Shape:
    """A line in the expression, which has these values, and the bend of a three-knot spline.

    The bend has no trend of its own, so a prior or penalty can shrink it and leave the line.
    """
    seen = values[~np.isnan(values)]
    knots, pieces = restricted_cubic(_knots(seen, KNOT_SHARES))
    covariance = np.cov(evaluate_pieces(knots, pieces, seen).T)
    pieces[..., 1] -= float(f"{covariance[0, 1] / covariance[0, 0]:.3g}") * pieces[..., 0]
    term = Spline.learn(name, values, expression, as_tuples(knots), as_tuples(pieces))
    return replace(term, labels=(label, f"bend({label})")), evaluate_pieces(knots, pieces, values)


def finer_curve(bend: Spline, values: Array) -> Shape:
    """A five-knot spline in the same scale, for what three knots cannot follow."""
    scaled = evaluate(bend.expression, {bend.name: pd.Series(values)}, bend.name)
    knots, pieces = restricted_cubic(_knots(scaled[~np.isnan(scaled)], FINER_KNOT_SHARES))
    labels = (bend.labels[0], *(f"{bend.labels[1]}[{at}]" for at in range(1, pieces.shape[-1])))
    term = replace(bend, knots=as_tuples(knots), pieces=as_tuples(pieces), labels=labels)
    return term, evaluate_pieces(knots, pieces, scaled)


def _knots(seen: Array, shares: tuple[float, ...]) -> Array:
    knots = np.quantile(seen, shares)
    if np.diff(knots).min() < LEAST_SPACING * np.ptp(knots) or not np.ptp(knots):
        knots = np.quantile(np.unique(seen), shares)  # as one value is very common
    return knots.round(1 - int(np.floor(np.log10(np.diff(knots).min()) + 1e-6)))


def _one_digit(value: float) -> float:
    return float(f"{value:.1g}")
