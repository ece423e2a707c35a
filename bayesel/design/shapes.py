"""The shapes that a number may take in place of a line: its logarithm, or a smooth bend.

Each is a term under the number's own name, so that a selector still counts one variable. Their
constants are rounded, which makes an equation easy to type and keeps patients' values out of it.
"""

from dataclasses import replace

import numpy as np

from bayesel.design.expressions import Expression
from bayesel.design.splines import restricted_cubic
from bayesel.design.terms import Spline, Transform, as_tuples
from bayesel.runtime import Array

SHAPES = ("auto", "linear")
LEAST_SKEWNESS = 0.75
LEAST_VALUES = 5  # distinct ones, for any shape
KNOT_SHARES = (0.1, 0.5, 0.9)


def logarithm(name: str, values: Array) -> tuple[Transform, Array] | None:
    """The term and its values, if the number is skewed and never negative."""
    seen = values[~np.isnan(values)]
    centred = seen - seen.mean()
    if seen.min() < 0 or np.mean(centred**3) < LEAST_SKEWNESS * np.mean(centred**2) ** 1.5:
        return None
    # The floor keeps it defined for a new patient who is below all of these.
    expression: Expression
    if seen.min() > 0:
        floor = _one_digit(seen.min() / 2)
        expression, label, inner = ("max", name, floor), name, values
    else:
        shift = _one_digit(np.quantile(seen[seen > 0], 0.05))
        expression, label = ("+", ("max", name, 0.0), shift), f"{name} + {shift:g}"
        inner = values + shift
    term = Transform.learn(name, logs := np.log(inner), ("log", expression))
    return replace(term, labels=(f"log({label})",)), logs


def bend(name: str, values: Array, expression: Expression, label: str) -> Spline | None:
    """A line in the expression, which has these values, and the bend of a three-knot spline."""
    seen = values[~np.isnan(values)]
    knots = np.quantile(seen, KNOT_SHARES)
    if not np.diff(knots).all():  # one value is very common
        knots = np.quantile(np.unique(seen), KNOT_SHARES)
    knots = knots.round(1 - int(np.floor(np.log10(np.diff(knots).min()))))
    term = Spline.learn(name, values, expression, *map(as_tuples, restricted_cubic(knots)))
    return replace(term, labels=(label, f"bend({label})"))


def _one_digit(value: float) -> float:
    return float(f"{value:.1g}")
