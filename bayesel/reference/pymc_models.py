"""A prior's twin and a likelihood's, joined into one PyMC model."""

import pymc as pm
import pytensor.tensor as pt

from bayesel.families.base import Data, Pointwise, Tensor
from bayesel.reference.priors import Prior


def build_model(data: Data, likelihood: Pointwise, prior: Prior) -> pm.Model:
    """A model whose sizes all come from its data, so that it is compiled once for any table."""
    with pm.Model(check_bounds=False) as model:
        for name, values in data.items():
            model.add_coord(name, length=values.shape[0])
        slopes = _normal_slopes(prior.twin(data, likelihood.family.has_noise_scale), data)
        if "group_scales" in data:
            # The effects multiply the last of the columns. Their scales and they follow the base.
            sigma, effects = _group_effects(data)
            base, log_likelihood = likelihood.twin(data, pt.concatenate([slopes, effects]))
            base = pt.concatenate([base, sigma, effects])
        else:
            base, log_likelihood = likelihood.twin(data, slopes)
        pm.Potential("likelihood", log_likelihood)
        pm.Deterministic("base", base)
        pm.Deterministic("slopes", slopes)
    return model


def _group_effects(data: Data) -> tuple[Tensor, Tensor]:
    sigma = pm.HalfNormal("group_sigma", data["group_scales"], dims="group_scales")
    precision = sigma**-2 @ data["group_members"]
    # As for the slopes: centred where the data inform an effect, and otherwise not.
    variance = 1 / (precision + data["group_evidence"])
    effects = pt.sqrt(variance) * pm.Flat("group_z", dims="group_evidence")
    pm.Potential("groups", pt.sum(pt.log(precision * variance) - precision * effects**2) / 2)
    return sigma, effects


def _normal_slopes(precision: Tensor, data: Data) -> Tensor:
    """Slopes with the prior N(0, 1 / precision), in coordinates that are easy to sample.

    Non-centring suits a slope that the data hardly inform and centring one that they do. Here z
    is standardised by the approximate conditional posterior, which moves from one to the other
    as the local scale changes. The Jacobian makes this exact whatever the approximation.
    """
    variance = 1 / (precision + data["evidence"])
    z = pm.Flat("z", dims="pull")
    slopes = variance * data["pull"] + pt.sqrt(variance) * z
    pm.Potential("prior", pt.sum(pt.log(precision * variance) - precision * slopes**2) / 2)
    return slopes
