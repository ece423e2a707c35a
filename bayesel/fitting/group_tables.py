"""What a reader sees of a model's group terms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesel.design.groups import NEW_GROUP, GroupDraws, Varying
from bayesel.errors import counted
from bayesel.fitting.summary import tails
from bayesel.runtime import Array

BETWEEN_GROUPS = "sd_between_groups"


def _described(draws: Array, level: float, clustered: bool) -> dict[str, Array]:
    """Clustered draws have lost their spread, and give only the estimate."""
    spread = np.array([*np.quantile(draws, tails(level), axis=0), draws.std(axis=0)])
    lower, upper, se = np.full_like(spread, np.nan) if clustered or len(draws) < 2 else spread
    return {"estimate": draws.mean(axis=0), "lower": lower, "upper": upper, "se": se}


def spread_table(
    varying: Sequence[Varying], groups: Sequence[GroupDraws], level: float, clustered: bool
) -> pd.DataFrame:
    """A summary's row for each varying coefficient, on the scale of the linear predictor."""
    found = _described(np.column_stack([draws.sd for draws in groups]), level, clustered)
    about = {
        "term": [one.term for one in varying],
        "measure": BETWEEN_GROUPS,
        "coefficient": found["estimate"],
        "note": [f"among {counted(one.size - 1, 'group')}" for one in varying],
    }
    return pd.DataFrame(about | found, pd.Index([f"sd({v.name})" for v in varying], name="column"))


def effects_table(
    varying: Sequence[Varying], groups: Sequence[GroupDraws], level: float, clustered: bool
) -> pd.DataFrame:
    """A row for each varying coefficient and group."""
    tables = {
        one.name: pd.DataFrame(
            _described(draws.effects, level, clustered), [*one.grouping.labels, NEW_GROUP]
        )
        for one, draws in zip(varying, groups, strict=True)
    }
    return pd.concat(tables, names=["coefficient", "group"])
