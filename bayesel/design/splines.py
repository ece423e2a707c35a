"""Spline bases, each reduced to polynomial pieces so that one short rule evaluates them all.

Knots k[0] < ... < k[m-1] cut the line into m + 1 intervals. On interval i, which holds the x with
i knots at or below them, column c is the sum over p of pieces[i][p][c] * (x - k[max(i - 1, 0)])^p.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import factorial

from bayesel.runtime import Array

TIED_SHARE = 0.05
FEW_VALUES, OUTER_RANK = 100, 5  # among fewer, the outer knots are the fifth from each end


def evaluate_pieces(knots: Array, pieces: Array, values: Array) -> Array:
    interval = np.searchsorted(knots, values, side="right")
    distance = (values - knots[np.maximum(interval - 1, 0)])[:, None]
    total = np.zeros((len(values), pieces.shape[2]))
    for power in reversed(range(pieces.shape[1])):
        total = total * distance + pieces[interval, power]
    return total


def learn_basis(
    kind: str, seen: Array, df: int, degree: int, inner: Sequence[float] | None
) -> tuple[Array, Array]:
    """The knots and pieces of R's `bs`, `ns`, `poly` or `rcs`. Few values give fewer columns."""
    most = len(np.unique(seen)) - 1
    if most < 1:
        return np.zeros(1), np.zeros((2, 1, 0))
    df = min(df, most)
    if kind == "poly":
        return _orthogonal_polynomials(seen, df)
    if kind == "rcs":
        knots = harrell_knots(seen, df + 1) if inner is None else np.unique(inner)
        return restricted_cubic(knots if most > 1 else knots[[0, -1]])
    natural = kind == "ns"
    degree = 3 if natural else min(degree, most)
    count = df - (1 if natural else degree)
    wanted = np.quantile(seen, np.linspace(0, 1, count + 2)[1:-1]) if inner is None else inner
    low, high = seen.min(), seen.max()
    return _b_splines(np.unique([low, *np.clip(wanted, low, high), high]), degree, natural)


def harrell_knots(seen: Array, count: int) -> Array:
    """The default knots of rms. A value heaped at either end gives its neighbour a knot."""
    values, copies = np.unique(seen, return_counts=True)
    is_heaped = copies >= TIED_SHARE * len(seen)
    low, high = is_heaped[[0, -1]] & ~is_heaped[1:-1].any()
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    first, last = values[1 : 1 + low], values[-1 - high : -1]
    rest = np.sort(seen[(seen > first.max(initial=-np.inf)) & (seen < last.min(initial=np.inf))])
    shares = np.linspace(outer, 1 - outer, max(count - len(first) - len(last), 0))
    if len(shares) < 3:
        shares = np.array([0.5, 1 - outer])[: len(shares)]
    knots = np.quantile(rest, shares) if rest.size else rest
    if 2 * OUTER_RANK < len(rest) < FEW_VALUES and len(knots) > 1:
        knots[0] = knots[0] if low else rest[OUTER_RANK - 1]
        knots[-1] = knots[-1] if high else rest[-OUTER_RANK]
    knots = np.unique([*first, *knots, *last])
    # Where ties leave no room for a bend, the distinct values do.
    return knots if len(knots) >= 3 else np.quantile(values, [0.1, 0.5, 0.9])


def restricted_cubic(knots: Array) -> tuple[Array, Array]:
    """The knots and pieces of Harrell's restricted cubic spline: x, and a bend per inner knot."""
    origins, count = np.append(knots[0], knots), len(knots)
    # Intervals x powers x knots: the cube of the distance past each knot.
    distances = (origins[:, None] - knots)[:, None] ** np.arange(3, -1, -1)[:, None]
    is_past = np.arange(count + 1)[:, None, None] > np.arange(count)
    cubes = is_past * distances * np.array([1, 3, 3, 1])[:, None]
    last = (knots[-2] - knots[:-2]) / (knots[-1] - knots[-2])
    bends = cubes[..., :-2] - cubes[..., -2:-1] * (1 + last) + cubes[..., -1:] * last
    bends[-1, 2:] = 0  # they cancel, but for rounding
    line = np.zeros((count + 1, 4, 1))
    line[:, 0, 0], line[:, 1, 0] = origins, 1
    return knots, np.concatenate([line, bends / (knots[-1] - knots[0]) ** 2], axis=2)


def _b_splines(knots: Array, degree: int, natural: bool) -> tuple[Array, Array]:
    from scipy.interpolate import BSpline

    padded = np.pad(knots, degree, mode="edge")
    basis = BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)
    origins = np.append(knots[0], knots)
    pieces = np.stack([basis(origins, nu=p) / factorial(p) for p in range(degree + 1)], axis=1)
    if natural:
        straight_at_ends = np.linalg.qr(pieces[[0, -1], 2].T, mode="complete")[0][:, 2:]
        pieces = pieces @ straight_at_ends
    # A cubic runs wild beyond the data, so there a B-spline is level and a natural one straight.
    pieces[[0, -1], 1 + natural :] = 0
    return knots, pieces


def _orthogonal_polynomials(seen: Array, degree: int) -> tuple[Array, Array]:
    centre, spread = seen.mean(), seen.std()
    triangle = np.linalg.qr(np.vander((seen - centre) / spread, degree + 1, True), mode="r")
    piece = np.linalg.inv(triangle) * np.sign(np.diag(triangle))
    piece = piece[:, 1:] / spread ** np.arange(degree + 1)[:, None]
    return np.array([centre]), np.stack([piece, piece])
