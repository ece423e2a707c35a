"""The numbers that set a prior on a given design, and that help the sampler through it."""

from dataclasses import dataclass

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError
from bayesel.families import Pointwise
from bayesel.fitting.newton import Ridged, maximise
from bayesel.runtime import Array

FORCED_SD = 2.5
FLAT_SD = 10.0  # flat over any plausible effect, yet proper under separation
SLAB_VARIANCE = 4.0
RARE_LEVEL_SD = 0.4
MOST_JOINT_COLUMNS = 150


@dataclass(frozen=True)
class Prior:
    """The regularised horseshoe, or with `shrinks=False` a flat prior."""

    shrinks: bool = True
    expected_terms: float | None = None

    def expected_columns(self, design: Design) -> float:
        """p0 of Piironen and Vehtari (2017)."""
        columns, terms = int((~design.is_forced).sum()), len(design.candidates)
        if self.expected_terms is None or not terms:
            return min(5, columns / 2)
        if not 0 < self.expected_terms < terms:
            raise DataError(
                f"expected_terms must be above 0 and below the {terms} candidate terms, "
                f"not {self.expected_terms!r}."
            )
        return self.expected_terms * columns / terms

    def global_scale(self, design: Design, likelihood: Pointwise) -> float:
        """tau0, short of the Gaussian noise scale, which the model multiplies in."""
        expected, columns = self.expected_columns(design), int((~design.is_forced).sum())
        odds = expected / (columns - expected) if columns else 1
        return odds / unit_information(likelihood) ** 0.5


def unit_information(likelihood: Pointwise) -> float:
    """A standardised column's information under the null: n p (1 - p), n mean(y), or events."""
    null = likelihood.on(np.empty((len(likelihood.outcome), 0)))
    shift = likelihood.family.shift[: null.n_base]
    information = null.information(maximise(null, null.start()).theta)[0]
    return float(np.diag(shift.T @ information @ shift).mean())


def prior_scaling(design: Design) -> Array:
    """What multiplies each standardised column before the prior applies.

    A level held by 1% of rows has a standard deviation of 0.1, so a slab of 2 on its
    standardised column would allow a log odds ratio of 20. Two-valued columns are therefore
    scaled as if at least a fifth of the rows held each value.
    """
    matrix = design.matrix
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    return np.where(design.is_two_valued, 1 / np.maximum(1, RARE_LEVEL_SD * (high - low)), 1)


def rough_evidence(
    likelihood: Pointwise, fixed_variance: Array, global_scale: float
) -> tuple[Array, Array]:
    """Each slope's likelihood, roughly, as exp(pull * b - precision * b^2 / 2).

    The sampler centres its coordinates on these, which changes its speed and not its target.
    `fixed_variance` is each column's prior variance, or 0 where the horseshoe applies.
    """
    width, base = likelihood.family.width, likelihood.n_base
    theta = likelihood.start()
    pulls = np.abs(likelihood.score(theta)[1][0, base:]).reshape(-1, width).sum(axis=1)
    strongest = np.lexsort((-pulls, fixed_variance == 0))[:MOST_JOINT_COLUMNS]
    columns = np.sort(strongest)
    joint, fixed = likelihood.parameters(columns), fixed_variance[columns]
    variance, noise = np.where(fixed > 0, fixed, 0.1), 1.0
    for _ in range(10):
        scaled = likelihood.on(likelihood.matrix[:, columns] * np.sqrt(variance))
        units = np.append(np.ones(base), np.sqrt(variance).repeat(width))
        fit = maximise(scaled, theta[:, joint] / units, ridge=noise, tolerance=1e-3).theta
        theta[:, joint] = fit * units
        inverse_factor = Ridged(scaled, noise).inverse_factor(fit, np.arange(1))[0]
        kept = np.clip(noise * (inverse_factor**2).sum(axis=0)[base:], 1e-12, 1)
        spread = kept * variance.repeat(width)
        precision, pull = (1 - kept) / spread, theta[0, joint[base:]] / spread
        value, gradient = likelihood.score(theta)
        noise = max(float(likelihood.dispersion(value, base + (1 - kept).sum())[0]), 1e-8)
        squares = _horseshoe_square(precision, pull, global_scale * noise**0.5)
        variance = np.where(fixed > 0, fixed, squares.reshape(-1, width).mean(axis=1))
    precisions = np.full(theta.shape[1] - base, unit_information(likelihood) / noise)
    pulls = gradient[0, base:] / noise
    precisions[joint[base:] - base], pulls[joint[base:] - base] = precision, pull
    # Understating the evidence costs little; overstating it recreates the funnel.
    return precisions / 2, pulls / 2


def _horseshoe_square(precision: Array, pull: Array, global_scale: float) -> Array:
    """The posterior mean square of lone coefficients, by quadrature over the local scale."""
    local = np.exp(np.linspace(-8, 12, 60))
    prior = 1 / ((local * global_scale) ** -2 + 1 / SLAB_VARIANCE)
    spread = 1 / (1 / prior + precision[:, None])
    evidence = (np.log(spread / prior) + pull[:, None] ** 2 * spread) / 2
    weights = local / (1 + local**2) * np.exp(evidence - evidence.max(axis=1, keepdims=True))
    return np.average(spread + (spread * pull[:, None]) ** 2, weights=weights, axis=1)
