"""The PyMC model of group effects. Each row looks its effect up, so no indicator is multiplied."""

import pymc as pm
import pytensor.tensor as pt

from bayesel.families.base import Data, Pointwise, Tensor
from bayesel.families.twins import product


def twin_with_groups(data: Data, likelihood: Pointwise, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """As `Pointwise.twin`. The effects' standard deviations, and then they, follow the base."""
    sigma, effects = _group_effects(data)
    codes = pt.cast(data["group_codes"], "int64")
    by_row = effects[codes.ravel()].reshape(codes.shape) * data["group_values"]
    eta = product(slopes, data["columns"]) + by_row.sum(axis=0)
    # Centred, so that the intercept need not move with the effects.
    eta -= pt.sum(effects * data["group_means"])
    base, log_likelihood = likelihood.twin({**data, "columns": eta[None]}, pt.ones(1))
    return pt.concatenate([base, sigma, effects]), log_likelihood


def _group_effects(data: Data) -> tuple[Tensor, Tensor]:
    """Independent normal effects, as their mean and their contrasts about it.

    The data cannot tell the mean from the common coefficient, so it is not centred. A contrast is
    centred as far as the data inform it, as a slope is. The contrasts come from one number too
    many, which a normalised prior holds still without changing anything else.
    """
    members, evidence = data["group_members"], data["group_evidence"]
    sizes = members.sum(axis=1)
    sigma = pm.HalfNormal("group_sigma", data["group_scales"], dims="group_scales")
    precision = product(sigma**-2, members)
    total = precision + evidence
    free = pm.Flat("group_z", dims="group_evidence") / pt.sqrt(total)
    contrasts = free - product(pt.sum(members * free, axis=1) / sizes, members)
    prior = -pt.sum(pt.log(total) + precision * contrasts**2) / 2 - (sizes - 1) @ pt.log(sigma)
    held = pt.sum(members * total, axis=1)
    spare = pt.sum(members * total * free, axis=1) / held
    pm.Potential("groups", prior + pt.sum(pt.log(held) - held * spare**2) / 2)
    mean = sigma / pt.sqrt(sizes) * pm.Normal("group_mean", 0, 1, dims="group_scales")
    return sigma, contrasts + product(mean, members)
