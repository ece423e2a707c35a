"""A list of terms that was chosen before validation began."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bayesel.data.labels import name_list
from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import require_known
from bayesel.fitting.cohort import Cohort
from bayesel.methods.full import FixedTerms


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Preselected(FixedTerms):
    """Maximum likelihood on terms that were chosen beforehand.

    Validation repeats the fit but not the choice, so `compare` marks its figures as optimistic.

    Parameters
    ----------
    terms : list of str, default=()
        The terms to fit, such as another method's `selected_`.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Preselected(terms=["bmi", "bp"]).fit(X, y).selected_
    ['bmi', 'bp']
    """

    terms: Sequence[str] = ()

    chosen_beforehand = True

    def _procedure(self) -> str:
        return "fitted terms that had been chosen beforehand, outside validation"

    def check(self, cohort: Cohort, design: Design) -> None:
        for term in name_list(self.terms):
            require_known(term, design.encoder.names, "terms")

    def _terms(self, design: Design) -> Collection[str]:
        return name_list(self.terms)
