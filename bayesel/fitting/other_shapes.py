"""Allowing for the choice of a number's shape in the limits of its curve.

A line is kept where a curve is too mild to prove, and a bend where chance has deepened it. So the
chosen shape's own band is too narrow. A model with all the offered shapes at once has made no
choice, and one Newton step from the chosen model finds it. A number that bends gets a finer spline
too, as its three knots only approximate the curve.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesel.data.columns import as_numbers
from bayesel.design import Design
from bayesel.design.limits import hold
from bayesel.design.shapes import OtherShapes, finer_curve, shapes_of
from bayesel.design.terms import Number, Spline, Term
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.fitting.offers import Offer, Surface, edges_of, likelihoods_of, standardised, strongest
from bayesel.runtime import Array


def allowing_for_shapes(
    models: Mapping[str, Any], cohort: Cohort, design: Design
) -> dict[str, Any]:
    """The models, each regression with its `other_shapes`."""
    found = dict(models)
    for name, model in models.items():
        if design.has_learned_shapes and isinstance(model, LinearModel) and model.has_limits:
            kept = design.subset(model.encoder.names)
            found[name] = replace(model, other_shapes=_other_shapes(cohort.only(name), kept))
    return found


def _other_shapes(cohort: Cohort, design: Design) -> dict[str, OtherShapes]:
    encoder, offers, offered = design.encoder, [], {}
    table = hold(encoder.limits, {name: cohort.table[name] for name in encoder.sources})[0]
    for term in (term for term in encoder.terms if term.columns):
        own = encoder.positions[term.name]
        block = design.matrix[:, own]
        if isinstance(term, Number) and term.varies:
            shapes = shapes_of(term.name, values := as_numbers(table[term.name]))
            if isinstance(term, Spline):
                shapes.append(finer_curve(term, values))
            terms = (term, *(shape for shape, _ in shapes))
            if (new := _new_columns(terms)).size:
                expanded = np.hstack([columns for _, columns in shapes])[:, new - term.crossed]
                added, scale = standardised(expanded, block[:, : term.crossed])
                block = np.hstack([block, added])
                offered[term.name] = terms, np.append(design.scale[own[: term.crossed]], scale)
        offers.append(Offer(term, block, []))
    if not offered or not (offers := strongest(offers, cohort)):
        return {}

    blocks = np.split(np.arange(edges_of(offers)[-1]), edges_of(offers)[1:-1])
    held = np.concatenate([b[: len(o.term.columns)] for o, b in zip(offers, blocks, strict=True)])
    surface, found = Surface(*likelihoods_of(offers, cohort)), {}
    surface.renew(held)
    for offer, block in zip(offers, blocks, strict=True):
        if (term := offer.term).name in offered:
            (terms, scale), added = offered[term.name], block[len(term.columns) :]
            is_own = np.isin(np.append(held, added), np.append(block[: term.crossed], added))
            own = surface.freeing(held, added)[:, is_own] / scale[:, None]
            moves = np.zeros((len(own), sum(one.crossed for one in terms), surface.width))
            moves[:, np.append(np.arange(term.crossed), _new_columns(terms))] = own
            found[term.name] = OtherShapes(terms, moves)
    return found


def _new_columns(terms: tuple[Term, ...]) -> Array:
    """Among these terms' columns, the first of each name that the first term lacks."""
    names = [name for term in terms for name in term.columns[: term.crossed]]
    return np.unique([names.index(name) for name in names])[terms[0].crossed :]
