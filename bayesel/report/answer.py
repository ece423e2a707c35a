"""The opening answer, in words that claim no more than the tables do."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from bayesel.errors import counted
from bayesel.fitting.tables import each_outcome
from bayesel.report import concerns, reading, sample_size, survival, transport_concerns
from bayesel.report.brackets import limits, with_limits
from bayesel.report.naming import codebook
from bayesel.report.reading import rows_of
from bayesel.report.wording import capital, number, quoted
from bayesel.validation import intervals
from bayesel.validation.intervals import OPTIMISTIC, OUT_OF_BAG, PLUS_632
from bayesel.validation.results import AVERAGE, Results
from bayesel.wording import joined, percent

# The bootstrap's limits and a spread over splits are no test of a difference.
TESTS = (
    intervals.PATIENTS,
    intervals.CORRECTED,
    intervals.ACROSS_SITES,
    intervals.DELONG,
    intervals.BOOTSTRAP,
)
OVERALL = {"brier": "Brier score", "log_score": "log score"}
# Each yields sentences about the leading method, if something is wrong. The gravest come first.
CONCERNS = (
    concerns.performance,
    transport_concerns.between_sites,
    transport_concerns.between_subgroups,
    sample_size.too_small,
    survival.not_proportional,
    concerns.missing_inputs,
    concerns.own_warnings,
)
CLEARLY = (
    "“Clearly” means that the interval of the paired difference excludes zero, with no adjustment "
    "for the number of comparisons. An unclear difference does not show that two methods are "
    "equal, and a clear one may be too small to matter."
)
NO_VERDICT = (
    "This run cannot say whether any method is clearly better. That needs paired intervals from "
    "cross-validation, held-out sites or an external cohort."
)
FEW_RESAMPLES = 50
ROUNDING_ERROR = 1e-12
MEANINGS = {
    "auc": "The AUC is the chance that a patient with the outcome gets a higher risk than one "
    "without: 0.5 is guessing and 1 is perfect.",
    "c_index": "C is the chance that, of two patients, the one who fares worse gets the higher "
    "risk: 0.5 is guessing and 1 is perfect.",
    "rmse": "The RMSE is the typical error of a prediction, in the outcome's units.",
    "calibration_slope": "A calibration slope of 1 is ideal; below 1, predictions are too extreme.",
}


@dataclass(frozen=True)
class Answer:
    """`terms` is by outcome if their terms differ, and otherwise has the one key "".

    `concerns` are about the leading model, and `notes` about no one method.
    """

    kept: str
    terms: dict[str, list[str]]
    performance: list[str]
    concerns: list[str]
    comparison: list[str]
    reading: str
    notes: list[str]


def title(results: Results) -> str:
    """As TRIPOD+AI asks, it says what is predicted and what kind of study this is."""
    study = "development and validation" if results.schemes else "development"
    if not reading.developed(results):
        study = "updating" if reading.updated(results) else "external validation"
    outcomes = joined(map(codebook(results).label, results.outcomes["outcome"]))
    return f"{outcomes}: {study} of a prediction model"


def concerns_about(results: Results, method: str | None) -> list[str]:
    return [sentence for find in CONCERNS for sentence in find(results, method)] if method else []


def answer(results: Results, method: str | None) -> Answer:
    if method is None:
        failed = "No method could be fitted to all the rows. The failed fits give the reasons."
        return Answer(failed, {}, [], [], [], "", results.notes)
    account, book = results.accounts[method], codebook(results)
    own = {name: set(rows["term"]) for name, rows in each_outcome(account.summary).items()}
    terms = {"": list(account.selected or [])}
    if len(results.outcomes) > 1 and terms[""]:
        names = results.outcomes["outcome"]
        each = {name: [t for t in terms[""] if t in own.get(name, ())] for name in names}
        terms = terms if all(kept == terms[""] for kept in each.values()) else each
    performance = [*_validated(results, method)] or [*_unvalidated(results, method)]
    verdicts = [*_comparison(results)]
    verdicts += _unequal_shapes(results) if verdicts else ()
    return Answer(
        _kept(results, method),
        {book.term(name): list(map(book.term, kept)) for name, kept in terms.items()},
        performance,
        concerns_about(results, method),
        verdicts or ([NO_VERDICT] if len(results.methods) > 1 else []),
        " ".join([*_glossary(results, method), *([CLEARLY] if verdicts else [])]),
        concerns.general_notes(results),
    )


def _kept(results: Results, method: str) -> str:
    account, book = results.accounts[method], codebook(results)
    kept, offered = len(account.selected or []), counted(len(account.candidates), "candidate term")
    if method not in reading.developed(results):
        use = "recalibrated to" if method in reading.updated(results) else "applied unchanged to"
        return f"“{method}” is an existing model of {counted(kept, 'term')}, {use} these patients."
    if not kept:
        return f"“{method}” keeps none of the {offered}, so it predicts the same for everyone."
    if kept == len(account.candidates):
        return f"“{method}” {'keeps' if account.selects else 'uses'} every one of the {offered}."
    forced = f" Forced in: {joined(map(book.term, account.forced))}." if account.forced else ""
    return f"“{method}” keeps {kept} of the {offered}.{forced}"


def _validated(results: Results, method: str) -> Iterator[str]:
    for scheme, about in reading.main_schemes(results).items():
        for outcome, main in reading.headlines(results).items():
            rows = rows_of(results.estimates, scheme=scheme, method=method, outcome=outcome)
            rows = rows.set_index("metric").dropna(subset="estimate")
            if main not in rows.index:
                continue
            figures = [f"{reading.metric_labels(results)[main]} {with_limits(rows.loc[main])}"]
            for metric in rows.index.intersection(["calibration_slope", "observed_expected"]):
                label = reading.metric_labels(results)[metric].lower()
                figures.append(f"{label} {with_limits(rows.loc[metric], 2)}")
            caveats = "".join(_caveats(results, scheme, method, rows.loc[main]))
            where = f"{about['title']}{reading.for_outcome(results, outcome)}"
            yield f"{where}: {', '.join(figures)}.{caveats}"


def _caveats(results: Results, scheme: str, method: str, row: pd.Series) -> Iterator[str]:
    about = results.schemes[scheme]
    if about["corrected"]:
        yield " This is corrected for optimism"
        if is_blended := row["note"] in (PLUS_632, OUT_OF_BAG):
            yield f" as {row['note']}"
        parts = rows_of(results.optimism, method=method, outcome=row["outcome"], metric=row.name)
        for value in rows_of(parts, part="apparent")["estimate"]:
            yield f", from an apparent {number(value)}"
        yield "."
        if about["shared"] < FEW_RESAMPLES:
            yield f" With only {about['shared']} resamples, its limits are rough and too narrow."
        if is_blended:
            yield " The slope is of the out-of-bag rows."
        elif results.accounts[method].can_memorise:  # in results of format version 1
            yield " The correction is too small for a flexible learner, so it may be optimistic."
    if row["note"] == OPTIMISTIC:
        yield f" It is {row['note']}."
    if about["internal"] and (lost := about["splits"] - about["shared"] + row.undefined):
        yield f" {lost} of the {about['splits']} splits failed or gave no value, and are left out."


def _unvalidated(results: Results, method: str) -> Iterator[str]:
    why = "Validation gave no figure for it" if results.schemes else "This run had no validation"
    yield f"{why}, so how well it predicts for new patients is not established."
    account = results.accounts[method]
    if path := account.search:
        checked = "cross-validated within the search"
        if path.wide or results.methods[method]["parameters"].get("size") in ("one_se", "within"):
            checked += ", but it also chose the size, so it may be somewhat optimistic"
        status = checked if path.validation else "optimistic: these rows also chose the terms"
        for outcome, curve in path.curves.items():
            metric = reading.headlines(results)[outcome]
            own, reference = curve[metric][account.size], path.reference[metric][outcome]
            yield (
                f"Within the search{reading.for_outcome(results, outcome)}: "
                f"{reading.metric_labels(results)[metric]} {number(own)}, against "
                f"{number(reference)} for the reference model. This figure is {status}."
            )


def _glossary(results: Results, method: str) -> Iterator[str]:
    yield from (MEANINGS[main] for main in dict.fromkeys(reading.headlines(results).values()))
    if (results.estimates["metric"] == "calibration_slope").any():
        yield MEANINGS["calibration_slope"]
    if len(results.estimates):
        yield from _brackets(results)
    schemes = results.schemes.values()
    if reading.developed(results) and any(about["internal"] for about in schemes):
        yield "Internal validation tests the whole procedure, whose terms vary between splits."
    is_new = method in (*reading.developed(results), *reading.updated(results))
    if is_new and all(about["internal"] for about in schemes):
        yield "The model has not been tested on an external cohort."


def _brackets(results: Results) -> Iterator[str]:
    shown = results.estimates[results.estimates["metric"] != "terms"]
    kinds = shown.loc[shown["scheme"].isin(reading.main_schemes(results)), "interval"].unique()
    spreads, level = list(filter(intervals.is_spread, kinds)), results.settings["level"]
    if {*kinds} - {*spreads, intervals.NONE}:
        unless = ", unless they say “spread”" if spreads else ""
        yield f"Brackets hold {percent(level)} intervals{unless}."
    yield from (f"{capital(limits(kind, level))}." for kind in spreads)


def _judged(results: Results) -> dict[str, str]:
    """The outcomes and metrics of the verdict: the average, where the outcomes share a metric."""
    mains = reading.headlines(results)
    first = next(iter(mains.values()))
    averaged = len(rows_of(results.pairs, outcome=AVERAGE, metric=first))
    return {AVERAGE: first} if averaged and set(mains.values()) == {first} else mains


def _comparison(results: Results) -> Iterator[str]:
    pairs = results.pairs[results.pairs["interval"].isin(TESTS) & (results.pairs["note"] == "")]
    for scheme, about in reading.main_schemes(results).items():
        for outcome, metric in _judged(results).items():
            rows = rows_of(pairs, scheme=scheme, outcome=outcome)
            if len(main := rows_of(rows, metric=metric)) and not about["corrected"]:
                sentences = [*_verdict(results, main), *_other_wins(results, rows)]
                where = f"{about['title']}{reading.for_outcome(results, outcome)}"
                yield f"{where}: {' '.join(sentences)}"


def _unequal_shapes(results: Results) -> Iterator[str]:
    fitted_here = reading.developed(results)
    shaped = [name for name in reading.shaped(results) if name in fitted_here]
    if 0 < len(shaped) < len(fitted_here):
        yield (
            f'Only {quoted(shaped)} had shapes="auto", which lets a number enter as its logarithm '
            "or with a bend. A difference may come from that as well as from the method."
        )


def _wins(results: Results, pairs: pd.DataFrame, metric: str) -> dict[str, pd.DataFrame]:
    """For each method that clearly beats others in this metric, the rows of those pairs."""
    pairs = rows_of(pairs, metric=metric)
    lower_is_better = (rows_of(results.metrics, metric=metric)["best"] == "low").any()
    wins = pairs[(-pairs["upper"] if lower_is_better else pairs["lower"]) > ROUNDING_ERROR]
    return {str(method): rows for method, rows in wins.groupby("method", sort=False)}


def _verdict(results: Results, pairs: pd.DataFrame) -> Iterator[str]:
    metric, judged = pairs["metric"].iloc[0], list(pairs["method"].unique())
    label, wins = reading.metric_labels(results)[metric], _wins(results, pairs, metric)
    best = [name for name, rows in wins.items() if len(rows) == len(judged) - 1]
    if not wins:
        yield f"no method is clearly better than another in {label}."
    elif len(judged) > 2 and best:
        yield f"“{best[0]}” is clearly better in {label} than each of the others compared."
    elif len(judged) > 2:
        yield f"no one method is clearly better in {label} than all the others."
    for name, rows in wins.items():
        gaps = joined(with_limits(row) for _, row in rows.iterrows())
        subject = f"difference in {label} is" if len(rows) == 1 else f"differences in {label} are"
        yield f"“{name}” is clearly better than {quoted(rows['baseline'])}: the {subject} {gaps}."
    if absent := [name for name in results.methods if name not in judged]:
        yield f"Not compared, for want of a fair figure: {quoted(absent)}."


def _other_wins(results: Results, pairs: pd.DataFrame) -> Iterator[str]:
    """Methods that rank patients equally well may still differ in the risks that they give."""
    metrics: dict[str, list[str]] = {}
    for metric, label in OVERALL.items():
        wins = _wins(results, pairs, metric).items()
        if text := "; ".join(f"“{name}” over {quoted(rows['baseline'])}" for name, rows in wins):
            metrics.setdefault(text, []).append(label)
    for text, labels in metrics.items():
        yield f"Clearly better in {joined(labels)}: {text}."
