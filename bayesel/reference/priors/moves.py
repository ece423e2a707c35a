"""What the Gibbs sampler asks of a prior, with the moves of one whose scales are fixed.

No move touches the rows. In their place stands the Gaussian exp(-power |residual|^2 / 2), where a
chain's residual is its slopes times `factor`, less `target`.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from bayesel.runtime import Array

_njit = partial(njit, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
compiled = _njit(cache=True)
inner = _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # only kernels call it


class Gaussian(NamedTuple):
    """`diagonal` is the sum of squares of each slope's row of `factor`."""

    factor: Array
    diagonal: Array
    target: Array


class State(NamedTuple):
    """A row for each chain. Moves change it in place."""

    scales: Array
    slopes: Array
    residuals: Array


class Plan(NamedTuple):
    """A sweep of `columns` at each True in `steps`, and a global move at each False.

    A sweep passes over what is not `free`, which is chains x columns. To the others' prior
    precision it adds `tether` times their precision under the Gaussian.
    """

    steps: Array
    columns: Array
    free: Array
    tether: float


class Moves:
    """A chain's `scales` are variances: multiplying all by g^2 multiplies a shrunk slope by g."""

    def __init__(self, data: Mapping[str, Array]) -> None:
        self.fixed = np.asarray(data["fixed_precision"], float)

    def start(self, slopes: Array, random: np.random.Generator) -> Array:
        """Scales that allow these slopes."""
        return np.empty((len(slopes), 0))

    def precision(self, scales: Array) -> Array:
        """Of each slope's prior."""
        return np.tile(self.fixed, (len(scales), 1))

    def global_density(self, scales: Array, growth: Array, dispersion: Array) -> Array:
        """The part of the log scales' log prior that changes with their common `growth`, or with
        the dispersion.
        """
        return np.zeros(len(scales))

    def recorded(self, scales: Array) -> dict[str, Array]:
        """The twin's deterministic variables."""
        return {}

    def refresh(
        self, scales: Array, slopes: Array, dispersion: Array, random: np.random.Generator
    ) -> None:
        """Move the scales given the slopes, which needs no correction."""

    def propose(
        self,
        state: State,
        gaussian: Gaussian,
        plan: Plan,
        dispersion: Array,
        random: np.random.Generator,
    ) -> None:
        """Each chain runs the plan backwards half of the time, which makes the whole reversible,
        as the Metropolis correction needs.
        """
        _propose(state, gaussian, plan, self.fixed, dispersion, random)


@inner
def dot(first, second):  # type: ignore[no-untyped-def]
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@inner
def add(total, multiple, values):  # type: ignore[no-untyped-def]
    for index in range(len(total)):
        total[index] += multiple * values[index]


@inner
def below_exp(value, exponent):  # type: ignore[no-untyped-def]
    """value < exp(exponent), mostly without the exponential."""
    return value < 1 + exponent or value < math.exp(exponent)


@inner
def sweep_order(columns, free, backwards):  # type: ignore[no-untyped-def]
    order, count = np.empty(len(columns), np.int64), 0
    for step in range(len(columns)):
        place = len(columns) - 1 - step if backwards else step
        order[count] = columns[place]
        count += free[place]
    return order[:count]


@inner
def choose_weak(scales, slopes, residual, gaussian, fixed, power, random):  # type: ignore[no-untyped-def]
    """The slopes that the data hardly inform, and their part of the fit.

    Each is chosen with a probability equal to its shrinkage factor, which a move of them must then
    count as part of the density.
    """
    factor, diagonal, target = gaussian
    weak, part = np.zeros(len(slopes), np.bool_), residual.copy()
    add(part, 1.0, target)
    for j in range(len(slopes)):
        weak[j] = not fixed[j] and random.random() * (1 + scales[j] * power * diagonal[j]) < 1
        if not weak[j]:
            add(part, -slopes[j], factor[j])
    return weak, part


@compiled
def _propose(state, gaussian, plan, fixed, dispersion, random):  # type: ignore[no-untyped-def]
    (factor, diagonal, _), (steps, columns, free, tether) = gaussian, plan
    for chain in range(len(dispersion)):
        slopes, residual, power = state.slopes[chain], state.residuals[chain], 1 / dispersion[chain]
        order = sweep_order(columns, free[chain], random.random() < 0.5)
        for is_sweep in steps:
            for j in order[: len(order) if is_sweep else 0]:
                variance = 1 / (fixed[j] + (1 + tether) * power * diagonal[j])
                pull = power * (diagonal[j] * slopes[j] - dot(factor[j], residual))
                slope = pull * variance + math.sqrt(variance) * random.standard_normal()
                add(residual, slope - slopes[j], factor[j])
                slopes[j] = slope
