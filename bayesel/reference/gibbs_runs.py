"""Running the Gibbs sampler until its Monte Carlo error is small, or failing with the reason."""

import math

import numpy as np

from bayesel.errors import FitError
from bayesel.families import Pointwise
from bayesel.progress import step
from bayesel.reference.gibbs import CHAINS, WARM_UP, Gibbs
from bayesel.reference.priors.moves import Moves
from bayesel.reference.sampling import Chains, Sampler, diagnose
from bayesel.runtime import Array

GROWTH = 1.3
MOST_ITERATIONS = 4000  # of each chain; five times as many for a wide table, which NUTS does worse
LEAST_ACCEPTED, MOST_RESTARTS = 0.3, 3
ADVICE = "With engine='auto', NUTS takes over."


class Run:
    """One draw in `thin`, where `thin` doubles so that fewer than thrice `draws` are ever held."""

    def __init__(self, gibbs: Gibbs, draws: int, thin: int) -> None:
        self.gibbs, self.draws, self.thin = gibbs, draws, thin
        self.kept: list[dict[str, Array]] = []

    @property
    def iterations(self) -> int:
        return len(self.kept) * self.thin

    def extend(self, count: int, title: str) -> None:
        with step(title, count) as advance:
            for _ in range(count):
                self.kept.append(self.gibbs.draw(self.thin))
                advance()

    def lengthen(self) -> None:
        """A chain that needs a longer run needs a longer warm-up, so its first draws go."""
        if len(self.kept) >= 2 * self.draws:
            self.kept, self.thin = self.kept[::-2][::-1], 2 * self.thin
        count = math.ceil((GROWTH - 1) * len(self.kept))
        dropped = count // 6
        del self.kept[:dropped]
        self.extend(count + dropped, "Sampling further")

    def variable(self, name: str) -> Array:
        """Chains x draws x ..., evenly spread over the run."""
        places = np.linspace(0, len(self.kept) - 1, self.draws).round().astype(int)
        return np.stack([self.kept[place][name] for place in places], axis=1)


def sample_gibbs(
    likelihood: Pointwise, start: Array, moves: Moves, sampler: Sampler, seed: int
) -> Chains:
    try:
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            return _until_mixed(Gibbs(likelihood, start, moves, seed), sampler)
    except np.linalg.LinAlgError:
        raise FitError(f"The Gibbs sampler found no Gaussian to stand in. {ADVICE}") from None


def _until_mixed(gibbs: Gibbs, sampler: Sampler) -> Chains:
    """The run is lengthened, and thinned to the same number of draws, until it passes."""
    draws, attempt = max(math.ceil(sampler.chains * sampler.draws / CHAINS), 20), 1
    first, run = draws * sampler.thin, Run(gibbs, draws, sampler.thin)
    longest = max(16 * first, MOST_ITERATIONS * (5 if gibbs.rows.is_wide else 1))
    restarts = 0
    gibbs.warm_up()
    run.extend(draws, "Sampling")
    while True:
        standard = sampler.standard(1 if run.iterations <= 2 * first else 2)
        diverging, accepted = np.zeros((CHAINS, run.iterations), bool), run.variable("accepted")
        # Chains that are mostly rejected may agree with each other, and yet all miss a tail.
        share = accepted.mean(axis=(0, 1)).min()
        # The slopes' diagnostics cost the most, and the others' usually fail first.
        model = {
            name: run.variable(name) for name in run.kept[0] if name not in ("slopes", "accepted")
        }
        diagnostics = diagnose(model, diverging, attempt, "gibbs", sampler.rough)
        if diagnostics.meets(standard) and share >= LEAST_ACCEPTED:
            model["slopes"] = run.variable("slopes")
            diagnostics = diagnose(model, diverging, attempt, "gibbs", sampler.rough)
            if diagnostics.meets(standard):
                statistics = {"diverging": diverging[:, :draws], "accepted": accepted[..., 0]}
                return Chains(model, statistics, diagnostics)
        if run.iterations >= longest or (share < LEAST_ACCEPTED and restarts == MOST_RESTARTS):
            raise FitError(
                f"The Gibbs sampler did not converge: {diagnostics}, {share:.0%} of proposals "
                f"accepted. {ADVICE}"
            )
        gibbs.adapt(int(np.clip(run.iterations // 16, WARM_UP[-1], 40)))
        if share < LEAST_ACCEPTED:
            restarts += 1
            run.kept.clear()
            run.extend(draws, "Sampling again")
        else:
            run.lengthen()
        attempt += 1
