"""From a learned shape's first column back to the value of its variable."""

from math import exp

from bayesel.design.terms import Term, Transform


def is_shape(part: Term) -> bool:
    return isinstance(part, Transform) and bool(part.labels)


def log_shift(part: Term) -> float | None:
    """The c of a shape whose first column is log(x + c), or None if that column is x itself."""
    match getattr(part, "expression", None):
        case ("log", ("+", _, shift)):
            return float(shift)
        case ("log", _):
            return 0.0
    return None


def unshaped(part: Term, first: float) -> float:
    shift = log_shift(part)
    return first if shift is None else max(exp(first) - shift, 0.0)
