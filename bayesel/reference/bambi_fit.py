"""Reading a model that the user has fitted with Bambi."""

from typing import Any

import numpy as np
import pandas as pd

from bayesel.design.formula import Formula, parse_formula
from bayesel.errors import DataError, require_known
from bayesel.families import Binomial, Family, Gaussian, Poisson
from bayesel.runtime import Array

LINKS = {"bernoulli": "logit", "binomial": "logit", "gaussian": "identity", "poisson": "log"}
SPECIAL_RESPONSES = ("censored", "constrained", "truncated", "weighted")


class BambiFit:
    """Uses only what Bambi 0.17 and later versions share."""

    def __init__(self, model: Any, idata: Any) -> None:
        import bambi
        import formulae

        if not isinstance(model, bambi.Model) or not hasattr(idata, "posterior"):
            raise DataError("from_bambi takes a bambi.Model, and then what its fit returned.")
        self.model, self.idata = model, idata
        self.parent = model.family.likelihood.parent
        self.response = getattr(model, "response_term", None) or model.response_component.term
        self.parameters = getattr(model, "parameters", None) or model.components
        self._refuse_unsupported()
        used = formulae.model_description(model.formula.main).var_names
        self.variables = [name for name in model.data.columns if name in used]
        self.data = model.data.dropna(subset=self.variables)

    def _refuse_unsupported(self) -> None:
        name, link = self.model.family.name, self.model.family.link[self.parent].name
        if LINKS.get(name) != link:
            pairs = ", ".join(f"{family} ({link})" for family, link in LINKS.items())
            raise DataError(f"from_bambi takes {pairs}, but this model is {name} ({link}).")
        for kind in SPECIAL_RESPONSES:
            if getattr(self.response, f"is_{kind}"):
                raise DataError(f"from_bambi cannot project a {kind} outcome.")
        if extras := self.model.formula.additionals:
            raise DataError(f"from_bambi needs one sigma for all rows, so not {extras[0]!r}.")

    @property
    def grouping(self) -> set[str]:
        groups = self.parameters[self.parent].group_specific_terms.values()
        return {name for group in groups for name in group.term.factor.var_names}

    @property
    def predictors(self) -> list[str]:
        """The model's columns, other than its outcome and those that it groups by."""
        excluded = self.grouping | self.response.term.var_names
        return [name for name in self.variables if name not in excluded]

    def common_terms(self) -> Formula:
        try:
            return parse_formula(self.model.formula.main.split("~", 1)[1], "The Bambi model")
        except DataError as error:
            raise DataError(f"{error} Give the candidate terms with formula=.") from None

    def outcome(self) -> tuple[pd.DataFrame, Family]:
        """y as Bambi read it. For two labels its event is the first, unless told otherwise."""
        kind, name = self.model.family.name, self.response.name
        values, exposure = np.asarray(self.response.data, float), self._exposure()
        if kind == "binomial":
            counts = pd.DataFrame(values, self.data.index, [name, "trials"])
            return counts, Binomial(column=name, trials="trials")
        y = pd.DataFrame({name: values.ravel()}, self.data.index)
        if kind != "bernoulli":
            return y, Poisson(**exposure) if kind == "poisson" else Gaussian()
        if name in self.data and self.data[name].nunique() == 2:
            return self.data[[name]], Binomial(event=self.data[name][y[name] == 1].iloc[0])
        return y, Binomial()

    def _exposure(self) -> dict[str, Any]:
        """The offset as options of `Poisson`, so that a submodel can read it from new rows."""
        terms = self.parameters[self.parent].offset_terms
        if not terms:
            return {}
        if self.model.family.name != "poisson":
            raise DataError("from_bambi takes an offset in a Poisson model only.")
        if len(terms) > 1:
            raise DataError("Bambi predicts wrongly with two offsets. Add them into one column.")
        ((name, term),) = terms.items()
        values = np.ravel(term.data)
        for column in term.term.var_names.intersection(self.variables):
            numbers = self.data[column].to_numpy(float)
            if np.allclose(numbers, values, rtol=1e-9, atol=0):
                return {"offset": column}
            if np.allclose(numbers, np.exp(np.minimum(values, 700)), rtol=1e-9, atol=0):
                return {"exposure": column}
        raise DataError(f"{name} must be a column or its logarithm. Compute that column first.")

    def draws(self, family: Family, with_groups: bool = True) -> tuple[Array, Array | None]:
        """Draws x rows of the linear predictor, and sigma if the model has one."""
        try:
            posterior = self.model.predict(
                self.idata, inplace=False, include_group_specific=with_groups
            ).posterior
        except (KeyError, ValueError) as error:
            raise DataError(f"idata does not hold this model's draws: {error}") from error

        def stacked(parameter: str) -> Array:
            name = self.parameters[parameter].alias or parameter
            require_known(name, list(posterior.data_vars), "idata")
            values = posterior[name].transpose("chain", "draw", ...).values
            return values.reshape(-1, *values.shape[2:])

        sigma = stacked("sigma") if "sigma" in self.parameters else None
        return family.link(stacked(self.parent)), sigma
