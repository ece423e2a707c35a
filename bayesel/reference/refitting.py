"""Fitting a user's PyMC model again without some of its rows."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from bayesel.errors import BayeselWarning, DataError
from bayesel.reference.sampling import Sampler, diagnose
from bayesel.runtime import Array

USUAL_ACCEPTANCE = 0.8  # PyMC's own


def refit_sampler(given: Sampler | None) -> Sampler:
    if not isinstance(given, Sampler | None):
        raise DataError(f"sampler must be a bayesel.Sampler, not {given!r}.")
    return replace(given or Sampler(chains=2, tune=500, target_accept=USUAL_ACCEPTANCE), rough=True)


def without_rows(model: Any, observed: Any, kept: Array) -> Any:
    """The same model, with the log density of all but the `kept` rows cancelled.

    So it needs no new data, keeps every level and knot, and still predicts the rows left out. A
    group that has none left gets its effect from the population of groups.
    """
    import pymc as pm
    import pytensor

    density = pm.logp(observed, model.rvs_to_values[observed], warn_rvs=False).flatten()
    is_left_out = np.ones(model.rvs_to_values[observed].eval().size)
    is_left_out[kept] = 0
    # As shared data, the mask leaves one compiled graph to serve all the folds.
    cancelled = -(density * pytensor.shared(is_left_out, "left_out")).sum()
    cancelled.name = "rows_left_out"
    # Model.copy refuses a model with initial values, which ordered thresholds need.
    masked = object.__new__(type(model))
    vars(masked).update(vars(model), potentials=[*model.potentials, cancelled])
    return masked


def sampling_options(sampler: Sampler, seed: int) -> dict[str, Any]:
    """For `pm.sample`, or for Bambi's `fit`.

    The samplers are PyMC's own. They serve trees and discrete variables too, while nutpie 0.16
    fails on a name with a comma, such as a spline's.
    """
    # A model that has no use for NUTS refuses its options.
    is_usual = sampler.target_accept == USUAL_ACCEPTANCE
    return {
        **({} if is_usual else {"target_accept": sampler.target_accept}),
        "chains": sampler.chains,
        "draws": sampler.draws,
        "tune": sampler.tune,
        "random_seed": seed,
        "cores": 1,
        "progressbar": False,
        "compute_convergence_checks": False,
    }


def warn_if_unmixed(eta: Array, idata: Any, sampler: Sampler) -> None:
    """A fold shows only its predictions, so only they need to have mixed."""
    statistics = idata.sample_stats.data_vars
    by_chain = eta.reshape(sampler.chains, sampler.draws, -1)
    some = by_chain[..., :: -(-by_chain.shape[2] // 50)]
    diverging = np.asarray(statistics.get("diverging", np.zeros(by_chain.shape[:2], bool)))
    diagnostics = diagnose({"eta": some}, diverging, 1, "nuts")
    if not diagnostics.meets(sampler.standard(1)):
        warnings.warn(
            f"A refit of the reference may not have converged: {diagnostics}. Give it a longer "
            "run, or smaller steps, with sampler=Sampler(...).",
            BayeselWarning,
            stacklevel=2,
        )


@contextmanager
def keeping_trees(model: Any) -> Iterator[None]:
    """A BART variable collects the trees of every run, and the user's predictions come from all."""
    operations = [variable.owner.op for variable in model.free_RVs]
    forests = [(op.all_trees, len(op.all_trees)) for op in operations if hasattr(op, "all_trees")]
    try:
        yield
    finally:
        for trees, count in forests:
            del trees[count:]


@contextmanager
def quiet() -> Iterator[None]:
    """PyMC and Bambi would announce every fold's fit."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)
