"""The BIC of one outcome's models on subsets of the terms, each started from a larger model."""

import math
from dataclasses import dataclass

import numpy as np

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.families import Family, Likelihood, Outcome
from bayesel.fitting.bounds import loss_limits
from bayesel.fitting.design_effects import bic_penalties, design_effects
from bayesel.fitting.linalg import estimable, inverse_cholesky, newton_steps
from bayesel.fitting.maximum_likelihood import VARIANCE_BLOW_UP, require_enough_rows
from bayesel.fitting.newton import Solution, maximise
from bayesel.runtime import Array

Terms = frozenset[str]

# Copying the columns in use costs about as much as a fit, so it waits until this share is left.
REPACK_BELOW = 0.8
# Limits are widened by this, relatively and absolutely, since no fit is at its exact maximum.
SLACK = 1e-4


@dataclass(frozen=True, eq=False)
class Fit:
    """`theta` has a place for every parameter of the full model."""

    value: float
    theta: Array


class Subsets:
    """Sets of terms leave out the forced ones, which every model has. Each is fitted once.

    BIC is -2 log L + k log N, where k counts slopes. Under separation log L is the supremum.
    With design effects each slope has its own penalty in place of log N.
    """

    def __init__(self, design: Design, family: Family, outcome: Outcome) -> None:
        require_enough_rows(design, outcome)
        self.design, self.family, self.fits = design, family, dict[Terms, Fit]()
        self.full = frozenset(design.candidates)
        effects = design_effects(design.matrix, outcome, family.width)
        penalties = bic_penalties(effects, family, outcome)
        self.log_size = float(penalties.mean()) if penalties.size else 1.0
        if self.log_size <= 0:
            raise FitError(f"BIC needs more than one event, or row, in {family.describe()}.")
        self.likelihood = family.likelihood(outcome).on(design.matrix)
        self.null = self.likelihood.start()[0]
        self.at_null = self.likelihood.information(self.null[None])
        self.is_aliased = not estimable(self.at_null).all()
        self.null_variance = _variances(inverse_cholesky(self.at_null, estimable(self.at_null)))
        self.places = {
            term: self.likelihood.parameters(columns)[self.likelihood.n_base :]
            for term, columns in design.encoder.positions.items()
        }
        self.penalty = {
            term: float(penalties[places - self.likelihood.n_base].sum())
            for term, places in self.places.items()
        }
        self._packed = self.likelihood, np.arange(len(self.null))
        self.bic(self.full)
        if self.likelihood.saturated() - self.fits[self.full].value < 1e-4 * self.likelihood.unit:
            raise FitError(
                f"Complete separation: all the terms together predict {family.describe()} "
                "perfectly, so BIC cannot rank them. Use Projection or Lasso, or fewer predictors."
            )

    def slopes(self, terms: Terms) -> int:
        return sum(len(self.places[term]) for term in (*terms, *self.design.forced))

    def charged(self, terms: Terms) -> float:
        """The penalty of these terms' model, summed so that their order cannot move a digit."""
        return math.fsum(self.penalty[term] for term in (*terms, *self.design.forced))

    def bic(self, terms: Terms) -> float:
        if terms not in self.fits:
            likelihood, places = self.packed(terms)
            free = self.free(self.mask(terms)[None])[:, places]
            self.keep([terms], places, self.from_null(likelihood, places, free))
        return float(self.bic_at(np.array([self.fits[terms].value]), self.charged(terms))[0])

    def bic_at(self, values: Array, penalty: Array | float) -> Array:
        return -2 * self.likelihood.log_likelihood(values) + penalty

    def mask(self, terms: Terms) -> Array:
        """Which of the full model's parameters these terms' model has."""
        held = np.ones(len(self.null), bool)
        for term in self.full - terms:
            held[self.places[term]] = False
        return held

    def free(self, masks: Array) -> Array:
        """Each mask less its aliased parameters. Dropping a term can release another's."""
        if not self.is_aliased:
            return masks
        return estimable(self.at_null.repeat(len(masks), axis=0), masks)

    def packed(self, terms: Terms) -> tuple[Likelihood, Array]:
        """The likelihood on few more columns than these terms', and its parameters' places."""
        wanted, places = self.mask(terms), self._packed[1]
        if not REPACK_BELOW * len(places) <= wanted[places].sum() == wanted.sum():
            columns = self.design.encoder.columns_of([*terms, *self.design.forced])
            narrow = self.likelihood.on(self.design.matrix.take(columns, axis=1))
            self._packed = narrow, narrow.parameters(columns)
        return self._packed

    def from_null(self, likelihood: Likelihood, places: Array, free: Array) -> Solution:
        start = np.tile(self.null[places], (len(free), 1))
        information = self.at_null[:, places][:, :, places].repeat(len(free), axis=0)
        solution = _maximise(likelihood, start, free, information)
        if not solution.converged.all():
            raise FitError(
                f"Maximum likelihood did not converge for {likelihood.family.describe()}. Check "
                "for separation and extreme values."
            )
        return solution

    def keep(self, sets: list[Terms], places: Array, solution: Solution) -> None:
        theta = np.zeros((len(sets), len(self.null)))
        theta[:, places] = solution.theta
        self.fits.update(zip(sets, map(Fit, solution.value, theta), strict=True))


class Removals:
    """The models that lack one term of a parent. Each one's BIC lies from `lower` to `upper`.

    `likely` is the Wald approximation. All three become the exact value on `settle`.
    """

    def __init__(self, subsets: Subsets, parent: Terms, terms: list[str]) -> None:
        self.subsets, self.sets = subsets, [parent - {term} for term in terms]
        subsets.bic(parent)
        fit, held = subsets.fits[parent], subsets.mask(parent)
        self.likelihood, places = subsets.packed(parent)
        self.places, theta = places, fit.theta[places]
        leaving = np.zeros((len(terms), len(held)), bool)
        for row, term in zip(leaving, terms, strict=True):
            row[subsets.places[term]] = True
        free = subsets.free(held[None])[:, places]
        self.free = subsets.free(held & ~leaving)[:, places]
        leaving = leaving[:, places]

        self.information = self.likelihood.information(theta[None])
        # A trace of the null model's curvature shows every parameter of a flat direction.
        steadied = self.information + 1e-10 * subsets.at_null[:, places][:, :, places]
        inverse_factor = inverse_cholesky(steadied, free)
        diverged = _variances(inverse_factor) > VARIANCE_BLOW_UP * subsets.null_variance[places]
        if diverged.any():
            self_concordance = np.array(np.inf)
        else:
            inverse_factor = inverse_cholesky(self.information, free)
            self_concordance = self.likelihood.self_concordance(inverse_factor)
        # Estimates at infinity are a safe start only while their cause stays in the model.
        scale_diverged = diverged[self.likelihood.family.n_intercepts : self.likelihood.n_base]
        self.is_cold = np.asarray((leaving & diverged).any(axis=1) | scale_diverged.any())

        wald, self.starts = _zeroed(theta, inverse_factor[0].T @ inverse_factor[0], leaving & free)
        least, most = loss_limits(wald, self_concordance)
        least[(self.free & ~free).any(axis=1)] = 0  # a released column may make up the loss
        margin = SLACK * self.likelihood.unit
        losses = least * (1 - SLACK) - margin, wald / 2, most * (1 + SLACK) + margin
        penalty = subsets.charged(parent) - np.array([subsets.penalty[term] for term in terms])
        self.lower, self.likely, self.upper = (
            subsets.bic_at(fit.value - loss, penalty) for loss in losses
        )

    def settle(self, which: Array) -> None:
        """Fit these candidates."""
        subsets, places = self.subsets, self.places
        new = np.array([index for index in which if self.sets[index] not in subsets.fits], int)
        if (warm := new[~self.is_cold[new]]).size:
            information = self.information.repeat(len(warm), axis=0)
            solution = _maximise(self.likelihood, self.starts[warm], self.free[warm], information)
            subsets.keep([self.sets[index] for index in warm], places, solution)
            # A start far out can leave the solver with no curvature to go by.
            stuck = self.free[warm] & (np.diagonal(solution.inverse_factor, axis1=1, axis2=2) == 0)
            self.is_cold[warm] = ~solution.converged | stuck.any(axis=1)
        if (cold := new[self.is_cold[new]]).size:
            solution = subsets.from_null(self.likelihood, places, self.free[cold])
            subsets.keep([self.sets[index] for index in cold], places, solution)
        exact = [subsets.bic(self.sets[index]) for index in which]
        self.lower[which] = self.likely[which] = self.upper[which] = exact


def _maximise(likelihood: Likelihood, start: Array, free: Array, information: Array) -> Solution:
    members, inverse_factor = np.zeros(len(start), int), inverse_cholesky(information, free)
    return maximise(likelihood, start, free=free, members=members, inverse_factor=inverse_factor)


def _variances(inverse_factor: Array) -> Array:
    return (inverse_factor[0] ** 2).sum(axis=0)


def _zeroed(theta: Array, covariance: Array, masks: Array) -> tuple[Array, Array]:
    """Each mask's Wald statistic, and the quadratic maximum without its parameters."""
    blocks = np.argsort(~masks, axis=1, stable=True)[:, : masks.sum(axis=1).max()]
    inside = np.take_along_axis(masks, blocks, axis=1)
    inverse_factors = inverse_cholesky(covariance[blocks[:, :, None], blocks[:, None, :]], inside)
    pulls, wald = newton_steps(inverse_factors, theta[blocks], np.arange(len(masks)))
    return wald, np.where(masks, 0, theta - np.einsum("cb,cbp->cp", pulls, covariance[blocks]))
