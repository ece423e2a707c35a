"""Groups of rows with like follow-up, each of which gets a censoring curve of its own.

Given the score of a model for censoring, the predictors say no more about it. So groups of that
score do for any number of columns what `cmprsk::crr(cengroup=)` does for one factor.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.errors import counted, listed
from bayesel.families import Family, Outcome
from bayesel.families.censoring import Censoring
from bayesel.families.survival import round_off
from bayesel.fitting.censoring_score import (
    LEAST_PATIENTS,
    MOST_GROUPS,
    censoring_score,
    entry_score,
    patients,
)
from bayesel.fitting.cohort import Cohort
from bayesel.runtime import Array

LEAST_FOLLOWED = 5  # to the horizon, if most of a group's follow-up ends before it
# With delayed entry a group needs more patients, since few of them are at risk early on.
LEAST_ENTERING, MOST_BANDS = 200, 4
MISSED_EVENTS = 0.02  # the share that may come before a group has patients at risk


def censoring_for_fitting(cohort: Cohort, columns: Collection[str]) -> tuple[Cohort, list[str]]:
    """The cohort with the censoring groups that these rows and predictors call for, and notes.

    Groups that the rows came with are dropped, as other rows may have had a part in them.
    """
    outcomes, notes = dict(cohort.outcomes), list[str]()
    for name, family in cohort.families.items():
        used = family.fit_weights_for_censoring and (outcomes[name].y == 2).any()
        outcomes[name], found = _grouped(cohort, name, family, columns if used else (), notes)
        if found:
            notes.append(f"{found}, so Fine-Gray's weights are estimated within each.")
    return replace(cohort, outcomes=outcomes), notes


def censoring_for_scoring(
    cohort: Cohort, columns: Collection[str], horizons: Mapping[str, float]
) -> tuple[Cohort, list[str]]:
    """The same for a cohort that is scored, whole or in parts, by these horizons.

    A group whose follow-up ends before the horizon gets a negative code: nothing is known of its
    risk by then. That is settled here, as in a small fold it would depend on who had an event.
    """
    outcomes, notes = dict(cohort.outcomes), list[str]()
    for name, family in cohort.families.items():
        outcome, found = _grouped(cohort, name, family, columns, notes)
        if found:
            notes.append(f"{found}, so the metrics' censoring weights are estimated within each.")
            short = _not_followed(outcome, horizons[name])
            if short.any() and outcome.y[~short].any():
                codes = outcome.censoring - short * (outcome.censoring.max() + 1)
                outcome = replace(outcome, censoring=codes)
                notes.append(
                    f"For {name!r}, {counted(int(patients(outcome) @ short), 'row')} of "
                    f"{patients(outcome).sum():.0f} are in groups whose follow-up ends before the "
                    f"horizon of {horizons[name]:g}. Metrics at the horizon describe the other "
                    "rows. An earlier horizon would cover them all."
                )
        outcomes[name] = outcome
    return replace(cohort, outcomes=outcomes), notes


def _grouped(
    cohort: Cohort, name: str, family: Family, columns: Collection[str], notes: list[str]
) -> tuple[Outcome, str | None]:
    """The outcome with its groups, and the start of a sentence if there are several.

    A dependence that no groups can allow for is added to `notes`.
    """
    outcome = replace(cohort.outcomes[name], censoring=np.zeros(len(cohort), int))
    if not family.censoring_may_vary or len(columns) == 0:
        return outcome, None
    # A bootstrap's copies of a row are no further evidence.
    tested = replace(outcome, clusters=cohort.groups) if cohort.is_grouped else outcome
    table, counts = cohort.table[[c for c in cohort.table if c in columns]], patients(outcome)
    if outcome.stratum is not None:  # it predicts the risk as any term does
        table = table.assign(**dict.fromkeys(family.input_levels, pd.Categorical(outcome.stratum)))
    score, causes = censoring_score(table, tested)
    codes, subject = _cut(-score, counts), "Censoring"
    if outcome.entry is not None:
        lateness, late = entry_score(table, tested)
        bands = _entry_bands(lateness, outcome)
        for band in range(bands.max() + 1):
            rows = bands == band
            own = _cut(-score[rows], counts[rows], LEAST_ENTERING, MOST_BANDS)
            codes[rows] = own + codes[bands < band].max(initial=-1) + 1
        if bands.any():
            subject, causes = "Observation", list(dict.fromkeys([*late, *causes]))
        elif late:
            notes.append(
                f"Entry depends on {listed(late)}, and too few of the late entrants' kind are seen "
                f"early to allow for that. Metrics of {name!r} at the horizon may be biased. C and "
                "the calibration slope are not."
            )
    if not codes.any():
        return outcome, None
    found = (
        f"{subject} of {name!r} depends on {listed(causes)}. The rows fall into "
        f"{codes.max() + 1} groups of like follow-up"
    )
    return replace(outcome, censoring=codes), found


def _entry_bands(lateness: Array, outcome: Outcome) -> Array:
    """Groups of like entry. One that is hardly seen at the early events joins the one before."""
    assert outcome.entry is not None
    bands = _cut(lateness, patients(outcome), LEAST_ENTERING, MOST_BANDS)
    early = np.quantile(outcome.time[outcome.y == 1], MISSED_EVENTS, keepdims=True)
    for band in range(bands.max(), 0, -1):
        rows = bands == band
        if patients(outcome)[rows] @ (outcome.entry[rows] < early) < LEAST_FOLLOWED:
            bands[bands >= band] -= 1
    return bands


def _cut(
    score: Array, counts: Array, fewest: int = LEAST_PATIENTS, most: int = MOST_GROUPS
) -> Array:
    """Codes in the order of the score: one for each value if there are few, or else quantiles."""
    position = np.unique(score, return_inverse=True)[1]
    sizes, total = np.bincount(position, counts), counts.sum()
    wanted = int(np.clip(np.sqrt(total) / 3, 2, most))
    least = fewest if len(sizes) <= MOST_GROUPS else max(total // wanted, fewest)
    codes, code, held, left = np.empty(len(sizes), int), 0, 0.0, total
    for index, size in enumerate(sizes):
        if held >= least and left >= max(least / 2, fewest):
            code, held = code + 1, 0.0
        codes[index], held, left = code, held + size, left - size
    return codes[position]


def _not_followed(outcome: Outcome, horizon: float) -> Array:
    """The rows of groups in which censoring leaves almost nobody at the horizon."""
    reached = horizon - round_off(outcome.time)
    short = np.zeros(len(outcome), bool)
    for code in np.unique(outcome.censoring):
        rows = outcome.censoring == code
        group = outcome.take(rows)
        few = patients(group) @ (group.time >= reached) < LEAST_FOLLOWED
        short[rows] = few and Censoring.of(group).before(np.array(reached)) < 0.5
    return short
