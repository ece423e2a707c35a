"""What was studied and what was fitted, as plain values."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import bayesel
from bayesel.data.plain import plain
from bayesel.fitting.cohort import Cohort
from bayesel.metrics import metrics_for
from bayesel.validation.study import Study

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pymc", "nutpie")


def versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "bayesel": bayesel.__version__}
    return own | {name: version(name) for name in LIBRARIES}


def cohort_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"cohort": label, "outcome": name, **counts(cohort, name)}
        for label, cohort in study.cohorts.items()
        for name in cohort.families
    )


def counts(cohort: Cohort, name: str) -> dict[str, Any]:
    outcome = cohort.outcomes[name]
    # Survey weights say whom a row stands for, not how many were observed.
    copies = np.ones(len(outcome)) if outcome.sampled else outcome.weights
    found = cohort.families[name].event_counts(outcome)
    return {
        "rows": len(cohort),
        "groups": int(cohort.groups.max()) + 1,
        "events": np.round(copies @ found["events"], 6) if "events" in found else np.nan,
        "competing": copies @ found["competing"] if "competing" in found else np.nan,
        "missing_outcomes": cohort.missing_outcomes,
    }


def outcome_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "outcome": name,
            "description": family.describe(),
            "family": family.name,
            "kind": family.kind,
            "headline": metrics_for(family)[0].name,
            "horizon": study.horizons.get(name, np.nan),
        }
        for name, family in study.cohort.families.items()
        if name in study.outcomes
    )


def metric_table(study: Study) -> pd.DataFrame:
    rows = {m.name: (m.name, m.label, str(m.best)) for _, m in study.columns}
    return pd.DataFrame(rows.values(), columns=["metric", "label", "best"])


def settings(study: Study, soundest: str) -> dict[str, Any]:
    """`soundest` is the method that failed least, which is the baseline by default."""
    cohorts, own = study.cohorts, study.cohort.outcomes.values()
    outcomes = [one for cohort in cohorts.values() for one in cohort.outcomes.values()]
    thresholds = {name: risk for name, risk in study.thresholds.items() if name in study.outcomes}
    risks = set(thresholds.values())
    further = [
        {"outcome": name, "horizon": study.horizons[key], "threshold": study.thresholds[key]}
        for key, name in study.further.items()
    ]
    return plain(vars(study.options)) | {
        "seed": study.seed,
        "threshold": thresholds if len(risks) > 1 else max(risks, default=None),
        "baseline": soundest if study.options.baseline is None else study.options.baseline,
        "horizons": study.first_horizons,
        "further_horizons": further,
        "grouped": study.cohort.is_grouped,
        "grouped_by": {name: c.grouped_by for name, c in cohorts.items() if c.grouped_by},
        "weighted": any((one.weights != 1).any() for one in own),
        "clustered": any(one.clusters is not None for one in own),
        "sampled": any(one.sampled for one in own),
        "censoring_groups": any(one.censoring.any() for one in outcomes),
        "short_follow_up": any((one.censoring < 0).any() for one in outcomes),
    }
