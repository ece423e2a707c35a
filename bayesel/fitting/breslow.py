"""A model from draws of its parameters."""

from bayesel.design import Design
from bayesel.families import Likelihood
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array


def model_of_draws(
    design: Design, likelihood: Likelihood, base: Array, slopes: Array, clustered: bool = False
) -> LinearModel:
    """`slopes` are those of the standardised design. `clustered` ones are averages of draws."""
    family, base = likelihood.family.of_draws(
        likelihood.outcome, design.matrix, base, slopes, clustered
    )
    return LinearModel.from_standardised(design, family, base, slopes)
