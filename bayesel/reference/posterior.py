"""A reference model's draws for one outcome, whatever produced them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.families import Pointwise
from bayesel.fitting.design_effects import design_effects
from bayesel.runtime import Array

QUADRATURE_NODES = 7


@dataclass(frozen=True, eq=False)
class GroupPart:
    """The known groups' share of `eta`, and as draws x rows its standard deviation in a new one."""

    eta: Array
    spread: Array


@dataclass(frozen=True, eq=False)
class Posterior:
    """`design` holds the terms to project onto, which the reference need not have used.

    `eta` is draws x rows x width, without the base or the offset. `eta_of` gives it for new
    rows, where the reference can predict them. `nuisance` is a further part of the linear
    predictor that the training rows were fitted with, and that predicts nothing. The weights in
    `likelihood` have been multiplied by `power`.

    `groups` is the part of `eta` that a submodel cannot know, since it predicts for new groups.
    """

    design: Design
    likelihood: Pointwise
    eta: Array
    base: Array
    eta_of: Callable[[pd.DataFrame], Array] | None = None
    nuisance: Array | None = None
    groups: GroupPart | None = None
    power: float = 1.0

    def __len__(self) -> int:
        return len(self.eta)

    @property
    def is_richer(self) -> bool:
        """Whether the reference knows more than all the design's terms could express."""
        some = np.hstack(list(self.eta[:: -(-len(self) // 3)]))
        some = some - some.mean(axis=0)
        missed = some - self.design.matrix @ np.linalg.lstsq(self.design.matrix, some)[0]
        return bool(np.linalg.norm(missed) > 1e-6 * np.linalg.norm(some) + 1e-9)

    @cached_property
    def statistics(self) -> Array:
        """Draws x statistics: all that any projection needs."""
        return self.statistics_on(self.design.matrix)

    def statistics_on(self, matrix: Array) -> Array:
        """The statistics of the predictions for a new group, whose effects are integrated out."""
        likelihood = self.likelihood.on(matrix)
        if self.groups is None:
            return likelihood.statistics(self.eta, self.base)
        nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODES)
        common, spread = self.common, self.groups.spread[..., None]
        parts = [likelihood.statistics(common + node * spread, self.base) for node in nodes]
        # The statistics of counts end where the counts' probabilities do.
        width = max(part.shape[1] for part in parts)
        padded = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
        return np.average(padded, axis=0, weights=weights)

    @property
    def common(self) -> Array:
        """`eta` without the groups' effects."""
        return self.eta if self.groups is None else self.eta - self.groups.eta

    @cached_property
    def design_effects(self) -> Array | None:
        """What is left of each column's design effect after tempering, if there are any."""
        outcome, width = self.likelihood.outcome, self.likelihood.family.width
        if outcome.residuals is None:
            return None
        effects = design_effects(self.design.matrix, outcome.weighted(1 / self.power), width)
        return self.power * effects.reshape(-1, width).mean(axis=1)

    def at_typical_group(self) -> "Posterior":
        return replace(self, eta=self.common, groups=None)
