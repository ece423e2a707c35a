"""What a reader must know of the leading model before trusting it.

A fault is named when it is beyond chance and large enough to matter. So a small cohort does not
make noise into a warning, nor a huge one a trifle.
"""

import re
from collections.abc import Iterator
from math import log

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesel.report import participants, reading
from bayesel.report.brackets import with_limits
from bayesel.report.naming import codebook
from bayesel.report.reading import rows_of
from bayesel.validation.intervals import ACROSS_SITES, is_spread
from bayesel.validation.results import Results
from bayesel.wording import joined

IDEALS = {"observed_expected": 1, "calibration_slope": 1, "calibration_intercept": 0}
# A slope or a ratio of observed to expected, as a factor away from 1.
NOTABLE = 1.1
NOTABLE_SHIFT = 0.25  # on the link's scale, or as a share of the RMSE
NOTABLE_GAP = 0.05  # between a predicted risk and the nearer limit of the observed one
# Of any warning about the calibration of a model that is right, however many checks it is put to.
FALSE_ALARMS = 0.05
BENDS = 5  # about as many points of a calibration curve err apart from each other
MUCH_MISSING = 0.2
MOST_NAMED = 3


def performance(results: Results, method: str | None) -> Iterator[str]:
    """Poor discrimination and calibration, in each main scheme."""
    schemes, level = reading.main_schemes(results), results.settings["level"]
    # Internal schemes score the same patients, and so err together.
    cohorts = {"" if about["internal"] else name for name, about in schemes.items()}
    chance = FALSE_ALARMS / (2 * max(len(cohorts), 1) * len(results.outcomes))  # level and slope
    for scheme, about in schemes.items() if method else ():
        for outcome, main in reading.headlines(results).items():
            where = {"scheme": scheme, "method": method, "outcome": outcome}
            rows = rows_of(results.estimates, **where).dropna(subset="estimate")
            rows = rows.assign(is_off=[_is_off(row, level, chance) for _, row in rows.iterrows()])
            figures = {row["metric"]: row for _, row in rows.iterrows()}
            found = [*_level(figures), *_slope(figures)]
            if "brier" in figures:
                curve = rows_of(results.calibration, category="", **where)
                found += _curve(curve, bool(found), _stretch(level, chance / BENDS))
            if main in ("auc", "c_index") and main in figures and figures[main]["lower"] <= 0.5:
                found.insert(0, "The model does not clearly rank patients better than chance.")
            if found:
                yield f"{about['title']}{reading.for_outcome(results, outcome)}: {_run_on(found)}"


def _run_on(sentences: list[str]) -> str:
    text = " ".join(sentences)
    return text[0].lower() + text[1:]


def _stretch(level: float, chance: float, df: float = np.inf) -> float:
    """How much further than limits at this `level` are those that err with this `chance`."""
    return float(stdtrit(df, 1 - chance / 2) / stdtrit(df, (1 + level) / 2))


def _is_off(row: pd.Series, level: float, chance: float) -> bool:
    """Whether a measure of calibration is further from its ideal than chance would take it."""
    if row["metric"] not in IDEALS or is_spread(row["interval"]):
        return False
    figures = np.array([IDEALS[row["metric"]], row["estimate"], row["lower"], row["upper"]])
    if row["metric"] == "observed_expected":  # a count's root has the same error at any size
        figures = np.sqrt(figures.clip(0))
    # Only the limits' width is used: a slope's percentiles lie too high in a small cohort.
    ideal, estimate, lower, upper = figures
    df = row["splits"] - row["undefined"] - 1 if row["interval"] == ACROSS_SITES else np.inf
    return bool(abs(estimate - ideal) > _stretch(level, chance, df) * (upper - lower) / 2)


def _is_notable(value: float) -> bool:
    return value <= 0 or abs(log(value)) >= log(NOTABLE)


def _level(figures: dict[str, pd.Series]) -> Iterator[str]:
    shift = figures.get("calibration_intercept")
    if (ratio := figures.get("observed_expected")) is not None:
        verb = "underpredict" if ratio["estimate"] > 1 else "overpredict"
        shown = f"with observed / expected {with_limits(ratio, 2)}"
        # Where most patients have the event, the ratio stays near 1 however wrong the risks are.
        is_shifted = shift is not None and abs(shift["estimate"]) >= NOTABLE_SHIFT
        if ratio["is_off"] and (is_shifted or _is_notable(ratio["estimate"])):
            yield f"The model {verb}s, {shown}."
    elif shift is not None and "rmse" in figures and shift["is_off"]:
        verb = "underpredicts" if shift["estimate"] > 0 else "overpredicts"
        if abs(shift["estimate"]) >= NOTABLE_SHIFT * figures["rmse"]["estimate"]:
            yield f"The model {verb}, with a calibration intercept of {with_limits(shift, 2)}."


def _slope(figures: dict[str, pd.Series]) -> Iterator[str]:
    if (slope := figures.get("calibration_slope")) is None:
        return
    fault = "too extreme" if slope["estimate"] < 1 else "too close to the average"
    shown = f"with a calibration slope of {with_limits(slope, 2)}"
    if slope["is_off"] and _is_notable(slope["estimate"]):
        yield f"The predictions are {fault}, {shown}."


def _curve(curve: pd.DataFrame, is_faulty: bool, stretch: float) -> Iterator[str]:
    """The worst point of the calibration curve, which can bend while the averages are right."""
    # A limit may have been cut off at 0 or 1.
    margin = np.maximum(curve["upper"] - curve["observed"], curve["observed"] - curve["lower"])
    beyond = (curve["observed"] - curve["predicted"]).abs() - margin * (1 if is_faulty else stretch)
    if len(clear := curve[beyond > (0 if is_faulty else NOTABLE_GAP)]):
        worst = clear.loc[(clear["observed"] - clear["predicted"]).abs().idxmax()]
        observed, expected = (_percent(worst[part]) for part in ("observed", "predicted"))
        yield f"At worst, {observed} was observed where {expected} was predicted."


def _percent(risk: float) -> str:
    return f"{risk:.0%}" if risk >= 0.02 else f"{risk:.1%}"


def missing_inputs(results: Results, method: str | None) -> Iterator[str]:
    book, inputs = codebook(results), participants.kept_inputs(results, method)
    for cohort, rows in reversed(participants.by_cohort(results).items()):
        rows = rows[rows["variable"].isin(inputs)].drop_duplicates("variable")
        rows = rows[rows["missing"] >= MUCH_MISSING * rows["rows"]]
        if rows.empty:
            continue
        worst = rows.sort_values("missing", ascending=False, kind="stable")[:MOST_NAMED]
        named = [f"{book.term(row.variable)} for {row.missing:,.0f}" for row in worst.itertuples()]
        named[0] += f" of {rows['rows'].iloc[0]:,.0f}"
        if len(rows) > MOST_NAMED:
            named.append(f"{len(rows) - MOST_NAMED} more for {MUCH_MISSING:.0%} or over")
        name = participants.cohort_name(results, cohort)
        yield f"In the {name}, predictors that the model needs are often missing: {joined(named)}."


def _subject(results: Results, note: str) -> str | None:
    """The method that a note of the study is about, if it is about one."""
    for name in results.methods:
        if note.startswith((f"Method {name!r}", f"Internal validation of {name!r}")):
            return name
    return None


def _notes(results: Results, *subjects: str | None) -> list[str]:
    """A note is for mending the data, so a column keeps its name, and its label follows."""
    book = codebook(results)

    def labelled(found: re.Match[str]) -> str:
        label = book.label(found[1])
        return found[0] if label == found[1] else f"{found[0]} ({label})"

    notes = [note for note in results.notes if _subject(results, note) in subjects]
    return [re.sub(r"(?<!\w)'([^']+)'", labelled, note) for note in notes]


def general_notes(results: Results) -> list[str]:
    return _notes(results, None)


def own_warnings(results: Results, method: str | None) -> list[str]:
    notes = _notes(results, method) if method else []
    return [note.removeprefix(f"Method {method!r}: ") for note in notes]


def other_warnings(results: Results, method: str | None) -> list[str]:
    return _notes(results, *(name for name in results.methods if name != method))
