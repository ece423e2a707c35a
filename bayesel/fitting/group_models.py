"""Making a `LinearModel` that has group terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesel.design import Design
from bayesel.design.groups import GroupDraws
from bayesel.families import Likelihood
from bayesel.families.products import spans
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

DRAWS_AT_ONCE = 200


def model_with_groups(
    design: Design,
    likelihood: Likelihood,
    base: Array,
    slopes: Array,
    groups: Sequence[GroupDraws],
    clustered: bool = False,
) -> LinearModel:
    """As `LinearModel.of_draws`, with the draws of each of the design's varying coefficients."""
    slopes, bases = slopes.reshape(len(base), -1), []
    # A survival baseline is estimated given the whole linear predictor. So each draw's becomes a
    # column, with a slope of 1 in that draw alone.
    for span in spans(len(base), 1, cells=DRAWS_AT_ONCE):
        eta = slopes[span] @ design.matrix.T
        for column, draws in zip(design.own_group_columns, groups, strict=True):
            eta += column.times(draws.effects[span])
        alone = np.eye(len(eta))[..., None]
        family, own = likelihood.family.of_draws(
            likelihood.outcome, eta.T, base[span], alone, clustered
        )
        bases.append(own)
    model = LinearModel.from_standardised(design, family, np.vstack(bases), slopes)
    return replace(model, groups=tuple(groups))
