"""Sorting a study's rows of results: those of subgroups and of further horizons go apart.

A scheme scores each subgroup and each further horizon as one more outcome, so that every scheme
gives them its own estimates and intervals.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesel.methods.existing import Existing
from bayesel.validation import description
from bayesel.validation.intervals import NONE
from bayesel.validation.plan import Plan
from bayesel.validation.results import SUBGROUPS
from bayesel.validation.study import Study

Tables = dict[str, pd.DataFrame]
LEAST_ROWS = 5  # the figures of fewer would all but list their risks and outcomes
OF_RISKS = ("calibration", "decision", "instability")


def without_unscored(study: Study, tables: Tables) -> Tables:
    """Less the figures that a model cannot give, as a ranking gives no calibration."""
    unscored = {
        (name, metric.name)
        for name, method in study.methods.items()
        for _, metric in study.columns
        if isinstance(method, Existing) and not method.scores(metric)
    }
    if not unscored:
        return tables
    found = {}
    for name, table in tables.items():
        wanted = np.ones(len(table), bool)
        for side in {"method", "baseline"}.intersection(table.columns):
            if "metric" in table:
                wanted &= ~pd.MultiIndex.from_frame(table[[side, "metric"]]).isin(unscored)
            elif name in OF_RISKS:
                wanted &= ~table[side].isin([m for m, of in unscored if of == "calibration_slope"])
        found[name] = table[wanted].reset_index(drop=True)
    return found


def with_subgroups(plan: Plan, tables: Tables) -> Tables:
    """With the table `subgroups`, whose rows leave the others."""
    study, estimates = plan.study, tables["estimates"]
    if not study.subgroups:
        return tables | {"subgroups": pd.DataFrame(columns=SUBGROUPS)}
    about = []
    for scheme in (name for name, one in plan.schemes.items() if not one.supplementary):
        cohort = study.externals.get(scheme, study.cohort)
        codes = study.subgroup_codes(cohort)
        for key, one in study.subgroups.items():
            if len(rows := np.flatnonzero(codes[:, one.column] == one.code)):
                counts = description.counts(cohort.take(rows), one.outcome)
                about.append({"scheme": scheme, "key": key, **one._asdict(), **counts})
    found = pd.DataFrame(about).merge(estimates.rename(columns={"outcome": "key"}))
    few = found["rows"] < LEAST_ROWS
    found.loc[few, ["estimate", "lower", "upper"]], found.loc[few, "interval"] = np.nan, NONE
    # Resampling a subgroup without events gives the same O/E of 0 each time, which is no certainty.
    stuck = found["lower"] == found["upper"]
    found.loc[stuck, ["lower", "upper"]], found.loc[stuck, "interval"] = np.nan, NONE
    rest = {name: _of(table, study.subgroups, False) for name, table in tables.items()}
    return rest | {"subgroups": found[SUBGROUPS]}


def by_horizon(study: Study, tables: Tables) -> tuple[Tables, dict[float, Tables]]:
    """The tables of the first horizon, and by time the rows that replace theirs at another."""
    further: dict[float, Tables] = {}
    for time in dict.fromkeys(study.horizons[key] for key in study.further):
        names = {key: name for key, name in study.further.items() if study.horizons[key] == time}
        own = {
            name: _of(table, names, True) for name, table in tables.items() if "outcome" in table
        }
        further[time] = {
            name: table.assign(outcome=table["outcome"].map(names))
            for name, table in own.items()
            if len(table)
        }
    return {name: _of(table, study.further, False) for name, table in tables.items()}, further


def _of(table: pd.DataFrame, outcomes: Mapping[str, object], wanted: bool) -> pd.DataFrame:
    if "outcome" not in table or not outcomes:
        return table
    return table[table["outcome"].isin(list(outcomes)) == wanted].reset_index(drop=True)
