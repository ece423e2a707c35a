"""Putting the page together."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesel.data.disk import write_atomically
from bayesel.data.writing import csv_text
from bayesel.report import methods_text, model_tables, reading, tables, tripod
from bayesel.report.answer import answer
from bayesel.report.calculator import calculator_of
from bayesel.report.equation import equation
from bayesel.report.figures import figures
from bayesel.validation.results import Results
from bayesel.wording import joined, percent


def _csv_address(table: pd.DataFrame) -> str:
    return f"data:text/csv;base64,{b64encode(csv_text(table).encode('utf-8-sig')).decode()}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayesel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["csv_address"] = _csv_address
    environment.filters["file_name"] = lambda title: "-".join(re.findall(r"\w+", title.lower()))
    return environment


def _of(results: Results, outcome: str) -> str:
    return f": {outcome}" if len(results.outcomes) > 1 else ""


def _parts(results: Results, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str]]:
    """The rows and a title for each scheme and outcome, the hardest test first."""
    for scheme in reading.schemes_of(results):
        for outcome, rows in reading.rows_of(table, scheme=scheme).groupby("outcome", sort=False):
            yield rows, results.schemes[scheme]["description"] + _of(results, outcome)


def _opening(results: Results, method: str | None) -> dict[str, Any]:
    hardest = results.estimates["scheme"].isin(reading.schemes_of(results)[:1])
    main = reading.of_metrics(results.estimates[hardest], tables.MAIN_METRICS)
    return {
        "answer": answer(results, method),
        "notes": results.notes,
        "overview": [tables.scores(results, *part) for part in _parts(results, main)],
    }


def notebook_html(results: Results) -> str:
    """The answer and the main figures of merit, as a fragment without scripts."""
    opening = _opening(results, reading.featured(results))
    return _templates().get_template("notebook.html").render(opening)


def report_html(results: Results, method: str | None = None) -> str:
    method = reading.featured(results, method)
    accounts, settings = reading.fitted(results), results.settings
    models = reading.linear_models(accounts[method]) if method else {}
    horizons = settings["horizons"]
    effects = {name: [*model_tables.effects(results, name)] for name in accounts}
    estimates, paired = _parts(results, results.estimates), _parts(results, results.differences())
    optimism = results.optimism.groupby(["outcome", "metric"], sort=False)
    searches = [model_tables.findings(one, f"{name}: ") for name, one in accounts.items()]
    page = _opening(results, method) | {
        "title": f"Predicting {joined(results.outcomes['outcome'])}",
        "source": settings.get("data"),
        "method": method,
        "level": percent(settings["level"]),
        "cohort": [*tables.cohort(results)],
        "figures": figures(results, method),
        "performance": [tables.every_score(results, *part) for part in estimates],
        "differences": [tables.differences(results, *part) for part in paired],
        "sites": [*tables.sites(results, method)],
        "optimism": [tables.optimism(results, rows, _of(results, o)) for (o, _), rows in optimism],
        "kept": model_tables.kept_terms(results),
        "searches": [table for found in searches for table in found],
        "effects": effects.pop(method or "", []),
        "rivals": [table for found in effects.values() for table in found],
        "equations": [equation(name, m, horizons.get(name)) for name, m in models.items()],
        "calculator": calculator_of(results, method),
        "failures": len(results.failures),
        "diagnostics": [*model_tables.sampling(results), *tables.diagnostics(results)],
        "methods": methods_text.paragraphs(results),
        "settings": [*methods_text.settings(results)],
        "tripod": tripod.checklist(results, bool(models)),
    }
    return _templates().get_template("report.html").render(page)


def write_report(
    results: Results, path: str | Path, method: str | None = None, labels: object = None
) -> Path:
    """Write one HTML file that needs no network, and holds no patient's row.

    `method` is the one that the answer, the equation and the calculator are about. By default it
    is a projection, or else the first selector.
    """
    target = Path(path).expanduser()
    write_atomically(target, report_html(results, method).encode())
    return target
