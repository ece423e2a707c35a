"""A reference model, ready to be searched and projected."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesel.data.labels import name_list
from bayesel.design import Design, schema_of
from bayesel.docstrings import shared_parameters
from bayesel.errors import BayeselWarning, DataError, require_count, require_known
from bayesel.families import FamilySpec
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import inner_folds
from bayesel.fitting.model import LinearModel
from bayesel.projection.curves import ScoredSearch
from bayesel.projection.draws import clustered, thinned
from bayesel.projection.forward import ForwardSearch
from bayesel.projection.l1 import L1Search
from bayesel.projection.long_tables import IN_BLOCKS, blocks_of, for_search, scoring_draws
from bayesel.projection.options import SearchOptions, SearchSettings
from bayesel.projection.path import Path
from bayesel.projection.projector import Submodel, pooled
from bayesel.projection.search import Search
from bayesel.projection.targets import Targets
from bayesel.projection.validators import (
    KFold,
    LeaveOneOut,
    Posteriors,
    Validator,
    leave_out_weights,
)
from bayesel.reference.external import candidate_options, posterior_from_bambi, posterior_from_draws
from bayesel.reference.posterior import Posterior
from bayesel.reference.psis import LeaveOut
from bayesel.runtime import Array, derive_seed, one_thread

TOLERATED_SHARE = 0.01  # of folds with a Pareto k above the threshold
TOLERATED_BLOCKS = 0.05
FEW_DRAWS = 25
OPTIMISTIC = "The search was not validated, so the scores of its submodels are optimistic."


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
        return cls(cohort, {next(iter(cohort.families)): [posterior]})

    @property
    def design(self) -> Design:
        return next(iter(self.posteriors.values()))[0].design

    def _each(self) -> list[Posterior]:
        return [posterior for parts in self.posteriors.values() for posterior in parts]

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
        return ScoredSearch(self.cohort, *lighter._validator(options))

    def _validator(self, options: SearchOptions) -> tuple[Validator, str | None, list[str]]:
        method = options.method_for(self.design, len(self._each()))
        costs = options.costs_for(self.design)
        draws = scoring_draws(options.draws, len(self.cohort))

        def make_search(
            posteriors: Posteriors, left: Mapping[Posterior, LeaveOut] | None
        ) -> Search:
            targets = {
                name: [
                    Targets(p, self._clusters(p, options), left[p].weights if left else None)
                    for p in parts
                ]
                for name, parts in posteriors.items()
            }
            return (L1Search if method == "l1" else ForwardSearch)(targets, costs, options.exclude)

        notes = [] if options.validate else [OPTIMISTIC]
        if options.draws < FEW_DRAWS:
            notes.append(f"With only {options.draws} draws, the scores are noisy and too high.")
        canonical = all(posterior.likelihood.canonical for posterior in self._each())
        if options.validate == "loo" and self.refit and not canonical:
            notes.append("K-fold validation is used: this family has no fast leave-one-out search.")
        elif options.validate != "kfold":
            groups = self.cohort.groups
            left_with = blocks_of(groups, method, derive_seed(self.seed, "blocks"))
            weights = {p: leave_out_weights(p, left_with) for p in self._each()}
            doubt = _doubt(list(weights.values()), groups.max() + 1)
            if not (doubt and options.validate and self.refit):
                if doubt:
                    notes.append(f"{doubt}, so the leave-one-out scores may be too high.")
                    warnings.warn(notes[-1], BayeselWarning, stacklevel=4)
                per_fold = options.validate is not None
                if left_with is not groups:
                    notes.append(IN_BLOCKS.format(left_with.max() + 1))
                loo = LeaveOneOut(left_with, self.posteriors, weights, make_search, draws, per_fold)
                return loo, options.validate, notes
            notes.append(f"{doubt}, so K-fold validation is used in place of leave-one-out.")
        if (refit := self.refit) is None:
            raise DataError(
                "validate='kfold' must refit the reference, which draws alone do not allow. Use "
                "'loo', or give its formula to Projection(reference=...)."
            )
        cohort = replace(self.cohort, schema=self.cohort.schema or schema_of(self.cohort.table))
        folds = inner_folds(cohort, options.folds, derive_seed(self.seed, "folds"))

        def refitted(rows: Cohort, fold: int) -> Posteriors:
            return for_search(refit(rows, fold))

        return KFold(cohort, self.posteriors, refitted, make_search, draws, folds), "kfold", notes

    def _clusters(self, posterior: Posterior, options: SearchOptions) -> list[Array]:
        if options.thin_search:
            return list(thinned(len(posterior), options.clusters)[:, None])
        return clustered(posterior, options.clusters, derive_seed(self.seed, "clusters"))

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
        members, averaged = self._clusters(posterior, options), not options.thin_search
        # A copy has no products cached by a search, which could change the last digit.
        model = Submodel(replace(posterior), terms).model(posterior.averages(members), averaged)
        # A cluster stands once for each of its draws, so every later average weights it.
        sizes = np.array([len(member) for member in members])
        copies = np.arange(len(sizes)).repeat(sizes // np.gcd.reduce(sizes))
        base, slopes = model.base[copies], model.slopes[copies]
        return replace(model, base=base, slopes=slopes, clustered=averaged)


def _doubt(weights: list[LeaveOut], groups: int) -> str | None:
    """Why PSIS cannot be trusted, if it cannot."""
    for left in weights:
        high = int((left.pareto_k > left.threshold).sum())
        # One influential group spoils its whole block, so blocks are allowed a larger share.
        if high > min(TOLERATED_SHARE * groups, TOLERATED_BLOCKS * len(left.pareto_k)):
            return f"Pareto k is above {left.threshold:.2g} in {high} of {len(left.pareto_k)} folds"
    return None
