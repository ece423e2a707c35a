"""A study's results on the screen, as text or as one JSON document."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from bayesel.cli import text
from bayesel.cli.model_text import model_text
from bayesel.report import reading
from bayesel.report.wording import capital, limits
from bayesel.storage.outputs import model_tables
from bayesel.validation.intervals import NONE
from bayesel.validation.results import AVERAGE, Results

USUAL_METRICS = ("r2", "log_score", "brier", "calibration_slope", "calibration_intercept", "terms")
_SHORT = {"calibration_slope": "cal. slope", "calibration_intercept": "cal. int.", "brier": "Brier"}
_DIGITS = {"terms": 1, "calibration_slope": 2, "calibration_intercept": 2}
_PARTS = {"out_of_bag": "out of bag", "632_plus": ".632+"}


def results_text(results: Results, metrics: Sequence[str] = ()) -> str:
    """`metrics` replace the usual ones."""
    fitted = [method for method in results.methods if method in results.details]
    # In a comparison, a model that selects nothing is shown by its scores alone.
    shown = [m for m in fitted if not results.schemes or len(fitted) == 1 or _selects(results, m)]
    parts = [_cohorts(results), *(model_text(results, method) for method in shown)]
    for scheme in results.schemes:
        parts += _scheme(results, scheme, metrics)
    if len(failures := _failures(results)):
        parts.append(f"{text.heading('Failed fits')}\n{failures}")
    if notes := _notes(results):
        parts.append(f"{text.heading('Notes')}\n{text.notes(notes)}")
    return text.joined(parts)


def _selects(results: Results, method: str) -> bool:
    return results.methods[method]["class"] not in reading.KEEP_EVERY_TERM


def _cohorts(results: Results) -> str:
    lines = []
    for outcome in results.outcomes.itertuples():
        horizon = "" if pd.isna(outcome.horizon) else f"; risks by time {outcome.horizon:g}"
        lines.append(f"Outcome: {outcome.description}{horizon}")
        for row in results.cohorts[results.cohorts["outcome"] == outcome.outcome].itertuples():
            counts = {"rows": row.rows, "groups": row.groups * (row.groups != row.rows)}
            counts |= {"events": row.events, "competing events": row.competing}
            found = ", ".join(f"{count:,.0f} {name}" for name, count in counts.items() if count > 0)
            lines.append(f"  {row.cohort}: {found}")
    return "\n".join(text.paragraph(line, "    ") for line in lines)


def _scheme(results: Results, scheme: str, metrics: Sequence[str]) -> Iterator[str]:
    yield text.heading(f"{scheme}: {results.schemes[scheme]['description']}")
    headlines = reading.headlines(results)
    labels = dict(zip(results.metrics["metric"], results.metrics["label"], strict=True)) | _SHORT
    summary, differences = (
        t[t["scheme"] == scheme] for t in (results.summary(), results.differences())
    )
    for outcome, rows in summary.groupby("outcome", sort=False):
        present = list(rows["metric"].unique())
        usual = [headlines.get(outcome, present[0]), *USUAL_METRICS]
        if not (wanted := [m for m in dict.fromkeys(metrics or usual) if m in present]):
            continue
        if len(headlines) > 1:
            yield text.heading(
                "Average of the outcomes" if outcome == AVERAGE else str(outcome), "-"
            )
        yield _scores(results, rows, wanted, labels)
        if results.schemes[scheme]["kind"] == "optimism":
            parts = results.optimism[results.optimism["outcome"] == outcome]
            for metric in wanted if metrics else wanted[:1]:
                yield _optimism(results, parts[parts["metric"] == metric], labels[metric])
        paired = wanted if metrics else [m for m in wanted if m in (wanted[0], "log_score")]
        yield _differences(results, differences[differences["outcome"] == outcome], paired, labels)


def _scores(
    results: Results, rows: pd.DataFrame, metrics: list[str], labels: dict[str, str]
) -> str:
    """The first metric with its interval, and the others without."""
    columns: dict[str, pd.Series] = {}
    for metric in metrics:
        own = rows[rows["metric"] == metric].set_index("method")
        digits = _DIGITS.get(metric, 3)
        plain = own["estimate"].apply(text.number, digits=digits)
        columns[labels[metric]] = plain if columns else own.apply(text.interval, axis=1)
    shown, first = rows[rows["metric"].isin(metrics)], rows[rows["metric"] == metrics[0]]
    under = [*_limits(results, first, first["method"]), *reading.remarks(results, shown)]
    if {"sensitivity", "specificity"} & {*metrics}:
        under.append(f"A positive is a risk of at least {reading.thresholds(results)}.")
    return _above(pd.DataFrame(columns).reset_index(), under)


def _above(table: pd.DataFrame, sentences: list[str], keys: int = 1) -> str:
    return "\n".join([text.table(table, keys), *map(text.paragraph, sentences)])


def _limits(results: Results, rows: pd.DataFrame, names: pd.Series) -> list[str]:
    """What the brackets hold. If that differs between the rows, each kind has its rows' `names`."""
    kinds = names[rows["interval"] != NONE].groupby(rows["interval"], sort=False).unique()
    meanings = [limits(kind, results.settings["level"]) for kind in kinds.index]
    if len(kinds) == 1:
        return [f"{capital(meanings[0])}."]
    return [f"For {', '.join(own)}, {what}." for own, what in zip(kinds, meanings, strict=True)]


def _optimism(results: Results, parts: pd.DataFrame, label: str) -> str:
    if parts.empty:
        return ""
    parts = parts.assign(part=parts["part"].replace(_PARTS))
    columns = {
        part: rows.set_index("method").apply(text.interval, axis=1)
        for part, rows in parts.groupby("part", sort=False)
    }
    table = _above(pd.DataFrame(columns).reset_index(), _limits(results, parts, parts["part"]))
    return f"{label}, part by part\n{table}"


def _differences(
    results: Results, rows: pd.DataFrame, metrics: list[str], labels: dict[str, str]
) -> str:
    rows = rows[rows["metric"].isin(metrics) & (rows["method"] != rows["baseline"])]
    if rows.empty:
        return ""
    rows = rows.sort_values("metric", key=lambda names: names.map(metrics.index), kind="stable")
    shown = {
        "method": rows["method"],
        "measure": rows["metric"].map(labels),
        "difference": rows.apply(text.interval, axis=1),
    }
    if rows["p_value"].notna().any():
        shown["p_value"] = rows["p_value"]
    title = f"Paired differences, each method minus {rows['baseline'].iloc[0]}"
    names = shown["measure"]
    if rows.groupby("metric")["interval"].nunique().max() > 1:
        names = shown["method"] + "'s " + names
    under = [*_limits(results, rows, names), *reading.remarks(results, rows)]
    return f"{text.paragraph(title)}\n{_above(pd.DataFrame(shown), under, 2)}"


def _failures(results: Results) -> str:
    counts = results.failures.groupby(["method", "scheme", "reason"], sort=False).size()
    return text.notes(
        f"{method}, {'on all the rows' if scheme == 'final' else f'{count} in {scheme}'}: {reason}"
        for (method, scheme, reason), count in counts.items()
    )


def _notes(results: Results) -> list[str]:
    final = results.fit_notes[results.fit_notes["scheme"] == "final"]
    own = [f"Method {row.method!r}: {row.note}" for row in final.itertuples()]
    return list(dict.fromkeys([*results.notes, *own]))


def results_document(results: Results) -> dict[str, Any]:
    """It opens with the first method's model. `methods` has the same keys for each."""
    methods = {method: _model(results, method) for method in results.methods}
    first = next((method for method in methods if method in results.models), next(iter(methods)))
    document = {"method": first, **methods[first], "methods": methods}
    document |= {"outcomes": results.outcomes, "cohorts": results.cohorts}
    if results.schemes:
        document |= {"schemes": results.schemes, "summary": results.summary()}
        document |= {"differences": results.differences(), "optimism": results.optimism}
        document |= {"selection": results.selection}
    document |= {"failures": results.failures, "notes": _notes(results)}
    return document | {"settings": results.settings, "versions": results.versions}


def _model(results: Results, method: str) -> dict[str, Any]:
    details = results.details.get(method, {})
    found = {"selected": results.methods[method]["selected"], "ranking": details.get("ranking_")}
    slopes, intercepts = {}, {}
    for outcome, model in results.models[method].models_.items() if details else ():
        if hasattr(model, "mean_slopes"):
            slopes[outcome] = model.mean_slopes
            if model.family.kind != "survival":
                intercepts[outcome] = model.coefficients.iloc[:, : model.family.n_intercepts].mean()
    intercepts = {name: v.iloc[0] if len(v) == 1 else v for name, v in intercepts.items()}
    for key, values in (("coefficients", slopes), ("intercept", intercepts)):
        found[key] = next(iter(values.values()), None) if len(results.outcomes) == 1 else values
    return found | {"tables": dict(model_tables(details))}
