"""Between objects and what JSON can hold. Reading builds only the classes listed here."""

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design import Encoder
from bayesel.design.filler import Block, Filler
from bayesel.design.groups import GroupDraws, Grouping, Varying
from bayesel.design.imputer import Imputer, Range
from bayesel.design.limits import Limits
from bayesel.design.shapes import OtherShapes
from bayesel.design.terms import TERMS
from bayesel.errors import DataError
from bayesel.families import FAMILIES
from bayesel.families.latent import LATENT_FAMILIES
from bayesel.families.survival import Baseline
from bayesel.fitting.distributions import Distribution
from bayesel.fitting.group_models import with_digests
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account, FitTable
from bayesel.projection.path import Path

CLASSES: dict[str, type] = {
    **FAMILIES,
    **LATENT_FAMILIES,
    **TERMS,
    "baseline": Baseline,
    "range": Range,
    "imputer": Imputer,
    "limits": Limits,
    "block": Block,
    "filler": Filler,
    "grouping": Grouping,
    "varying": Varying,
    "group_draws": GroupDraws,
    "encoder": Encoder,
    "other_shapes": OtherShapes,
    "distribution": Distribution,
    "linear_model": LinearModel,
    "path": Path,
    "account": Account,
    "fit_table": FitTable,
}
# Digits take twice the room of the bytes, and most of the time of loading.
MOST_SPELLED_OUT = 1000
_NAMES = {kind: name for name, kind in CLASSES.items()}
_NUMBERS = {name: name for name in ("bool", "int32", "int64", "float32", "float64")}
_COLUMNS = _NUMBERS | {name: name for name in ("object", "str", "boolean", "Int64", "Float64")}


def encode(value: Any) -> Any:
    """Anything but a list or a JSON scalar becomes an object whose `type` says what it is."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.name in _NUMBERS:
        return _array(value)
    name, parts = _parts(value)
    return {"type": name} | {key: encode(part) for key, part in parts.items()}


def _array(values: np.ndarray) -> dict[str, Any]:
    # The order in memory decides the order of additions, and so the last digit of a prediction.
    order = "F" if values.ndim > 1 and values.strides[0] < values.strides[1] else "C"
    flat = values.ravel("F" if order == "F" else "C")
    about = {"type": "array", "dtype": flat.dtype.name, "shape": list(values.shape), "order": order}
    if flat.dtype == np.float64 and flat.size > MOST_SPELLED_OUT:
        return about | {"values": base64.b64encode(flat.astype("<f8").tobytes()).decode()}
    return about | {"values": flat.tolist() if np.isfinite(flat).all() else encode(flat.tolist())}


def _parts(value: Any) -> tuple[str, dict[str, Any]]:
    if value is pd.NA:
        return "missing", {}
    if isinstance(value, tuple):
        return "tuple", {"items": list(value)}
    if isinstance(value, Mapping):
        return "dict", {"items": [list(item) for item in value.items()]}
    if isinstance(value, pd.MultiIndex):
        levels = [value.get_level_values(level) for level in range(value.nlevels)]
        return "multi_index", {"levels": levels}
    if isinstance(value, pd.Index):
        return "index", {"name": value.name, **_column(value)}
    if isinstance(value, pd.Series):
        return "series", {"name": value.name, "index": value.index, **_column(value)}
    if isinstance(value, pd.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        data = {key: [column[key] for column in columns] for key in ("dtype", "values")}
        return "table", {"index": value.index, "columns": value.columns, **data}
    if type(value) not in _NAMES:
        raise DataError(
            f"A {type(value).__name__} cannot be saved: it is not one of bayesel's own."
        )
    if isinstance(value, LinearModel):
        value = with_digests(value)
    names = [part.name for part in fields(value) if part.metadata.get("stored", True)]
    return _NAMES[type(value)], {name: getattr(value, name) for name in names}


def _column(values: pd.Series | pd.Index) -> dict[str, Any]:
    return {"dtype": _COLUMNS.get(values.dtype.name, "object"), "values": values.tolist()}


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(item) if isinstance(item, list | dict) else item for item in stored]
    if not isinstance(stored, dict):
        return stored
    if stored["type"] not in _BUILDERS:
        raise ValueError(f"it holds a {stored['type']!r}, which bayesel does not know")
    return _BUILDERS[stored["type"]](**{k: decode(v) for k, v in stored.items() if k != "type"})


def _read_array(dtype: str, shape: list[int], order: Any, values: Any) -> np.ndarray:
    if isinstance(values, str):
        values = np.frombuffer(base64.b64decode(values, validate=True), "<f8")
    return np.array(values, _NUMBERS[dtype]).reshape(shape, order=order)


def _read_index(name: Any, dtype: str, values: list[Any]) -> pd.Index:
    return pd.Index(values, _COLUMNS[dtype], name=name, tupleize_cols=False)


def _read_series(name: Any, index: Any, dtype: str, values: list[Any]) -> pd.Series:
    return pd.Series(values, index, _COLUMNS[dtype], name)


def _read_table(
    index: pd.Index, columns: pd.Index, dtype: list[str], values: list[list[Any]]
) -> pd.DataFrame:
    parts = [_read_series(None, None, *column) for column in zip(dtype, values, strict=True)]
    table = pd.DataFrame(dict(enumerate(parts)), pd.RangeIndex(len(index)))
    return table.set_axis(index).set_axis(columns, axis=1)


def _read_linear_model(**parts: Any) -> LinearModel:
    if "directions" in parts:  # its name in version 1
        parts["covariance_factor"] = parts.pop("directions")
    return LinearModel(**parts)


_BUILDERS: dict[str, Callable[..., Any]] = {
    **CLASSES,
    "linear_model": _read_linear_model,
    "float": lambda value: float(value),
    "missing": lambda: pd.NA,
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "array": _read_array,
    "index": _read_index,
    "multi_index": lambda levels: pd.MultiIndex.from_arrays(levels),
    "series": _read_series,
    "table": _read_table,
}
