"""How each column of a table is read, and how many events stand behind it."""

from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import predictor_table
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
            candidate, left_out = predictor_table(column.to_frame())
        except DataError as error:
            facts[name] = {"type": "unreadable", "problem": error.message}
            continue
        columns[name] = column
        if name not in left_out:
            candidates[name] = column = candidate[name]
        facts[name] = _facts(column) | {"left_out": left_out.get(name)}
    index = source.cells.index
    return pd.DataFrame(columns, index), pd.DataFrame(candidates, index), facts


def _facts(column: pd.Series) -> Facts:
    seen = column.dropna()
    facts: Facts = {
        "missing": len(column) - len(seen),
        "missing_share": 1 - len(seen) / len(column),
    }
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = seen.value_counts(sort=False)
        reference = counts.index[0] if column.dtype.ordered else counts.idxmax()
        return {"type": "factor", **facts, "levels": counts.to_dict(), "reference": reference}
    if seen.empty or column.dtype.kind not in "biufM":
        return {"type": "empty" if seen.empty else "text", **facts}
    if column.dtype.kind == "M":
        low, high = (str(when).removesuffix(" 00:00:00") for when in (seen.min(), seen.max()))
        return {"type": "date", **facts, "min": low, "max": high}
    low, median, high = np.quantile(seen.to_numpy(float), [0, 0.5, 1]).tolist()
    spread = {"distinct": int(seen.nunique()), "min": low, "median": median, "max": high}
    return {"type": "number", **facts, **spread}
