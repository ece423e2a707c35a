"""The Gibbs sampler's moves for the R2D2 prior.

A chain's `scales` are the slopes' prior variances. That of a slope with a `fixed` precision is 0.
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


class R2D2Moves(Moves):
    def __init__(self, data: Values) -> None:
        super().__init__(data)
        self.is_shrunk, self.noise = self.fixed == 0, float(data["noise"][0])
        self.explained, self.left = map(float, data["r2_shapes"])
        self.concentration = float(data["concentration"][0])

    def start(self, slopes: Array, random: np.random.Generator) -> Array:
        total = self.noise * np.exp(random.normal(-2, 1, (len(slopes), 1)))
        return self.is_shrunk * (slopes**2 + total / self.is_shrunk.sum())

    def precision(self, scales: Array) -> Array:
        return self.fixed + self.is_shrunk / (scales + ~self.is_shrunk)

    def global_density(self, scales: Array, growth: Array, dispersion: Array) -> Array:
        odds = growth * scales.sum(axis=1) / (self.noise * dispersion)
        return self.explained * np.log(odds) - (self.explained + self.left) * np.log1p(odds)

    def recorded(self, scales: Array) -> dict[str, Array]:
        return {"tau": np.sqrt(scales.sum(axis=1, keepdims=True))}

    def propose(
        self,
        state: State,
        gaussian: Gaussian,
        plan: Plan,
        dispersion: Array,
        random: np.random.Generator,
    ) -> None:
        whole = self.concentration * int(self.is_shrunk.sum())
        shapes = (self.explained, self.left, self.concentration, whole)
        _propose(state, gaussian, plan, self.fixed, self.noise, shapes, dispersion, random)


@inner
def _total(scales):  # type: ignore[no-untyped-def]
    total = 0.0
    for scale in scales:
        total += scale
    return total


@inner
def _sweep(scales, slopes, residual, gaussian, fixed, power, noise, shapes, order, tether, random):  # type: ignore[no-untyped-def]
    """Each variance with its own slope integrated out, and then that slope.

    A variance is proposed as a typical share of the others' total, or by a random walk.
    """
    (explained, left, concentration, whole), total = shapes, _total(scales)
    for j in order:
        evidence = (1 + tether) * power * gaussian.diagonal[j]
        pull = power * (gaussian.diagonal[j] * slopes[j] - dot(gaussian.factor[j], residual))
        variance = 1 / (fixed[j] + evidence)
        if not fixed[j]:
            old, scales[j] = scales[j], 0.0
            rest = total - old if old < total / 2 else _total(scales)  # which would cancel
            if rest > 0 and random.random() < FROM_PRIOR:
                new = random.standard_gamma(concentration) * rest / whole
                gain = (new - old) * whole / rest
            else:
                step = 2 * random.standard_normal()
                new, gain = old * math.exp(step), concentration * step
            gain += (explained - whole) * math.log((rest + new) / (rest + old))
            gain -= (explained + left) * math.log((noise + rest + new) / (noise + rest + old))
            before, after = 1 / (1 + old * evidence), 1 / (1 + new * evidence)
            gain += pull**2 * (new * after - old * before) / 2
            if new > 1e-300 and below_exp(random.random() * math.sqrt(before / after), gain):
                old, before = new, after
            scales[j], total, variance = old, rest + old, old * before
        slope = pull * variance + math.sqrt(variance) * random.standard_normal()
        add(residual, slope - slopes[j], gaussian.factor[j])
        slopes[j] = slope


@inner
def _stretch(scales, slopes, residual, gaussian, fixed, power, noise, shapes, random):  # type: ignore[no-untyped-def]
    """Stretch all the variances, together with the slopes that the data hardly inform."""
    explained, left, total = shapes[0], shapes[1], _total(scales)
    weak, part = choose_weak(scales, slopes, residual, gaussian, fixed, power, random)
    pull, evidence, squares, staying = -power * dot(part, residual), power * dot(part, part), 0.0, 0
    for j in range(len(slopes)):
        if not (weak[j] or fixed[j]):
            squares, staying = squares + slopes[j] ** 2 / scales[j], staying + 1

    stretch, current = 1.0, -math.inf
    for attempt in range(4):  # the first only finds the density of the present state
        new = stretch * math.exp(
            min(attempt, 1) * random.standard_normal() * 2 / math.sqrt(2 + staying)
        )
        squared = new**2
        density = (new - 1) * pull - (new - 1) ** 2 * evidence / 2 - squares / squared / 2
        density += (2 * explained + staying) * math.log(new)
        density -= (explained + left) * math.log(noise + squared * total)
        product = 1.0
        for j in range(len(slopes)):
            product *= 1 + squared * scales[j] * power * gaussian.diagonal[j]
            if product > 1e50:
                density, product = density - math.log(product), 1.0
        density -= math.log(product)
        if random.random() < math.exp(density - current):
            stretch, current = new, density

    add(residual, stretch - 1, part)
    for j in range(len(slopes)):
        scales[j] *= stretch**2
        if weak[j]:
            slopes[j] *= stretch


@compiled
def _propose(state, gaussian, plan, fixed, noise, shapes, dispersion, random):  # type: ignore[no-untyped-def]
    for chain in range(len(dispersion)):
        own = (state.scales[chain], state.slopes[chain], state.residuals[chain], gaussian, fixed)
        backwards = random.random() < 0.5
        power, unit = 1 / dispersion[chain], noise * dispersion[chain]
        order = sweep_order(plan.columns, plan.free[chain], backwards)
        for is_sweep in plan.steps[:: -1 if backwards else 1]:
            if is_sweep:
                _sweep(*own, power, unit, shapes, order, plan.tether, random)
            else:
                _stretch(*own, power, unit, shapes, random)
