"""From the options as typed to unfitted methods."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from bayesel.cli.checks import chosen_methods
from bayesel.cli.options import Given, flag_of, items
from bayesel.data.labels import match_name, split_names
from bayesel.errors import DataError, listed, require_known
from bayesel.methods.base import Method
from bayesel.methods.registry import METHODS, method
from bayesel.reference.sampling import Sampler

_AS_TYPED = ("formula", "reference", "impute", "shapes", "imputations", "budget", "set_aside")


def build_methods(texts: Sequence[str], given: Given, names: Collection[str]) -> dict[str, Method]:
    """An option goes to every method that has it. It is an error if none has."""
    chosen = chosen_methods(texts)
    types = {
        label: {f.name: f.type for f in fields(METHODS[name].load()) if f.name != "family"}
        for label, name in chosen.items()
    }
    options: dict[str, dict[str, Any]] = {label: {} for label in chosen}
    for key, value in _named_options(given, names):
        takers = [label for label in chosen if key in types[label]]
        if not (takers := [label for label in takers if _suits(value, types[label][key])]):
            raise DataError(
                f"{flag_of(key)} {_as_typed(given[key])} suits none of {listed(chosen)}."
            )
        for label in takers:
            options[label][key] = value
    # An option for one method overrides an option for all, in whichever order they are typed.
    settings = sorted((_setting(text, chosen) for text in given["set"]), key=lambda s: bool(s[0]))
    for target, key, text in settings:
        option, _, part = key.partition(".")
        labels = [target] if target else list(chosen)
        offered = {label: set(METHODS[chosen[label]].options) - {"family"} for label in labels}
        require_known(
            option, sorted(set().union(*offered.values())), f"--set, for {listed(labels)}"
        )
        for label in (label for label in labels if option in offered[label]):
            if part:
                options[label][option] = _with_part(options[label].get(option), key, text)
            else:
                options[label][option] = _value(text, types[label][option], key)
    return {label: method(name, **options[label]) for label, name in chosen.items()}


def _as_typed(value: object) -> str:
    return " ".join(value) if isinstance(value, tuple) else str(value)


def _named_options(given: Given, names: Collection[str]) -> Iterator[tuple[str, Any]]:
    yield from ((key, given[key]) for key in _AS_TYPED if given[key] is not None)
    if given["size"] is not None:
        yield "size", int(given["size"]) if given["size"].isdecimal() else given["size"]
    if given["force"]:
        yield "force", _terms(given["force"], names)
    if given["trust"]:
        yield "trust", _terms(given["trust"], names)
    panels: dict[str, list[str]] = {}
    for text in given["panels"]:
        panel, _, members = text.partition("=")
        if not panel.strip() or not members.strip():
            raise DataError(f"--panels: give NAME=A,B, not {text!r}.")
        panels.setdefault(panel.strip(), []).extend(_terms([members], names))
    if panels:
        yield "panels", panels
    if given["costs"]:
        yield "costs", _costs(given["costs"], [*panels, *names])


def _terms(texts: Sequence[str], names: Collection[str]) -> list[str]:
    """Columns as the table spells them, and a formula's terms, whose brackets may hold commas."""
    terms: list[str] = []
    for part in split_names(texts, names):
        if terms and terms[-1] not in names and terms[-1].count("(") > terms[-1].count(")"):
            terms[-1] += f", {part}"
        else:
            terms.append(match_name(part, names) or part)
    return terms


def _costs(texts: Sequence[str], names: Collection[str]) -> dict[str, float]:
    costs: dict[str, float] = {}
    for text in texts:
        for pair in re.findall(r"[^=]*=[^,]*,?|.+", text):
            name, _, price = pair.strip(", ").rpartition("=")
            name = match_name(name, names) or name.strip()
            try:
                if costs.setdefault(name, float(price)) != float(price):
                    raise ValueError
            except ValueError:
                raise DataError(f"--costs: give each NAME=PRICE once, not {pair!r}.") from None
    return costs


def _setting(text: str, labels: Collection[str]) -> tuple[str | None, str, str]:
    """The method if one is named, the option, and the value as typed."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DataError(f"--set: give OPTION=VALUE or METHOD.OPTION=VALUE, not {text!r}.")
    first, dot, rest = key.partition(".")
    if not dot or first == "sampler":
        return None, key.replace("-", "_"), value
    require_known(first, list(labels), "--set: among the methods chosen")
    return first, rest.replace("-", "_"), value


def _with_part(sampler: Sampler | None, key: str, text: str) -> Sampler:
    types = {f"sampler.{part.name}": part.type for part in fields(Sampler)}
    require_known(key, list(types), "--set")
    changed = {key.removeprefix("sampler."): _value(text, types[key], key)}
    return Sampler(**vars(sampler or Sampler()) | changed)


def _value(text: str, kind: Any, key: str) -> Any:
    """The first reading that suits the option: none, a TOML value, a list of names, or text."""
    readings: list[Any] = [None] if text.lower() == "none" else []
    for source in (text, text.lower(), f"[{text}]"):
        with suppress(tomllib.TOMLDecodeError):
            readings.append(tomllib.loads(f"value = {source}")["value"])
    for reading in (*readings, text, items((text,))):
        if _suits(reading, kind):
            return reading
    wanted = getattr(kind, "__name__", "") if isinstance(kind, type) else str(kind)
    wanted = re.sub(r"[\w.]+\.", "", wanted)
    raise DataError(f"--set: {key} takes {wanted}, not {text!r}.")


def _suits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_suits(value, part) for part in parts)
    if origin is Mapping:
        return isinstance(value, dict) and all(_suits(v, parts[1]) for v in value.values())
    if origin is Sequence:
        return isinstance(value, list) and all(_suits(item, parts[0]) for item in value)
    if kind in (int, str, bool, NoneType, Sampler):
        return type(value) is kind
    return type(value) in (int, float) if kind is float else kind is Any
