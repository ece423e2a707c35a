"""Choosing each number's shape on the training rows: a line, its logarithm, or a smooth bend.

Every term takes the form that gains the most log-likelihood beyond its price, given the forms of
the others, and being absent is one of the forms. A round of such choices needs only a quadratic
approximation, and one fit then renews that. The approximation is poor in a long tail, so a skewed
number's shape is settled by exact fits. What is kept of it all is the shapes, and not which terms
were present: the method that follows decides that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from bayesel.design import Design, DesignOptions, learn_design
from bayesel.design.shapes import shapes_of
from bayesel.design.terms import Number, Term
from bayesel.families import Likelihood
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.design_effects import design_effects
from bayesel.fitting.newton import Solution, maximise
from bayesel.fitting.pilot import with_residuals
from bayesel.runtime import Array

# Prices, as the p-values that a gain must reach. A logarithm spends no degree of freedom, and at
# this price it replaces a true line in at most one cohort in 18, whatever the line's strength.
LOGARITHM_P, BEND_P = 0.11, 0.015
# How many may be expected among all the terms, if all are lines, and if all are pure noise.
FALSE_BENDS, FALSE_ENTRIES = 0.15, 0.3
LEAST_GAIN_PER_ROW = 0.001  # of the scarcest class: below it, a line is as good for any purpose
RIDGE = 0.5
MOST_ROUNDS = 8
MOST_COLUMNS = 300


@dataclass(frozen=True, eq=False)
class Form:
    """Some columns of a term's block, their price, and the shaped term if they are one."""

    columns: list[int]
    price: float
    shaped: Term | None = None


@dataclass(frozen=True, eq=False)
class Offer:
    """All the standardised columns that a term could have, and its forms, simplest first."""

    block: Array
    forms: list[Form]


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
    shaped = [form.shaped for form in _chosen(_strongest(offers, judged), judged) if form.shaped]
    if not shaped:
        return cohort, design
    design = learn_design(cohort.table, options, cohort.schema, shaped)
    return with_residuals(cohort, design), design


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
            columns += list(_standardised(expanded, columns[0]).T)
            price = for_logarithm if len(added) == 1 else for_bend
            forms.append(Form(added + line[1:], price, shaped))
    if term.name not in design.forced:
        entry = _price(FALSE_ENTRIES / terms, slopes * len(own))
        forms.insert(0, Form([], -entry))
    return Offer(np.column_stack(columns), forms)


def _slopes_per_column(cohort: Cohort) -> int:
    return sum(family.width for family in cohort.families.values())


def _price(p_value: float, df: int) -> float:
    return float(chdtri(df, p_value)) / 2


def _standardised(expanded: Array, line: Array) -> Array:
    """A gap takes the regression on the filled line, so it speaks for no shape."""
    seen = ~np.isnan(expanded[:, 0])
    if not seen.all():
        regressors = np.column_stack([np.ones(len(line)), line])
        fitted = regressors @ np.linalg.lstsq(regressors[seen], expanded[seen])[0]
        expanded = np.where(seen[:, None], expanded, fitted)
    centred = expanded - expanded.mean(axis=0)
    return centred / np.sqrt(np.mean(centred**2, axis=0))


def _likelihoods(offers: list[Offer], cohort: Cohort) -> list[Likelihood]:
    matrix = np.hstack([offer.block for offer in offers])
    return [f.likelihood(cohort.outcomes[name]).on(matrix) for name, f in cohort.families.items()]


def _edges(offers: list[Offer]) -> Array:
    return np.cumsum([0, *(offer.block.shape[1] for offer in offers)])


def _strongest(offers: list[Offer], cohort: Cohort) -> list[Offer]:
    """In order of their strongest column alone, and of a wide table only the first."""
    strength = np.zeros(_edges(offers)[-1])
    for likelihood in _likelihoods(offers, cohort):
        gradient = likelihood.score(likelihood.start())[1][0, likelihood.n_base :]
        squares = (gradient**2).reshape(len(strength), -1).sum(axis=1)
        strength += squares / max(squares.sum(), 1e-300)
    order = np.argsort(-np.maximum.reduceat(strength, _edges(offers)[:-1]), kind="stable")
    small = [offers[index] for index in order if offers[index].block.shape[1] <= MOST_COLUMNS]
    return small[: np.searchsorted(_edges(small)[1:], MOST_COLUMNS, side="right")]


class _Outcome:
    """One outcome's log-likelihood: exactly, and as a quadratic about the latest fit."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.theta = likelihood, likelihood.start()
        self.width, self.ridge, self.noise = likelihood.family.width, RIDGE, likelihood.unit
        effects = design_effects(likelihood.matrix, likelihood.outcome, self.width)
        self.effects = effects.reshape(-1, self.width).max(axis=1)

    def _fit(self, columns: Array) -> Solution:
        start = self.theta[:, self.likelihood.parameters(columns)]
        return maximise(
            self.likelihood.restricted(columns), start, ridge=self.ridge, tolerance=1e-3
        )

    def renew(self, columns: Array) -> None:
        """Fit these columns, and approximate all about that fit, with the base profiled out."""
        likelihood, base = self.likelihood, self.likelihood.n_base
        own, theta = likelihood.parameters(columns), np.zeros_like(self.theta)
        theta[:, own] = self._fit(columns).theta
        value, gradient = likelihood.score(theta)
        dispersion = likelihood.dispersion(likelihood.pearson(theta, value), np.array([len(own)]))
        self.theta, self.noise = theta, max(float(dispersion[0]), 1e-8 * likelihood.unit)
        self.ridge = RIDGE * self.noise / likelihood.unit
        whole = likelihood.information(theta)[0]
        pull = gradient[0] + whole @ theta[0]
        absorbed = whole[base:, :base] @ np.linalg.pinv(whole[:base, :base], hermitian=True)
        information = whole[base:, base:] - absorbed @ whole[:base, base:]
        self.information = information + self.ridge * np.eye(len(information))
        self.pull = pull[base:] - absorbed @ pull[:base]

    def _slopes(self, columns: Array) -> Array:
        return (np.array(columns, int)[:, None] * self.width + np.arange(self.width)).ravel()

    def gains(self, others: Array, block: Array, forms: list[Form], exact: bool) -> Array:
        """What each form of this block adds to a model of the other columns, up to a constant."""
        if exact:
            gains = [self._fit(np.append(others, block[form.columns])).value[0] for form in forms]
        else:
            held, own = self._slopes(others), self._slopes(block)
            rows = self.information[held]
            shared = np.linalg.solve(rows[:, held], rows[:, own]).T
            information = self.information[own][:, own] - shared @ rows[:, own]
            pull, gains = self.pull[own] - shared @ self.pull[held], []
            for slopes in (self._slopes(np.array(form.columns)) for form in forms):
                step = np.linalg.solve(information[slopes][:, slopes], pull[slopes])
                gains.append(pull[slopes] @ step / 2)
        return np.array(gains) / (self.noise * self.effects[block].max())


def _chosen(offers: list[Offer], cohort: Cohort) -> list[Form]:
    if not offers:
        return []
    edges, outcomes = _edges(offers), list(map(_Outcome, _likelihoods(offers, cohort)))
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
