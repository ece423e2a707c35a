"""What every prior on the slopes provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError
from bayesel.families.base import Data, Tensor
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.reference.priors.moves import Moves

FORCED_SD = 2.5
Values = Mapping[str, Array]


def require_positive(value: object, option: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise DataError(f"{option} must be a number above 0, not {value!r}.")


@dataclass(frozen=True)
class Prior(ABC):
    """Given its scales, each slope is normal about 0. The defaults suit fixed scales.

    The methods' `data` holds the `constants`, and for each slope its `fixed_precision` and whether
    it is `shrunk`, which is where that is 0.
    """

    @abstractmethod
    def describe(self) -> str:
        """What a Methods section calls it, such as "a normal prior (SD 1)"."""

    def fixed_sd(self, forced: Array) -> Array:
        """Each column's prior standard deviation, or 0 where the prior learns it."""
        return FORCED_SD * forced

    @property
    def learns_scales(self) -> bool:
        return not self.fixed_sd(np.zeros(1, bool)).any()

    def check(self, design: Design) -> None:  # noqa: B027
        """Refuse settings that do not suit these terms."""

    def constants(self, design: Design, information: float, noise: float) -> dict[str, Array]:
        """The settings as vectors, so that one compiled model serves them all.

        `information` is that of one standardised column, and `noise` the variance of one row on
        the scale of the linear predictor. Both are short of the family's own noise scale.
        """
        return {}

    def typical_variances(self, data: Values, dispersion: float) -> tuple[Array, Array]:
        """A grid of one shrunk slope's prior variance and its weights, for NUTS's coordinates."""
        return np.ones(1), np.ones(1)

    @staticmethod
    def twin(data: Data, sigma: Tensor, dims: str) -> Tensor:
        """In the current PyMC model: each slope's prior precision, given the noise scale.

        The rules of a likelihood's twin apply. A variable with an entry for each slope has these
        `dims`. A deterministic variable is recorded, and diagnosed.
        """
        return data["fixed_precision"]

    def moves(self, data: Values) -> "Moves":
        """The same prior for the Gibbs sampler."""
        from bayesel.reference.priors.moves import Moves

        return Moves(data)
