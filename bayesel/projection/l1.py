"""L1 search: terms in the order in which they enter the LASSO path of the reference's mean."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bayesel.fitting.penalised import PenalisedPath, lasso_penalty
from bayesel.projection.search import Search
from bayesel.projection.targets import Anchor, Targets

LAMBDA_RATIOS = np.geomspace(1, 1e-4, 150)[1:]


class L1Search(Search):
    """For one outcome and one completed table."""

    @cached_property
    def entries(self) -> list[tuple[list[str], Iterator[str]]]:
        """For each fold, the terms that have entered, and those still to come."""
        return [([], entry_order(self.parts[0], fold)) for fold in range(len(self.paths))]

    def advance(self) -> None:
        for path, (entered, coming) in zip(self.paths, self.entries, strict=True):
            options = set(self.options(path))
            if len(options) == 1:  # the far end of the path is its slowest part
                path += options
            elif options:
                while not options.intersection(entered):
                    # An interaction brings its lower-order terms in ahead of itself.
                    term = next(coming)
                    entered += [*sorted(self.design.parents[term]), term]
                path.append(next(term for term in entered if term in options))
        self.current = [Anchor(self.parts[0], frozenset(self.paths[0]), self.current[0])]


def entry_order(targets: Targets, fold: int) -> Iterator[str]:
    """Every candidate. The path is followed only as far as the caller reads."""
    posterior, design = targets.posterior, targets.posterior.design
    if fold:
        mean = targets.draw_weights[fold] @ posterior.statistics
    else:
        mean = targets.cluster_weights[0] @ targets.whole
    likelihood = posterior.on(np.arange(design.matrix.shape[1])).toward(mean[None])
    path = PenalisedPath(likelihood, lasso_penalty(likelihood, 1.0 * ~design.is_forced))
    owners = np.array([term.name for term in design.encoder.terms for _ in term.columns], object)
    owners = owners.repeat(likelihood.family.width)
    seen = set(design.forced)

    def newcomers(strength: np.ndarray) -> Iterator[str]:
        present = np.flatnonzero(strength)
        for term in owners[present[np.argsort(-strength[present], kind="stable")]]:
            if term not in seen:
                seen.add(term)
                yield term

    largest = path.largest_lambda()
    for theta, _ in path.follow(largest * LAMBDA_RATIOS, 1e-6 * largest + 1e-12):
        yield from newcomers(np.abs(theta[0, likelihood.n_base :]))
    yield from newcomers(np.abs(path.gradient[0, likelihood.n_base :]) + 1e-300)
