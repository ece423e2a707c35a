"""The files that a command writes, checked before any work."""

from collections.abc import Iterable
from pathlib import Path

from bayesel.cli.options import Given
from bayesel.errors import DataError


def out_path(given: Given) -> Path | None:
    return None if given["out"] is None else Path(given["out"]).expanduser()


def check_target(
    path: Path, inputs: Iterable[str | None], overwrite: bool, suffix: str = ".csv"
) -> None:
    """A file to write is no input, and replaces nothing unasked. A table goes to a CSV file."""
    if path.suffix.lower() != suffix:
        raise DataError(f"--out: the table is written as CSV, so {path} should end in .csv.")
    if not path.parent.is_dir():
        raise DataError(f"--out: there is no folder {path.parent}.")
    if not path.exists():
        return
    sources = (Path(name).expanduser() for name in inputs if name)
    if any(source.exists() and path.samefile(source) for source in sources):
        raise DataError(f"--out: {path} is an input, and inputs are never changed.")
    if not overwrite:
        raise DataError(f"--out: {path} exists. Choose another name, or add --overwrite.")
