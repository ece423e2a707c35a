"""Reading a user's own PyMC model, and the draws of its free variables."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.frames import as_pandas, as_table
from bayesel.errors import DataError, listed, require_known
from bayesel.families import Family
from bayesel.families.distributions import LINKS
from bayesel.fitting.cohort import Cohort
from bayesel.reference import belonging
from bayesel.reference.external import OutsideFit
from bayesel.reference.outside_families import THRESHOLD, OutsideFamily
from bayesel.reference.posterior import Posterior
from bayesel.reference.refitting import (
    keeping_trees,
    quiet,
    sampling_options,
    warn_if_unmixed,
    without_rows,
)
from bayesel.reference.sampling import Sampler
from bayesel.runtime import Array

# By the name of PyTensor's random variable: from its arguments to mu and the other parameters.
READERS: dict[str, Callable[..., dict[str, Any]]] = {
    "normal": lambda mu, sigma: {"mu": mu, "sigma": sigma},
    "lognormal": lambda mu, sigma: {"mu": mu, "sigma": sigma},
    "t": lambda nu, mu, sigma: {"mu": mu, "sigma": sigma, "nu": nu},
    "laplace": lambda mu, b: {"mu": mu, "b": b},
    "asymmetriclaplace": lambda b, kappa, mu: {"mu": mu, "b": b, "kappa": kappa},
    "exgaussian": lambda mu, sigma, nu: {"mu": mu, "sigma": sigma, "nu": nu},
    "weibull": lambda alpha, beta: {"mu": beta * _gamma(1 + 1 / alpha), "alpha": alpha},
    "bernoulli": lambda p: {"mu": p},
    "binomial": lambda n, p: {"mu": p, "trials": n},
    "beta_binomial": lambda n, a, b: {"mu": a / (a + b), "kappa": a + b, "trials": n},
    "poisson": lambda mu: {"mu": mu},
    "negative_binomial": lambda n, p: {"mu": n * (1 - p) / p, "alpha": n},
    "gamma": lambda shape, scale: {"mu": shape * scale, "alpha": shape},
    "exponential": lambda scale: {"mu": scale},
    "beta": lambda a, b: {"mu": a / (a + b), "kappa": a + b},
    "categorical": lambda p: {"mu": p},
}
ORDINAL_LINKS = ("logit", "probit", "cloglog")


class PymcFit(OutsideFit):
    """See `Reference.from_pymc`. `named` gives variables of the model by their role."""

    def __init__(
        self,
        model: Any,
        idata: Any,
        X: Any,
        family: str | Family | None,
        link: str | None,
        observed: str | None,
        named: Mapping[str, Any],
        sampler: Sampler,
    ) -> None:
        import pymc

        if not isinstance(model, pymc.Model) or not hasattr(idata, "posterior"):
            raise DataError("from_pymc takes a pymc.Model, then what sample returned, and then X.")
        self.model, self.idata, self.X, self.sampler = model, idata, X, sampler
        self.observed, index = _observed_variable(model, observed), as_table(as_pandas(X)).index
        values, name = np.ravel(model.rvs_to_values[self.observed].eval()), self.observed.name
        if len(values) != len(index):
            raise DataError(f"X has {len(index)} rows, but {name!r} has {len(values)} values.")
        known = {*model.named_vars, *(value.name for value in model.value_vars)}
        belonging.require_variables(idata, (), known)
        belonging.require_observed(idata, name, values)
        data = _reached([self.observed], model.data_vars)
        belonging.require_data(idata, {one.name: one.get_value() for one in data})

        own, self.tensors = _likelihood_of(self.observed)
        self.tensors |= {role: self._variable(role, given) for role, given in named.items()}
        if "eta" in named:
            self.tensors.pop("mu", None)
        if not {"mu", "eta"} & self.tensors.keys() or not (own or family):
            raise DataError(
                f"The distribution of {name!r} cannot be read. Give family=, and name the "
                "model's variables for eta= and that family's parameters."
            )
        self.y, options = pd.DataFrame({name: values}, index), {}
        self.found = self._evaluated()
        if "trials" in self.found:
            self.y["trials"] = np.broadcast_to(self.found["trials"][0], len(values))
            options = {"column": name, "trials": "trials"} if self.y["trials"].max() > 1 else {}
            self.y = self.y if options else self.y[[name]]
        if own == "categorical" and "mu" in self.found:
            options = {"levels": list(range(self.found["mu"].shape[-1]))}
            link = _ordinal_link(self.found["mu"][-1], family, link)
            own = "ordinal" if link in ORDINAL_LINKS else own
        self.outside = OutsideFamily.of(family or str(own), link, **options)
        if own and "eta" not in named and self.outside.name != OutsideFamily.called(own).name:
            raise DataError(f"family is {self.outside.name}, but {name!r} is {own} in the model.")

    def _variable(self, role: str, given: Any) -> Any:
        import pytensor.tensor as pt

        if not isinstance(given, str):
            return pt.as_tensor_variable(given)
        require_known(given, list(self.model.named_vars), role)
        return self.model[given]

    def _evaluated(self) -> dict[str, Array]:
        """Each of the tensors in every draw, from the nearest variables that were recorded."""
        held = self.idata.posterior.data_vars
        stored = [one for one in self.model.deterministics if one.name in held]
        tensors = list(self.tensors.values())
        stored = [
            one for one in _reached(tensors, [*stored, *self.model.free_RVs]) if one in stored
        ]
        if stored and all(one.name in held for one in _reached(stored, self.model.free_RVs)):
            self._refuse_stale(stored)
        return dict(zip(self.tensors, self._computed(tensors, stored), strict=True))

    def _refuse_stale(self, stored: list[Any]) -> None:
        for variable, value in zip(stored, self._computed(stored, [], slice(1)), strict=True):
            recorded = self._recorded(variable)[:1]
            if recorded.shape != value.shape or not np.allclose(recorded, value, 1e-4, 1e-6):
                raise DataError(
                    f"{belonging.NOT_ITS_DRAWS}: the model computes another {variable.name!r} "
                    "from them. Have its data been changed since?"
                )

    def _recorded(self, variable: Any) -> Array:
        values = self.idata.posterior[variable.name].transpose("chain", "draw", ...).values
        return values.reshape(-1, *values.shape[2:]).astype(variable.dtype)

    def _computed(
        self, outputs: list[Any], stored: list[Any], draws: slice = slice(None)
    ) -> list[Array]:
        """Draws of the outputs, from those of the free variables and of these `stored` ones."""
        import pytensor

        inputs, held = _reached(outputs, [*stored, *self.model.free_RVs]), self.idata.posterior
        belonging.require_variables(self.idata, [one.name for one in inputs], held.data_vars)
        # NumPy runs these few operations sooner than they could be compiled.
        function = pytensor.function(inputs, outputs, mode="FAST_COMPILE")
        each = zip(*(self._recorded(one)[draws] for one in inputs), strict=True)
        try:
            results = [function(*draw) for draw in each]
        except (TypeError, ValueError, IndexError) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{belonging.NOT_ITS_DRAWS}: their shapes differ. {reason}") from error
        return [np.array(values) for values in zip(*results, strict=True)]

    def draws(self) -> Mapping[str, Any]:
        found, outside = dict(self.found), self.outside
        found.pop("trials", None)
        if "mu" in found:
            found |= self._linked(found.pop("mu"))
        for name in {*outside.parameters} & {*found} - {THRESHOLD}:
            by_row = found[name].reshape(len(found[name]), -1)
            if not np.allclose(by_row, by_row[:, :1], rtol=1e-6, atol=0):
                raise DataError(f"from_pymc needs one {name} for all rows, but it varies.")
            found[name] = by_row[:, 0]
        return found | {"eta": found["eta"][None]}  # as one chain, so that no shape is ambiguous

    def _linked(self, mu: Array) -> dict[str, Array]:
        outside, shape = self.outside, (len(mu), len(self.y))
        if not outside.has_categories:
            return {"eta": np.broadcast_to(LINKS[outside.link](mu).reshape(len(mu), -1), shape)}
        mu = np.broadcast_to(mu.reshape(len(mu), -1, mu.shape[-1]), (*shape, mu.shape[-1]))
        if THRESHOLD not in outside.parameters:
            return {"eta": LINKS["log"](mu)}
        margins = _margins(mu, outside.link)
        thresholds = np.median(margins, axis=1)
        return {"eta": np.median(thresholds[:, None] - margins, axis=2), THRESHOLD: thresholds}

    def refitted(self, rows: Array, seed: int) -> "PymcFit":
        import pymc

        refit, masked = copy(self), without_rows(self.model, self.observed, rows)
        with quiet(), keeping_trees(self.model):
            options = sampling_options(self.sampler, seed)
            refit.idata = pymc.sample(model=masked, nuts_sampler="pymc", **options)
        refit.found = refit._evaluated()
        warn_if_unmixed(refit.draws()["eta"], refit.idata, self.sampler)
        return refit

    def completed(self, posterior: Posterior, cohort: Cohort) -> Posterior:
        belonging.require_densities(self.idata, self.observed.name, posterior, cohort.rows)
        return super().completed(posterior, cohort)

    def variables(self) -> Mapping[str, Any]:
        return dict(self.idata.posterior.data_vars)


def _reached(outputs: list[Any], variables: list[Any]) -> list[Any]:
    """Those of the variables on which the outputs depend, other than through another of them."""
    from pytensor.graph.traversal import ancestors

    found = set(ancestors(outputs, blockers=variables))
    return [variable for variable in variables if variable in found]


def _observed_variable(model: Any, name: str | None) -> Any:
    names = [variable.name for variable in model.observed_RVs]
    if name is None and len(names) != 1:
        raise DataError(
            f"The model observes {listed(names) or 'nothing'}. from_pymc needs one outcome, which "
            "observed= names if there are several."
        )
    require_known(name or names[0], names, "observed")
    return model[name or names[0]]


def _likelihood_of(variable: Any) -> tuple[str | None, dict[str, Any]]:
    """The name of its distribution and its parameters' tensors, if they can be read."""
    node = variable.owner
    name, kind = getattr(node.op, "name", None), type(node.op).__name__
    if name in READERS:
        return name, READERS[name](*node.op.dist_params(node))
    if name == "wald":
        mu, lam, shift = node.op.dist_params(node)
        return (name, {"mu": mu, "lam": lam}) if _is_zero(shift) else (None, {})
    # PyMC writes further zeros as a mixture of a constant and another distribution.
    if ("Mixture" in kind or "Hurdle" in kind) and len(node.inputs) == 4:
        weights, zero, other = node.inputs[1:]
        if "Hurdle" in kind and hasattr(other.owner.op, "base_rv_op"):  # a count, truncated at 1
            other = other.owner.op.base_rv_op.make_node(*other.owner.inputs[:-2]).outputs[-1]
        name, tensors = _likelihood_of(other)
        if name and "Dirac" in type(zero.owner.op).__name__ and _is_zero(zero.owner.inputs[-1]):
            zeros = "hurdle" if "Hurdle" in kind else "zero_inflated"
            return f"{zeros}_{name}", tensors | {"psi": weights[..., 1]}
    return None, {}


def _is_zero(tensor: Any) -> bool:
    from pytensor.tensor import get_underlying_scalar_constant_value

    value = get_underlying_scalar_constant_value(tensor, raise_not_constant=False)
    return isinstance(value, np.ndarray | np.generic) and bool(value == 0)


def _gamma(tensor: Any) -> Any:
    import pytensor.tensor as pt

    return pt.gamma(tensor)


def _margins(chances: Array, link: str) -> Array:
    """The link of each category's cumulative probability: its threshold less eta."""
    return LINKS[link](chances.cumsum(axis=-1)[..., :-1])


def _ordinal_link(chances: Array, family: str | Family | None, given: str | None) -> str | None:
    """The link under which these rows x categories share their thresholds, if any."""
    if family is not None and OutsideFamily.of(family).name != "ordinal":
        return given
    for link in [given] if given in ORDINAL_LINKS else ORDINAL_LINKS:
        gaps = np.diff(_margins(np.atleast_2d(chances), link))
        if np.median(np.abs(gaps - np.median(gaps, axis=0)).sum(axis=1)) < 1e-6:
            return link
    if given in ORDINAL_LINKS:
        raise DataError(f"The model's rows do not share their thresholds under the {given} link.")
    return given
