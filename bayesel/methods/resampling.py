"""Rank terms by stepwise selection in many resamples, then keep the first few."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.errors import DataError, listed, require_count, require_share
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.fitting.resampled import Resampled, batches, term_order
from bayesel.fitting.stepwise import Selections, Stepper
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import FitTable
from bayesel.methods.cumulative import PATIENCE, cumulative_table, size_by_gain
from bayesel.methods.full import refit
from bayesel.methods.stepwise import Stepping
from bayesel.methods.tally import failure_note, frequencies, overall_ranking, ranked
from bayesel.methods.workspace import Workspace
from bayesel.progress import step
from bayesel.runtime import Array

RESAMPLES = 1000
# A frequency's standard error is then at most 0.03, far less than it varies from split to split.
RESAMPLES_IN_A_SPLIT = 250
MIN_GAIN = 0.01


def in_batches(
    design: Design,
    family: Family,
    outcome: Outcome,
    counts: Array,
    work: Callable[[Resampled, Array], Selections],
) -> Selections:
    """Gather `work(batch, its members)` over the resamples that leave something to learn."""
    found = Selections.empty(len(counts), len(term_order(design)))
    for member, row in enumerate(counts):
        try:
            family.check(outcome.take(row > 0))
        except DataError:
            found.failure[member] = "the outcome does not vary, or one of its classes is absent"
    usable = np.flatnonzero(found.failure == "")
    with step("Resampling", len(usable)) as advance:
        for part in batches(len(usable), design, family):
            members = usable[part]
            done = work(Resampled(design, family, outcome, counts[members]), members)
            for name in ("held", "p_value", "separated", "failure"):
                getattr(found, name)[members] = getattr(done, name)
            advance(len(members))
    return found


@dataclass(kw_only=True, eq=False, repr=False)
class Resampling(Stepping):
    """What the methods share that repeat a stepwise selection in many resamples.

    Parameters
    ----------
    n_resamples : int, default=None
        How many resamples to draw. By default 1,000, and 250 in each split of a validation.
    resamples : list of list of int, default=None
        The resamples themselves, each a list of row positions counted from 0.
    min_gain : float, default=None
        Stop before two terms in a row that are not significant, or add less than this to the AUC
        and to the explained variation. This is the default rule, at 0.01.
    min_frequency : float, default=None
        Instead, keep the terms whose score is at least this.
    size : int, default=None
        Instead, keep this many terms beyond the forced ones.
    significance : float, default=0.05
        The level at which a gain, or a term in a held-out half, is significant.

    Attributes
    ----------
    ranking_ : list of str
        The candidates, best first.
    frequency_ : Series
        The share of resamples that select each term.
    cumulative_ : DataFrame
        Apparent performance as the terms enter in rank order.
    resamples_ : DataFrame
        A row per resample, with what it selected and any failure.
    """

    n_resamples: int | None = None
    resamples: Sequence[Sequence[int]] | None = None
    min_gain: float | None = None
    min_frequency: float | None = None
    size: int | None = None
    significance: float = 0.05
    random_state: int | None = None

    _score: ClassVar[str]
    """The column of `importance_` that ranks the terms."""

    _samples: ClassVar[str]
    """What the resamples are called."""

    _attributes = (
        *Stepping._attributes,
        *("importance_", "cumulative_", "frequency_", "resamples_", "ranking_"),
    )

    @property
    def _count(self) -> int:
        return (self.n_resamples or RESAMPLES) if self.resamples is None else len(self.resamples)

    @property
    def _chooses_count(self) -> bool:
        return self.n_resamples is None and self.resamples is None

    def _procedure(self) -> str:
        if self.size is not None:
            kept = f"the first {self.size}"
        elif self.min_frequency is not None:
            kept = f"those that scored at least {self.min_frequency:g}"
        else:
            kept = "terms in that order until the gains were negligible"
        ranking = f"ranked the terms by {self._steps()} in {self._count:,} {self._samples}"
        if self._chooses_count:
            ranking += f" ({RESAMPLES_IN_A_SPLIT} within each split of a validation)"
        return f"{ranking}, and refitted {kept}"

    def _tables(self) -> dict[str, FitTable]:
        note = "These figures are apparent ones, and optimistic."
        main = list(self.cumulative_.columns.drop("columns"))
        return {
            "frequencies": frequencies(self.importance_),
            "gain_by_size": FitTable("cumulative", "Gain by size", self.cumulative_, note, main),
        }

    @abstractmethod
    def _draw(self, cohort: Cohort, seed: int) -> Array:
        """Resamples x rows: how often each row is used, when groups stay together."""

    @abstractmethod
    def _draw_units(self, units: Array, random: np.random.Generator) -> Array:
        """The same, when row i stands for `units[i]` independent people."""

    @abstractmethod
    def _importance(self, held: pd.DataFrame, p_value: pd.DataFrame) -> pd.DataFrame:
        """A row per term, best first, from the resamples x terms that did not fail."""

    def check(self, cohort: Cohort, design: Design) -> None:
        super().check(cohort, design)
        if self.n_resamples is not None:
            require_count(self.n_resamples, "n_resamples")
        require_share(self.significance, "significance")
        rules = ["min_gain", "min_frequency", "size"]
        if len(given := [rule for rule in rules if getattr(self, rule) is not None]) > 1:
            raise DataError(f"{listed(given)} are different rules for the size: give one.")
        if self.min_gain is not None:
            require_share(self.min_gain, "min_gain")
        if self.min_frequency is not None and self.min_frequency != 1:
            require_share(self.min_frequency, "min_frequency")
        if self.size is not None:
            require_count(self.size, "size", least=0)
            if self.size > len(design.candidates) and cohort.schema is None:
                raise DataError(
                    f"size is {self.size}, but there are {len(design.candidates)} terms to select."
                )
        if self.resamples is not None:
            self._given_counts(cohort)

    def _given_counts(self, cohort: Cohort) -> Array:
        """Positions refer to the user's table, so inside a fold only its own rows count."""
        given = self.resamples if isinstance(self.resamples, Iterable) else ()
        resamples = [np.asarray(rows) for rows in given]
        length = max(len(cohort) + cohort.missing_outcomes, cohort.rows.max() + 1)
        last = length - 1 if cohort.schema is None else np.inf
        if not resamples or not all(
            rows.ndim == 1 and rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() <= last
            for rows in resamples
        ):
            raise DataError(f"resamples must be lists of row positions, from 0 to {length - 1}.")
        if self.n_resamples not in (None, len(resamples)):
            raise DataError(f"n_resamples is {self.n_resamples}, but {len(resamples)} are given.")
        return np.array([np.bincount(rows, minlength=length)[cohort.rows] for rows in resamples])

    def _counts(self, cohort: Cohort, seed: int) -> tuple[Array, Array]:
        """The resamples, and how many of the people being drawn each row stands for."""
        outcome, ones = next(iter(cohort.outcomes.values())), np.ones(len(cohort), int)
        if self.resamples is not None:
            return self._given_counts(cohort), ones
        if cohort.is_grouped or outcome.sampled or (outcome.weights == 1).all():
            return self._draw(cohort, seed), ones
        units = outcome.weights.astype(int)
        return self._draw_units(units, np.random.default_rng(seed)), units

    def _select(
        self, design: Design, family: Family, outcome: Outcome, counts: Array, units: Array
    ) -> Selections:
        rule = self._rule()
        return in_batches(design, family, outcome, counts, lambda b, _: Stepper(b, rule).run())

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        is_short = workspace.brief and self._chooses_count
        drawing = replace(self, n_resamples=RESAMPLES_IN_A_SPLIT) if is_short else self
        counts, units = drawing._counts(cohort, self._seed(workspace))
        models: dict[str, LinearModel] = {}
        importance, cumulative, resamples = {}, {}, {}
        terms = pd.Index(term_order(design), name="term")
        for name, family in cohort.families.items():
            outcome = replace(cohort.outcomes[name], weights=cohort.outcomes[name].weights / units)
            found = self._select(design, family, outcome, counts, units)
            resamples[name] = self._tabulate(found, terms, name)
            sound = found.failure == ""
            held, p_value = (
                pd.DataFrame(v[sound], None, terms) for v in (found.held, found.p_value)
            )
            importance[name] = self._importance(held, p_value)
            ranking = ranked(design, list(importance[name].index))
            until = self._settles_size if workspace.brief else None
            table = cumulative_table(cohort.only(name), design, ranking, until)
            size = self._size(table, importance[name][self._score][ranking], workspace.brief)
            cumulative[name] = table.assign(chosen=table.index == size)
            models |= refit(cohort.only(name), design, ranking[:size])
        self.importance_, self.cumulative_ = by_outcome(importance), by_outcome(cumulative)
        self.frequency_, self.resamples_ = self.importance_["frequency"], by_outcome(resamples)
        self.ranking_ = overall_ranking(design, [t[self._score] for t in importance.values()])
        return models

    def _size_by_gain(self, table: pd.DataFrame) -> int:
        return size_by_gain(table, self.min_gain or MIN_GAIN, self.significance)

    def _settles_size(self, table: pd.DataFrame) -> bool:
        """Whether further rows of the cumulative table could not change the size."""
        if self.size is not None or self.min_frequency is not None:
            return True
        return len(table) > self._size_by_gain(table) + PATIENCE

    def _size(self, table: pd.DataFrame, scores: pd.Series, brief: bool) -> int:
        if self.size is not None:
            return min(self.size, len(scores))
        if self.min_frequency is not None:
            return int(max(np.flatnonzero(scores >= self.min_frequency) + 1, default=0))
        size = self._size_by_gain(table)
        if len(table) > len(scores) or (brief and self._settles_size(table)):
            return size
        self.notes_.append(
            f"The cumulative table ends before {scores.index[len(table) - 1]!r}, with which "
            "maximum likelihood has no estimate."
        )
        # A term that completes a separation is far from negligible. The refit will name it.
        return len(table) if len(table) == size + 1 else size

    def _tabulate(self, found: Selections, terms: pd.Index, outcome: str) -> pd.DataFrame:
        if note := failure_note(list(found.failure), outcome):
            self._warn(note)
        if (separated := found.separated[found.failure == ""]).any():
            self.notes_.append(
                f"In {separated.any(axis=1).sum()} of {len(found.held)} resamples for "
                f"{outcome!r}, separation left a term without a finite estimate "
                f"({listed(terms[separated.any(axis=0)])}). They are counted as usual."
            )
        names = terms.to_numpy(object)
        return pd.DataFrame(
            {
                "selected": [tuple(names[row]) for row in found.held],
                "separated": [tuple(names[row]) for row in found.separated],
                "failure": found.failure,
            }
        ).rename_axis("resample")
