"""The processes that a command spreads its work over."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import click
from joblib import effective_n_jobs, parallel_config


def processes(jobs: int | None) -> int:
    return effective_n_jobs(-1 if jobs is None else jobs)


@contextmanager
def local_workers() -> Iterator[None]:
    """Worker processes that keep quiet, and end when this process does, however it ends."""
    try:
        with parallel_config("loky", initializer=_serve, initargs=(os.getpid(),)):
            yield
    except BrokenProcessPool:
        message = "A worker process died, most likely for lack of memory. Try fewer --jobs."
        raise click.ClickException(message) from None


def _serve(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops them
    if os.getppid() == parent:  # on Windows a launcher may stand between them
        threading.Thread(target=watch, daemon=True).start()
