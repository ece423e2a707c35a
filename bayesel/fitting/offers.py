"""The columns that each term is offered, and an outcome's log-likelihood in all of them."""

from dataclasses import dataclass

import numpy as np

from bayesel.design.terms import Term
from bayesel.families import Likelihood
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.design_effects import design_effects
from bayesel.fitting.newton import Solution, maximise
from bayesel.runtime import Array

RIDGE = 0.5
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

    term: Term
    block: Array
    forms: list[Form]


def standardised(expanded: Array, line: Array) -> tuple[Array, Array]:
    """These columns standardised, and their scales.

    A gap takes the regression on the filled `line`, so it speaks for no shape.
    """
    seen = ~np.isnan(expanded[:, 0])
    if not seen.all():
        regressors = np.column_stack([np.ones(len(line)), line])
        fitted = regressors @ np.linalg.lstsq(regressors[seen], expanded[seen])[0]
        expanded = np.where(seen[:, None], expanded, fitted)
    centred = expanded - expanded.mean(axis=0)
    scale = np.sqrt(np.mean(centred**2, axis=0))
    return centred / scale, scale


def likelihoods_of(offers: list[Offer], cohort: Cohort) -> list[Likelihood]:
    matrix = np.hstack([offer.block for offer in offers])
    return [f.likelihood(cohort.outcomes[name]).on(matrix) for name, f in cohort.families.items()]


def edges_of(offers: list[Offer]) -> Array:
    return np.cumsum([0, *(offer.block.shape[1] for offer in offers)])


def strongest(offers: list[Offer], cohort: Cohort) -> list[Offer]:
    """In order of their strongest column alone, and of a wide table only the first."""
    strength = np.zeros(edges_of(offers)[-1])
    for likelihood in likelihoods_of(offers, cohort):
        gradient = likelihood.score(likelihood.start())[1][0, likelihood.n_base :]
        squares = (gradient**2).reshape(len(strength), -1).sum(axis=1)
        strength += squares / max(squares.sum(), 1e-300)
    order = np.argsort(-np.maximum.reduceat(strength, edges_of(offers)[:-1]), kind="stable")
    small = [offers[index] for index in order if offers[index].block.shape[1] <= MOST_COLUMNS]
    return small[: np.searchsorted(edges_of(small)[1:], MOST_COLUMNS, side="right")]


class Surface:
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

    def freeing(self, held: Array, added: Array) -> Array:
        """How the slopes of `held` and then `added` columns move when those join the model.

        The first row is the move, and the others are a factor of its covariance.
        """
        old, new = self._slopes(held), self._slopes(added)
        shared = np.linalg.solve(self.information[old][:, old], self.information[old][:, new])
        information = self.information[new][:, new] - self.information[new][:, old] @ shared
        step = np.linalg.solve(information, self.pull[new] - self.pull[old] @ shared)
        factor = np.linalg.inv(np.linalg.cholesky(information))
        moves = np.vstack([step, factor * np.sqrt(self.noise * self.effects[added].max())])
        return np.hstack([-moves @ shared.T, moves]).reshape(len(moves), -1, self.width)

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
