"""Latent projection: least squares on the linear predictor, whatever the family.

A submodel keeps the reference's likelihood and its other parameters, and is scored with them
(Catalina, Bürkner and Vehtari 2021).
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from bayesel.errors import DataError
from bayesel.families.base import ALL, Data, Family, Members, Outcome, Pointwise, RowScore, Tensor
from bayesel.runtime import Array

NOT_FITTED = "This family can be projected from a model fitted elsewhere, but not fitted here."


class LatentSquares(Pointwise):
    """Minus half the squared distance from a draw's eta, up to a constant.

    A draw's statistics are the moments of its eta, and then its base. The solver's base is what
    the submodel adds to each linear predictor. `unit` is the squared error in eta that costs as
    much as it would in a normal outcome of variance 1.
    """

    with_ones: Array
    gram: Array
    kept_base: Array

    def __init__(
        self,
        family: Family,
        outcome: Outcome,
        density: Callable[[Array, Array], Array],
        held_out: Callable[[Outcome], Pointwise],
        unit: float = 1.0,
    ) -> None:
        super().__init__(family, outcome)
        self._density, self._held_out, self.unit = density, held_out, unit
        self.n_base = family.width

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.with_ones = np.column_stack([np.ones(len(matrix)), matrix])
        bound.gram = (bound.with_ones.T * self.weights) @ bound.with_ones
        return bound

    def held_out(self, outcome: Outcome) -> Pointwise:
        return self._held_out(outcome)

    def log_density(self, eta: Array, base: Array) -> Array:
        return self._density(eta, base)

    def statistics(self, eta: Array, base: Array) -> Array:
        moments = np.tensordot(eta, self.with_ones * self.weights.T, axes=(1, 0))
        return np.hstack([moments.mT.reshape(len(eta), -1), base])

    def narrowed(self, statistics: Array, parameters: Array) -> Array:
        return statistics[..., [*parameters, *range(-len(self.family.base_names), 0)]]

    def toward(self, statistics: Array) -> Self:
        moments, base = np.hsplit(statistics, [-len(self.family.base_names)])
        expected = super().toward(moments)
        expected.kept_base = base
        return expected

    def _moments(self) -> Array:
        if self.target is None:
            raise DataError(NOT_FITTED)
        return self.target

    def rough_base(self) -> Array:
        return self._moments()[:, : self.n_base] / self.weights.sum()

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        by_column = theta.reshape(len(theta), -1, self.n_base)
        fitted = np.tensordot(by_column, self.gram, axes=(1, 0)).mT.reshape(theta.shape)
        target = self._moments()[members]
        return np.vecdot(target - fitted / 2, theta), target - fitted

    def solver_base(self, base: Array) -> Array:
        return np.zeros((len(base), self.n_base))

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        linear = eta + base
        by_row = linear * -self.weights
        return np.vecdot(by_row, linear) / 2, by_row.sum(axis=1, keepdims=True), by_row

    def information(self, theta: Array, members: Members = ALL) -> Array:
        return np.kron(self.gram, np.eye(self.n_base))[None].repeat(len(theta), axis=0)

    def self_concordance(self, inverse_factor: Array) -> Array:
        return np.zeros(len(inverse_factor))

    def base(self, theta: Array) -> Array:
        return self.kept_base + theta[:, : self.n_base] @ self.family.shift.T

    def noise_variance(self, base: Array) -> float:
        return self.unit

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        raise DataError(NOT_FITTED)
