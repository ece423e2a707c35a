"""The options of the commands, in groups. A key here is also a key of a study file."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bayesel.errors import Message
from bayesel.methods.registry import DEFAULT_METHODS

Group = dict[str, dict[str, Any]]
Given = dict[str, Any]
"""A command's options as typed, by key."""

SEED = 1
FAMILY_NAMES = (
    *("binomial", "gaussian", "poisson", "negative_binomial", "ordinal", "multinomial"),
    *("cox", "fine_gray", "gamma"),
)
"""The keys of `FAMILIES`, which takes longer to import than a mistyped name should."""
_FLAGS = {
    "header": "--header-row",
    "event": "--outcome COLUMN=EVENT, or --survival TIME,STATUS=EVENT",
    "ranks_only": "--score",
}
"""For the Python arguments that have no flag of their own name."""


def repeating(metavar: str, text: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar, "help": text}


def single(metavar: str, text: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **settings}


def count(text: str, least: int = 1, **settings: Any) -> dict[str, Any]:
    return single("N", text, type=click.IntRange(least), **settings)


def flag(text: str) -> dict[str, Any]:
    return {"is_flag": True, "help": text}


READING: Group = {
    "categorical": repeating("A,B", "Columns whose numbers are codes."),
    "missing": repeating(
        "[COLUMN=]CODE", "A code that means missing, as chol=0, or as -99 for all columns. Repeats."
    ),
    "drop": repeating("A,B", "Columns to leave out."),
    "sheet": single("TEXT", "The workbook's sheet, by name or number."),
    "header_row": single(
        "N[-M]", "The row of the names, should detection fail. With N-M, data start after row M."
    ),
    "date_order": {"type": click.Choice(["dmy", "mdy"]), "help": "How to read 01/02/2024."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark, where it is unclear."},
    "separator": single("TEXT", "Between fields, should detection fail: a character, or 'tab'."),
    "encoding": single("TEXT", "The text encoding, should detection fail, such as cp1250."),
}
OUTCOMES: Group = {
    "outcome": repeating("COLUMN", "A column, or a condition: status=dead, 'num>0'. Repeats."),
    "survival": repeating("TIME,STATUS[=CODE]", "A time to event, and the event's code. Repeats."),
    "censored": repeating("CODE", "The status that means censored, if it is not 0."),
    "censoring": repeating("independent", "One censoring curve for all, whatever the data say."),
    "ties": repeating("efron|breslow", "How Cox treats tied times. By default efron."),
    "entry": repeating("COLUMN", "When each patient came under observation, on TIME's clock."),
    "strata": repeating("COLUMN", "Give each of its levels its own baseline hazard."),
    "within": repeating("TIME", "Count only events by this time, as in dead within 180 days."),
    "family": repeating(
        "NAME",
        "Such as binomial, gaussian, poisson or ordinal. With several outcomes, this and the "
        "options like it take OUTCOME=VALUE.",
    ),
    "levels": repeating("A,B,C", "The outcome's categories, the lowest or the reference first."),
    "exposure": repeating("COLUMN", "The time at risk of a count."),
    "trials": repeating("COLUMN", "The outcome counts events out of this many."),
    "weights": single("COLUMN", "A survey's sampling weights."),
    "groups": single(
        "COLUMN", "A patient's ID, whose rows stay together. By default, one that repeats."
    ),
    "predictors": repeating("A,B", "The only candidates. By default, all other columns."),
}
METHODS: Group = {
    "force": repeating("A,B", "Terms that every model keeps."),
    "formula": single("TEXT", "The candidate terms, as in 'ns(age, df=3) + sex * smoker'."),
    "reference": single("TEXT", "A richer model to project, as in 'y ~ . + (1|site)'."),
    "impute": {
        "type": click.Choice(["regression", "chained", "indicator"]),
        "help": "How gaps are filled. By default regression.",
    },
    "shapes": {
        "type": click.Choice(["auto", "linear"]),
        "help": "Whether a number may enter as a logarithm or a bend. By default the Bayesian "
        "methods learn that.",
    },
    "trust": repeating("A,B", "Columns whose extreme values are real, and are used as they are."),
    "imputations": count("Completed tables for the Bayesian methods to pool."),
    "size": single("RULE|N", "default, one_se, within, explained, or a number of terms."),
    "costs": repeating("NAME=PRICE,...", "The price of each column or panel."),
    "panels": repeating("NAME=A,B", "Columns that are paid for together. Repeats."),
    "budget": single("PRICE", "The most that the kept terms may cost.", type=float),
    "set_aside": single("LEVEL", "Leave out a term whose strongest level this is: 'not taken'."),
    "set": repeating("[METHOD.]OPTION=VALUE", "Any method's option: lasso.rule=one_se. Repeats."),
    "counts": single("COLUMN", "How many identical patients each row stands for."),
    "horizon": repeating("T,T", "The time or times by which risks of survival outcomes are given."),
    "level": single("SHARE", "Of every interval.", type=float, default=0.95, show_default=True),
    "labels": single("FILE", "A table of name, label, unit and levels, for the report."),
}
_NAMES = "A,B,..."
SELECT: Group = {"method": repeating(_NAMES, "By default projection. See the names below.")}
COMPARE: Group = {
    "methods": repeating(_NAMES, f"By default {', '.join(DEFAULT_METHODS)}."),
    "folds": count("Folds of cross-validation. By default 5.", least=2),
    "repeats": count("Repeats of cross-validation. By default 5."),
    "optimism": count("Bootstrap resamples to correct for optimism, in place of folds.", least=2),
    "sites": single("COLUMN", "Hold out each site in turn, in place of folds."),
    "external": repeating("FILE|CONDITION", "Another cohort, or rows such as site=va. Repeats."),
    "no_cv": flag("Validate on the external cohort alone."),
    "baseline": single("METHOD", "What the others are compared with. By default the first."),
    "threshold": single(
        "RISK", "For sensitivity and specificity. By default the event rate.", type=float
    ),
    "by": repeating("A,B", "Subgroups: sex, age (in thirds), age:50:70 or 'age>=65'."),
    "metrics": repeating("A,B", "The measures to print, or 'all'. The files hold all."),
    "no_importance": flag("Skip permutation importance."),
    "points": flag("Validate every method's bedside score, not only the leading selector's."),
}
PUBLISHED: Group = {
    "published": repeating("[NAME=]EQUATION", "A linear predictor: '-5 + 0.03 * age'. Repeats."),
    "baseline_risk": repeating(
        "[NAME=][TIME:]RISK", "For survival, a published model's risk where its equation is 0."
    ),
    "risks": repeating("[NAME=]COLUMN", "A column of another model's risks, from 0 to 1. Repeats."),
    "score": repeating("[NAME=]EQUATION", "A score or column of points that only ranks. Repeats."),
}
SAVED: Group = {"saved": repeating("FILE", "A saved model, to score without refitting. Repeats.")}
NEW_COHORT: Group = {
    **{key: settings for key, settings in OUTCOMES.items() if key != "predictors"},
    **{key: METHODS[key] for key in ("counts", "horizon", "level", "labels", "trust")},
    **{key: COMPARE[key] for key in ("by", "threshold", "metrics")},
}
VALIDATE: Group = {
    "sites": single("COLUMN", "Give each site's figures, and how they vary."),
    "baseline": single("MODEL", "What the others are compared with. By default the first."),
    "resamples": count("Bootstrap samples for the intervals.", 2, default=500, show_default=True),
    "importance": flag("Measure permutation importance."),
}
UPDATE: Group = {
    "how": {
        "type": click.Choice(["intercept", "slope"]),
        "default": "intercept",
        "show_default": True,
        "help": "Refit the intercept or baseline hazard, or that and the slope.",
    },
    **{key: COMPARE[key] for key in ("folds", "repeats", "optimism")},
}
AS_GIVEN = ("baseline", "threshold", "level", "labels")
"""The options that go to `compare` unchanged, under the same names."""
SEEDED: Group = {"seed": count("Repeats a run exactly.", least=0, default=SEED, show_default=True)}
LOCAL: Group = {
    "out": single("DIR", "A folder for the results."),
    "overwrite": flag("Replace what --out holds from before."),
    "jobs": single("N", "Processes to use. By default one for each core.", type=int),
    "json": flag("Print one JSON document."),
}
RUNNING: Group = LOCAL | {
    "out": single("DIR", "For the report, tables and models. An interrupted run resumes from it."),
    "scheduler": single("ADDRESS", "Run the splits on this Dask cluster."),
}
"""How and where a study runs, which changes no result."""
SCREENING: Group = {
    "adjust": repeating("A,B", "The columns in every screening model, such as age,sex."),
    "priors": repeating("A,B", "Any of likelihood, flat and horseshoe. By default all."),
    "validate": repeating("A,B", "The priors to cross-validate. By default the first."),
    "not_taken": single("LEVEL", "A level that means that the marker is missing."),
    "folds": count("Folds of cross-validation. By default 5.", least=2),
    "repeats": count("Repeats of cross-validation. By default 20."),
}
EXPLORE: Group = {
    "cohorts": single("COLUMN", "Also compare the characteristics between these cohorts."),
    "screen": flag("Also fit each marker alone, and cross-validate its gain."),
}
PREDICT: Group = {
    "id": repeating("A,B", "Columns to carry through. By default, those named like an ID."),
    "time": repeating("T,T", "For survival, the times of the risks. By default the horizon."),
    "outcome": repeating("NAME", "Which of a model's outcomes. By default all."),
    "method": single("NAME", "Which model, if the file holds a study's results."),
    "level": METHODS["level"],
    "new_outcome": flag("Add limits for a patient's own number or count, beside the mean's."),
    "out": single("FILE.csv", "Write the predictions here."),
    "overwrite": flag("Replace the file if it exists."),
    "json": LOCAL["json"],
}
REPORT: Group = {
    "method": single("NAME", "The method to lead with. By default a projection, or a selector."),
    "labels": METHODS["labels"],
    "overwrite": PREDICT["overwrite"],
}


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def with_flags(text: str) -> str:
    """The library's messages name Python arguments, so the flags for those are added."""
    message = Message.of(text)
    flags = ", ".join(_FLAGS.get(option, flag_of(option)) for option in message.options)
    if flags:
        message += f" On the command line: {flags}."
    return Message(message, anonymous=message.anonymous)


def taking(*groups: Group) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for key, settings in reversed([item for group in groups for item in group.items()]):
            if "default" not in settings and not {"multiple", "is_flag"} & settings.keys():
                settings = settings | {"multiple": True, "callback": _at_most_once}
            command = click.option(flag_of(key), **settings)(command)
        return command

    return decorate


def _at_most_once(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """Left to itself, click keeps the last value and ignores the others."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} is given twice, but takes one value.", context)
    if "" in values:  # most likely a shell variable that is not set
        raise click.UsageError(f"{option.opts[0]} is empty.", context)
    return values[0] if values else None


def is_condition(external: str) -> bool:
    return bool(re.search("[=<>≤≥]", external)) and not Path(external).expanduser().exists()


def items(texts: tuple[str, ...]) -> list[str]:
    """The parts of options that take a list, whether repeated or joined by commas."""
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]
