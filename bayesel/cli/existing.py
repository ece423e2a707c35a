"""Saved and published models, from the options as typed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesel.cli.options import Given, items
from bayesel.data.problems import Problems
from bayesel.errors import DataError, listed, require_known
from bayesel.methods.existing import Existing
from bayesel.methods.published import Published
from bayesel.validation.existing import as_existing, each_model

_NAMED = re.compile(r"\s*(?P<name>\w[\w .-]*?)\s*=(?!=)(?P<rest>.*)", re.DOTALL)


def existing_models(files: Sequence[str], given: Given) -> dict[str, Existing]:
    """By name: the files' models, and then those of --published, --risks and --score."""
    problems, found = Problems(), list[tuple[str, Any]]()
    for name, path in zip(_file_names(files), files, strict=True):
        with problems.noting():
            found += each_model({name: Path(path)}).items()
    with problems.noting():
        found += _published(given, problems)
    names = [name for name, _ in found]
    for name in {name for name in names if names.count(name) > 1}:
        problems.add(f"Two models are called {name!r}. Name an equation with NAME=EQUATION.")
    problems.refuse()
    return {name: as_existing(model) for name, model in found}


def _file_names(files: Sequence[str]) -> list[str]:
    """Two studies' folders may each hold a file of the same name."""
    paths = [Path(file).expanduser().resolve() for file in files]
    stems = [path.stem for path in paths]
    return [p.stem if stems.count(p.stem) == 1 else f"{p.parent.name} {p.stem}" for p in paths]


def _named(text: str, default: str) -> tuple[str, str]:
    found = _NAMED.fullmatch(text)
    return (found["name"], found["rest"].strip()) if found else (default, text.strip())


def _published(given: Given, problems: Problems) -> Iterator[tuple[str, Published]]:
    equations = [_named(text, "published") for text in given["published"]]
    risks = _baseline_risks(given["baseline_risk"], [name for name, _ in equations])
    wanted: list[tuple[str, dict[str, Any]]] = [
        (name, {"equation": text, "baseline_risk": risks.get(name)}) for name, text in equations
    ]
    for text in given["risks"]:
        name, column = _named(text, text)
        wanted.append((name, {"column": column}))
    for text in given["score"]:
        name, equation = _named(text, text if text.isidentifier() else "score")
        wanted.append((name, {"equation": equation, "ranks_only": True}))
    for name, options in wanted:
        with problems.noting(f"Model {name!r}"):
            model = Published(**options)
            trusted = [c for c in items(given["trust"]) if c in as_existing(model).columns]
            yield name, replace(model, trust=trusted or None)


def _baseline_risks(texts: Sequence[str], names: list[str]) -> dict[str, Any]:
    """From `[NAME=][TIME:]RISK,...`."""
    if texts and not names:
        raise DataError("--baseline-risk applies to --published, and none is given.")
    by_name: dict[str, list[str]] = {}
    for text in texts:
        name, rest = _named(text, names[0] if len(names) == 1 else "")
        if not name:
            raise DataError(
                f"--baseline-risk: say whose it is, of {listed(names)}, with NAME=RISK."
            )
        require_known(name, names, "--baseline-risk")
        by_name.setdefault(name, []).extend(items((rest,)))
    try:
        return {name: _risks(parts) for name, parts in by_name.items()}
    except ValueError:
        raise DataError(
            f"--baseline-risk: give one RISK, or TIME:RISK for each time, not {listed(texts)}."
        ) from None


def _risks(parts: list[str]) -> float | dict[float, float]:
    if len(parts) == 1 and ":" not in parts[0]:
        return float(parts[0])
    return {float(time): float(risk) for time, risk in (part.split(":") for part in parts)}
