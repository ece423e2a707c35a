"""One line that says how far a long fit has got, on a terminal or in a notebook.

Work that may be long runs inside `step`. Steps nest, and the outermost decides whether any is
shown: never in a pipe or a worker, and not while BAYESEL_PROGRESS is 0.
"""

import math
import multiprocessing
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

SWITCH = "BAYESEL_PROGRESS"
SILENT_FOR = 2.0  # seconds
REDRAW_EVERY = 0.25
DWARFS_THE_START = 120  # starting a worker and compiling take up to about 30 seconds


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


class Pace:
    """How much of some work is done, and how long the rest will take.

    `workers` units are under way at once, or None if that may change. The units `done` beforehand
    took no time. If it `is_warm`, the first unit has nothing to start or compile.
    """

    def __init__(
        self,
        total: int | None,
        done: int = 0,
        workers: int | None = 1,
        clock: Callable[[], float] = time.monotonic,
        is_warm: bool = False,
    ) -> None:
        self._is_warm = is_warm
        self.total, self._workers, self._clock = total, workers, clock
        self._marks = [(done, clock())]

    @property
    def done(self) -> int:
        return self._marks[-1][0]

    @property
    def elapsed(self) -> float:
        return self._clock() - self._marks[0][1]

    def advance(self, units: int = 1) -> None:
        if units > 0:
            self._marks.append((self.done + units, self._clock()))

    def remaining(self) -> str:
        """Such as "about 2 min remaining", or "" while there is no telling."""
        marks, workers = self._marks[:], self._workers or 1
        last, done = len(marks) - 1, marks[-1][0]
        if not last or self.total is None or done >= self.total:
            return ""
        # Each worker's first unit also pays for starting and compiling, so it is only a bound.
        is_bound = last <= workers or self._workers is None
        if is_bound or self._is_warm:
            is_bound = not self._is_warm
            if is_bound and marks[-1][1] - marks[0][1] < DWARFS_THE_START:
                return ""
            each = (marks[-1][1] - marks[0][1]) / math.ceil((done - marks[0][0]) / workers)
        else:
            # Workers finish in waves, so whole waves are timed: those of the latest three quarters.
            first = last - workers * max(1, (last - max(workers, last // 4)) // workers)
            each = (marks[-1][1] - marks[first][1]) / (done - marks[first][0]) * workers
        # The last unit ends so many turns after one that is done, or is about to be.
        turns = math.ceil((self.total - done) / workers)
        before = last - (turns * workers - (self.total - done))
        since = marks[before if before > 0 else last][1]
        turns -= before <= 0
        seconds = max(since + turns * each - self._clock(), (turns - 1) * each)
        if seconds <= 0:
            return ""
        return f"{'up to' if is_bound else 'about'} {duration(seconds)} remaining"


class Screen(Protocol):
    def show(self, line: str) -> None:
        """In place of the last line. "" leaves nothing behind."""


class Terminal:
    def __init__(self) -> None:
        self._width = 0

    def show(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]  # a wrapped line cannot be redrawn
        sys.stderr.write(f"\r{line:{self._width}}\r")
        sys.stderr.flush()
        self._width = len(line)


class Notebook:
    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, line: str) -> None:
        from IPython.display import display

        if self._handle is None:
            self._handle = display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._handle.update({"text/plain": line}, raw=True)


def is_wanted() -> bool:
    return os.environ.get(SWITCH) != "0"


def _screen() -> Screen | None:
    is_worker = (
        multiprocessing.current_process().name != "MainProcess"
        or threading.current_thread() is not threading.main_thread()
    )
    if is_worker or not is_wanted():
        return None
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return Notebook()
    return Terminal() if sys.stderr is not None and sys.stderr.isatty() else None


Steps = list[tuple[str, Pace]]


def line_of(steps: Steps) -> str:
    """The time remaining is that of the outermost step that counts, and stands beside it."""
    parts, is_timed = list[str](), False
    for title, pace in steps:
        if pace.total is not None and pace.total > 1:
            title = f"{title} {min(pace.done, pace.total):,}/{pace.total:,}"
            if not is_timed and (remaining := pace.remaining()):
                title = f"{title}, {remaining}"
            is_timed = True
        if title:
            parts.append(title)
    minutes, seconds = divmod(int(steps[0][1].elapsed), 60)
    return f"{minutes}:{seconds:02} {' > '.join(parts) or 'Working'}"


@contextmanager
def _drawing(steps: Steps, screen: Screen) -> Iterator[None]:
    """From a thread, so that the clock runs during work that cannot report, such as compiling."""
    ended = threading.Event()

    def draw() -> None:
        if ended.wait(SILENT_FOR):
            return
        while not ended.is_set():
            screen.show(line_of(steps[:]))
            ended.wait(REDRAW_EVERY)
        screen.show("")

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


# The steps under way, outermost first. It is empty inside a step that is not shown.
_OPEN: ContextVar[Steps | None] = ContextVar("steps", default=None)


def _ignore(units: int = 1) -> None:
    pass


@contextmanager
def step(
    title: str,
    total: int | None = None,
    *,
    done: int = 0,
    workers: int | None = 1,
    shown: bool = True,
    is_warm: bool = False,
) -> Iterator[Callable[..., None]]:
    """Name some work while it runs. It gives `advance(units=1)`, which any thread may call.

    The `total` units should each take about as long. Without a total, only the title is shown.
    Work that is not `shown` hides its inner steps too, unless a step around it is being shown.
    `done`, `workers` and `is_warm` are those of a `Pace`.
    """
    steps, pace = _OPEN.get(), Pace(total, done, workers, is_warm=is_warm)
    if steps is None:
        screen = _screen() if shown else None
        steps = [(title, pace)] if screen else []
        token = _OPEN.set(steps)
        try:
            if screen:
                with _drawing(steps, screen):
                    yield pace.advance
            else:
                yield _ignore
        finally:
            _OPEN.reset(token)
    elif steps:
        steps.append((title, pace))
        try:
            yield pace.advance
        finally:
            steps.pop()
    else:
        yield _ignore
