"""The Gibbs sampler's moves for the horseshoe.

A chain's `scales` are each slope's tau^2 lambda^2, then tau^2, then the slab's c^2. A slope whose
`fixed` precision is above 0 is not shrunk, and its scale is ignored.
"""

import math

import numpy as np

from bayesel.reference.priors.base import Values
from bayesel.reference.priors.moves import (
    Gaussian,
    Moves,
    Plan,
    State,
    add,
    below_exp,
    choose_weak,
    compiled,
    dot,
    inner,
    sweep_order,
)
from bayesel.runtime import Array

FROM_PRIOR = 0.6
TINY_IN_A_SWEEP = 200
TAU, SLAB = -2, -1


class HorseshoeMoves(Moves):
    def __init__(self, data: Values) -> None:
        super().__init__(data)
        self.tau0 = float(data["global_scale"][0]) ** 2
        self.rarely = min(1.0, TINY_IN_A_SWEEP / len(self.fixed))
        self.refreshes = int(np.clip(TINY_IN_A_SWEEP // len(self.fixed), 1, 5))
        self.slab = float(data["slab_shape"][0]), float(data["slab_variance"][0])

    def start(self, slopes: Array, random: np.random.Generator) -> Array:
        tau = self.tau0 * np.exp(2 * random.normal(size=(len(slopes), 1)))
        return np.hstack([slopes**2 + tau, tau, np.full_like(tau, self.slab[1])])

    def precision(self, scales: Array) -> Array:
        return np.where(self.fixed > 0, self.fixed, 1 / scales[:, :TAU] + 1 / scales[:, SLAB:])

    def global_density(self, scales: Array, growth: Array, dispersion: Array) -> Array:
        ratio = growth * scales[:, TAU] / (self.tau0 * dispersion)
        (shape, variance), slab = self.slab, growth * scales[:, SLAB]
        return np.log(np.sqrt(ratio) / (1 + ratio)) - shape * (np.log(slab) + variance / slab)

    def recorded(self, scales: Array) -> dict[str, Array]:
        return {"tau": np.sqrt(scales[:, TAU:SLAB])}

    def refresh(
        self, scales: Array, slopes: Array, dispersion: Array, random: np.random.Generator
    ) -> None:
        settings = (self.tau0 * dispersion, *self.slab, self.rarely, self.refreshes)
        _refresh(scales, slopes, self.fixed, *settings, random)

    def propose(
        self,
        state: State,
        gaussian: Gaussian,
        plan: Plan,
        dispersion: Array,
        random: np.random.Generator,
    ) -> None:
        _propose(state, gaussian, plan, self.fixed, self.tau0, self.rarely, dispersion, random)


@inner
def _recentre(scales, slopes, fixed, tau0, random):  # type: ignore[no-untyped-def]
    """Move tau with the slopes fixed, and with most of the products tau lambda fixed too.

    A product that the slab hides moves with tau. Under near separation that is nearly all of them,
    and tau can then cross its long tail.
    """
    tau, slab = scales[TAU], scales[SLAB]
    joins, squares, staying = np.zeros(len(slopes), np.bool_), 0.0, 0
    for j in range(len(slopes)):
        if not fixed[j]:
            joins[j] = random.random() * (scales[j] + slab) > slab
            squares += joins[j] * slopes[j] ** 2 / scales[j]
            staying += not joins[j]
    growth = 1.0
    for _ in range(3):
        step = math.exp(random.standard_normal() * 5 / math.sqrt(2 + staying))
        new = growth * step
        squared_odds = step * ((tau0 + growth * tau) / (tau0 + new * tau)) ** 2
        for j in range(len(slopes)):
            joined = (slab + growth * scales[j]) / (slab + new * scales[j])
            stayed = (growth * tau + scales[j]) / (new * tau + scales[j])
            own = step * (joined if joins[j] else stayed * stayed)
            squared_odds *= 1.0 if fixed[j] else own
        if below_exp(random.random() ** 2 / squared_odds, squares * (1 / growth - 1 / new)):
            growth = new
    scales[TAU] *= growth
    for j in range(len(slopes)):
        if joins[j]:
            scales[j] *= growth


@compiled
def _refresh(all_scales, all_slopes, fixed, tau0, slab_shape, slab_variance, rarely, times, random):  # type: ignore[no-untyped-def]
    """Random walks of the slab, tau and the local scales, or of many only the largest."""
    for turn in range(times * len(all_scales)):
        chain = turn // times
        scales, slopes = all_scales[chain], all_slopes[chain]
        tau, slab = scales[TAU], scales[SLAB]
        other = slab * math.exp(1.5 * random.standard_normal())
        gain = slab_shape * (math.log(slab / other) + slab_variance * (1 / slab - 1 / other))
        least, product = tau * (1 / rarely - 1) ** 2, 1.0
        for j in range(len(slopes)):
            if fixed[j]:
                continue
            old, square = scales[j], slopes[j] ** 2
            if old > least:
                # The square of a ratio of uniforms: symmetric on the log scale, and cheap.
                new = old * ((1 - random.random()) / (1 - random.random())) ** 2
                odds = math.sqrt((slab + new) / (slab + old)) * (tau + old) / (tau + new)
                fit = square * (1 / old - 1 / new) / 2
                if new > least and below_exp(random.random() / odds, fit):
                    scales[j] = new
            gain += square * (1 / slab - 1 / other) / 2
            product *= (1 + scales[j] / other) / (1 + scales[j] / slab)
            if not 1e-50 < product < 1e50:
                gain, product = gain + math.log(product) / 2, 1.0
        if random.random() < math.exp(gain + math.log(product) / 2):
            scales[SLAB] = other
        _recentre(scales, slopes, fixed, tau0[chain], random)


@inner
def _sweep(scales, slopes, residual, gaussian, fixed, power, order, tether, rarely, random):  # type: ignore[no-untyped-def]
    """Each local scale with its own slope integrated out, and then that slope.

    A scale is proposed from its prior, or near the size that the data suggest. Without the second,
    a term would seldom enter when tau is tiny. A scale too small to matter is visited `rarely`.
    """
    tau, slab = scales[TAU], scales[SLAB]
    for j in order:
        visit = 1.0 if fixed[j] else min(1.0, rarely + 4 * scales[j] * power * gaussian.diagonal[j])
        if visit < 1 and random.random() > visit:
            continue
        # In a point of the unit disc, the ratio is Cauchy and the squared radius is uniform.
        across = up = 1.0
        while across + up >= 1:
            across, up = (1 - random.random()) ** 2, (1 - random.random()) ** 2
        from_prior, noise = random.random() < FROM_PRIOR, random.standard_normal()
        evidence = (1 + tether) * power * gaussian.diagonal[j]
        pull = power * (gaussian.diagonal[j] * slopes[j] - dot(gaussian.factor[j], residual))
        variance = 1 / (fixed[j] + evidence)
        if not fixed[j]:
            suggested = (evidence + pull**2 + 1) / (evidence + 1) ** 2
            old, new = scales[j], (tau if from_prior else suggested) * (across / up)
            other = (1 - FROM_PRIOR) / FROM_PRIOR * math.sqrt(suggested / tau)
            odds = (suggested + old + other * (tau + old)) * (suggested + new)
            odds /= (suggested + new + other * (tau + new)) * (suggested + old)
            odds *= min(1.0, rarely + 4 * new * power * gaussian.diagonal[j]) / visit
            precision, proposed = 1 / old + 1 / slab, 1 / new + 1 / slab
            variance, after = 1 / (precision + evidence), 1 / (proposed + evidence)
            odds *= math.sqrt(proposed * after / (precision * variance))
            if below_exp((across + up) / odds, pull**2 * (after - variance) / 2):
                scales[j], variance = new, after
        slope = pull * variance + math.sqrt(variance) * noise
        add(residual, slope - slopes[j], gaussian.factor[j])
        slopes[j] = slope


@inner
def _stretch(scales, slopes, residual, gaussian, fixed, power, tau0, random):  # type: ignore[no-untyped-def]
    """Stretch tau together with the slopes that the data hardly inform, and their scales.

    Held by all the local scales, or by all the slopes, tau could barely move.
    """
    tau, slab, size = scales[TAU], scales[SLAB], len(slopes)
    weak, part = choose_weak(scales, slopes, residual, gaussian, fixed, power, random)
    pull, evidence, squares, staying = -power * dot(part, residual), power * dot(part, part), 0.0, 0
    for j in range(size):
        squares += weak[j] * slopes[j] ** 2
        staying += not (weak[j] or fixed[j])

    stretch = 1.0
    for _ in range(3):
        step = math.exp(random.standard_normal() * 2 / math.sqrt(2 + staying))
        old, new = stretch**2, (stretch * step) ** 2
        gain = (
            stretch * (step - 1) * (pull + evidence) - (new - old) * (evidence + squares / slab) / 2
        )
        squared_odds = (step * (tau0 + old * tau) / (tau0 + new * tau)) ** 2
        for j in range(size):
            scale, informed = scales[j], scales[j] * power * gaussian.diagonal[j]
            joined = (slab + new * scale) / (slab + old * scale)
            joined *= ((1 + old * informed) / (1 + new * informed)) ** 2
            stayed = (step * (scale + old * tau) / (scale + new * tau)) ** 2
            squared_odds *= joined if weak[j] else 1.0 if fixed[j] else stayed
        if below_exp(random.random() ** 2 / squared_odds, 2 * gain):
            stretch *= step

    scales[TAU] *= stretch**2
    add(residual, stretch - 1, part)
    for j in range(size):
        if weak[j]:
            scales[j] *= stretch**2
            slopes[j] *= stretch


@compiled
def _propose(state, gaussian, plan, fixed, tau0, rarely, dispersion, random):  # type: ignore[no-untyped-def]
    for chain in range(len(dispersion)):
        scales, slopes, residual = state.scales[chain], state.slopes[chain], state.residuals[chain]
        backwards = random.random() < 0.5
        power, centre = 1 / dispersion[chain], tau0 * dispersion[chain]
        order, tether = sweep_order(plan.columns, plan.free[chain], backwards), plan.tether
        for is_sweep in plan.steps[:: -1 if backwards else 1]:
            if is_sweep:
                _sweep(
                    scales, slopes, residual, gaussian, fixed, power, order, tether, rarely, random
                )
                continue
            for is_stretch in (not backwards, backwards):
                if is_stretch:
                    _stretch(scales, slopes, residual, gaussian, fixed, power, centre, random)
                else:
                    _recentre(scales, slopes, fixed, centre, random)
