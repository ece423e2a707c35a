"""The results' rows, cut into the tables of a report."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from bayesel.report import model_tables, points, reading, tables
from bayesel.report.blocks import Block, Heading, Lines
from bayesel.report.equation import equation
from bayesel.report.naming import codebook
from bayesel.report.table import Table
from bayesel.validation.results import AVERAGE, Results

ALTERNATIVES = "alternatives"
CHECKS = {"predictive_check", "imputation"}
SPELLED_OUT = {
    "c_index": "C is the concordance index.",
    "auc": "AUC is the area under the ROC curve.",
    "rmse": "RMSE is the root mean squared error.",
    "ici": "ICI is the integrated calibration index.",
}


def _of(results: Results, outcome: str) -> str:
    if len(results.outcomes) == 1:
        return ""
    return f": {outcome if outcome == AVERAGE else codebook(results).term(outcome)}"


def _pieces(
    results: Results, table: pd.DataFrame, subject: str, schemes: Iterable[str]
) -> Iterator[tuple[pd.DataFrame, str]]:
    """The rows and a title for each scheme and outcome."""
    for scheme in schemes:
        description = results.schemes[scheme]["description"]
        for outcome, rows in reading.rows_of(table, scheme=scheme).groupby("outcome", sort=False):
            yield rows, f"{subject}{_of(results, str(outcome))}. {description}"


def overview(results: Results, method: str | None) -> Iterator[Table]:
    main = reading.of_metrics(results.estimates, tables.MAIN_METRICS)
    if len(results.methods) == 1 or (main["metric"] == "c_index").any():
        main = main[main["metric"] != "terms"]  # for room: the section on selection has them
    for piece in _pieces(results, main, "Performance", reading.main_schemes(results)):
        yield _explained(results, tables.scores(results, *piece), piece[0])


def _explained(results: Results, table: Table, rows: pd.DataFrame) -> Table:
    """A journal's table must be understood without the text."""
    sentences = [text for metric, text in SPELLED_OUT.items() if metric in set(rows["metric"])]
    outcome = rows["outcome"].iloc[0]
    if (horizon := results.settings["horizons"].get(outcome)) is not None:
        sentences.append(f"Risks are by {reading.time_of(results, outcome, horizon)}.")
    return replace(table, note=" ".join([table.note, *sentences]))


def every_metric(results: Results, method: str | None) -> Iterator[Table]:
    schemes = reading.main_schemes(results)
    for piece in _pieces(results, results.estimates, "Every measure", schemes):
        yield _explained(results, tables.every_score(results, *piece), piece[0])


def supplementary(results: Results, method: str | None) -> Iterator[Table]:
    schemes = [s for s in reading.schemes_of(results) if results.schemes[s]["supplementary"]]
    for piece in _pieces(results, results.estimates, "Every measure", schemes):
        yield tables.every_score(results, *piece)


def differences(results: Results, method: str | None) -> Iterator[Table]:
    paired = results.differences()
    for piece in _pieces(results, paired, "Paired differences", reading.main_schemes(results)):
        yield tables.difference_grid(results, *piece)


def optimism(results: Results, method: str | None) -> Iterator[Table]:
    main = reading.of_metrics(results.optimism, tables.MAIN_METRICS)
    for (outcome, _), rows in main.groupby(["outcome", "metric"], sort=False):
        yield tables.optimism(results, rows, _of(results, outcome))


def kept_terms(results: Results, method: str | None) -> Iterator[Table]:
    """With one method, or a model and its update, the answer lists them."""
    if len(results.methods) - len(reading.updated(results)) <= 1:
        return
    book, rows = codebook(results), list[tuple[str, int | None, str]]()
    for name, account in results.accounts.items():
        if account.selected is None:
            rows.append((name, None, "no final model"))
        elif 0 < len(account.selected) == len(account.candidates):
            rows.append((name, len(account.selected), "all"))
        else:
            rows.append((name, len(account.selected), "; ".join(map(book.term, account.selected))))
    table = pd.DataFrame(rows, columns=["method", "terms", "kept"])
    if len(reading.shaped(results)) not in (0, len(rows)):
        shapes = ["learned" if name in reading.shaped(results) else "as given" for name, *_ in rows]
        table.insert(2, "shapes", shapes)
    yield Table.of("Terms in each final model", table, wraps=True)


def _findings(results: Results, name: str, keys: Container[str]) -> Iterator[Table]:
    """Those of a fit's own tables that have these keys."""
    account = results.accounts[name]
    own = {key: table for key, table in account.tables.items() if key in keys}
    subject = f"{name}: " if len(results.methods) > 1 else ""
    return model_tables.findings(replace(account, tables=own), subject)


def searches(results: Results, method: str | None) -> Iterator[Table]:
    for name, account in reading.fitted(results).items():
        elsewhere = {*CHECKS, ALTERNATIVES} if name == method else CHECKS
        yield from _findings(results, name, account.tables.keys() - elsewhere)


def alternatives(results: Results, method: str | None) -> Iterator[Table]:
    if method is not None:
        yield from _findings(results, method, [ALTERNATIVES])


def effects(results: Results, method: str | None) -> Iterator[Block]:
    if method is None:
        return
    if len(reading.fitted(results)) > 1:
        yield (
            f"This section is about “{method}”. Performance had no say in that choice, unless the "
            "authors made it."
        )
    if method in reading.updated(results):
        yield "The effects are those of the existing model, after any rescaling by the update."
    elif method not in reading.developed(results):
        yield "The effects are those of the existing model, and were not estimated in this study."
    yield from model_tables.effects(results, method)


def coefficients(results: Results, method: str | None) -> Iterator[Table]:
    if method is not None:
        yield from model_tables.coefficients(results, method)


def other_effects(results: Results, method: str | None) -> Iterator[Table]:
    for name in reading.fitted(results):
        if name != method:
            yield from model_tables.effects(results, name)


def equations(results: Results, method: str | None) -> Iterator[Block]:
    if method is None:
        return
    models, book = reading.linear_models(results.accounts[method]), codebook(results)
    if not models:
        yield "This model has no coefficients, so there is no equation and no calculator."
    for outcome, model in models.items():
        written = equation(outcome, model, results.settings["horizons"].get(outcome))
        yield Heading(f"Equation for {book.term(outcome)}")
        yield Lines(written.lines, written.notes)
        yield from (replace(table, exact=True) for table in written.tables)
    inputs = dict.fromkeys(name for model in models.values() for name in model.inputs)
    if any(book.labels.get(name) for name in inputs):
        codes = ["; ".join(map(" = ".join, book.levels(name).items())) for name in inputs]
        key = pd.DataFrame({"name": [*inputs], "label": map(book.name, inputs), "codes": codes})
        yield Table.of("The names in the equation", key, exact=True, wraps=True)


def _score(results: Results, method: str | None, validated: bool) -> Iterator[Block]:
    if (results.rounding["method"] == method).any() == validated:
        yield from points.bedside_score(results, method)
        yield from points.methods(results, method)


def validated_score(results: Results, method: str | None) -> Iterator[Block]:
    return _score(results, method, validated=True)


def unvalidated_score(results: Results, method: str | None) -> Iterator[Block]:
    """It is for trying out, and has no place in a paper."""
    return _score(results, method, validated=False)


def for_spreadsheets(results: Results, method: str | None) -> Iterator[Table]:
    models = reading.linear_models(results.accounts[method]) if method else {}
    for outcome, model in models.items():
        written = equation(outcome, model, results.settings["horizons"].get(outcome))
        yield from (replace(table, exact=True) for table in written.for_spreadsheets)


def fit_notes(results: Results, method: str | None) -> Iterator[Table]:
    if len(results.fit_notes):
        yield Table.of("Notes that the fits made", results.fit_notes)


def diagnostics(results: Results, method: str | None) -> Iterator[Block]:
    if results.failures.empty:
        yield "No fit failed."
    yield from model_tables.sampling(results)
    for name in reading.fitted(results):
        yield from _findings(results, name, CHECKS)
    yield from tables.diagnostics(results)
