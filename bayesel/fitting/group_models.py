"""Making a `LinearModel` that has group terms, and the forms in which it is given to others."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesel.design import Design
from bayesel.design.groups import GroupDraws, Grouping, Varying
from bayesel.families import Likelihood
from bayesel.families.products import spans
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

DRAWS_AT_ONCE = 200


def model_with_groups(
    design: Design,
    likelihood: Likelihood,
    base: Array,
    slopes: Array,
    groups: Sequence[GroupDraws],
    clustered: bool = False,
) -> LinearModel:
    """As `LinearModel.of_draws`, with the draws of each of the design's varying coefficients."""
    slopes, bases = slopes.reshape(len(base), -1), []
    # A survival baseline is estimated given the whole linear predictor. So each draw's becomes a
    # column, with a slope of 1 in that draw alone.
    for span in spans(len(base), 1, cells=DRAWS_AT_ONCE):
        eta = slopes[span] @ design.matrix.T
        for column, draws in zip(design.own_group_columns, groups, strict=True):
            eta += column.times(draws.effects[span])
        alone = np.eye(len(eta))[..., None]
        family, own = likelihood.family.of_draws(
            likelihood.outcome, eta.T, base[span], alone, clustered
        )
        bases.append(own)
    model = LinearModel.from_standardised(design, family, np.vstack(bases), slopes)
    pairs = zip(design.encoder.varying, design.own_group_columns, strict=True)
    labelled = {one.grouping: one.grouping.without_gaps(column.codes) for one, column in pairs}
    return _regrouped(replace(model, groups=tuple(groups)), labelled)


def for_new_groups(model: LinearModel, dropped: Collection[Varying]) -> LinearModel:
    """The model as it predicts for a new group of these coefficients, which it then lacks.

    Each draw's effect of a new group joins that draw's base and slopes.
    """
    if not dropped:
        return model
    base, slopes, kept = model.base.copy(), model.slopes.copy(), {}
    for one, draws in zip(model.encoder.varying, model.groups, strict=True):
        if one not in dropped:
            kept[one] = draws
            continue
        new = draws.effects[:, -1:]
        base += new * one.constant @ model.family.shift.T
        slopes[:, list(map(model.encoder.columns.index, one.columns)), 0] += new * one.weights
    encoder = replace(model.encoder, varying=tuple(kept))
    return replace(model, encoder=encoder, base=base, slopes=slopes, groups=tuple(kept.values()))


def common_inputs(names: Iterable[str], models: Iterable[Any]) -> list[str]:
    """These columns, less those whose labels the models' group terms read."""
    grouping = {name for one in models for each in one.encoder.varying for name in each.grouping.by}
    return [name for name in names if name not in grouping]


def of_patients(model: LinearModel) -> list[Varying]:
    """The coefficients that vary between patients."""
    return [one for one in model.encoder.varying if one.grouping.of_patients]


def for_new_patients(model: LinearModel) -> LinearModel:
    """What an equation, a spreadsheet or a calculator is made from. It knows no patient."""
    return for_new_groups(model, of_patients(model))


def with_digests(model: LinearModel) -> LinearModel:
    """What a file holds. It predicts as the model does, and has no patient's identifier."""
    readable = {one.grouping for one in of_patients(model) if not one.grouping.salt}
    return _regrouped(model, {grouping: grouping.digested() for grouping in readable})


def _regrouped(
    model: LinearModel, changes: Mapping[Grouping, tuple[Grouping, Array]]
) -> LinearModel:
    """`changes` has what each grouping becomes, and the old code of each of its codes."""
    if not changes:
        return model
    varying, groups = list(model.encoder.varying), list(model.groups)
    for at, (one, draws) in enumerate(zip(model.encoder.varying, model.groups, strict=True)):
        if one.grouping in changes:
            grouping, codes = changes[one.grouping]
            varying[at] = replace(one, grouping=grouping)
            groups[at] = replace(draws, effects=draws.effects.take(codes, axis=1))
    encoder = replace(model.encoder, varying=tuple(varying))
    return replace(model, encoder=encoder, groups=tuple(groups))
