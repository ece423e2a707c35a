"""The `bayesel` command, and how any of its subcommands ends."""

import io
import logging
import sys
import warnings
from typing import Any

import click

import bayesel
from bayesel.cli.describe import describe
from bayesel.cli.explore import explore
from bayesel.cli.predict import predict
from bayesel.cli.prepare import prepare
from bayesel.cli.study import compare, demo, run, select
from bayesel.errors import DataError

INTERRUPTED = 130


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Each command prints bayesel's own notes. Other libraries' chatter would bury them."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a pipe may lack Greek letters
        logging.disable(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                return super().invoke(ctx)
        except DataError as error:
            raise BadInput(str(error)) from None
        except click.UsageError as error:
            hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
            raise BadInput(error.format_message() + hint) from None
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
    commands=[demo, prepare, describe, explore, select, compare, run, predict],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(bayesel.__version__, prog_name="bayesel")
def main() -> None:
    """Which few predictors a clinical model needs, and how far to trust the answer.

    \b
    bayesel demo
    bayesel compare cohort.csv --outcome died --out study
    bayesel predict study/projection.bayesel new.csv
    """
