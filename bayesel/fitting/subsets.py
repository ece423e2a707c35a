"""The BIC of one outcome's models on subsets of the terms."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.families import Family, Outcome
from bayesel.fitting.design_effects import bic_penalties
from bayesel.fitting.maximum_likelihood import require_enough_rows
from bayesel.fitting.newton import Solution
from bayesel.fitting.resampled import Fits, Resampled
from bayesel.fitting.separation import is_complete
from bayesel.fitting.term_tests import SLACK, removal_limits
from bayesel.runtime import Array

Terms = frozenset[str]

# Copying the columns in use costs about as much as a fit, so it waits until this share is left.
NARROW_BELOW = 0.8


class Subsets:
    """Sets of terms leave out the forced ones, which every model has.

    BIC is -2 log L + k log N, where k counts slopes. Under separation log L is the supremum.
    With design effects each slope has its own penalty in place of log N.
    """

    def __init__(self, design: Design, family: Family, outcome: Outcome) -> None:
        require_enough_rows(design, outcome)
        self.design, self.family, self.outcome = design, family, outcome
        self.full = frozenset(design.candidates)
        self._whole = self._batch = batch = Resampled(design, family, outcome)
        penalties = bic_penalties(batch.effects, family, outcome) * ~batch.is_base
        self.log_size = float(penalties[~batch.is_base].mean()) if batch.owns.any() else 1.0
        if self.log_size <= 0:
            raise FitError(f"BIC needs more than one event, or row, in {family.describe()}.")
        self._penalty = dict(zip(batch.terms, batch.by_term(penalties), strict=True))
        self._places = np.arange(len(batch.is_base))  # the batch's parameters among the whole's
        self._bic: dict[Terms, float] = {}
        self._theta: dict[Terms, Array] = {}
        self._parent: dict[Terms, Fits] = {}
        if is_complete(family.likelihood(outcome), self._fitted(self.full).value[0]):
            raise FitError(
                f"Complete separation: all the terms together predict {family.describe()} "
                "perfectly, so BIC cannot rank them. Use Projection or Lasso, or fewer predictors."
            )

    def slopes(self, terms: Terms) -> int:
        columns = self.design.encoder.columns_of([*terms, *self.design.forced])
        return len(columns) * self.family.width

    def bic(self, terms: Terms) -> float:
        if terms not in self._bic:
            self._fitted(terms)
        return self._bic[terms]

    def limits_without(self, parent: Terms, terms: Sequence[str]) -> Array:
        """3 x terms: the least, likely and greatest BIC of the parent without each term."""
        fit, (rows, places) = self._fitted(parent), self._each(terms)
        ratios = removal_limits(self._batch, fit, self._mask(terms))[:, 0, places]
        # A column that the term made redundant may make up the loss.
        free = self._batch.free(rows, fit.toggled(rows, places))
        ratios[0, (free & ~fit.free).any(axis=1)] = -SLACK
        return self.bic(parent) + ratios - [self._penalty[term] for term in terms]

    def bic_without(self, parent: Terms, terms: Sequence[str]) -> list[float]:
        """The BIC of the parent without each term."""
        if new := [term for term in terms if parent - {term} not in self._bic]:
            fit, (rows, places) = self._fitted(parent), self._each(new)
            free = self._batch.free(rows, fit.toggled(rows, places))
            self._keep([parent - {term} for term in new], self._batch.solve(fit, rows, free))
        return [self._bic[parent - {term}] for term in terms]

    def _each(self, terms: Sequence[str]) -> tuple[Array, Array]:
        """For each term, the row of the only fit, and the term's number."""
        return np.zeros(len(terms), int), np.array(list(map(self._whole.terms.index, terms)))

    def _mask(self, terms: Collection[str]) -> Array:
        return np.array([[term in terms for term in self._whole.terms]], bool)

    def _fitted(self, terms: Terms) -> Fits:
        """The fit of these terms, in a batch that has few other columns."""
        if terms in self._parent:
            return self._parent[terms]
        held = self._mask({*terms, *self.design.forced})
        wanted = self._whole.is_base | (held @ self._whole.owns)[0]
        if not NARROW_BELOW * len(self._places) <= wanted[self._places].sum() == wanted.sum():
            self._places = np.flatnonzero(wanted)
            self._batch = self._whole.narrowed(self._places)
        if terms in self._theta:
            theta = self._theta[terms][None, self._places]
            free = self._batch.free(np.arange(1), held)
            fit = self._batch.described(np.arange(1), held, free, theta, np.ones(1, bool))
        else:
            fit = self._batch.fit(held)
            self._keep([terms], fit)
        self._parent = {terms: fit}
        return fit

    def _keep(self, sets: list[Terms], found: Fits | Solution) -> None:
        if not found.converged.all():
            raise FitError(
                f"Maximum likelihood did not converge for {self.family.describe()}. Check for "
                "separation and extreme values."
            )
        theta = np.zeros((len(sets), len(self._whole.is_base)))
        theta[:, self._places] = found.theta
        self._theta.update(zip(sets, theta, strict=True))
        values = self._batch.likelihood.log_likelihood(found.value, np.zeros(len(sets), int))
        for terms, value in zip(sets, values, strict=True):
            # Summed so that the terms' order cannot move a digit.
            penalty = math.fsum(self._penalty[term] for term in (*terms, *self.design.forced))
            self._bic[terms] = float(penalty - 2 * value)
