"""A reference model's draws for one outcome, whatever produced them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.design import Design
from bayesel.design.groups import GroupColumn, GroupDraws
from bayesel.families import Pointwise
from bayesel.families.grams import SparseGrams
from bayesel.families.products import spans
from bayesel.fitting.design_effects import design_effects
from bayesel.runtime import Array

QUADRATURE_NODES = 7
LEAST_DRAWS_AT_ONCE = 16  # so that a long matrix is not read again for every draw


@dataclass(frozen=True, eq=False)
class Product:
    """Draws x rows x width of linear predictors, formed only for the draws and rows asked for."""

    matrix: Array
    slopes: Array

    __repr__ = brief_repr

    def __len__(self) -> int:
        return len(self.slopes)

    def __getitem__(self, index: tuple[Array | slice, Array | slice]) -> Array:
        draws, rows = index
        return self._products.linear_predictors(self.slopes[draws], rows)

    @cached_property
    def _products(self) -> SparseGrams:
        return SparseGrams(self.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:, :], dtype)


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """One varying coefficient's share of some rows' linear predictors."""

    column: GroupColumn
    draws: GroupDraws


@dataclass(frozen=True, eq=False)
class WithGroups:
    """As a `Product`: the `common` part, plus the effects of each varying coefficient, by name."""

    common: Array | Product
    parts: Mapping[str, GroupEffects]

    __repr__ = brief_repr

    def __len__(self) -> int:
        return len(self.common)

    def __getitem__(self, index: tuple[Array | slice, Array | slice]) -> Array:
        (draws, rows), eta = index, self.common[index]
        for part in self.parts.values():
            eta = eta + part.column.take(rows).times(part.draws.effects[draws])[..., None]
        return eta

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:, :], dtype)


Eta = Array | Product | WithGroups


@dataclass(frozen=True, eq=False)
class Posterior:
    """`design` holds the terms to project onto, which the reference need not have used.

    `eta` is draws x rows x width, without the base or the offset. `eta_of` gives it for new
    rows, where the reference can predict them. `nuisance` is a further part of the linear
    predictor that the training rows were fitted with, and that predicts nothing. The weights in
    `likelihood` have been multiplied by `power`.

    Effects in `eta` of groups for which the design has no term are averaged over, so that a
    submodel predicts for new groups.
    """

    design: Design
    likelihood: Pointwise
    eta: Eta
    base: Array
    eta_of: Callable[[pd.DataFrame], Eta] | None = None
    nuisance: Eta | None = None
    power: float = 1.0

    __repr__ = brief_repr

    def __len__(self) -> int:
        return len(self.eta)

    @property
    def slopes(self) -> Array | None:
        """Draws x columns x width, if the reference is a regression on the design's own columns."""
        eta = self.eta
        return eta.slopes if isinstance(eta, Product) and eta.matrix is self.design.matrix else None

    @property
    def group_effects(self) -> Mapping[str, GroupEffects]:
        return self.eta.parts if isinstance(self.eta, WithGroups) else {}

    @cached_property
    def averaged_groups(self) -> list[str]:
        """The coefficients that vary by groups of which no submodel knows anything."""
        known = {one.name.rpartition("|")[2] for one in self.design.encoder.varying}
        return [name for name in self.group_effects if name.rpartition("|")[2] not in known]

    @cached_property
    def known(self) -> Eta:
        """`eta` without the effects that are averaged over."""
        if not isinstance(self.eta, WithGroups):
            return self.eta
        parts = {n: one for n, one in self.eta.parts.items() if n not in self.averaged_groups}
        return WithGroups(self.eta.common, parts) if parts else self.eta.common

    @property
    def is_richer(self) -> bool:
        """Whether the reference knows more than all the design's terms could express."""
        eta = self.eta.common if isinstance(self.eta, WithGroups) else self.eta
        if len(self.group_effects) > len(self.design.encoder.varying):
            return True
        if isinstance(eta, Product) and eta.matrix is self.design.matrix:
            return False
        some = np.hstack(list(eta[:: -(-len(self) // 3), :]))
        some = some - some.mean(axis=0)
        missed = some - self.design.matrix @ np.linalg.lstsq(self.design.matrix, some)[0]
        return bool(np.linalg.norm(missed) > 1e-6 * np.linalg.norm(some) + 1e-9)

    def on(self, columns: Array) -> Pointwise:
        """The likelihood of these columns. It copies them, so only the latest is kept."""
        if len(columns) == self.design.matrix.shape[1]:
            return self._on_all
        if (key := columns.tobytes()) not in self._latest:
            self._latest.clear()
            self._latest[key] = self.likelihood.on(self.design.matrix[:, columns])
        return self._latest[key]

    @cached_property
    def _on_all(self) -> Pointwise:
        return self.likelihood.on(self.design.matrix)

    @cached_property
    def _latest(self) -> dict[bytes, Pointwise]:
        return {}

    def batches(self, draws: Array) -> Iterator[Array]:
        """These draws, a few at a time, so that draws x rows is never held whole."""
        for span in spans(len(draws), len(self.design.matrix), LEAST_DRAWS_AT_ONCE):
            yield draws[span]

    def log_density(self, draws: Array) -> Array:
        """Draws x rows, as the training rows were fitted."""
        eta = self.eta[draws, :]
        if self.nuisance is not None:
            eta = eta + self.nuisance[draws, :]
        return self.likelihood.log_density(eta, self.base[draws])

    @cached_property
    def statistics(self) -> Array:
        """Draws x statistics: all that any projection needs."""
        return self._statistics(np.arange(len(self)), self._on_all)

    def averages(self, clusters: Sequence[Array], matrix: Array | None = None) -> Array:
        """Clusters x statistics: each cluster's mean, on the design's columns or on these."""
        likelihood = self._on_all if matrix is None else self.likelihood.on(matrix)
        if all(len(draws) == 1 for draws in clusters):
            return self._statistics(np.concatenate(clusters), likelihood)
        # Other links' statistics are as long as the rows, so those of all draws are not held.
        if matrix is None and likelihood.canonical:
            return np.array([self.statistics[draws].mean(axis=0) for draws in clusters])
        means = []
        for draws in clusters:
            sums = [self._statistics(part, likelihood).sum(axis=0) for part in self.batches(draws)]
            means.append(_padded(sums).sum(axis=0) / len(draws))
        return _padded(means)

    def _statistics(self, draws: Array, likelihood: Pointwise) -> Array:
        found: list[Array] = []
        for part in self.batches(draws):
            nodes, base = self.quadrature(part), self.base[part]
            at_nodes = [weight * likelihood.statistics(eta, base) for weight, eta in nodes]
            found.append(_padded(at_nodes).reshape(len(at_nodes), len(part), -1).sum(axis=0))
        return _padded(found)

    def quadrature(self, draws: Array) -> Iterator[tuple[float, Array]]:
        """Weights and linear predictors that integrate over the `averaged_groups`' effects."""
        known = self.known[draws, :]
        if not self.averaged_groups:
            yield 1.0, known
            return
        parts = [self.group_effects[name] for name in self.averaged_groups]
        variance = sum(np.outer(one.draws.sd[draws], one.column.values) ** 2 for one in parts)
        spread = np.sqrt(variance)[..., None]
        nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODES)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            yield weight, known + node * spread

    @cached_property
    def design_effects(self) -> Array | None:
        """What is left of each column's design effect after tempering, if there are any."""
        outcome, width = self.likelihood.outcome, self.likelihood.family.width
        if outcome.residuals is None:
            return None
        effects = design_effects(self.design.matrix, outcome.weighted(1 / self.power), width)
        return self.power * effects.reshape(-1, width).mean(axis=1)

    def take(self, draws: Array) -> "Posterior":
        """These draws alone."""
        eta_of, nuisance = self.eta_of, self.nuisance
        return replace(
            self,
            eta=_of_draws(self.eta, draws),
            base=self.base[draws],
            eta_of=None if eta_of is None else lambda table: _of_draws(eta_of(table), draws),
            nuisance=None if nuisance is None else _of_draws(nuisance, draws),
        )

    def averaging_over(self, terms: Collection[str]) -> "Posterior":
        """With any group terms among these, or that depend on them, no longer in the design."""
        if not self.design.encoder.varying:
            return self
        kept = [t for t, lower in self.design.parents.items() if {t, *lower}.isdisjoint(terms)]
        return replace(self, design=self.design.with_group_terms(kept))

    def at_typical_group(self) -> "Posterior":
        return replace(self, eta=self.known)


def _of_draws(eta: Eta, draws: Array) -> Eta:
    if not isinstance(eta, WithGroups):
        return _common_of_draws(eta, draws)
    parts = {name: replace(one, draws=one.draws.take(draws)) for name, one in eta.parts.items()}
    return WithGroups(_common_of_draws(eta.common, draws), parts)


def _common_of_draws(eta: Array | Product, draws: Array) -> Array | Product:
    return Product(eta.matrix, eta.slopes[draws]) if isinstance(eta, Product) else eta[draws]


def _padded(parts: Sequence[Array]) -> Array:
    """Stacked. The statistics of counts end where the counts' probabilities do, so widths vary."""
    blocks = [np.atleast_2d(part) for part in parts]
    stacked = np.zeros((sum(map(len, blocks)), max(block.shape[1] for block in blocks)))
    start = 0
    for block in blocks:
        stacked[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return stacked
