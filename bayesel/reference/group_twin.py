"""The PyMC model of group effects. Each row looks its effect up, so no indicator is multiplied."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesel.families.base import Data, Pointwise, Tensor
from bayesel.families.twins import product


def _by_row(effects, codes, values, means):  # type: ignore[no-untyped-def]
    found = np.full(codes.shape[1], -np.sum(effects * means))
    for varying in range(len(codes)):
        for row in range(len(found)):
            found[row] += effects[int(codes[varying, row])] * values[varying, row]
    return found


def _by_group(rows, codes, values, means):  # type: ignore[no-untyped-def]
    found = -np.sum(rows) * means
    for varying in range(len(codes)):
        for row in range(len(rows)):
            found[int(codes[varying, row])] += rows[row] * values[varying, row]
    return found


class LookUp(Op):
    """Each row's sum of effects times values, or with `transposed` the gradient of that.

    The sums are centred by the columns' means, so that the intercept need not move with the
    effects. PyTensor's own indexing would take as long as the rest of the model.
    """

    __props__ = ("transposed",)

    def __init__(self, transposed: bool = False) -> None:
        self.transposed = transposed

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [pt.dvector()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = (_by_group if self.transposed else _by_row)(*inputs)

    def infer_shape(self, *arguments: Any) -> list[tuple[Any]]:
        _, codes, _, means = arguments[-1]
        return [(means[0] if self.transposed else codes[1],)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        data = [grad_not_implemented(self, at, inputs[at]) for at in (1, 2, 3)]
        return [LookUp(not self.transposed)(cotangents[0], *inputs[1:]), *data]

    L_op: Any = pullback  # its name before PyTensor 3


@register_funcify_default_op_cache_key(LookUp)
def _compile_look_up(op: LookUp, **unused: Any) -> Any:
    # The number is the version of this code, for PyTensor's disk cache.
    return numba_njit(_by_group if op.transposed else _by_row), 1


def twin_with_groups(data: Data, likelihood: Pointwise, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """As `Pointwise.twin`. The effects' standard deviations, and then they, follow the base."""
    sigma, effects = _group_effects(data)
    by_group = LookUp()(effects, data["group_codes"], data["group_values"], data["group_means"])
    eta = product(slopes, data["columns"]) + by_group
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
