"""Each command's options and help. Its work is imported when it runs, so that --help is quick."""

from pathlib import Path
from typing import Any

import click

from bayesel.cli import options, study_file
from bayesel.cli.checks import check_models, check_study, check_typing
from bayesel.cli.options import taking
from bayesel.methods.registry import METHODS

NAMES = (
    f"Methods: {', '.join(METHODS)}. 'eight' stands for logistic, lasso and the last six. "
    "LABEL=METHOD runs a method under another name, so that --set can give it other options."
)


@click.command(epilog=NAMES)
@click.argument("data")
@taking(options.OUTCOMES, options.SELECT, options.METHODS, options.READING)
@taking(options.SEEDED, options.RUNNING)
def select(**given: Any) -> None:
    """Rank the predictors, and fit a model of the few that are needed.

    The model is not validated here: `compare` does that.
    """
    methods = given["method"] or ["projection"]
    check_study(methods, given)
    from bayesel.cli.running import run_on_file

    run_on_file(methods, given)


@click.command(epilog=NAMES)
@click.argument("data")
@taking(options.OUTCOMES, options.COMPARE, options.METHODS, options.SAVED, options.PUBLISHED)
@taking(options.READING, options.SEEDED, options.RUNNING)
def compare(**given: Any) -> None:
    """Select with several methods, and validate each whole procedure.

    By default it uses 5-fold cross-validation, repeated 5 times. Give --folds or --repeats to
    keep that beside --optimism or --sites.
    """
    methods = given["methods"] or ["default"]
    check_study(methods, given)
    from bayesel.cli.running import run_on_file

    run_on_file(methods, given)


@click.command()
@click.argument("models", nargs=-1)
@click.argument("data")
@taking(options.PUBLISHED, options.NEW_COHORT, options.VALIDATE, options.READING)
@taking(options.SEEDED, options.RUNNING)
def validate(**given: Any) -> None:
    """Score saved or published models on another cohort, without refitting.

    MODELS are .bayesel files. The outcome is read from the columns that the first of them was
    fitted to, unless --outcome or --survival names it.
    """
    check_models(given)
    from bayesel.cli.validate import run_validate

    run_validate(given)


@click.command()
@click.argument("models", nargs=-1, metavar="[MODEL]")
@click.argument("data")
@taking(options.UPDATE, options.PUBLISHED, options.NEW_COHORT, options.READING, options.SEEDED)
@taking(
    options.RUNNING
    | {
        "out": options.single(
            "FILE|DIR", "A .bayesel file for the model, or a folder with a report."
        )
    }
)
def update(**given: Any) -> None:
    """Recalibrate a saved or published model to another cohort.

    The update is cross-validated beside the original, and the new model records where it came from.
    """
    check_models(given)
    from bayesel.cli.validate import run_update

    run_update(given)


@click.command()
@taking(options.SEEDED, options.RUNNING)
def demo(**given: Any) -> None:
    """Rank and compare on the Wisconsin breast cancer data."""
    check_typing(given)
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
    commands = {str(one.name): one for one in (select, compare, validate, update, demo)}
    command, arguments = study_file.read_study(study, commands, given)
    context.meta[study_file.NAME] = study
    with command.make_context(command.name, arguments, context.parent) as own:
        command.invoke(own)


@click.command()
@click.argument("labs")
@click.option("--out", required=True, metavar="FILE.csv", help="Where to write the table.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--patient", required=True, help="The column of patient IDs.")
@click.option("--time", required=True, help="The column that dates each result.")
@click.option("--test", help="In a long table, the column that names the test.")
@click.option("--value", help="In a long table, the column of results.")
@click.option("--patients", metavar="FILE", help="A table with a row per patient.")
@click.option("--key-date", multiple=True, help="A date, or PCR=positive. The latest counts.")
@click.option("--window", default="3", show_default=True, help="Days after it, or FROM,TO.")
@click.option(
    "--reading",
    "rules",
    multiple=True,
    metavar="[TEST=]RULE",
    help="first (default), last, worst, best, mean, highest or lowest. Repeats.",
)
@click.option("--outcome", multiple=True, help="An event's date, or status=dead[@DATE]. Repeats.")
@click.option("--end", help="The column with the end of follow-up.")
@click.option("--horizon", type=float, help="Count only events within so many days.")
@click.option(
    "--short-follow-up",
    type=click.Choice(["exclude", "event-free"]),
    help="What becomes of patients who leave follow-up before the horizon.",
)
@click.option("--survival", is_flag=True, help="Give the days to the event or censoring too.")
@click.option(
    "--landmark/--no-landmark",
    default=None,
    help="Start follow-up at the end of the window, or keep the outcomes that fall inside it.",
)
@click.option("--after-outcome", is_flag=True, help="Use readings at or after the outcome too.")
@click.option("--name", default="outcome", show_default=True, help="The outcome column's name.")
@click.option("--tests", multiple=True, metavar="A,B", help="Only these tests, however sparse.")
@click.option("--keep", multiple=True, metavar="A,B", help="The patient columns to carry over.")
@click.option("--derive", multiple=True, metavar="NAME=A/B", help="A marker from two tests.")
@click.option("--ranges", metavar="FILE", help="Reference ranges, to turn tests into bands.")
@click.option("--sex", help="The column of sex, for ranges that depend on it.")
@click.option("--bands/--no-bands", default=True, help="Whether tests with ranges become bands.")
@click.option("--include", multiple=True, help="A rule such as 'age>=18'. Repeats.")
@click.option("--min-tests", default=0, show_default=True, help="Exclude patients with fewer.")
@click.option("--min-share", default=0.1, show_default=True, help="Leave out rarer tests.")
@taking(options.READING)
@click.option("--json", is_flag=True, help="Print one JSON document.")
def prepare(**given: Any) -> None:
    """Turn laboratory time series into one row per patient."""
    check_typing(given)
    from bayesel.cli.prepare import run_prepare

    run_prepare(given)


@click.command()
@click.argument("data")
@taking(
    {key: options.OUTCOMES[key] for key in ("outcome", "survival", "censored")}, options.READING
)
@taking({"json": options.LOCAL["json"]})
def describe(**given: Any) -> None:
    """Show how each column is read, and what is left out and why.

    With an outcome, it gives the events per candidate column too.
    """
    check_typing(given)
    from bayesel.cli.describe import run_describe

    run_describe(given)


@click.command()
@click.argument("data")
@taking(options.OUTCOMES, options.EXPLORE, options.SCREENING, options.READING)
@taking(options.SEEDED, options.LOCAL)
def explore(**given: Any) -> None:
    """Tabulate characteristics and associations, and screen markers."""
    check_typing(given)
    from bayesel.cli.explore import run_explore

    run_explore(given)


@click.command()
@click.argument("model")
@click.argument("data")
@taking(options.PREDICT, options.READING)
def predict(**given: Any) -> None:
    """Give new patients' risks or means, with intervals.

    DATA needs only the columns that the model kept. The output is a table on a terminal, and CSV
    in a pipe or a file. A row that cannot be scored has no estimate, and the column `refused`
    says why. It is an error only if no row can be scored.
    """
    check_typing(given)
    from bayesel.cli.predict import run_predict

    run_predict(given)


@click.command()
@click.argument("study")
@click.argument("file")
@taking(options.REPORT)
def report(**given: Any) -> None:
    """Write a finished study as a Word document or a page.

    STUDY is the folder that --out named, or a file of results. FILE ends in .docx or .html.
    """
    from bayesel.cli.report import run_report

    run_report(given)
