"""A reference model, ready to be searched and projected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesel.data.labels import name_list
from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count, require_known
from bayesel.families import FamilySpec
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.projection.curves import ScoredSearch
from bayesel.projection.draws import targets_of
from bayesel.projection.long_tables import for_search
from bayesel.projection.options import SearchOptions, SearchSettings
from bayesel.projection.path import Path
from bayesel.projection.projector import Submodel, pooled
from bayesel.projection.validation import validator_for
from bayesel.projection.validators import (
    Posteriors,
)
from bayesel.reference.external import candidate_options, posterior_from_bambi, posterior_from_draws
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array, one_thread


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference model, ready to be searched and projected.

    Get one from `from_bambi`, `from_draws` or a Bayesian method's `reference_`.

    Parameters
    ----------
    cohort : Cohort
        The rows that it was fitted to.
    posteriors : dict of str to list of Posterior
        For each outcome, a posterior per imputation.
    refit : callable, default=None
        Fits the same model to some of the rows, for fold k. K-fold validation needs it.
    seed : int, default=0
        The seed of the clusters and folds.
    refits_quickly : bool, default=True
        False for a model fitted elsewhere, which is refitted only if K-fold validation is asked
        for, or leave-one-out cannot be trusted.

    Attributes
    ----------
    design : Design
        The candidate terms and their standardised columns.

    References
    ----------
    Piironen J, Paasiniemi M, Vehtari A (2020). Projective inference in high-dimensional problems:
    prediction and feature selection. Electronic Journal of Statistics 14, 2155-2197.

    Examples
    --------
    >>> import bayesel as bs
    >>> import numpy as np
    >>> import pandas as pd
    >>> random = np.random.default_rng(1)
    >>> X = pd.DataFrame(random.normal(size=(100, 3)), columns=["a", "b", "c"])
    >>> y = 2 * X["b"] + random.normal(size=100)
    >>> slopes = random.normal([0, 2, 0], 0.1, size=(400, 3))  # in place of a posterior
    >>> reference = bs.Reference.from_draws(X, y, slopes @ X.to_numpy().T, sigma=np.ones(400))
    >>> reference.search(max_terms=1).ranking
    ['b']
    """

    cohort: Cohort
    posteriors: Posteriors
    refit: Callable[[Cohort, int], Posteriors] | None = None
    seed: int = 0
    refits_quickly: bool = True

    @classmethod
    def from_draws(
        cls,
        X: object,
        y: object,
        eta: Array,
        family: FamilySpec = None,
        sigma: Array | None = None,
        *,
        force: Sequence[str] = (),
        formula: str | None = None,
        groups: object = None,
    ) -> "Reference":
        """Any model, given as draws of its linear predictor.

        Parameters
        ----------
        X : DataFrame or array
            The rows that it was fitted to.
        y : Series or array
            Their outcome.
        eta : array
            Draws x rows of the linear predictor, intercept and offset included.
        family : str or Family, default=None
            What y means. By default two values are binomial and other numbers Gaussian.
        sigma : array, default=None
            A Gaussian model's noise scale in each draw.
        force : list of str, default=()
            Terms that every submodel keeps.
        formula : str, default=None
            The candidate terms. By default each column is a term.
        groups : str or array, default=None
            Each row's patient, or the column that holds it. A patient's rows are left out together.

        Returns
        -------
        Reference
            It cannot be refitted, so its search is validated by leave-one-out only.
        """
        options = candidate_options(force, formula)
        return cls._of(*posterior_from_draws(X, y, eta, family, sigma, options, groups))

    @classmethod
    @shared_parameters(from_draws)
    def from_bambi(
        cls,
        model: object,
        idata: object,
        *,
        force: Sequence[str] = (),
        formula: str | None = None,
        groups: object = None,
    ) -> "Reference":
        """A fitted Bambi model.

        Parameters
        ----------
        model : bambi.Model
            Bernoulli, binomial, Gaussian or Poisson, with its default link.
        idata : InferenceData
            What its `fit` returned.
        formula : str, default=None
            The candidate terms, on any columns of its data. By default its common terms.

        Returns
        -------
        Reference
            It cannot be refitted, so its search is validated by leave-one-out only.
        """
        return cls._of(*posterior_from_bambi(model, idata, force, formula, groups))

    @classmethod
    def _of(cls, cohort: Cohort, posterior: Posterior) -> "Reference":
        return cls(cohort, {next(iter(cohort.families)): [posterior]}, refits_quickly=False)

    @property
    def design(self) -> Design:
        return next(iter(self.posteriors.values()))[0].design

    @shared_parameters(SearchSettings)
    def search(
        self,
        max_terms: int | None = None,
        clusters: int = SearchOptions.clusters,
        draws: int = SearchOptions.draws,
        validate: str | None = SearchOptions.validate,
        **options: Any,
    ) -> Path:
        """Rank the terms, and score each size on held-out rows.

        Parameters
        ----------
        **options : dict
            `folds`, `costs`, `panels` and `budget`, as in `Projection`; `method`, "forward" or
            "l1"; `exclude`, the terms that may not be chosen; and `thin_search`, for evenly spaced
            draws in place of clusters.

        Returns
        -------
        Path
            The ranking, and how well each size predicts.
        """
        for name in options:
            require_known(name, list(SearchOptions.__dataclass_fields__), "search")
        settings = SearchOptions(
            max_terms=max_terms, clusters=clusters, draws=draws, validate=validate, **options
        )
        with one_thread():
            return self.start_search(settings).until(settings)

    def start_search(self, options: SearchOptions) -> ScoredSearch:
        for name in options.exclude:
            require_known(name, self.design.encoder.names, "exclude")
        lighter = replace(self, posteriors=for_search(self.posteriors))
        return ScoredSearch(self.cohort, *validator_for(lighter, options))

    def project(
        self,
        terms: Sequence[str],
        draws: int | None = None,
        clusters: int | None = None,
        outcome: str | None = None,
    ) -> LinearModel:
        """The submodel of these terms and the forced ones.

        Parameters
        ----------
        terms : list of str
            The terms to keep.
        draws : int, default=None
            How many evenly spaced draws to project, 400 by default.
        clusters : int, default=None
            Instead, how many clusters of draws. That is quicker, but gives no intervals.
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        LinearModel
            With `summary()`, `coefficients` and `predict(X)`.
        """
        return self.projected(terms, draws, clusters, outcome)

    @shared_parameters(project)
    def projected(
        self,
        terms: Sequence[str],
        draws: int | None = None,
        clusters: int | None = None,
        outcome: str | None = None,
    ) -> LinearModel:
        """The coefficients of `project` alone, without the training rows.

        Returns
        -------
        LinearModel
            What `project(terms).model_of()` gives.
        """
        terms = name_list(terms)
        for term in terms:
            require_known(term, self.design.encoder.names, "terms")
        if draws is not None and clusters is not None:
            raise DataError("Project either draws or clusters, not both.")
        count = next(given for given in (clusters, draws, SearchOptions.draws) if given is not None)
        require_count(count, "draws" if clusters is None else "clusters")
        if outcome is None and len(self.posteriors) == 1:
            (outcome,) = self.posteriors
        require_known(outcome, list(self.posteriors), "outcome")
        options = SearchOptions(clusters=count, thin_search=clusters is None)
        terms, posteriors = self.design.completed(terms), self.posteriors[str(outcome)]
        with one_thread():
            model = pooled([self._projected(one, terms, options) for one in posteriors])
            if posteriors[0].groups is None or model.clustered:
                return model
            # Averaging over groups pulls a ratio toward 1, so the limits span a group's own too.
            typical = [self._projected(p.at_typical_group(), terms, options) for p in posteriors]
        slopes = pooled(typical).slopes
        return replace(model, within_groups=slopes.reshape(len(slopes), len(model.slope_names)))

    def _projected(
        self, posterior: Posterior, terms: Sequence[str], options: SearchOptions
    ) -> LinearModel:
        members = targets_of(posterior, options.clusters, options.thin_search, self.seed)
        averaged = not options.thin_search
        # A copy has no products cached by a search, which could change the last digit.
        model = Submodel(replace(posterior), terms).model(posterior.averages(members), averaged)
        # A cluster stands once for each of its draws, so every later average weights it.
        sizes = np.array([len(member) for member in members])
        copies = np.arange(len(sizes)).repeat(sizes // np.gcd.reduce(sizes))
        base, slopes = model.base[copies], model.slopes[copies]
        return replace(model, base=base, slopes=slopes, clustered=averaged)
