"""Choosing each number's shape on the training rows: a line, its logarithm, or a smooth bend.

Every term takes the form that gains the most log-likelihood beyond its price, given the forms of
the others, and being absent is one of the forms. A round of such choices needs only a quadratic
approximation, and one fit then renews that. The approximation is poor in a long tail, so a skewed
number's shape is settled by exact fits. What is kept of it all is the shapes, and not which terms
were present: the method that follows decides that.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from bayesel.design import Design, DesignOptions, learn_design
from bayesel.design.shapes import shapes_of
from bayesel.design.terms import Number, Term
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.offers import (
    Form,
    Offer,
    Surface,
    edges_of,
    likelihoods_of,
    standardised,
    strongest,
)
from bayesel.fitting.pilot import with_residuals

# Prices, as the p-values that a gain must reach. A logarithm spends no degree of freedom, and at
# this price it replaces a true line in at most one cohort in 18, whatever the line's strength.
LOGARITHM_P, BEND_P = 0.11, 0.015
# How many may be expected among all the terms, if all are lines, and if all are pure noise.
FALSE_BENDS, FALSE_ENTRIES = 0.15, 0.3
LEAST_GAIN_PER_ROW = 0.001  # of the scarcest class: below it, a line is as good for any purpose
MOST_ROUNDS = 8


def with_shapes(cohort: Cohort, design: Design, options: DesignOptions) -> tuple[Cohort, Design]:
    """The design with the shapes that earn their place, and the cohort with its residuals anew.

    `design` has lines only, and `cohort` has its residuals.
    """
    if options.shapes == "linear":
        return cohort, design
    offers = [_offer(term, design, cohort) for term in design.encoder.terms if term.columns]
    if not any(form.shaped for offer in offers for form in offer.forms):
        return cohort, design
    # A few noisy rows in a long tail look like a curve, if their noise is taken for the average.
    pairs = ((family, cohort.outcomes[name]) for name, family in cohort.families.items())
    is_trusting = any(family.has_noise_scale and one.residuals is None for family, one in pairs)
    judged = with_residuals(cohort, design, uneven=True) if is_trusting else cohort
    shaped = [form.shaped for form in _chosen(strongest(offers, judged), judged) if form.shaped]
    if shaped:
        design = learn_design(cohort.table, options, cohort.schema, shaped)
        cohort = with_residuals(cohort, design)
    return cohort, replace(design, has_learned_shapes=True)


def _offer(term: Term, design: Design, cohort: Cohort) -> Offer:
    own, slopes = design.encoder.positions[term.name], _slopes_per_column(cohort)
    columns, line = list(design.matrix[:, own].T), list(range(len(own)))
    forms, terms = [Form(line, 0)], max(len(design.encoder.terms), 2)
    if type(term) is Number and term.varies:
        values = columns[0] * design.scale[own[0]] + design.centre[own[0]]
        if design.filled is not None:
            values[design.filled[:, own[0]]] = np.nan
        sizes = (f.limiting_size(cohort.outcomes[n]) for n, f in cohort.families.items())
        events = min(len(cohort), *sizes)
        least = LEAST_GAIN_PER_ROW * events
        for_logarithm = max(_price(LOGARITHM_P, slopes), least)
        for_bend = max(_price(min(BEND_P, FALSE_BENDS / terms), slopes), 2 * least)
        if len(shapes := shapes_of(term.name, values)) > 1:
            for_bend += for_logarithm  # it must beat a logarithm by as much as it must a line
        for shaped, expanded in shapes:
            added = list(range(len(columns), len(columns) + expanded.shape[1]))
            columns += list(standardised(expanded, columns[0])[0].T)
            price = for_logarithm if len(added) == 1 else for_bend
            forms.append(Form(added + line[1:], price, shaped))
    if term.name not in design.forced:
        entry = _price(FALSE_ENTRIES / terms, slopes * len(own))
        forms.insert(0, Form([], -entry))
    return Offer(term, np.column_stack(columns), forms)


def _slopes_per_column(cohort: Cohort) -> int:
    return sum(family.width for family in cohort.families.values())


def _price(p_value: float, df: int) -> float:
    return float(chdtri(df, p_value)) / 2


def _chosen(offers: list[Offer], cohort: Cohort) -> list[Form]:
    if not offers:
        return []
    edges, outcomes = edges_of(offers), list(map(Surface, likelihoods_of(offers, cohort)))
    choices, present = [0] * len(offers), np.zeros(edges[-1], bool)
    for offer, start in zip(offers, edges, strict=False):
        present[start + np.array(offer.forms[0].columns, int)] = True

    def choose(index: int, exact: bool) -> None:
        forms, block = offers[index].forms, np.arange(edges[index], edges[index + 1])
        present[block] = False
        gains = sum(one.gains(np.flatnonzero(present), block, forms, exact) for one in outcomes)
        choices[index] = int(np.argmax(gains - np.array([form.price for form in forms])))
        present[block[forms[choices[index]].columns]] = True

    for _ in range(MOST_ROUNDS):
        before = list(choices)
        for outcome in outcomes:
            outcome.renew(np.flatnonzero(present))
        for index in range(len(offers)):
            choose(index, exact=False)
        if choices == before:
            break
    for index, offer in enumerate(offers):
        is_skewed = sum(form.shaped is not None for form in offer.forms) > 1
        if (is_skewed and offer.forms[choices[index]].columns) or choices[index] != before[index]:
            choose(index, exact=True)
    return [offer.forms[choice] for offer, choice in zip(offers, choices, strict=True)]
