"""What a prior expects of a table before it has seen the outcome's relation to the columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.design import Design
from bayesel.families import Family, Outcome
from bayesel.families.links import IDENTITY
from bayesel.reference.priors import Prior
from bayesel.runtime import Array, derive_seed

MOST_ROWS = 5000
QUANTILES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
SIZEABLE = 0.01
LARGEST_LOG_RATIO = 20.0


@dataclass(frozen=True, eq=False, repr=False)
class PriorCheck:
    """Draws from the prior, with the intercepts held at those of the model without terms.

    Attributes
    ----------
    prior : str
        The prior in words.
    r2 : ndarray
        Each draw's R-squared: the variance of the linear predictor over the rows, as a share of
        that plus the noise's.
    slopes : DataFrame
        Draws x columns, per standard deviation of the column.
    sizeable : ndarray
        How many of each draw's slopes would alone give an R-squared over 1%.
    simulated : ndarray
        Draws x rows of outcomes.
    rows : ndarray
        Which of the rows in use those are: all, or 5,000 at random.
    """

    prior: str
    r2: Array
    slopes: pd.DataFrame
    sizeable: Array
    simulated: Array
    rows: Array

    def summary(self) -> pd.DataFrame:
        """Quantiles of R-squared, of the largest slope's size and of the count of sizeable ones."""
        largest = np.abs(self.slopes.to_numpy()).max(axis=1, initial=0)
        draws = {"r2": self.r2, "largest_slope": largest, "sizeable_slopes": self.sizeable}
        table = pd.DataFrame(draws).quantile(list(QUANTILES.values()), interpolation="nearest")
        return table.set_axis(list(QUANTILES)).T

    def plot(self) -> Any:
        """A histogram of R-squared, as a matplotlib figure."""
        return outputs.plot_prior(self)

    def __repr__(self) -> str:
        return f"{len(self.r2):,} draws from {self.prior}\n{self.summary().round(2)}"


def check_prior(
    design: Design, family: Family, outcome: Outcome, prior: Prior, draws: int, seed: int
) -> PriorCheck:
    import pymc as pm

    from bayesel.reference.readable import readable_model

    model, base, eta, scaled = readable_model(design, family, outcome, prior, "outcome")
    random, likelihood = np.random.default_rng(seed), scaled.tempering.likelihood(family, outcome)
    rows = np.sort(random.permutation(len(outcome))[:MOST_ROWS])
    wanted = [base, eta[rows], *([model["slopes"]] if design.matrix.size else [])]
    # Compiling would take longer than these few draws.
    bases, etas, *slopes = pm.draw(wanted, draws, derive_seed(seed, "prior"), mode="FAST_COMPILE")
    family = likelihood.family
    bases[:, : family.n_intercepts] = scaled.start[: family.n_intercepts] * scaled.y_scale

    dispersions = np.array([likelihood.noise_variance(one[None]) for one in bases])
    noise = scaled.row_noise * dispersions
    weights = outcome.weights[rows] * outcome.trials[rows]
    centred = etas - np.average(etas, weights=weights, axis=1, keepdims=True)
    explained = np.average(centred**2, weights=weights, axis=1).mean(axis=1)
    per_sd = (slopes[0] if slopes else np.empty((draws, 0))) * design.scale.repeat(family.width)
    # A wide prior allows counts that no random generator can draw.
    limit = np.inf if family.link is IDENTITY else LARGEST_LOG_RATIO
    return PriorCheck(
        prior.describe(),
        explained / (explained + noise),
        pd.DataFrame(per_sd, columns=list(model.coords["column"] or ())),
        (per_sd**2 / (per_sd**2 + noise[:, None]) > SIZEABLE).sum(axis=1),
        family.simulate(etas.clip(-limit, limit), bases, outcome.take(rows), random),
        rows,
    )
