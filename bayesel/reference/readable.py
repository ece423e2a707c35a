"""The reference as a PyMC model for people: named variables in the data's units, and an outcome.

Its priors are the twins that NUTS samples. Only the likelihood is written again, as a distribution.
"""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesel.design import Design
from bayesel.families import Family, Outcome
from bayesel.families.base import Tensor
from bayesel.families.twins import noise_scale
from bayesel.reference.evidence import rough_evidence
from bayesel.reference.priors import Prior
from bayesel.reference.scaled import Scaled, Values


class Readable(NamedTuple):
    """`base` and `eta` (rows x width) are as in a `Family`, for the standardised design."""

    model: pm.Model
    base: Tensor
    eta: Tensor
    scaled: Scaled


def readable_model(
    design: Design, family: Family, outcome: Outcome, prior: Prior, name: str
) -> Readable:
    scaled = Scaled(design, family, outcome)
    likelihood, unit, own = (
        scaled.tempering.likelihood(family, outcome),
        scaled.y_scale,
        scaled.design,
    )
    family, data = likelihood.family, scaled.prior_data(prior)
    names = [column + suffix for column in own.encoder.columns for suffix in family.slope_suffixes]
    extra = [f"nuisance {index}" for index in range(len(data["shrunk"]) - len(names))]
    coords = {"row": np.arange(len(outcome)), "column": names, "coefficient": names + extra}
    with pm.Model(coords=coords) as model:
        slopes = _slopes(scaled, prior, data).reshape((-1, family.width)) * unit
        columns = pm.Data("standardised_columns", scaled.likelihood.matrix)
        base = _base(scaled, data) * unit
        eta = columns[:, : len(scaled.forced)] @ slopes[: len(scaled.forced)]
        everything = columns @ slopes

        coefficients = slopes[: len(own.scale)] * (scaled.scaling / own.scale)[:, None]
        if names:
            pm.Deterministic("slopes", coefficients.ravel(), dims="column")
        constant = (own.centre[:, None] * coefficients).sum(axis=0)
        for effects in _group_effects(design, unit):
            centred = (effects - effects.mean())[:, None]
            eta, everything, constant = (
                eta + centred,
                everything + centred,
                constant + effects.mean(),
            )
        in_units = base - (family.shift * constant).sum(axis=1)
        for index, label in enumerate(family.base_names):
            pm.Deterministic(_unused(label), in_units[index])

        distribution, observed = likelihood.pymc_outcome(everything, base)
        model.register_rv(distribution, _unused(name), observed=observed, dims=("row",))
        if (likelihood.outcome.weights != 1).any():
            # The observed variable has counted each row once already.
            each = pm.logp(distribution, observed) * (likelihood.outcome.weights - 1)
            pm.Potential(_unused("weights"), each.sum())
    return Readable(model, base, eta, scaled)


def _unused(name: str) -> str:
    """A user's text as a name that PyMC and ArviZ accept, and that this model does not yet have."""
    model, name = pm.modelcontext(None), name.replace("/", "|").replace("::", ":").strip(":")
    while name in (*model.named_vars, *model.coords, "chain", "draw", ""):
        name += "_"
    return name


def _slopes(scaled: Scaled, prior: Prior, data: Values) -> Tensor:
    """N(0, 1 / precision), as a shifted and scaled z that is nearly standard in the posterior.

    The shift and the scale cancel in the prior. They spare a sampler the funnel of each scale.
    """
    noise = noise_scale() if scaled.likelihood.family.has_noise_scale else 1.0
    precision = prior.twin(data, noise, "coefficient")
    evidence, pull = rough_evidence(scaled.likelihood, prior, data)
    scale = (precision + evidence) ** -0.5
    z = pm.Normal("z", -scale * pull, precision**-0.5 / scale, dims="coefficient")
    return scale * (scale * pull + z)


def _base(scaled: Scaled, data: Values) -> Tensor:
    """The twin's, whose log-likelihood is left unused."""
    likelihood = scaled.likelihood
    pm.modelcontext(None).add_coord("start", np.arange(len(data["start"])))
    values = likelihood.twin_data() | {"start": data["start"], "columns": likelihood.matrix.T}
    constants = {name: pt.as_tensor(np.asarray(value, float)) for name, value in values.items()}
    return likelihood.twin(constants, pt.zeros(len(data["shrunk"])))[0]


def _group_effects(design: Design, unit: float) -> list[Tensor]:
    """What each varying coefficient adds to each row. They have Bambi's names."""
    found = []
    for one, column in zip(design.encoder.varying, design.own_group_columns, strict=True):
        dims = _unused(f"{one.name}_group")
        pm.modelcontext(None).add_coord(dims, list(one.grouping.labels))
        sd = pm.HalfNormal(_unused(f"{one.name}_sigma"), unit / (column.values.std() or 1))
        offsets = pm.Normal(_unused(f"{one.name}_offset"), 0, 1, dims=dims)
        effects = pm.Deterministic(_unused(one.name), sd * offsets, dims=dims)
        found.append(effects[column.codes] * column.values)
    return found
