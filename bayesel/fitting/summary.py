"""The table of a model's slopes, with their intervals and p-values."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesel.errors import require_known, require_share
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.fitting.model import LinearModel


def tails(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def slope_table(model: "LinearModel", level: float, selection: str) -> pd.DataFrame:
    require_share(level, "level")
    require_known(selection, ["repeated", "ignored"], "selection")
    estimate = model.mean_slopes
    columns = _uncertainty(model, estimate.to_numpy(), level, selection)
    se, lower, upper, p_value = (np.where(estimate.isna(), np.nan, column) for column in columns)
    shown = {"estimate": estimate, "lower": lower, "upper": upper}
    if model.family.ratio:
        with np.errstate(over="ignore"):
            shown = {name: np.exp(values) for name, values in shown.items()}
    terms = [term.name for term in model.encoder.terms for _ in term.columns]
    return pd.DataFrame(
        {
            "term": np.repeat(np.array(terms, object), model.family.width),
            "measure": model.family.ratio or "difference",
            **shown,
            "coefficient": estimate,
            "se": se,
            "p_value": p_value,
            "note": [model.unestimable.get(name, "") for name in estimate.index],
        },
        index=estimate.index.rename("column"),
    )


def _uncertainty(model: "LinearModel", estimate: Array, level: float, selection: str) -> Array:
    """Four rows: the standard error, the limits and the p-value. NaN where a model has none."""
    found = np.full((4, len(estimate)), np.nan)
    if len(model.slopes) > 1 and not model.clustered:
        draws = model.slopes.reshape(len(model.slopes), -1)
        found[:3] = draws.std(axis=0, ddof=1), *np.quantile(draws, tails(level), axis=0)
    elif model.directions is not None:
        error = model.sampling_error()
        se = np.linalg.norm(model.directions[:, model.base.shape[1] :], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_value = 2 * error.sf(np.abs(estimate / se))
        found[:] = se, *(estimate + z * se for z in error.ppf(tails(level))), p_value
    return found
