"""`bayesel sample-size`: the patients needed to develop or to validate a model."""

from typing import Any

import click

from bayesel.cli import options
from bayesel.cli.checks import check_typing
from bayesel.cli.options import Given, Group, count, flag, repeating, single, taking
from bayesel.errors import DataError

OF_THE_FUNCTION: Group = {
    "parameters": count("Candidate parameters, before any selection."),
    "prevalence": single("SHARE", "Of a yes-or-no outcome.", type=float),
    "rate": single("NUMBER", "Events per patient and unit of time.", type=float),
    "horizon": single("TIME", "The time by which the risk is predicted.", type=float),
    "follow_up": single("TIME", "The mean time until the event or censoring.", type=float),
    "mean": single("NUMBER", "Of a continuous outcome.", type=float),
    "sd": single("NUMBER", "Its standard deviation.", type=float),
    "r2": single("SHARE", "The expected R²: Cox and Snell's, unless continuous.", type=float),
    "auc": single("SHARE", "In place of --r2, the expected AUC, or C for survival.", type=float),
    "formula": single("TEXT", "The candidate terms, whose parameters are counted in DATA."),
    "shrinkage": single("SHARE", "The least calibration slope. By default 0.9.", type=float),
    "validation": flag("For a cohort that is to validate a model."),
}
OTHERS: Group = {
    "predictors": repeating("A,B", "The columns of DATA to count, in place of --formula."),
    "json": options.LOCAL["json"],
}


@click.command("sample-size")
@click.argument("data", required=False)
@taking(OF_THE_FUNCTION, OTHERS, options.READING)
def sample_size(**given: Any) -> None:
    """Give the patients needed to develop or validate a model.

    These are Riley's criteria. Describe the outcome by --prevalence, by --rate, --horizon and
    --follow-up, or by --mean and --sd. Give --parameters, or DATA in which to count them.
    """
    check_typing(given)
    from bayesel.data.plain import json_text
    from bayesel.validation.sample_size import sample_size

    stated = {key: given[key] for key in OF_THE_FUNCTION if given[key] is not None}
    size = sample_size(**stated, data=_predictors(given))
    click.echo(json_text(vars(size)) if given["json"] else str(size))


def _predictors(given: Given) -> Any:
    if given["data"] is None:
        if given["predictors"] or given["formula"]:
            raise DataError("To count parameters, give a file that shows the predictors' levels.")
        return None
    if not (given["predictors"] or given["formula"] or given["drop"]):
        raise DataError(
            "Say which columns are candidates, with --predictors, --formula or --drop, so that "
            "the outcome is not counted."
        )
    from bayesel.cli.reading import reading_of
    from bayesel.data.labels import find_names
    from bayesel.data.reading import Source

    source = Source(given["data"], reading_of(given)).correct()
    names = list(source.cells.columns)
    dropped = find_names(given["drop"], names, "--drop")
    wanted = find_names(given["predictors"], names, "--predictors")
    return source.table(wanted or [name for name in names if name not in dropped])
