"""Handing a PyMC model to nutpie without compiling it again for each table.

`nutpie.compile_pymc_model` fixes the number of parameters, and takes longer than a fit. Here
the log density is compiled with its data as arguments: once per process, and cached on disk.
That takes PyTensor's Numba function and nutpie's `from_pyfunc`, which neither library promises to
keep, so pyproject.toml bounds their versions.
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

from bayesel.families import Pointwise
from bayesel.progress import step
from bayesel.reference.priors import Prior
from bayesel.reference.pymc_models import build_model
from bayesel.runtime import Array


@dataclass(frozen=True)
class Compiled:
    """Both functions take the data and then the sampler's position."""

    density: Callable[..., Any]
    recorded: Callable[..., Any]
    lengths: list[str | None]  # for each free variable, the data vector as long as it, if any
    names: list[str]  # of what is recorded


_compiled: dict[tuple[object, ...], Compiled] = {}


def _compile(values: Mapping[str, Array], likelihood: Pointwise, prior: Prior) -> Compiled:
    # Placeholders of length 2 keep PyTensor from assuming that any axis broadcasts. Unlike
    # pm.Data, shared variables keep their precision.
    shared = {
        name: pytensor.shared(np.ones((2,) * value.ndim, value.dtype), name)
        for name, value in values.items()
    }
    model = build_model(shared, likelihood, prior)
    density = rewrite_pregrad(model.logp())
    gradient = pt.concatenate(pytensor.grad(density, model.value_vars))
    names = sorted(variable.name for variable in model.deterministics)
    recorded = model.replace_rvs_by_values([model[name] for name in names])

    data = {name: variable.type() for name, variable in shared.items()}
    lengths = [model.named_vars_to_dims.get(free.name, [None])[0] for free in model.free_RVs]
    position, start = pt.dvector(), 0
    replacements = {shared[name]: argument for name, argument in data.items()}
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

    return Compiled(jitted([density, gradient]), jitted(recorded), lengths, names)


def nutpie_model(values: Mapping[str, Array], likelihood: Pointwise, prior: Prior) -> Any:
    # Reading the matrix is most of a large model's time. Single precision halves that, and its
    # error in the log density is far below what NUTS notices.
    values = {
        name: np.array(value, np.float32 if name == "columns" else float, order="C")
        for name, value in values.items()
    }
    key = (type(likelihood), type(prior), *values)
    if key not in _compiled:
        # Double precision, whatever the user's own models use.
        with step("Compiling"), pytensor.config.change_flags(floatX="float64"):
            _compiled[key] = _compile(values, likelihood, prior)
    compiled = _compiled[key]
    size = sum(len(values[length]) if length else 1 for length in compiled.lengths)
    data = list(values.values())
    # With no Python frame in between, a call from nutpie's thread costs half as much.
    density = partial(compiled.density, *data)

    def record(position: Array) -> dict[str, Array]:
        return dict(zip(compiled.names, compiled.recorded(*data, position), strict=True))

    return from_pyfunc(
        size,
        lambda: density,
        lambda *seeds: record,
        [np.dtype(float)] * len(compiled.names),
        [value.shape for value in record(np.zeros(size)).values()],
        compiled.names,
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )
