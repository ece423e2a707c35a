"""Independent normal priors of one fixed width."""

from dataclasses import dataclass

import numpy as np

from bayesel.reference.priors.base import FORCED_SD, Prior, require_positive
from bayesel.runtime import Array


@dataclass(frozen=True)
class Normal(Prior):
    """Independent normal priors about 0, as in ridge regression with a fixed penalty.

    It shrinks all slopes alike, and does not adapt to the data. With many candidates it expects a
    nearly perfect fit, which `prior_check` will show.

    Parameters
    ----------
    sd : float, default=1.0
        The standard deviation of a standardised column's slope. A forced term's is at least 2.5.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.Projection(prior=bs.priors.Normal(sd=0.5)).prior.describe()
    'a normal prior (SD 0.5)'
    """

    sd: float = 1.0

    def __post_init__(self) -> None:
        require_positive(self.sd, "sd")

    def describe(self) -> str:
        return f"a normal prior (SD {self.sd:g})"

    def fixed_sd(self, forced: Array) -> Array:
        return np.where(forced, max(self.sd, FORCED_SD), float(self.sd))
