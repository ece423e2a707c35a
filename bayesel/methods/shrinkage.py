"""What the Bayesian methods whose prior can be chosen share."""

from dataclasses import dataclass, replace

from bayesel.errors import DataError
from bayesel.methods.bayesian import Bayesian
from bayesel.reference.priors import Horseshoe, Prior, read_prior


@dataclass(kw_only=True, eq=False, repr=False)
class Shrinkage(Bayesian):
    """What the Bayesian methods whose prior can be chosen share.

    Parameters
    ----------
    prior : Prior or str, default=None
        The slopes' prior: `priors.Horseshoe`, which is the default, `priors.R2D2` or
        `priors.Normal`. Text such as "r2d2" or "normal(sd=0.5)" does as well.
    expected_terms : float, default=None
        How many terms are expected to matter, which sets the horseshoe's global scale. By default
        5 columns, or half of them if there are fewer than 10.
    """

    prior: Prior | str | None = None
    expected_terms: float | None = None

    def _prior(self) -> Prior:
        prior = Horseshoe() if self.prior is None else read_prior(self.prior)
        if self.expected_terms is None:
            return prior
        if not isinstance(prior, Horseshoe) or prior.expected_terms is not None:
            raise DataError(f"expected_terms sets a horseshoe's global scale, so not {prior!r}'s.")
        return replace(prior, expected_terms=self.expected_terms)
