"""The check of proportional hazards that every fitted survival model carries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesel.fitting.cohort import Cohort
from bayesel.fitting.proportional_hazards import HazardCheck, consequence, fails, failure


def check_hazards(
    models: Mapping[str, Any], cohort: Cohort
) -> tuple[pd.DataFrame | None, list[str]]:
    """The tests of the survival outcomes, if there are any, and a note for each that fails.

    The note gives the consequence at the outcome's own time, or else at the median event time.
    """
    tables, notes = {}, []
    for name, model in models.items():
        outcome = cohort.outcomes[name]
        if not HazardCheck.applies(model, outcome):
            continue
        check = HazardCheck(model, cohort.table, outcome)
        tables[name] = check.tests()
        if fails(tables[name]):
            median = float(np.quantile(outcome.time[outcome.y == 1], 0.5, method="higher"))
            shift = check.shift(model.family.default_time or median)
            subject = f"Outcome {name!r}: " if len(models) > 1 else ""
            notes.append(f"{subject}{failure(tables[name])} {consequence(shift)}")
    if not tables:
        return None, notes
    return pd.concat(tables, names=["outcome"]) if len(models) > 1 else tables[name], notes
