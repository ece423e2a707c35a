"""Terms ranked by how often bootstrap resamples select them (Beyene et al. 2009)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.methods.resampling import Resampling
from bayesel.runtime import Array


@dataclass(kw_only=True, eq=False, repr=False)
class BootstrapFrequency(Resampling):
    """`importance_` gives each term's frequency, and its mean p-value where it was selected.

    The smaller mean p-value breaks a tie. See `Resampling` and `Stepping` for the options.
    """

    _score = "frequency"
    _samples = "bootstrap resamples"

    def _draw(self, cohort: Cohort, seed: int) -> Array:
        return bootstrap_counts(cohort, self._count, seed)

    def _draw_units(self, units: Array, random: np.random.Generator) -> Array:
        return random.multinomial(units.sum(), units / units.sum(), self._count)

    def _importance(self, held: pd.DataFrame, p_value: pd.DataFrame) -> pd.DataFrame:
        table = pd.DataFrame({"frequency": held.mean(), "mean_p_value": p_value.mean()})
        return table.sort_values(["frequency", "mean_p_value"], ascending=[False, True])
