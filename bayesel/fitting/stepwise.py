"""Forward, backward and stepwise selection, on a batch of resamples in lockstep."""

from dataclasses import dataclass, field

import numpy as np

from bayesel.fitting import term_tests
from bayesel.fitting.design_effects import bic_penalties
from bayesel.fitting.resampled import Fits, Resampled
from bayesel.runtime import Array

NO_MOVE = -1
NOT_CONVERGED = "maximum likelihood did not converge"
NO_FULL_MODEL = "the starting model fits perfectly (complete separation, or too few rows)"


@dataclass(frozen=True)
class Rule:
    """`enter` and `stay` apply to the criterion "p". `separated` tests a separated term."""

    direction: str = "stepwise"
    criterion: str = "p"
    enter: float = 0.05
    stay: float = 0.05
    separated: str = "likelihood_ratio"

    def significance(self, batch: Resampled, fits: Fits, wanted: Array) -> Array:
        """Log p-values of held terms.

        A separated term has an infinite standard error, so that Wald's test finds nothing in it
        however well it predicts.
        """
        logs = term_tests.wald_test(batch, fits, wanted)
        blind = wanted & fits.separated
        if self.separated == "wald" or not blind.any():
            return logs
        return np.where(blind, term_tests.ratio_test(batch, fits, blind), logs)


@dataclass(frozen=True, eq=False)
class Selections:
    """Members x terms: what is `held` at the end, its p-value there, and what ever `separated`.

    `failure` is each member's reason, or "". `steps` has member, term, whether it entered, and
    its p-value or the change in the criterion.
    """

    held: Array
    p_value: Array
    separated: Array
    failure: Array
    steps: list[tuple[int, int, bool, float]] = field(default_factory=list)

    @classmethod
    def empty(cls, members: int, terms: int) -> "Selections":
        flags = np.zeros((members, terms), bool)
        return cls(flags, np.full(flags.shape, np.nan), flags.copy(), np.full(members, "", object))


class Stepper:
    """Each round, every unfinished member removes a term if one may leave, or else adds one.

    A member is finished when it can do neither, when a set of terms recurs, or when it fits
    perfectly, which no further term can improve.
    """

    def __init__(self, batch: Resampled, rule: Rule) -> None:
        self.batch, self.rule = batch, rule
        design, terms, members = batch.design, batch.terms, len(batch.counts)
        self.forced = np.arange(len(terms)) < len(design.forced)
        needs = [[other in design.parents[term] for other in terms] for term in terms]
        self.needs = np.array(needs, float).reshape(len(terms), len(terms))
        self.seen: set[tuple[int, bytes]] = set()
        self.found = Selections.empty(members, len(terms))
        penalties = np.tile(2 * batch.effects, (members, 1))
        if rule.criterion == "bic":
            outcomes = map(batch.outcome_of, range(members))
            penalties = np.array([bic_penalties(batch.effects, batch.family, o) for o in outcomes])
        self.penalty = batch.term_means(penalties)

    def run(self) -> Selections:
        batch, found = self.batch, self.found
        start = self.forced | (self.rule.direction == "backward")
        fits = batch.fit(np.tile(start, (len(batch.counts), 1)))
        perfect = batch.is_perfect(fits)
        found.failure[perfect] = NO_FULL_MODEL
        while True:
            found.failure[fits.members[~fits.converged]] = NOT_CONVERGED
            found.separated[fits.members] |= fits.separated
            sound = found.failure[fits.members] == ""
            moves, evidence = self._moves(fits, sound & ~perfect)
            self._finish(fits, sound & (moves == NO_MOVE))
            rows = np.flatnonzero(moves != NO_MOVE)
            if not rows.size:
                return found
            steps = fits.members[rows], moves[rows], ~fits.held[rows, moves[rows]], evidence[rows]
            found.steps.extend(zip(*(part.tolist() for part in steps), strict=True))
            fits = batch.refit(fits, rows, moves[rows])
            perfect = batch.is_perfect(fits)

    def _finish(self, fits: Fits, done: Array) -> None:
        if done.any():
            logs = self.rule.significance(self.batch, fits, fits.held & done[:, None])
            self.found.held[fits.members[done]] = fits.held[done]
            self.found.p_value[fits.members[done]] = np.exp(logs[done])

    def _moves(self, fits: Fits, going: Array) -> tuple[Array, Array]:
        """The term that each fit adds or removes next, and the evidence for that step."""
        moves, evidence = np.full(len(fits), NO_MOVE), np.zeros(len(fits))
        if self.rule.direction != "forward":
            removable = fits.held & ~self.forced & (fits.held @ self.needs == 0)
            moves, evidence = self._best(fits, removable & going[:, None], adding=False)
        if self.rule.direction == "backward":
            return moves, evidence
        going = going & (moves == NO_MOVE)
        for row in np.flatnonzero(going):
            visit = int(fits.members[row]), fits.held[row].tobytes()
            going[row] = visit not in self.seen
            self.seen.add(visit)
        addable = ~fits.held & (~fits.held @ self.needs.T == 0)
        entries, support = self._best(fits, addable & going[:, None], adding=True)
        return np.where(going, entries, moves), np.where(going, support, evidence)

    def _best(self, fits: Fits, allowed: Array, adding: bool) -> tuple[Array, Array]:
        if not allowed.any():
            return np.full(len(fits), NO_MOVE), np.zeros(len(fits))
        if self.rule.criterion != "p":
            shown = cost = self._changes(fits, allowed, adding)
            passes = cost < 0 if adding else cost <= 0
        elif adding:
            cost = term_tests.score_test(self.batch, fits, allowed)
            shown, passes = np.exp(cost), cost <= np.log(self.rule.enter)
        else:
            cost = -self.rule.significance(self.batch, fits, allowed)
            shown, passes = np.exp(-cost), -cost > np.log(self.rule.stay)
        # Rounding lets the order of the columns, rather than their last digits, settle a tie.
        best = np.argmin(np.where(passes, cost.round(9), np.inf), axis=1)
        return np.where(passes.any(axis=1), best, NO_MOVE), shown[np.arange(len(fits)), best]

    def _changes(self, fits: Fits, allowed: Array, adding: bool) -> Array:
        """The change in AIC or BIC from each move; NaN for a move that is provably not the best."""
        batch, sign = self.batch, -1 if adding else 1
        penalty = self.penalty[fits.members]
        likely, least = self._foreseen(fits, allowed, adding)
        changes = np.full(allowed.shape, np.nan)

        def refit(wanted: Array) -> None:
            forms = term_tests.ratio_forms(batch, fits, wanted)
            changes[wanted] = (sign * (forms.statistic - penalty * forms.df))[wanted]
            changes[wanted & (forms.df == 0)] = 0

        hopeful = allowed & (least < 1e-6)
        first = hopeful & (np.arange(allowed.shape[1]) == likely.argmin(axis=1, keepdims=True))
        refit(first)
        bar = np.where(first, changes, np.inf).min(axis=1, keepdims=True)
        refit(hopeful & ~first & (least < bar + 1e-6))
        return changes

    def _foreseen(self, fits: Fits, allowed: Array, adding: bool) -> tuple[Array, Array]:
        """Without refitting: each move's likely change in the criterion, and its least possible."""
        batch, penalty = self.batch, self.penalty[fits.members]
        if not adding:
            saved = penalty * batch.by_term(fits.free)
            least, likely, _ = term_tests.removal_limits(batch, fits, allowed) - saved
            return likely, least
        forms = term_tests.entry_estimates(batch, fits, allowed)
        likely = np.where(allowed, penalty * forms.df - forms.statistic, np.inf)
        # A larger model's self-concordance is unknown, unless the objective is quadratic.
        is_exact = batch.likelihood.self_concordance(fits.inverse_factor[:1])[0] == 0
        return likely, likely if is_exact else np.full(allowed.shape, -np.inf)
