"""Choosing how a search is validated, and what its stability is judged on."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

from bayesel.design import schema_of
from bayesel.errors import BayeselWarning, DataError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import inner_folds, scarcest
from bayesel.fitting.set_aside import led_by_level
from bayesel.projection import stability
from bayesel.projection.draws import targets_of
from bayesel.projection.final import projected_model
from bayesel.projection.forward import ForwardSearch
from bayesel.projection.l1 import L1Search
from bayesel.projection.long_tables import (
    IN_BLOCKS,
    blocks_of,
    fold_clusters,
    for_search,
    scoring_draws,
)
from bayesel.projection.options import SearchOptions
from bayesel.projection.refill import without_borrowing
from bayesel.projection.search import Search
from bayesel.projection.targets import Targets
from bayesel.projection.validators import (
    KFold,
    LeaveOneOut,
    Posteriors,
    TestSet,
    Validator,
    leave_out_weights,
)
from bayesel.reference.posterior import Posterior
from bayesel.reference.psis import LeaveOut
from bayesel.runtime import Array, derive_seed

TOLERATED_SHARE = 0.01  # of folds with a Pareto k above the threshold
TOLERATED_BLOCKS = 0.05
FEW_DRAWS = 25
OPTIMISTIC = "The search was not validated, so the scores of its submodels are optimistic."
NO_FAST_LOO = "K-fold validation is used: this family has no fast leave-one-out search."


class Searchable(Protocol):
    """The fields of a `Reference`."""

    @property
    def cohort(self) -> Cohort: ...
    @property
    def posteriors(self) -> Posteriors: ...
    @property
    def refit(self) -> Callable[[Cohort, int], Posteriors] | None: ...
    @property
    def refits_quickly(self) -> bool: ...
    @property
    def is_shrunk(self) -> bool: ...
    @property
    def seed(self) -> int: ...


class Validation:
    """`name` is the validation that ran, and `resamples` a key of `stability.RESAMPLES`."""

    def __init__(self, reference: Searchable, options: SearchOptions) -> None:
        self.reference, self.options = reference, options
        self.posteriors, self.seed = for_search(reference.posteriors), reference.seed
        self.each = [posterior for parts in self.posteriors.values() for posterior in parts]
        self.is_canonical = all(one.likelihood.canonical for one in self.each)
        self.method = options.method_for(self.each[0].design, len(self.each))
        self.costs = options.costs_for(self.each[0].design)
        self.draws = scoring_draws(options.draws, len(reference.cohort))
        self.notes = [] if options.validate else [OPTIMISTIC]
        if options.draws < FEW_DRAWS:
            self.notes.append(
                f"With only {options.draws} draws, the scores are noisy and too high."
            )
        has_groups = any(posterior.group_effects for posterior in self.each)
        is_quick = bool(reference.refit) and reference.refits_quickly and not has_groups
        self.name = self._choose(is_quick)
        self.validator = self._k_fold() if self.name == "kfold" else self._leave_one_out()
        self.search = self.validator.search
        # Half of a wide table's rows tell little, and can take longer to sample than all of them.
        self.is_wide = self.search.design.matrix.shape[1] > len(reference.cohort)
        self.resamples = "halves" if is_quick and not self.is_wide else "draws"
        if self.name is None or self.name == options.validate == "loo":
            self.resamples = "folds"
        self._other_paths: list[list[str]] = []
        self._other_depth = 0

    def _choose(self, is_quick: bool) -> str | None:
        asked, can_refit = self.options.validate, self.reference.refit is not None
        if asked == "kfold" and not can_refit:
            raise DataError(
                "validate='kfold' must refit the reference, which draws alone do not allow. Give "
                "from_draws a function as refit=, or use 'loo'."
            )
        if asked == "kfold":
            return asked
        can_refit = can_refit and asked is not None and scarcest(self.cohort)[0] > 1
        if can_refit and is_quick and asked == "auto":
            return "kfold"
        if can_refit and is_quick and not self.is_canonical:
            self.notes.append(NO_FAST_LOO)
            return "kfold"
        if self.doubt and can_refit:
            self.notes.append(
                f"{self.doubt}, so K-fold validation is used in place of leave-one-out."
            )
            return "kfold"
        if self.doubt:
            self.notes.append(f"{self.doubt}, so the leave-one-out scores may be too high.")
            warnings.warn(self.notes[-1], BayeselWarning, stacklevel=5)
        if self.left_with is not self.cohort.groups:
            self.notes.append(IN_BLOCKS.format(self.left_with.max() + 1))
        return asked and "loo"

    @cached_property
    def cohort(self) -> Cohort:
        """With its schema, so that a refit can predict a level that its rows lack."""
        cohort = self.reference.cohort
        return replace(cohort, schema=cohort.schema or schema_of(cohort.table))

    @cached_property
    def left_with(self) -> Array:
        seed = derive_seed(self.seed, "blocks")
        return blocks_of(self.cohort.groups, self.method, seed, self.is_canonical)

    @cached_property
    def left_out(self) -> dict[Posterior, LeaveOut]:
        return {posterior: leave_out_weights(posterior, self.left_with) for posterior in self.each}

    @cached_property
    def doubt(self) -> str | None:
        """Why PSIS cannot be trusted, if it cannot."""
        for left in self.left_out.values():
            high, folds = int((left.pareto_k > left.threshold).sum()), len(left.pareto_k)
            # One influential group spoils its whole block, so blocks are allowed a larger share.
            if high > min(
                TOLERATED_SHARE * (self.cohort.groups.max() + 1), TOLERATED_BLOCKS * folds
            ):
                return f"Pareto k is above {left.threshold:.2g} in {high} of {folds} folds"
        return None

    def _search(
        self,
        posteriors: Posteriors,
        left_out: Mapping[Posterior, LeaveOut] | None = None,
        clusters: int | None = None,
    ) -> Search:
        options = self.options

        def targets(posterior: Posterior) -> Targets:
            members = targets_of(
                posterior,
                clusters or options.clusters,
                options.thin_search and not clusters,
                self.seed,
            )
            weights = left_out[posterior].weights if left_out else None
            return Targets(without_borrowing(posterior), members, weights)

        each = {name: list(map(targets, parts)) for name, parts in posteriors.items()}
        kind = L1Search if self.method == "l1" else ForwardSearch
        return kind(each, self.costs, [*options.exclude, *self._set_aside(posteriors)])

    def _set_aside(self, posteriors: Posteriors) -> list[str]:
        """The terms that these posteriors, which may be a fold's, show to be led by the level."""
        if (level := self.options.set_aside) is None:
            return []
        found = []
        for parts in posteriors.values():
            design, table = parts[0].design, self.cohort.table
            model = projected_model(parts, design.encoder.names, 1, True, self.seed, table)
            found += led_by_level(model, design, level)
        return list(dict.fromkeys(found))

    @cached_property
    def measured(self) -> Search:
        """What gives each size's divergence: the search, with the reference's own fills.

        A term is then not kept merely for what it tells of another's gaps.
        """
        if all(posterior.design.filled is None for posterior in self.each):
            return self.search
        parts = iter(self.search.parts)
        targets = {
            name: [Targets(posterior, next(parts).clusters) for posterior in posteriors]
            for name, posteriors in self.posteriors.items()
        }
        return ForwardSearch(targets, self.costs, self.search.excluded)

    def _refit(self, rows: Cohort, index: int) -> Posteriors:
        assert self.reference.refit is not None
        return for_search(self.reference.refit(rows, index))

    def _k_fold(self) -> Validator:
        folds = inner_folds(self.cohort, self.options.folds, derive_seed(self.seed, "folds"))
        search = self._search(self.posteriors)
        in_fold = partial(self._search, clusters=fold_clusters(len(self.cohort)))
        return KFold(self.cohort, search, self._refit, in_fold, self.draws, folds)

    def _leave_one_out(self) -> Validator:
        per_fold = self.name is not None
        search = self._search(self.posteriors, self.left_out if per_fold else None)
        return self.leave_one_out(search, per_fold)

    def leave_one_out(self, search: Search, per_fold: bool = True) -> Validator:
        return LeaveOneOut(
            self.left_with, self.posteriors, self.left_out, search, self.draws, per_fold
        )

    def test_set(self, test: Cohort) -> Validator:
        return TestSet(self.cohort, test, self.posteriors, self.search, self.draws)

    def other_paths(self, depth: int) -> list[list[str]]:
        """The rankings that stability is judged on, to at least this depth."""
        if self.resamples == "folds":
            return self.search.paths[1:]
        if depth > self._other_depth:
            # Only the order of the terms is wanted of them, and the mean gives that.
            searches = (self._search(posteriors, clusters=1) for posteriors in self._others())
            self._other_paths = [stability.path_of(search, depth) for search in searches]
            self._other_depth = depth
        return self._other_paths

    def _others(self) -> Iterator[Posteriors]:
        if self.resamples == "draws":
            return stability.single_draws(self.posteriors)
        cells = sum(one.design.matrix.size * one.likelihood.family.width for one in self.each)
        return stability.halves(self.cohort, self._refit, cells, self.seed)
