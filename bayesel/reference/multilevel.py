"""A reference with group-level terms such as (1|site), beside its horseshoe on the common terms.

As in Bambi, each term's effects are independent normals about 0 with a half-normal scale.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor
from bayesel.design import Design
from bayesel.design.formula import Formula, name_of
from bayesel.design.learning import terms_called
from bayesel.design.terms import MISSING
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.pilot import with_residuals
from bayesel.reference.evidence import unit_information
from bayesel.reference.posterior import GroupPart, Posterior
from bayesel.reference.priors import Prior
from bayesel.reference.regression import Regression
from bayesel.reference.sampling import Sampler
from bayesel.reference.scaled import Scaled
from bayesel.runtime import Array, derive_seed


@dataclass(frozen=True)
class Varying:
    """One coefficient that varies by group: the intercept's, or that of a design's `column`."""

    name: str
    by: tuple[str, ...]
    column: int | None

    def groups(self, table: pd.DataFrame) -> tuple[Array, list[str]]:
        """Each row's position among the groups in this table, and their labels."""
        parts = []
        for name in self.by:
            factor = as_factor(table[name]).array
            parts.append(np.array([*factor.categories, MISSING])[factor.codes])
        distinct, codes = np.unique(np.column_stack(parts), axis=0, return_inverse=True)
        return codes.ravel(), [":".join(labels) for labels in distinct]

    def multiplier(self, matrix: Array) -> Array:
        return np.ones(len(matrix)) if self.column is None else matrix[:, self.column]


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Draws of the scale, and of each known group's effect."""

    varying: Varying
    sigma: Array
    effects: dict[str, Array]
    seed: int

    def of_rows(self, table: pd.DataFrame, matrix: Array) -> Array:
        """Draws x rows. A new group's effect is drawn from the population of groups."""
        codes, labels = self.varying.groups(table)
        effects = np.column_stack([self._effect(label) for label in labels])
        return effects[:, codes] * self.varying.multiplier(matrix)

    def _effect(self, label: str) -> Array:
        if label in self.effects:
            return self.effects[label]
        random = np.random.default_rng(derive_seed(self.seed, self.varying.name, label))
        return self.sigma * random.standard_normal(len(self.sigma))


@dataclass(frozen=True, eq=False)
class Multilevel(Regression):
    """`table` has the training rows. `model` holds the common terms alone."""

    table: pd.DataFrame
    groups: tuple[GroupEffects, ...]

    def _group_eta(self, table: pd.DataFrame, matrix: Array) -> Array:
        return np.sum([group.of_rows(table, matrix) for group in self.groups], axis=0)[..., None]

    def eta_of(self, table: pd.DataFrame) -> Array:
        return super().eta_of(table) + self._group_eta(table, self.design.standardise(table))

    def posterior(self) -> Posterior:
        common, matrix = super().posterior(), self.design.matrix
        variances = [np.outer(g.sigma, g.varying.multiplier(matrix)) ** 2 for g in self.groups]
        groups = GroupPart(self._group_eta(self.table, matrix), np.sqrt(np.sum(variances, axis=0)))
        return replace(common, eta=common.eta + groups.eta, groups=groups)

    def to_arviz(self) -> Any:
        """With Bambi's names: `1|site_sigma`, and `1|site[label]` for each group."""
        import xarray

        idata, shape = super().to_arviz(), self.chains.statistics["diverging"].shape
        for group in self.groups:
            name, column = group.varying.name, group.varying.column
            unit = 1 if column is None else self.design.scale[column]
            draws = {f"{name}[{label}]": values for label, values in group.effects.items()}
            for key, values in ({f"{name}_sigma": group.sigma} | draws).items():
                variable = xarray.DataArray(values.reshape(shape) / unit, dims=("chain", "draw"))
                idata.posterior[key.replace("/", "|")] = variable
        return idata


def varying_of(formula: Formula, design: Design) -> list[Varying]:
    found, encoder = [], design.encoder
    for group in formula.groups:
        if not group.slope:
            found.append(Varying(group.name[1:-1], group.by, None))
            continue
        (name,) = terms_called(name_of(group.slope), encoder.terms)
        term, by = encoder.terms[encoder.names.index(name)], ":".join(group.by)
        for column in encoder.positions[name][: term.crossed]:
            found.append(Varying(f"{encoder.columns[column]}|{by}", group.by, int(column)))
    return found


class _Block:
    """One varying coefficient's columns, centred and turned to be orthogonal.

    Turning leaves independent normal effects as they are, and parts the contrasts that the data
    inform from the groups' mean, which they cannot tell from the common coefficient.
    """

    def __init__(self, varying: Varying, table: pd.DataFrame, matrix: Array) -> None:
        codes, self.labels = varying.groups(table)
        multiplier = varying.multiplier(matrix)[:, None]
        columns = (codes[:, None] == np.arange(len(self.labels))) * multiplier
        self.means = columns.mean(axis=0)
        common = np.hstack([np.ones_like(multiplier), multiplier])
        own = columns - common @ np.linalg.lstsq(common, columns)[0]
        squares, self.rotation = np.linalg.eigh(own.T @ own / len(own))
        self.share = np.maximum(squares, 0)
        self.columns = (columns - self.means) @ self.rotation


def beyond_groups(cohort: Cohort, design: Design, varying: list[Varying]) -> Cohort:
    """The cohort with the residuals that are left once the groups have their own intercepts."""
    groupings = [one.groups(cohort.table)[0] for one in varying if one.column is None]
    outcomes = dict(cohort.outcomes)
    for name, outcome in outcomes.items():
        if outcome.clusters is not None and any(_alike(outcome.clusters, g) for g in groupings):
            outcomes[name] = replace(outcome, clusters=None)
    indicators = [codes[:, None] == np.arange(1, codes.max() + 1) for codes in groupings]
    columns = [(block - block.mean(axis=0)) / block.std(axis=0) for block in indicators]
    wider = replace(design, matrix=np.hstack([design.matrix, *columns]))
    return with_residuals(replace(cohort, outcomes=outcomes), wider)


def _alike(first: Array, second: Array) -> bool:
    """Whether two sets of codes part the rows in the same way."""
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def fit_multilevel(
    design: Design,
    table: pd.DataFrame,
    varying: list[Varying],
    family: Family,
    outcome: Outcome,
    prior: Prior,
    sampler: Sampler,
    seed: int,
) -> Multilevel:
    scaled = Scaled(design, family, outcome)
    standard = scaled.likelihood
    blocks = [_Block(one, table, design.matrix) for one in varying]
    sizes = [len(block.labels) for block in blocks]
    shares = np.concatenate([block.share for block in blocks])
    values = {
        "columns": np.hstack([standard.matrix, *(block.columns for block in blocks)]).T,
        "group_scales": np.ones(len(blocks)),
        "group_members": np.eye(len(blocks)).repeat(sizes, axis=1),
        "group_evidence": shares * unit_information(standard) / 2,
    }
    chains = scaled.sample(prior, sampler, seed, **values)

    recorded, slopes, nuisance = scaled.draws(chains)
    ends = np.cumsum([recorded.shape[1] - len(blocks) - sum(sizes), len(blocks), *sizes[:-1]])
    base, sigmas, *turned = np.split(recorded, ends, axis=1)
    groups = []
    for one, block, sigma, own in zip(varying, blocks, sigmas.T, turned, strict=True):
        effects = own @ block.rotation.T
        base = base - (effects @ block.means)[:, None] @ standard.family.shift.T
        groups.append(
            GroupEffects(one, sigma, dict(zip(block.labels, effects.T, strict=True)), seed)
        )
    likelihood = scaled.tempering.likelihood(family, outcome)
    return Multilevel(
        design, likelihood, base, slopes, chains, scaled.tempering, nuisance, table, tuple(groups)
    )
