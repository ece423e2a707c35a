"""Reading a model that the user has fitted with Bambi."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design.formula import Formula
from bayesel.errors import DataError, require_known
from bayesel.families.distributions import LINKS
from bayesel.fitting.cohort import Cohort
from bayesel.reference import belonging
from bayesel.reference.bambi_terms import candidates_of
from bayesel.reference.external import OutsideFit
from bayesel.reference.outside_families import THRESHOLD, OutsideFamily
from bayesel.reference.outside_groups import bambi_groups, with_groups
from bayesel.reference.posterior import Posterior
from bayesel.reference.refitting import quiet, sampling_options, warn_if_unmixed, without_rows
from bayesel.reference.sampling import Sampler
from bayesel.runtime import Array

UNSUPPORTED = {
    "multinomial": "Give each count a row of its own, and use the categorical family.",
    "dirichlet_multinomial": "It has several outcomes in each row.",
    "vonmises": "An angle has no mean for a submodel to predict.",
}
SPECIAL_RESPONSES = ("censored", "constrained", "truncated")


class BambiFit(OutsideFit):
    """Uses only what Bambi 0.17 and later versions share."""

    can_predict = True

    def __init__(self, model: Any, idata: Any, sampler: Sampler) -> None:
        import bambi
        import formulae

        if not isinstance(model, bambi.Model) or not hasattr(idata, "posterior"):
            raise DataError("from_bambi takes a bambi.Model, and then what its fit returned.")
        self.model, self.idata, self.sampler = model, idata, sampler
        self.parent = model.family.likelihood.parent
        self.response = getattr(model, "response_term", None) or model.response_component.term
        self.parameters = getattr(model, "parameters", None) or model.components
        self._refuse_unsupported()
        used = formulae.model_description(model.formula.main).var_names
        self.used = [name for name in model.data.columns if name in used]
        self.data = model.data.dropna(subset=self.used)
        self._read_outcome()
        self.X = self.data[self.predictors]
        self._refuse_other_draws()

    def _refuse_unsupported(self) -> None:
        if (name := self.model.family.name) in UNSUPPORTED:
            raise DataError(f"from_bambi cannot project the {name} family. {UNSUPPORTED[name]}")
        for kind in SPECIAL_RESPONSES:
            if getattr(self.response, f"is_{kind}"):
                raise DataError(f"from_bambi cannot project a {kind} outcome.")
        if extras := self.model.formula.additionals:
            parameter = self.model.formula.additionals_lhs[0]
            raise DataError(f"from_bambi needs one {parameter} for all rows, so not {extras[0]!r}.")

    @property
    def grouping(self) -> set[str]:
        groups = self.parameters[self.parent].group_specific_terms.values()
        return {name for group in groups for name in group.term.factor.var_names}

    @property
    def predictors(self) -> list[str]:
        """The model's columns, other than its outcome and those that it groups by."""
        excluded = self.grouping | self.response.term.var_names
        return [name for name in self.used if name not in excluded]

    def candidates(self) -> Formula:
        takes_groups = self.model.family.name != "categorical"
        return candidates_of(self.parameters[self.parent], self.data, takes_groups)

    def offer(self, columns: Sequence[str]) -> None:
        """Add these columns of the model's data to X."""
        for name in columns:
            require_known(name, list(self.data.columns), "from_bambi")
        self.X = self.data[list(dict.fromkeys([*self.predictors, *columns]))]

    def _read_outcome(self) -> None:
        """y as Bambi read it. For two labels its event is the first, unless told otherwise."""
        family, name = self.model.family, self.response.name
        kind, link = family.name, family.link[self.parent].name
        values = np.asarray(self.response.data, float).reshape(len(self.data), -1)
        self.observed, options = values[:, 0], self._offset()
        self.y = pd.DataFrame({name: self.observed}, self.data.index)
        if self.response.is_weighted:
            self.weights = values[:, 1]
        elif values.shape[1] == 2:
            self.y["trials"], options = values[:, 1], options | {"column": name, "trials": "trials"}
        elif OutsideFamily.called(kind).has_categories:
            options["levels"] = list(self.response.levels)
            self.y[name] = np.array(options["levels"], object)[self.observed.astype(int)]
        elif kind == "bernoulli" and name in self.data and self.data[name].nunique() == 2:
            self.y = self.data[[name]]
            options["event"] = self.y[name][self.observed == 1].iloc[0]
        self.outside = OutsideFamily.called(kind, link, **options)

    def _offset(self) -> dict[str, Any]:
        """The offset as a family's option, so that a submodel can read it from new rows."""
        terms = self.parameters[self.parent].offset_terms
        if not terms:
            return {}
        if len(terms) > 1:
            raise DataError("Bambi predicts wrongly with two offsets. Add them into one column.")
        ((name, term),) = terms.items()
        values = np.ravel(term.data)
        for column in term.term.var_names.intersection(self.used):
            numbers = self.data[column].to_numpy(float)
            if np.allclose(numbers, values, rtol=1e-9, atol=0):
                return {"offset": column}
            if np.allclose(numbers, np.exp(np.minimum(values, 700)), rtol=1e-9, atol=0):
                return {"exposure": column}
        raise DataError(f"{name} must be a column or its logarithm. Compute that column first.")

    def _name_of(self, parameter: str) -> str:
        return self.parameters[parameter].alias or parameter

    @property
    def _observed_name(self) -> str:
        return self.response.alias or self.response.name

    def _built(self) -> Any:
        if not self.model.built:
            self.model.build()
        return self.model.backend.model

    def _refuse_other_draws(self) -> None:
        terms = self.parameters[self.parent].terms.values()
        known = {getattr(term, "alias", None) or term.name for term in terms}
        known |= set(map(self._name_of, self.parameters))
        if not known.issuperset(self.idata.posterior.data_vars):  # priors have variables too
            built = self._built()
            known |= {*built.named_vars, *(value.name for value in built.value_vars)}
        sampled = [name for name in self.outside.parameters if self._fixed(name) is None]
        belonging.require_variables(self.idata, [self._name_of(one) for one in sampled], known)
        belonging.require_observed(self.idata, self._observed_name, self.observed)

    def _fixed(self, parameter: str) -> float | None:
        """Its value, if a number was given in place of a prior."""
        prior = self.parameters[parameter].prior
        return prior if isinstance(prior, int | float) else None

    def _parameter(self, name: str) -> Any:
        return self._fixed(name) or self.idata.posterior[self._name_of(name)]

    def _eta(self, **options: Any) -> Array:
        """Chains x draws x rows, and x categories if they are unordered."""
        try:
            posterior = self.model.predict(self.idata, inplace=False, **options).posterior
        except (KeyError, ValueError) as error:
            if "data" in options:
                raise DataError(f"The Bambi model cannot predict these rows: {error}") from error
            raise DataError(f"{belonging.NOT_ITS_DRAWS}: {error}") from error
        mean = posterior[self._name_of(self.parent)].transpose("chain", "draw", "__obs__", ...)
        if THRESHOLD in self.outside.parameters:
            first = self._parameter(THRESHOLD).transpose("chain", "draw", ...).values[..., :1]
            return first - LINKS[self.outside.link](mean.values[..., 0])
        return LINKS["log" if self.outside.has_categories else self.outside.link](mean.values)

    def draws(self) -> Mapping[str, Any]:
        others = {name: self._parameter(name) for name in self.outside.parameters}
        return {"eta": self._eta(), **others}

    def eta_for(self, X: Any) -> Array:
        # Later versions deprecate the option, but still refuse a new group without it.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return self._eta(data=X, sample_new_groups=True, random_seed=0)

    def refitted(self, rows: Array, seed: int) -> "BambiFit":
        built, model, refit = self._built(), copy(self.model), copy(self)
        model.backend = copy(model.backend)
        model.backend.model = without_rows(built, built[self._observed_name], rows)
        with quiet():
            refit.idata = model.fit(inference_method="pymc", **sampling_options(self.sampler, seed))
        warn_if_unmixed(refit._eta(), refit.idata, self.sampler)
        return refit

    def completed(self, posterior: Posterior, cohort: Cohort) -> Posterior:
        belonging.require_densities(self.idata, self._observed_name, posterior, cohort.rows)
        terms = self.parameters[self.parent].group_specific_terms.values()
        return with_groups(posterior, bambi_groups(terms, self.idata.posterior, cohort.rows))

    def variables(self) -> Mapping[str, Any]:
        held = self.idata.posterior.data_vars
        return {name: held[name] for name in held if "__obs__" not in held[name].dims}
