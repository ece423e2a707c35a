"""What each term adds as the terms enter in rank order, and where the gains become negligible."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.design_effects import design_effects
from bayesel.fitting.maximum_likelihood import ALIASED, fit_maximum_likelihood
from bayesel.metrics import metrics_for

EXPLAINED = ["ev_direct", "ev_indirect"]
GAINS = ["auc", "c_index", *EXPLAINED, "r2"]
"""The measures that run up to 1, so that one threshold serves them all."""
PATIENCE = 2  # negligible gains in a row, after which no further term is kept


def cumulative_table(
    cohort: Cohort,
    design: Design,
    ranking: Sequence[str],
    until: Callable[[pd.DataFrame], bool] | None = None,
) -> pd.DataFrame:
    """A row per number of ranked terms, for one outcome. The measures are apparent ones.

    An outcome without direct and indirect explained variation gets `r2`: from squared errors if
    it has them, or else 1 - exp(-likelihood ratio / N). `p_value` is the likelihood-ratio test
    of the term just added. The table ends early at a model that has no estimate, or as
    soon as it satisfies `until`.
    """
    ((name, family),) = cohort.families.items()
    outcome, (headline, *others) = cohort.outcomes[name], metrics_for(family)
    explained = [metric for metric in others if metric.name in EXPLAINED]

    def describe(terms: Sequence[str]) -> pd.Series:
        model = fit_maximum_likelihood(design.subset(terms), family, outcome)
        prediction = model.assess(cohort.table, outcome, np.inf)
        columns = len(model.slope_names) - list(model.unestimable.values()).count(ALIASED)
        values = {m.name: m.measure(family, outcome, prediction) for m in [headline, *explained]}
        return pd.Series({"columns": columns, "log_likelihood": model.log_likelihood, **values})

    def tabulate() -> pd.DataFrame:
        table = pd.DataFrame(rows).astype({"columns": int}).rename_axis("size")
        table.insert(0, "term", [None, *ranking[: len(rows) - 1]])
        ratio = 2 * (table.pop("log_likelihood") - null["log_likelihood"])
        if "rmse" in table:
            table["r2"] = 1 - (table["rmse"] / null["rmse"]) ** 2
        elif not explained:
            table["r2"] = -np.expm1(-ratio / family.sample_size(outcome))
        added = table["columns"].diff()
        of_terms = [1, *(effects[design.encoder.positions[t]].mean() for t in table["term"][1:])]
        p_value = chdtrc(added, ratio.diff().clip(lower=0) / of_terms)
        return table.assign(p_value=np.where(added == 0, 1, p_value))

    effects = design_effects(design.matrix, outcome, family.width).reshape(-1, family.width)
    null, rows = describe([]), [describe(design.forced)]
    for size in range(1, len(ranking) + 1):
        if until and until(tabulate()):
            break
        try:
            rows.append(describe(design.completed(ranking[:size])))
        except FitError:
            break
    return tabulate()


def size_by_gain(table: pd.DataFrame, min_gain: float, significance: float) -> int:
    """The size before two gains in a row are negligible: below `min_gain`, or within chance.

    One is not enough to stop on, since a term may do nothing until its partner has entered.
    """
    gains, size = table.filter(GAINS).diff().max(axis=1), 0
    for useful in table.index[(gains >= min_gain) & (table["p_value"] <= significance)]:
        if useful > size + PATIENCE:
            break
        size = int(useful)
    return size
