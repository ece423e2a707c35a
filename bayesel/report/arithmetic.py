"""A term's columns, written as a spreadsheet's arithmetic on names or on cells."""

from collections.abc import Iterable, Mapping
from math import comb

import numpy as np

from bayesel.design.expressions import Expression
from bayesel.design.groups import Varying
from bayesel.design.terms import Factor, Spline, Term

WRITTEN = {
    "log": "LN({})",
    "log2": "LOG({}, 2)",
    "log10": "LOG10({})",
    "log1p": "LN(1 + {})",
    "exp": "EXP({})",
    "sqrt": "SQRT({})",
    "abs": "ABS({})",
    "min": "MIN({}, {})",
    "max": "MAX({}, {})",
    "**": "({}^{})",
    "==": "IF({} = {}, 1, 0)",
    "!=": "IF({} <> {}, 1, 0)",
    **{sign: f"({{}} {sign} {{}})" for sign in "+-*/"},
    **{sign: f"IF({{}} {sign} {{}}, 1, 0)" for sign in ("<", "<=", ">", ">=")},
}
ROUND_OFF = 1e-11


def exact(value: float) -> str:
    return f"{value:z.10g}"


def summed(addends: Iterable[str]) -> str:
    first, *others = [*addends] or ["0"]
    return first + "".join(f" - {one[1:]}" if one[0] == "-" else f" + {one}" for one in others)


def written(expression: Expression, cells: Mapping[str, str]) -> str:
    """`cells` has what to write for each column."""
    if isinstance(expression, tuple):
        return WRITTEN[expression[0]].format(*(written(part, cells) for part in expression[1:]))
    if isinstance(expression, str):
        return cells[expression]
    return f"({exact(expression)})" if expression < 0 else exact(expression)


def is_level(cell: str, level: str) -> str:
    """Unlike =, EXACT tells AA from Aa. TRIM makes text of a code that was typed as a number."""
    quoted = level.replace('"', '""')
    return f'EXACT(TRIM({cell}), "{quoted}")'


def columns_written(part: Term, cells: Mapping[str, str]) -> list[str]:
    """A part's columns for a row without a gap, less any missing indicator."""
    if isinstance(part, Factor):
        return [is_level(cells[part.name], level) for level in part.levels[1:]]
    value = written(getattr(part, "expression", part.name), cells)
    if isinstance(part, Spline):
        return [_curve(part, column, value) for column in range(part.crossed)]
    return [value][: part.crossed]


def multiplied(effect: str, varying: Varying, columns: Mapping[str, str]) -> str:
    """A group's effect, times whatever a varying slope multiplies."""
    if not varying.columns:
        return effect
    pairs = zip(varying.weights, varying.columns, strict=True)
    addends = [f"{exact(weight)}*{columns[name]}" for weight, name in pairs]
    return f"{effect}*({summed([*addends, exact(varying.constant)])})"


def _curve(spline: Spline, column: int, value: str) -> str:
    """Its first piece, and what each knot adds to that: truncated powers, which need no IF."""
    knots, pieces = np.array(spline.knots), np.array(spline.pieces)[:, :, column]
    powers = range(pieces.shape[1])
    reach = (np.ptp(knots) or 1) ** np.array(powers)
    least = ROUND_OFF * np.abs(pieces * reach).max() / reach
    if pieces[0, 2:].any():
        addends = _powers(pieces[0], f"({summed([value, exact(-knots[0])])})", 0 * least)
    else:
        addends = _powers(
            np.array([pieces[0, 0] - pieces[0, 1] * knots[0], pieces[0, 1]]), value, least
        )
    for at, knot in enumerate(knots):
        step = knot - knots[max(at - 1, 0)]
        # The piece before the knot, as a polynomial about the knot.
        before = [
            sum(comb(q, p) * pieces[at, q] * step ** (q - p) for q in powers[p:]) for p in powers
        ]
        past = f"MAX({summed([value, exact(-knot)])}, 0)"
        addends += _powers(np.append(0, (pieces[at + 1] - before)[1:]), past, least)
    return value if addends == [f"1*{value}"] else f"({summed(addends)})"


def _powers(weights: np.ndarray, base: str, least: np.ndarray) -> list[str]:
    factors = ["", f"*{base}", *(f"*{base}^{power}" for power in range(2, len(weights)))]
    return [exact(w) + factors[p] for p, w in enumerate(weights) if abs(w) > least[p]]
