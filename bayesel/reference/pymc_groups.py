"""Group-level effects in PyMC, added to any family's likelihood."""

from dataclasses import replace
from functools import cache

import pymc as pm
import pytensor.tensor as pt

from bayesel.reference.pymc_likelihoods import Data, Observation, Tensor

LENGTHS = (("group_sigma", "group_scales"), ("group_z", "group_evidence"))


@cache
def with_groups(observation: Observation) -> Observation:
    """The effects multiply the last of the columns. Their scales and they follow the base."""

    def build(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        sigma = pm.HalfNormal("group_sigma", data["group_scales"], shape=data["group_scales"].shape)
        precision = sigma**-2 @ data["group_members"]
        # As for the slopes: centred where the data inform an effect, and otherwise not.
        variance = 1 / (precision + data["group_evidence"])
        effects = pt.sqrt(variance) * pm.Flat("group_z", shape=data["group_evidence"].shape)
        pm.Potential("groups", pt.sum(pt.log(precision * variance) - precision * effects**2) / 2)
        base, log_likelihood = observation.build(data, pt.concatenate([slopes, effects]))
        return pt.concatenate([base, sigma, effects]), log_likelihood

    return replace(observation, build=build, lengths=observation.lengths + LENGTHS)
