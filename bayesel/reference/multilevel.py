"""A reference with group terms such as (1|site), beside its prior on the common terms.

As in Bambi, each term's effects are independent normals about 0 with a half-normal scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.design import Design
from bayesel.design.groups import GroupColumn, GroupDraws
from bayesel.families import Family, Outcome
from bayesel.fitting.group_models import model_with_groups
from bayesel.fitting.mixed import group_sums
from bayesel.fitting.model import LinearModel
from bayesel.reference.evidence import unit_information
from bayesel.reference.posterior import GroupEffects, Posterior, Product, WithGroups
from bayesel.reference.priors import Prior
from bayesel.reference.regression import Regression
from bayesel.reference.sampling import Sampler
from bayesel.reference.scaled import Scaled
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Multilevel(Regression):
    """`groups` has the draws of each of the design's varying coefficients."""

    groups: tuple[GroupDraws, ...]

    __repr__ = brief_repr

    @cached_property
    def model(self) -> LinearModel:
        return model_with_groups(self.design, self.likelihood, self.base, self.slopes, self.groups)

    def _eta(self, matrix: Array, columns: list[GroupColumn]) -> WithGroups:
        each = zip(self.design.encoder.varying, columns, self.groups, strict=True)
        parts = {one.name: GroupEffects(column, draws) for one, column, draws in each}
        return WithGroups(Product(matrix, self.slopes), parts)

    def eta_of(self, table: pd.DataFrame) -> WithGroups:
        matrix, codes = self.design.standardise(table), self.design.encoder.group_codes(table)
        return self._eta(matrix, self.design.group_columns(codes, matrix))

    def posterior(self) -> Posterior:
        eta = self._eta(self.design.matrix, self.design.own_group_columns)
        return replace(super().posterior(), eta=eta)

    def to_arviz(self) -> Any:
        """With Bambi's names: `1|site_sigma`, and `1|site[label]` for each group."""
        import xarray

        idata, shape = super().to_arviz(), self.chains.statistics["diverging"].shape
        variables = {}
        for one, draws in zip(self.design.encoder.varying, self.groups, strict=True):
            variables[f"{one.name}_sigma"] = draws.sd
            for label, values in zip(one.grouping.labels, draws.effects.T, strict=False):
                variables[f"{one.name}[{label}]"] = values
        for name, values in variables.items():
            variable = xarray.DataArray(values.reshape(shape), dims=("chain", "draw"))
            idata.posterior[name.replace("/", "|")] = variable
        return idata


def fit_multilevel(
    design: Design, family: Family, outcome: Outcome, prior: Prior, sampler: Sampler, seed: int
) -> Multilevel:
    scaled = Scaled(design, family, outcome)
    columns, rows = design.own_group_columns, len(outcome)
    # A slope's prior is per standard deviation of its column.
    units = np.array([column.values.std() or 1 for column in columns])
    columns = [
        replace(c, values=np.round(c.values / u, 7)) for c, u in zip(columns, units, strict=True)
    ]
    sizes = [column.size - 1 for column in columns]
    starts = np.cumsum([0, *sizes[:-1]])
    means = [group_sums(c, np.full((1, rows), 1 / rows))[0, :-1] for c in columns]
    shares = [group_sums(c, c.values[None] / rows)[0, :-1] for c in columns]
    values = {
        "group_codes": np.array([column.codes for column in columns]) + starts[:, None],
        "group_values": np.array([column.values for column in columns]),
        "group_means": np.concatenate(means),
        "group_scales": np.ones(len(columns)),
        "group_members": np.eye(len(columns)).repeat(sizes, axis=1),
        "group_evidence": np.concatenate(shares) * unit_information(scaled.likelihood) / 2,
    }
    chains = scaled.sample(prior, sampler, seed, **values)

    recorded, slopes, nuisance = scaled.draws(chains)
    base, sds, effects = np.hsplit(recorded, [-len(columns) - sum(sizes), -sum(sizes)])
    base = base - np.outer(effects @ values["group_means"], scaled.likelihood.family.shift)
    each = zip(design.encoder.varying, np.hsplit(effects, starts[1:]), sds.T, units, strict=True)
    groups = tuple(GroupDraws.of(one.name, own / unit, sd / unit) for one, own, sd, unit in each)
    likelihood = scaled.tempering.likelihood(family, outcome)
    return Multilevel(design, likelihood, base, slopes, chains, scaled.tempering, nuisance, groups)
