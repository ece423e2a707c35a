"""Arithmetic on columns, held as plain values.

An expression is a column's name, a number, or a tuple of an operation and its arguments:
log(crp + 1) is ("log", ("+", "crp", 1.0)).
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.data.findings import Finding
from bayesel.runtime import Array

Expression = str | float | tuple[Any, ...]
Columns = Mapping[str, pd.Series]

FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
OPERATIONS: dict[str, Callable[..., Array]] = {
    **FUNCTIONS,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def sources_of(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, tuple):
        return tuple(dict.fromkeys(name for part in expression[1:] for name in sources_of(part)))
    return (expression,) if isinstance(expression, str) else ()


def evaluate(expression: Expression, table: Columns, term: str) -> Array:
    """A value per row: NaN where a column is missing, and an error where it is undefined."""
    if isinstance(expression, str):
        return as_numbers(table[expression])
    inputs = {name: as_numbers(table[name]) for name in sources_of(expression)}
    gaps = np.logical_or.reduce(np.isnan(list(inputs.values())))

    def value_of(part: Expression) -> Array:
        if not isinstance(part, tuple):
            return inputs[part] if isinstance(part, str) else np.full(len(gaps), float(part))
        values = OPERATIONS[part[0]](*map(value_of, part[1:])).astype(float)
        if (undefined := ~np.isfinite(values) & ~gaps).any():
            names = sources_of(part) or tuple(inputs)
            words = partial(_undefined, term, [inputs[name] for name in names])
            finding = Finding(names, undefined, words, f"{term} is not defined at a value")
            finding.refuse(table[names[0]].index)
        return values

    with np.errstate(all="ignore"):
        return np.where(gaps, np.nan, value_of(expression))


def _undefined(term: str, inputs: list[Array], row: int) -> str:
    return f"{term} is not defined at {' and '.join(f'{values[row]:g}' for values in inputs)}"
