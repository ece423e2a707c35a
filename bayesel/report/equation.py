"""A model written out in full, so that it can be applied without bayesel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesel.design.expressions import FUNCTIONS, Expression
from bayesel.design.terms import Factor, Interaction, Number, Spline, Term, Transform
from bayesel.families.survival import Survival
from bayesel.fitting.model import LinearModel
from bayesel.report.tables import Table
from bayesel.report.wording import joined

RULES = {
    "binary": "risk = 1 / (1 + exp(-η))",
    "continuous": "mean = η",
    "count": "expected count = exp(η)",
    "survival": "risk by time t = 1 - exp(-exp(log H(t) + η))",
    "ordinal": "P(category k or lower) = 1 / (1 + exp(η - threshold k))",
    "nominal": "P(category k) = exp(η k) / the sum of every exp(η k), with η = 0 for the first",
}
BASELINE_TIMES = 10


@dataclass(frozen=True)
class Equation:
    outcome: str
    lines: list[str]
    notes: list[str]
    tables: list[Table]


def equation(outcome: str, model: LinearModel, horizon: float | None) -> Equation:
    terms = {part.name: part for term in model.encoder.terms for part in parts_of(term)}
    tables = [_pieces(term) for term in terms.values() if isinstance(term, Spline)]
    if isinstance(model.family, Survival):
        tables.insert(0, _baseline(model, model.family, horizon))
    notes = [*_notes(model), *filter(None, (_coding(model, term) for term in terms.values()))]
    return Equation(outcome, [RULES[model.family.kind], *_lines(model)], notes, tables)


def parts_of(term: Term) -> tuple[Term, ...]:
    return term.parts if isinstance(term, Interaction) else (term,)


def _exact(value: float) -> str:
    return f"{value:.8g}"


def _lines(model: LinearModel) -> Iterator[str]:
    family, base, slopes = model.family, model.base.mean(axis=0), model.slopes.mean(axis=0)
    has_intercept = family.kind not in ("survival", "ordinal")
    for index, suffix in enumerate(family.slope_suffixes):
        yield f"η{suffix.replace(' -> ', ' ', 1)} = {_exact(base[index] if has_intercept else 0)}"
        for column, slope in zip(model.encoder.columns, slopes[:, index], strict=True):
            yield f"    {'-' if slope < 0 else '+'} {_exact(abs(slope))} · {column}"
        for column in family.input_columns:
            yield f"    + log({column})" if getattr(family, "exposure", None) else f"    + {column}"
    if family.kind == "ordinal":
        for name, value in zip(family.base_names, base, strict=True):
            yield f"{name} = {_exact(value)}"


def _notes(model: LinearModel) -> Iterator[str]:
    if len(model.base) > 1:
        yield (
            f"These are the means of {len(model.base):,} draws. The calculator and the saved model "
            "average each draw's prediction, so their figures differ slightly from this equation's."
        )
    for column, reason in model.unestimable.items():
        yield f"{column} has no estimate ({reason}). Do not interpret its number."
    if model.encoder.imputer:
        yield "A missing value is predicted from the other inputs, as the calculator does."


def _written(expression: Expression) -> str:
    if not isinstance(expression, tuple):
        return expression if isinstance(expression, str) else _exact(expression)
    operation, arguments = expression[0], [_written(part) for part in expression[1:]]
    if operation in FUNCTIONS:
        return f"{operation}({', '.join(arguments)})"
    return f"({f' {operation} '.join(arguments)})"


def _coding(model: LinearModel, term: Term) -> str:
    if isinstance(term, Factor):
        return (
            f"{term.name}[level] is 1 at that level and otherwise 0. "
            f"The reference level is {term.levels[0]}."
        )
    if model.encoder.imputer or not isinstance(term, Number):
        return ""
    value = _written(term.expression) if isinstance(term, Transform) else term.name
    flag = f", and {term.columns[-1]} is then 1" if term.flags_missing else ""
    return f"If {joined(term.sources, 'or')} is missing, {value} is {_exact(term.median)}{flag}."


def _baseline(model: LinearModel, family: Survival, horizon: float | None) -> Table:
    """As logarithms, since a column far from 0, such as a year, can make H itself underflow."""
    baseline, base = family.fitted_baseline, model.base.mean(axis=0)
    grid = np.linspace(0, baseline.follow_up, BASELINE_TIMES + 2)[1:-1]
    rounded = {*(float(f"{time:.2g}") for time in grid), horizon or baseline.follow_up}
    times = sorted(time for time in rounded if time >= baseline.first_event)
    hazards = [logsumexp(base, b=baseline.accrued(time)) for time in times]
    data = pd.DataFrame({"t": times, "log H(t)": hazards})
    note = f"t has the units of the column {family.time}."
    return Table("Baseline cumulative hazard", data.map(_exact), data, note)


def _pieces(term: Spline) -> Table:
    edges = [-np.inf, *term.knots, np.inf]
    rows = [
        {"column": column, "from": edges[at], "below": edges[at + 1], "origin": edges[max(at, 1)]}
        | {f"c{power}": weights[index] for power, weights in enumerate(piece)}
        for index, column in enumerate(term.columns[: term.crossed])
        for at, piece in enumerate(term.pieces)
    ]
    data = pd.DataFrame(rows)
    note = f"With d = {_written(term.expression)} - origin, a column is c0 + c1·d + c2·d² + …"
    shown = data.map(lambda cell: cell if isinstance(cell, str) else _exact(cell))
    return Table(f"The pieces of {term.name}", shown, data, note)
