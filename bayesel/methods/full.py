"""Maximum likelihood on every term."""

from collections.abc import Collection
from dataclasses import dataclass

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood
from bayesel.fitting.model import LinearModel
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace


def refit(cohort: Cohort, design: Design, terms: Collection[str]) -> dict[str, LinearModel]:
    """Each outcome's unpenalised model of these terms and the forced ones."""
    kept = design.subset(design.completed(terms))
    return {
        name: fit_maximum_likelihood(kept, family, cohort.outcomes[name])
        for name, family in cohort.families.items()
    }


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Full(Method):
    """The ordinary regression on all terms, by maximum likelihood.

    There is no selection or shrinkage. A coefficient that is aliased or separated is named, and has
    no estimate.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.Full(formula="bmi + bp").fit(X, y)
    >>> model.summary()["estimate"].round().tolist()
    [790.0, 402.0]
    """

    selects = False
    precedence = 2

    def _procedure(self) -> str:
        return "fitted every term by maximum likelihood"

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        return refit(cohort, design, design.candidates)
