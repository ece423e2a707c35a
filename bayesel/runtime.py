"""What makes a run repeatable: derived seeds and single-threaded linear algebra."""

import hashlib
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from bayesel.errors import require_count

Array = NDArray[Any]


def root_seed(random_state: int | None) -> int:
    """The user's seed, or a fresh one that can be recorded."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    require_count(random_state, "random_state", least=0)
    return int(random_state)


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed that depends only on its parent and purpose, never on the order of work."""
    digest = hashlib.sha256("\0".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


@cache
def _controller() -> ThreadpoolController:
    import sklearn.base  # noqa: F401  # loads BLAS and OpenMP, so that the controller sees them

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Threads slow these small products down, and their number changes the last digits."""
    return _controller().limit(limits=1)
