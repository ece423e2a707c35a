"""Putting the page together."""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesel.data.disk import write_atomically
from bayesel.data.writing import csv_text
from bayesel.report import methods_text, reading, tables, tripod
from bayesel.report.answer import answer
from bayesel.report.calculator import calculator_of
from bayesel.report.equation import equation
from bayesel.report.figures import figures
from bayesel.report.wording import joined, percent, without_rows
from bayesel.validation.results import Results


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


def _opening(results: Results, method: str | None) -> dict[str, Any]:
    return {
        "answer": answer(results, method),
        "notes": [without_rows(note) for note in results.notes],
        "overview": [*tables.overview(results)],
    }


def notebook_html(results: Results) -> str:
    """The answer and the main figures of merit, as a fragment without scripts."""
    opening = _opening(results, reading.featured(results))
    return _templates().get_template("notebook.html").render(opening)


def report_html(results: Results, method: str | None = None) -> str:
    method = reading.featured(results, method)
    models, settings = reading.linear_models(results, method), results.settings
    horizons = settings["horizons"]
    effects = {name: [*tables.effects(results, name)] for name in results.details}
    page = _opening(results, method) | {
        "title": f"Predicting {joined(results.outcomes['outcome'])}",
        "source": settings.get("data"),
        "method": method,
        "level": percent(settings["level"]),
        "cohort": [*tables.cohort(results)],
        "figures": figures(results, method),
        "performance": [*tables.performance(results)],
        "differences": [*tables.differences(results)],
        "sites": [*tables.sites(results, method)],
        "optimism": [*tables.optimism(results)],
        "kept": tables.kept_terms(results),
        "searches": [*tables.searches(results)],
        "effects": effects.pop(method or "", []),
        "rivals": [table for found in effects.values() for table in found],
        "equations": [equation(name, m, horizons.get(name)) for name, m in models.items()],
        "calculator": calculator_of(results, method),
        "failures": len(results.failures),
        "diagnostics": [*tables.diagnostics(results)],
        "methods": methods_text.paragraphs(results),
        "settings": [*methods_text.settings(results)],
        "tripod": tripod.checklist(results, method),
    }
    return _templates().get_template("report.html").render(page)


def write_report(results: Results, path: str | Path, method: str | None = None) -> Path:
    """Write one HTML file that needs no network, and holds no patient's row.

    `method` is the one that the answer, the equation and the calculator are about. By default it
    is a projection, or else the first selector.
    """
    target = Path(path).expanduser()
    write_atomically(target, report_html(results, method).encode())
    return target
