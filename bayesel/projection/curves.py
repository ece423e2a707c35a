"""Running a validated search size by size, and tabulating it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.errors import FitError
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import metrics_for
from bayesel.progress import step
from bayesel.projection.options import SearchOptions
from bayesel.projection.path import OVER_BUDGET, Path
from bayesel.projection.sizes import reads_scores
from bayesel.projection.targets import Anchor
from bayesel.projection.validators import Validator
from bayesel.runtime import Array


def _total(values: Array, outcome: Outcome, groups: Array) -> tuple[float, float]:
    """A sum over rows and its standard error, for which a group is one observation."""
    by_group = np.bincount(groups, values * outcome.weights)
    # Weights rescale a group's term; they do not make its expected value differ from the rest's.
    sizes = np.bincount(groups, outcome.weights)
    deviations = by_group - sizes * by_group.sum() / sizes.sum()
    return float(by_group.sum()), float(deviations.std(ddof=1) * np.sqrt(len(by_group)))


def _headline(
    family: Family, outcome: Outcome, prediction: Prediction, folds: Array
) -> dict[str, float]:
    metric = metrics_for(family)[0]
    if metric.best == "low":
        return {metric.name: metric.measure(family, outcome, prediction)}
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    values = [metric.measure(family, outcome.take(rows), prediction.take(rows)) for rows in parts]
    return {metric.name: float(pd.Series(values).mean())}


def _stability(paths: list[list[str]], ranking: list[str]) -> pd.DataFrame | None:
    if not paths:
        return None
    paths = [path[: len(ranking)] for path in paths]
    terms = list(dict.fromkeys([*ranking, *(term for path in paths for term in path)]))
    position, counts = {t: i for i, t in enumerate(terms)}, np.zeros((len(ranking), len(terms)))
    for path, count in Counter(map(tuple, paths)).items():
        counts[range(len(path)), [position[term] for term in path]] += count
    sizes = pd.RangeIndex(1, len(ranking) + 1, name="size")
    return pd.DataFrame(counts.cumsum(axis=0) / len(paths), sizes, terms)


class ScoredSearch:
    """A search that goes as far as it is asked, so that several size rules can share it."""

    def __init__(
        self, cohort: Cohort, validator: Validator, validation: str | None, notes: list[str]
    ) -> None:
        self.cohort, self.validator = cohort, validator
        self.validation, self.notes = validation, notes
        self.search = validator.search
        self.forced, self.ranking = list(self.search.design.forced), self.search.paths[0]
        self.baselines = {"elpd_diff": validator.reference}
        if self.search.excluded or any(part.posterior.is_richer for part in self.search.parts):
            self.baselines["elpd_gap"] = validator.score_all_terms()
        own = {name: self._measures(name, found, {}) for name, found in validator.reference.items()}
        self.reference = pd.DataFrame(own).T.rename_axis("outcome")
        # By size, and then by outcome. A size is scored only once a rule asks for it.
        self.fits: list[dict[str, dict[str, float]]] = []
        self.scores: dict[int, dict[str, dict[str, float]]] = {}
        self.wide = self.search.design.matrix.shape[1] > len(cohort)
        self.failure: FitError | None = None
        self._record(self.search.current)
        self._score(0)

    def _measures(
        self,
        name: str,
        prediction: Prediction,
        baselines: Mapping[str, Mapping[str, Prediction]],
    ) -> dict[str, float]:
        # The reference's weights are tempered by any design effect, so that a difference in elpd
        # is as much evidence as it would be among independent rows.
        part = self.search.parts[list(self.search.outcome_of).index(name)]
        outcome, density = part.posterior.likelihood.outcome, np.asarray(prediction.log_density)
        pointwise = {key: density - found[name].log_density for key, found in baselines.items()}
        scores = {}
        for key, values in ({"elpd": density} | pointwise).items():
            scores[key], scores[f"{key}_se"] = _total(values, outcome, self.cohort.groups)
        family, folds = self.cohort.families[name], self.validator.folds
        return scores | _headline(family, outcome, prediction, folds)

    def _record(self, before: list[Anchor]) -> None:
        held, costs = [*self.forced, *self.ranking], self.search.costs
        explained, evidence = self.search.explained(), self.search.evidence(before)
        fits = {name: {"explained": explained[name]} for name in self.cohort.families}
        for name, fit in fits.items():
            if costs:
                fit["cost"] = costs.total(held)
            if name in evidence:
                fit["evidence"] = evidence[name]
        self.fits.append(fits)

    def _score(self, size: int) -> None:
        found = self.validator.score(lambda scorer, paths: scorer.score([p[:size] for p in paths]))
        self.scores[size] = {n: self._measures(n, one, self.baselines) for n, one in found.items()}

    def _is_read(self, size: int, options: SearchOptions) -> bool:
        """Whether anything reads this size's held-out scores."""
        if not options.brief or options.size != "default" or self.wide:
            return True
        return any(
            reads_scores(fit, self.scores[0][name]["elpd_diff"], options.threshold)
            for name, fit in self.fits[size].items()
        )

    def _path(self, size: int) -> Path:
        ranking, curves = self.ranking[:size], {}
        for name in self.cohort.families:
            rows = [
                self.scores.get(index, {}).get(name, {}) | self.fits[index][name]
                for index in range(size + 1)
            ]
            numbers = list(rows[0])
            values = np.array([[row.get(key, np.nan) for key in numbers] for row in rows])
            curves[name] = pd.DataFrame(values, pd.RangeIndex(size + 1, name="size"), numbers)
            curves[name].insert(0, "term", [None, *ranking])
        return Path(
            ranking,
            self.forced,
            curves,
            self.reference,
            None,
            self.validation,
            "",
            self.notes,
            self.wide,
        )

    def until(self, options: SearchOptions) -> Path:
        """The path up to the first size at which no term is left, or the options stop it."""
        size = 0
        with step("Searching") as advance:
            while True:
                if size not in self.scores and self._is_read(size, options):
                    self._score(size)
                path = self._path(size)
                is_open = self.search.options(path.ranking)
                if limit := options.stop(path) if is_open else self._exhausted(path.ranking):
                    stability = _stability(self.validator.fold_paths(), path.ranking)
                    return replace(path, stability=stability, limit=limit)
                size += 1
                if size > len(self.ranking):
                    self._extend()
                advance()

    def _extend(self) -> None:
        # A failure leaves the folds out of step, so whoever comes next gets it too.
        if self.failure is None:
            try:
                before = self.search.current
                self.validator.advance()
                return self._record(before)
            except FitError as error:
                self.failure = error
        raise self.failure

    def _exhausted(self, ranking: list[str]) -> str:
        left = set(self.search.design.addable(ranking)) - set(self.search.excluded)
        return OVER_BUDGET if left else "no term is left"
