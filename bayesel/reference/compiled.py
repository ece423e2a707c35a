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
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace, vectorize_graph

from bayesel.families import Pointwise
from bayesel.progress import step
from bayesel.reference.priors import Prior
from bayesel.reference.pymc_models import build_model
from bayesel.runtime import Array


@dataclass(frozen=True)
class Compiled:
    """Both functions take the data first: `density` then one position, `recorded` a row of each."""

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
    # With the single numbers first, their places are constants, which spares compiling.
    free = sorted(model.free_RVs, key=lambda variable: variable.name in model.named_vars_to_dims)
    lengths = [model.named_vars_to_dims.get(variable.name, [None])[0] for variable in free]
    free = [model.rvs_to_values[variable] for variable in free]
    gradient = pt.concatenate(pytensor.grad(density, free))
    names = sorted(variable.name for variable in model.deterministics)
    recorded = model.replace_rvs_by_values([model[name] for name in names])

    data = {name: variable.type() for name, variable in shared.items()}
    position, start = pt.dvector(), 0
    replacements = {shared[name]: argument for name, argument in data.items()}
    for value, length in zip(free, lengths, strict=True):
        end = start + (data[length].shape[0] if length else 1)
        replacements[value], start = position[start:end] if length else position[start][None], end

    density, gradient, *recorded = clone_replace([density, gradient, *recorded], replacements)
    positions = pt.dmatrix()
    recorded = vectorize_graph(recorded, {position: positions})
    with model, warnings.catch_warnings():
        # This concerns PyTensor's C backend. Numba brings its own BLAS.
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        compile_for = partial(pm.compile, on_unused_input="ignore")
        jitted = compile_for([*data.values(), position], [density, gradient], mode="NUMBA")
        # NumPy does all the draws at once in far less time than compiling would take.
        plain = compile_for([*data.values(), positions], recorded, mode=Mode("py", "None"))
    return Compiled(jitted.vm.jit_fn, plain, lengths, names)


class Target:
    """One table's posterior, in the coordinates that NUTS samples."""

    def __init__(self, values: Mapping[str, Array], likelihood: Pointwise, prior: Prior) -> None:
        # Reading the matrix is most of a large model's time. Single precision halves that, and its
        # error in the log density is far below what NUTS notices.
        values = {
            name: np.array(value, np.float32 if name == "columns" else float, order="C")
            for name, value in values.items()
        }
        key, self.data = (type(likelihood), type(prior), *values), list(values.values())
        # Double precision, whatever the user's own models use.
        with step("Compiling"), pytensor.config.change_flags(floatX="float64"):
            if key not in _compiled:
                _compiled[key] = _compile(values, likelihood, prior)
            self.compiled = _compiled[key]
            self.size = sum(len(values[name]) if name else 1 for name in self.compiled.lengths)
            self.compiled.density(*self.data, np.zeros(self.size))  # numba compiles on first use

    def for_nutpie(self, after_draw: Callable[[], None]) -> Any:
        """A model whose one variable is the `position`."""
        # With no Python frame in between, a call from nutpie's thread costs half as much.
        density, size = partial(self.compiled.density, *self.data), self.size

        def record(position: Array) -> dict[str, Array]:
            after_draw()
            return {"position": position}

        return from_pyfunc(
            size,
            lambda: density,
            lambda *seeds: record,
            [np.dtype(float)],
            [(size,)],
            ["position"],
            make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        )

    def variables(self, positions: Array) -> dict[str, Array]:
        """The model's deterministic variables. Both they and the positions are chains x draws."""
        with np.errstate(all="ignore"):  # the diagnostics fail what is no number
            found = self.compiled.recorded(*self.data, np.concatenate(positions))
        shaped = (values.reshape(*positions.shape[:2], -1) for values in found)
        return dict(zip(self.compiled.names, shaped, strict=True))
