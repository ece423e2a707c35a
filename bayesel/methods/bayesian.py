"""What the methods that sample a posterior share."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from bayesel.design import Design
from bayesel.errors import DataError, listed, require_count, require_known
from bayesel.fitting.cohort import Cohort, columns_read, read_cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account, FitTable
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.projection.projector import pooled
from bayesel.projection.reference import Reference
from bayesel.reference.prior_check import PriorCheck, check_prior
from bayesel.reference.priors import Prior
from bayesel.reference.recipe import Recipe
from bayesel.reference.regression import Regression
from bayesel.reference.replicates import CHECK_NOTE, misfit_notes
from bayesel.reference.sampling import Sampler
from bayesel.runtime import root_seed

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
    predictive_check_ : DataFrame
        Statistics of the outcome, beside those of outcomes simulated from the posterior.
    reference_ : Reference
        The posterior, ready to be searched and projected.
    idata_ : InferenceData or DataTree
        The posterior for ArviZ, if there is one outcome.
    """

    sampler: Sampler | None = None
    imputations: int = 1
    random_state: int | None = None

    _attributes = (*Method._attributes, "diagnostics_", "predictive_check_")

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
        tables = {"diagnostics": FitTable("diagnostics", "Sampling", self.diagnostics_, note)}
        if (check := getattr(self, "predictive_check_", None)) is not None:
            title = "Predictive check of the reference model"
            tables["predictive_check"] = FitTable("check", title, check, CHECK_NOTE, list(check))
        return tables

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
        raise NotImplementedError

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
        self._cohort = cohort
        self.regressions_ = self._fitted.regressions
        self._reference = partial(
            Reference,
            cohort,
            refit=recipe.refit,
            seed=recipe.seed,
            regressions=self.regressions_,
            is_shrunk=recipe.prior.learns_scales,
        )
        if not workspace.brief:
            self.predictive_check_ = self.reference_.predictive_check()
            self.notes_ += misfit_notes(self.predictive_check_, list(cohort.families))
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
        return self._regression(outcome, imputation)[1].to_arviz()

    def to_pymc(self, outcome: str | None = None, imputation: int = 0) -> Any:
        """The reference as a PyMC model, to read, change or sample with `pm.sample`.

        Parameters
        ----------
        outcome : str, default=None
            Which outcome, if there are several.
        imputation : int, default=0
            Which completed table.

        Returns
        -------
        pymc.Model
            With the posterior of this fit. `slopes` and the intercepts are in the data's units,
            and the observed variable has the outcome's name.
        """
        from bayesel.reference.readable import readable_model

        name, fit = self._regression(outcome, imputation)
        data = self._recipe().outcome(self._cohort, name, fit.design)
        return readable_model(fit.design, *data, self._prior(), name).model

    def prior_check(
        self, X: object = None, y: object = None, outcome: str | None = None, draws: int = 1000
    ) -> PriorCheck:
        """What the prior implies for a table: R-squared, the slopes' sizes and simulated outcomes.

        Parameters
        ----------
        X : DataFrame or array, default=None
            The table, if the method is not yet fitted. By default the training rows.
        y : Series, DataFrame or array, default=None
            Its outcome, which sets the family, the prior's scale and any learned shapes.
        outcome : str, default=None
            Which outcome, if there are several.
        draws : int, default=1000
            How many draws to take from the prior.

        Returns
        -------
        PriorCheck
            With `r2`, `slopes`, `simulated`, `summary()` and `plot()`.
        """
        require_count(draws, "draws", least=20)
        recipe = self._recipe()
        if X is None and y is None:
            name, fit = self._regression(outcome, 0)
            cohort, design = self._cohort, fit.design
        elif X is None or y is None:
            raise DataError("Give both X and y, or neither for the rows of a fitted model.")
        else:
            keep, only = recipe.options.named_columns, columns_read(recipe.options, X)
            cohort, design = recipe.learn(read_cohort(X, y, self.family, keep=keep, only=only))
            design, names = recipe.own_design(cohort, design), list(cohort.families)
            if outcome is None and len(names) > 1:
                raise DataError(
                    f"There are several outcomes: choose outcome= from {listed(names)}."
                )
            name = names[0] if outcome is None else outcome
            require_known(name, names, "outcome")
        data, seed = recipe.outcome(cohort, name, design), root_seed(self.random_state)
        return check_prior(design, *data, recipe.prior, draws, seed)

    def _regression(self, outcome: str | None, imputation: int) -> tuple[str, Regression]:
        self.model_of(outcome)
        name = next(iter(self.regressions_)) if outcome is None else outcome
        fits = self.regressions_[name]
        if imputation not in range(len(fits)):
            raise DataError(f"imputation must be from 0 to {len(fits) - 1}, not {imputation!r}.")
        return name, fits[imputation]

    @property
    def idata_(self) -> Any:
        self._only_model()
        return self.to_arviz()
