"""The settings of a run of either sampler, and the diagnostics that it must pass."""

from dataclasses import dataclass, replace

import numpy as np

from bayesel.data.brief import brief_repr
from bayesel.errors import require_count, require_known, require_share
from bayesel.reference.mixing import r_hat_and_ess
from bayesel.runtime import Array

ENGINES = ("auto", "nuts", "gibbs")
MOST_AVERAGED = 300


@dataclass(frozen=True)
class Standard:
    """The highest R-hat, lowest ESS and largest share of divergences that a run may have."""

    r_hat: float
    ess: float
    divergent: float


GOOD, USABLE, ROUGH = (
    Standard(1.02, 200, 0.001),
    Standard(1.05, 100, 0.005),
    Standard(1.2, 40, 0.005),  # eight short chains with this ESS have this R-hat
)


@dataclass(frozen=True)
class Sampler:
    """How the Bayesian models are sampled.

    A run whose diagnostics fail is continued or repeated, with smaller steps or longer chains. If
    they still fail, the fit raises `FitError`.

    Parameters
    ----------
    chains : int, default=4
        The number of chains, at least 2.
    draws : int, default=500
        The draws kept from each chain.
    tune : int, default=300
        The warm-up iterations of each chain of NUTS.
    target_accept : float, default=0.85
        The acceptance rate that sets NUTS's step size. A higher one gives fewer divergences.
    thin : int, default=1
        One draw in so many is kept.
    rough : bool, default=False
        Whether to judge the run by its predictions alone, and to a lower standard. That suits the
        refits of K-fold validation, whose Monte Carlo errors average out over the folds and reach
        no coefficient.
    engine : {"auto", "nuts", "gibbs"}, default="auto"
        PyMC's model under NUTS, or a faster Gibbs sampler of the same posterior, which shares the
        draws among eight chains. "auto" uses NUTS for the model that is reported, unless that
        would take minutes, and Gibbs for refits, with NUTS taking over if its diagnostics fail. It
        leaves group-level terms to NUTS.

    References
    ----------
    Hoffman and Gelman (2014). The No-U-Turn Sampler. Journal of Machine Learning Research 15,
    1593-1623.

    Examples
    --------
    >>> import bayesel as bs
    >>> model = bs.Horseshoe(sampler=bs.Sampler(draws=1000, target_accept=0.95))
    >>> model.sampler.chains * model.sampler.draws
    4000
    """

    chains: int = 4
    draws: int = 500
    tune: int = 300
    target_accept: float = 0.85
    thin: int = 1
    rough: bool = False
    engine: str = "auto"

    def __post_init__(self) -> None:
        for name, least in {"chains": 2, "draws": 20, "tune": 10, "thin": 1}.items():
            require_count(getattr(self, name), name, least)
        require_share(self.target_accept, "target_accept")
        require_known(self.engine, ENGINES, "engine")

    def for_folds(self) -> "Sampler":
        """The settings for the refits of K-fold validation: a fifth of the draws."""
        chains, draws = max(2, self.chains // 2), max(20, self.draws * 2 // 5)
        return replace(self, chains=chains, draws=draws, rough=True)

    def standard(self, attempt: int) -> Standard:
        """A first attempt must be good. One with safer settings need only be usable."""
        return ROUGH if self.rough else GOOD if attempt == 1 else USABLE

    def safer(self, diagnostics: "Diagnostics") -> "Sampler":
        """Smaller steps cure divergences; longer chains cure the rest."""
        accept = 1 - (1 - self.target_accept) / (5 if diagnostics.divergences else 1)
        longer = 1
        if not diagnostics.mixed(self.standard(diagnostics.attempts)):
            wanted = 2 * self.standard(diagnostics.attempts + 1).ess
            longer = int(np.clip(np.ceil(wanted / max(diagnostics.ess, 1)), 2, 10))
        return replace(
            self, target_accept=accept, thin=self.thin * longer, tune=max(2 * self.tune, 300)
        )


@dataclass(frozen=True)
class Diagnostics:
    """R-hat and bulk ESS over the base, the slopes and the global scale: see `diagnose`."""

    divergences: int
    transitions: int
    r_hat: float
    ess: float
    attempts: int
    engine: str

    def mixed(self, standard: Standard) -> bool:
        return self.r_hat <= standard.r_hat and self.ess >= standard.ess

    def meets(self, standard: Standard) -> bool:
        return self.mixed(standard) and self.divergences <= standard.divergent * self.transitions

    def __str__(self) -> str:
        return (
            f"{self.divergences} divergences in {self.transitions} transitions, "
            f"highest R-hat {self.r_hat:.3f}, lowest ESS {self.ess:.0f}"
        )


@dataclass(frozen=True, eq=False)
class Chains:
    """Each variable as chains x draws x ..., and the sampler's statistics as chains x draws."""

    variables: dict[str, Array]
    statistics: dict[str, Array]
    diagnostics: Diagnostics

    __repr__ = brief_repr


def diagnose(
    variables: dict[str, Array], diverging: Array, attempts: int, engine: str, rough: bool = False
) -> Diagnostics:
    """The worst over all entries. If `rough`, only predictions matter: see `_averaged`."""
    entries = {
        name: values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)
        for name, values in variables.items()
    }
    varying = {name: draws[np.ptp(draws, axis=(1, 2)) > 0] for name, draws in entries.items()}
    if rough:
        varying = {name: varying[name] for name in ("base", "slopes") if name in varying}
    measure = _averaged if rough else _worst
    r_hat, ess = np.inf, 0.0  # of chains that never moved, or that broke down
    if all(np.isfinite(draws).all() for draws in entries.values()):
        found = [measure(draws) for draws in varying.values() if len(draws)]
        if found:
            r_hat, ess = float(np.max(found, axis=0)[0]), float(np.min(found, axis=0)[1])
    return Diagnostics(int(diverging.sum()), diverging.size, r_hat, ess, attempts, engine)


def _worst(draws: Array) -> tuple[float, float]:
    r_hats, sizes = r_hat_and_ess(draws)
    return r_hats.max(), sizes.min()


def _averaged(draws: Array) -> tuple[float, float]:
    """With each entry weighted by its variance, as it is in a prediction's Monte Carlo error."""
    variances = draws.var(axis=(1, 2))
    largest = np.argsort(-variances)[:MOST_AVERAGED]
    (r_hats, sizes), weights = r_hat_and_ess(draws[largest]), variances[largest]
    return np.average(r_hats, weights=weights), 1 / np.average(1 / sizes, weights=weights)
