"""What the data say of each slope, roughly, which helps the sampler through the prior."""

import numpy as np

from bayesel.families import Pointwise
from bayesel.fitting.newton import Ridged, maximise
from bayesel.reference.priors.base import Prior, Values
from bayesel.runtime import Array

MOST_JOINT_COLUMNS = 150


def unit_information(likelihood: Pointwise) -> float:
    """A standardised column's information under the null: n p (1 - p), n mean(y), or events."""
    null = likelihood.on(np.empty((len(likelihood.outcome), 0)))
    shift = likelihood.family.shift[: null.n_base]
    information = null.information(maximise(null, null.start()).theta)[0]
    return float(np.diag(shift.T @ information @ shift).mean())


def _mean_square(precision: Array, pull: Array, variances: Array, weights: Array) -> Array:
    """Each slope's posterior mean square, by quadrature over its prior variance."""
    spread = 1 / (1 / variances + precision[:, None])
    evidence = (np.log(spread / variances) + pull[:, None] ** 2 * spread) / 2
    weights = weights * np.exp(evidence - evidence.max(axis=1, keepdims=True))
    return np.average(spread + (spread * pull[:, None]) ** 2, weights=weights, axis=1)


def rough_evidence(likelihood: Pointwise, prior: Prior, data: Values) -> tuple[Array, Array]:
    """Each slope's likelihood, roughly, as exp(pull * b - precision * b^2 / 2).

    The sampler centres its coordinates on these, which changes its speed and not its target.
    """
    width, base = likelihood.family.width, likelihood.n_base
    theta = likelihood.start()
    fixed_variance = 1 / np.where(data["shrunk"], np.inf, data["fixed_precision"])[::width]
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
        pearson = likelihood.pearson(theta, value)
        noise = max(float(likelihood.dispersion(pearson, base + (1 - kept).sum())[0]), 1e-8)
        squares = _mean_square(precision, pull, *prior.typical_variances(data, noise))
        variance = np.where(fixed > 0, fixed, squares.reshape(-1, width).mean(axis=1))
    precisions = np.full(theta.shape[1] - base, unit_information(likelihood) / noise)
    pulls = gradient[0, base:] / noise
    precisions[joint[base:] - base], pulls[joint[base:] - base] = precision, pull
    # Understating the evidence costs little; overstating it recreates the funnel.
    return precisions / 2, pulls / 2
