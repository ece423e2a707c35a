"""The regularised horseshoe and the flat prior as PyMC models."""

from collections.abc import Mapping

import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayesel.reference.priors import SLAB_VARIANCE
from bayesel.reference.pymc_likelihoods import Data, Observation, Tensor, noise_scale
from bayesel.runtime import Array

SLOPE_LENGTHS = (("local", "pull"), ("z", "pull"))


def build_model(values: Mapping[str, Array], observation: Observation, shrinks: bool) -> pm.Model:
    """A model whose sizes all come from its data, so that it is compiled once for any table."""
    with pm.Model(check_bounds=False) as model:
        # Unlike pm.Data, these keep their precision.
        data = {name: pytensor.shared(value, name) for name, value in values.items()}
        for variable in data.values():
            model.add_named_variable(variable)
        precision, tau = data["fixed_precision"], data["global_scale"]
        if shrinks:
            tau = tau[0] * pm.HalfCauchy("global", 1, shape=1)
            if observation.noise:
                tau = tau * noise_scale()
            local = pm.HalfCauchy("local", 1, shape=data["pull"].shape)
            slab = pm.InverseGamma("slab", 2, 2 * SLAB_VARIANCE, shape=1)
            precision = precision + data["shrunk"] * (1 / pt.sqr(tau * local) + 1 / slab)
        slopes = _normal_slopes(precision, data)
        base, log_likelihood = observation.build(data, slopes)
        pm.Potential("likelihood", log_likelihood)
        for name, value in {"base": base, "slopes": slopes, "tau": tau}.items():
            pm.Deterministic(name, value)
    return model


def _normal_slopes(precision: Tensor, data: Data) -> Tensor:
    """Slopes with the prior N(0, 1 / precision), in coordinates that are easy to sample.

    Non-centring suits a slope that the data hardly inform and centring one that they do. Here z
    is standardised by the approximate conditional posterior, which moves from one to the other
    as the local scale changes. The Jacobian makes this exact whatever the approximation.
    """
    variance = 1 / (precision + data["evidence"])
    z = pm.Flat("z", shape=data["pull"].shape)
    slopes = variance * data["pull"] + pt.sqrt(variance) * z
    pm.Potential("prior", pt.sum(pt.log(precision * variance) - precision * slopes**2) / 2)
    return slopes
