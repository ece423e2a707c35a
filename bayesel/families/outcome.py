"""An outcome as numbers, with what says how far its rows count as independent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from bayesel.data.brief import brief_repr
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Outcome:
    """One outcome as numbers, a value per row.

    `y` is a share of `trials` for the binomial, a category's position for categories, and for
    survival 0 (censored), 1 (the event) or 2 (a competing event) at `time`. Rows with the same
    code in `censoring` share a censoring curve. `weights` count identical patients or, if
    `sampled`, are sampling weights. `clusters` numbers the patients, if some have several rows.

    With delayed `entry`, a row is at risk only after that time. Rows with the same number in
    `stratum` share a baseline hazard.

    Where the likelihood misjudges the precision of the data, `residuals` and `curvatures` hold
    the first and minus the second derivative of each row's log density, from a pilot fit.
    """

    y: Array
    offset: Array
    weights: Array
    trials: Array
    time: Array
    censoring: Array
    sampled: bool = False
    clusters: Array | None = None
    residuals: Array | None = None
    curvatures: Array | None = None
    entry: Array | None = None
    stratum: Array | None = None

    __repr__ = brief_repr

    @classmethod
    def of(cls, y: Array, **given: Array) -> "Outcome":
        zeros, ones = np.zeros(len(y)), np.ones(len(y))
        defaults = {"offset": zeros, "weights": ones, "trials": ones, "time": zeros}
        defaults["censoring"] = np.zeros(len(y), int)
        return cls(np.asarray(y, float), **defaults | given, sampled=False)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> "Outcome":
        parts = vars(self).items()
        return Outcome(**{n: v[rows] if isinstance(v, np.ndarray) else v for n, v in parts})  # type: ignore[arg-type]

    def weighted(self, weights: Array | float) -> "Outcome":
        return replace(self, weights=self.weights * weights)

    def as_sample(self) -> "Outcome":
        """With sampling weights, whose scale is arbitrary, summing to Kish's effective size."""
        weights = self.weights * self.weights.sum() / (self.weights @ self.weights)
        return replace(self, weights=weights, sampled=True)

    @property
    def is_windowed(self) -> bool:
        """Whether a row may be missing from a risk set before its own time."""
        return self.entry is not None or self.stratum is not None

    @property
    def needs_sandwich(self) -> bool:
        return self.sampled or self.clusters is not None

    @property
    def independent_units(self) -> float:
        """How many patients there are."""
        if self.clusters is not None:
            return int(np.count_nonzero(np.bincount(self.clusters)))
        return len(self) if self.sampled else float(self.weights.sum())

    def by_unit(self, values: Array) -> Array:
        """Rows x columns, weighted and summed so that squares add up to the variance of a total."""
        if self.clusters is not None:
            return csr_array((self.weights, (self.clusters, np.arange(len(self))))) @ values
        # A sampling weight scales one row's value. A count repeats it.
        return values * (self.weights if self.sampled else np.sqrt(self.weights))[:, None]

    def meat(self, influence: Array) -> Array:
        """The middle of a sandwich, from rows x parameters of unweighted score residuals."""
        totals = self.by_unit(influence)
        if self.clusters is None:
            return totals.T @ totals
        count = self.independent_units
        return totals.T @ totals * count / max(count - 1, 1)
