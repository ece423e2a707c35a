"""Design effects: how many times larger a slope's variance is than the likelihood says.

A patient's repeated rows, sampling weights and overdispersed counts all make the likelihood
misjudge its own precision. Dividing a test statistic by the design effect corrects it (Rao and
Scott 1984), and so does multiplying the penalty of AIC or BIC (Lumley and Scott 2015).
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from bayesel.families import Family, Outcome
from bayesel.runtime import Array

POOLED_UNITS = 10  # how many patients' worth the pooled estimate counts in each column's own
TWO_SIDED = 0.975


def design_effects(matrix: Array, outcome: Outcome, width: int = 1) -> Array:
    """A design effect for each slope, in the order of theta. All 1 for independent rows.

    A column may enter alone or beside its correlates, so it gets the larger of the two effects.
    """
    if outcome.residuals is None or outcome.curvatures is None or not matrix.size:
        return np.ones(matrix.shape[1] * width)
    effects = []
    for residuals, curvatures in zip(outcome.residuals.T, outcome.curvatures.T, strict=True):
        columns = centred(matrix, outcome.weights * curvatures)
        found = effects_along(columns, outcome, residuals, curvatures)
        if 2 * matrix.shape[1] < len(matrix):
            information = (columns.T * (outcome.weights * curvatures)) @ columns
            adjusted = columns @ np.linalg.pinv(information, 1e-9, hermitian=True)
            found = np.maximum(found, effects_along(adjusted, outcome, residuals, curvatures))
        effects.append(found)
    return np.column_stack(effects).ravel()


def intercept_effect(outcome: Outcome) -> float:
    if outcome.residuals is None or outcome.curvatures is None:
        return 1.0
    ones, pairs = (
        np.ones((len(outcome), 1)),
        zip(outcome.residuals.T, outcome.curvatures.T, strict=True),
    )
    return float(np.mean([effects_along(ones, outcome, *pair) for pair in pairs]))


def shares_between_patients(matrix: Array, outcome: Outcome) -> Array:
    """The share of each centred column's variance that lies between patients."""
    if outcome.clusters is None:
        return np.ones(matrix.shape[1])
    unweighted = replace(outcome, weights=np.ones(len(outcome)))
    sizes = np.maximum(np.bincount(outcome.clusters), 1)
    between = (unweighted.by_unit(matrix) ** 2).T @ (1 / sizes)
    return between / np.maximum((matrix**2).sum(axis=0), 1e-300)


def centred(matrix: Array, weights: Array) -> Array:
    return matrix - weights @ matrix / weights.sum()


def effects_along(columns: Array, outcome: Outcome, residuals: Array, curvatures: Array) -> Array:
    """Each column's sandwich variance over its information.

    The sandwich is erratic for a column that few patients inform, such as a rare level. So it is
    drawn toward the value that one dispersion and one correlation within patients would give.
    """
    spread = np.sqrt(curvatures)[:, None]
    information = np.maximum((outcome.weights * curvatures) @ columns**2, 1e-300)
    sandwich = _squares(outcome, residuals[:, None] * columns) / information

    apart = replace(outcome, clusters=None, sampled=outcome.needs_sandwich)
    dispersion = _squares(apart, residuals[:, None])[0] / (outcome.weights @ curvatures)

    def over_pairs(values: Array) -> Array:
        """Patients x columns: the sum of products over the pairs of a patient's rows."""
        squares = outcome.by_unit(outcome.weights[:, None] * values**2)
        return outcome.by_unit(values) ** 2 - squares

    pooled = np.full(len(sandwich), dispersion)
    if outcome.clusters is not None:
        # Each patient counts once. One with many rows has drawn the fit, and shows too little.
        sizes = np.bincount(outcome.clusters, outcome.weights)
        evenly = np.where(sizes > 0, sizes, np.inf) ** -2
        if (pairs := (evenly @ over_pairs(spread))[0]) > 1e-12 * curvatures.mean():
            covariance = max((evenly @ over_pairs(residuals[:, None]))[0] / pairs, 0)
            pooled += covariance * over_pairs(spread * columns).sum(axis=0) / information

    shares = outcome.by_unit(spread * columns) ** 2
    copies = 1 if outcome.needs_sandwich else outcome.weights[:, None]
    units = shares.sum(axis=0) ** 2 / np.maximum((shares**2 / copies).sum(axis=0), 1e-300)
    effects = (units * sandwich + POOLED_UNITS * pooled) / (units + POOLED_UNITS)
    # No row says more than it would alone and at the smallest weight.
    effects = np.maximum(effects, outcome.weights.min() if outcome.sampled else 1)
    if outcome.clusters is None:
        return effects
    # With few patients the part that is due to them is itself unsure, as a t test allows.
    between = np.clip(1 - dispersion / effects, 1e-3, 1)
    df = max(outcome.independent_units - 1, 2) / between**2
    return effects * (stats.t.ppf(TWO_SIDED, df) / stats.norm.ppf(TWO_SIDED)) ** 2


def _squares(outcome: Outcome, values: Array) -> Array:
    totals = outcome.by_unit(values)
    return np.einsum("ij,ij->j", totals, totals)


def bic_penalties(effects: Array, family: Family, outcome: Outcome) -> Array:
    """What BIC charges for each slope: its design effect times the log of the effective N."""
    size = family.sample_size(outcome)
    if not outcome.needs_sandwich:
        return effects * np.log(size)
    observed = replace(outcome, weights=np.ones(len(outcome))) if outcome.sampled else outcome
    effective = np.minimum(size / effects, family.sample_size(observed))
    return effects * np.maximum(np.log(effective), 2)  # never less than AIC's
