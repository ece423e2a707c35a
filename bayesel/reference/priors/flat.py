"""A normal prior so wide that it shrinks nothing."""

import numpy as np

from bayesel.reference.priors.base import Prior
from bayesel.runtime import Array

SD = 10.0  # flat over any plausible effect, yet proper under separation


class Flat(Prior):
    suits_gibbs = True

    def fixed_sd(self, forced: Array) -> Array:
        return np.full(len(forced), SD)
