"""Running splits on a Dask cluster. Each task carries its data, so no disk is shared."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib import ParallelBackendBase, parallel_config

from bayesel.errors import DataError
from bayesel.validation.description import versions

CONNECT_SECONDS = 15
LEAST_QUEUED = 64
# Compiled samplers and the limit on BLAS threads belong to a process, not to one of its threads.
_ONE_AT_A_TIME = threading.Lock()


def _on_worker(work: Callable[[], Any], expected: dict[str, str]) -> Any:
    for name, found in versions().items():
        if found != expected[name]:
            raise DataError(
                f"scheduler: a worker has {name} {found}, and this machine {expected[name]}. "
                "The results would differ: install the same versions on both."
            )
    with _ONE_AT_A_TIME:
        return work()


class _Cluster(ParallelBackendBase):
    """joblib's own Dask backend sizes its queue by the workers present at the start, and runs
    everything on this machine if that is one. A batch system's workers arrive one by one.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client, self._versions = client, versions()
        self._futures: set[Any] = set()  # Dask cancels a task that nobody refers to

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return max(LEAST_QUEUED, sum(self._client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        future = self._client.submit(_on_worker, func, self._versions, pure=False)
        self._futures.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        self._futures.discard(future)
        return future.result()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, joblib sends its work to the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError:
        raise DataError(
            "scheduler needs Dask: in bayesel's clone, pip install '.[cluster]'."
        ) from None
    try:
        get_address_host_port(address)  # a client with a bad address hangs as it closes
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise DataError(f"scheduler: no Dask scheduler answers at {address!r} ({error}).") from None
    try:
        with client, parallel_config(_Cluster(client)):
            yield
    except KilledWorker:
        raise DataError(
            "scheduler: several workers died on the same split. Give them more memory or time."
        ) from None
    except CancelledError:
        raise DataError(f"scheduler: the connection to {address!r} was lost.") from None
