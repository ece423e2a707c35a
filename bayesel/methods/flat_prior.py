"""A Bayesian regression without shrinkage."""

from dataclasses import dataclass, replace

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.bayesian import Bayesian
from bayesel.methods.full import refit
from bayesel.methods.workspace import Workspace
from bayesel.reference.priors import Normal, Prior

SD = 10.0  # flat over any plausible effect, yet proper under separation


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class FlatPrior(Bayesian):
    """Bayesian regression on all terms, without shrinkage.

    Where maximum likelihood has no estimate, nor has this.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.FlatPrior(formula="age + bmi + bp + s5", random_state=1).fit(X, y)
    >>> model.summary()["lower"].gt(0).tolist()
    [False, True, True, True]
    """

    selects = False
    precedence = 2

    def _procedure(self) -> str:
        return "kept every term under a flat prior, sampled by MCMC"

    def _prior(self) -> Prior:
        return Normal(SD)

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        likeliest = refit(cohort, design, design.candidates)
        self._sample(cohort, design, workspace)
        return {
            name: replace(model, unestimable=likeliest[name].unestimable)
            for name, model in self._pooled_models().items()
        }
