"""The pieces of a formula that its operators join: a column, a transform or a spline."""

import ast
from copy import deepcopy
from dataclasses import dataclass, field

from bayesel.design.expressions import FUNCTIONS, Expression, sources_of
from bayesel.errors import DataError, require_count, require_known

CURVES = {
    "bs": ("df", "knots", "degree"),
    "ns": ("df", "knots"),
    "poly": ("degree",),
    "rcs": ("knots",),
}
USUAL_KNOTS = 5  # of rcs, as in rms
RESCALINGS = ("center", "scale", "standardize")

_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_ALIASES = {"minimum": "min", "maximum": "max", "pmin": "min", "pmax": "max", "factor": "C"}


@dataclass(frozen=True)
class Atom:
    """`kind` is "value", "factor", or one of `CURVES` or `RESCALINGS`."""

    name: str = field(compare=False)
    expression: Expression
    kind: str = "value"
    df: int = 0
    degree: int = 3
    knots: tuple[float, ...] | None = None

    def is_within(self, other: "Atom") -> bool:
        """Whether it is the other, or a lower power of the same thing."""
        (base, power), (other_base, other_power) = self._power(), other._power()
        alike = self.kind == other.kind == "value" and base == other_base
        return self == other or (alike and power <= other_power)

    def _power(self) -> tuple[Expression, float]:
        match self.expression:
            case ("**", base, float(power)) if power > 1 and power.is_integer():
                return base, power
        return self.expression, 1


class _BareNames(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(node.value) if isinstance(node.value, str) else node


def text_of(node: ast.expr) -> str:
    """One spelling of each piece, whatever its spacing and quotes."""
    return ast.unparse(_BareNames().visit(deepcopy(node)))


def call_name(node: ast.Call) -> str:
    name = ast.unparse(node.func).removeprefix("np.")
    return _ALIASES.get(name, name)


def read_atom(node: ast.expr) -> Atom:
    if not isinstance(node, ast.Call | ast.Constant):
        raise DataError(f"{text_of(node)} is not a term. For arithmetic, write I({text_of(node)}).")
    kind = call_name(node) if isinstance(node, ast.Call) else "value"
    require_known(kind, ["value", "I", "Q", "C", *CURVES, *RESCALINGS, *FUNCTIONS], "function")
    if isinstance(node, ast.Call) and kind in CURVES:
        atom = _read_curve(node, kind)
    elif isinstance(node, ast.Call) and kind in ("C", *RESCALINGS):
        (inner,) = _arguments(node, 1)
        if kind == "C" and not isinstance(inner, str):
            raise DataError(f"{text_of(node)} must be given a column.")
        atom = (
            Atom(str(inner), inner, "factor") if kind == "C" else Atom(text_of(node), inner, kind)
        )
    else:
        expression = expression_of(node)
        atom = Atom(expression if isinstance(expression, str) else text_of(node), expression)
    if not sources_of(atom.expression):
        raise DataError(f"{text_of(node)} names no column.")
    return atom


def expression_of(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(value=str(name)):
            return name
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            value = expression_of(operand)
            return -value if isinstance(value, float) else ("-", 0.0, value)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            if type(operator) in _OPERATORS:
                return (_OPERATORS[type(operator)], expression_of(left), expression_of(right))
        case ast.Call():
            name = call_name(node)
            require_known(name, ["I", "Q", *FUNCTIONS], "function")
            if name in FUNCTIONS:
                return (name, *_arguments(node, FUNCTIONS[name].nin))
            return _arguments(node, 1)[0]
    raise DataError(f"{text_of(node)} is not arithmetic on columns.")


def _arguments(node: ast.Call, count: int) -> list[Expression]:
    if len(node.args) != count or node.keywords:
        wanted = "one argument" if count == 1 else "two arguments"
        raise DataError(f"{text_of(node)}: {call_name(node)} takes {wanted}.")
    return [expression_of(argument) for argument in node.args]


def _read_curve(node: ast.Call, kind: str) -> Atom:
    name, known = text_of(node), CURVES[kind]
    given = dict(zip(known, node.args[1:], strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
    if not node.args or len(given) < len(node.args) - 1 + len(node.keywords):
        raise DataError(f"{name}: {kind} takes a column, and then {', '.join(known)}.")
    for option in given:
        require_known(option, known, name)
    if "df" in given and "knots" in given:
        raise DataError(f"{name}: give either df or knots.")
    expression = expression_of(node.args[0])
    if kind == "rcs":
        return _read_restricted_cubic(name, expression, given.get("knots"))
    degree = _whole(given.get("degree"), 1 if kind == "poly" else 3, f"{name}: degree", 1)
    if "knots" in given:
        return Atom(name, expression, kind, degree=degree, knots=_knots(given["knots"], name))
    least = 1 if kind == "ns" else degree
    df = _whole(given.get("df"), degree, f"{name}: df", least)
    return Atom(name, expression, kind, df, degree)


def _read_restricted_cubic(name: str, expression: Expression, given: ast.expr | None) -> Atom:
    """One number counts the knots, and a list places them."""
    if given is None or isinstance(given, ast.Constant):
        return Atom(name, expression, "rcs", _whole(given, USUAL_KNOTS, f"{name}: knots", 3) - 1)
    knots = _knots(given, name)
    if len(set(knots)) < 3:
        raise DataError(f"{name}: rcs needs at least 3 different knots, the outer ones included.")
    return Atom(name, expression, "rcs", knots=knots)


def _whole(node: ast.expr | None, default: int, option: str, least: int) -> int:
    if node is None:
        return default
    require_count(node.value if isinstance(node, ast.Constant) else text_of(node), option, least)
    return int(text_of(node))


def _knots(node: ast.expr, name: str) -> tuple[float, ...]:
    is_r_vector = isinstance(node, ast.Call) and call_name(node) == "c"
    elements = getattr(node, "args" if is_r_vector else "elts", [node])
    values = [expression_of(element) for element in elements]
    knots = tuple(value for value in values if isinstance(value, float))
    if len(knots) < len(values):
        raise DataError(f"{name}: knots must be a list of numbers, such as [40, 60].")
    return knots
