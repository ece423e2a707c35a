"""The Gibbs sampler's moves for the horseshoe's scales. None of them touches the rows.

A chain's `scales` are squared: each slope's tau^2 lambda^2, then tau^2, then the slab's c^2.
A slope whose `fixed` precision is above 0 is not shrunk, and its scale is ignored.
"""

import math

from numba import njit

SLAB_SHAPE, SLAB_VARIANCE = 2.0, 4.0
FROM_PRIOR = 0.7
ROUNDS = 6
TAU, SLAB = -2, -1

_compiled = njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")


@_compiled
def _dot(first, second):  # type: ignore[no-untyped-def]
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@_compiled
def _add(total, multiple, values):  # type: ignore[no-untyped-def]
    for index in range(len(total)):
        total[index] += multiple * values[index]


@_compiled
def _recentre(scales, slopes, fixed, tau0, random):  # type: ignore[no-untyped-def]
    """Move tau with the slopes fixed, and with most of the products tau lambda fixed too.

    A product that the slab hides moves with tau. Under near separation that is nearly all of them,
    and tau can then cross its long tail.
    """
    tau, slab = scales[TAU], scales[SLAB]
    joins, squares, staying = fixed < 0, 0.0, 0
    for j in range(len(slopes)):
        if not fixed[j]:
            joins[j] = random.random() * (scales[j] + slab) > slab
            squares += joins[j] * slopes[j] ** 2 / scales[j]
            staying += not joins[j]
    growth = 1.0
    for _ in range(3):
        step = math.exp(random.standard_normal() * 5 / math.sqrt(2 + staying))
        new, root = growth * step, math.sqrt(step)
        odds = root * (tau0 + growth * tau) / (tau0 + new * tau)
        odds *= math.exp(squares * (1 / growth - 1 / new) / 2)
        for j in range(len(slopes)):
            if joins[j]:
                odds *= root * math.sqrt((slab + growth * scales[j]) / (slab + new * scales[j]))
            elif not fixed[j]:
                odds *= root * (growth * tau + scales[j]) / (new * tau + scales[j])
        if random.random() < odds:
            growth = new
    scales[TAU] *= growth
    for j in range(len(slopes)):
        if joins[j]:
            scales[j] *= growth


@_compiled
def refresh_scales(all_scales, all_slopes, fixed, tau0, random):  # type: ignore[no-untyped-def]
    """Random walks of the local scales and the slab, given the slopes. They need no correction."""
    for chain in range(len(all_scales)):
        scales, slopes = all_scales[chain], all_slopes[chain]
        tau, slab = scales[TAU], scales[SLAB]
        other_slab = slab * math.exp(1.5 * random.standard_normal())
        gain = SLAB_SHAPE * (
            math.log(slab / other_slab) + SLAB_VARIANCE * (1 / slab - 1 / other_slab)
        )
        for j in range(len(slopes)):
            if fixed[j]:
                continue
            old, square = scales[j], slopes[j] ** 2
            new = old * math.exp(3 * random.standard_normal())
            odds = math.sqrt((slab + new) / (slab + old)) * (tau + old) / (tau + new)
            if random.random() < odds * math.exp(square * (1 / old - 1 / new) / 2):
                scales[j] = new
            gain += math.log((1 + scales[j] / other_slab) / (1 + scales[j] / slab)) / 2
            gain += square * (1 / slab - 1 / other_slab) / 2
        if random.random() < math.exp(gain):
            scales[SLAB] = other_slab
        _recentre(scales, slopes, fixed, tau0[chain], random)


@_compiled
def _sweep(scales, slopes, fit, fixed, factor, linear, diagonal, power, backwards, random):  # type: ignore[no-untyped-def]
    """Each local scale with its own slope integrated out, and then that slope.

    A scale is proposed from its prior, or near the size that the data suggest. Without the second,
    a term would seldom enter when tau is tiny.
    """
    tau, slab, size = scales[TAU], scales[SLAB], len(slopes)
    for step in range(size):
        j = size - 1 - step if backwards else step
        evidence = power * diagonal[j]
        pull = power * (linear[j] - _dot(factor[j], fit)) + evidence * slopes[j]
        precision = fixed[j]
        if not precision:
            suggested = (evidence + pull**2 + 1) / (evidence + 1) ** 2
            centre = tau if random.random() < FROM_PRIOR else suggested
            old, new = scales[j], centre * math.tan(math.pi / 2 * random.random()) ** 2 + 1e-100
            other = (1 - FROM_PRIOR) / FROM_PRIOR * math.sqrt(suggested / tau)
            odds = 1 + other * (tau + old) / (suggested + old)
            odds /= 1 + other * (tau + new) / (suggested + new)
            precision, proposed = 1 / old + 1 / slab, 1 / new + 1 / slab
            before, after = 1 / (precision + evidence), 1 / (proposed + evidence)
            odds *= math.sqrt(proposed * after / (precision * before))
            if random.random() < odds * math.exp(pull**2 * (after - before) / 2):
                scales[j], precision = new, proposed
        variance = 1 / (precision + evidence)
        slope = pull * variance + math.sqrt(variance) * random.standard_normal()
        _add(fit, slope - slopes[j], factor[j])
        slopes[j] = slope


@_compiled
def _stretch(scales, slopes, fit, fixed, factor, linear, diagonal, power, tau0, random):  # type: ignore[no-untyped-def]
    """Stretch tau together with the slopes that the data hardly inform, and their scales.

    Held by all the local scales, or by all the slopes, tau could barely move. Each slope joins in
    with a probability equal to its shrinkage factor, which is then part of the density.
    """
    tau, slab, size = scales[TAU], scales[SLAB], len(slopes)
    joins, part = fixed < 0, fit * 0
    pull, squares, staying = 0.0, 0.0, 0
    for j in range(size):
        if not fixed[j]:
            joins[j] = random.random() * (1 + scales[j] * power * diagonal[j]) < 1
            if joins[j]:
                _add(part, slopes[j], factor[j])
                pull += linear[j] * slopes[j]
                squares += slopes[j] ** 2
            else:
                staying += 1
    pull, evidence = power * (pull - _dot(part, fit)), power * _dot(part, part)

    stretch, current = 1.0, -math.inf
    for attempt in range(4):  # the first only finds the density of the present state
        new = stretch * math.exp(
            min(attempt, 1) * random.standard_normal() * 2 / math.sqrt(2 + staying)
        )
        squared = new**2
        density = (new - 1) * pull - (new - 1) ** 2 * evidence / 2 - squared * squares / slab / 2
        density += (staying + 1) * math.log(new) - math.log(tau0 + squared * tau)
        product = 1.0
        for j in range(size):
            if joins[j]:
                scale = squared * scales[j]
                product *= (1 + scale / slab) / (1 + scale * power * diagonal[j]) ** 2
            elif not fixed[j]:
                product /= (1 + squared * tau / scales[j]) ** 2
            if not 1e-50 < product < 1e50:
                density, product = density + math.log(product) / 2, 1.0
        density += math.log(product) / 2
        if random.random() < math.exp(density - current):
            stretch, current = new, density

    scales[TAU] *= stretch**2
    _add(fit, stretch - 1, part)
    for j in range(size):
        if joins[j]:
            scales[j] *= stretch**2
            slopes[j] *= stretch


@_compiled
def propose(scales, slopes, fits, fixed, factor, linear, diagonal, power, tau0, random):  # type: ignore[no-untyped-def]
    """Move each chain in place, as if the likelihood were exp(linear b - |b factor|^2 / 2)^power.

    `fits` holds each chain's b factor. The moves run backwards half of the time, which makes the
    whole reversible, as the Metropolis correction needs.
    """
    for chain in range(len(scales)):
        state = (scales[chain], slopes[chain], fits[chain], fixed, factor, linear, diagonal)
        backwards = random.random() < 0.5
        for step in range(3 * ROUNDS):
            move = 2 - step % 3 if backwards else step % 3
            if move == 0:
                _stretch(*state, power[chain], tau0[chain], random)
            elif move == 1:
                _sweep(*state, power[chain], backwards, random)
            else:
                _recentre(scales[chain], slopes[chain], fixed, tau0[chain], random)
