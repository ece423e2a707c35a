"""Handing a PyMC model to nutpie without compiling it again for each table.

`nutpie.compile_pymc_model` fixes the number of parameters, and takes longer than a fit. Here
the log density is compiled with its data as arguments: once per process, and cached on disk.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace

from bayesel.reference.pymc_likelihoods import Observation
from bayesel.reference.pymc_models import SLOPE_LENGTHS, build_model
from bayesel.runtime import Array

RECORDED = ["base", "slopes", "tau"]

_compiled: dict[tuple[Observation, bool], tuple[Callable[..., Any], list[str]]] = {}


def _compile(
    values: Mapping[str, Array], observation: Observation, shrinks: bool
) -> tuple[Callable[..., Any], list[str]]:
    """A function from free variables and data to the log density, its gradient and `RECORDED`."""
    # Placeholders of length 2 keep PyTensor from assuming that any axis broadcasts.
    placeholders = {name: np.ones((2,) * value.ndim) for name, value in values.items()}
    model = build_model(placeholders, observation, shrinks)
    density = rewrite_pregrad(model.logp())
    gradient = pt.concatenate(pytensor.grad(density, model.value_vars))
    recorded = model.replace_rvs_by_values([model[name] for name in RECORDED])
    arguments = {model[name]: model[name].type() for name in values}
    outputs: Any = clone_replace([density, gradient, *recorded], arguments)
    with model, warnings.catch_warnings():
        # This concerns PyTensor's C backend. Numba brings its own BLAS.
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        function = pm.compile(
            [*model.value_vars, *arguments.values()],
            [output.copy() for output in outputs],
            mode="NUMBA",
            on_unused_input="ignore",
        )
    return function.vm.jit_fn, [model.values_to_rvs[value].name for value in model.value_vars]


def nutpie_model(values: Mapping[str, Array], observation: Observation, shrinks: bool) -> Any:
    if (observation, shrinks) not in _compiled:
        _compiled[observation, shrinks] = _compile(values, observation, shrinks)
    function, free = _compiled[observation, shrinks]
    like = dict(SLOPE_LENGTHS + observation.lengths)
    ends = np.cumsum([len(values[like[name]]) if name in like else 1 for name in free]).tolist()
    parts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    data = [np.array(value, float, order="C") for value in values.values()]

    def evaluate(position: Array) -> Any:
        return function(*[position[part] for part in parts], *data)

    def density(position: Array) -> tuple[float, Array]:
        value, gradient = evaluate(position)[:2]
        return float(value), gradient

    def record(position: Array) -> dict[str, Array]:
        return dict(zip(RECORDED, evaluate(position)[2:], strict=True))

    shapes = [value.shape for value in record(np.zeros(ends[-1])).values()]
    return from_pyfunc(
        ends[-1],
        lambda: density,
        lambda *seeds: record,
        [np.dtype(float)] * len(RECORDED),
        shapes,
        RECORDED,
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, ends[-1]),
    )
