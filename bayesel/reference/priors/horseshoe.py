"""The regularised horseshoe of Piironen and Vehtari (2017)."""

from dataclasses import dataclass

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError
from bayesel.families.base import Data, Tensor
from bayesel.reference.priors.base import Prior
from bayesel.reference.priors.horseshoe_moves import SLAB_SHAPE, SLAB_VARIANCE
from bayesel.runtime import Array

FORCED_SD = 2.5


@dataclass(frozen=True)
class Horseshoe(Prior):
    """`expected_terms` is a guess at how many candidates matter. Forced terms are not shrunk."""

    expected_terms: float | None = None

    suits_gibbs = True

    def fixed_sd(self, forced: Array) -> Array:
        return FORCED_SD * forced

    def check(self, design: Design) -> None:
        terms = len(design.candidates)
        if terms and self.expected_terms is not None and not 0 < self.expected_terms < terms:
            raise DataError(
                f"expected_terms must be above 0 and below the {terms} candidate terms, "
                f"not {self.expected_terms!r}."
            )

    def global_scale(self, design: Design, information: float) -> float:
        """The paper's tau0."""
        self.check(design)
        columns, terms = int((~design.is_forced).sum()), len(design.candidates)
        if self.expected_terms is None or not terms:
            expected = min(5, columns / 2)
        else:
            expected = self.expected_terms * columns / terms
        odds = expected / (columns - expected) if columns else 1
        return odds / information**0.5

    def mean_square(self, precision: Array, pull: Array, global_scale: float) -> Array:
        """By quadrature over the local scale."""
        local = np.exp(np.linspace(-8, 12, 60))
        prior = 1 / ((local * global_scale) ** -2 + 1 / SLAB_VARIANCE)
        spread = 1 / (1 / prior + precision[:, None])
        evidence = (np.log(spread / prior) + pull[:, None] ** 2 * spread) / 2
        weights = local / (1 + local**2) * np.exp(evidence - evidence.max(axis=1, keepdims=True))
        return np.average(spread + (spread * pull[:, None]) ** 2, weights=weights, axis=1)

    @staticmethod
    def twin(data: Data, has_noise_scale: bool) -> Tensor:
        from bayesel.families.twins import noise_scale, pm, pt

        tau = data["global_scale"][0] * pm.HalfCauchy("global", 1, shape=1)
        if has_noise_scale:
            tau = tau * noise_scale()
        pm.Deterministic("tau", tau)
        local = pm.HalfCauchy("local", 1, dims="pull")
        slab = pm.InverseGamma("slab", SLAB_SHAPE, SLAB_SHAPE * SLAB_VARIANCE, shape=1)
        return data["fixed_precision"] + data["shrunk"] * (1 / pt.sqr(tau * local) + 1 / slab)
