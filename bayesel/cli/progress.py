"""A study's progress on stderr: the library's line on a terminal, and a few lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from bayesel.progress import Pace, duration, is_wanted, step
from bayesel.report.text import paragraph

LOG_EVERY = 15  # seconds


class Estimate:
    """The time remaining, from the splits of this run alone: resumed ones took no time."""

    def __init__(
        self, workers: int | None = 1, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._workers, self._clock = workers, clock
        self._pace: Pace | None = None

    def line(self, done: int, total: int) -> str:
        counted = f"{done} of {total} splits done"
        if self._pace is None:
            self._pace = Pace(total, done, self._workers, self._clock)
            if done:
                return f"Resuming: {counted}"
            return "Fitting" if total == 1 else f"Fitting in {total} splits"
        self._pace.advance(done - self._pace.done)
        if done == total:
            return f"Fitted in {duration(self._pace.elapsed)}"
        return ", ".join(filter(None, [counted, self._pace.remaining()]))


@contextmanager
def showing_progress(
    title: str, workers: int | None
) -> Iterator[Callable[[int, int], None] | None]:
    """The `progress` to give to `compare`. `title` comes once the study has been checked."""
    estimate, logged = Estimate(workers), list[float]()
    is_live = sys.stderr.isatty()

    def show(done: int, total: int) -> None:
        line, now = estimate.line(done, total), time.monotonic()
        if not logged:
            # On a terminal, it takes the place of a line that a slow start has drawn.
            click.echo(("\x1b[K" if is_live else "") + paragraph(title, "  "), err=True)
        if not logged or done in (total // 10 + 1, total) or now - logged[-1] >= LOG_EVERY:
            if not is_live:
                click.echo(line, err=True)
            logged.append(now)

    with step(""):
        yield show if is_wanted() else None
