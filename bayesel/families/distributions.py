"""The distributions and links of models fitted elsewhere, with Bambi's names and parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gamma, ndtr, ndtri

from bayesel.families.links import CLOGLOG, IDENTITY, LOG, LOGIT, Link
from bayesel.runtime import Array

TINY = 1e-12


def _power_link(name: str, power: float, formula: str) -> Link:
    def inverse(linear: Array) -> Array:
        return np.maximum(linear, TINY**2) ** (1 / power)

    return Link(name, lambda mean: mean**power, inverse, formula)


PROBIT = Link("probit", lambda risk: ndtri(np.clip(risk, 1e-300, 1 - 1e-15)), ndtr, "Φ({})")
INVERSE = _power_link("inverse", -1, "1 / {}")
INVERSE_SQUARED = _power_link("inverse_squared", -2, "1 / sqrt({})")
LINKS = {
    link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG, INVERSE, INVERSE_SQUARED)
}
LIMITS = {"identity": (-np.inf, np.inf), "log": (TINY**2, TINY**-2), "logit": (1e-15, 1 - 1e-15)}


@dataclass(frozen=True)
class Distribution:
    """`make` takes `scipy.stats`, mu, the trials and then `parameters`, and freezes one.

    `scale` is the link that maps mu's range onto the whole line. `mean` is given if it is not mu.
    `zeros` is "zero_inflated" or "hurdle" if a last parameter, psi, governs the zeros.
    """

    kind: str
    scale: Link
    parameters: tuple[str, ...]
    make: Callable[..., Any]
    mean: Callable[..., Array] | None = None
    zeros: str = ""
    is_positive: bool = False

    @property
    def mean_is_mu(self) -> bool:
        return not (self.mean or self.zeros)

    def frozen(self, mu: Array, trials: Array, *parameters: Array) -> Any:
        from scipy import stats  # slow to import, and most predictions do not need it

        if not self.zeros:
            return self.make(stats, mu, trials, *parameters)
        *own, psi = parameters
        inner = self.make(stats, mu, trials, *own)
        return WithZeros(inner, psi / inner.sf(0) if self.zeros == "hurdle" else psi)

    def expected(self, mu: Array, *parameters: Array) -> Array:
        """The mean, of one trial if there are several."""
        own = parameters[:-1] if self.zeros else parameters
        mean = self.mean(mu, *own) if self.mean else mu
        return mean * self.frozen(mu, np.ones(1), *parameters).weight if self.zeros else mean


@dataclass(frozen=True, eq=False)
class WithZeros:
    """Above zero it has `weight` times the probability of `inner`. The rest is at zero."""

    inner: Any
    weight: Array

    def logpdf(self, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            above = np.log(self.weight) + log_density_of(self.inner, np.where(y > 0, y, 1))
            return np.where(y > 0, above, np.log(np.maximum(self.cdf(np.zeros(1)), 1e-300)))

    def cdf(self, y: Array) -> Array:
        return np.where(y < 0, 0, 1 - self.weight * self.inner.sf(y))

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        above = random_state.random(size) / self.weight
        return np.where(above < self.inner.sf(0), self.inner.isf(np.minimum(above, 1)), 0)


def log_density_of(frozen: Any, y: Array) -> Array:
    return frozen.logpmf(y) if hasattr(frozen, "logpmf") else frozen.logpdf(y)


# fmt: off
DISTRIBUTIONS = {
    "binomial": Distribution("binary", LOGIT, (), lambda s, mu, n: s.binom(n, mu)),
    "beta_binomial": Distribution(
        "binary", LOGIT, ("kappa",), lambda s, mu, n, k: s.betabinom(n, mu * k, (1 - mu) * k)),
    "poisson": Distribution("count", LOG, (), lambda s, mu, n: s.poisson(mu)),
    "negative_binomial": Distribution(
        "count", LOG, ("alpha",), lambda s, mu, n, a: s.nbinom(a, a / (a + mu))),
    "gaussian": Distribution(
        "continuous", IDENTITY, ("sigma",), lambda s, mu, n, sigma: s.norm(mu, sigma)),
    "t": Distribution(
        "continuous", IDENTITY, ("sigma", "nu"), lambda s, mu, n, sigma, nu: s.t(nu, mu, sigma)),
    "laplace": Distribution("continuous", IDENTITY, ("b",), lambda s, mu, n, b: s.laplace(mu, b)),
    "asymmetric_laplace": Distribution(
        "continuous", IDENTITY, ("b", "kappa"),
        lambda s, mu, n, b, k: s.laplace_asymmetric(k, mu, 1 / b),
        mean=lambda mu, b, k: mu + (1 / k - k) / b),
    "exgaussian": Distribution(
        "continuous", IDENTITY, ("sigma", "nu"),
        lambda s, mu, n, sigma, nu: s.exponnorm(nu / sigma, mu, sigma),
        mean=lambda mu, sigma, nu: mu + nu),
    "lognormal": Distribution(
        "continuous", IDENTITY, ("sigma",), lambda s, mu, n, sigma: s.lognorm(sigma, 0, np.exp(mu)),
        mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2), is_positive=True),
    "beta": Distribution(
        "continuous", LOGIT, ("kappa",), lambda s, mu, n, k: s.beta(mu * k, (1 - mu) * k),
        is_positive=True),
    "gamma": Distribution(
        "continuous", LOG, ("alpha",), lambda s, mu, n, a: s.gamma(a, 0, mu / a), is_positive=True),
    "exponential": Distribution(
        "continuous", LOG, (), lambda s, mu, n: s.expon(0, mu), is_positive=True),
    "weibull": Distribution(
        "continuous", LOG, ("alpha",),
        lambda s, mu, n, a: s.weibull_min(a, 0, mu / gamma(1 + 1 / a)), is_positive=True),
    "wald": Distribution(
        "continuous", LOG, ("lam",), lambda s, mu, n, lam: s.invgauss(mu / lam, 0, lam),
        is_positive=True),
}
# fmt: on
DISTRIBUTIONS |= {
    f"{zeros}_{name}": replace(
        DISTRIBUTIONS[name], zeros=zeros, parameters=(*DISTRIBUTIONS[name].parameters, "psi")
    )
    for zeros, names in {
        "zero_inflated": ("binomial", "poisson", "negative_binomial"),
        "hurdle": ("poisson", "negative_binomial", "gamma", "lognormal"),
    }.items()
    for name in names
}
