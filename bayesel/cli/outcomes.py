"""Outcomes as they are typed, to the labels and families that the library takes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from bayesel.cli import follow_up
from bayesel.cli.checks import family_name
from bayesel.cli.options import Given
from bayesel.data.columns import clean_outcomes
from bayesel.data.conditions import Condition
from bayesel.data.labels import find_name, match_name, split_names, truth_key
from bayesel.errors import DataError, listed, require_known
from bayesel.families import FAMILIES, Cox, Family, FineGray, resolve_families
from bayesel.families.labels import labels_of

_IMPLIED_FAMILY = {"exposure": "poisson", "trials": "binomial"}
_OF_SURVIVAL = ("censored", "censoring", "ties", *follow_up.QUALIFIERS)


@dataclass(frozen=True)
class TypedOutcome:
    """One `--outcome`, or with a `time` one `--survival`."""

    condition: Condition
    time: str | None = None

    @classmethod
    def timed(cls, text: str, names: Collection[str]) -> "TypedOutcome":
        time, *status = split_names(text, names) or [""]
        if not status:
            raise DataError(f"--survival: give TIME,STATUS, not {text!r}.")
        condition = Condition.parse(",".join(status), names, "--survival")
        return cls(condition, find_name(time, names, "--survival"))

    @property
    def spellings(self) -> list[str]:
        return [str(self.condition), self.condition.column]


class Outcomes:
    """`columns` are those that the outcomes come from, which are no candidates."""

    def __init__(self, given: Given, names: Collection[str]) -> None:
        typed = [
            TypedOutcome(Condition.parse(text, names, "--outcome")) for text in given["outcome"]
        ]
        typed += [TypedOutcome.timed(text, names) for text in given["survival"]]
        self._typed = {str(one.condition): one for one in typed}
        if len(self._typed) < len(typed):
            raise DataError("Two outcomes come from the same column and condition. Give it once.")
        timed = [name for name, one in self._typed.items() if one.time]
        plain = [name for name in self._typed if name not in timed]
        self._options: dict[str, dict[str, Any]] = {name: {} for name in self._typed}
        for option in ("family", "levels", "exposure", "trials", *_OF_SURVIVAL):
            among = timed if option in _OF_SURVIVAL else plain
            found = self.per_outcome(given.get(option, ()), among, f"--{option}")
            for name, value in found.items():
                is_column = option in (*_IMPLIED_FAMILY, *follow_up.COLUMNS)
                value = find_name(value, names, f"--{option}") if is_column else value
                self._options[name][option] = value
        self._weights = given.get("weights") and find_name(given["weights"], names, "--weights")
        self._timed = timed
        self._as_read = [one.time for one in typed if one.time] + self._named("trials")
        self.columns = [*(one.condition.column for one in typed), *self._as_read]
        self._of_follow_up = [name for option in follow_up.COLUMNS for name in self._named(option)]
        self.strata = self._named("strata")
        self.inputs: list[str] = [*self._named("exposure"), *self._of_follow_up]
        """Columns that stay in X for the families' use."""
        if self._weights:
            self.inputs.append(self._weights)

    def _named(self, option: str) -> list[str]:
        return [options[option] for options in self._options.values() if option in options]

    def per_outcome(self, texts: Sequence[str], among: list[str], option: str) -> dict[str, str]:
        """`OUTCOME=VALUE` is for that outcome, and a bare value for all the others."""
        if texts and not among:
            is_timed = option.removeprefix("--") in (*_OF_SURVIVAL, "horizon")
            needed = "--survival" if is_timed else "--outcome"
            raise DataError(f"{option} applies to {needed}, and none is given.")
        found: dict[str | None, str] = {}
        for text in texts:
            name, value = self._addressed(text, among)
            if found.setdefault(name, value) != value:
                raise DataError(f"{option} is given twice. Say which is whose with OUTCOME=VALUE.")
        return {
            name: found.get(name, found.get(None, "")) for name in among if {name, None} & {*found}
        }

    def _addressed(self, text: str, among: list[str]) -> tuple[str | None, str]:
        for at in reversed([at for at, letter in enumerate(text) if letter == "="]):
            meant = [name for name in among if match_name(text[:at], self._typed[name].spellings)]
            if len(meant) == 1:
                return meant[0], text[at + 1 :].strip()
        return None, text.strip()

    def horizons(self, texts: Sequence[str]) -> dict[str, list[float]] | None:
        """An outcome's times may be listed in one text, or in several."""
        by_owner: dict[str | None, list[str]] = {}
        for text in texts:
            name, value = self._addressed(text, self._timed)
            by_owner.setdefault(name, []).append(value)
        joined = [f"{n}={','.join(own)}" if n else ",".join(own) for n, own in by_owner.items()]
        found = self.per_outcome(joined, self._timed, "--horizon")
        return {name: typed_times(text) for name, text in found.items()} or None

    def families(self, table: pd.DataFrame) -> dict[str, Family]:
        """What each outcome is, judged by the values in the development rows."""
        families = {}
        for name, one in self._typed.items():
            build: Callable[..., Family] = _survival_family if one.time else _plain_family
            options = {
                k: v for k, v in self._options[name].items() if k not in follow_up.QUALIFIERS
            }
            families[name] = replace(build(one, table, **options), weights=self._weights)
        y = self.labels(table, families)
        return {n: follow_up.qualified(one, y, self._options[n]) for n, one in families.items()}

    def labels(self, table: pd.DataFrame, families: dict[str, Family]) -> pd.DataFrame:
        """The columns of y, for the development cohort or another."""
        columns = {name: table[name] for name in self._as_read}
        columns |= {name: table[name] for name in self._of_follow_up if name in table}
        for name, one in self._typed.items():
            source = table[one.condition.column]
            if one.condition.relation and name in families[name].outcome_columns:
                columns[name] = one.condition.holds(source)
            else:
                columns[one.condition.column] = source
        y = pd.DataFrame(columns)
        y.attrs = table.attrs  # the unit of time
        return y


def typed_times(text: str) -> list[float]:
    try:
        return [float(time) for time in text.split(",")]
    except ValueError:
        raise DataError(
            f"--horizon: give a time, several with commas, or OUTCOME=TIME, not {text!r}."
        ) from None


def _plain_family(
    one: TypedOutcome, table: pd.DataFrame, family: str = "", **options: Any
) -> Family:
    name, source = str(one.condition), table[one.condition.column]
    y = (one.condition.holds(source) if one.condition.relation else source).to_frame(name)
    if "trials" in options:
        y[options["trials"]] = table[options["trials"]]
    if "levels" in options:
        if not family:
            raise DataError("--levels needs --family ordinal or --family multinomial.")
        options["levels"] = [level.strip() for level in options["levels"].split(",")]
    implied = [_IMPLIED_FAMILY[option] for option in options if option in _IMPLIED_FAMILY]
    spec = None
    if family := family_name(family) or next(iter(implied), ""):
        require_known(family, list(FAMILIES), "--family")
        if FAMILIES[family].needs_time:
            raise DataError(f"--family {family}: give a time to event with --survival TIME,STATUS.")
        if unknown := options.keys() - {part.name for part in fields(FAMILIES[family])}:
            raise DataError(f"--{min(unknown)} does not apply to {name!r}, which is {family}.")
        spec = FAMILIES[family](**options)
    return resolve_families({name: spec}, clean_outcomes(y))[name]


def _survival_family(
    one: TypedOutcome, table: pd.DataFrame, censored: str | None = None, **options: str
) -> Family:
    """Fine-Gray if some status is neither the event nor censoring, and otherwise Cox."""
    condition, time = one.condition, str(one.time)
    status = clean_outcomes(table[[condition.column]])[condition.column]
    labels = {truth_key(label): label for label in labels_of(status)}
    event = labels.get(truth_key(condition.value)) if condition.relation == "=" else None
    if condition.relation and event is None:  # such as status>0: any of several codes is the event
        condition.holds(status)
        if censored is not None:
            raise DataError(f"--censored has no effect on {condition}: all else is censored.")
        return Cox(time, str(condition), **options)  # type: ignore[arg-type]
    if event is None and len(labels) > 2:
        raise DataError(
            f"--survival: {condition.column!r} has the values {listed(labels.values())}. Name the "
            f"event, as in '{time},{condition.column}={list(labels.values())[1]}', and the others "
            f"compete with it unless they are --censored (0 by default)."
        )
    ending = [label for key, label in labels.items() if key != truth_key(censored)]
    if event is None and censored is not None:
        if len(ending) != 1:
            raise DataError(
                f"--censored {censored} leaves the event unclear: {condition.column!r} has "
                f"{listed(labels.values())}. Name it with '{time},{condition.column}=CODE'."
            )
        event = ending[0]
    if len(labels) <= 2 and (censored is None or ending == [event]):
        return Cox(time, condition.column, event=event, **options)  # type: ignore[arg-type]
    if "ties" in options:
        raise DataError(f"--ties applies to Cox, but {condition.column!r} has competing events.")
    code = 0 if censored is None else labels.get(truth_key(censored), censored)
    return FineGray(time, condition.column, event=event, censored=code, **options)  # type: ignore[arg-type]
