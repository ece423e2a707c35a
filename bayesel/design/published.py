"""A published linear predictor, read into terms and their slopes. It is parsed, and never run."""

import ast
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from bayesel.data.columns import level_codes
from bayesel.design.atoms import call_name, expression_of, text_of
from bayesel.design.encoder import Encoder
from bayesel.design.expressions import OPERATIONS, Expression, sources_of
from bayesel.design.terms import Factor, Interaction, Number, Term, Transform
from bayesel.errors import DataError, listed
from bayesel.runtime import Array

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]+)`|"(?P<double>[^"]*)"|'(?P<single>[^']*)'
    |(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    |(?P<word>[^\W\d][\w.]*)(?P<called>\s*\()?|\S|\s""",
    re.VERBOSE,
)
# An equation is often pasted from a paper.
_TYPESET = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*", "·": "*"}
    | {"≤": "<=", "≥": ">=", "“": '"', "”": '"', "\n": " "}
    | dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}", "'")
)
_SYMBOLS = {"^": "**", "[": "(", "]": ")", "#": "?"}
_LABEL = "label"
OTHER = "(other)"


@dataclass(frozen=True)
class Piece:
    """A product of `numbers`, each a name and an expression, and of `labels`, each 1 where a
    column has that label. With neither, it is the constant 1.
    """

    numbers: tuple[tuple[str, Expression], ...] = ()
    labels: tuple[tuple[str, str], ...] = ()

    def times(self, other: "Piece") -> "Piece":
        numbers = sorted(self.numbers + other.numbers, key=lambda number: number[0])
        return Piece(tuple(numbers), tuple(sorted({*self.labels, *other.labels})))


Sum = dict[Piece, float]


@dataclass(frozen=True)
class LinearPredictor:
    intercept: float
    pieces: Sum

    @classmethod
    def parse(cls, text: str) -> "LinearPredictor":
        source = _TOKEN.sub(_as_python, text.translate(_TYPESET)).strip()
        try:
            pieces = _expanded(_whole(ast.parse(source, mode="eval").body))
        except (SyntaxError, RecursionError):
            raise DataError(
                f"The equation {text!r} cannot be read. Write the linear predictor alone, as in "
                "-5.2 + 0.03 * age + 0.8 * log(crp) + 0.4 * (sex == 'male'), with backticks round "
                "a name that has spaces."
            ) from None
        found = cls(pieces.pop(Piece(), 0.0), pieces)
        if not np.isfinite([found.intercept, *pieces.values()]).all():
            raise DataError(f"The equation {text!r} has a number that is not finite.")
        if not pieces:
            raise DataError(f"The equation {text!r} names no column.")
        if both := set(found.numbers) & set(found.labels):
            raise DataError(f"The equation takes {listed(both)} both as a number and as labels.")
        return found

    @property
    def expressions(self) -> dict[str, Expression]:
        return dict(number for piece in self.pieces for number in piece.numbers)

    @property
    def numbers(self) -> list[str]:
        """The columns that it takes as numbers."""
        return list(dict.fromkeys(c for one in self.expressions.values() for c in sources_of(one)))

    @property
    def labels(self) -> dict[str, list[str]]:
        """By column, the labels that it names."""
        pairs = dict.fromkeys(pair for piece in self.pieces for pair in piece.labels)
        return {name: [label for own, label in pairs if own == name] for name, _ in pairs}

    def unnamed(self, levels: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """By column, those of these levels that it does not name."""
        named = {n: [_spelled(n, one, levels[n]) for one in own] for n, own in self.labels.items()}
        return {
            name: [one for one in levels[name] if one not in own] for name, own in named.items()
        }

    def encoded(self, levels: Mapping[str, Sequence[str]]) -> tuple[Encoder, Array]:
        """Its terms and each column's slope, given all the levels of the columns with labels."""
        spelled = {
            (name, label): _spelled(name, label, levels[name])
            for name, labels in self.labels.items()
            for label in labels
        }
        # Each factor is against a level that the equation does not name.
        factors = {
            name: Factor(name, tuple(dict.fromkeys([*(own or [OTHER]), *levels[name]])), fills=True)
            for name, own in self.unnamed(levels).items()
        }
        parts: dict[tuple[Term, ...], dict[tuple[int, ...], float]] = defaultdict(dict)
        for piece, slope in self.pieces.items():
            own: dict[Term, int] = {_number(piece): 0} if piece.numbers else {}
            for name, label in piece.labels:
                own[factors[name]] = factors[name].levels.index(spelled[name, label]) - 1
            columns = tuple(own.values())
            parts[tuple(own)][columns] = parts[tuple(own)].get(columns, 0) + slope
        terms, slopes = list[Term](), list[float]()
        for crossed, found in parts.items():
            if len(crossed) == 1:
                terms.append(crossed[0])
                slopes += [found.get((at,), 0.0) for at in range(len(crossed[0].columns))]
            else:
                name = ":".join(part.name for part in crossed)
                terms.append(Interaction(name, crossed, tuple(found)))
                slopes += found.values()
        return Encoder(tuple(terms)), np.array(slopes)


def _as_python(token: re.Match[str]) -> str:
    """A column becomes a string, as in a formula, and a quoted label a call."""
    if (label := token["double"] or token["single"]) is not None:
        return f"{_LABEL}({label!r})"
    if token["called"]:
        return "log(" if token["word"] == "ln" else token[0]
    if name := token["ticked"] or token["word"]:
        return f"({name!r})"
    return _SYMBOLS.get(token[0], token[0])


def _whole(node: ast.expr) -> ast.expr:
    """A comparison without brackets takes in all the terms on either side of it."""
    if isinstance(node, ast.Compare) and any(isinstance(n, ast.BinOp) for n in ast.walk(node)):
        raise DataError("In an equation a comparison needs brackets, as in 0.5 * (age > 65).")
    return node


def _sum(*sums: Sum) -> Sum:
    total: Sum = defaultdict(float)
    for one in sums:
        for piece, slope in one.items():
            total[piece] += slope
    return dict(total)


def _times(left: Sum, right: Sum) -> Sum:
    pairs = product(left.items(), right.items())
    found = _sum(*({one.times(other): a * b} for (one, a), (other, b) in pairs))
    # No row has two labels of one column.
    return {p: slope for p, slope in found.items() if len(dict(p.labels)) == len(p.labels)}


def _expanded(node: ast.expr) -> Sum:
    match node:
        case ast.UnaryOp(ast.UAdd(), inner) | ast.Call(ast.Name("I"), [inner]):
            return _expanded(inner)
        case ast.UnaryOp(ast.USub(), inner):
            return _times({Piece(): -1.0}, _expanded(inner))
        case ast.BinOp(left, ast.Add(), right):
            return _sum(_expanded(left), _expanded(right))
        case ast.BinOp(left, ast.Sub(), right):
            return _sum(_expanded(left), _expanded(ast.UnaryOp(ast.USub(), right)))
        case ast.BinOp(left, ast.Mult(), right):
            return _times(_expanded(left), _expanded(right))
        case ast.BinOp(left, ast.Div(), right):
            inverse = ast.BinOp(ast.Constant(1), ast.Div(), right)
            return _times(_expanded(left), _atom(inverse))
        case ast.Compare(
            ast.Constant(str(name)),
            [ast.Eq() | ast.NotEq() as relation],
            [ast.Call(ast.Name("label"), [ast.Constant(str(label))])],
        ):
            piece = Piece(labels=((name, label),))
            return {piece: 1.0} if isinstance(relation, ast.Eq) else {Piece(): 1.0, piece: -1.0}
    return _atom(node)


def _atom(node: ast.expr) -> Sum:
    for call in (one for one in ast.walk(node) if isinstance(one, ast.Call)):
        if isinstance(call.func, ast.Constant):
            raise DataError(
                f"The equation lacks an operator, such as *, after {text_of(call.func)}."
            )
        if call_name(call) == _LABEL:
            raise DataError(
                "In an equation, quotes are for a label, as in 0.4 * (sex == 'male'), with the "
                "brackets and outside any function. A column's name goes bare, or in backticks."
            )
    expression = expression_of(node)
    if sources_of(expression):
        return {Piece(((text_of(node), expression),)): 1.0}
    with np.errstate(all="ignore"):
        return {Piece(): _constant(expression)}


def _constant(expression: Expression) -> float:
    if isinstance(expression, tuple):
        return float(OPERATIONS[expression[0]](*map(_constant, expression[1:])))
    return float(expression)


def _number(piece: Piece) -> Term:
    names, expressions = zip(*piece.numbers, strict=True)
    expression = reduce(lambda left, right: ("*", left, right), expressions)
    if isinstance(expression, str):
        return Number(expression, 0.0, True)
    name = " * ".join(f"({one})" if " " in one and len(names) > 1 else one for one in names)
    return Transform(name, 0.0, True, expression)


def _spelled(name: str, label: str, levels: Sequence[str]) -> str:
    (place,) = level_codes(pd.Series([label], name=name), list(levels))
    if place not in range(len(levels)):
        raise DataError(f"No row of {name!r} is {label!r}. It holds {listed(levels)}.")
    return levels[place]
