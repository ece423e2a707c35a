"""Choosing how a search is validated."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from bayesel.design import schema_of
from bayesel.errors import BayeselWarning, DataError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import inner_folds
from bayesel.projection.draws import targets_of
from bayesel.projection.forward import ForwardSearch
from bayesel.projection.l1 import L1Search
from bayesel.projection.long_tables import IN_BLOCKS, blocks_of, for_search, scoring_draws
from bayesel.projection.options import SearchOptions
from bayesel.projection.search import Search
from bayesel.projection.targets import Targets
from bayesel.projection.validators import (
    KFold,
    LeaveOneOut,
    Posteriors,
    Validator,
    leave_out_weights,
)
from bayesel.reference.posterior import Posterior
from bayesel.reference.psis import LeaveOut
from bayesel.runtime import derive_seed

TOLERATED_SHARE = 0.01  # of folds with a Pareto k above the threshold
TOLERATED_BLOCKS = 0.05
FEW_DRAWS = 25
OPTIMISTIC = "The search was not validated, so the scores of its submodels are optimistic."


class Searchable(Protocol):
    """The fields of a `Reference`."""

    @property
    def cohort(self) -> Cohort: ...
    @property
    def posteriors(self) -> Posteriors: ...
    @property
    def refit(self) -> Callable[[Cohort, int], Posteriors] | None: ...
    @property
    def seed(self) -> int: ...


def validator_for(
    reference: Searchable, options: SearchOptions
) -> tuple[Validator, str | None, list[str]]:
    each = [posterior for parts in reference.posteriors.values() for posterior in parts]
    method = options.method_for(each[0].design, len(each))
    costs = options.costs_for(each[0].design)
    draws = scoring_draws(options.draws, len(reference.cohort))

    def make_search(posteriors: Posteriors, left: Mapping[Posterior, LeaveOut] | None) -> Search:
        targets = {
            name: [
                Targets(
                    p,
                    targets_of(p, options.clusters, options.thin_search, reference.seed),
                    left[p].weights if left else None,
                )
                for p in parts
            ]
            for name, parts in posteriors.items()
        }
        return (L1Search if method == "l1" else ForwardSearch)(targets, costs, options.exclude)

    notes = [] if options.validate else [OPTIMISTIC]
    if options.draws < FEW_DRAWS:
        notes.append(f"With only {options.draws} draws, the scores are noisy and too high.")
    canonical = all(posterior.likelihood.canonical for posterior in each)
    if options.validate == "loo" and reference.refit and not canonical:
        notes.append("K-fold validation is used: this family has no fast leave-one-out search.")
    elif options.validate != "kfold":
        groups = reference.cohort.groups
        left_with = blocks_of(groups, method, derive_seed(reference.seed, "blocks"))
        weights = {p: leave_out_weights(p, left_with) for p in each}
        doubt = _doubt(list(weights.values()), groups.max() + 1)
        if not (doubt and options.validate and reference.refit):
            if doubt:
                notes.append(f"{doubt}, so the leave-one-out scores may be too high.")
                warnings.warn(notes[-1], BayeselWarning, stacklevel=4)
            per_fold = options.validate is not None
            if left_with is not groups:
                notes.append(IN_BLOCKS.format(left_with.max() + 1))
            loo = LeaveOneOut(
                left_with, reference.posteriors, weights, make_search, draws, per_fold
            )
            return loo, options.validate, notes
        notes.append(f"{doubt}, so K-fold validation is used in place of leave-one-out.")
    if (refit := reference.refit) is None:
        raise DataError(
            "validate='kfold' must refit the reference, which draws alone do not allow. Use "
            "'loo', or give its formula to Projection(reference=...)."
        )
    cohort = replace(
        reference.cohort, schema=reference.cohort.schema or schema_of(reference.cohort.table)
    )
    folds = inner_folds(cohort, options.folds, derive_seed(reference.seed, "folds"))

    def refitted(rows: Cohort, fold: int) -> Posteriors:
        return for_search(refit(rows, fold))

    return KFold(cohort, reference.posteriors, refitted, make_search, draws, folds), "kfold", notes


def _doubt(weights: list[LeaveOut], groups: int) -> str | None:
    """Why PSIS cannot be trusted, if it cannot."""
    for left in weights:
        high = int((left.pareto_k > left.threshold).sum())
        # One influential group spoils its whole block, so blocks are allowed a larger share.
        if high > min(TOLERATED_SHARE * groups, TOLERATED_BLOCKS * len(left.pareto_k)):
            return f"Pareto k is above {left.threshold:.2g} in {high} of {len(left.pareto_k)} folds"
    return None
