"""How often searches on other samples would rank each term as high."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from bayesel.errors import DataError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import assign_folds
from bayesel.progress import step
from bayesel.projection.draws import thinned
from bayesel.projection.search import Search
from bayesel.projection.validators import Posteriors
from bayesel.runtime import derive_seed

MOST_RESAMPLES, LEAST_RESAMPLES = 20, 4
CELLS_FOR_ALL_RESAMPLES = 50_000  # rows x columns x outcomes; a larger table gets fewer
RESAMPLES = {
    "halves": "refits on random halves of the patients",
    "draws": "searches on single draws of the reference",
    "folds": "leave-one-out folds, which hardly differ and so overstate it",
}


def halves(
    cohort: Cohort, refit: Callable[[Cohort, int], Posteriors], cells: int, seed: int
) -> Iterator[Posteriors]:
    """The reference refitted to each half of several splits.

    A half differs from the whole as much as the whole does from the truth. Folds that share most
    of their rows differ far less. A half that cannot be fitted is passed over.
    """
    wanted = MOST_RESAMPLES * min(1, CELLS_FOR_ALL_RESAMPLES / max(cells, 1))
    splits = round(max(wanted, LEAST_RESAMPLES) / 2)
    with step("Refitting for stability", 2 * splits) as advance:
        for split in range(splits):
            sides = assign_folds(cohort, 2, derive_seed(seed, "halves", split))
            for side in (0, 1):
                with suppress(DataError):
                    half = cohort.take(np.flatnonzero(sides == side))
                    half.check()
                    yield refit(half, -1 - 2 * split - side)
                advance()


def single_draws(posteriors: Posteriors) -> Iterator[Posteriors]:
    """What stands in for other samples, where the reference is slow to refit or cannot be."""
    count = min(len(posterior) for parts in posteriors.values() for posterior in parts)
    for draw in thinned(count, MOST_RESAMPLES)[:, None]:
        yield {name: [one.take(draw) for one in parts] for name, parts in posteriors.items()}


def path_of(search: Search, depth: int) -> list[str]:
    """It ends early if a projection fails, as it may for a wild draw or a few rows."""
    with suppress(DataError):
        search.advance_to(depth)
    return search.paths[0]


def shares(paths: Sequence[list[str]], ranking: list[str]) -> pd.DataFrame | None:
    """By size and term: the share of the paths that have the term by that size."""
    if not paths:
        return None
    paths = [path[: len(ranking)] for path in paths]
    terms = list(dict.fromkeys([*ranking, *(term for path in paths for term in path)]))
    position, counts = {t: i for i, t in enumerate(terms)}, np.zeros((len(ranking), len(terms)))
    for path, count in Counter(map(tuple, paths)).items():
        counts[range(len(path)), [position[term] for term in path]] += count
    sizes = pd.RangeIndex(1, len(ranking) + 1, name="size")
    return pd.DataFrame(counts.cumsum(axis=0) / len(paths), sizes, terms)
