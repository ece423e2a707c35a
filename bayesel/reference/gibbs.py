"""The fast sampler. It has the posterior of the PyMC model, and needs only NumPy likelihoods.

An iteration has three steps, each of which leaves that posterior as it is:

1. The scales move, given the slopes.
2. Scales and slopes move far together under a Gaussian surrogate of the likelihood. The move is
   accepted with the ratio of the true likelihood to the surrogate, new over old.
3. The base and the best-informed slopes take a Hamiltonian step on the true likelihood. This moves
   correlated slopes together, and frees a chain from tails that the surrogate understates.

The chains run in step, so that one call evaluates the likelihood for them all.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bayesel.errors import FitError
from bayesel.families import Pointwise
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.progress import step
from bayesel.reference.priors.horseshoe_moves import (
    SLAB,
    SLAB_VARIANCE,
    TAU,
    propose,
    refresh_scales,
)
from bayesel.reference.sampling import Chains, Sampler, diagnose
from bayesel.reference.surrogate import RowSpace
from bayesel.runtime import Array

CHAINS = 8
WARM_UP = (3, 5, 10, 20)  # the iterations between renewals of the surrogate
DOUBLINGS = 4
LEAST_ACCEPTED = 0.3
ADVICE = "With engine='auto', NUTS takes over."
MOST_JOINT_SLOPES = 100


class Point(NamedTuple):
    """Each chain's parameters, with the likelihood's objective and the base's log prior."""

    theta: Array
    value: Array
    gradient: Array
    prior: Array
    prior_gradient: Array


class Gibbs:
    """`data` has the prior's part of the PyMC model's data."""

    def __init__(self, likelihood: Pointwise, data: Mapping[str, Array], seed: int) -> None:
        self.likelihood, self.n_base, self.start = likelihood, likelihood.n_base, data["start"]
        self.fixed, self.global_scale = data["fixed_precision"], data["global_scale"][0]
        self.random, self.rows = np.random.default_rng(seed), RowSpace(likelihood)
        size = len(self.fixed)
        theta = self.rows.ridge_fit(max(4, size / 4)).repeat(CHAINS, axis=0)
        self.point = self._at(theta)
        self.dispersion = np.ones(CHAINS)
        tau = self.global_scale * np.exp(self.random.normal(size=(CHAINS, 1)))
        local = theta[:, self.n_base :] ** 2 + tau**2
        self.scales = np.hstack([local, tau**2, np.full((CHAINS, 1), SLAB_VARIANCE)])
        self.steps, self.joint = 1, min(size, 20)
        self._renew(theta[:1], theta[0], self._gradient(self.point)[0])

    def _at(self, theta: Array) -> Point:
        prior = self.likelihood.base_prior(theta[:, : self.n_base], self.start)
        return Point(theta, *self.likelihood.score(theta), *prior)

    def _density(self, point: Point) -> Array:
        """Of the likelihood and the base's prior, short of terms in the dispersion alone."""
        return point.value / self.dispersion + point.prior

    def _gradient(self, point: Point) -> Array:
        gradient = point.gradient / self.dispersion[:, None]
        gradient[:, : self.n_base] += point.prior_gradient
        return gradient

    def _metropolis(self, gain: Array) -> Array:
        """Which chains accept this gain in log density. NaN is rejected."""
        return gain > -self.random.exponential(size=CHAINS)

    def _accept(self, proposal: Point, gain: Array) -> Array:
        accepted = self._metropolis(gain)
        for current, proposed in zip(self.point, proposal, strict=True):
            np.copyto(current.T, proposed.T, where=accepted)
        return accepted

    def _precision(self) -> Array:
        """Of each parameter's prior, given the scales. The base's prior is kept apart."""
        learned = 1 / self.scales[:, :TAU] + 1 / self.scales[:, SLAB:]
        precision = np.zeros_like(self.point.theta)
        precision[:, self.n_base :] = np.where(self.fixed > 0, self.fixed, learned)
        return precision

    def _renew(self, points: Array, centre: Array, gradient: Array) -> None:
        """The surrogate is that of the objective, so each chain divides it by its dispersion."""
        n_base = self.n_base
        base, nudges = points[:, None, :n_base], 1e-6 * np.eye(n_base)
        _, above = self.likelihood.base_prior((base + nudges).reshape(-1, n_base), self.start)
        _, below = self.likelihood.base_prior((base - nudges).reshape(-1, n_base), self.start)
        curvature = (below - above).reshape(-1, n_base, n_base).mean(axis=0) / 2e-6
        values, vectors = np.linalg.eigh(curvature)
        prior = (vectors * np.maximum(values, 0)) @ vectors.T * self.dispersion.mean()
        self.surrogate = self.rows.surrogate(points, prior, centre, gradient)

    def _move_dispersion(self) -> None:
        rows = self.likelihood.total_weight()[0]

        def density(dispersion: Array) -> Array:
            """On the log scale, with sigma's half-normal prior, and tau's, which scales with it."""
            fit = self.point.value / dispersion + rows * self.likelihood.log_normaliser(dispersion)
            tau = dispersion / (self.global_scale**2 * dispersion + self.scales[:, TAU])
            return fit - dispersion / 2 + np.log(tau)

        current = density(self.dispersion)
        for growth in np.exp(self.random.normal(0, 3 / np.sqrt(rows + 2), (4, CHAINS))):
            proposed = density(self.dispersion * growth)
            accepted = self._metropolis(proposed - current)
            self.dispersion = np.where(accepted, self.dispersion * growth, self.dispersion)
            current = np.where(accepted, proposed, current)

    def _move_by_surrogate(self, slack: float) -> Array:
        surrogate, theta = self.surrogate, self.point.theta
        base, old = theta[:, : self.n_base], theta[:, self.n_base :]
        gaussian = (surrogate.slope_factor, surrogate.slope_linear, surrogate.slope_diagonal)
        power, tau0 = 1 / self.dispersion, self.global_scale**2 * self.dispersion
        slopes, fits = old.copy(), old @ surrogate.slope_factor
        refresh_scales(self.scales, slopes, self.fixed, tau0, self.random)
        scales, squares = self.scales.copy(), np.vecdot(fits, fits)
        propose(scales, slopes, fits, self.fixed, *gaussian, power, tau0, self.random)
        change = slopes - old
        expected = change @ surrogate.slope_linear - (np.vecdot(fits, fits) - squares) / 2
        proposal = self._at(np.concatenate([base + change @ surrogate.carry, slopes], axis=1))
        gain = self._density(proposal) - self._density(self.point) - expected * power
        accepted = self._accept(proposal, gain + slack)
        np.copyto(self.scales, scales, where=accepted[:, None])
        return accepted

    def _move_by_gradient(self) -> Array:
        """Split Hamiltonian Monte Carlo, where the surrogate's part is an exact rotation."""
        surrogate, precision, size = self.surrogate, self._precision(), self.n_base + self.joint
        ranked = np.argpartition(precision / (surrogate.diagonal + 1e-12), size - 1)
        chosen = (np.arange(CHAINS)[:, None], ranked[:, :size])
        dispersion = self.dispersion[:, None]
        part = surrogate.factor[chosen[1]]
        curvature = part @ part.mT / dispersion[..., None]
        curvature.reshape(CHAINS, -1)[:, :: size + 1] += precision[chosen]
        whitening = inverse_cholesky(curvature)

        def force(gradient: Array, theta: Array) -> Array:
            return (whitening @ (gradient - precision * theta)[chosen][..., None])[..., 0]

        def energy(point: Point, velocity: Array) -> Array:
            squares = np.vecdot(precision * point.theta, point.theta) + np.vecdot(
                velocity, velocity
            )
            return squares / 2 - self._density(point)

        point, velocity = self.point, self.random.normal(size=(CHAINS, size))
        before = energy(point, velocity)
        position = -force(surrogate.gradient(point.theta) / dispersion, point.theta)
        # An occasional short step gets through where the curvature is far above the surrogate's.
        angle = np.pi / 2 / self.steps * np.minimum(1, self.random.uniform(0, 4, (CHAINS, 1)))
        cosine, sine = np.cos(angle), np.sin(angle)
        kick = angle / 2 * (force(self._gradient(point), point.theta) + position)
        for _ in range(self.steps):
            velocity = velocity + kick
            change = (cosine - 1) * position + sine * velocity
            position, velocity = position + change, cosine * velocity - sine * position
            theta = point.theta.copy()
            theta[chosen] += (change[:, None] @ whitening)[:, 0]
            point = self._at(theta)
            kick = angle / 2 * (force(self._gradient(point), theta) + position)
            velocity += kick
        return self._accept(point, before - energy(point, velocity))

    def _iterate(self, slack: float = 0) -> tuple[Array, Array]:
        """Whether each chain's two proposals were accepted."""
        if self.likelihood.family.has_noise_scale:
            self._move_dispersion()
        return self._move_by_surrogate(slack), self._move_by_gradient()

    def warm_up(self) -> None:
        for stage, length in enumerate(WARM_UP):
            points, gradients, accepted = [], [], []
            # The first surrogates are poor, and would hold the chains at their start.
            is_early = stage < 2
            if self.likelihood.family.has_noise_scale and is_early:
                self.dispersion = np.maximum(
                    -2 * self.point.value / self.likelihood.total_weight(), 1e-12
                )
            for _ in range(length):
                accepted.append(self._iterate(slack=10 if is_early else 0)[1])
                points.append(self.point.theta.copy())
                gradients.append(self._gradient(self.point) * self.dispersion[:, None])
            recent = np.concatenate(points[::-7])
            self._renew(recent, np.mean(points, axis=(0, 1)), np.mean(gradients, axis=(0, 1)))
            if stage:
                self.steps += bool(np.mean(accepted) < 0.75)
            informed = self.surrogate.diagonal / self.dispersion[:, None] > self._precision() / 4
            count = informed[:, self.n_base :].sum(axis=1).mean()
            self.joint = min(len(self.fixed), MOST_JOINT_SLOPES, 4 + int(count))

    def run(self, draws: int, thin: int) -> dict[str, Array]:
        """Chains x draws x ... of the PyMC model's variables, and of each proposal's `accepted`."""
        kept = []
        with step("Sampling", draws) as advance, np.errstate(all="ignore"):
            for _ in range(draws):
                accepted = sum(np.column_stack(self._iterate()) for _ in range(thin)) / thin
                tau = np.sqrt(self.scales[:, TAU:SLAB])
                kept.append((self.point.theta.copy(), self.dispersion, tau, accepted))
                advance()
        theta, dispersion, tau, accepted = (
            np.stack(part, axis=1) for part in zip(*kept, strict=True)
        )
        base = self.likelihood.with_dispersion(theta[..., : self.n_base], dispersion[..., None])
        found = {"base": base, "slopes": theta[..., self.n_base :], "accepted": accepted}
        return found if self.fixed.all() else found | {"tau": tau}


def sample_gibbs(
    likelihood: Pointwise, data: Mapping[str, Array], sampler: Sampler, seed: int
) -> Chains:
    """The run is doubled, and thinned to the same number of draws, until its diagnostics pass."""
    draws, thin = max(-(-sampler.chains * sampler.draws // CHAINS), 20), sampler.thin
    try:
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            gibbs = Gibbs(likelihood, data, seed)
            gibbs.warm_up()
    except np.linalg.LinAlgError:
        raise FitError(f"The Gibbs sampler found no Gaussian to stand in. {ADVICE}") from None
    variables = gibbs.run(draws, thin)
    for attempt in range(1, DOUBLINGS + 2):
        if attempt > 1:
            more, thin = gibbs.run(draws, thin), 2 * thin
            variables = {name: np.hstack([variables[name], more[name]])[:, 1::2] for name in more}
        model = {name: values for name, values in variables.items() if name != "accepted"}
        diverging, accepted = np.zeros((CHAINS, draws * thin), bool), variables["accepted"]
        diagnostics = diagnose(model, diverging, attempt, "gibbs")
        # Chains that are mostly rejected may agree with each other, and yet all miss a tail.
        share = accepted.mean(axis=(0, 1)).min()
        if share < LEAST_ACCEPTED:
            break
        if diagnostics.meets(sampler.standard(1 if attempt < 3 else 2)):
            statistics = {"diverging": diverging[:, :draws], "accepted": accepted[..., 0]}
            return Chains(model, statistics, diagnostics)
    raise FitError(
        f"The Gibbs sampler did not converge: {diagnostics}, {share:.0%} of proposals "
        f"accepted. {ADVICE}"
    )
