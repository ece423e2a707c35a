"""What the methods that sample a posterior share."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import pandas as pd

from bayesel.design import Design, DesignOptions, learn_design
from bayesel.errors import DataError, require_known
from bayesel.fitting.cohort import Cohort
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.projection.reference import Reference
from bayesel.projection.validators import Posteriors
from bayesel.reference.priors import Prior
from bayesel.reference.regression import Regression, fit_regression
from bayesel.reference.sampling import Sampler
from bayesel.runtime import derive_seed


def fit_regressions(
    cohort: Cohort, design: Design, prior: Prior, sampler: Sampler, seed: int
) -> dict[str, Regression]:
    return {
        name: fit_regression(
            design, family, cohort.outcomes[name], prior, sampler, derive_seed(seed, index)
        )
        for index, (name, family) in enumerate(cohort.families.items())
    }


def _posteriors(regressions: dict[str, Regression]) -> Posteriors:
    return {name: [regression.posterior()] for name, regression in regressions.items()}


def _refit(
    options: DesignOptions, prior: Prior, sampler: Sampler, seed: int, cohort: Cohort, fold: int
) -> Posteriors:
    design = learn_design(cohort.table, options, cohort.schema)
    return _posteriors(
        fit_regressions(cohort, design, prior, sampler, derive_seed(seed, "fold", fold))
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Bayesian(Method):
    """`diagnostics_` has a row per outcome, and `reference_` can be searched and projected.

    Parameters
    ----------
    sampler : NUTS settings, such as `Sampler(draws=1000)`.
    """

    sampler: Sampler | None = None
    random_state: int | None = None

    def _prior(self) -> Prior:
        return Prior(expected_terms=getattr(self, "expected_terms", None))

    def check(self, cohort: Cohort, design: Design) -> None:
        if not isinstance(self.sampler, Sampler | None):
            raise DataError(f"sampler must be a bayesel.Sampler, not {self.sampler!r}.")
        self._prior().expected_columns(design)

    def _sample(self, cohort: Cohort, design: Design, workspace: Workspace) -> None:
        seed = self._seed(workspace, "reference")
        settings = (self._prior(), self.sampler or Sampler(), seed)
        options = self.design_options()
        self.regressions_ = workspace.once(
            (options, *settings), lambda: fit_regressions(cohort, design, *settings)
        )
        self._reference = partial(
            Reference, cohort, refit=partial(_refit, options, *settings), seed=seed
        )
        found = {name: asdict(fit.chains.diagnostics) for name, fit in self.regressions_.items()}
        self.diagnostics_ = pd.DataFrame.from_dict(found, orient="index").rename_axis("outcome")

    @property
    def reference_(self) -> Reference:
        # Built on demand: its draws x rows are far larger than the rest of the model.
        return self._reference(_posteriors(self.regressions_))

    def to_arviz(self, outcome: str | None = None) -> Any:
        """The reference's posterior for ArviZ, with sampler statistics and log-likelihood."""
        self.model_of(outcome)
        name = next(iter(self.regressions_)) if outcome is None else outcome
        require_known(name, list(self.regressions_), "outcome")
        return self.regressions_[name].to_arviz()

    @property
    def idata_(self) -> Any:
        self._only_model()
        return self.to_arviz()
