"""What the families' PyMC twins share. A twin imports this only when it is called."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesel.families.base import INTERCEPT_SD, Data, Tensor

__all__ = ["INTERCEPT_SD", "noise_scale", "pm", "product", "pt", "softplus", "with_intercept"]


class Product(Op):
    """vector @ matrix, or with `transposed` matrix @ vector.

    PyTensor's own product goes through the slower matrix-matrix routine.
    """

    __props__ = ("transposed",)

    def __init__(self, transposed: bool = False) -> None:
        self.transposed = transposed

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [pt.dvector()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        vector, matrix = inputs
        output_storage[0][0] = matrix @ vector if self.transposed else vector @ matrix

    def infer_shape(self, *arguments: Any) -> list[tuple[Any]]:
        matrix_shape = arguments[-1][1]
        return [(matrix_shape[0 if self.transposed else 1],)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        back = Product(not self.transposed)(cotangents[0], inputs[1])
        outer = (cotangents[0], inputs[0]) if self.transposed else (inputs[0], cotangents[0])
        return [back, outer[0][:, None] * outer[1]]

    L_op: Any = pullback  # its name before PyTensor 3


@register_funcify_default_op_cache_key(Product)
def _compile_product(op: Product, **unused: Any) -> Any:
    transposed = op.transposed

    @numba_njit
    def product(vector, matrix):  # type: ignore[no-untyped-def]
        vector, matrix = vector.astype(matrix.dtype), np.ascontiguousarray(matrix)
        return (np.dot(matrix, vector) if transposed else np.dot(vector, matrix)).astype(np.float64)

    return product, 1  # the version of this code, for PyTensor's disk cache


product: Any = Product()


def softplus(value: Tensor) -> Tensor:
    """log(1 + exp(value)), in a form whose gradient reuses its one exponential."""
    size = pt.abs(value)
    return (value + size) / 2 + pt.log(2 + 2 * pt.exp(-size)) - np.log(2)


def with_intercept(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """The intercept, and the whole linear predictor."""
    intercept = data["start"][0] + pm.Normal("intercept_shift", 0, INTERCEPT_SD, shape=1)
    return intercept, intercept + data["offset"] + product(slopes, data["columns"])


def noise_scale() -> Tensor:
    """The square root of the dispersion, which a prior's global scale shares."""
    model = pm.modelcontext(None)
    if "noise_scale" not in model.named_vars:
        pm.HalfNormal("noise_scale", 1, shape=1)
    return model["noise_scale"]
