"""The shapes that a number may take in place of a line: its logarithm, or a smooth bend.

Each is a term under the number's own name, so that a selector still counts one variable. Their
constants are rounded, which makes an equation easy to type and keeps patients' values out of it.
"""

from dataclasses import replace

import numpy as np

from bayesel.design.expressions import Expression
from bayesel.design.splines import evaluate_pieces, restricted_cubic
from bayesel.design.terms import Spline, Transform, as_tuples
from bayesel.runtime import Array

SHAPES = ("auto", "linear")
LEAST_SKEWNESS = 0.75
LEAST_VALUES = 5  # distinct ones, for any shape
KNOT_SHARES = (0.1, 0.5, 0.9)
LEAST_SPACING = 0.02  # between two knots, as a share of that between the outer ones

Shape = tuple[Transform, Array]
"""A term, and its rows x columns of values."""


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
    knots = np.quantile(seen, KNOT_SHARES)
    if np.diff(knots).min() < LEAST_SPACING * np.ptp(knots) or not np.ptp(knots):
        knots = np.quantile(np.unique(seen), KNOT_SHARES)  # as one value is very common
    digits = 1 - int(np.floor(np.log10(np.diff(knots).min()) + 1e-6))
    knots, pieces = restricted_cubic(knots.round(digits))
    covariance = np.cov(evaluate_pieces(knots, pieces, seen).T)
    pieces[..., 1] -= float(f"{covariance[0, 1] / covariance[0, 0]:.3g}") * pieces[..., 0]
    term = Spline.learn(name, values, expression, as_tuples(knots), as_tuples(pieces))
    return replace(term, labels=(label, f"bend({label})")), evaluate_pieces(knots, pieces, values)


def _one_digit(value: float) -> float:
    return float(f"{value:.1g}")
