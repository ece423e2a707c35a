"""The tables of a study: its cohorts, and how well each method predicts.

A `brief` table is for a narrow screen. It has the same figures, in fewer characters.
"""

from collections.abc import Iterator

import pandas as pd

from bayesel.report import reading
from bayesel.report.brackets import limits, with_limits
from bayesel.report.reading import rows_of
from bayesel.report.table import Table, cells
from bayesel.report.wording import capital, heading
from bayesel.validation.intervals import NONE, is_spread
from bayesel.validation.results import Results

MAIN_METRICS = (
    "c_index",
    "auc",
    "rmse",
    "brier",
    "calibration_slope",
    "observed_expected",
    "terms",
)
_SHORT = {"calibration_slope": "Cal. slope", "calibration_intercept": "Cal. int.", "brier": "Brier"}
_DIGITS = {"terms": 1, "calibration_slope": 2, "calibration_intercept": 2, "observed_expected": 2}


def in_words(results: Results, rows: pd.DataFrame, brief: bool) -> pd.DataFrame:
    """The rows with each figure as text, in `cell`, and its metric's label, in `measure`."""
    labels = reading.metric_labels(results) | (_SHORT if brief else {})
    figures = [with_limits(row, _DIGITS.get(row["metric"], 3), brief) for _, row in rows.iterrows()]
    for at in (rows["metric"] == "terms").to_numpy().nonzero()[0] if not brief else ():
        figures[at] = figures[at].removesuffix(".0")
    return rows.assign(cell=figures, measure=rows["metric"].map(labels))


def _with_limits_only(rows: pd.DataFrame, kept: pd.Series) -> pd.DataFrame:
    return rows.assign(lower=rows["lower"].where(kept), interval=rows["interval"].where(kept, NONE))


def wide(rows: pd.DataFrame, keys: list[str], across: str) -> pd.DataFrame:
    """A row for each of the `keys`, and a column for each value of `across`."""
    grid = rows.pivot(index=keys, columns=across, values="cell")
    grid = grid.loc[rows.set_index(keys).index.unique(), rows[across].unique()].fillna("")
    return grid.rename_axis(index=list(map(heading, keys))).reset_index(allow_duplicates=True)


def note_of(results: Results, rows: pd.DataFrame, by: str = "measure") -> str:
    """What the brackets hold: the commonest kind, then the others, each with its rows' names."""
    limited = rows[rows["interval"] != NONE]
    names, sentences = limited[by], list[str]()
    if limited.groupby(by)["interval"].nunique().gt(1).any():
        names = limited["method"] + "'s " + names
    for kind in limited["interval"].value_counts().index:
        meaning = limits(kind, results.settings["level"])
        own = ", ".join(names[limited["interval"] == kind].unique())
        sentences.append(f"For {own}, {meaning}." if sentences else f"{capital(meaning)}.")
    if rows["metric"].isin(["sensitivity", "specificity"]).any():
        sentences.append(f"A positive is a risk of at least {reading.thresholds(results)}.")
    return " ".join([*sentences, *reading.remarks(results, rows)])


def scores(results: Results, rows: pd.DataFrame, title: str = "", brief: bool = False) -> Table:
    """A row per method, of one scheme and outcome. If brief, only the first metric has limits."""
    if brief:
        rows = _with_limits_only(rows, rows["metric"] == rows["metric"].iloc[0])
    worded = in_words(results, _with_limits_only(rows, rows["metric"] != "terms"), brief)
    return Table(title, wide(worded, ["method"], "measure"), rows, note_of(results, worded))


def every_score(results: Results, rows: pd.DataFrame, title: str) -> Table:
    """The same with a row per metric, of which there are many."""
    worded = in_words(results, rows, brief=False)
    return Table(title, wide(worded, ["measure"], "method"), rows, note_of(results, worded))


def differences(results: Results, rows: pd.DataFrame, title: str, brief: bool = False) -> Table:
    worded = in_words(results, reading.of_metrics(rows, rows["metric"].unique()), brief)
    shown = cells(worded[["method", "measure", "cell", "p_value"]])
    shown.columns = pd.Index(["Method", "Measure", "Difference", "p-value"])
    title += f", each method minus {rows['baseline'].iloc[0]}"
    return Table(title, shown.loc[:, (shown != "").any()], rows, note_of(results, worded), keys=2)


def difference_grid(results: Results, rows: pd.DataFrame, title: str) -> Table:
    """The same with a row per metric and a column per method. The p-values are in its data."""
    worded = in_words(results, rows, brief=False)
    title += f", each method minus {rows['baseline'].iloc[0]}"
    return Table(title, wide(worded, ["measure"], "method"), rows, note_of(results, worded))


def optimism(results: Results, rows: pd.DataFrame, title: str, brief: bool = False) -> Table:
    """From apparent to corrected figures, for one outcome and metric."""
    shown = rows.assign(part=rows["part"].map(heading), note="")
    if not brief:  # there a spread is spelled out, which would bury the figures; the CSV has them
        shown = _with_limits_only(shown, ~shown["interval"].map(is_spread))
    worded = in_words(results, shown, brief)
    note = "Apparent figures are of the rows that the model was fitted to, and optimistic. "
    note += note_of(results, worded, by="part")
    title = f"{worded['measure'].iloc[0]}{title}, part by part"
    return Table(title, wide(worded, ["method"], "part"), rows, note)


def sites(results: Results, method: str | None) -> Iterator[Table]:
    """One method's scores at each site that was held out."""
    rows = reading.of_metrics(rows_of(results.scores, method=method or ""), MAIN_METRICS)
    for (scheme, outcome), own in rows.groupby(["scheme", "outcome"], sort=False):
        if unit := results.schemes[scheme]["unit"]:
            table = own.pivot(index="split", columns="metric", values="value")
            table.index = table.index.str.removeprefix(f"{unit}-").rename(unit)
            title = f"{method} at each held-out {unit}: {outcome}"
            yield Table.of(title, table[own["metric"].unique()].reset_index())


def failures(results: Results) -> pd.DataFrame:
    counts = results.failures.groupby(["scheme", "method", "reason"], sort=False).size()
    return counts.reset_index(name="fits")


def diagnostics(results: Results) -> Iterator[Table]:
    if len(results.failures):
        yield Table.of("Failed fits", failures(results))
    if len(overall := rows_of(results.instability, bin="all")):
        note = (
            "MAPE is the mean absolute difference between the bootstrap models' predictions and "
            "the final model's. Reclassified is the share that cross the threshold."
        )
        columns = ["method", "outcome", "category", "mape", "reclassified"]
        yield Table.of("Instability", overall[columns], note)
