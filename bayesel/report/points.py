"""The bedside score of a report's leading model, and what rounding to it costs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.errors import DataError
from bayesel.methods.score import Score
from bayesel.report import reading
from bayesel.report.blocks import Block, Heading
from bayesel.report.brackets import limits, with_limits
from bayesel.report.model_tables import titled
from bayesel.report.naming import codebook
from bayesel.report.table import Table
from bayesel.report.wording import capital, number
from bayesel.validation.results import Results

MOST_VARIABLES = 20  # nobody would add up more by hand
METRICS = ("brier", "log_score", "calibration_slope")
SIDE_BY_SIDE = 3
METHODS = (
    "For a bedside score, each number was cut into bands at round values. A band's mean part of "
    "the linear predictor was rounded to whole points (Sullivan and others, Stat Med 2004;23:1631)."
)
IN_EACH_SPLIT = " The score was made again from each split's training rows, and validated there."


def scores(results: Results, method: str | None) -> Iterator[Score]:
    """For each outcome whose model is small enough, and can be rounded."""
    # A study of a model that already exists is about that model as it stands.
    if method is None or {"existing", "updated"} & results.methods[method].keys():
        return
    models = reading.linear_models(results.accounts[method])
    for outcome, model in models.items():
        if len(model.encoder.sources) <= MOST_VARIABLES:
            time = results.settings["horizons"].get(outcome)
            try:
                score = results.models[method].points(time=time, outcome=outcome)
            except DataError:
                continue
            yield replace(score, book=codebook(results))


def bedside_score(results: Results, method: str | None) -> Iterator[Block]:
    for score in scores(results, method):
        account = results.accounts[str(method)]
        note = " ".join(["Add up the points, and find the total in the next table.", *score.notes])
        yield Heading(titled("A bedside score", account, score.outcome))
        yield Table.of(titled("Points", account, score.outcome), score.table, note, keys=2)
        yield _risks(
            results, score, titled("From the total to the prediction", account, score.outcome)
        )
        rows = reading.rows_of(results.rounding, method=method, outcome=score.outcome)
        if rows.empty:
            yield (
                "This score was not validated. It predicts less well than the model: to measure by "
                "how much, compare with points=True (--points)."
            )
        else:
            yield _cost(results, rows, titled("What rounding costs", account, score.outcome))


def methods(results: Results, method: str | None) -> Iterator[str]:
    if any(scores(results, method)):
        is_validated = (results.rounding["method"] == method).any()
        yield METHODS + (IN_EACH_SPLIT if is_validated else "")


def _risks(results: Results, score: Score, title: str) -> Table:
    data, is_mean = score.risks, score.model.family.predicts_mean
    shown = data.map(number if is_mean else _percent).rename(columns=capital)
    shown.insert(0, "Total", data.index.astype(str))
    if shown.shape[1] == 2:
        parts = np.array_split(np.arange(len(shown)), min(SIDE_BY_SIDE, len(shown)))
        shown = pd.concat([shown.iloc[at].reset_index(drop=True) for at in parts], axis=1)
    note = f"A point adds {score.per_point:.3g} to the linear predictor."
    if score.time is not None:
        note = f"Risks are by {reading.time_of(results, score.outcome, score.time)}. {note}"
    return Table(title, shown.fillna(""), data.reset_index(), note)


def _percent(risk: float) -> str:
    if risk < 0.0005:
        return "<0.1%"
    return ">99.9%" if risk >= 0.9995 else f"{risk:.1%}"


def _cost(results: Results, rows: pd.DataFrame, title: str) -> Table:
    headline = reading.headlines(results)[rows["outcome"].iloc[0]]
    main = reading.of_metrics(rows, [headline, *METRICS])
    schemes = [name for name in reading.schemes_of(results) if name in set(main["scheme"])]
    main = pd.concat([reading.rows_of(main, scheme=name) for name in schemes])
    shown = {
        "Validation": [results.schemes[name]["title"] for name in main["scheme"]],
        "Measure": main["metric"].map(reading.metric_labels(results)),
        "Model": main["model"].map(number),
        "Points": main["score"].map(number),
        "Difference": [with_limits(row) for _, row in main.iterrows()],
    }
    kinds = main.loc[main["lower"].notna(), "interval"].unique()
    note = "In each split, the score was made from the training rows alone."
    note += "".join(f" Brackets hold {limits(k, results.settings['level'])}." for k in kinds)
    return Table(title, pd.DataFrame(shown), rows, note, keys=2)
