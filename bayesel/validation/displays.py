"""The tables behind a report's figures. Patients' predictions go in, and summaries come out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import pandas as pd

from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored, curves, metrics_for
from bayesel.metrics.risks import Risks
from bayesel.metrics.scored import WITH_MEAN, category_names, threshold_at
from bayesel.runtime import Array
from bayesel.validation import intervals
from bayesel.validation.estimates import LIMITS, across_splits
from bayesel.validation.study import Study
from bayesel.validation.trials import Trial

CURVE = ["scheme", "method", "outcome", "category"]
COLUMNS = {
    "roc": [*CURVE, "specificity", "sensitivity"],
    "calibration": [*CURVE, "predicted", "observed", "lower", "upper", "share"],
    "decision": [*CURVE, "threshold", "net_benefit", "treat_all"],
    "selection": ["scheme", "method", "term", "frequency", "final"],
    "importance": ["scheme", "method", "outcome", "term", "metric", *LIMITS],
    "instability": [*CURVE[1:], "bin", "rows", "predicted", *LIMITS[1:3], "mape", "reclassified"],
}
# By then the out-of-bag curves have settled.
RESAMPLES_IN_CURVES = 100
MOST_BINS, LEAST_ROWS_IN_A_BIN = 10, 10

Tables = Iterator[tuple[str, pd.DataFrame]]


def displays(study: Study, trial: Trial, method: str, terms: list[str], level: float) -> Tables:
    """The pieces of each table in `COLUMNS` that one method has in one scheme."""
    if trial.kind == "cv_external" or not trial.shared:
        return
    keys = {"scheme": trial.name, "method": method}
    if trial.kind != "external":
        yield "selection", _selection(trial, method, terms).assign(**keys)
    for outcome in study.cohort.families:
        pieces = [*_curves(study, trial, method, outcome, level)]
        pieces += _importance(study, trial, method, outcome, terms, level)
        if trial.kind == "optimism" and trial.final(method).failure is None:
            pieces += _instability(study, trial, method, outcome, level)
        for name, table in pieces:
            yield name, table.assign(**keys, outcome=outcome)


def _selection(trial: Trial, method: str, terms: list[str]) -> pd.DataFrame:
    counts = Counter(term for split in trial.shared for term in trial.fit(split, method).selected)
    table = pd.DataFrame({"term": terms}, dtype=str)
    table["frequency"] = np.array([counts[term] for term in terms]) / len(trial.shared)
    return table.assign(final=table["term"].isin(trial.final(method).selected))


def _held_out(study: Study, trial: Trial, method: str, name: str) -> Iterator[tuple[Scored, Array]]:
    """Each split's held-out rows, and their groups."""
    cohort = study.externals.get(trial.name, study.cohort)
    bootstrapped = trial.kind == "optimism"
    for split in trial.shared[: RESAMPLES_IN_CURVES if bootstrapped else None]:
        rows = np.arange(len(cohort)) if trial.kind == "external" else split.test
        mean = trial.fit(split, method).predictions[trial.name][name]
        mean = mean[rows] if bootstrapped else mean
        prediction = Prediction(mean, mean, time=study.horizons.get(name))
        if rows.size:
            outcome = cohort.outcomes[name].take(rows)
            yield Scored(cohort.families[name], outcome, prediction), cohort.groups[rows]


def _curves(study: Study, trial: Trial, method: str, name: str, level: float) -> Tables:
    if not (held_out := [*_held_out(study, trial, method, name)]):
        return
    scored, groups = [one for one, _ in held_out], np.concatenate([g for _, g in held_out])
    if scored[0].family.kind in WITH_MEAN:
        pooled = np.hstack([[s.prediction.mean, s.outcome.y, s.outcome.weights] for s in scored])
        smooth = curves.calibration_curve(pooled[0], pooled[1], pooled[2], groups, level)
        yield "calibration", pd.DataFrame(smooth).assign(category="")
    events = [one.events() for one in scored]
    for category in events[0]:
        splits, threshold = [one[category] for one in events], _threshold(study, name, category)
        for kind, table in _risk_curves(splits, groups, threshold, level):
            yield kind, table.assign(category=category)


def _threshold(study: Study, name: str, category: str) -> float:
    """A category, set against the rest, has its own share of the rows."""
    if not category:
        return study.threshold_of(name)
    outcome, place = study.cohort.outcomes[name], category_names(study.cohort.families[name])
    return threshold_at(np.average(outcome.y == place.index(category), weights=outcome.weights))


def _risk_curves(splits: list[Risks], groups: Array, threshold: float, level: float) -> Tables:
    """ROC curves are averaged, since pooling would rank one model's risks against another's."""
    sensitivity = intervals.mean(np.array([curves.roc_curve(risks) for risks in splits]))
    roc = {"specificity": curves.FALSE_POSITIVE_RATES[::-1], "sensitivity": sensitivity}
    yield "roc", pd.DataFrame(roc).dropna()
    pooled = Risks(*(np.hstack([getattr(s, part.name) for s in splits]) for part in fields(Risks)))
    weights = pooled.cases + pooled.controls
    if not (known := weights > 0).any():
        return
    thresholds = curves.decision_thresholds(pooled.observed, threshold)
    model, everyone = curves.net_benefit(pooled, thresholds)
    decision = {"threshold": thresholds, "net_benefit": model, "treat_all": everyone}
    yield "decision", pd.DataFrame(decision)
    observed = pooled.cases[known] / weights[known]
    smooth = curves.calibration_curve(
        pooled.risk[known], observed, weights[known], groups[known], level
    )
    yield "calibration", pd.DataFrame(smooth).clip(0, 1)


def _importance(
    study: Study, trial: Trial, method: str, name: str, terms: list[str], level: float
) -> Tables:
    fits = [trial.fit(split, method) for split in trial.shared]
    measured = [fit.importance[trial.name][name] for fit in fits if trial.name in fit.importance]
    if not measured or not terms:
        return
    blocks = []
    for losses in measured:
        # Shuffling a term that the model lacks changes nothing.
        unused = 0 * next(iter(losses.values()), np.zeros(1))
        blocks.append(np.column_stack([losses.get(term, unused) for term in terms]))
    found = across_splits(trial, np.vstack(blocks), level)
    table = pd.DataFrame({"term": terms} | {part: getattr(found, part) for part in LIMITS})
    if trial.kind == "external":
        table["interval"] = "spread: quantiles over shuffles"
    yield "importance", table.assign(metric=metrics_for(study.cohort.families[name])[0].name)


def _instability(study: Study, trial: Trial, method: str, name: str, level: float) -> Tables:
    """Riley and Collins's comparison of the bootstrap models' predictions with the final one's."""
    family, outcome = study.cohort.families[name], study.cohort.outcomes[name]
    final = trial.final(method).predictions[trial.name][name].reshape(len(outcome), -1)
    redone = np.array([trial.fit(s, method).predictions[trial.name][name] for s in trial.shared])
    redone = redone.reshape(len(redone), *final.shape)
    for index, category in enumerate(category_names(family)):
        own, others = final[:, index], redone[..., index]
        lower, upper = np.quantile(others, [(1 - level) / 2, (1 + level) / 2], axis=0)
        threshold = _threshold(study, name, category)
        crossed = ((others >= threshold) != (own >= threshold)).mean(axis=0)
        per_row = {
            "predicted": own,
            "lower": lower,
            "upper": upper,
            "mape": np.abs(others - own).mean(axis=0),
            "reclassified": crossed * (np.nan if family.kind in WITH_MEAN else 1),
        }
        count = np.clip(len(own) // LEAST_ROWS_IN_A_BIN, 1, MOST_BINS)
        bins = dict(enumerate(np.array_split(own.argsort(kind="stable"), count), 1))
        weights = outcome.weights * outcome.trials
        summaries = [
            {"category": category, "bin": str(label), "rows": len(rows)}
            | {part: np.average(v[rows], weights=weights[rows]) for part, v in per_row.items()}
            for label, rows in [*bins.items(), ("all", np.arange(len(own)))]
        ]
        yield "instability", pd.DataFrame(summaries)
