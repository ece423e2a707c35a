"""Progress on stderr: a bar on a terminal, and a few lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

from bayesel.report.text import paragraph

LOG_EVERY = 15  # seconds


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


class Estimate:
    """The time remaining, from the splits of this run alone: resumed ones took no time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._times: list[float] = []

    def line(self, done: int, total: int) -> str:
        counted = f"{done} of {total} splits done"
        times = self._times
        times.append(self._clock())
        if len(times) == 1:
            if done:
                return f"Resuming: {counted}"
            return "Fitting" if total == 1 else f"Fitting in {total} splits"
        if done == total:
            return f"Fitted in {duration(times[-1] - times[0])}"
        # The first splits also pay for starting the workers and compiling.
        recent = times[len(times) // 4 :]
        remaining = (recent[-1] - recent[0]) / (len(recent) - 1) * (total - done)
        return f"{counted}, about {duration(remaining)} remaining"


@contextmanager
def showing_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A function of the splits done and their total. `title` comes before the first."""
    estimate, logged = Estimate(), list[float]()
    columns = SpinnerColumn(), BarColumn(20), TimeElapsedColumn(), "{task.description}"
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, is_live = bar.add_task("Starting", total=None), sys.stderr.isatty()

    def show(done: int, total: int) -> None:
        line, now = estimate.line(done, total), time.monotonic()
        if not logged:
            click.echo(paragraph(title, "  "), err=True)
        if is_live:
            # The report is still to be written after the last split.
            bar.update(task, completed=done, total=total + (done == total), description=line)
            bar.start()
            logged.append(now)
        elif not logged or done in (total // 10 + 1, total) or now - logged[-1] >= LOG_EVERY:
            click.echo(line, err=True)
            logged.append(now)

    try:
        yield show
    finally:
        if is_live and logged:
            bar.stop()
