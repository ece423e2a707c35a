"""The R2D2 prior, with normal kernels: a prior on R-squared, shared out among the slopes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesel.design import Design
from bayesel.errors import DataError, require_share
from bayesel.families.base import Data, Tensor
from bayesel.reference.priors.base import Prior, Values, require_positive
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.reference.priors.moves import Moves

LEAST_CONCENTRATION = 0.05  # below which a share can be too small for a float


@dataclass(frozen=True)
class R2D2(Prior):
    """A beta prior on R-squared, whose explained variance is shared out among the slopes.

    It suits many small effects, and expects the same fit however many candidates there are.
    R-squared is that of the terms that are not forced, on the scale of the linear predictor.
    Given their variances the slopes are normal, as in brms, where the paper's are Laplace.

    Parameters
    ----------
    mean_r2 : float, default=1/3
        The prior mean of R-squared.
    precision_r2 : float, default=3.0
        How sure that is: the sum of the beta distribution's two shapes.
    concentration : float, default=0.5
        That of the shares' Dirichlet distribution, at least 0.05. The lower it is, the fewer
        slopes hold most of the variance.

    References
    ----------
    Zhang YD, Naughton BP, Bondell HD, Reich BJ (2022). Bayesian regression using a prior on the
    model fit: the R2-D2 shrinkage prior. Journal of the American Statistical Association 117,
    862-874.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.Projection(prior=bs.priors.R2D2(mean_r2=0.2)).prior.describe()
    'a normal R2D2 prior (R-squared of mean 0.2 and precision 3, concentration 0.5)'
    """

    mean_r2: float = 1 / 3
    precision_r2: float = 3.0
    concentration: float = 0.5

    def __post_init__(self) -> None:
        require_share(self.mean_r2, "mean_r2")
        require_positive(self.precision_r2, "precision_r2")
        require_positive(self.concentration, "concentration")
        if self.concentration < LEAST_CONCENTRATION:
            raise DataError(
                f"concentration must be at least {LEAST_CONCENTRATION}, not {self.concentration!r}."
                " For a sparser prior, use the horseshoe."
            )

    def describe(self) -> str:
        return (
            f"a normal R2D2 prior (R-squared of mean {self.mean_r2:.3g} and precision "
            f"{self.precision_r2:g}, concentration {self.concentration:g})"
        )

    def constants(self, design: Design, information: float, noise: float) -> dict[str, Array]:
        return {
            "r2_shapes": self.precision_r2 * np.array([self.mean_r2, 1 - self.mean_r2]),
            "concentration": np.array([self.concentration], float),
            "noise": np.array([noise]),
        }

    def typical_variances(self, data: Values, dispersion: float) -> tuple[Array, Array]:
        """A gamma share of an uncertain total, which together are roughly beta prime."""
        odds, (explained, left) = np.exp(np.linspace(-12, 12, 60)), data["r2_shapes"]
        total = data["noise"] * dispersion * explained / left
        typical = total / max(data["shrunk"].sum(), 1)
        shape = min(self.concentration, explained)
        return typical * odds, (odds / (1 + odds)) ** shape / (1 + odds)

    @staticmethod
    def twin(data: Data, sigma: Tensor, dims: str) -> Tensor:
        from bayesel.families.twins import pm, pt

        shrunk, shapes = data["shrunk"], data["r2_shapes"]
        r2 = pm.Beta("r2", shapes[0], shapes[1], shape=1)
        explained = data["noise"][0] * sigma**2 * r2 / (1 - r2)
        pm.Deterministic("tau", pt.sqrt(explained))
        # Gamma variables over their sum are Dirichlet.
        shares = pm.Gamma("shares", data["concentration"][0], 1, dims=dims)
        return data["fixed_precision"] + shrunk * pt.sum(shrunk * shares) / (explained * shares)

    def moves(self, data: Values) -> "Moves":
        from bayesel.reference.priors.r2d2_moves import R2D2Moves

        return R2D2Moves(data)
