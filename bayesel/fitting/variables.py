"""A model's inputs, each as one variable, whatever terms it enters by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.labels import label_text
from bayesel.design import Encoder
from bayesel.design.limits import Limits
from bayesel.design.terms import Factor, Number, Spline, Term
from bayesel.errors import DataError, require_known
from bayesel.fitting.distributions import Distribution, round_step, to_step
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

Value = float | str
LEAST_GROUPS_FOR_TAILS = 20
MOST_STEPS = 5


@dataclass(frozen=True)
class Variable:
    """`parts` are the terms that read it, but for interactions.

    A model from a version 1 file has no `limits` and no `distribution`.
    """

    name: str
    parts: tuple[Term, ...]
    limits: Limits | None
    distribution: Distribution | None

    @property
    def factor(self) -> Factor | None:
        return next((part for part in self.parts if isinstance(part, Factor)), None)

    @property
    def choices(self) -> tuple[Value, ...]:
        """The values of a factor or a column of two codes, the reference first, or none."""
        if self.factor:
            return self.factor.levels
        limits = self.limits
        if limits and (
            limits.kind == "binary" or (limits.kind, limits.high) == ("whole", limits.low + 1)
        ):
            return limits.low, limits.high
        return ()

    @property
    def quantiles(self) -> tuple[float, ...]:
        return self.distribution.quantiles if self.distribution else ()

    @property
    def steps(self) -> tuple[float, ...]:
        """The values of a short scale, such as 0, 0.5 and 1. Another number has none."""
        values = tuple(dict.fromkeys(self.quantiles))
        return values if 1 < len(values) <= min(MOST_STEPS, len(self.quantiles) / 3) else ()

    def at(self, *shares: float) -> list[float]:
        """Its quantiles, as far as they are known."""
        if self.distribution is None or not self.quantiles:
            return []
        return [self.distribution.at(share) for share in shares]

    @property
    def median(self) -> float:
        """Rounded, or NaN if it is not known."""
        if self.quantiles:
            return self.at(0.5)[0]
        for part in self.parts:
            if isinstance(part, Number) and getattr(part, "expression", part.name) == self.name:
                return float(f"{part.median:.3g}")
        return np.nan

    @property
    def typical(self) -> Value:
        return self.choices[0] if self.choices else self.median

    @property
    def span(self) -> tuple[float, float] | None:
        """Where a number's curve is worth showing, if that is known."""
        quantiles = self.quantiles
        if len(quantiles) + 1 >= LEAST_GROUPS_FOR_TAILS and quantiles[0] < quantiles[-1]:
            return quantiles[0], quantiles[-1]
        if self.limits:
            return self.limits.low, self.limits.high
        for part in self.parts:
            if isinstance(part, Spline) and part.expression == self.name and len(part.knots) > 1:
                step = round_step((part.knots[-1] - part.knots[0]) / 20)
                return to_step(part.knots[0], step), to_step(part.knots[-1], step)
        return None

    def checked(self, value: object, subject: str) -> Value:
        """A level or a number that a user gave."""
        if self.factor:
            require_known(label_text(value), self.factor.levels, subject)
            return label_text(value)
        if not isinstance(value, Real) or not isfinite(value):
            raise DataError(f"{subject} is a number, so it cannot be {value!r}.")
        if self.limits and self.limits.is_wild(np.array([float(value)]))[0]:
            raise DataError(
                f"{subject} was {self.limits.describe()} in training, far from {value}."
            )
        return float(value)

    def column(self, values: Sequence[Any] | Array) -> pd.Series:
        """These values as an encoder reads them, with NaN for a gap."""
        if self.factor:
            return pd.Series(pd.Categorical(values, self.factor.levels), name=self.name)
        return pd.Series(values, dtype=float, name=self.name)


def variables_of(model: LinearModel) -> dict[str, Variable]:
    encoder = model.encoder
    limits = {one.name: one for one in encoder.limits}
    parts: dict[str, list[Term]] = {}
    for part in encoder.parts.values():
        for name in part.sources:
            parts.setdefault(name, []).append(part)
    return {
        name: Variable(name, tuple(own), limits.get(name), model.distributions.get(name))
        for name, own in parts.items()
    }


def encoded(
    terms: Sequence[Term], variables: Mapping[str, Variable], values: Mapping[str, Any]
) -> Array:
    """Rows x the columns of these terms. An input that has no `values` is at its typical one."""
    encoder, rows = Encoder(tuple(terms)), max(map(np.size, values.values()))
    columns = {}
    for name in encoder.sources:
        own = np.array(values.get(name, variables[name].typical), object)
        columns[name] = variables[name].column(np.broadcast_to(own, rows))
    return encoder.encode(columns, rows)


def usual_fill(encoder: Encoder, part: Term) -> Array:
    """What a gap's `crossed` columns become in a row that is otherwise average."""
    if encoder.filler is None:
        return part.stand_in
    span = encoder.spans[part.name]
    row = np.array([encoder.filler.centre])
    row[:, span] = 1
    row[:, span[: part.crossed]] = np.nan
    return encoder.fill(row)[0, span[: part.crossed]]
