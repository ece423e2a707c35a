"""What a model makes of new rows: what it refuses, what it marks, and what it has to assume."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.data.conforming import select_columns
from bayesel.data.findings import Finding, RowError, reasons
from bayesel.design.encoder import Encoder
from bayesel.design.terms import GAP, UNSEEN, Factor, Spline, Term
from bayesel.design.unshaping import is_shape, unshaped
from bayesel.errors import BayeselWarning, Message, listed
from bayesel.runtime import Array

MOST_COLUMNS_NAMED = 5
ROWS_AT_ONCE = 8192


def _of_values(name: str, values: Array, where: Array, problem: str) -> Finding:
    return Finding((name,), where, lambda row: f"{values[row]:g} {problem}", f"a value {problem}")


def _examined(encoder: Encoder, table: pd.DataFrame) -> tuple[list[Finding], list[Finding]]:
    """The refusals and the marks."""
    refused, marked, columns = [], [], dict(table.items())
    for limits in encoder.limits:
        values = as_numbers(columns[limits.name])
        if (outside := limits.is_outside(values)).any():
            wild, found = limits.is_wild(values), partial(_of_values, limits.name, values)
            training = f"the training values, which were {limits.describe()}"
            advice = "Check its unit, or leave it empty if it is unknown"
            refused.append(found(wild, f"is far from {training}. {advice}"))
            marked.append(found(outside & ~wild, f"is outside {training}"))
    for factor in encoder.factors if encoder.imputer is None else encoder.imputer.factors:
        codes = factor.look_up(columns[factor.name], fills=encoder.imputer is not None)
        if (codes == UNSEEN).any():
            refused.append(factor.unseen(columns[factor.name], codes))
        if factor.required and (codes == GAP).any():
            refused.append(_empty(factor, codes == GAP))
    return refused, marked


def _empty(factor: Factor, gaps: Array) -> Finding:
    text = f"the level is missing, as it never was in training. Give one of {listed(factor.levels)}"
    return Finding((factor.name,), gaps, lambda row: text, text)


def _assumptions(encoder: Encoder, table: pd.DataFrame) -> Iterator[Finding]:
    columns = dict(table.items())

    @cache
    def run_filled(run: int) -> Array:
        """A warning quotes only one row, so the others are filled when they are asked for."""
        some = table.iloc[run * ROWS_AT_ONCE : (run + 1) * ROWS_AT_ONCE]
        return encoder.fill(encoder.observe(dict(some.items()), len(some)))

    def filled(row: int) -> Array:
        return run_filled(row // ROWS_AT_ONCE)[row % ROWS_AT_ONCE]

    for name, part in encoder.parts.items():
        if part.columns:
            words = partial(_assumed, part, encoder.spans[name].start, filled)
            yield Finding((name,), part.gaps(columns), words, "a value is unknown, and filled in")
    for grouping in dict.fromkeys(one.grouping for one in encoder.varying):
        yield grouping.new_groups(columns)


def _assumed(part: Term, start: int, filled: Callable[[int], Array], row: int) -> str:
    values = filled(row)[start : start + part.crossed]
    if isinstance(part, Factor):
        shares = zip(part.levels, [max(1 - values.sum(), 0), *values], strict=True)
        taken = ", ".join(f"{level} {share:.0%}" for level, share in shares if share >= 0.005)
    elif not is_shape(part) and (isinstance(part, Spline) or not part.crossed):
        taken = "typical of such patients"
    else:
        value = unshaped(part, values[0]) if is_shape(part) else values[0]
        taken = np.format_float_positional(value, 3, fractional=False, trim="-")
    return f"unknown, and taken as {taken}" + (" and as not measured" if part.flags_missing else "")


def encode_new_rows(encoder: Encoder, data: object, assumptions: bool = False) -> Array:
    """The matrix of rows that can be scored. It warns of marks and, if asked, of assumptions."""
    table = select_columns(data, encoder.sources)
    refused, marked = _examined(encoder, table)
    for finding in refused:
        finding.refuse(table.index)
    _warn(marked, table.index)
    if assumptions:
        _warn(_assumptions(encoder, table), table.index)
    return encoder.encode(dict(table.items()), len(table))


def _warn(findings: Iterable[Finding], labels: pd.Index) -> None:
    found = [finding for finding in findings if finding.where.any()]
    sentences = [finding.message(labels) for finding in found[:MOST_COLUMNS_NAMED]]
    if rest := found[MOST_COLUMNS_NAMED:]:
        sentences.append(Message(f"So too for {listed(one.columns[0] for one in rest)}."))
    if sentences:
        anonymous = " ".join(sentence.anonymous for sentence in sentences)
        note = Message(" ".join(sentences), anonymous=anonymous)
        warnings.warn(note, BayeselWarning, stacklevel=5)


def review(
    encoder: Encoder,
    data: object,
    inputs: list[str],
    read_others: Callable[[pd.DataFrame], object] = len,
) -> pd.DataFrame:
    """For each row, why it is `refused`, and otherwise what is `marked` and what is `assumed`.

    Each is "" if there is nothing to say. `read_others` reads the `inputs` that are not terms.
    """
    table = select_columns(data, inputs)
    refused, marked, assumed = (np.full(len(table), "", object) for _ in range(3))
    # Each pass sets aside the rows that are at fault, until the others can all be read.
    while len(rows := np.flatnonzero(refused == "")):
        some = table.iloc[rows]
        try:
            faults, marks = _examined(encoder, some)
            refused[rows] = reasons(faults, len(rows), brief=True)
            if (refused[rows] == "").all():
                read_others(some)
                assumed[rows] = reasons(_assumptions(encoder, some), len(rows), brief=True)
                marked[rows] = reasons(marks, len(rows), brief=True)
                break
        except RowError as error:
            refused[rows] = reasons([error.finding], len(rows))
    return pd.DataFrame({"refused": refused, "marked": marked, "assumed": assumed}, table.index)
