"""A first fit, whose residuals show how far the likelihood misjudges its own precision."""

from dataclasses import replace

import numpy as np

from bayesel.design import Design
from bayesel.families import Outcome, Pointwise
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.design_effects import shares_between_patients
from bayesel.fitting.folds import inner_folds, scarcest
from bayesel.fitting.group_pilot import with_group_column, without_modelled_clusters
from bayesel.fitting.lasso import lasso_path
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array

RIDGE = 0.05  # keeps a separated level finite
OVERDISPERSED_BELOW = 0.001  # a p-value: dispersion too small to reach it barely moves a test
STEP = 1e-3


def with_residuals(cohort: Cohort, design: Design, uneven: bool = False) -> Cohort:
    """The cohort with residuals for each outcome whose likelihood misjudges its precision.

    With `uneven`, no outcome's noise is trusted to have one scale in all the rows.
    """
    outcomes = {name: _examined(cohort.only(name), design, uneven) for name in cohort.families}
    return replace(cohort, outcomes=outcomes)


def overdispersed(cohort: Cohort) -> list[str]:
    """The outcomes that have residuals for that reason alone."""
    return [
        name
        for name, outcome in cohort.outcomes.items()
        if cohort.families[name].may_be_overdispersed
        and outcome.residuals is not None
        and not outcome.needs_sandwich
    ]


def _examined(cohort: Cohort, design: Design, uneven: bool) -> Outcome:
    ((name, family),) = cohort.families.items()
    outcome = replace(cohort.outcomes[name], residuals=None, curvatures=None)
    outcome = without_modelled_clusters(outcome, design)
    # A row with a filled gap varies more than the others, which one noise scale cannot show.
    is_uneven = family.has_noise_scale and (uneven or design.filled is not None)
    is_certain = outcome.needs_sandwich or is_uneven
    if not (is_certain or family.may_be_overdispersed):
        return outcome
    design, on_groups = with_group_column(design, family, outcome)
    likelihood = family.pointwise(outcome).on(design.matrix)
    shares = shares_between_patients(design.matrix, outcome)
    rows = len(outcome) if outcome.needs_sandwich else outcome.weights.sum()
    scarce = min(rows, family.limiting_size(outcome))
    theta = likelihood.start()
    if 2 * len(shares) <= scarce and 2 * shares.sum() <= outcome.independent_units:
        theta = maximise(likelihood, theta, ridge=RIDGE, tolerance=1e-6).theta
    else:
        slopes = _lasso_slopes(replace(cohort, outcomes={name: outcome}), design)
        theta[0, likelihood.n_base :], shares = slopes.ravel(), shares[slopes.any(axis=1)]
        is_base = np.arange(theta.shape[1]) < likelihood.n_base
        theta = maximise(likelihood, theta, free=is_base, tolerance=1e-6).theta
    spent = 1 + len(shares) + on_groups
    if not is_certain and likelihood.overdispersion(theta, spent) > OVERDISPERSED_BELOW:
        return outcome
    residuals, curvatures = derivatives(likelihood, theta)
    # A fit makes its own residuals too small, by the degrees of freedom that it spends.
    stretch = _stretch(rows, spent)
    restored = stretch * residuals
    if outcome.clusters is not None:
        means = outcome.by_unit(residuals) / np.maximum(outcome.by_unit(curvatures), 1e-300)
        further = _stretch(outcome.independent_units, 1 + shares.sum()) - stretch
        restored += further * curvatures * means[outcome.clusters]
    return replace(outcome, residuals=restored, curvatures=curvatures)


def _stretch(count: float, spent: float) -> float:
    return float(np.sqrt(count / max(count - spent, 1)))


def _lasso_slopes(cohort: Cohort, design: Design) -> Array:
    """Columns x width, where maximum likelihood would fit the noise and leave no residuals."""
    ((name, family),) = cohort.families.items()
    if scarcest(cohort)[0] < 2 or not design.matrix.size:
        return np.zeros((design.matrix.shape[1], family.width))
    folds = inner_folds(cohort, 5, seed=0)
    path = lasso_path(design, family, cohort.outcomes[name], folds=folds)
    assert path.deviance is not None
    best = path.theta[np.argmin(path.deviance)]
    return best[path.likelihood.n_base :].reshape(-1, family.width)


def derivatives(likelihood: Pointwise, theta: Array) -> tuple[Array, Array]:
    """Rows x width, by central differences in each linear predictor, which serve every family."""
    eta, base, step = likelihood.eta(theta), likelihood.base(theta), STEP * likelihood.unit**0.5
    shifts = step * np.eye(likelihood.family.width)[:, None]
    above, below = (
        likelihood.log_density(eta + sign * shifts, base.repeat(len(shifts), axis=0)).T
        for sign in (1, -1)
    )
    curvatures = (2 * likelihood.log_density(eta, base).T - above - below) / step**2
    return (above - below) / (2 * step), np.maximum(curvatures, 0)
