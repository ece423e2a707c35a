"""What the methods that sample a posterior share."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from bayesel.design import Design
from bayesel.errors import DataError, require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account, FitTable
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.projection.projector import pooled
from bayesel.projection.reference import Reference
from bayesel.reference.priors import Horseshoe, Prior
from bayesel.reference.recipe import Recipe
from bayesel.reference.sampling import Sampler

OVER_IMPUTATIONS = {
    "divergences": "sum",
    "transitions": "sum",
    "r_hat": "max",
    "ess": "min",
    "attempts": "max",
    "engine": lambda engines: " and ".join(sorted(set(engines))),
}
ENGINES = {
    "nuts": "NUTS in PyMC",
    "gibbs": "a Gibbs sampler with a Metropolis correction",
    "gibbs and nuts": "NUTS for some fits, and a Gibbs sampler for the others",
}


@dataclass(kw_only=True, eq=False, repr=False)
class Bayesian(Method):
    """What the methods that sample a posterior share.

    Parameters
    ----------
    sampler : Sampler, default=None
        Settings of the sampler, such as `Sampler(draws=1000)`.
    imputations : int, default=1
        How many completed tables to fit, pooling their draws. More than one implies
        `impute="chained"`.

    Attributes
    ----------
    diagnostics_ : DataFrame
        For each outcome: the engine that ran, divergences, the largest R-hat and the smallest
        effective sample size.
    reference_ : Reference
        The posterior, ready to be searched and projected.
    idata_ : InferenceData or DataTree
        The posterior for ArviZ, if there is one outcome.
    """

    sampler: Sampler | None = None
    imputations: int = 1
    random_state: int | None = None

    _attributes = (*Method._attributes, "diagnostics_")

    def _imputation(self, how: str) -> str:
        if self.imputations == 1:
            return how
        return (
            f"{how}. That model was estimated {self.imputations} times, and the posterior draws of "
            f"the {self.imputations} fits were pooled. No residual noise was added, so this is not "
            "conventional multiple imputation"
        )

    def _tables(self) -> dict[str, FitTable]:
        note = "R-hat is the largest over the parameters, and ESS the smallest effective size."
        return {"diagnostics": FitTable("diagnostics", "Sampling", self.diagnostics_, note)}

    def _findings(self) -> Account:
        found = super()._findings()
        if "engine" not in self.diagnostics_:  # version 1 knew only NUTS, and did not record it
            return replace(found, remarks=["All sampling was by NUTS.", *found.remarks])
        ran = {name for row in self.diagnostics_["engine"] for name in row.split(" and ")}
        sentence = f"The reported posterior was sampled by {ENGINES[' and '.join(sorted(ran))]}."
        if (self.sampler or Sampler()).engine == "auto":
            sentence += (
                " Any refit in validation used a Gibbs sampler of the same posterior, or NUTS "
                "where that did not apply or failed its diagnostics."
            )
        return replace(found, remarks=[sentence, *found.remarks])

    def _impute(self) -> str:
        require_count(self.imputations, "imputations")
        if self.imputations > 1 and self.impute == "indicator":
            raise DataError(
                f"imputations={self.imputations} needs impute='chained' or 'regression'."
            )
        return self.impute or ("chained" if self.imputations > 1 else "regression")

    def _prior(self) -> Prior:
        return Horseshoe(expected_terms=getattr(self, "expected_terms", None))

    def _recipe(self, seed: int = 0) -> Recipe:
        sampler = self.sampler or Sampler()
        return Recipe(self.design_options(), self._prior(), sampler, self.imputations, seed)

    def check(self, cohort: Cohort, design: Design) -> None:
        if not isinstance(self.sampler, Sampler | None):
            raise DataError(f"sampler must be a bayesel.Sampler, not {self.sampler!r}.")
        self._prior().check(self._recipe().own_design(cohort, design))

    def _sample(self, cohort: Cohort, design: Design, workspace: Workspace) -> None:
        recipe = self._recipe(self._seed(workspace, "reference"))
        recipe = replace(recipe, reported=not workspace.brief)
        self._fitted = workspace.once(recipe, lambda: recipe.fit(cohort, design))
        self._reference = partial(Reference, cohort, refit=recipe.refit, seed=recipe.seed)
        self.regressions_ = self._fitted.regressions
        if len(self._fitted.designs) < self.imputations:
            self.notes_.append("No value is missing, so one fit serves for all the imputations.")
        found = [
            {"outcome": name, **asdict(fit.chains.diagnostics)}
            for name, fits in self.regressions_.items()
            for fit in fits
        ]
        self.diagnostics_ = pd.DataFrame(found).groupby("outcome", sort=False).agg(OVER_IMPUTATIONS)

    def _pooled_models(self) -> dict[str, LinearModel]:
        return {name: pooled([f.model for f in fits]) for name, fits in self.regressions_.items()}

    @property
    def reference_(self) -> Reference:
        # Built on demand: its draws x rows are far larger than the rest of the model.
        return self._reference(self._fitted.posteriors())

    def to_arviz(self, outcome: str | None = None, imputation: int = 0) -> Any:
        """The reference's posterior for ArviZ.

        Parameters
        ----------
        outcome : str, default=None
            Which outcome, if there are several.
        imputation : int, default=0
            Which completed table. Each has chains of its own, which R-hat must not compare with
            another's.

        Returns
        -------
        InferenceData or DataTree
            The draws, with sampler statistics and the log-likelihood.
        """
        self.model_of(outcome)
        fits = self.regressions_[next(iter(self.regressions_)) if outcome is None else outcome]
        if imputation not in range(len(fits)):
            raise DataError(f"imputation must be from 0 to {len(fits) - 1}, not {imputation!r}.")
        return fits[imputation].to_arviz()

    @property
    def idata_(self) -> Any:
        self._only_model()
        return self.to_arviz()
