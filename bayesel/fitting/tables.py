"""Showing a table for each outcome."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def by_outcome(tables: Mapping[str, Any]) -> Any:
    """The only outcome's table, or all of them under an index level `outcome`."""
    return pd.concat(tables, names=["outcome"]) if len(tables) > 1 else next(iter(tables.values()))


def each_outcome(table: Any) -> dict[str, Any]:
    """The inverse of `by_outcome`. The only outcome's table is under the empty name."""
    if "outcome" not in table.index.names:
        return {"": table}
    return {name: table.xs(name, level="outcome") for name in table.index.unique("outcome")}
