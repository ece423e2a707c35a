"""A study's results, arranged for a terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bayesel.fitting.tables import each_outcome
from bayesel.report import concerns, model_tables, reading, tables, text, transport
from bayesel.report.answer import concerns_about
from bayesel.report.naming import codebook, labelled_table, outcome_described
from bayesel.report.reading import of_metrics, rows_of
from bayesel.validation.results import AVERAGE, Results

USUAL_METRICS = ("r2", "log_score", "brier", "calibration_slope", "calibration_intercept", "terms")


def results_text(results: Results, metrics: Sequence[str] = ()) -> str:
    """`metrics` replace the usual ones."""
    parts, fitted = [_cohorts(results)], reading.fitted(results)
    for method, account in fitted.items():
        # In a comparison, a model that selects nothing here is shown by its scores alone.
        if results.methods[method].get("existing") and results.schemes:
            continue
        if account.selects or not results.schemes or len(fitted) == 1:
            parts += _model(results, method)
    for scheme in results.schemes:
        parts += _scheme(results, scheme, metrics)
    for block in transport.on_screen(results, reading.featured(results)):
        if isinstance(block, str):
            parts.append(text.paragraph(block))
        else:
            parts.append(text.table(labelled_table(block, codebook(results))))
    failures = [
        f"{method}, {'on all the rows' if scheme == 'final' else f'{count} in {scheme}'}: {reason}"
        for scheme, method, reason, count in tables.failures(results).to_numpy()
    ]
    lead = reading.featured(results)
    noted = [*concerns.own_warnings(results, lead)]
    found = [one for one in concerns_about(results, lead) if one not in noted]
    lists = {"Failed fits": failures, "Notes": reading.notes(results)}
    for title, notes in (lists | {f"Read with care: {lead}": found}).items():
        if notes:
            parts.append(f"{text.heading(title)}\n{text.notes(notes)}")
    return text.joined(parts)


def _cohorts(results: Results) -> str:
    lines = []
    for outcome in results.outcomes.itertuples():
        lines.append(f"Outcome: {outcome_described(results, outcome.outcome)}")
        if not pd.isna(outcome.horizon):
            lines[-1] += f"; risks by {reading.time_of(results, outcome.outcome, outcome.horizon)}"
        for row in rows_of(results.cohorts, outcome=outcome.outcome).itertuples():
            counts = {"rows": row.rows, "groups": row.groups if row.groups < row.rows else 0}
            counts |= {"events": row.events, "competing events": row.competing}
            found = ", ".join(f"{count:,.0f} {name}" for name, count in counts.items() if count > 0)
            lines.append(f"  {row.cohort}: {found}")
    return "\n".join(text.paragraph(line, "    ") for line in lines)


def _model(results: Results, method: str) -> Iterator[str]:
    account, book = results.accounts[method], codebook(results)
    yield text.heading(method)
    for table in model_tables.findings(account, brief=True):
        yield text.table(labelled_table(table, book))
    selected = account.selected or []
    kept = f"{len(selected)} of {len(account.candidates)} terms"
    yield text.paragraph(f"Chosen model, {kept}: {', '.join(selected) or 'none'}", "  ")
    for table in model_tables.effects(results, method, brief=True):
        yield text.table(labelled_table(table, book))
    for outcome, rows in each_outcome(account.summary).items():
        if len(rows) and rows["estimate"].isna().all():
            subject = f"No estimates for {outcome}" if outcome else "No estimates"
            yield text.paragraph(f"{subject}: {rows['note'].iloc[0]}.")


def _scheme(results: Results, scheme: str, metrics: Sequence[str]) -> Iterator[str]:
    about, headlines = results.schemes[scheme], reading.headlines(results)
    yield text.heading(f"{scheme}: {about['description']}")
    for outcome, rows in rows_of(results.estimates, scheme=scheme).groupby("outcome", sort=False):
        main = headlines.get(outcome, rows["metric"].iloc[0])
        rows = of_metrics(rows, metrics or [main, *USUAL_METRICS])
        if rows.empty:
            continue
        if len(headlines) > 1:
            yield text.heading("Average of the outcomes" if outcome == AVERAGE else outcome, "-")
        yield text.table(tables.scores(results, rows, brief=True))
        if about["corrected"]:
            parts = of_metrics(rows_of(results.optimism, outcome=outcome), metrics or [main])
            for _, own in parts.groupby("metric", sort=False):
                yield text.table(tables.optimism(results, own, "", brief=True))
        paired = rows_of(results.differences(), scheme=scheme, outcome=outcome)
        if len(paired := of_metrics(paired, metrics or [main, "log_score"])):
            yield text.table(tables.differences(results, paired, "Paired differences", brief=True))
