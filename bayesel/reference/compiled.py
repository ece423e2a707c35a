"""Handing a PyMC model to nutpie without compiling it again for each table.

`nutpie.compile_pymc_model` fixes the number of parameters, and takes longer than a fit. Here
the log density is compiled with its data as arguments: once per process, and cached on disk.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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


@dataclass(frozen=True)
class Compiled:
    """Both functions take the data and then the sampler's position."""

    density: Callable[..., Any]
    recorded: Callable[..., Any]
    lengths: list[str | None]  # for each free variable, the data vector as long as it, if any


_compiled: dict[tuple[Observation, bool], Compiled] = {}


def _compile(values: Mapping[str, Array], observation: Observation, shrinks: bool) -> Compiled:
    # Placeholders of length 2 keep PyTensor from assuming that any axis broadcasts.
    placeholders = {name: np.ones((2,) * value.ndim, value.dtype) for name, value in values.items()}
    model = build_model(placeholders, observation, shrinks)
    density = rewrite_pregrad(model.logp())
    gradient = pt.concatenate(pytensor.grad(density, model.value_vars))
    recorded = model.replace_rvs_by_values([model[name] for name in RECORDED])

    data = {name: model[name].type() for name in values}
    like = dict(SLOPE_LENGTHS + observation.lengths)
    lengths = [like.get(model.values_to_rvs[value].name) for value in model.value_vars]
    position, start = pt.dvector(), 0
    replacements = {model[name]: argument for name, argument in data.items()}
    for value, length in zip(model.value_vars, lengths, strict=True):
        end = start + (data[length].shape[0] if length else 1)
        replacements[value], start = pt.specify_shape(position[start:end], value.type.shape), end

    def jitted(outputs: list[Any]) -> Callable[..., Any]:
        replaced: Any = clone_replace(outputs, replacements)
        with model, warnings.catch_warnings():
            # This concerns PyTensor's C backend. Numba brings its own BLAS.
            warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
            inputs = [*data.values(), position]
            return pm.compile(inputs, replaced, mode="NUMBA", on_unused_input="ignore").vm.jit_fn

    return Compiled(jitted([density, gradient]), jitted(recorded), lengths)


def nutpie_model(values: Mapping[str, Array], observation: Observation, shrinks: bool) -> Any:
    # Reading the matrix is most of a large model's time. Single precision halves that, and its
    # error in the log density is far below what NUTS notices.
    values = {
        name: np.array(value, np.float32 if name == "columns" else float, order="C")
        for name, value in values.items()
    }
    if (observation, shrinks) not in _compiled:
        with pytensor.config.change_flags(floatX="float64"):  # whatever the user's own models use
            _compiled[observation, shrinks] = _compile(values, observation, shrinks)
    compiled = _compiled[observation, shrinks]
    size = sum(len(values[length]) if length else 1 for length in compiled.lengths)
    data = list(values.values())
    # With no Python frame in between, a call from nutpie's thread costs half as much.
    density = partial(compiled.density, *data)

    def record(position: Array) -> dict[str, Array]:
        return dict(zip(RECORDED, compiled.recorded(*data, position), strict=True))

    return from_pyfunc(
        size,
        lambda: density,
        lambda *seeds: record,
        [np.dtype(float)] * len(RECORDED),
        [value.shape for value in record(np.zeros(size)).values()],
        RECORDED,
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )
