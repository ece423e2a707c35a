"""Reading a model formula in the notation of R and Bambi. It is parsed, and never run."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations

from bayesel.design.atoms import Atom, call_name, expression_of, read_atom, text_of
from bayesel.design.expressions import Expression, sources_of
from bayesel.errors import DataError

Product = tuple[Atom, ...]
"""A term: one atom, or an interaction of several."""

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]+)`|"(?P<double>[^"]+)"|'(?P<single>[^']+)'
    |(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    |(?P<word>[^\W\d][\w.]*(?:[ ]+\w[\w.]*)*)(?P<called>\s*(?:\(|=(?!=)))?
    |\|\||\S|\s""",
    re.VERBOSE,
)
_SYMBOLS = {":": "@", "^": "**", ".": "...", "{": "I(", "}": ")", "||": "|", "#": "?"}


@dataclass(frozen=True)
class GroupTerm:
    """An effect that varies between groups: the intercept, if `slope` is empty."""

    slope: Product
    by: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"({name_of(self.slope) or 1}|{':'.join(self.by)})"


@dataclass(frozen=True)
class Formula:
    """`atoms` lists all that it mentions. `tree` is the right side, to be expanded on a table."""

    response: str | None
    atoms: tuple[Atom, ...]
    groups: tuple[GroupTerm, ...]
    offsets: tuple[Expression, ...]
    has_intercept: bool
    tree: ast.expr = field(compare=False, repr=False)
    text: str
    option: str = "formula"

    @property
    def grouping(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for group in self.groups for name in group.by))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it names, other than to group by."""
        return tuple(dict.fromkeys(n for atom in self.atoms for n in sources_of(atom.expression)))

    def products(self, columns: Sequence[str]) -> list[Product]:
        """Its common terms, with "." standing for `columns`. Each follows its lower-order ones."""
        wanted = _Expansion(columns).terms(self.tree)
        found = _distinct(
            [
                part
                for term in wanted
                for order in range(1, len(term) + 1)
                for part in combinations(term, order)
            ]
        )
        return sorted(found, key=len)


def name_of(term: Product) -> str:
    return ":".join(atom.name for atom in term)


@lru_cache(maxsize=64)
def _parse(text: str) -> Formula:
    tokens = [_as_python(match) for match in _TOKEN.finditer(text)]
    split = tokens.index("~") if "~" in tokens else -1
    sides = ["".join(part).strip() for part in (tokens[: max(split, 0)], tokens[split + 1 :])]
    try:
        left, tree = (ast.parse(side or "None", mode="eval").body for side in sides)
    except (SyntaxError, ValueError):
        raise DataError(
            f"{text!r} cannot be read. Join terms with +, and put a name that has "
            "symbols in backticks, as in log(`CRP (mg/L)`)."
        ) from None
    if not isinstance(left, ast.Constant):
        raise DataError(f"the outcome comes from y and family, so write y for {text_of(left)}.")
    expansion = _Expansion(())
    expansion.terms(tree)
    return Formula(
        None if left.value is None else str(left.value),
        tuple(dict.fromkeys(expansion.atoms)),
        tuple(dict.fromkeys(expansion.groups)),
        tuple(expansion.offsets),
        expansion.has_intercept,
        tree,
        text,
    )


def parse_formula(text: object, option: str = "formula") -> Formula:
    if not isinstance(text, str) or not text.strip("~ "):
        raise DataError(f"{option} must be text such as 'ns(age, df=3) + sex', not {text!r}.")
    try:
        return replace(_parse(text), option=option)
    except DataError as error:
        raise DataError(f"{option}: " + error.message) from None
    except RecursionError:
        raise DataError(f"{option} is too long. Use '.' for all the columns.") from None


def parse_regression(text: object, option: str) -> Formula:
    """A formula for a model that bayesel fits, whose family supplies the intercept and offset."""
    formula = parse_formula(text, option)
    if formula.offsets:
        raise DataError(f"{option}: give an offset in the family, as in Poisson(exposure='years').")
    if not formula.has_intercept:
        raise DataError(f"{option}: the intercept cannot be removed.")
    return formula


def parse_candidates(text: object, takes_group_terms: bool = False) -> Formula:
    formula = parse_regression(text, "formula")
    if formula.groups and not takes_group_terms:
        name, column = formula.groups[0].name, formula.groups[0].by[-1]
        raise DataError(
            f"formula: only Projection takes a group term such as {name}. With this method, "
            f"write C({column}) for an effect of each group, or leave the term out and give "
            f"groups={column!r} to allow for the likeness of a group's rows."
        )
    return formula


def _as_python(match: re.Match[str]) -> str:
    """Columns become string literals, so that any name is safe from Python's own grammar."""
    if match["called"]:
        return match[0]
    name = match["ticked"] or match["double"] or match["single"] or match["word"]
    if name:
        return f"({name!r})"  # the brackets keep Python from joining two names into one
    return _SYMBOLS.get(match[0], " " if match[0].isspace() else match[0])


def _distinct(terms: Sequence[Product]) -> list[Product]:
    first: dict[frozenset[Atom], Product] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())


def _crossed(left: Sequence[Product], right: Sequence[Product]) -> list[Product]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a in left for b in right])


class _Expansion:
    """Multiplies out a formula, and notes whatever it meets that is not a common term."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns, self.has_intercept = columns, True
        self.atoms: list[Atom] = []
        self.groups: list[GroupTerm] = []
        self.offsets: list[Expression] = []

    def terms(self, node: ast.expr) -> list[Product]:
        match node:
            case ast.Constant(value=value) if value is ...:  # the "." of a formula
                return [(Atom(name, name),) for name in self.columns]
            case ast.Constant(value=0 | 1 as value):
                self.has_intercept = bool(value)
                return []
            case ast.UnaryOp(ast.USub(), ast.Constant(value=1)):
                self.has_intercept = False
                return []
            case ast.BinOp(left, ast.Sub(), ast.Constant(value=1)):
                kept, self.has_intercept = self.terms(left), False
                return kept
            case ast.BinOp(left, ast.Sub(), right):
                kept, gone = self.terms(left), [set(term) for term in self.terms(right)]
                # What depends on a term goes with it, or hierarchy would bring the term back.
                return [term for term in kept if not any(lower <= set(term) for lower in gone)]
            case ast.BinOp(left, ast.Add(), right):
                return _distinct(self.terms(left) + self.terms(right))
            case ast.BinOp(left, ast.Mult() | ast.MatMult() as operator, right):
                first, second = self.terms(left), self.terms(right)
                mains = first + second if isinstance(operator, ast.Mult) else []
                return _distinct(mains + _crossed(first, second))
            case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(order))) if order > 0:
                found = base = self.terms(left)
                if isinstance(left, ast.Call | ast.Constant) and text_of(left) != "...":
                    raise DataError(f"for a power, write I({text_of(node)}).")
                for _ in range(min(order, len(base)) - 1):
                    found = _distinct(found + _crossed(found, base))
                return found
            case ast.BinOp(left, ast.BitOr(), right):
                return self._varying(left, right)
            case ast.Call(args=[argument], keywords=[]) if call_name(node) == "offset":
                self.offsets.append(expression_of(argument))
                return []
        self.atoms.append(read_atom(node))
        return [(self.atoms[-1],)]

    def _varying(self, effects: ast.expr, by: ast.expr) -> list[Product]:
        """Note group-level terms. A slope varies about a common one, which is returned."""
        inner = _Expansion(())
        slopes = inner.terms(effects)
        if inner.groups or inner.offsets or "..." in text_of(effects):
            raise DataError(f"name the effects that vary by {text_of(by)} one by one.")
        self.atoms += inner.atoms
        varying = [(), *slopes] if inner.has_intercept else slopes
        self.groups += [GroupTerm(slope, names) for names in _groupings(by) for slope in varying]
        return slopes


def _groupings(node: ast.expr) -> list[tuple[str, ...]]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _groupings(left) + _groupings(right)
        case ast.BinOp(left, ast.MatMult(), right):
            return [a + b for a in _groupings(left) for b in _groupings(right)]
        case ast.BinOp(left, ast.Div(), right):
            outer = _groupings(left)
            return outer + [outer[-1] + inner for inner in _groupings(right)]
    atom = read_atom(node)
    if atom.expression != atom.name:
        raise DataError(f"groups are given by a column, not by {atom.name}.")
    return [(atom.name,)]
