"""A methods section, from the settings that were used."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from bayesel.data.labels import name_list
from bayesel.errors import counted
from bayesel.projection import sizes
from bayesel.report import reading
from bayesel.report.tables import Table
from bayesel.report.wording import joined, percent
from bayesel.validation import intervals
from bayesel.validation.optimism import PLUS_632
from bayesel.validation.results import Results

Options = Mapping[str, Any]

MODELS = {
    "binomial": "logistic regression",
    "gaussian": "linear regression",
    "poisson": "Poisson regression",
    "negative_binomial": "negative binomial regression",
    "ordinal": "cumulative logit regression",
    "multinomial": "multinomial logistic regression",
    "cox": "proportional hazards regression",
    "fine_gray": "Fine and Gray's proportional subdistribution hazards regression",
}
LIMITS = {
    intervals.PATIENTS: "bootstrap samples of the patients' cross-validated predictions, "
    "widened for the models' shared training rows",
    intervals.CORRECTED: "Nadeau and Bengio's corrected resampled t in cross-validation",
    intervals.ACROSS_SITES: "Student's t across sites",
    intervals.DELONG: "DeLong's method for an external AUC",
    intervals.BOOTSTRAP: "bootstrap percentiles in the external cohort",
    intervals.SHIFTED: "the location-shifted bootstrap for figures corrected for optimism",
    intervals.SUBTRACTED: "percentiles of a corrected figure whose apparent value varies little",
}
_REGRESSION = (
    "a missing predictor value was replaced by its expected value (for a category, each level's "
    "probability) under a linear regression on the patient's other predictors, estimated by the "
    "EM algorithm without the outcome (regression imputation)"
)
IMPUTATIONS = {
    "regression": f"{_REGRESSION}, and a predictor with ten or more gaps had a missing indicator",
    "chained": _REGRESSION,
    "indicator": "a missing number took the median and a missing category the levels' frequencies, "
    "except that with ten or more gaps a number had a missing indicator and a category a level",
}
# What was done for results stored in format version 1, without and with impute="chained".
VERSION_1_IMPUTATIONS = (
    "a missing number took the median and an indicator, and a missing category was a level",
    "a missing predictor value was predicted by regression on the patient's other predictors, "
    "without the outcome (regression imputation)",
)
# These options may have an entry for each patient.
BY_ROW = ("folds", "resamples")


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


def _data(results: Results) -> Iterator[str]:
    for cohort, rows in results.cohorts.groupby("cohort", sort=False):
        first = rows.iloc[0]
        groups = f" in {first['groups']:,} groups" * bool(first["groups"] < first["rows"])
        if identifier := results.settings.get("grouped_by", {}).get(cohort):
            groups += f" (the patients, by the repeated identifier {identifier})"
        lost = counted(int(first["missing_outcomes"]), "row")
        left_out = f", after {lost} without an outcome" * bool(first["missing_outcomes"])
        left_out += " had been left out" * bool(left_out)
        yield f"The {cohort} cohort had {first['rows']:,} rows{groups}{left_out}."
    for row in results.outcomes.itertuples():
        horizon = "" if pd.isna(row.horizon) else f", with risks scored at time {row.horizon:g}"
        model = MODELS.get(row.family, row.family)
        yield f"The regression model for {row.description} was {model}{horizon}."
    if results.settings.get("sampled"):
        yield "Rows had sampling weights, in the fits and in the measures of performance."
    elif results.settings["weighted"]:
        yield "Rows were weighted."


def _missing(about: Options) -> str:
    count = about["parameters"].get("imputations", 1)
    if "impute" in about:
        how = IMPUTATIONS[about["impute"]]
    else:
        is_chained = count > 1 or about["parameters"].get("impute") == "chained"
        how = VERSION_1_IMPUTATIONS[is_chained]
    if count == 1:
        return how
    return (
        f"{how}. That model was estimated {count} times, and the posterior draws of the {count} "
        "fits were pooled. No residual noise was added, so this is not conventional multiple "
        "imputation"
    )


def _models(results: Results) -> Iterator[str]:
    handling: dict[str, list[str]] = {}
    for name, about in results.methods.items():
        options = about["parameters"]
        describe = DESCRIPTIONS.get(about["class"], lambda _: "was a method of the authors' own")
        yield f"“{name}” {describe(options)}."
        path = results.details.get(name, {}).get("path_")
        if isinstance(path, dict) and path["validation"] != options["validate"]:
            yield "Leave-one-out was not reliable for its final fit, which used K-fold instead."
        if isinstance(path, dict) and path.get("wide") and options["size"] == "default":
            yield (
                "With more columns than rows, a size within a standard error of the reference's "
                "predictive density was enough, whatever its share of the divergence."
            )
        if formula := options.get("formula"):
            yield f"Its candidates were {formula}."
        if force := options.get("force"):
            yield f"It always kept {joined(name_list(force))}."
        handling.setdefault(_missing(about), []).append(f"“{name}”")
    for how, names in handling.items():
        yield f"For {joined(names) if len(handling) > 1 else 'each method'}, {how}."
    if any("impute" in about for about in results.methods.values()):
        yield (
            "Any number far beyond the rest of its column was held at the end of the others' "
            "range, and any code such as 999 was taken as missing, by limits learned from the "
            "training rows."
        )


def _measures(results: Results) -> Iterator[str]:
    estimates = results.estimates
    if (estimates["interval"] == intervals.PATIENTS).any():
        yield (
            "In cross-validation, discrimination was averaged over the folds, and the other "
            "measures were computed on each repeat's pooled predictions."
        )
        if (estimates["metric"] == "calibration_slope").any():
            yield (
                "For the calibration slope the linear predictor was centred within folds, and a "
                "regression's slope was extrapolated from the folds' training size to all the rows."
            )
    if len(blended := estimates.loc[estimates["note"] == PLUS_632, "method"].unique()):
        yield (
            f"For {joined(f'“{name}”' for name in blended)}, which can memorise rows, the "
            "bootstrap's figures are Efron and Tibshirani's .632+, and calibration is out of bag."
        )
    if results.settings.get("censoring_groups"):
        yield (
            "Censoring depended on the predictors, so the Kaplan-Meier censoring weights were "
            "estimated within groups of like follow-up, formed from a Cox model of the time to "
            "censoring."
        )
    if results.settings.get("short_follow_up"):
        yield "Groups whose follow-up ended before the horizon were left out of the measures at it."


def _validation(results: Results) -> Iterator[str]:
    settings = results.settings
    if not results.schemes:
        yield "The final models were fitted to all the rows, and were not validated."
    else:
        schemes = (about["description"] for about in results.schemes.values())
        yield f"Validation: {'; '.join(text[0].lower() + text[1:] for text in schemes)}."
        if any("external" not in about["kind"] for about in results.schemes.values()):
            yield (
                "The methods shared the same splits. In each, imputation, tuning, selection and "
                "fitting were repeated on the training rows alone"
                + ", and a group's rows stayed together" * settings["grouped"]
                + "."
            )
        mains = dict.fromkeys(reading.headlines(results).values())
        yield f"The main measure was {joined(reading.metric_label(results, m) for m in mains)}."
        yield from _measures(results)
        used = [
            text for kind, text in LIMITS.items() if (results.estimates["interval"] == kind).any()
        ]
        if used:
            yield f"The {percent(settings['level'])} intervals came from {joined(used)}."
        if (results.estimates["metric"] == "sensitivity").any():
            yield f"Sensitivity and specificity are at a risk of {reading.thresholds(results)}."
    own, python = results.versions["bayesel"], results.versions["python"]
    yield f"We used bayesel {own} on Python {python}, with the seed {results.seed}."


def paragraphs(results: Results) -> list[str]:
    return [" ".join(part(results)) for part in (_data, _models, _validation)]


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return f"({', '.join(_options(value))})" if isinstance(value, dict) else str(value)


def _options(parameters: Options) -> Iterator[str]:
    for key, value in parameters.items():
        if key in BY_ROW and isinstance(value, list | dict):
            yield f"{key} = ({len(value)} given)"
        elif value is not None:
            yield f"{key} = {_written(value)}"


def settings(results: Results) -> Iterator[Table]:
    rows = [
        (name, about["class"], "; ".join(_options(about["parameters"])))
        for name, about in results.methods.items()
    ]
    yield Table.of(
        "Each method's options", pd.DataFrame(rows, None, ["method", "class", "options"])
    )
    found = {**results.versions, "seed": str(results.seed)}
    yield Table.of("Versions and seed", pd.DataFrame(found.items(), None, ["name", "value"]))
