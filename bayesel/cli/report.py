"""`bayesel report`: a finished study as a Word document or a page."""

from pathlib import Path

import click

from bayesel.cli.options import Given
from bayesel.cli.reading import all_notes, recorded_warnings
from bayesel.errors import DataError
from bayesel.report import text
from bayesel.storage import load
from bayesel.storage.outputs import RESULTS
from bayesel.validation.results import Results


def run_report(given: Given) -> None:
    study, target = Path(given["study"]).expanduser(), Path(given["file"]).expanduser()
    if target.exists() and not given["overwrite"]:
        raise DataError(f"{target} exists. Choose another name, or add --overwrite.")
    results = load(study / RESULTS if study.is_dir() else study)
    if not isinstance(results, Results):
        raise DataError(f"{study} is a model. Name the study's folder, or its {RESULTS}.")
    with recorded_warnings() as warned:
        results.report(target, given["method"], given["labels"])
    click.echo(text.joined([text.notes(all_notes(warned)), f"Wrote {target}."]), err=True)
