"""A command's options in a TOML file. Paths in it are relative to the file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import tomli_w

from bayesel.cli.options import RUNNING, Given, flag_of, is_condition
from bayesel.errors import DataError, require_known

NAME = "study.toml"
HEADER = "# `bayesel run` repeats this study. Each key is an option of the command.\n"


def study_text(command: str, given: Given) -> bytes:
    kept = {key: value for key, value in sorted(given.items()) if key not in RUNNING}
    kept = {k: v for k, v in kept.items() if v is not None and v is not False and v != ()}
    study = {"command": command, **_resolved(kept, Path.cwd()), "out": "."}
    return (HEADER + tomli_w.dumps(study)).encode(errors="replace")


def _resolved(study: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    def whole(path: str) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    found: dict[str, Any]
    found = {key: whole(str(study[key])) for key in ("data", "out", "labels") if key in study}
    externals = [
        text if is_condition(text) and not Path(whole(text)).exists() else whole(text)
        for text in map(str, _listed(study.get("external", [])))
    ]
    for key in study.keys() & {"models", "saved"}:
        found[key] = [whole(str(file)) for file in _listed(study[key])]
    return {**study, **found, **({"external": externals} if externals else {})}


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):  # such as missing = {chol = 0}
        return [f"{k}={','.join(map(str, _listed(v)))}" for k, v in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


def read_study(
    path: Path, commands: Mapping[str, click.Command], overrides: Given
) -> tuple[click.Command, list[str]]:
    """The command, and the arguments that the file stands for."""
    try:
        study = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise DataError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    study = _resolved({key.replace("-", "_"): v for key, v in study.items()}, path.parent)
    name = str(study.pop("command", "compare"))
    require_known(name, list(commands), f"{path}: command")
    parameters = {str(parameter.name): parameter for parameter in commands[name].params}
    study |= {key: value for key, value in overrides.items() if value not in (None, False)}
    arguments = []
    for key, value in study.items():
        require_known(key, list(parameters), f"{path}: the option")
        if getattr(parameters[key], "is_flag", False):
            if not isinstance(value, bool):
                raise DataError(f"{path}: {key} is true or false, not {value!r}.")
            arguments += [flag_of(key)] if value else []
        elif key not in ("data", "models"):
            values = _listed(value)
            if key in ("levels", "survival") and all("," not in str(one) for one in values):
                values = [",".join(map(str, values))] if values else []
            arguments += [f"{flag_of(key)}={one}" for one in values]
    if "data" in parameters and "data" not in study:
        raise DataError(f'{path} names no data. Add a line such as data = "cohort.csv".')
    files = [*study.get("models", ()), *([study["data"]] if "data" in study else [])]
    return commands[name], [*arguments, *(["--", *files] if files else [])]
