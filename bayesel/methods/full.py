"""Maximum likelihood on every term."""

from collections.abc import Collection
from dataclasses import dataclass

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood
from bayesel.fitting.model import LinearModel
from bayesel.fitting.multiple_imputation import fit_imputed, pooled
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import FitTable
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace

CHAINED = (
    "missing predictor values in the training rows were imputed {count} times by chained equations "
    "(local residual draws after predictive mean matching for numbers, logistic regression for "
    "categories) from the other predictors and the outcome (for a time to event, its indicator and "
    "the Nelson-Aalen cumulative hazard){compatible}. The fits were pooled by Rubin's rules, with "
    "Barnard and Rubin's degrees of freedom. In rows that were predicted or held out, {otherwise}"
)
COMPATIBLE = ", followed by rounds of substantive-model-compatible imputation (Bartlett and others)"


def refit(cohort: Cohort, design: Design, terms: Collection[str]) -> dict[str, LinearModel]:
    """Each outcome's unpenalised model of these terms and the forced ones."""
    kept = design.subset(design.completed(terms))
    return {
        name: fit_maximum_likelihood(kept, family, cohort.outcomes[name])
        for name, family in cohort.families.items()
    }


@dataclass(kw_only=True, eq=False, repr=False)
class FixedTerms(Method):
    """Maximum likelihood on terms that the data do not choose, so that Rubin's rules apply.

    Parameters
    ----------
    imputations : int, default=1
        With more, the gaps of the training rows are imputed so many times by chained equations
        that include the outcome, and the fits are pooled by Rubin's rules. That implies
        `impute="chained"` for new rows, whose outcome is never used.

    Attributes
    ----------
    imputation_ : DataFrame or None
        After multiple imputation, each slope's fraction of missing information and its degrees
        of freedom.
    """

    imputations: int = 1
    random_state: int | None = None

    _attributes = (*Method._attributes, "imputation_")

    def _terms(self, design: Design) -> Collection[str]:
        return design.candidates

    def _impute(self) -> str:
        require_count(self.imputations, "imputations")
        if self.imputations == 1:
            return super()._impute()
        if self.impute == "indicator":
            raise DataError("impute='indicator' fills each gap once, so it takes no imputations.")
        return self.impute or "chained"

    def _imputation(self, how: str) -> str:
        if self.imputations == 1:
            return how
        compatible = COMPATIBLE if getattr(self, "_is_compatible", False) else ""
        return CHAINED.format(count=self.imputations, compatible=compatible, otherwise=how)

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        self.imputation_, self._is_compatible = None, False
        if self.imputations == 1:
            return refit(cohort, design, self._terms(design))
        kept = design.subset(design.completed(self._terms(design)))
        if kept.filled is None or not kept.filled.any():
            self.notes_.append("No term lacks a value, so there was nothing to impute.")
            return refit(cohort, design, self._terms(design))
        seed = self._seed(workspace, "gaps")
        fits, self._is_compatible = fit_imputed(cohort, design, kept, self.imputations, seed)
        models, costs = {}, {}
        for name, family in cohort.families.items():
            models[name], costs[name] = pooled(
                fits[name], family.sample_size(cohort.outcomes[name])
            )
        self.imputation_ = by_outcome(costs)
        return models

    def _tables(self) -> dict[str, FitTable]:
        if (costs := getattr(self, "imputation_", None)) is None:
            return {}
        note = (
            "The fraction of each slope's information that the gaps took. For results that hardly "
            "depend on the seed, use at least 100 times the largest as the number of imputations."
        )
        return {"imputation": FitTable("imputation", "Multiple imputation", costs, note, [*costs])}


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Full(FixedTerms):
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
