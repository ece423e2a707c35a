"""Letting a pilot fit see the groups, so that its residuals are those left within them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.design.groups import GroupColumn
from bayesel.errors import FitError
from bayesel.families import Family, Outcome, Pointwise
from bayesel.families.products import spans
from bayesel.fitting.design_effects import centred, effects_along
from bayesel.fitting.mixed import Layout, MixedObjective, maximise_mixed
from bayesel.runtime import Array

RIDGE = 0.1  # keeps the effect of a group without events finite
CELLS_AT_ONCE = 2**21
CONTRASTS = 8


def without_modelled_clusters(outcome: Outcome, design: Design) -> Outcome:
    """Patients who have intercepts of their own are not corrected for again."""
    if outcome.clusters is None:
        return outcome
    patients = pd.factorize(outcome.clusters)[0]
    pairs = zip(design.encoder.varying, design.own_group_columns, strict=True)
    groupings = [pd.factorize(column.codes)[0] for one, column in pairs if not one.columns]
    is_modelled = any(np.array_equal(patients, codes) for codes in groupings)
    return replace(outcome, clusters=None) if is_modelled else outcome


def effect_on_groups(design: Design, outcome: Outcome) -> float:
    """The design effect on the groups' effects, or 0 if there is none to allow for.

    Without it, the noise that weights or repeated patients add would pass for a difference between
    the groups. For weights it is Kish's, since a heavy row draws its group's fit and so hides its
    own residual. For patients it is the mean over random contrasts between the groups.
    """
    columns, weights = design.own_group_columns, outcome.weights
    if not columns or outcome.residuals is None or outcome.curvatures is None:
        return 0.0
    found = [weights @ weights / weights.sum() if outcome.sampled else 0.0]
    if outcome.clusters is not None:
        random = np.random.default_rng(0)
        residuals, curvatures = outcome.residuals[:, 0], outcome.curvatures[:, 0]
        for column in columns:
            contrasts = column.times(random.normal(size=(CONTRASTS, column.size))).T
            contrasts = centred(contrasts, weights * curvatures)
            found.append(effects_along(contrasts, outcome, residuals, curvatures).mean())
    return float(max(found))


def with_group_column(design: Design, family: Family, outcome: Outcome) -> tuple[Design, int]:
    """The design with the groups' fitted effects as one more column.

    The number is the further degrees of freedom that they spend. It is 0 where the residuals are
    judged against a noise scale from the same fit, which is too small by as much as they are.
    """
    columns = design.own_group_columns
    if not columns or family.width > 1:
        return design, 0
    likelihood = family.pointwise(outcome).on(design.matrix)
    layout = Layout(design.matrix, likelihood.n_base, columns)
    theta, centres, precisions = np.zeros((3, 1, layout.ends[-1]))
    theta[:, : layout.dense], precisions[:, layout.n_base :] = likelihood.start(), RIDGE
    for column, span in zip(columns, layout.spans, strict=True):
        precisions[:, span] *= np.mean(column.values**2)
    objective = MixedObjective(
        likelihood, layout, _targets(likelihood, layout), centres, precisions
    )
    if (fit := maximise_mixed(objective, theta, np.arange(1), 1e-3)) is None:
        raise FitError("A first fit of the group terms did not converge.")
    fit[0][:, : layout.dense] = 0
    effects = layout.eta(fit[0])[0]
    column = (effects - effects.mean()) / (effects.std() or 1)
    wider = replace(design, matrix=np.column_stack([design.matrix, column]))
    return wider, 0 if family.has_noise_scale else sum(column.size - 2 for column in columns)


def _targets(likelihood: Pointwise, layout: Layout) -> Array:
    """What the observed outcome's gradient has beyond that of `row_score`."""
    start = likelihood.start()
    base = start[:, : layout.n_base]
    _, by_base, by_row = likelihood.row_score(np.zeros((1, len(layout.matrix))), base)
    gradients = [_group_gradient(likelihood, base, column) for column in layout.columns]
    return np.hstack([likelihood.score(start)[1], *gradients]) - layout.gradient(by_base, by_row)


def _group_gradient(likelihood: Pointwise, base: Array, column: GroupColumn) -> Array:
    parts = []
    for span in spans(column.size, len(column.codes), cells=CELLS_AT_ONCE):
        codes = np.arange(span.start, span.stop)
        some = likelihood.on((column.codes[:, None] == codes) * column.values[:, None])
        theta = np.hstack([base, np.zeros((1, len(codes)))])
        parts.append(some.score(theta)[1][:, base.shape[1] :])
    return np.hstack(parts)
