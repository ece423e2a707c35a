"""What each method did, in words, from its options."""

from collections.abc import Callable, Mapping
from typing import Any

from bayesel.errors import counted
from bayesel.projection import sizes
from bayesel.report.wording import percent

Options = Mapping[str, Any]


def _size_rule(options: Options) -> str:
    size, threshold = options["size"], options["threshold"]
    if not isinstance(size, str):
        return f"The size was fixed at {counted(size, 'term')} beyond any forced ones"
    share = threshold or (sizes.DEFAULT_EXPLAINED if size == "default" else sizes.EXPLAINED)
    removed = f"removed {share * 100:g}% of the divergence from the reference"
    condition = {
        "default": f"{removed} and, within a standard error, kept {percent(sizes.GAIN_KEPT)} of "
        "its gain in expected log predictive density (no term, if it gained next to nothing)",
        "explained": removed,
        "one_se": f"came within {threshold or 1:g} standard error of the reference's expected log "
        "predictive density",
        "within": f"came within {threshold or sizes.ELPD_MARGIN:g} of the reference's expected log "
        "predictive density",
    }[size]
    return f"The size was the smallest that {condition}"


def _projection(options: Options) -> str:
    reference = options["reference"]
    formula = f" ({reference})" if isinstance(reference, str) else ""
    search = {"l1": "L1 search", "forward": "forward search"}.get(options["search"], "a search")
    checked = {
        "loo": "repeated in Pareto-smoothed leave-one-out cross-validation",
        "kfold": f"repeated in {options['folds']}-fold cross-validation",
        None: "run once, without validation",
    }[options["validate"]]
    costs = " by gain per cost" * bool(options["costs"])
    costs += "" if options["budget"] is None else f" within a budget of {options['budget']:g}"
    return (
        f"was projection predictive selection. A Bayesian reference model{formula} with a "
        f"regularised horseshoe prior was sampled by NUTS. Terms were ranked{costs} in {search} on "
        f"{options['clusters']} clusters of draws, which was {checked}. {_size_rule(options)}, "
        f"and up to {options['draws']} draws were projected onto those terms"
    )


def _lasso(options: Options) -> str:
    folds = f"{options['folds']}-fold " if isinstance(options["folds"], int) else ""
    rule = {
        "min": f"of least deviance in {folds}cross-validation",
        "one_se": f"chosen by the one-standard-error rule in {folds}cross-validation",
        "bic": "of least BIC",
    }[options["rule"]]
    return f"was the {'group ' * options['group']}LASSO, at the penalty {rule}"


def _steps(options: Options) -> str:
    by = "p-values" if options["criterion"] == "p" else options["criterion"].upper()
    given = [f"{options[key]:g} to {key}" for key in ("enter", "stay") if options[key] is not None]
    return f"{options['direction']} selection by {by}" + f" ({', '.join(given)})" * bool(given)


def _resampled(options: Options, samples: str) -> str:
    count = len(options["resamples"]) if options["resamples"] else options["n_resamples"]
    if options["size"] is not None:
        rule = f"the first {options['size']}"
    elif options["min_frequency"] is not None:
        rule = f"those that scored at least {options['min_frequency']:g}"
    else:
        rule = "terms in that order until the gains were negligible"
    return f"ranked the terms by {_steps(options)} in {count:,} {samples}, and refitted {rule}"


def _babic(options: Options) -> str:
    kept = {
        "babic": "the terms of best average normalised BIC (baBIC) in backward elimination",
        "individual": "each outcome's own terms of least BIC",
    }.get(options["combine"], f"the {options['combine']} of the outcomes' terms of least BIC")
    search = "the LASSO" if options["search"] == "lasso" else "backward elimination"
    return f"refitted {kept}, with each outcome's own best model found by {search}"


def _learner(options: Options) -> str:
    estimator = options["estimator"]
    name = estimator["class"] if isinstance(estimator, dict) else str(estimator).replace("_", " ")
    return f"was a machine-learning model ({name}) on standardised columns"


DESCRIPTIONS: dict[str, Callable[[Options], str]] = {
    "Projection": _projection,
    "Horseshoe": lambda _: "kept every term under a regularised horseshoe prior, sampled by NUTS",
    "FlatPrior": lambda _: "kept every term under a flat prior, sampled by NUTS",
    "Full": lambda _: "fitted every term by maximum likelihood",
    "Preselected": lambda _: "fitted terms that had been chosen beforehand, outside validation",
    "Lasso": _lasso,
    "LassoFrequency": lambda options: (
        f"refitted the terms that at least {percent(options['min_frequency'])} of "
        f"{options['folds'] * options['repeats']} LASSO fits to cross-validation folds kept"
    ),
    "Stepwise": lambda options: f"was {_steps(options)}",
    "BootstrapFrequency": lambda options: _resampled(options, "bootstrap resamples"),
    "RandomSplit": lambda options: _resampled(options, "random splits"),
    "BaBIC": _babic,
    "Learner": _learner,
}
