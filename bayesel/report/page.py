"""The report as one HTML page, and the writing of either kind of report."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesel.data.disk import write_atomically
from bayesel.data.labelling import GivenLabels
from bayesel.data.writing import csv_text
from bayesel.errors import DataError
from bayesel.report import parts, reading
from bayesel.report.answer import answer, title
from bayesel.report.calculator import calculator_of
from bayesel.report.figures import plain_style
from bayesel.report.naming import relabelled
from bayesel.report.outline import SECTIONS, outline
from bayesel.report.table import INDENT, MOST_ROWS, Table, is_figure
from bayesel.validation.results import Results
from bayesel.wording import percent

LONGEST_NAME = 80
PAGES = ("", ".html", ".htm")


def _csv_address(table: Table) -> str:
    text = csv_text(table.shown if table.data is None else table.data)
    return f"data:text/csv;base64,{b64encode(text.encode('utf-8-sig')).decode()}"


def _svg_address(plot: Any) -> str:
    image = BytesIO()
    plot.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _file_names() -> Callable[[str, str], str]:
    """Names the downloads of one page, no two alike."""
    taken: Counter[str] = Counter()

    def name(subject: str, suffix: str) -> str:
        stem = "-".join(re.findall(r"\w+", subject.lower()))[:LONGEST_NAME] or "table"
        taken[stem + suffix] += 1
        count = taken[stem + suffix]
        return f"{stem}({count}){suffix}" if count > 1 else stem + suffix

    return name


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayesel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"csv_address": _csv_address, "svg_address": _svg_address}
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["figure"] = is_figure
    environment.globals |= {"INDENT": INDENT, "MOST_ROWS": MOST_ROWS}
    return environment


def notebook_html(results: Results) -> str:
    """The answer and the main figures of merit, as a fragment without scripts."""
    method = reading.featured(results)
    page = {"answer": answer(results, method), "overview": [*parts.overview(results, method)]}
    return _templates().get_template("notebook.html").render(page, file_name=_file_names())


def report_html(results: Results, method: str | None = None) -> str:
    method = reading.featured(results, method)
    with plain_style():
        page = {
            "title": title(results),
            "answer": answer(results, method),
            "method": method,
            "level": percent(results.settings["level"]),
            "headings": SECTIONS,
            "outline": outline(results, method),
            "calculator": calculator_of(results, method),
            "has_equation": bool(method and reading.linear_models(results.accounts[method])),
        }
        return _templates().get_template("report.html").render(page, file_name=_file_names())


def write_report(
    results: Results, path: str | Path, method: str | None = None, labels: GivenLabels = None
) -> Path:
    """Write a page that needs no network, or a Word document. Neither holds a patient's row.

    `method` is the one that the answer, the equation and the calculator are about. By default it
    is a projection, or else the first selector.
    """
    target = Path(path).expanduser()
    if (suffix := target.suffix.lower()) not in (*PAGES, ".docx"):
        raise DataError(f"A report is a page or a Word document: end {target} in .html or .docx.")
    if labels is not None:
        results = relabelled(results, labels)
    if suffix in PAGES:
        content = report_html(results, method).encode()
    else:
        from bayesel.report.word import report_docx  # a page need not wait for python-docx

        content = report_docx(results, method)
    write_atomically(target, content)
    return target
