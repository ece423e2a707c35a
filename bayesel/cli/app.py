"""The `bayesel` command, and how any of its subcommands ends."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
import warnings
from typing import Any

import click

import bayesel
from bayesel.cli.commands import (
    compare,
    demo,
    describe,
    explore,
    predict,
    prepare,
    report,
    run,
    select,
    update,
    validate,
)
from bayesel.cli.options import with_flags
from bayesel.cli.sample_size import sample_size
from bayesel.errors import DataError, printable

INTERRUPTED = 130
NEW_OBJECTS = 20_000  # between collections of garbage
UNWRITABLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO}


class BadInput(click.ClickException):
    exit_code = 2


def _prepare_output() -> None:
    """Files and pipes get UTF-8 on every system. A closed stream fails when it is written to."""
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _discard_output() -> None:
    """Python would try the buffered text again as it exits, and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _spare_the_collector() -> None:
    """Searching the libraries' own objects for garbage takes a quarter of a short command."""
    gc.set_threshold(NEW_OBJECTS)
    atexit.register(gc.freeze)


class Commands(click.Group):
    """Each command prints bayesel's own notes. Other libraries' chatter would bury them."""

    def main(self, *args: Any, **options: Any) -> Any:
        _prepare_output()
        _spare_the_collector()
        # Click would take the ~ of a formula for the home folder, and its * for file names.
        options.setdefault("windows_expand_args", False)
        try:
            return super().main(*args, **options)
        except OSError as error:
            if error.filename or error.errno not in UNWRITABLE:
                raise
            _discard_output()
            click.echo(f"Error: The output cannot be written: {error.strerror}.", err=True)
            sys.exit(1)

    def invoke(self, ctx: click.Context) -> Any:
        logging.disable(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                return super().invoke(ctx)
        except DataError as error:
            raise BadInput(printable(with_flags(error.message))) from None
        except click.UsageError as error:
            hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
            raise BadInput(printable(error.format_message()) + hint) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Try fewer --jobs or columns.") from None
        except KeyboardInterrupt as interruption:
            click.echo(f"Interrupted. {interruption}".strip(), err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None
        finally:
            logging.disable(logging.NOTSET)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Commands,
    commands=[
        demo,
        sample_size,
        prepare,
        describe,
        explore,
        select,
        compare,
        validate,
        update,
        run,
        report,
        predict,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(bayesel.__version__, prog_name="bayesel")
def main() -> None:
    """Which few predictors a clinical model needs, and how far to trust the answer.

    \b
    bayesel demo
    bayesel compare cohort.csv --outcome died --out study
    bayesel validate study/projection.bayesel other-hospital.csv
    bayesel predict study/projection.bayesel new.csv
    """
