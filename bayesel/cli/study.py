"""`bayesel select`, `compare`, `demo` and `run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesel.cli import options, study_file
from bayesel.cli.options import taking
from bayesel.cli.reading import reading_options
from bayesel.methods.registry import METHODS

if TYPE_CHECKING:
    from bayesel.data.options import ReadOptions

NAMES = (
    f"Methods: {', '.join(METHODS)}. 'eight' stands for logistic, lasso and the last six. "
    "LABEL=METHOD runs a method under another name, so that --set can give it other options."
)


@click.command(epilog=NAMES)
@click.argument("data")
@taking(options.OUTCOMES, options.SELECT, options.METHODS)
@reading_options
@taking(options.SEEDED, options.RUNNING)
def select(reading: ReadOptions, **given: Any) -> None:
    """Rank the predictors, and fit a model of the few that are needed.

    The model is not validated here: `compare` does that.
    """
    from bayesel.cli.running import run_on_file

    run_on_file(given["method"] or ["projection"], given, reading)


@click.command(epilog=NAMES)
@click.argument("data")
@taking(options.OUTCOMES, options.COMPARE, options.METHODS)
@reading_options
@taking(options.SEEDED, options.RUNNING)
def compare(reading: ReadOptions, **given: Any) -> None:
    """Select with several methods, and validate each whole procedure.

    By default it uses 5-fold cross-validation, repeated 5 times. Give --folds or --repeats to
    keep that beside --optimism or --sites.
    """
    from bayesel.cli.running import run_on_file

    run_on_file(given["methods"] or ["default"], given, reading)


@click.command()
@taking(options.SEEDED, options.RUNNING)
def demo(**given: Any) -> None:
    """Rank and compare on the Wisconsin breast cancer data."""
    from bayesel.cli.running import run_demo

    run_demo(given)


@click.command()
@click.argument("study", type=click.Path(path_type=Path))
@taking(options.RUNNING)
@click.pass_context
def run(context: click.Context, study: Path, **given: Any) -> None:
    """Repeat or resume the study in a TOML file.

    Every run with --out writes such a file, study.toml. Options given here replace the file's.
    """
    study = study / study_file.NAME if study.is_dir() else study
    commands = {"select": select, "compare": compare, "demo": demo}
    command, arguments = study_file.read_study(study, commands, given)
    context.meta[study_file.NAME] = study
    with command.make_context(command.name, arguments, context.parent) as own:
        command.invoke(own)
