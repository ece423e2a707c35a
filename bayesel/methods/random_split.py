"""Terms ranked by how often one half selects them and the other confirms (Beyene et al. 2009)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import assign_folds, require_folds
from bayesel.fitting.resampled import Resampled
from bayesel.fitting.stepwise import NOT_CONVERGED, Selections
from bayesel.methods.resampling import Resampling, in_batches
from bayesel.runtime import Array, derive_seed


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class RandomSplit(Resampling):
    """Terms ranked by how often one half of the rows selects them and the other confirms.

    The score is s x v: s is the share of halves that select a term, and v the share of those in
    whose other half it is significant. `resamples` lists the selecting halves. The first few terms
    are refitted by maximum likelihood. Several outcomes are treated one by one.

    Attributes
    ----------
    importance_ : DataFrame
        Each term's s (`frequency`), v (`validated`) and their product (`sv`).

    References
    ----------
    Beyene J, et al. (2009). Determining relative importance of variables in developing and
    validating predictive models. BMC Medical Research Methodology 9, 64.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.RandomSplit(n_resamples=50, size=2, random_state=1).fit(X, y)
    >>> sorted(model.selected_)
    ['bmi', 's5']
    """

    _score = "sv"
    _samples = "random splits"

    def check(self, cohort: Cohort, design: Design) -> None:
        super().check(cohort, design)
        if self.resamples is not None and self._given_counts(cohort).max() > 1:
            raise DataError("resamples: a half of a random split cannot hold a row twice.")

    def _draw(self, cohort: Cohort, seed: int) -> Array:
        require_folds(cohort, 2)
        seeds = (derive_seed(seed, split) for split in range(self._count))
        return np.array([assign_folds(cohort, 2, own) for own in seeds])

    def _draw_units(self, units: Array, random: np.random.Generator) -> Array:
        return random.multivariate_hypergeometric(units, units.sum() // 2, self._count)

    def _select(
        self, design: Design, family: Family, outcome: Outcome, counts: Array, units: Array
    ) -> Selections:
        """The first half's selections, with their p-values in the second."""
        first, rule = super()._select(design, family, outcome, counts, units), self._rule()

        def confirm(batch: Resampled, members: Array) -> Selections:
            fits = batch.fit(first.held[members])
            p_value = np.exp(rule.significance(batch, fits, fits.held))
            failure = np.where(fits.converged, "", NOT_CONVERGED).astype(object)
            return Selections(fits.held, p_value, fits.separated, failure)

        second = in_batches(design, family, outcome, units - counts, confirm)
        return replace(
            second,
            separated=first.separated | second.separated,
            failure=np.where(first.failure == "", second.failure, first.failure),
        )

    def _importance(self, held: pd.DataFrame, p_value: pd.DataFrame) -> pd.DataFrame:
        s, sv = held.mean(), (p_value <= self.significance).mean()
        table = pd.DataFrame({"frequency": s, "validated": sv / s, "sv": sv})
        order = table.assign(p=p_value.mean()).sort_values(
            ["sv", "frequency", "p"], ascending=[False, False, True]
        )
        return order.drop(columns="p")
