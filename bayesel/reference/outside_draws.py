"""Draws from a model fitted elsewhere, in any of the layouts that ArviZ gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel.errors import DataError, listed
from bayesel.families import Family
from bayesel.reference.outside_families import THRESHOLD, OutsideFamily
from bayesel.runtime import Array

SAMPLE_DIMS = ("chain", "draw", "sample")
CLEARLY_BETTER = 10  # in chi-squared


@dataclass(frozen=True, eq=False)
class Draws:
    """`eta` is draws x rows x width, with intercept and offset. `base` holds other parameters."""

    eta: Array
    base: Array

    @classmethod
    def read(
        cls,
        given: Mapping[str, Any],
        rows: int,
        outside: OutsideFamily,
        family: Family,
        y: pd.Series,
    ) -> "Draws":
        """`given` has "eta", and each of the family's parameters by name."""
        eta, wanted = read_eta(given.get("eta"), rows, family, y), outside.parameters
        if {*given} != {"eta", *wanted}:
            others = [name for name in given if name != "eta"]
            raise DataError(
                f"Besides eta, a {outside.name} reference needs {listed(wanted) or 'nothing'}, "
                f"but it was given {listed(others) or 'nothing'}."
            )
        size = len(family.base_names)
        parts = [_parameter(name, given[name], len(eta), size) for name in wanted]
        values = np.hstack([np.empty((len(eta), 0)), *parts])
        if outside.name == "ordinal" and (np.diff(values) <= 0).any():
            raise DataError("threshold must rise from each category to the next, in every draw.")
        return cls(eta, outside.base(values, size))


def _sample_dims(values: Any) -> list[str]:
    return [dim for dim in SAMPLE_DIMS if dim in getattr(values, "dims", ())]


def by_draw(values: Any, shape: tuple[int, ...]) -> Array | None:
    """Draws x `shape`, with the chains one after another. None if it has no such axes."""
    if samples := _sample_dims(values):
        array = np.asarray(values.transpose(*samples, ...), float)
        if array.shape[len(samples) :] == shape[::-1] != shape:
            array = array.mT
        return array.reshape(-1, *shape) if array.shape[len(samples) :] == shape else None
    array = np.asarray(values, float)
    if 1 <= array.ndim - len(shape) <= 2 and array.shape[-len(shape) :] == shape:
        return array.reshape(-1, *shape)
    return np.moveaxis(array, -1, 0) if array.shape[:-1] == shape else None


def _upright(square: Array, y: pd.Series) -> Array:
    """Draws x rows, unless it is the other axis that goes with the outcome."""

    def association(means: Array) -> float:
        with np.errstate(all="ignore"):
            correlation = pd.Series(means[y.index]).rank().corr(y.reset_index(drop=True).rank())
        return len(y) * np.nan_to_num(correlation) ** 2

    gain = association(square.mean(axis=1)) - association(square.mean(axis=0))
    return square.T if gain > CLEARLY_BETTER else square


def read_eta(values: Any, rows: int, family: Family, y: pd.Series) -> Array:
    """Draws x rows x width. With a column for every category, the first is taken from the rest.

    `y` is indexed by the rows' positions. It only tells the axes of a square array apart.
    """
    if np.shape(values) == (rows, rows) and not _sample_dims(values):
        values = _upright(np.asarray(values, float), y)
    width = family.width
    shapes: list[tuple[int, ...]] = [(rows,)] if width == 1 else []
    if family.slope_suffixes != ("",):
        shapes += [(rows, width), (rows, width + 1)]
    found = [eta for shape in shapes if (eta := by_draw(values, shape)) is not None]
    if not found:
        wanted = f"{rows} rows" if width == 1 else f"{rows} rows x {width + 1} categories"
        raise DataError(
            f"eta must be draws x {wanted}, with or without chains first, but its shape is "
            f"{np.shape(values)}."
        )
    if not np.isfinite(eta := np.atleast_3d(found[0])).all():
        raise DataError("eta must be finite: it is the linear predictor, not the mean.")
    return eta[..., 1:] - eta[..., :1] if eta.shape[2] > width else np.ascontiguousarray(eta)


def _parameter(name: str, values: Any, draws: int, thresholds: int) -> Array:
    """Draws x its length. One value serves every draw."""
    if name == THRESHOLD:
        is_fixed = np.shape(values) == (thresholds,)
        found = by_draw([values] if is_fixed else values, (thresholds,))
        if found is None or len(found) not in (1, draws) or not np.isfinite(found).all():
            raise DataError(f"threshold must hold {thresholds} numbers for each of {draws} draws.")
        return np.broadcast_to(found, (draws, thresholds))
    samples = _sample_dims(values)
    found = np.ravel(values.transpose(*samples, ...) if samples else values).astype(float)
    most, words = (1, "a share") if name == "psi" else (np.finfo(float).max, "a positive number")
    if len(found) not in (1, draws) or not ((found > 0) & (found <= most)).all():
        raise DataError(f"{name} must hold {words} for each of {draws} draws.")
    return np.broadcast_to(found[:, None], (draws, 1))
