"""Showing a table for each outcome."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def by_outcome(tables: Mapping[str, Any]) -> Any:
    """The only outcome's table, or all of them under an index level `outcome`."""
    return pd.concat(tables, names=["outcome"]) if len(tables) > 1 else next(iter(tables.values()))
