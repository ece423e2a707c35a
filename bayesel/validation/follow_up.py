"""How long a study's patients were followed, and whether its hazards were proportional."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.families import Outcome
from bayesel.families.event_times import at_risk, kaplan_meier
from bayesel.families.survival import round_off
from bayesel.fitting.censoring_score import patients
from bayesel.fitting.proportional_hazards import HazardCheck, fails
from bayesel.fitting.tables import each_outcome
from bayesel.methods.existing import Existing
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array
from bayesel.validation.study import Study

FOLLOW_UP = ["cohort", "outcome", "first_quartile", "median", "third_quartile", "person_time"]
AT_RISK = ["cohort", "outcome", "time", "at_risk", "events", "competing", "censored", "risk"]
RISK_SHIFTS = ["method", "outcome", "horizon", "mean", "large", "p_value", "affected"]
MOST_TIMES = 7


def _timed(study: Study) -> Iterator[tuple[str, str, Outcome]]:
    for label, cohort in study.cohorts.items():
        for name, family in cohort.families.items():
            if family.needs_time:
                yield label, name, cohort.outcomes[name]


def _horizons(study: Study, outcome: str) -> list[float]:
    return [time for key, time in study.horizons.items() if study.further.get(key, key) == outcome]


def follow_up_table(study: Study) -> pd.DataFrame:
    rows = [(label, name, *follow_up(outcome)) for label, name, outcome in _timed(study)]
    return pd.DataFrame(rows, columns=FOLLOW_UP)


def follow_up(outcome: Outcome) -> tuple[float, ...]:
    """The quartiles of the time from entry by the reverse Kaplan-Meier method, and its total.

    A quartile is NaN if too few are censored to reach it.
    """
    lengths = outcome.time if outcome.entry is None else (outcome.time - outcome.entry).round(9)
    rows = replace(outcome, time=lengths, entry=None, weights=patients(outcome))
    times, _, curve = kaplan_meier(rows, outcome.y == 0)
    levels = np.array([0.25, 0.5, 0.75])
    # Where the curve stays at a level, the quantile is the middle of that stretch, as in R.
    first, last = (np.searchsorted(1 - curve[1:], levels + slack) for slack in (-1e-9, 1e-9))
    quartiles = (np.append(times, np.nan)[first] + np.append(times, lengths.max())[last]) / 2
    return *quartiles.tolist(), float(rows.weights @ lengths)


def at_risk_table(study: Study) -> pd.DataFrame:
    pieces = []
    for label, name, outcome in _timed(study):
        times = np.union1d(_round_times(outcome), _horizons(study, name))
        pieces.append(numbers_at_risk(outcome, times).assign(cohort=label, outcome=name))
    return (
        pd.concat(pieces, ignore_index=True)[AT_RISK] if pieces else pd.DataFrame(columns=AT_RISK)
    )


def _round_times(outcome: Outcome) -> Array:
    first, last = 0 if outcome.entry is None else outcome.entry.min(), outcome.time.max()
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((last - first) / MOST_TIMES))
    step = steps[np.argmax((last - first) / steps < MOST_TIMES)]
    return (np.arange(np.ceil(first / step), np.floor(last / step) + 1) * step).round(12)


def numbers_at_risk(outcome: Outcome, times: Array) -> pd.DataFrame:
    """The patients at risk at each time, how those who left by then did, and the observed risk."""
    counted, slack = replace(outcome, weights=patients(outcome)), round_off(outcome.time)
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    # Those who enter first count as at risk from that very time.
    has_begun, starting = times > entry.min(), counted.weights @ (entry == entry.min())
    found = {
        "time": times,
        "at_risk": np.where(has_begun, at_risk(counted, times - slack), starting),
    }
    left = (outcome.time <= times[:, None] + slack) * counted.weights
    for code, name in enumerate(["censored", "events", "competing"]):
        found[name] = left @ (outcome.y == code)
    risks = np.array([_risk(outcome, time) for time in times])
    return pd.DataFrame(found).assign(risk=np.where(found["events"] > 0, risks, 0))


def _risk(outcome: Outcome, time: float) -> float:
    """Aalen and Johansen's, or NaN if censoring leaves nobody by then."""
    return Risks.by_horizon(
        replace(outcome, censoring=np.zeros(len(outcome), int)), outcome.y, time
    ).observed


def risk_shift_table(study: Study, models: Mapping[str, Any]) -> pd.DataFrame:
    """For each final model whose hazards are not proportional, the consequence at each horizon."""
    found, cohort = [], study.cohort
    for method, model in models.items():
        if (
            isinstance(study.methods[method], Existing)
            or (tests := getattr(model, "proportional_hazards_", None)) is None
        ):
            continue
        for name, own in each_outcome(tests).items():
            name = name or next(iter(model.models_))
            if fails(own):
                check = HazardCheck(model.models_[name], cohort.table, cohort.outcomes[name])
                shifts = map(check.shift, _horizons(study, name))
                found += [{"method": method, "outcome": name, **asdict(one)} for one in shifts]
    return pd.DataFrame(found, columns=RISK_SHIFTS)
