"""A prior's twin and a likelihood's, joined into one PyMC model."""

import pymc as pm
import pytensor.tensor as pt

from bayesel.families.base import Data, Pointwise, Tensor
from bayesel.families.twins import noise_scale
from bayesel.reference.group_twin import twin_with_groups
from bayesel.reference.priors import Prior


def build_model(data: Data, likelihood: Pointwise, prior: Prior) -> pm.Model:
    """A model whose sizes all come from its data, so that it is compiled once for any table."""
    with pm.Model(check_bounds=False) as model:
        for name, values in data.items():
            model.add_coord(name, length=values.shape[0])
        noise = noise_scale() if likelihood.family.has_noise_scale else 1.0
        slopes = _normal_slopes(prior.twin(data, noise, "pull"), data)
        if "group_scales" in data:
            base, log_likelihood = twin_with_groups(data, likelihood, slopes)
        else:
            base, log_likelihood = likelihood.twin(data, slopes)
        pm.Potential("likelihood", log_likelihood)
        pm.Deterministic("base", base)
        pm.Deterministic("slopes", slopes)
    return model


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
