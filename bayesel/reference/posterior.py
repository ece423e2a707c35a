"""A reference model's draws for one outcome, whatever produced them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesel.design import Design
from bayesel.families import Pointwise
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Posterior:
    """`design` holds the terms to project onto, which the reference need not have used.

    `eta` is draws x rows x width, without the base or the offset. `eta_of` gives it for new
    rows, where the reference can predict them.
    """

    design: Design
    likelihood: Pointwise
    eta: Array
    base: Array
    eta_of: Callable[[pd.DataFrame], Array] | None = None

    def __len__(self) -> int:
        return len(self.eta)

    @cached_property
    def statistics(self) -> Array:
        """Draws x statistics: all that any projection needs."""
        return self.likelihood.on(self.design.matrix).statistics(self.eta, self.base)
