"""Running nutpie until the diagnostics pass, or failing with the reason."""

from typing import Any

import nutpie

from bayesel.errors import FitError
from bayesel.reference.sampling import Chains, Sampler, diagnose
from bayesel.runtime import derive_seed

ATTEMPTS = 3


def sample_nuts(model: Any, sampler: Sampler, seed: int) -> Chains:
    """Sample a compiled nutpie model."""
    for attempt in range(1, ATTEMPTS + 1):
        # A blocking call would swallow Ctrl-C and return half a trace.
        running = nutpie.sample(
            model,
            chains=sampler.chains,
            draws=sampler.draws * sampler.thin,
            tune=sampler.tune,
            target_accept=sampler.target_accept,
            seed=derive_seed(seed, attempt),
            cores=1,
            progress_bar=False,
            save_warmup=False,
            blocking=False,
        )
        try:
            trace = running.wait()
        except BaseException as error:
            running.cancel()
            if isinstance(error, RuntimeError):
                raise FitError(f"The sampler failed: {error}") from error
            raise
        kept = (slice(None), slice(None, None, sampler.thin))
        variables = {str(n): v.values[kept].copy() for n, v in trace.posterior.data_vars.items()}
        diagnostics = diagnose(variables, trace.sample_stats["diverging"].values, attempt, "nuts")
        if diagnostics.meets(sampler.standard(attempt)):
            names = ["diverging", "energy", "n_steps", "step_size"]
            statistics = {name: trace.sample_stats[name].values[kept] for name in names}
            return Chains(variables, statistics, diagnostics)
        sampler = sampler.safer(diagnostics)
    raise FitError(
        f"The reference model did not converge in {ATTEMPTS} attempts: {diagnostics}. "
        "Give it a longer run with sampler=Sampler(...), or fewer predictors."
    )
