"""A posterior from a model that was fitted elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesel.data.columns import warn_of
from bayesel.data.labels import name_list
from bayesel.design import Design, DesignOptions, learn_design
from bayesel.design.formula import Formula, parse_candidates
from bayesel.errors import DataError, require_known
from bayesel.families import Family, FamilySpec, Outcome
from bayesel.fitting.cohort import Cohort, read_cohort
from bayesel.reference.bambi_fit import BambiFit
from bayesel.reference.posterior import GroupPart, Posterior
from bayesel.runtime import Array


def candidate_options(force: Sequence[str], formula: str | Formula | None) -> DesignOptions:
    parsed = formula if isinstance(formula, Formula | None) else parse_candidates(formula)
    return DesignOptions(tuple(name_list(force)), parsed)


def posterior_from_bambi(
    model: object, idata: object, force: Sequence[str], formula: str | None, groups: object
) -> tuple[Cohort, Posterior]:
    fit = BambiFit(model, idata)
    y, family = fit.outcome()
    options = candidate_options(force, formula or replace(fit.common_terms(), groups=()))
    assert options.formula is not None
    named = list(options.formula.columns)
    if isinstance(groups, str):
        named.append(groups)
    for name in named:
        require_known(name, list(fit.data.columns), "from_bambi")
    X = fit.data[list(dict.fromkeys([*fit.predictors, *named]))]
    eta, sigma = fit.draws(family)
    cohort, posterior = posterior_from_draws(X, y, eta, family, sigma, options, groups)
    if not fit.grouping or fit.grouping & set(posterior.design.encoder.sources):
        return cohort, posterior
    # The spread among the known groups stands for a new one's, whatever their priors were.
    effects = (eta - fit.draws(family, with_groups=False)[0])[:, cohort.rows]
    spread = np.broadcast_to(np.sqrt((effects**2).mean(axis=1, keepdims=True)), effects.shape)
    return cohort, replace(posterior, groups=GroupPart(effects[..., None], spread))


def posterior_from_draws(
    X: object,
    y: object,
    eta: Array,
    family: FamilySpec,
    sigma: Array | None,
    options: DesignOptions,
    groups: object,
) -> tuple[Cohort, Posterior]:
    cohort = read_cohort(X, y, family, groups=groups, keep=options.named_columns)
    if len(cohort.families) > 1:
        raise DataError("from_draws takes one outcome.")
    linear, rows = np.asarray(eta, float), len(X)  # type: ignore[arg-type]
    if linear.ndim != 2 or linear.shape[1] != rows:
        raise DataError(f"eta must be draws x {rows} rows, but its shape is {linear.shape}.")
    (name,) = cohort.families
    design = learn_design(cohort.table, options)
    warn_of(design.notes)
    posterior = from_linear_predictors(
        design, cohort.families[name], cohort.outcomes[name], linear[:, cohort.rows], sigma
    )
    return cohort, posterior


def from_linear_predictors(
    design: Design, family: Family, outcome: Outcome, linear: Array, sigma: Array | None
) -> Posterior:
    """`linear` is draws x rows, with the intercept and the offset in it."""
    if not family.takes_outside_draws:
        raise DataError(
            f"An outside reference can be binomial, Gaussian or Poisson, not {family.name}."
        )
    if not np.isfinite(linear).all():
        raise DataError("eta must be finite: it is the linear predictor, not the mean.")
    base = np.zeros((len(linear), len(family.base_names)))
    if family.has_noise_scale != (sigma is not None):
        raise DataError("sigma must be given for a Gaussian outcome, and for no other.")
    if sigma is not None:
        scale = np.ravel(sigma).astype(float)
        if len(scale) not in (1, len(linear)) or not ((scale > 0) & np.isfinite(scale)).all():
            raise DataError(f"sigma must hold a positive number for each of {len(linear)} draws.")
        base[:, 1] = scale
    return Posterior(design, family.pointwise(outcome), (linear - outcome.offset)[..., None], base)
