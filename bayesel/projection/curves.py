"""Running a validated search size by size, and tabulating it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import metrics_for
from bayesel.projection.path import Path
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
    family: Family, outcome: Outcome, prediction: Prediction, folds: Array, constant: bool
) -> dict[str, float]:
    metric = metrics_for(family)[0]
    if metric.best == "low":
        return {metric.name: metric.measure(family, outcome, prediction)}
    if constant:  # leaving a row out lowers its own class's risk, which would rank rows backwards
        return {metric.name: 0.5}
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    values = [metric.measure(family, outcome.take(rows), prediction.take(rows)) for rows in parts]
    return {metric.name: float(pd.Series(values).mean())}


def _stability(paths: list[list[str]], ranking: list[str]) -> pd.DataFrame | None:
    if not paths:
        return None
    terms = list(dict.fromkeys([*ranking, *(term for path in paths for term in path)]))
    position, counts = {t: i for i, t in enumerate(terms)}, np.zeros((len(ranking), len(terms)))
    for path in paths:
        counts[range(len(path)), [position[term] for term in path]] += 1
    sizes = pd.RangeIndex(1, len(ranking) + 1, name="size")
    return pd.DataFrame(counts.cumsum(axis=0) / len(paths), sizes, terms)


def trace_path(
    cohort: Cohort,
    validator: Validator,
    validation: str | None,
    notes: list[str],
    stop: Callable[[Path], str | None],
) -> Path:
    """Add terms until none is left or `stop` gives a reason."""
    search = validator.search
    forced, ranking = list(search.design.forced), search.paths[0]

    def measures(name: str, prediction: Prediction, constant: bool) -> dict[str, float]:
        outcome, density = cohort.outcomes[name], np.asarray(prediction.log_density)
        elpd = _total(density, outcome, cohort.groups)
        gap = _total(density - validator.reference[name].log_density, outcome, cohort.groups)
        scores = dict(
            zip(("elpd", "elpd_se", "elpd_diff", "elpd_diff_se"), elpd + gap, strict=True)
        )
        return scores | _headline(
            cohort.families[name], outcome, prediction, validator.folds, constant
        )

    own = {name: measures(name, found, False) for name, found in validator.reference.items()}
    reference = (
        pd.DataFrame(own).T.drop(columns=["elpd_diff", "elpd_diff_se"]).rename_axis("outcome")
    )
    rows: dict[str, list[dict[str, object]]] = {name: [] for name in cohort.families}
    while True:
        explained = search.explained()
        cost = {"cost": search.costs.total([*forced, *ranking])} if search.costs else {}
        for name, prediction in validator.score().items():
            scores = measures(name, prediction, constant=not (forced or ranking))
            term: dict[str, object] = {"term": ranking[-1] if ranking else None}
            rows[name].append(term | scores | {"explained": explained[name]} | cost)
        curves = {name: pd.DataFrame(found).rename_axis("size") for name, found in rows.items()}
        path = Path(list(ranking), forced, curves, reference, None, validation, "", notes)
        limit = stop(path) if search.options(ranking) else _exhausted(validator)
        if limit:
            stability = _stability(validator.fold_paths(), ranking)
            return Path(
                list(ranking), forced, curves, reference, stability, validation, limit, notes
            )
        validator.advance()


def _exhausted(validator: Validator) -> str:
    search = validator.search
    left = set(search.design.addable(search.paths[0])) - set(search.excluded)
    return "the budget allows no further term" if left else "no term is left"
