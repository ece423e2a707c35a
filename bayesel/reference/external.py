"""A posterior from a model that was fitted elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import warn_of
from bayesel.data.frames import as_pandas, as_table
from bayesel.data.labels import name_list
from bayesel.design import Design, DesignOptions, learn_design
from bayesel.design.formula import Formula, parse_candidates
from bayesel.errors import DataError, listed
from bayesel.families import Family, FamilySpec
from bayesel.fitting.cohort import Cohort, read_cohort
from bayesel.reference import belonging
from bayesel.reference.latent import as_latent
from bayesel.reference.outside_draws import Draws, read_eta
from bayesel.reference.outside_families import OutsideFamily
from bayesel.reference.outside_groups import with_inferred_groups
from bayesel.reference.outside_values import trusting_as_the_reference
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array, derive_seed


class OutsideFit(ABC):
    """A fitted model and all the rows that it knows. `weights` multiply their log densities."""

    X: Any
    y: Any
    outside: OutsideFamily
    weights: Array | None = None
    can_refit = True
    can_predict = False

    @abstractmethod
    def draws(self) -> Mapping[str, Any]:
        """Those of "eta" for all the rows, and of the family's other parameters."""

    @abstractmethod
    def refitted(self, rows: Array, seed: int) -> "OutsideFit":
        """Fitted to these rows alone. Its draws still cover them all."""

    def eta_for(self, X: Any) -> Any:
        """Draws of the linear predictor for new rows, if it `can_predict`."""
        raise NotImplementedError

    def completed(self, posterior: Posterior, cohort: Cohort) -> Posterior:
        """With anything else that the model knows of these rows, and checked against that."""
        return with_inferred_groups(posterior)

    def variables(self) -> Mapping[str, Any]:
        """Its own parameters as ArviZ holds them, if they are known."""
        return {}


@dataclass(eq=False)
class GivenDraws(OutsideFit):
    """See `Reference.from_draws`."""

    X: Any
    y: Any
    outside: OutsideFamily
    given: Mapping[str, Any]
    refit: Callable[..., Any] | None
    predict: Callable[..., Any] | None

    def __post_init__(self) -> None:
        for name, function in {"refit": self.refit, "predict": self.predict}.items():
            if function is not None and not callable(function):
                raise DataError(f"{name} must be a function, not a {type(function).__name__}.")

    @property
    def can_refit(self) -> bool:  # type: ignore[override]
        return self.refit is not None

    @property
    def can_predict(self) -> bool:  # type: ignore[override]
        return self.predict is not None

    def draws(self) -> Mapping[str, Any]:
        return self.given

    def refitted(self, rows: Array, seed: int) -> "GivenDraws":
        assert self.refit is not None
        found = self.refit(_rows_of(self.X, rows), _rows_of(self.y, rows), self.X)
        given = found if isinstance(found, Mapping) else {"eta": found}
        if {*given} != {*self.given}:
            raise DataError(f"refit must return a dict of {listed(self.given)}, for all of X.")
        return replace(self, given=given)

    def completed(self, posterior: Posterior, cohort: Cohort) -> Posterior:
        if self.outside.link != "identity":
            belonging.refuse_probabilities(posterior)
        return super().completed(posterior, cohort)

    def eta_for(self, X: Any) -> Any:
        assert self.predict is not None
        return self.predict(X)


def _rows_of(values: Any, rows: Array) -> Any:
    values = as_pandas(values)
    return values.iloc[rows] if hasattr(values, "iloc") else np.asarray(values)[rows]


def outside_family(X: Any, y: Any, family: FamilySpec, link: str | None) -> OutsideFamily:
    """Where the family is not named, y decides it as for any method."""
    if not isinstance(family, str | Family):
        found = list(read_cohort(X, y, family, only=()).families.values())
        if len(found) > 1:
            raise DataError("from_draws takes one outcome.")
        family = found[0]
    return OutsideFamily.of(family, link)


def candidate_options(
    force: Sequence[str], formula: str | Formula | None, trust: Sequence[str] = ()
) -> DesignOptions:
    parsed = formula if isinstance(formula, Formula | None) else parse_candidates(formula, True)
    return DesignOptions(tuple(name_list(force)), parsed, trusted=tuple(name_list(trust)))


class Outside:
    """An outside fit's rows as a cohort, and its posteriors with and without some of them."""

    def __init__(
        self, fit: OutsideFit, options: DesignOptions, groups: object, latent: bool
    ) -> None:
        fit.outside = fit.outside.serving(fit.X, fit.y)
        self.fit, self.options = fit, options
        self.is_latent = latent or not fit.outside.is_exact
        keep = options.named_columns
        cohort = read_cohort(
            fit.X, fit.y, fit.outside.family, groups=groups, keep=keep, grouping=options.grouping
        )
        ((self.name, self.family),) = cohort.families.items()
        if fit.weights is not None:
            weighted = cohort.outcomes[self.name].weighted(fit.weights[cohort.rows])
            cohort = replace(cohort, outcomes={self.name: weighted})
        if not cohort.table.index.is_unique:  # a fold's rows are looked up by it
            cohort = replace(cohort, table=cohort.table.set_axis(cohort.rows))
        self.cohort = cohort

    def posteriors(self) -> dict[str, list[Posterior]]:
        """Of all the rows. It also settles which columns every refit trusts."""
        cohort, draws = self.cohort, self._draws(self.fit, self.cohort)
        self.options, design = trusting_as_the_reference(cohort, self.options, draws.eta)
        warn_of(design.notes)
        posterior = self._posterior(self.fit, draws, cohort, design)
        belonging.warn_if_miscalibrated(posterior)
        return {self.name: [replace(posterior, eta_of=None)]}

    def refit(self, cohort: Cohort, fold: int) -> dict[str, list[Posterior]]:
        fit = self.fit.refitted(cohort.rows, derive_seed(0, "fold", fold))
        design = learn_design(cohort.table, self.options, cohort.schema)
        return {self.name: [self._posterior(fit, self._draws(fit, cohort), cohort, design)]}

    def predicting(
        self, posteriors: Mapping[str, Sequence[Posterior]], X: object, test: Cohort
    ) -> Mapping[str, Sequence[Posterior]]:
        """The posteriors, able to predict these test rows if the fit can. `X` is as given."""
        if not self.fit.can_predict:
            return posteriors
        eta = read_eta(self.fit.eta_for(X), len(as_table(X)), self.family, self._y(test))
        eta = eta[:, test.rows] - test.outcomes[self.name].offset[:, None]
        (posterior,) = posteriors[self.name]
        if len(eta) != len(posterior):
            raise DataError(f"predict gave {len(eta)} draws, but eta has {len(posterior)}.")
        return {self.name: [replace(posterior, eta_of=lambda table: eta)]}

    def _y(self, cohort: Cohort) -> pd.Series:
        return pd.Series(cohort.outcomes[self.name].y, cohort.rows)

    def _draws(self, fit: OutsideFit, fitted_to: Cohort) -> Draws:
        """For all the cohort's rows, and without the offset."""
        whole = self.cohort
        draws = Draws.read(fit.draws(), len(fit.X), fit.outside, self.family, self._y(fitted_to))
        offset = whole.outcomes[self.name].offset[:, None]
        return replace(draws, eta=draws.eta[:, whole.rows] - offset)

    def _posterior(
        self, fit: OutsideFit, draws: Draws, cohort: Cohort, design: Design
    ) -> Posterior:
        eta_of = _looked_up(draws.eta, self.cohort.table.index)
        likelihood = self.family.pointwise(cohort.outcomes[self.name])
        posterior = Posterior(design, likelihood, eta_of(cohort.table), draws.base, eta_of)
        if self.is_latent:
            posterior = as_latent(posterior)
        posterior = fit.completed(posterior, cohort)
        belonging.require_fit(posterior)
        return posterior


def _looked_up(eta: Array, labels: pd.Index) -> Callable[[pd.DataFrame], Array]:
    return lambda table: eta.take(labels.get_indexer(table.index), axis=1)
