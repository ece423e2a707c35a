"""A reference model's draws for one outcome, whatever produced them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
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
        return self.likelihood.on(self.design.matrix).statistics(self.eta, self.base)
