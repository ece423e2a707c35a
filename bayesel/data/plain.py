"""Any value as strict JSON can hold it."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd


def json_text(document: Any) -> str:
    return json.dumps(plain(document), indent=2, allow_nan=False)


def plain(value: Any) -> Any:
    """A table becomes a list of rows, and an object its class and its own parameters.

    What is missing or infinite becomes None.
    """
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        return plain(value.tolist())
    if value is None or value is pd.NA or (isinstance(value, float) and not isfinite(value)):
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, **plain(value.get_params(deep=False))}
    if is_dataclass(value):
        parts = {part.name: getattr(value, part.name) for part in fields(value)}
        return {"class": type(value).__name__, **plain(parts)}
    return plain(sorted(value)) if isinstance(value, set | frozenset) else type(value).__name__
