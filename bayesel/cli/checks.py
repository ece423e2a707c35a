"""The mistakes that show without the data, found before any library is slow to load."""

from collections.abc import Sequence
from pathlib import Path

from bayesel.cli.options import FAMILY_NAMES, Given, is_condition, items
from bayesel.data.disk import require_file
from bayesel.errors import DataError, require_known
from bayesel.methods.registry import DEFAULT_METHODS, EIGHT_TECHNIQUES, METHODS

SETS = {"default": DEFAULT_METHODS, "eight": EIGHT_TECHNIQUES}
_FILES = ("model", "data", "labs", "patients", "ranges", "labels")


def check_typing(given: Given) -> None:
    """Refuse an unknown family, a file that is not there, and options that contradict."""
    for text in given.get("family", ()):
        if name := family_name(text.rpartition("=")[2]):
            require_known(name, FAMILY_NAMES, "--family")
    for key in _FILES:
        if given.get(key):
            require_file(Path(given[key]).expanduser())
    for file in (*given.get("models", ()), *given.get("saved", ())):
        require_file(Path(file).expanduser())
    for text in given.get("external", ()):
        if not is_condition(text):
            require_file(Path(text).expanduser())
    if given.get("overwrite") and given["out"] is None:
        raise DataError("--overwrite needs --out.")
    if given.get("jobs") == 0:
        raise DataError("--jobs must be 1 or more.")
    if given.get("scheduler") and given["jobs"] is not None:
        raise DataError("--jobs has no effect with --scheduler: the cluster's workers run it all.")


def check_study(methods: Sequence[str], given: Given) -> None:
    if not given["outcome"] and not given["survival"]:
        raise DataError("Name the outcome, with --outcome COLUMN or --survival TIME,STATUS.")
    chosen_methods(methods)
    check_typing(given)


def check_models(given: Given) -> None:
    if given["data"].endswith(".bayesel"):
        raise DataError(f"{given['data']} is a model. The last file must be the patients' table.")
    if not any(given[key] for key in ("models", "published", "risks", "score")):
        raise DataError(
            "Name a model: its .bayesel file before the data, or --published, --risks or --score."
        )
    check_typing(given)


def family_name(text: str) -> str:
    return text.strip().lower().replace("-", "_")


def chosen_methods(texts: Sequence[str]) -> dict[str, str]:
    """Each label's method. `LABEL=METHOD` lets one method run twice, with different options."""
    chosen: dict[str, str] = {}
    for text in items(tuple(texts)):
        label, _, name = (part.strip() for part in text.rpartition("="))
        name = name.lower().replace("-", "_")
        require_known(name, [*METHODS, *(() if label else SETS)], "method")
        for one in SETS.get(name, [name]):
            if chosen.setdefault(label or one, one) != one:
                raise DataError(f"Two methods are called {label or one!r}.")
    if not chosen:
        raise DataError("Name at least one method.")
    return chosen
