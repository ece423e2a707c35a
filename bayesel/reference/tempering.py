"""Making the posterior as sure as the data allow, where the likelihood alone is not.

The likelihood is raised to the power 1 / d for the least design effect d. A patient's sex has a
larger one than a value measured at each visit, so such a column also gets a nuisance copy with a
standard normal prior: the part of the patients' own effects that happens to lie along it. The
copy absorbs the excess variance, and predicts nothing.
"""

from dataclasses import dataclass

import numpy as np

from bayesel.families import Family, Outcome, Pointwise
from bayesel.fitting.design_effects import centred, design_effects, intercept_effect
from bayesel.runtime import Array

MOST_COPIES = 60
NEGLIGIBLE_EXCESS = 1.25


@dataclass(frozen=True, eq=False)
class Tempering:
    """`nuisance` is rows x copies, in the units of the linear predictor."""

    power: float
    nuisance: Array

    @classmethod
    def of(cls, matrix: Array, outcome: Outcome, width: int, least: float = 0) -> "Tempering":
        """`least` is the design effect on any group effects, which have no copies."""
        if outcome.curvatures is None:
            return cls(1.0, np.empty((len(outcome), 0)))
        slopes = design_effects(matrix, outcome, width).reshape(-1, width).mean(axis=1)
        effects = np.append(slopes, intercept_effect(outcome))
        shared = max(np.sort(slopes if len(slopes) else effects)[-MOST_COPIES:][0], least)
        excess = np.flatnonzero(effects > NEGLIGIBLE_EXCESS * shared)
        weights = outcome.weights * outcome.curvatures.mean(axis=1)
        copies = np.column_stack([_uncorrelated(matrix, weights), np.ones(len(matrix))])[:, excess]
        copies *= np.sqrt((effects[excess] - shared) / np.maximum(weights @ copies**2, 1e-300))
        # Rounded, so that a change of units changes nothing.
        return cls(float(f"{1 / shared:.4g}"), copies)

    def likelihood(self, family: Family, outcome: Outcome) -> Pointwise:
        plain = family.pointwise(outcome)
        return plain if self.power == 1 else plain.held_out(outcome.weighted(self.power))


def _uncorrelated(matrix: Array, weights: Array) -> Array:
    """The uncorrelated columns that are nearest to these (Löwdin's orthogonalisation)."""
    columns = centred(matrix, weights)
    _, values, axes = np.linalg.svd(columns * np.sqrt(weights)[:, None], full_matrices=False)
    kept = values > 1e-6 * values.max(initial=0)
    return (columns @ axes[kept].T / values[kept]) @ axes[kept]
