"""What each term adds as the terms enter in rank order, and where the gains become negligible."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.maximum_likelihood import ALIASED, fit_maximum_likelihood
from bayesel.fitting.model import LinearModel
from bayesel.metrics import metrics_for
from bayesel.runtime import Array

GAINS = ["auc", "c_index", "ev_direct", "ev_indirect", "r2"]
"""The measures that run from 0 to 1, so that one threshold serves them all."""


def _variation(family: Family, outcome: Outcome, mean: Array) -> dict[str, float]:
    """The unexplained variation D, by each measure that this outcome has."""
    if family.kind == "binary":
        direct = outcome.y * (1 - mean) + (1 - outcome.y) * mean
        by_row = {"ev_direct": direct, "ev_indirect": 2 * mean * (1 - mean)}
    elif mean.ndim == 2:
        direct = 1 - mean[np.arange(len(mean)), outcome.y.astype(int)]
        by_row = {"ev_direct": direct, "ev_indirect": 1 - (mean**2).sum(axis=1)}
    else:
        by_row = {"ev_direct": np.abs(outcome.y - mean), "r2": (outcome.y - mean) ** 2}
    return {name: values @ (outcome.weights * outcome.trials) for name, values in by_row.items()}


def _describe(model: LinearModel, table: pd.DataFrame, outcome: Outcome) -> dict[str, float]:
    family = model.family
    prediction, headline = model.assess(table, outcome, np.inf), metrics_for(family)[0]
    aliased = list(model.unestimable.values()).count(ALIASED)
    row = {
        "columns": len(model.slope_names) - aliased,
        "log_likelihood": model.log_likelihood,
        headline.name: headline.measure(family, outcome, prediction),
    }
    if family.has_likelihood_per_row:
        row |= _variation(family, outcome, prediction.mean)
    return row  # type: ignore[return-value]


def cumulative_table(cohort: Cohort, design: Design, ranking: Sequence[str]) -> pd.DataFrame:
    """A row per number of ranked terms, for one outcome. The measures are apparent ones.

    `p_value` is the likelihood-ratio test of the term just added. The table ends early at a
    model that maximum likelihood cannot fit.
    """
    ((name, family),) = cohort.families.items()
    outcome = cohort.outcomes[name]

    def describe(terms: Sequence[str]) -> dict[str, float]:
        model = fit_maximum_likelihood(design.subset(terms), family, outcome)
        return _describe(model, cohort.table, outcome)

    null, rows = describe([]), [describe(design.forced)]
    for size in range(1, len(ranking) + 1):
        try:
            rows.append(describe(design.completed(ranking[:size])))
        except FitError:
            break
    table = pd.DataFrame(rows).rename_axis("size")
    table.insert(0, "term", [None, *ranking[: len(rows) - 1]])
    likelihood = table.pop("log_likelihood")
    if family.has_likelihood_per_row:
        for measure in table.columns[3:]:
            table[measure] = 1 - table[measure] / null[measure]
    else:
        ratio = 2 * (likelihood - null["log_likelihood"])
        table["r2"] = -np.expm1(-ratio / family.sample_size(outcome))
    added = table["columns"].diff()
    p_value = chdtrc(added, 2 * likelihood.diff().clip(lower=0))
    return table.assign(p_value=np.where(added == 0, 1, p_value))


def size_by_gain(table: pd.DataFrame, min_gain: float, significance: float) -> int:
    """The size after which every gain is negligible: below `min_gain`, or within chance."""
    gains = table.filter(GAINS).diff().max(axis=1)
    return int(
        max(table.index[(gains >= min_gain) & (table["p_value"] <= significance)], default=0)
    )
