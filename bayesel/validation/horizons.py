"""The times by which survival outcomes are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import floor, log10
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.problems import Problems
from bayesel.errors import DataError, listed
from bayesel.families.survival import check_horizon, follow_up
from bayesel.fitting.cohort import Cohort
from bayesel.validation.inputs import by_outcome
from bayesel.validation.study import AVERAGE
from bayesel.wording import joined

OF_THE_FIRST_ONLY = ("rounding", "risk_shifts")


def read_horizons(
    horizon: object, cohorts: Mapping[str, Cohort], usual: Mapping[str, Sequence[float]]
) -> tuple[dict[str, list[float]], list[str]]:
    """Each survival outcome's horizons, within every cohort's follow-up, and notes of defaults.

    `usual` has those that existing models are meant for.
    """
    families = next(iter(cohorts.values())).families
    timed = [name for name, family in families.items() if family.needs_time]
    if horizon is not None and not timed:
        raise DataError(f"horizon applies to survival outcomes, and {listed(families)} is not one.")
    problems, horizons, notes = Problems(), {}, []
    for name, given in by_outcome(horizon, timed, "horizon").items():
        if given is None and families[name].default_time is not None:
            given = families[name].default_time
        elif given is None:
            given = usual.get(name) or [_default_horizon(name, list(cohorts.values()))]
            times = joined(f"{time:g}" for time in given)
            notes.append(f"No horizon was given for {name!r}: risks are scored at time {times}.")
        horizons[name] = _times(given)
        for label, cohort in cohorts.items():
            for time in horizons[name]:
                with problems.noting(f"Outcome {name!r}, {label} cohort"):
                    check_horizon(time, *follow_up(cohort.outcomes[name]))
    problems.refuse()
    return horizons, notes


def _times(given: Any) -> list[float]:
    times = list(given) if isinstance(given, list | tuple | np.ndarray | pd.Series) else [given]
    if not times or any(isinstance(time, bool) or not isinstance(time, Real) for time in times):
        raise DataError(
            f"horizon must be a time, a list of them, or a dict of those by outcome, not {given!r}."
        )
    return list(dict.fromkeys(map(float, times)))


def _default_horizon(name: str, cohorts: list[Cohort]) -> float:
    """The median time observed, so that folds have both events before it and rows beyond it.

    It moves up to the median event time, and down to what a tenth of each cohort reach.
    """

    def quantile(cohort: Cohort, share: float, events: bool = False) -> float:
        outcome = cohort.outcomes[name]
        weights = outcome.weights * (outcome.y == 1 if events else 1)
        return float(np.quantile(outcome.time, share, weights=weights, method="inverted_cdf"))

    middle = max(quantile(cohorts[0], 0.5), quantile(cohorts[0], 0.5, events=True))
    time = min(middle, *(quantile(cohort, 0.9) for cohort in cohorts))
    digits = 1 - floor(log10(time)) if time else 0
    rounded = round(floor(time * 10.0**digits + 1e-9) / 10.0**digits, digits)
    first_event = max(follow_up(cohort.outcomes[name])[0] for cohort in cohorts)
    return max(rounded, first_event)


def as_outcomes(horizons: Mapping[str, list[float]]) -> tuple[dict[str, float], dict[str, str]]:
    """`Study.horizons` and `Study.further`."""
    each, further = {name: times[0] for name, times in horizons.items()}, {}
    for name, times in horizons.items():
        for time in times[1:]:
            key = f"{name} by {time:.10g}"
            each[key], further[key] = time, name
    return each, further


def with_further(cohort: Cohort, further: Mapping[str, str]) -> Cohort:
    """With an outcome repeated for each further horizon."""
    families = {**cohort.families, **{key: cohort.families[n] for key, n in further.items()}}
    outcomes = {**cohort.outcomes, **{key: cohort.outcomes[n] for key, n in further.items()}}
    return replace(cohort, families=families, outcomes=outcomes)


def at_horizon(results: Any, horizon: float) -> dict[str, Any]:
    """The fields of `Results` that differ at this horizon."""
    settings = results.settings
    further = settings.get("further_horizons", [])
    known = [*settings["horizons"].values(), *(one["horizon"] for one in further)]
    if horizon not in known:
        times = joined(f"{time:g}" for time in dict.fromkeys(known)) or "none"
        raise DataError(f"horizon: {horizon!r} was not scored. The study has {times}.")
    moved = {one["outcome"]: one for one in further if one["horizon"] == horizon}
    changed = {}
    for name, rows in results.further_horizons.get(horizon, {}).items():
        table = getattr(results, name)
        others = table[~table["outcome"].isin([*moved, AVERAGE])]
        changed[name] = pd.concat([rows, others] if len(others) else [rows], ignore_index=True)
    for name in OF_THE_FIRST_ONLY:
        table = getattr(results, name)
        changed[name] = table[~table["outcome"].isin(moved)]
    horizons = settings["horizons"] | dict.fromkeys(moved, float(horizon))
    thresholds = settings["threshold"]
    if not isinstance(thresholds, dict):
        thresholds = dict.fromkeys(results.decision["outcome"], thresholds)
    thresholds = thresholds | {name: one["threshold"] for name, one in moved.items()}
    risks = set(thresholds.values())
    threshold = thresholds if len(risks) > 1 else max(risks, default=settings["threshold"])
    return changed | {
        "outcomes": results.outcomes.assign(horizon=results.outcomes["outcome"].map(horizons)),
        "settings": settings
        | {"horizons": horizons, "threshold": threshold, "further_horizons": []},
        "further_horizons": {},
    }
