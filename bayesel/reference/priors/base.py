"""What every prior on the slopes provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bayesel.design import Design
from bayesel.families.base import Data, Tensor
from bayesel.runtime import Array


class Prior(ABC):
    """Given its scales, each slope is normal about 0. The defaults suit fixed scales."""

    suits_gibbs: ClassVar[bool] = False
    """Whether any scales that it learns are the horseshoe's, which the Gibbs sampler can move."""

    @abstractmethod
    def fixed_sd(self, forced: Array) -> Array:
        """Each column's prior standard deviation, or 0 where the prior learns it."""

    def check(self, design: Design) -> None:  # noqa: B027
        """Refuse settings that do not suit these terms."""

    def global_scale(self, design: Design, information: float) -> float:
        """The scale that the learned ones share, short of the family's noise scale.

        `information` is that of one standardised column.
        """
        return 1.0

    def mean_square(self, precision: Array, pull: Array, global_scale: float) -> Array:
        """Each slope's posterior mean square, for a likelihood exp(pull b - precision b^2 / 2).

        Only those of the slopes with a learned scale are used.
        """
        return np.zeros(len(pull))

    @staticmethod
    def twin(data: Data, has_noise_scale: bool) -> Tensor:
        """In the current PyMC model: each slope's prior precision."""
        return data["fixed_precision"]
