"""The reference model itself, as a method."""

from dataclasses import dataclass

from bayesel.design import Design
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.bayesian import Bayesian
from bayesel.methods.workspace import Workspace


@dataclass(kw_only=True, eq=False, repr=False)
class Horseshoe(Bayesian):
    """A regression on all terms under the regularised horseshoe prior.

    Parameters
    ----------
    expected_terms : How many terms are expected to matter, which sets the prior's global scale.
        By default 5 columns, or half of them if there are fewer than 10.
    """

    expected_terms: float | None = None

    selects = False
    precedence = 2

    def _procedure(self) -> str:
        return "kept every term under a regularised horseshoe prior, sampled by NUTS"

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        self._sample(cohort, design, workspace)
        return self._pooled_models()
