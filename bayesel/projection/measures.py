"""A size's scores and their standard errors, from its predictions for held-out rows."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bayesel.families import Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import assign_folds
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import metrics_for
from bayesel.runtime import Array

JACKKNIFE_BLOCKS = 40


def total(values: Array, outcome: Outcome, groups: Array) -> tuple[float, float]:
    """A sum over rows and its standard error, for which a group is one observation."""
    by_group = np.bincount(groups, values * outcome.weights)
    # Weights rescale a group's term; they do not make its expected value differ from the rest's.
    sizes = np.bincount(groups, outcome.weights)
    deviations = by_group - sizes * by_group.sum() / sizes.sum()
    return float(by_group.sum()), float(deviations.std(ddof=1) * np.sqrt(len(by_group)))


class Measures:
    """Of one outcome, in these rows. Only rows of the same fold are ranked with each other."""

    def __init__(self, cohort: Cohort, name: str, outcome: Outcome, folds: Array) -> None:
        self.cohort, self.family, self.outcome = cohort, cohort.families[name], outcome
        self.metric = metrics_for(self.family)[0]
        folds = folds if self.metric.ranks else np.zeros_like(folds)
        self.parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    def of(
        self, prediction: Prediction, baselines: Mapping[str, Prediction], with_error: bool
    ) -> dict[str, float]:
        """The elpd, its difference from each baseline's, and the headline metric."""
        density, scores = np.asarray(prediction.log_density), {}
        pointwise = {key: density - other.log_density for key, other in baselines.items()}
        for key, values in ({"elpd": density} | pointwise).items():
            scores[key], scores[f"{key}_se"] = total(values, self.outcome, self.cohort.groups)
        values = np.array([self._metric(prediction, rows) for rows in self.parts])
        defined = np.flatnonzero(np.isfinite(values))
        scores[self.metric.name] = float(values[defined].mean()) if defined.size else np.nan
        if with_error:
            variance = sum(self._variance(prediction, part) for part in defined.tolist())
            error = variance**0.5 / defined.size if defined.size else np.nan
            scores[f"{self.metric.name}_se"] = error
        return scores

    def _metric(self, prediction: Prediction, rows: Array) -> float:
        if np.isnan(prediction.index).any():
            return np.nan
        return self.metric.measure(self.family, self.outcome.take(rows), prediction.take(rows))

    @cached_property
    def _without_blocks(self) -> list[list[Array]]:
        """For each fold, its rows less each of its blocks."""
        found, count = [], max(JACKKNIFE_BLOCKS // len(self.parts), 2)
        for rows in self.parts:
            blocks = assign_folds(self.cohort.take(rows), count, seed=0)
            found.append([rows[blocks != block] for block in np.unique(blocks)])
        return found

    def _variance(self, prediction: Prediction, part: int) -> float:
        """By the jackknife over blocks of patients."""
        rests = [rows for rows in self._without_blocks[part] if rows.size]
        values = np.array([self._metric(prediction, rows) for rows in rests])
        values = values[np.isfinite(values)]
        return float(values.var() * (len(values) - 1)) if len(values) > 1 else np.nan
