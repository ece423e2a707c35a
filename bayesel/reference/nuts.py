"""Running nutpie until the diagnostics pass, or failing with the reason."""

from itertools import count
from typing import Any

import nutpie

from bayesel.errors import FitError
from bayesel.progress import step
from bayesel.reference.compiled import Target
from bayesel.reference.sampling import Chains, Sampler, diagnose
from bayesel.runtime import derive_seed

ATTEMPTS = 3


def _run(target: Target, sampler: Sampler, seed: int) -> Any:
    draws, done = sampler.draws * sampler.thin, count(1)
    # Warm-up is far slower than the draws after it, so only whole chains foretell the time.
    with step("Sampling by NUTS, chain", sampler.chains, is_warm=True) as advance:

        def after_draw() -> None:
            if next(done) % (sampler.tune + draws) == 0:
                advance()

        # A blocking call would swallow Ctrl-C and return half a trace.
        running = nutpie.sample(
            target.for_nutpie(after_draw),
            chains=sampler.chains,
            draws=draws,
            tune=sampler.tune,
            target_accept=sampler.target_accept,
            seed=seed,
            cores=1,
            progress_bar=False,
            save_warmup=False,
            blocking=False,
        )
        try:
            return running.wait()
        except BaseException as error:
            running.cancel()
            if isinstance(error, RuntimeError):
                raise FitError(f"The sampler failed: {error}") from error
            raise


def sample_nuts(target: Target, sampler: Sampler, seed: int) -> Chains:
    for attempt in range(1, ATTEMPTS + 1):
        trace = _run(target, sampler, derive_seed(seed, attempt))
        kept = (slice(None), slice(None, None, sampler.thin))
        variables = target.variables(trace.posterior["position"].values[kept])
        diverging = trace.sample_stats["diverging"].values
        diagnostics = diagnose(variables, diverging, attempt, "nuts", sampler.rough)
        if diagnostics.meets(sampler.standard(attempt)):
            names = ["diverging", "energy", "n_steps", "step_size"]
            statistics = {name: trace.sample_stats[name].values[kept] for name in names}
            return Chains(variables, statistics, diagnostics)
        sampler = sampler.safer(diagnostics)
    raise FitError(
        f"The reference model did not converge in {ATTEMPTS} attempts: {diagnostics}. "
        "Give it a longer run with sampler=Sampler(...), or fewer predictors."
    )
