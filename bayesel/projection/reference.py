"""A reference model, ready to be searched and projected."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.data.frames import as_table
from bayesel.data.labels import name_list
from bayesel.design import Design
from bayesel.design.learning import spelled_as_in
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, counted, require_count, require_known
from bayesel.fitting.cohort import Cohort, per_row, read_cohort
from bayesel.fitting.model import LinearModel
from bayesel.fitting.other_shapes import allowing_for_shapes
from bayesel.fitting.tables import by_outcome
from bayesel.projection.curves import ScoredSearch
from bayesel.projection.final import projected_model
from bayesel.projection.options import SearchOptions, SearchSettings
from bayesel.projection.path import Path
from bayesel.projection.validation import Validation
from bayesel.projection.validators import Posteriors
from bayesel.reference.constructors import Constructors
from bayesel.reference.external import Outside
from bayesel.reference.for_arviz import of_posterior
from bayesel.reference.latent import as_latent
from bayesel.reference.posterior import Posterior
from bayesel.reference.regression import Regression
from bayesel.reference.replicates import predictive_check
from bayesel.runtime import one_thread, root_seed


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Constructors):
    """A reference model, ready to be searched and projected.

    Get one from `from_bambi`, `from_pymc`, `from_draws` or a Bayesian method's `reference_`.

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
    outside : object, default=None
        That model, as its constructor read it.
    regressions : dict, default=None
        Or else the built-in fits behind the posteriors, with their chains.
    is_shrunk : bool, default=True
        Whether its prior is known to learn how far to shrink. The default size rule asks.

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
    outside: Outside | None = None
    regressions: Mapping[str, Sequence[Regression]] | None = None
    is_shrunk: bool = True

    @classmethod
    def _of(cls, outside: Outside) -> Self:
        refit = outside.refit if outside.fit.can_refit else None
        return cls(
            outside.cohort,
            outside.posteriors(),
            refit,
            refits_quickly=False,
            outside=outside,
            is_shrunk=False,
        )

    def __repr__(self) -> str:
        outcomes = "; ".join(family.describe() for family in self.cohort.families.values())
        draws = sum(map(len, next(iter(self.posteriors.values()))))
        sizes = counted(len(self.cohort), "row"), counted(len(self.design.candidates), "candidate")
        return f"<Reference of {outcomes}: {', '.join(sizes)}, {counted(draws, 'draw')}>"

    def as_latent(self) -> "Reference":
        """The same model, to be projected by least squares on its linear predictor.

        Returns
        -------
        Reference
            Its submodels keep its likelihood and its other parameters.
        """
        return self._changed(as_latent)

    def _changed(self, change: Callable[[Posterior], Posterior]) -> "Reference":
        """With this done to each posterior, and to those of any refit."""

        def changed(posteriors: Posteriors) -> Posteriors:
            return {name: list(map(change, parts)) for name, parts in posteriors.items()}

        refit = self.refit
        refitted = None if refit is None else lambda rows, fold: changed(refit(rows, fold))
        return replace(self, posteriors=changed(self.posteriors), refit=refitted)

    def _terms(self, given: Sequence[str], option: str) -> list[str]:
        terms = [spelled_as_in(self.design.encoder, name) for name in name_list(given)]
        for term in terms:
            require_known(term, self.design.encoder.names, option)
        return terms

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
        test: tuple[object, object] | None = None,
        search: str | None = None,
        latent: bool = False,
        random_state: int | None = None,
        **options: Any,
    ) -> Path:
        """Rank the terms, and score each size on held-out rows.

        Parameters
        ----------
        test : tuple, default=None
            X and y of other rows. Each size is scored on them too, in columns that begin `test_`.
        search : {"auto", "forward", "l1"}, default=None
            How terms are ranked, as in `Projection`. projpred's word, `method`, does the same.
        latent : bool, default=False
            Whether to project the linear predictor by least squares, as in `Projection`.
        random_state : int, default=None
            The seed of the clusters and the folds. By default the reference's own, which is fixed.
        **options : dict
            `size`, `threshold`, `folds`, `costs`, `panels` and `budget`, as in `Projection`;
            `exclude`, the terms that may not be chosen; and `thin_search`, for evenly spaced draws
            in place of clusters.

        Returns
        -------
        Path
            The ranking, and how well each size predicts.
        """
        for name in options:
            require_known(name, list(SearchOptions.__dataclass_fields__), "search")
        if search is not None and options.setdefault("method", search) != search:
            raise DataError("search= and method= are the same option. Give one of them.")
        settings = SearchOptions(
            max_terms=max_terms, clusters=clusters, draws=draws, validate=validate, **options
        )
        own, rows = self.as_latent() if latent else self, None
        if random_state is not None:
            own = replace(own, seed=root_seed(random_state))
        if test is not None:
            rows = self._test_rows(test)
            if self.outside is not None:
                predicting = self.outside.predicting(own.posteriors, test[0], rows)
                own = replace(own, posteriors=predicting)
        with one_thread():
            return own.start_search(settings, rows).until(settings)

    def _test_rows(self, test: tuple[object, object]) -> Cohort:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise DataError("test must be a pair, (X, y).")
        (X, y), families = test, self.cohort.families
        if np.ndim(y) == 1 and len(families) == 1:  # type: ignore[arg-type]
            y = per_row(y, as_table(X), "y").rename(next(iter(families.values())).column)
        columns = self.design.encoder.sources
        if self.outside is None:  # a formula for the reference may read more than the candidates
            known = self.cohort.table.dropna(axis=1, how="all").columns
            columns = list(dict.fromkeys([*columns, *known.intersection(as_table(X).columns)]))
        # A column that no common term reads may be a grouping, in which new levels are welcome.
        common = {name for term in self.design.encoder.terms for name in term.sources}
        like, open_levels = self.cohort.table[columns], {*columns} - common
        return read_cohort(X, y, families, keep=open_levels, only=columns, like=like)

    def start_search(self, options: SearchOptions, test: Cohort | None = None) -> ScoredSearch:
        options = replace(options, exclude=self._terms(options.exclude, "exclude"))
        own = self._changed(lambda posterior: posterior.averaging_over(options.exclude))
        return ScoredSearch(Validation(own, options), test)

    def project(
        self,
        terms: Sequence[str],
        draws: int | None = None,
        clusters: int | None = None,
        outcome: str | None = None,
        latent: bool = False,
    ) -> Any:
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
        latent : bool, default=False
            Whether to project the linear predictor by least squares.

        Returns
        -------
        Submodel
            A fitted model, with `summary()`, `predict(X)`, `plot`, `save(path)` and the rest, and
            with its `coefficients` and `to_arviz()`.
        """
        name = self._outcome(outcome)
        model = (self.as_latent() if latent else self).projected(terms, draws, clusters, name)
        model = allowing_for_shapes({name: model}, self.cohort, self.design)[name]
        return outputs.Submodel(model, self.cohort, name, self.design.forced)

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
        terms = self._terms(terms, "terms")
        if draws is not None and clusters is not None:
            raise DataError("Project either draws or clusters, not both.")
        count = next(given for given in (clusters, draws, SearchOptions.draws) if given is not None)
        require_count(count, "draws" if clusters is None else "clusters")
        terms, posteriors = self.design.completed(terms), self.posteriors[self._outcome(outcome)]
        with one_thread():
            is_clustered, table = clusters is not None, self.cohort.table
            return projected_model(posteriors, terms, count, is_clustered, self.seed, table)

    def _outcome(self, given: str | None) -> str:
        if given is None and len(self.posteriors) == 1:
            (given,) = self.posteriors
        require_known(given, list(self.posteriors), "outcome")
        return str(given)

    def to_arviz(self, outcome: str | None = None) -> Any:
        """The reference's draws for ArviZ, to set beside those of its submodels.

        Parameters
        ----------
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        InferenceData or DataTree
            With posterior predictive draws and the log-likelihood, of the first imputation.
        """
        name = self._outcome(outcome)
        if self.regressions is not None:
            return self.regressions[name][0].to_arviz()
        variables = self.outside.fit.variables() if self.outside else {}
        return of_posterior(self.posteriors[name][0], variables)

    def predictive_check(self) -> pd.DataFrame:
        """Whether outcomes simulated from the reference look like the real ones.

        Returns
        -------
        DataFrame
            By statistic: its `observed` value, its `replicated` mean, the `lower` and `upper`
            limits that hold 95% of the replicates, and a two-sided `p_value`.
        """
        each = self.posteriors.items()
        return by_outcome({name: predictive_check(parts[0], self.seed) for name, parts in each})
