"""What it costs to round a model to a bedside score.

In each split the method's model is rounded from the training rows alone, and scored by the same
schemes as the model itself. The two are then compared as any two methods are.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesel.errors import FitError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel, with_distributions
from bayesel.fitting.points import PointsModel
from bayesel.methods.base import Method
from bayesel.methods.existing import Existing
from bayesel.validation.records import FINAL, SchemeRecords, Split
from bayesel.validation.schemes import Scheme
from bayesel.validation.study import TERMS, Study

MODEL, SCORE = "model", "score"
ROUNDING = ["scheme", "method", "outcome", "metric", MODEL, SCORE]
ROUNDING += ["estimate", "lower", "upper", "interval", "splits"]


def rounded_methods(study: Study) -> list[str]:
    """With `points=None`, the method that would lead a report, if it selects."""
    own = {name: one for name, one in study.methods.items() if not isinstance(one, Existing)}
    if (wanted := getattr(study.options, "points", False)) is not None:
        return list(own) if wanted else []
    leader = sorted(own, key=lambda name: own[name].precedence)[:1]
    return [name for name in leader if own[name].selects]


def is_rounded(schemes: Mapping[str, Scheme], split: Split) -> bool:
    """A few of the bootstrap's many fits settle a paired difference, as they do importance."""
    if split.scheme == FINAL:
        return bool(schemes)
    return split.shuffled or not schemes[split.scheme].corrected


def rounded(method: Method, train: Cohort) -> Method:
    """The fitted method, with a score in the place of each of its models."""
    found, models = copy(method), with_distributions(method.models_, train.table, train.outcomes)
    found.models_ = {name: _rounded(model) for name, model in models.items()}
    return found


def _rounded(model: Any) -> Any:
    if not isinstance(model, LinearModel):
        raise FitError("A model without coefficients has no points.")
    # Without terms, everyone has the same total, and so the model's own prediction.
    return PointsModel.of(model) if model.encoder.terms else model


def rounding_table(schemes: Mapping[str, Scheme], every: Sequence[SchemeRecords]) -> pd.DataFrame:
    """`Results.rounding`."""
    parts = [
        rows.assign(scheme=records.name, method=method)[ROUNDING]
        for records in every
        if not schemes[records.name].supplementary
        for method in rounded_methods(records.study)
        for rows in _compared(schemes[records.name], _paired(schemes, records, method))
    ]
    return pd.concat(parts or [pd.DataFrame(columns=ROUNDING)], ignore_index=True)


def _paired(schemes: Mapping[str, Scheme], records: SchemeRecords, method: str) -> SchemeRecords:
    """The records of a study whose two methods are this one's model and its score."""
    splits, done = [split for split in records.splits if is_rounded(schemes, split)], {}
    for name in {FINAL, *(split.name for split in splits)}:
        record = records.done[name][method]
        done[name] = {MODEL: record, SCORE: record.rounded or record}
    study = records.study
    study = replace(study, methods=dict.fromkeys([MODEL, SCORE], study.methods[method]))
    return SchemeRecords(records.name, study, splits, done)


def _compared(scheme: Scheme, records: SchemeRecords) -> Iterator[pd.DataFrame]:
    if records.failed or not records.shared or records.done[FINAL][SCORE].failure:
        return
    tables = {}
    for name, table in scheme.tables(records):
        tables[name] = table
        if {"estimates", "pairs"} <= tables.keys():  # the curves that follow are not wanted
            break
    keys, pairs = ["outcome", "metric"], tables["pairs"]
    own = tables["estimates"].pivot(index=keys, columns="method", values="estimate")
    rows = pairs[pairs["method"] == SCORE].join(own, on=keys)
    yield rows[rows["outcome"].isin(records.study.outcomes) & (rows["metric"] != TERMS.name)]
