"""The report's tables, as text to show and as CSV to take away."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import pandas as pd

from bayesel.report import reading
from bayesel.report.reading import rows_of
from bayesel.report.wording import (
    capital,
    limits,
    number,
    percent,
    spaced,
    with_limits,
    without_rows,
)
from bayesel.validation.intervals import NONE, is_spread
from bayesel.validation.results import Results

MOST_ROWS = 200
SPELLINGS = {word: word.upper() for word in ("auc", "bic", "ess", "mape", "rmse", "se")}
BRIEF_METRICS = ("auc", "c_index", "rmse", "brier", "calibration_slope", "terms")


@dataclass(frozen=True)
class Table:
    """`shown` has the headings and cells to print, and `data` the same at full precision."""

    title: str
    shown: pd.DataFrame
    data: pd.DataFrame | None = None
    note: str = ""

    @classmethod
    def of(cls, title: str, data: pd.DataFrame, note: str = "") -> "Table":
        """A table as it stands, without the columns that are empty."""
        shown = data.head(MOST_ROWS).astype(object).map(_cell)
        shown = shown.loc[:, (shown != "").any()].rename(columns=_heading)
        if len(data) > MOST_ROWS:
            note += f" The first {MOST_ROWS} of {len(data):,} rows: the CSV has them all."
        return cls(title, shown, data, note)


def _heading(name: str) -> str:
    """A name with brackets holds a user's text."""
    words = (SPELLINGS.get(word, word) for word in spaced(name).split(" "))
    return name if "[" in name else capital(" ".join(words))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return f"{int(value):,}"  # type: ignore[call-overload]
    if isinstance(value, Real):
        return number(float(value))
    return "" if value is None or value is pd.NA else str(value)


def cohort(results: Results) -> Iterator[Table]:
    counts = results.cohorts
    if not results.settings["grouped"]:
        counts = counts.drop(columns="groups")
    yield Table.of("Rows and events", counts)
    yield Table.of("Outcomes", results.outcomes[["outcome", "description", "horizon"]])


def _wide(results: Results, rows: pd.DataFrame, across: str) -> pd.DataFrame:
    """A row per metric, and a column for each value of `across`."""
    records = rows.round(12).to_dict("records")  # so that rounding error shows as 0
    cells = [with_limits(row, 1 if row["metric"] == "terms" else 3) for row in records]
    wide = rows.assign(cell=cells).pivot(index="metric", columns=across, values="cell")
    wide = wide.loc[rows["metric"].unique(), rows[across].unique()].fillna("")
    wide.index = pd.Index([reading.metric_label(results, m) for m in wide.index], name="Metric")
    return wide.reset_index(allow_duplicates=True)


def _limits(results: Results, rows: pd.DataFrame) -> str:
    level, parts = results.settings["level"], list[str]()
    spreads = rows["interval"].map(is_spread).astype(bool)
    limited = rows[~spreads & (rows["interval"] != NONE)]
    kinds = limited.groupby("interval", sort=False)["metric"].unique()
    for kind in sorted(kinds.index, key=lambda kind: -len(kinds[kind])):
        labels = ", ".join(reading.metric_label(results, metric) for metric in kinds[kind])
        parts.append(f"For {labels}: {kind}." if parts else f"{limits(kind, level)}.")
    parts += [f"{capital(limits(k, level))}." for k in rows.loc[spreads, "interval"].unique()]
    if (rows["metric"] == "sensitivity").any():
        parts.append(f"A positive is a risk of at least {reading.thresholds(results)}.")
    return " ".join([*parts, *reading.remarks(results, rows)])


def _by_scheme(results: Results, table: pd.DataFrame, title: str = "") -> Iterator[Table]:
    for scheme in reading.schemes_of(results):
        for outcome, rows in rows_of(table, scheme=scheme).groupby("outcome", sort=False):
            name = results.schemes[scheme]["description"] + title
            name += f": {outcome}" * (len(results.outcomes) > 1)
            yield Table(name, _wide(results, rows, "method"), rows, _limits(results, rows))


def performance(results: Results) -> Iterator[Table]:
    yield from _by_scheme(results, results.estimates)


def differences(results: Results) -> Iterator[Table]:
    yield from _by_scheme(results, results.differences(), f", less {results.settings['baseline']}")


def sites(results: Results, method: str | None) -> Iterator[Table]:
    """One method's scores at each site that was held out."""
    rows = rows_of(results.scores, scheme="sites", method=method or "")
    for outcome, own in rows[rows["metric"].isin(BRIEF_METRICS)].groupby("outcome", sort=False):
        table = own.pivot(index="split", columns="metric", values="value")[own["metric"].unique()]
        table = table.rename(index=lambda split: split.removeprefix("site-")).rename_axis("site")
        yield Table.of(f"{method} at each held-out site: {outcome}", table.reset_index())


def optimism(results: Results) -> Iterator[Table]:
    for (method, outcome), rows in results.optimism.groupby(["method", "outcome"], sort=False):
        points = rows.assign(lower=float("nan"), part=rows["part"].map(_heading))
        note = "Apparent figures are of the rows that the model was fitted to, and optimistic."
        title = method + f": {outcome}" * (len(results.outcomes) > 1)
        yield Table(title, _wide(results, points, "part"), rows, note)


def overview(results: Results) -> Iterator[Table]:
    """The main metrics, with a row per method, for the hardest test."""
    for scheme in reading.schemes_of(results)[:1]:
        rows = rows_of(results.estimates, scheme=scheme)
        rows = rows[rows["metric"].isin(BRIEF_METRICS)]
        for outcome, own in rows.groupby("outcome", sort=False):
            shown = _wide(results, own, "method").set_index("Metric").T.rename_axis("Method")
            title = results.schemes[scheme]["description"]
            title += f": {outcome}" * (len(results.outcomes) > 1)
            yield Table(title, shown.reset_index(), note=_limits(results, own))


def kept_terms(results: Results) -> Table:
    rows = [
        (name, None, "no final model")
        if (kept := about["selected"]) is None
        else (
            name,
            len(kept),
            "all" if kept and len(kept) == len(about["terms"]) else ", ".join(kept),
        )
        for name, about in results.methods.items()
    ]
    return Table.of(
        "Terms in each final model", pd.DataFrame(rows, None, ["method", "terms", "kept"])
    )


def effects(results: Results, method: str) -> Iterator[Table]:
    summary = results.details[method]["summary"]
    if summary["estimate"].isna().all():
        return
    selects = results.methods[method]["class"] not in reading.KEEP_EVERY_TERM
    level = percent(results.settings["level"])
    note = f"Per unit, or against a factor's reference level. Limits are {level}."
    if results.methods[method].get("reselected"):
        note += " They allow for the selection, and reach no effect if a term is often dropped."
    elif selects and summary["p_value"].notna().any():
        note += " If these rows also chose the terms, the limits and p-values are optimistic."
    table = summary.drop(columns="term").assign(measure=summary["measure"].map(spaced))
    yield Table.of(f"Effects in {method}", table.reset_index(), note)


def searches(results: Results) -> Iterator[Table]:
    """What each method's own fit to all the rows tabulated."""
    for method, details in results.details.items():
        if isinstance(path := details.get("path_"), dict):
            yield Table.of(f"{method}: performance by size", path["table"].reset_index())
            sizes = path["sizes"].reset_index(allow_duplicates=True)
            note = f"Empty where no size met the rule. The search stopped because {path['limit']}."
            yield Table(
                f"{method}: the size under each rule", sizes.astype(object).map(_cell), sizes, note
            )
        if "babic_" in details:
            yield Table.of(f"{method}: BIC by size", details["path_"].reset_index())
        if "importance_" in details:
            yield Table.of(f"{method}: terms over resamples", details["importance_"].reset_index())
        if "cumulative_" in details:
            note = "These figures are apparent ones, and optimistic."
            yield Table.of(f"{method}: gain by size", details["cumulative_"].reset_index(), note)


def diagnostics(results: Results) -> Iterator[Table]:
    sampled = {m: d["diagnostics_"] for m, d in results.details.items() if "diagnostics_" in d}
    if sampled:
        note = "R-hat is the largest over the parameters, and ESS the smallest effective size."
        table = pd.concat(sampled, names=["method"]).reset_index()
        yield Table.of("Sampling of the final models", table, note)
    if len(results.failures):
        failures = results.failures.assign(reason=results.failures["reason"].map(without_rows))
        counts = failures.groupby(["scheme", "method", "reason"], sort=False).size()
        yield Table.of("Failed fits", counts.reset_index(name="fits"))
    if len(results.fit_notes):
        notes = results.fit_notes.assign(note=results.fit_notes["note"].map(without_rows))
        yield Table.of("Notes that the fits made", notes)
    if len(overall := rows_of(results.instability, bin="all")):
        note = (
            "MAPE is the mean absolute difference between the bootstrap models' predictions and "
            "the final model's. Reclassified is the share that cross the threshold."
        )
        columns = ["method", "outcome", "category", "mape", "reclassified"]
        yield Table.of("Instability", overall[columns], note)
