"""The fast sampler. It has the posterior of the PyMC model, and needs only NumPy likelihoods.

An iteration has up to four steps, each of which leaves that posterior as it is:

1. The scales move, given the slopes.
2. Scales and slopes move far together under a Gaussian surrogate of the likelihood. The move is
   accepted with the ratio of the true likelihood to the surrogate, new over old. Where no one
   Gaussian is close, as when the fit can be nearly perfect, only the small slopes move, in blocks.
3. In that case, all slopes and scales then grow or shrink together, which the data hardly resist.
4. The base and the best-informed slopes take a Hamiltonian step on the true likelihood. This moves
   correlated slopes together, and frees a chain from tails that the surrogate understates.

The chains run in step, so that one call evaluates the likelihood for them all.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesel.families import Pointwise
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.fitting.newton import maximise
from bayesel.reference.priors.moves import Moves, Plan, State
from bayesel.reference.surrogate import RowSpace, Surrogate
from bayesel.runtime import Array

CHAINS = 8
WARM_UP = (3, 4, 7, 12)  # the iterations between renewals of the surrogate
MOST_JOINT_SLOPES = 100
MOST_BLOCKS, MOST_STEPS = 32, 4
TETHER = 0.5  # see `_move_by_blocks`
ROUNDS = 6  # of a sweep and a global move, in one proposal
# The share of such proposals accepted: with many rows a slope, and with few.
BLOCKS_BELOW = (0.32, 0.6)
BLOCK_ERROR = 2.0  # the variance of a block's log acceptance ratio


class Point(NamedTuple):
    """Each chain's theta in the row space, the likelihood's objective and the base's log prior."""

    theta: Array
    value: Array
    gradient: Array
    prior: Array
    prior_gradient: Array


class Gibbs:
    """`start` is the base of a fit without slopes, on which the base's prior is centred."""

    def __init__(self, likelihood: Pointwise, start: Array, moves: Moves, seed: int) -> None:
        self.rows, self.start, self.moves = RowSpace(likelihood), start, moves
        self.likelihood, self.n_base = self.rows.likelihood, likelihood.n_base
        self.random, size = np.random.default_rng(seed), len(moves.fixed)
        ridge = max(4, size / 4)
        fit = maximise(self.likelihood, self.likelihood.start(), ridge=ridge, tolerance=1e-2)
        self.point = self._at(fit.theta.repeat(CHAINS, axis=0))
        self.slopes = self.point.theta[:, self.n_base :] @ self.rows.slope_axes.T
        self.scales, self.dispersion = moves.start(self.slopes, self.random), np.ones(CHAINS)
        self.steps, self.joint, self.blocks, self.spread = 1, min(size, 20), 0, 0.2
        self.iterations = 0
        self.columns, self.all_free = np.arange(size), np.ones((CHAINS, size), bool)
        self._renew(fit.theta, fit.theta[0], self._gradient(self.point)[0])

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

    def _accept(self, proposal: Point, slopes: Array, scales: Array, gain: Array) -> Array:
        """Move the chains that accept this gain, and return it."""
        rejected = np.flatnonzero(~self._metropolis(gain))
        if len(rejected):
            held = (*self.point, self.slopes, self.scales)
            for current, proposed in zip(held, (*proposal, slopes, scales), strict=True):
                proposed[rejected] = current[rejected]
        self.point, self.slopes, self.scales = proposal, slopes, scales
        return gain

    def _precision(self) -> Array:
        """Of each parameter's prior, given the scales. The base's prior is kept apart."""
        learned = self.moves.precision(self.scales)
        return np.concatenate([np.zeros((CHAINS, self.n_base)), learned], axis=1)

    def _renew(self, points: Array, centre: Array, gradient: Array) -> None:
        """The surrogate is that of the objective, so each chain divides it by its dispersion."""
        n_base = self.n_base
        base, nudges = points[:, None, :n_base], 1e-6 * np.eye(n_base)
        _, above = self.likelihood.base_prior((base + nudges).reshape(-1, n_base), self.start)
        _, below = self.likelihood.base_prior((base - nudges).reshape(-1, n_base), self.start)
        values, vectors = np.linalg.eigh((below - above).reshape(-1, n_base, n_base).mean(axis=0))
        prior = (vectors * np.maximum(values, 0)) @ vectors.T / 2e-6 * self.dispersion.mean()
        curvature = np.mean([self.likelihood.curvature(one[None])[0] for one in points], axis=0)
        curvature[:n_base, :n_base] += prior
        self.surrogate = Surrogate(self.rows, curvature, centre, gradient)

    def _move_dispersion(self) -> None:
        rows, same = self.likelihood.total_weight()[0], np.ones(CHAINS)

        def density(dispersion: Array) -> Array:
            """On the log scale, with sigma's half-normal prior and the scales' own."""
            fit = self.point.value / dispersion + rows * self.likelihood.log_normaliser(dispersion)
            scales = self.moves.global_density(self.scales, same, dispersion)
            return fit + (np.log(dispersion) - dispersion) / 2 + scales

        current = density(self.dispersion)
        for growth in np.exp(self.random.normal(0, 3 / np.sqrt(rows + 2), (4, CHAINS))):
            proposed = density(self.dispersion * growth)
            accepted = self._metropolis(proposed - current)
            self.dispersion = np.where(accepted, self.dispersion * growth, self.dispersion)
            current = np.where(accepted, proposed, current)

    def _move_under(self, residuals: Array, plan: Plan, slack: float = 0) -> Array:
        """The prior's moves under the surrogate, whose residuals are taken to be these."""
        state = State(self.scales.copy(), self.slopes.copy(), residuals.copy())
        gaussian = self.surrogate.slopes
        self.moves.propose(state, gaussian, plan, self.dispersion, self.random)
        change = state.residuals - residuals
        expected = -np.vecdot(change, residuals + change / 2) / self.dispersion
        proposal = self._at(self.point.theta + change @ self.surrogate.steps)
        gain = self._density(proposal) - self._density(self.point) - expected
        return self._accept(proposal, state.slopes, state.scales, gain + slack) - slack

    def _residuals(self) -> Array:
        """Those of the surrogate that depend on the slopes alone."""
        return self.surrogate.residuals(self.point.theta)[:, self.n_base :]

    def _move_by_surrogate(self, steps: Array, slack: float = 0) -> Array:
        plan = Plan(steps, self.columns, self.all_free, 0.0)
        return self._move_under(self._residuals(), plan, slack)

    def _move_by_blocks(self) -> Array:
        """The small slopes, a block at a time, under the true gradient at that block's zero.

        That point depends on the other slopes alone, so the proposal stays reversible. A slope
        counts as small with the chance exp(-TETHER z^2 / 2), which is then part of its density.
        """
        surrogate, (factor, diagonal, _) = self.surrogate, self.surrogate.slopes
        sizes = self.slopes**2 * diagonal * (TETHER / 2 / self.dispersion[:, None])
        free = self.random.standard_exponential(sizes.shape) > sizes
        small, sweeps, gains = self.slopes * free, np.ones(2, bool), []
        for first in range(self.blocks):
            block = slice(first, None, self.blocks)
            part = small[:, block].copy() @ factor[block]
            gradient = self._gradient(self._at(self.point.theta - part @ surrogate.steps))
            residuals = part - (gradient * self.dispersion[:, None]) @ surrogate.steps.T
            plan = Plan(sweeps, self.columns[block].copy(), free[:, block].copy(), TETHER)
            gains.append(self._move_under(residuals, plan))
        return np.array(gains)

    def _rescale(self) -> Array:
        """A shrunk slope's prior given its scales does not notice, once the Jacobian is counted."""
        logs, fixed = self.random.normal(0, self.spread, CHAINS), self.moves.fixed
        growth, same = np.exp(logs), np.ones(CHAINS)
        change = (growth[:, None] - 1) * (self._residuals() + self.surrogate.slopes.target)
        proposal = self._at(self.point.theta + change @ self.surrogate.steps)
        gain = self._density(proposal) - self._density(self.point)
        gain += self.moves.global_density(self.scales, growth**2, self.dispersion)
        gain -= self.moves.global_density(self.scales, same, self.dispersion)
        gain += np.count_nonzero(fixed) * logs - (growth**2 - 1) * (self.slopes**2 @ fixed) / 2
        growth = growth[:, None]
        return self._accept(proposal, self.slopes * growth, self.scales * growth**2, gain)

    def _move_by_gradient(self) -> Array:
        """Split Hamiltonian Monte Carlo, where the surrogate's part is an exact rotation."""
        surrogate, precision, size = self.surrogate, self._precision(), self.n_base + self.joint
        shrinkage = precision / (surrogate.diagonal + 1e-12)
        if self.joint == MOST_JOINT_SLOPES:  # there are more informed slopes, which must take turns
            shrinkage = np.maximum(shrinkage, self.random.random(shrinkage.shape)) * (precision > 0)
        ranked = np.argpartition(shrinkage, size - 1)[:, :size]
        chosen, dispersion = (np.arange(CHAINS)[:, None], ranked), self.dispersion[:, None, None]
        part, axes, precision = surrogate.whole[ranked], self.rows.axes[ranked], precision[chosen]
        curvature = part @ part.mT / dispersion
        curvature.reshape(CHAINS, -1)[:, :: size + 1] += precision
        whitening = inverse_cholesky(curvature)
        whole = np.concatenate([self.point.theta[:, : self.n_base], self.slopes], axis=1)
        point, values, precision = self.point, whole[chosen][..., None], precision[..., None]

        def force(point: Point, values: Array) -> Array:
            return whitening @ (axes @ self._gradient(point)[..., None] - precision * values)

        def energy(point: Point, values: Array, velocity: Array) -> Array:
            squares = (precision * values**2 + velocity**2).sum(axis=(1, 2))
            return squares / 2 - self._density(point)

        velocity = self.random.normal(size=values.shape)
        before = energy(point, values, velocity)
        pull = part @ surrogate.residuals(point.theta)[..., None] / dispersion
        position = whitening @ (pull + precision * values)
        # An occasional short step gets through where the curvature is far above the surrogate's.
        angle = np.pi / 2 / self.steps * np.minimum(1, self.random.uniform(0, 4, (CHAINS, 1, 1)))
        cosine, sine = np.cos(angle), np.sin(angle)
        kick = angle / 2 * (force(point, values) + position)
        for _ in range(self.steps):
            velocity = velocity + kick
            change = (cosine - 1) * position + sine * velocity
            position, velocity = position + change, cosine * velocity - sine * position
            move = change.mT @ whitening
            point, values = self._at(point.theta + (move @ axes)[:, 0]), values + move.mT
            kick = angle / 2 * (force(point, values) + position)
            velocity += kick
        whole[chosen], gain = values[..., 0], before - energy(point, values, velocity)
        return self._accept(point, whole[:, self.n_base :].copy(), self.scales, gain)

    def _iterate(self, slack: float = 0) -> Array:
        """Chains x 3: the chances of accepting steps 2, 3 and 4."""
        if self.iterations % 8 == 0:  # rounding errors must not part the two
            self.point.theta[:, self.n_base :] = self.slopes @ self.rows.slope_axes
        self.iterations += 1
        if self.likelihood.family.has_noise_scale:
            self._move_dispersion()
        self.moves.refresh(self.scales, self.slopes, self.dispersion, self.random)
        gains = np.zeros((3, max(self.blocks, 1), CHAINS))
        if self.blocks:
            gains[0] = self._move_by_blocks()
            for _ in range(2):
                self._move_by_surrogate(np.zeros(1, bool))
            gains[1] = self._rescale()
        else:
            gains[0] = self._move_by_surrogate(np.arange(2 * ROUNDS) % 2 == 0, slack)
        gains[2] = self._move_by_gradient()
        return np.fmax(np.exp(np.minimum(gains, 0)), 0).mean(axis=1).T

    def adapt(self, length: int, is_early: bool = False) -> None:
        """Run, and fit the surrogate and the moves' sizes to that run."""
        if self.likelihood.family.has_noise_scale and is_early:
            fitted = -2 * self.point.value / self.likelihood.total_weight()
            self.dispersion = np.maximum(fitted, 1e-12)
        points, gradients, chances = [], [], []
        for _ in range(length):
            # The first surrogates are poor, and would hold the chains at their start.
            chances.append(self._iterate(slack=10 if is_early else 0))
            points.append(self.point.theta.copy())
            gradients.append(self._gradient(self.point) * self.dispersion[:, None])
        # The more rows there are, the less the curvature varies, and the more it costs.
        count = int(np.clip(10_000 / len(self.likelihood.matrix), 2, length))
        recent = np.concatenate(points[::-3])[:count]
        self._renew(recent, np.mean(points, axis=(0, 1)), np.mean(gradients, axis=(0, 1)))
        informed = self.surrogate.diagonal / self.dispersion[:, None] > self._precision()
        slopes = informed[:, self.n_base :].sum(axis=1).mean()
        self.joint = min(len(self.columns), MOST_JOINT_SLOPES, 4 + int(slopes))
        if length >= WARM_UP[-1]:  # a shorter run says little of how often moves are accepted
            self._resize(*np.mean(chances, axis=(0, 1)))

    def _resize(self, by_surrogate: float, by_rescaling: float, by_gradient: float) -> None:
        size = len(self.columns)
        if by_gradient < 0.7:
            self.steps = min(self.steps + 1, MOST_STEPS)
        if self.blocks:
            self.spread *= np.clip(by_rescaling / 0.45, 0.3, 3)
            # A normal log ratio of this variance is accepted that often. Blocks share it out.
            variance = (2 * ndtri(np.clip(by_surrogate, 0.1, 0.9) / 2)) ** 2
            wanted = round(self.blocks * variance / BLOCK_ERROR)
            self.blocks = min(max(wanted, 1), MOST_BLOCKS, size)
        elif by_surrogate < BLOCKS_BELOW[len(self.likelihood.matrix) < 4 * size]:
            self.blocks = 1

    def warm_up(self) -> None:
        for stage, length in enumerate(WARM_UP):
            self.adapt(length, is_early=stage < 2)
        if self.blocks:
            self.adapt(WARM_UP[-1])

    def draw(self, iterations: int) -> dict[str, Array]:
        """Each chain's PyMC variables, and how often its steps 2 and 4 were `accepted`."""
        accepted = np.mean([self._iterate() for _ in range(iterations)], axis=0)
        base = self.point.theta[:, : self.n_base].copy()
        return {
            "base": self.likelihood.with_dispersion(base, self.dispersion[:, None]),
            "slopes": self.slopes,
            "accepted": accepted[:, [0, 2]],
        } | self.moves.recorded(self.scales)
