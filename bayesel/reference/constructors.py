"""The three ways to build a `Reference` from a model that was fitted elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

from bayesel.docstrings import shared_parameters
from bayesel.families import Family, FamilySpec
from bayesel.reference.bambi_fit import BambiFit
from bayesel.reference.external import GivenDraws, Outside, candidate_options, outside_family
from bayesel.reference.pymc_fit import PymcFit
from bayesel.reference.refitting import refit_sampler
from bayesel.reference.sampling import Sampler


class Constructors(ABC):
    """The base of `Reference`, which adds the search and the projection."""

    @classmethod
    def from_draws(
        cls,
        X: object,
        y: object,
        eta: object,
        family: FamilySpec = None,
        sigma: object = None,
        *,
        link: str | None = None,
        force: Sequence[str] = (),
        formula: str | None = None,
        groups: object = None,
        trust: Sequence[str] = (),
        latent: bool = False,
        refit: Callable[..., Any] | None = None,
        predict: Callable[..., Any] | None = None,
        **parameters: Any,
    ) -> Self:
        """Any model, given as draws of its linear predictor.

        Parameters
        ----------
        X : DataFrame or array
            The rows that it was fitted to.
        y : Series or array
            Their outcome.
        eta : array or DataArray
            The linear predictor, intercept and offset included, as draws x rows, chains x draws x
            rows, or rows x draws. Unordered categories add a last axis.
        family : str or Family, default=None
            What y means, by bayesel's name or Bambi's, such as "t" or "zero_inflated_poisson". By
            default two values are binomial and other numbers Gaussian.
        sigma : array, default=None
            The noise scale in each draw, for a family that has one.
        link : str, default=None
            The scale of eta, such as "probit". By default the family's identity, log or logit.
        force : list of str, default=()
            Terms that every submodel keeps.
        formula : str, default=None
            The candidate terms. By default each column is a term.
        groups : str or array, default=None
            Each row's patient, or the column that holds it. A patient's rows are left out together.
        trust : list of str, default=()
            Columns whose wild values are real. Those that the reference follows need no naming.
        latent : bool, default=False
            Whether to project the linear predictor by least squares even where an exact projection
            exists. Other families and links are always projected so.
        refit : callable, default=None
            For K-fold validation: `refit(X_train, y_train, X)` fits the model again, and returns
            eta for all of X, or a dict of "eta" and the other parameters.
        predict : callable, default=None
            To score the reference on a test set: `predict(X_test)` returns these draws' eta.
        **parameters : array
            Draws of the family's other parameters, by Bambi's names: `nu`, `alpha`, `kappa`, `psi`,
            `b`, `lam` or `threshold`.

        Returns
        -------
        Reference
            Ready for `search` and `project`.
        """
        given = {"eta": eta, **({} if sigma is None else {"sigma": sigma}), **parameters}
        fit = GivenDraws(X, y, outside_family(X, y, family, link), given, refit, predict)
        return cls._of(Outside(fit, candidate_options(force, formula, trust), groups, latent))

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
        trust: Sequence[str] = (),
        latent: bool = False,
        sampler: Sampler | None = None,
    ) -> Self:
        """A fitted Bambi model.

        Parameters
        ----------
        model : bambi.Model
            With one outcome in each row, and a formula for its mean alone.
        idata : InferenceData or DataTree
            What its `fit` returned.
        formula : str, default=None
            The candidate terms, on any columns of its data. By default its own terms.
        sampler : Sampler, default=None
            The chains, draws, tune and target_accept of each refit in K-fold validation. By default
            two chains of 500 draws, after 500 of tuning.

        Returns
        -------
        Reference
            Ready for `search` and `project`.
        """
        fit = BambiFit(model, idata, refit_sampler(sampler))
        options = candidate_options(force, formula or fit.candidates(), trust)
        assert options.formula is not None
        named = [groups] if isinstance(groups, str) else []
        fit.offer([*options.formula.columns, *options.grouping, *named])
        return cls._of(Outside(fit, options, groups, latent))

    @classmethod
    @shared_parameters(from_bambi, from_draws)
    def from_pymc(
        cls,
        model: object,
        idata: object,
        X: object,
        *,
        family: str | Family | None = None,
        link: str | None = None,
        observed: str | None = None,
        force: Sequence[str] = (),
        formula: str | None = None,
        groups: object = None,
        trust: Sequence[str] = (),
        latent: bool = False,
        sampler: Sampler | None = None,
        **variables: Any,
    ) -> Self:
        """A PyMC model and its draws. The outcome and the likelihood are read from the model.

        Parameters
        ----------
        model : pymc.Model
            Any model, such as a Gaussian process or BART, that observes one value in each row.
        idata : InferenceData or DataTree
            What `pymc.sample` returned.
        X : DataFrame or array
            The candidate columns, with the rows in the order of the observed values.
        family : str or Family, default=None
            Needed only for a distribution that cannot be read, or for options such as an exposure.
        link : str, default=None
            The submodels' link, such as "probit". By default the family's identity, log or logit.
        observed : str, default=None
            The outcome's variable, if the model observes several.
        formula : str, default=None
            The candidate terms. By default each column is a term.
        **variables : str
            Where the distribution cannot be read, the model's names for `eta` and for the family's
            other parameters, as in `eta="f", psi="share"`.

        Returns
        -------
        Reference
            Ready for `search` and `project`.
        """
        fit = PymcFit(model, idata, X, family, link, observed, variables, refit_sampler(sampler))
        return cls._of(Outside(fit, candidate_options(force, formula, trust), groups, latent))

    @classmethod
    @abstractmethod
    def _of(cls, outside: Outside) -> Self: ...
