"""Draws laid out as a sampler would leave them, which spares most tests a sampler."""

import arviz
import numpy as np
import xarray


def inference_data(**groups):
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xarray.DataTree.from_dict(groups)


def posterior_of(variables, **coords):
    """From arrays of chains x draws x ..., or pairs of the further dimensions and such an array."""
    pairs = {n: v if isinstance(v, tuple) else ((), v) for n, v in variables.items()}
    chains, draws = next(iter(pairs.values()))[1].shape[:2]
    return xarray.Dataset(
        {name: (("chain", "draw", *dims), values) for name, (dims, values) in pairs.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws), **coords},
    )


def about(truth, spread=0.03, draws=20, seed=1):
    """Two chains of draws about each true value or vector."""
    random = np.random.default_rng(seed)
    return {
        name: value + spread * random.normal(size=(2, draws, *np.shape(value)))
        for name, value in truth.items()
    }
