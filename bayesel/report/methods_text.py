"""A methods section, from the settings that were used."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bayesel.errors import counted
from bayesel.families import FAMILIES
from bayesel.methods.base import SHAPED
from bayesel.report import participants, reading, sample_size, survival, transport
from bayesel.report.naming import codebook, outcome_described
from bayesel.report.table import Table
from bayesel.report.wording import capital, quoted
from bayesel.validation import intervals
from bayesel.validation.intervals import PLUS_632
from bayesel.validation.results import Results
from bayesel.wording import joined, percent

LIMITS = {
    intervals.PATIENTS: "a bootstrap of the patients' cross-validated predictions (widened for the "
    "models' shared training rows)",
    intervals.CORRECTED: "Nadeau and Bengio's corrected resampled t in cross-validation",
    intervals.ACROSS_SITES: "Student's t across sites",
    intervals.DELONG: "DeLong's method for an external AUC",
    intervals.BOOTSTRAP: "bootstrap percentiles in the external cohort",
    intervals.SHIFTED: "the location-shifted bootstrap for figures corrected for optimism",
    intervals.SUBTRACTED: "percentiles of a corrected figure whose apparent value varies little",
}
# These options may have an entry for each patient.
BY_ROW = ("folds", "resamples")


def _data(results: Results) -> Iterator[str]:
    for cohort, rows in results.cohorts.groupby("cohort", sort=False):
        first = rows.iloc[0]
        groups = f" in {first['groups']:,} groups" if first["groups"] < first["rows"] else ""
        if identifier := results.settings.get("grouped_by", {}).get(cohort):
            groups += f" (the patients, by the repeated identifier {identifier})"
        left_out = ""
        if lost := int(first["missing_outcomes"]):
            left_out = f", after {counted(lost, 'row')} without an outcome had been left out"
        name = participants.cohort_name(results, str(cohort))
        yield f"The {name} had {first['rows']:,} rows{groups}{left_out}."
    for row in results.outcomes.itertuples():
        outcome, horizon = outcome_described(results, row.outcome), ""
        if not pd.isna(row.horizon):
            horizon = f", with risks scored at {reading.time_of(results, row.outcome, row.horizon)}"
        yield f"The regression model for {outcome} was {FAMILIES[row.family].regression}{horizon}."
    if results.settings.get("sampled"):
        yield "Rows had sampling weights, in the fits and in the measures of performance."
    elif results.settings["weighted"]:
        yield "Rows were weighted."
    if results.settings.get("clustered") or results.settings.get("sampled"):
        kind = "cluster" if results.settings["clustered"] else "design-based"
        yield (
            f"Intervals of maximum-likelihood fits used the {kind} sandwich variance. Test "
            "statistics, information criteria and posteriors were corrected by each term's design "
            "effect (Rao and Scott; Lumley and Scott)."
        )
    found = [name for one in results.accounts.values() for name in one.overdispersed]
    if found:
        yield (
            f"The counts of {joined(map(codebook(results).term, dict.fromkeys(found)))} were "
            "overdispersed, so variances, "
            "tests, information criteria and posteriors were scaled by the estimated dispersion."
        )


def _models(results: Results) -> Iterator[str]:
    for name, account in results.accounts.items():
        yield f"“{name}” {account.procedure}."
        forced, labels = joined(account.forced), joined(map(codebook(results).term, account.forced))
        for remark in account.remarks:
            if remark != SHAPED:
                yield remark.replace(f"kept {forced}.", f"kept {labels}.")
    if shaped := reading.shaped(results):
        yield f'For {quoted(shaped)} (shapes="auto"), {SHAPED[0].lower()}{SHAPED[1:]}'
    if 0 < len(shaped) < len(results.methods):
        yield "The other methods took each term as it was given."


def _gaps(results: Results) -> Iterator[str]:
    if participants.is_complete(results):
        yield "No predictor value was missing."
        return
    handling: dict[str, list[str]] = {}
    for name, account in results.accounts.items():
        handling.setdefault(account.imputation, []).append(f"“{name}”")
    for how, names in handling.items():
        if len(results.methods) == 1:
            yield f"{capital(how)}."
        else:
            yield f"For {joined(names) if len(handling) > 1 else 'each method'}, {how}."


def _extremes(results: Results) -> Iterator[str]:
    if any(account.holds_extremes for account in results.accounts.values()):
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
                "regression's slope was corrected for the folds' smaller training sets (Burman)."
            )
    if len(blended := estimates.loc[estimates["note"] == PLUS_632, "method"].unique()):
        yield (
            f"For {quoted(blended)}, which can memorise rows, the "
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
        if any(about["internal"] for about in results.schemes.values()):
            together = ", and a group's rows stayed together" if settings["grouped"] else ""
            if len(results.methods) > 1:
                yield "The methods shared the same splits."
            if reading.developed(results):
                yield (
                    "In each split, imputation, tuning, selection and fitting were repeated on the "
                    f"training rows alone{together}."
                )
            if reading.updated(results):
                yield f"In each split, the update was made on the training rows alone{together}."
        mains = dict.fromkeys(reading.headlines(results).values())
        yield f"The main measure was {joined(reading.metric_labels(results)[m] for m in mains)}."
        if len(results.calibration):
            yield "Calibration was shown by a local linear smooth of outcomes on predictions."
        if len(results.decision):
            yield "Clinical usefulness was shown by net benefit (decision curves)."
        yield from _measures(results)
        used = [
            text for kind, text in LIMITS.items() if (results.estimates["interval"] == kind).any()
        ]
        if used:
            yield f"The {percent(settings['level'])} intervals came from {joined(used)}."
        if (results.estimates["metric"] == "sensitivity").any():
            yield f"Sensitivity and specificity are at a risk of {reading.thresholds(results)}."


def _software(results: Results) -> Iterator[str]:
    own, python = results.versions["bayesel"], results.versions["python"]
    yield f"We used bayesel {own} on Python {python}, with the seed {results.seed}."


# The sentences of each paragraph.
PARAGRAPHS = (
    (_data, sample_size.methods, participants.statistics),
    (_models, survival.methods),
    (_gaps, _extremes),
    (_validation, transport.methods_sentences, _software),
)


def paragraphs(results: Results) -> list[str]:
    return [" ".join(text for part in parts for text in part(results)) for parts in PARAGRAPHS]


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return f"({', '.join(_options(value))})" if isinstance(value, dict) else str(value)


def _options(parameters: Mapping[str, Any]) -> Iterator[str]:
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
