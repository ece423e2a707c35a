"""A Gaussian that stands in for a likelihood, so that most moves need not touch the rows."""

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayesel.families import Pointwise
from bayesel.reference.priors.moves import Gaussian
from bayesel.runtime import Array


class RowSpace:
    """The likelihood on no more columns than it has rows, so that nothing is columns x columns.

    Its theta is the model's base and slopes times `axes`.
    """

    def __init__(self, likelihood: Pointwise) -> None:
        rows, columns = likelihood.matrix.shape
        self.likelihood, axes = likelihood, np.eye(min(rows, columns))
        self.is_wide = columns > rows
        if self.is_wide:
            axes, upper = np.linalg.qr(likelihood.matrix.T)
            self.likelihood = likelihood.on(np.ascontiguousarray(upper.T))
        self.slope_axes = np.kron(axes, np.eye(likelihood.family.width))
        self.axes = block_diag(np.eye(likelihood.n_base), self.slope_axes)


class Surrogate:
    """exp(-|theta factor - target|^2 / 2), with this curvature, and this gradient at `centre`.

    `factor` is lower triangular, so a residual's entries after the base's depend on the slopes
    alone. When they change by d, and theta by d `steps`, the others stay as they are: the base
    follows the slopes. `slopes` is what is then left of the Gaussian, for the model's own slopes.
    """

    def __init__(self, rows: RowSpace, curvature: Array, centre: Array, gradient: Array) -> None:
        if not (np.isfinite(curvature).all() and np.isfinite(gradient).all()):
            raise np.linalg.LinAlgError("The likelihood overflowed.")
        n_base = rows.likelihood.n_base
        # Aliased columns leave it singular.
        self.factor = np.linalg.cholesky(curvature + np.diag(1e-8 * curvature.diagonal() + 1e-10))
        inverse = solve_triangular(self.factor, np.eye(len(curvature)), lower=True)
        self.target = centre @ self.factor + inverse @ gradient
        self.steps = np.ascontiguousarray(inverse[n_base:])
        self.whole = rows.axes @ self.factor
        self.diagonal = np.vecdot(self.whole, self.whole)
        own = np.ascontiguousarray(self.whole[n_base:, n_base:])
        self.slopes = Gaussian(own, np.vecdot(own, own), self.target[n_base:])

    def residuals(self, theta: Array) -> Array:
        return theta @ self.factor - self.target
