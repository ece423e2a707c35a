"""Permutation importance: how much worse a model does when one term is shuffled."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.fitting.model import CELLS_AT_ONCE
from bayesel.metrics import Scored, metrics_for
from bayesel.runtime import Array


def permutation_importance(
    model: Any, table: pd.DataFrame, scored: Scored, shuffles: int, seed: int
) -> dict[str, Array]:
    """The loss in the headline metric for each of the model's terms and each shuffle.

    All the columns that a term reads move together. The outcome keeps its offset.
    """
    terms, rows = model.encoder.terms, np.arange(len(table))
    metric, weights = metrics_for(scored.family)[0], scored.outcome.weights
    random, chances = np.random.default_rng(seed), weights / weights.sum()
    donors = [
        random.choice(rows, len(rows), p=chances) if np.ptp(weights) else random.permutation(rows)
        for _ in range(shuffles)
    ]
    trials = [(term.sources, donor) for term in terms for donor in donors]
    # Predicting many shuffled copies at once spares a forest or a posterior its overhead.
    at_once = max(1, CELLS_AT_ONCE // (len(rows) * max(1, len(model.encoder.columns))))
    values = []
    for start in range(0, len(trials), at_once):
        batch = trials[start : start + at_once]
        copies = {
            name: table[name].array.take(np.hstack([d if name in s else rows for s, d in batch]))
            for name in model.encoder.sources
        }
        outcome = scored.outcome.take(np.tile(rows, len(batch)))
        stacked = model.assess(pd.DataFrame(copies), outcome, scored.prediction.time)
        for copy in range(len(batch)):
            prediction = stacked.take(rows + copy * len(rows))
            values.append(metric.of(replace(scored, prediction=prediction)))
    change = np.reshape(values, (len(terms), shuffles)) - metric.of(scored)
    loss = change if metric.best == "low" else -change
    return {term.name: row for term, row in zip(terms, loss, strict=True)}
