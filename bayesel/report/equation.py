"""A model written out in full, so that it can be applied without bayesel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesel.design import Encoder
from bayesel.design.expressions import FUNCTIONS, Expression
from bayesel.design.terms import Factor, Interaction, Number, Spline, Term, Transform
from bayesel.fitting.model import LinearModel
from bayesel.report.table import Table
from bayesel.wording import joined

BASELINE_TIMES = 10


@dataclass(frozen=True)
class Equation:
    outcome: str
    lines: list[str]
    notes: list[str]
    tables: list[Table]


def equation(outcome: str, model: LinearModel, horizon: float | None) -> Equation:
    parts = model.encoder.parts.values()
    tables = [_pieces(part) for part in parts if isinstance(part, Spline)]
    if model.family.needs_time:
        tables.insert(0, _baseline(model, horizon))
    notes = [*_notes(model), *filter(None, (_coding(model.encoder, part) for part in parts))]
    return Equation(outcome, [model.family.equation, *_lines(model)], notes, tables)


def _exact(value: float) -> str:
    return f"{value:.8g}"


def _lines(model: LinearModel) -> Iterator[str]:
    family, slopes = model.family, model.slopes.mean(axis=0)
    intercepts, others = family.equation_constants(model.base.mean(axis=0))
    for index, suffix in enumerate(family.slope_suffixes):
        yield f"η{suffix.replace(' -> ', ' ', 1)} = {_exact(intercepts[index])}"
        for column, slope in zip(model.encoder.columns, slopes[:, index], strict=True):
            yield f"    {'-' if slope < 0 else '+'} {_exact(abs(slope))} · {column}"
        for column in family.input_columns:
            yield f"    + log({column})" if family.offset_is_logged else f"    + {column}"
    for name, value in others.items():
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
    if model.encoder.filler and any(isinstance(t, Interaction) for t in model.encoder.terms):
        yield "An interaction multiplies its parts' columns, after any gaps in them are filled."


def _written(expression: Expression) -> str:
    if not isinstance(expression, tuple):
        return expression if isinstance(expression, str) else _exact(expression)
    operation, arguments = expression[0], [_written(part) for part in expression[1:]]
    if operation in FUNCTIONS:
        return f"{operation}({', '.join(arguments)})"
    return f"({f' {operation} '.join(arguments)})"


def _coding(encoder: Encoder, part: Term) -> str:
    sentences = []
    if isinstance(part, Factor):
        sentences.append(
            f"{part.name}[level] is 1 at that level and otherwise 0. "
            f"The reference level is {part.levels[0]}."
        )
    changes = [*_filling(encoder, part)]
    if len(part.columns) > part.crossed and not encoder.imputer:
        changes.append(f"{part.columns[-1]} is then 1")
    if changes:
        sentences.append(f"If {joined(part.sources, 'or')} is missing, {', and '.join(changes)}.")
    return " ".join(sentences)


def _filling(encoder: Encoder, part: Term) -> Iterator[str]:
    """What a gap's columns become, where the model fills them."""
    if encoder.imputer or not part.crossed or (isinstance(part, Factor) and part.required):
        return
    if encoder.filler is None:
        if isinstance(part, Number):
            value = _written(part.expression) if isinstance(part, Transform) else part.name
            yield f"{value} is {_exact(part.median)}"
        return
    if isinstance(part, Factor) and not part.fills:
        return
    span = encoder.spans[part.name]
    own = span[: part.crossed]
    blocks = [set(block.columns) for block in encoder.filler.blocks]
    if any(block & set(own) and block - set(span) for block in blocks):
        yield "it is predicted from the other inputs, as the calculator does"
        return
    row = np.array([encoder.filler.centre])
    row[:, span] = 1
    row[:, own] = np.nan
    values = encoder.fill(row)[0, own]
    yield ", ".join(f"{c} is {_exact(v)}" for c, v in zip(part.columns, values, strict=False))


def _log_hazard(model: LinearModel, time: float) -> float:
    """The baseline that, with the mean slopes, gives a typical patient the draws' mean risk.

    The mean of the draws' own logarithms would be too low over the first few events.
    """
    encoder, family = model.encoder, model.family
    unknown = np.full((1, sum(map(len, encoder.spans.values()))), np.nan)
    eta = model.slopes[..., 0] @ encoder.assemble(encoder.fill(unknown))[0]
    linked = logsumexp(model.base, axis=1, b=family.fitted_baseline.accrued(time)) + eta
    if len(eta) > 1:
        linked = family.link(family.link.inverse(linked).mean(keepdims=True))
    return float(linked[0] - eta.mean())


def _baseline(model: LinearModel, horizon: float | None) -> Table:
    """As logarithms, since a column far from 0, such as a year, can make H itself underflow."""
    baseline = model.family.fitted_baseline
    grid = np.linspace(0, baseline.follow_up, BASELINE_TIMES + 2)[1:-1]
    rounded = {*(float(f"{time:.2g}") for time in grid), horizon or baseline.follow_up}
    times = sorted(time for time in rounded if time >= baseline.first_event)
    hazards = [_log_hazard(model, time) for time in times]
    data = pd.DataFrame({"t": times, "log H(t)": hazards})
    note = f"t has the units of the column {model.family.time_column}."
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
