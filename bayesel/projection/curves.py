"""Running a validated search size by size, and tabulating it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.errors import FitError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.tables import by_outcome
from bayesel.progress import step
from bayesel.projection import stability
from bayesel.projection.losses import in_elpd
from bayesel.projection.measures import Measures
from bayesel.projection.options import SearchOptions
from bayesel.projection.path import OVER_BUDGET, Path
from bayesel.projection.sizes import LEAST_GAIN, Signal, reads_scores
from bayesel.projection.targets import Anchor
from bayesel.projection.validation import Validation
from bayesel.projection.validators import Predictions, Validator
from bayesel.reference.posterior import Posterior

Numbers = dict[str, dict[str, float]]
"""By outcome, and then by column."""

# A reference gains about half an elpd for each slope by fitting noise, and never this much.
SURE_GAIN, SURE_GAIN_PER_SLOPE = 20, 3


class Scores:
    """One validator's scores of each size, made when they are first asked for."""

    def __init__(
        self, validator: Validator, measures: dict[str, Measures], has_gap: bool, with_errors: bool
    ) -> None:
        self.validator, self.measures = validator, measures
        self.has_gap, self.with_errors = has_gap, with_errors
        self.by_size: list[Numbers] = []
        self.densities: list[dict[str, np.ndarray | None]] = []

    @cached_property
    def baselines(self) -> dict[str, Predictions]:
        found = {"elpd_diff": self.validator.reference}
        return found | ({"elpd_gap": self.validator.score_all_terms()} if self.has_gap else {})

    @cached_property
    def reference(self) -> Numbers:
        own = self.validator.reference
        return {
            name: one.of(own[name], {}, self.with_errors) for name, one in self.measures.items()
        }

    def at(self, size: int) -> Numbers:
        while len(self.by_size) <= size:
            found, numbers = self.validator.score(len(self.by_size)), {}
            for name, measures in self.measures.items():
                baselines = {key: other[name] for key, other in self.baselines.items()}
                numbers[name] = measures.of(found[name], baselines, self.with_errors)
            self.by_size.append(numbers)
            self.densities.append({name: one.log_density for name, one in found.items()})
        return self.by_size[size]

    def gain(self, name: str) -> float:
        """Of the best that the candidates can do, over the forced terms."""
        return -self.at(0)[name]["elpd_gap" if self.has_gap else "elpd_diff"]

    def pointwise(self, depth: int, index: pd.Index) -> pd.DataFrame:
        tables = {}
        for name, own in self.validator.reference.items():
            sizes: dict[int | str, np.ndarray | None] = {
                size: self.densities[size][name] for size in range(depth + 1)
            }
            tables[name] = pd.DataFrame({**sizes, "reference": own.log_density}, index)
        return by_outcome(tables)


class ScoredSearch:
    """A search that goes as far as it is asked, so that several size rules can share it."""

    def __init__(self, validation: Validation, test: Cohort | None = None) -> None:
        self.validation, self.search, self.cohort = validation, validation.search, validation.cohort
        self.forced, self.ranking = list(self.search.design.forced), self.search.paths[0]
        self.is_brief = validation.options.brief
        self.has_gap = bool(self.search.excluded) or any(p.is_richer for p in validation.each)
        self.scores = self._scores(validation.validator, not self.is_brief)
        self.test_scores = None
        if test is not None:
            tested = validation.test_set(test)
            measures = {n: Measures(test, n, test.outcomes[n], tested.folds) for n in test.families}
            self.test_scores = Scores(tested, measures, has_gap=False, with_errors=True)
        self.wide, self.shrunk = validation.is_wide, validation.reference.is_shrunk
        self.failure: FitError | None = None
        self.fits: list[Numbers] = []
        self.measured = validation.measured
        self._record(self.measured.current)

    def _posterior(self, name: str) -> Posterior:
        return self.validation.posteriors[name][0]

    def _scores(self, validator: Validator, with_errors: bool) -> Scores:
        # The reference's weights are tempered by any design effect, so that a difference in elpd
        # is as much evidence as it would be among independent rows.
        measures = {
            name: Measures(
                self.cohort, name, self._posterior(name).likelihood.outcome, validator.folds
            )
            for name in self.cohort.families
        }
        return Scores(validator, measures, self.has_gap, with_errors)

    def _record(self, before: list[Anchor]) -> None:
        held, costs = [*self.forced, *self.ranking], self.search.costs
        evidence, fits = self.measured.evidence(before), {}
        for name, share in self.measured.explained().items():
            left = (
                (1 - share) * self.measured.attainable[name] / len(self.validation.posteriors[name])
            )
            fits[name] = {"explained": share, "loss": float(in_elpd(left, self._posterior(name)))}
            if costs:
                fits[name]["cost"] = costs.total(held)
            if name in evidence:
                fits[name]["evidence"] = evidence[name]
        self.fits.append(fits)

    @cached_property
    def signals(self) -> dict[str, Signal]:
        rows = {n: self._posterior(n).likelihood.total_weight()[0] for n in self.cohort.families}
        return {name: Signal(self._gain(name), rows[name], self.wide, self.shrunk) for name in rows}

    def _gain(self, name: str) -> float:
        """The reference's held-out gain, by the cheapest way that is good enough for the rule.

        No term is chosen here, so leave-one-out has no near tie to mislead it, and it is less noisy
        than K-fold. Where its weights are poor it is too high, and can only rule a signal out.
        """
        if self.validation.name != "kfold":
            return self.scores.gain(name)
        slopes = self.search.design.matrix.shape[1] * self.cohort.families[name].width
        if (apparent := self.fits[0][name]["loss"]) > SURE_GAIN + SURE_GAIN_PER_SLOPE * slopes:
            return apparent - slopes
        gain = self._loo_scores.gain(name)
        is_sure = 0 <= gain < LEAST_GAIN or (gain > SURE_GAIN and not self.wide)
        return gain if is_sure or not self.validation.doubt else self.scores.gain(name)

    @cached_property
    def _loo_scores(self) -> Scores:
        return self._scores(self.validation.leave_one_out(self.search), with_errors=False)

    def _path(self, size: int, is_scored: bool) -> Path:
        ranking, curves = self.ranking[:size], {}
        for name in self.cohort.families:
            rows = []
            for index in range(size + 1):
                row = (self.scores.at(index)[name] if is_scored else {}) | self.fits[index][name]
                rows.append(
                    row | (_on_test(self.test_scores.at(index)[name]) if self.test_scores else {})
                )
            numbers = list(rows[0])
            values = np.array([[row[key] for key in numbers] for row in rows])
            curves[name] = pd.DataFrame(values, pd.RangeIndex(size + 1, name="size"), numbers)
            curves[name].insert(0, "term", [None, *ranking])
        return Path(
            ranking=ranking,
            forced=self.forced,
            curves=curves,
            reference=pd.DataFrame(),
            stability=None,
            validation=self.validation.name,
            limit="",
            notes=self.validation.notes,
            wide=self.wide,
            shrunk=self.shrunk,
            gains={name: signal.gain for name, signal in self.signals.items()},
            rows={name: float(signal.rows) for name, signal in self.signals.items()},
        )

    def until(self, options: SearchOptions) -> Path:
        """The path up to the first size at which no term is left, or the options stop it."""
        # In a split of a study, nothing but the rule reads the held-out scores.
        size, is_scored = 0, not self.is_brief or reads_scores(options.size, self.signals.values())
        with step("Searching") as advance:
            while True:
                path = self._path(size, is_scored)
                is_open = self.search.options(path.ranking)
                if limit := options.stop(path) if is_open else self._exhausted(path.ranking):
                    break
                size += 1
                if size > len(self.ranking):
                    self._extend()
                advance()
        fixed_size = None if isinstance(options.size, str) else options.size
        path = replace(path, limit=limit, fixed_size=fixed_size)
        return path if self.is_brief else self._for_reading(path)

    def _for_reading(self, path: Path) -> Path:
        validation, depth, index = self.validation, len(path.ranking), self.cohort.table.index
        own = self.scores.reference
        if self.test_scores:
            own = {n: own[n] | _on_test(tested) for n, tested in self.test_scores.reference.items()}
        pareto_k = {
            name: np.max([validation.left_out[one].pareto_k for one in parts], axis=0)
            for name, parts in validation.posteriors.items()
        }
        return replace(
            path,
            reference=pd.DataFrame(own).T.rename_axis("outcome"),
            stability=stability.shares(validation.other_paths(depth), path.ranking),
            resamples=validation.resamples,
            pointwise=self.scores.pointwise(depth, index),
            pareto_k=by_outcome(
                {
                    n: pd.Series(k[validation.left_with], index, name="pareto_k")
                    for n, k in pareto_k.items()
                }
            ),
        )

    def _extend(self) -> None:
        # A failure leaves the folds out of step, so whoever comes next gets it too.
        if self.failure is None:
            try:
                before = self.measured.current
                self.search.advance()
                if self.measured is not self.search:
                    self.measured.stand_at(self.ranking)
                return self._record(before)
            except FitError as error:
                self.failure = error
        raise self.failure

    def _exhausted(self, ranking: list[str]) -> str:
        left = set(self.search.design.addable(ranking)) - set(self.search.excluded)
        return OVER_BUDGET if left else "no term is left"


def _on_test(scores: dict[str, float]) -> dict[str, float]:
    return {f"test_{key}": value for key, value in scores.items()}
