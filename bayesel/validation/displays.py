"""The tables behind a report's figures. Patients' predictions go in, and summaries come out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesel.fitting.prediction import Prediction
from bayesel.metrics import Scored, curves
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array
from bayesel.validation import intervals
from bayesel.validation.records import FINAL, SchemeRecords
from bayesel.validation.scoring import counts_patients

Tables = Iterator[tuple[str, pd.DataFrame]]
"""Pieces of the tables of `Results`, each with its table's name."""


def selection(records: SchemeRecords, method: str) -> pd.DataFrame:
    terms = records.study.terms[method]
    counts = Counter(term for record in records.of(method) for term in record.selected)
    table = pd.DataFrame({"term": terms}, dtype=str)
    table["frequency"] = np.array([counts[term] for term in terms]) / len(records.shared)
    return table.assign(final=table["term"].isin(records.done[FINAL][method].selected))


def losses(records: SchemeRecords, method: str, outcome: str) -> Array:
    """Shuffles x candidate terms. Shuffling a term that a model lacks changes nothing."""
    terms = records.study.terms[method]
    blocks = [np.empty((0, len(terms)))]
    for record in records.of(method):
        if terms and outcome in record.importance.get(records.name, ()):
            measured = record.importance[records.name][outcome]
            unused = np.where(np.isnan(next(iter(measured.values()), [0])), np.nan, 0)
            blocks.append(np.column_stack([measured.get(term, unused) for term in terms]))
    return np.vstack(blocks)


def held_out_curves(
    records: SchemeRecords, name: str, held_out: list[tuple[Array, Array]]
) -> Tables:
    """`held_out` has each split's test rows, and its predictions of the outcome `name` there."""
    study, level = records.study, records.study.options.level
    cohort = study.externals.get(records.name, study.cohort)
    family, outcome, time = cohort.families[name], cohort.outcomes[name], study.horizons.get(name)
    scored = [
        Scored(family, outcome.take(rows), Prediction(mean, mean, time=time))
        for rows, mean in held_out
        if rows.size
    ]
    if not scored:
        return
    groups = np.concatenate([cohort.groups[rows] for rows, _ in held_out])
    if family.predicts_mean:
        pooled = np.hstack([[s.prediction.mean, s.outcome.y, s.outcome.weights] for s in scored])
        smooth = curves.calibration_curve(pooled[0], pooled[1], pooled[2], groups, level)
        yield "calibration", pd.DataFrame(smooth).assign(category="")
    patients = outcome.weights if counts_patients(cohort) else np.ones(len(cohort))
    copies = np.bincount(cohort.groups, patients) / np.bincount(cohort.groups)
    events = [one.events() for one in scored]
    for category in events[0]:
        splits, threshold = [one[category] for one in events], study.threshold_of(name, category)
        for kind, table in _risk_curves(splits, groups, copies, threshold, level):
            yield kind, table.assign(category=category)


def _risk_curves(
    splits: list[Risks], groups: Array, copies: Array, threshold: float, level: float
) -> Tables:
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
    margin = ndtri((1 + level) / 2) * curves.net_benefit_errors(pooled, thresholds, groups, copies)
    decision = {"threshold": thresholds, "net_benefit": model, "treat_all": everyone}
    yield "decision", pd.DataFrame(decision).assign(lower=model - margin, upper=model + margin)
    observed = pooled.cases[known] / weights[known]
    smooth = curves.calibration_curve(
        pooled.risk[known], observed, weights[known], groups[known], level
    )
    yield "calibration", pd.DataFrame(smooth).clip(0, 1)
