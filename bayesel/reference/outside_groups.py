"""The group effects of a model that was fitted elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesel.design import Design
from bayesel.design.groups import GroupColumn, GroupDraws, Varying
from bayesel.design.terms import as_tuples
from bayesel.errors import DataError
from bayesel.fitting.mixed import Arrow, Layout
from bayesel.reference.posterior import GroupEffects, Posterior, WithGroups
from bayesel.runtime import Array

NEGLIGIBLE_RIDGE = 1e-6
LEAST_DF = 3


@dataclass(frozen=True, eq=False)
class OutsideGroup:
    """A coefficient that varies `by` some columns. `effects` is draws x the model's own groups."""

    name: str
    by: frozenset[str]
    column: GroupColumn
    effects: Array
    sd: Array


def bambi_groups(terms: Iterable[Any], draws: Any, rows: Array) -> Iterator[OutsideGroup]:
    """From Bambi's group-specific terms and its posterior, for these rows of its data."""
    for term in terms:
        label = term.alias or term.name
        by_group = next(dim for dim in draws[label].dims if dim.endswith("__factor_dim"))
        effects = draws[label].transpose("chain", "draw", by_group, ...).values
        effects = effects.reshape(
            -1, draws[label].sizes[by_group], np.prod(effects.shape[3:], dtype=int)
        )
        sigma = f"{label}_{term.hyperprior_alias.get('sigma', 'sigma')}"
        if term.prior.name == "Normal" and sigma in draws:
            sd = draws[sigma].transpose("chain", "draw", ...).values.reshape(len(effects), -1)
        else:  # the spread among the known groups stands for that of a new one
            sd = np.sqrt(np.mean(effects**2, axis=1))
        codes = np.ravel(term.group_index)
        values = np.asarray(term.predictor, float).reshape(len(codes), -1)
        slope, by = term.name.rsplit("|", 1)
        levels = [one for key, one in term.coords.items() if key.endswith("__expr_dim")]
        names = [f"{slope}[{level}]" for level in levels[0]] if levels else [slope]
        for at, name in enumerate(names):
            column = GroupColumn(codes[rows], values[rows, at], effects.shape[1] + 1)
            grouping = frozenset(term.term.factor.var_names)
            yield OutsideGroup(f"{name}|{by}", grouping, column, effects[..., at], sd[:, at])


def with_groups(posterior: Posterior, groups: Iterable[OutsideGroup]) -> Posterior:
    """The posterior, whose `eta` holds these effects already, with them set apart.

    The design's group terms take the model's own coefficients, and the rest are averaged over.
    Groups whose column is a common term of the design stay a part of what that term must mimic.
    """
    design, family = posterior.design, posterior.likelihood.family
    if family.width > 1:
        if design.encoder.varying:
            raise DataError(f"A {family.name} model has no group terms.")
        return posterior
    common = posterior.eta[:, :]
    plain = {name for term in design.encoder.terms for name in term.sources}
    varying, codes, parts = [], [], {}
    for group in groups:
        if group.by & plain:
            continue
        common = common - group.column.times(group.effects)[..., None]
        column, effects = group.column, group.effects
        if match := _matched(group, design):
            one, own = match
            _, first = np.unique(own, return_index=True)
            column, effects = (
                GroupColumn(own, column.values, one.size),
                effects[:, column.codes[first]],
            )
            varying.append(one)
            codes.append(own)
        parts[group.name] = GroupEffects(column, GroupDraws.of(group.name, effects, group.sd))
    if lacking := [t for t in design.encoder.group_terms if t not in {v.term for v in varying}]:
        raise DataError(f"formula: {lacking[0]} is not a term of the reference model.")
    if varying:
        encoder = replace(design.encoder, varying=tuple(varying))
        design = replace(design, encoder=encoder, codes=np.column_stack(codes))
    return replace(posterior, design=design, eta=WithGroups(common, parts)) if parts else posterior


def _matched(group: OutsideGroup, design: Design) -> tuple[Varying, Array] | None:
    """The coefficient as one of a group term's, and its codes, however a factor was coded."""
    encoder, values = design.encoder, group.column.values
    for term, first in encoder.group_terms.items():
        if set(first.grouping.by) != group.by or bool(first.columns) != bool(np.ptp(values)):
            continue
        names = tuple(name for one in encoder.varying if one.term == term for name in one.columns)
        at = [encoder.columns.index(name) for name in names]
        matrix = np.column_stack([np.ones(len(values)), design.matrix[:, at]])
        fit = np.linalg.lstsq(matrix, values)[0]
        # Not in every row, since the design may have held a wild value.
        if np.quantile(np.abs(matrix @ fit - values), 0.99) > 1e-6 * np.abs(values).max():
            continue
        weights = fit[1:] / design.scale[at]
        constant = float(fit[0] - weights @ design.centre[at])
        own = Varying(
            group.name, term, first.grouping, first.lower, constant, names, as_tuples(weights)
        )
        assert design.codes is not None
        return own, design.codes[:, encoder.varying.index(first)]
    return None


def with_inferred_groups(posterior: Posterior) -> Posterior:
    """The same for bare draws of `eta`, which are regressed on the design with its group terms."""
    design = posterior.design
    columns = design.own_group_columns
    if not columns or posterior.likelihood.family.width > 1:
        return with_groups(posterior, [])
    groups = _regressed(posterior, columns)
    if any(one.columns for one in design.encoder.varying):
        groups = _regressed(posterior, _recentred(design.encoder.varying, groups))
    return with_groups(posterior, groups)


def _recentred(varying: Sequence[Varying], groups: Sequence[OutsideGroup]) -> list[GroupColumn]:
    """The columns, with each slope about the point at which it is unrelated to the intercept.

    A new group's effects are independent, but the model's own may have been so about another point,
    such as 0. The move is shrunk as far as chance could explain it.
    """
    columns = [group.column for group in groups]
    for one, intercept in zip(varying, groups, strict=True):
        slopes = [at for at, v in enumerate(varying) if v.columns and v.grouping == one.grouping]
        df = one.size - 2 - len(slopes)
        if one.columns or not slopes or df < LEAST_DF:
            continue
        effects = np.column_stack([groups[at].effects.ravel() for at in slopes])
        moves = np.linalg.lstsq(effects, intercept.effects.ravel())[0]
        explained = np.sum((effects @ moves) ** 2)
        by_chance = (np.sum(intercept.effects**2) - explained) * len(slopes) / df
        if explained > by_chance:
            for at, move in zip(slopes, moves * (1 - by_chance / explained), strict=True):
                columns[at] = replace(columns[at], values=columns[at].values + move)
    return columns


def _regressed(posterior: Posterior, columns: Sequence[GroupColumn]) -> list[OutsideGroup]:
    """Each draw's effects of these columns, one for each of the design's varying coefficients.

    The draws cannot say how much of a group's level is due to a term that is constant within
    groups. That part of the effects is drawn from their population, as it is under a flat prior.
    """
    design, rows = posterior.design, len(posterior.design.matrix)
    layout, ones = Layout(design.matrix, 1, columns), np.ones((1, rows))
    ridge = np.full((1, layout.ends[-1]), NEGLIGIBLE_RIDGE**2)
    for column, span in zip(columns, layout.spans, strict=True):
        ridge[:, span] = NEGLIGIBLE_RIDGE * np.mean(column.values**2)
    information = Arrow(layout, np.full((1, 1, 1), float(rows)), ones[None], ones, ridge)

    def regressed(eta: Array) -> Array:
        gradients = layout.gradient(eta.sum(axis=1, keepdims=True), eta)
        return information.solve(gradients.T[None])[0].T

    batches = list(posterior.batches(np.arange(len(posterior))))
    fitted = np.vstack([regressed(posterior.eta[draws, :][..., 0]) for draws in batches])
    # The regression leaves out of random effects just that part which it cannot see.
    random = np.random.default_rng(0)
    noise = random.standard_normal(fitted.shape) * np.sqrt(NEGLIGIBLE_RIDGE / ridge)
    noise[:, : layout.dense] = 0
    unseen = noise - np.vstack([regressed(layout.eta(noise[draws])) for draws in batches])
    groups = []
    for one, column, span in zip(design.encoder.varying, columns, layout.spans, strict=True):
        seen = fitted[:, span][:, :-1]
        free = unseen[:, span][:, :-1] * np.sqrt(np.mean(column.values**2))
        df = max(seen.shape[1] - np.vecdot(free, free).mean(), 1)
        sd = np.sqrt(np.vecdot(seen, seen) / random.chisquare(df + 2, len(seen)))
        effects = seen + free * sd[:, None]
        groups.append(OutsideGroup(one.name, frozenset(one.grouping.by), column, effects, sd))
    return groups
