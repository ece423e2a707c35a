"""Whether censoring or late entry depends on the predictors, from a Cox model of its time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from bayesel.design.learning import is_factor
from bayesel.families import Cox, Outcome
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array

# The chance of finding any dependence where there is none, and then of adding a needless term.
# One would split groups that are exact, but does no harm once the score is cut at quantiles.
FIRST_LEVEL, EXACT_LEVEL, QUANTILE_LEVEL = 0.005, 0.01, 0.5
MOST_GROUPS = 16
MOST_TERMS = 12
LEAST_PATIENTS = 20  # in a level, and in a group with a censoring curve of its own
MOST_CODES = 10  # a number with so few values may be a code, such as a centre's


@dataclass(frozen=True, eq=False)
class _Term:
    column: str
    matrix: Array


def censoring_score(table: pd.DataFrame, outcome: Outcome) -> tuple[Array, list[str]]:
    """Each row's log hazard ratio of being censored, and the columns that it depends on."""
    # A study that closes for all at once says nothing of who is lost sooner.
    lost = (outcome.y == 0) & (outcome.time < outcome.time.max())
    ranks = 2.0 * _ranks(outcome)
    # At a tied time the events come first, so they are no longer at risk of censoring.
    entry = None if outcome.entry is None else ranks[1] + 1
    return _score(
        table, replace(outcome, y=1.0 * lost, time=ranks[0] + (outcome.y == 0), entry=entry)
    )


def entry_score(table: pd.DataFrame, outcome: Outcome) -> tuple[Array, list[str]]:
    """The same for entering late. With time run backward, a row is at risk from its exit on."""
    assert outcome.entry is not None
    ranks = _ranks(outcome)
    time, entry = 1.0 * (ranks.max() - ranks[::-1])
    late = outcome.entry > outcome.entry.min()
    return _score(table, replace(outcome, y=1.0 * late, time=time, entry=entry))


def _ranks(outcome: Outcome) -> Array:
    """A row of the exits' ranks, and with delayed entry one of the entries', on one scale."""
    times = np.array([outcome.time] if outcome.entry is None else [outcome.time, outcome.entry])
    return np.unique(times, return_inverse=True)[1].reshape(times.shape)


def _score(table: pd.DataFrame, outcome: Outcome) -> tuple[Array, list[str]]:
    """A Cox model whose terms enter one at a time by score tests, with Bonferroni's correction."""
    score, chosen = np.zeros(len(outcome)), list[_Term]()
    if patients(outcome) @ outcome.y < LEAST_PATIENTS / 2:
        return score, []
    terms = [term for name in table for term in _terms(table[name], patients(outcome))]
    tests = sum(term.matrix.shape[1] for term in terms)
    reverse = replace(outcome, censoring=np.zeros(len(outcome), int), stratum=None)
    likelihood = Cox().likelihood(reverse)
    matrix, theta = np.empty((len(outcome), 0)), np.empty((1, 0))
    level = FIRST_LEVEL
    while terms and len(chosen) < MOST_TERMS:
        candidates = np.vstack([term.matrix.T for term in terms]).T
        expected = likelihood.on(matrix).expected_events(theta)
        statistics = _score_tests(reverse, expected, matrix, candidates)
        if statistics.max() < chdtri(1, level / tests):
            break
        ends = np.cumsum([term.matrix.shape[1] for term in terms])
        chosen.append(terms.pop(int(np.searchsorted(ends, statistics.argmax(), side="right"))))
        matrix = np.hstack([term.matrix for term in chosen])
        bound = likelihood.on(matrix)
        # The date of entry can determine the censoring time, which leaves no finite estimate.
        theta = maximise(bound, bound.start(), ridge=1.0, tolerance=1e-6).theta
        # Unlike a matrix product, this gives equal rows exactly equal scores.
        score = (matrix * theta).sum(axis=1)
        level = EXACT_LEVEL if len(np.unique(score)) <= MOST_GROUPS else QUANTILE_LEVEL
    return score, list(dict.fromkeys(term.column for term in chosen))


def patients(outcome: Outcome) -> Array:
    """How many patients were seen in each row. A sampling weight adds none."""
    return np.ones(len(outcome)) if outcome.sampled else outcome.weights


def _terms(column: pd.Series, counts: Array) -> Iterator[_Term]:
    """The ways in which a column might matter. Ranks keep a wild value from deciding."""
    name = str(column.name)
    codes, values = pd.factorize(column, sort=True)
    sizes = np.bincount(codes + 1, counts, len(values) + 1)
    if is_factor(column) or len(values) <= MOST_CODES:
        levels = np.flatnonzero(sizes >= LEAST_PATIENTS) - 1
    else:
        levels = np.flatnonzero(sizes[:1] >= LEAST_PATIENTS) - 1  # being missing
    if len(levels) == 2 == np.count_nonzero(sizes):
        levels = levels[:1]
    if len(levels):
        yield _Term(name, 1.0 * (levels[:, None] == codes).T)
    if not is_factor(column) and len(values) > 2:
        known = sizes[1:]
        normal = np.append(ndtri((known.cumsum() - known / 2) / known.sum()), 0)[codes, None]
        yield _Term(name, normal)
        yield _Term(name, np.abs(normal))


def _score_tests(outcome: Outcome, expected: Array, held: Array, candidates: Array) -> Array:
    """A chi-squared on one degree of freedom for each candidate column, given those held.

    Of the model's variance and the observed one it takes the larger. The first is too small
    for repeated patients, and the second for a level in which hardly anyone is censored.
    """
    root = np.sqrt(outcome.weights * expected)
    known = np.vstack([np.ones(len(held)), held.T])
    slopes = (np.linalg.pinv((known * root).T) * root) @ candidates
    new = (candidates.T - slopes.T @ known).T
    residuals, apart = outcome.y - expected, replace(outcome, clusters=None)
    modelled = apart.by_unit(np.sqrt(expected)[:, None])[:, 0] ** 2 @ new**2
    observed = outcome.by_unit(new * residuals[:, None])
    variances = np.maximum(modelled, np.einsum("ij,ij->j", observed, observed))
    return ((outcome.weights * residuals) @ new) ** 2 / np.maximum(variances, 1e-8)
