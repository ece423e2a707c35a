"""What keeps the time and memory of a search in proportion to the rows."""

import numpy as np

from bayesel.errors import DataError
from bayesel.projection.draws import thinned
from bayesel.projection.validators import Posteriors
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

MOST_FOLDS = {"forward": 10_000, "l1": 1_000}  # L1 search follows a path in every fold
MOST_FITTED_FOLDS = 500  # without a canonical link, every fold fits every candidate
IN_BLOCKS = "With so many rows, leave-one-out left out each of {:,} random blocks of them in turn."
MOST_SEARCHED_CELLS, LEAST_SEARCHED_DRAWS = 2**26, 500
ROWS_FOR_ALL_DRAWS, LEAST_SHARE_OF_DRAWS = 2_500, 0.25
ENOUGH_DRAWS = 100
MOST_ROWS_FOR_CLUSTERS = 10_000
MOST_HELD_CELLS = 10**8


def blocks_of(groups: Array, method: str, seed: int, canonical: bool = True) -> Array:
    """Labels of the rows that leave together: the groups, unless there are too many of them."""
    count, most = groups.max() + 1, MOST_FOLDS[method] if canonical else MOST_FITTED_FOLDS
    if count <= most:
        return groups
    return (np.random.default_rng(seed).permutation(count) % (most // 10))[groups]


def for_search(posteriors: Posteriors) -> Posteriors:
    """With fewer draws, if there are very many rows."""

    def lighter(posterior: Posterior) -> Posterior:
        most = max(LEAST_SEARCHED_DRAWS, MOST_SEARCHED_CELLS // len(posterior.design.matrix))
        return posterior.take(thinned(len(posterior), most)) if len(posterior) > most else posterior

    return {name: [lighter(one) for one in parts] for name, parts in posteriors.items()}


def scoring_draws(wanted: int, rows: int) -> int:
    """How many draws score each size.

    The standard error of a difference in elpd grows with the rows, and its Monte Carlo error does
    not, so a long table needs fewer.
    """
    share = max(ROWS_FOR_ALL_DRAWS / rows, LEAST_SHARE_OF_DRAWS)
    return min(wanted, max(ENOUGH_DRAWS, round(wanted * share)))


def fold_clusters(rows: int) -> int | None:
    """Only the order of the terms is wanted of a fold, and with many rows the draws agree."""
    return None if rows <= MOST_ROWS_FOR_CLUSTERS else 1


def require_room(rows: int, draws: int, subject: str, remedy: str, each: int = 1) -> None:
    """Refuse what must hold `each` numbers for every draw and row, if they are too many."""
    if rows * draws * each > MOST_HELD_CELLS:
        raise DataError(
            f"{subject} holds numbers for every draw and row, so {draws:,} draws allow at most "
            f"{MOST_HELD_CELLS // (draws * each):,} rows, not {rows:,}. {remedy}"
        )
