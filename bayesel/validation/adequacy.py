"""Whether a study's cohorts are large enough for its claims, by the criteria of `sample_size`."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from bayesel.families import Family, Outcome
from bayesel.families.censoring import weights_at
from bayesel.fitting.censoring_score import patients
from bayesel.methods.existing import Existing
from bayesel.metrics import Scored, metrics_for
from bayesel.validation.sample_size import Categories, Kind, Numbers, Times, needed
from bayesel.validation.size_criteria import EVENTS, for_events
from bayesel.validation.study import Study

SAMPLE_SIZE = ["cohort", "method", "outcome", "purpose", "criterion", "needed", "patients"]
SAMPLE_SIZE += ["events", "parameters", "basis"]
DEVELOPMENT, VALIDATION = "development", "validation"
HIGHEST = 0.99  # a figure nearer 1 would make any handful of rows enough
LEAST_GAIN = 0.005


def sample_size_table(
    study: Study, models: Mapping[str, Any], estimates: pd.DataFrame
) -> pd.DataFrame:
    """A row for each cohort, final model, outcome and criterion.

    The expected performance is the validated one, where that is clearly better than chance.
    Without validation it is the apparent one, shrunk for the parameters.
    """
    found = []
    is_external = estimates["scheme"].str.contains("external")
    for label, cohort in study.cohorts.items():
        scored = estimates[
            estimates["scheme"] == label if label in study.externals else ~is_external
        ]
        for name, family in cohort.families.items():
            outcome = cohort.outcomes[name]
            if (kind := _kind(family, outcome, study.horizons.get(name))) is None:
                continue
            seen, events, others = _seen(family, outcome)
            about = {"cohort": label, "outcome": name, "patients": seen, "events": events}
            for method, model in models.items():
                is_developed = label not in study.externals and not isinstance(
                    study.methods[method], Existing
                )
                parameters = max(model.n_columns_, 1) * family.width if is_developed else None
                own = scored[(scored["method"] == method) & (scored["outcome"] == name)]
                expected = _performance(family, own)
                if own.empty and parameters and not study.methods[method].can_memorise:
                    table, horizon = study.table_of(method, cohort.table), study.horizons.get(name)
                    prediction = model.models_[name].assess(table, outcome, horizon)
                    expected = _shrunken(kind, Scored(family, outcome, prediction), parameters)
                size = needed(kind, parameters, **expected)
                shared = {"method": method, "parameters": parameters or np.nan}
                shared["purpose"] = VALIDATION if parameters is None else DEVELOPMENT
                shared["basis"] = size.basis
                for criterion, rows in size.criteria.itertuples(index=False):
                    wanted = ceil(rows * seen / _effective_size(outcome))
                    if criterion == EVENTS and family.is_binary:  # weights change no head count
                        wanted = for_events(min(events, others) / seen)[EVENTS]
                    found.append(about | shared | {"criterion": criterion, "needed": wanted})
    return pd.DataFrame(found, columns=SAMPLE_SIZE)


def _seen(family: Family, outcome: Outcome) -> tuple[int, float, float]:
    """How many patients there are, how many had the event, and how many were seen without it."""
    counts = [outcome.trials, *np.full((2, len(outcome)), np.nan)]
    if family.predicts_risk:
        events = 1.0 * family.event_counts(outcome)["events"]
        counts[1:] = events, outcome.trials - events
    table = pd.DataFrame(np.transpose(counts) * patients(outcome)[:, None])
    if outcome.clusters is not None:
        table = table.groupby(outcome.clusters).max().clip(upper=1)
    seen, events, others = table.sum(skipna=False).round()
    return int(seen), events, others


def _effective_size(outcome: Outcome) -> int:
    """Each patient counts once however many rows they have, and weights count as Kish's size."""
    if outcome.clusters is None:
        return round(float(outcome.weights @ outcome.trials))
    totals = np.bincount(outcome.clusters, outcome.weights) / np.maximum(
        np.bincount(outcome.clusters), 1
    )
    return round(totals.sum() ** 2 / (totals @ totals))


def _kind(family: Family, outcome: Outcome, horizon: float | None) -> Kind | None:
    """None if the outcome does not vary."""
    weights = outcome.weights * outcome.trials
    if family.predicts_mean:
        # Its mean is left out: the criterion is relative, and a scale's zero may be anywhere.
        return Numbers(None)
    if family.predicts_categories:
        shares = np.bincount(outcome.y.astype(int), weights) / weights.sum()
        return Categories(tuple(shares[shares > 0])) if shares.max() < 1 else None
    if horizon is None:
        risk = float(np.average(outcome.y, weights=weights))
        return Categories((1 - risk, risk)) if 0 < risk < 1 else None
    start = 0.0 if outcome.entry is None else outcome.entry
    follow_up = float(np.average(outcome.time - start, weights=weights))
    rate = float(np.average(outcome.y == 1, weights=weights)) / follow_up
    inverse = weights_at(outcome, horizon)
    cases = (weights * inverse) @ ((outcome.y == 1) & (outcome.time <= horizon)) / weights.sum()
    known = weights.sum() / (weights @ inverse**2) if inverse.any() else 1.0
    risk = float(np.clip(cases, 1 / len(outcome), 1 - 1 / len(outcome)))
    return Times(rate, horizon - float(np.min(start)), follow_up, risk, known) if rate else None


def _measure(family: Family) -> tuple[str, str, float]:
    """The option of `needed`, the metric that gives it, and that metric's value by chance."""
    if family.predicts_risk:
        return "auc", "c_index" if family.needs_time else "auc", 0.5
    return "r2", "r2", 0.0


def _performance(family: Family, rows: pd.DataFrame) -> dict[str, Any]:
    option, metric, chance = _measure(family)
    rows = rows[rows["metric"] == metric].dropna(subset="estimate")
    # Of several schemes the least flattering counts. One without limits is taken at its word.
    if rows.empty or not rows["lower"].fillna(rows["estimate"]).max() > chance:
        return {}
    value = min(rows["estimate"].min(), HIGHEST)
    return {option: float(value)} if value > chance + LEAST_GAIN else {}


def _shrunken(kind: Kind, apparent: Scored, parameters: int) -> dict[str, Any]:
    """The apparent R² times van Houwelingen's factor, unless most of it is overfitting."""
    option, name, chance = _measure(apparent.family)
    values = [metric.of(apparent) for metric in metrics_for(apparent.family) if metric.name == name]
    if not values or not values[0] > chance + LEAST_GAIN:
        return {}
    value = min(values[0], HIGHEST)
    r2 = kind.r2_of(value) if option == "auc" else value
    factor = 1 + parameters / (_effective_size(apparent.outcome) * np.log1p(-r2))
    return {"r2": min(factor * r2, HIGHEST * kind.largest_r2)} if factor > 0.5 else {}
