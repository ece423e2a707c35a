"""Learning a formula's terms from the training rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, as_numbers
from bayesel.design.atoms import CURVES, Atom
from bayesel.design.encoder import Encoder
from bayesel.design.expressions import Columns, Expression, evaluate, sources_of
from bayesel.design.formula import Formula, GroupTerm, Product, name_of, parse_formula
from bayesel.design.groups import Grouping, Varying
from bayesel.design.splines import learn_basis
from bayesel.design.terms import Factor, Interaction, Number, Spline, Term, Transform, as_tuples
from bayesel.errors import DataError, require_known
from bayesel.runtime import Array

Schema = Mapping[str, Sequence[str]]
"""Each factor's levels across a whole study: all that a fold knows of the other rows."""


def is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def learn_column(column: pd.Series, schema: Schema) -> Term:
    if is_factor(column):
        return Factor.learn(column, schema.get(str(column.name), ()))
    return Number.learn(str(column.name), as_numbers(column))


def columns_for(formula: Formula, products: Sequence[Product], table: Columns) -> Columns:
    """The columns that these terms read, with those in C() made factors."""
    for name in (*formula.columns, *formula.grouping):
        require_known(name, list(table), formula.option)
    if formula.response in table:
        raise DataError(
            f"{formula.option}: {formula.response!r} is the outcome, so give it as y and not in X."
        )
    atoms = {atom: None for term in products for atom in term}
    columns = {name: table[name] for atom in atoms for name in sources_of(atom.expression)}
    for atom in atoms:
        if atom.kind == "factor" and not is_factor(columns[atom.name]):
            columns[atom.name] = as_factor(columns[atom.name])
    for atom in atoms:
        factors = [name for name in sources_of(atom.expression) if is_factor(columns[name])]
        if factors and atom.name != atom.expression:
            raise DataError(
                f"{formula.option}: {atom.name} needs numbers, but {factors[0]!r} is a factor."
            )
    return columns


def learn_terms(products: Sequence[Product], table: Columns, schema: Schema) -> tuple[Term, ...]:
    """`products` lists each interaction after its parts. A name that repeats is one term."""
    terms: dict[str, Term] = {}
    for term in products:
        lower = _lower_orders(term, products)
        if len(term) == 1:
            terms[name_of(term)] = _learn_atom(term[0], lower, table, schema)
        else:
            parts = [_learn_atom(atom, (), table, schema) for atom in term]
            terms[name_of(term)] = Interaction.learn(parts, lower, table)
    return tuple(terms.values())


def _lower_orders(term: Product, products: Sequence[Product]) -> tuple[str, ...]:
    if len(term) == 1 and isinstance(term[0].expression, str):
        return ()
    return tuple(
        name_of(other)
        for other in products
        if other is not term
        and len(other) <= len(term)
        and all(any(atom.is_within(own) for own in term) for atom in other)
    )


def _learn_atom(atom: Atom, lower: tuple[str, ...], table: Columns, schema: Schema) -> Term:
    if atom.name == atom.expression:
        return learn_column(table[atom.name], schema)
    expression: Expression = atom.expression
    values = evaluate(expression, table, atom.name)
    seen = values[~np.isnan(values)]
    if atom.kind in CURVES:
        df = atom.df if atom.knots is None else atom.degree + len(atom.knots)
        basis = learn_basis(atom.kind, seen, df, atom.degree, atom.knots)
        return Spline.learn(atom.name, values, expression, *map(as_tuples, basis))
    if atom.kind != "value" and seen.size:
        spread = 1.0 if atom.kind == "center" else float(seen.std()) or 1.0
        expression = ("/", ("-", expression, float(seen.mean())), spread)
        values = evaluate(expression, table, atom.name)
    term = Transform.learn(atom.name, values, expression)
    # A lower power is in every model that holds this one, and has flagged the same gaps.
    return replace(term.unflagged(), lower=lower) if lower else term


def learn_varying(
    groups: Sequence[GroupTerm],
    encoder: Encoder,
    centre: Array,
    table: Columns,
    patients: Array | None = None,
) -> tuple[Varying, ...]:
    """The coefficients of these group terms. A slope varies about its column's `centre`."""
    groupings = {group.by: Grouping.learn(group.by, table, patients) for group in groups}
    found = []
    for group in groups:
        grouping, by = groupings[group.by], ":".join(group.by)
        if not group.slope:
            found.append(Varying(f"1|{by}", group.name, grouping))
            continue
        (slope,) = terms_called(name_of(group.slope), encoder.terms)
        intercept = GroupTerm((), group.by)
        lower = (slope, intercept.name) if intercept in groups else (slope,)
        for at in encoder.positions[slope][: encoder.terms[encoder.names.index(slope)].crossed]:
            column = encoder.columns[at]
            multiplier = (-float(centre[at]), (column,), (1.0,))
            found.append(Varying(f"{column}|{by}", group.name, grouping, lower, *multiplier))
    return tuple(found)


def spelled_as_in(encoder: Encoder, name: str) -> str:
    """A group term's own name for another spelling, such as "1 | site". Other names stay."""
    if name not in encoder.names and "|" in str(name):
        with suppress(DataError):
            # (age|site) expands to the intercept and then the slope, which is the term meant.
            return [name, *(group.name for group in parse_formula(name).groups)][-1]
    return name


def terms_called(name: str, terms: Sequence[Term]) -> list[str]:
    """The term of this name in any spelling, or else the terms of this column alone."""
    if any(term.name == name for term in terms):
        return [name]
    with suppress(DataError):
        spelled = {atom.name for atom in parse_formula(name).atoms}
        for term in terms:
            parts = term.parts if isinstance(term, Interaction) else (term,)
            if spelled == {part.name for part in parts}:
                return [term.name]
    return [term.name for term in terms if term.sources == (name,)]
