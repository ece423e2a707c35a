"""How each column of a table is read, and how many events stand behind it."""

from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import as_predictor
from bayesel.data.reading import Source
from bayesel.errors import DataError

Facts = dict[str, Any]


def describe_columns(source: Source) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Facts]]:
    """The readable columns, the candidates among them, and facts on all.

    A column that cannot be read gets its `problem` stated, so that one run shows them all.
    """
    columns, candidates = {}, {}
    facts: dict[str, Facts] = {}
    for name, cells in source.cells.items():
        try:
            column = source.read(cells)
            values = as_predictor(column)
        except DataError as error:
            facts[name] = {"type": "unreadable", "problem": error.message}
            continue
        columns[name] = column
        if isinstance(values, str):
            facts[name] = _facts(column.array) | {"left_out": values}
        else:
            candidates[name] = values
            facts[name] = _facts(values) | {"left_out": None}
    index = source.cells.index
    return pd.DataFrame(columns, index), pd.DataFrame(candidates, index), facts


def _facts(values: Any) -> Facts:
    """Of an array, since a Series takes longer to make than a short column does to describe."""
    seen = values[~pd.isna(values)]
    facts: Facts = {
        "missing": len(values) - len(seen),
        "missing_share": 1 - len(seen) / len(values),
    }
    if isinstance(values, pd.Categorical):
        counts = seen.value_counts()
        reference = counts.index[0] if values.ordered else counts.idxmax()
        return {"type": "factor", **facts, "levels": counts.to_dict(), "reference": reference}
    if not len(seen) or values.dtype.kind not in "biufM":
        return {"type": "text" if len(seen) else "empty", **facts}
    if values.dtype.kind == "M":
        low, high = (str(when).removesuffix(" 00:00:00") for when in (seen.min(), seen.max()))
        return {"type": "date", **facts, "min": low, "max": high}
    ordered = np.sort(np.asarray(seen, float))
    low, below, above, high = ordered[[0, (len(seen) - 1) // 2, len(seen) // 2, -1]].tolist()
    spread = {"min": low, "median": (below + above) / 2, "max": high}
    return {"type": "number", **facts, "distinct": len(np.unique(np.asarray(seen))), **spread}
