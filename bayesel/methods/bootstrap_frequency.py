"""Terms ranked by how often bootstrap resamples select them (Beyene et al. 2009)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.docstrings import shared_parameters
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import bootstrap_counts
from bayesel.methods.resampling import Resampling
from bayesel.runtime import Array


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class BootstrapFrequency(Resampling):
    """Terms ranked by how often stepwise selection keeps them in bootstrap resamples.

    The smaller mean p-value breaks a tie. The first few terms are refitted by maximum likelihood.
    Several outcomes are treated one by one.

    Attributes
    ----------
    importance_ : DataFrame
        Each term's `frequency`, and its `mean_p_value` where it was selected.

    References
    ----------
    Beyene J, et al. (2009). Determining relative importance of variables in developing and
    validating predictive models. BMC Medical Research Methodology 9, 64.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.BootstrapFrequency(n_resamples=50, size=2, random_state=1).fit(X, y)
    >>> sorted(model.selected_)
    ['bmi', 's5']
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
