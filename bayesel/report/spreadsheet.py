"""A model as the cells of one row of a spreadsheet: its inputs, and formulas that predict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np
import pandas as pd

from bayesel.design import Encoder
from bayesel.design.limits import Limits
from bayesel.design.terms import Factor, Interaction, Term
from bayesel.families import Family
from bayesel.fitting.coefficients import drawn_log_hazards, group_names, log_hazard, offsets, strata
from bayesel.fitting.model import LinearModel
from bayesel.fitting.variables import usual_fill
from bayesel.report.arithmetic import columns_written, exact, is_level, multiplied, summed
from bayesel.runtime import Array

LONGEST_FORMULA = 8000  # Excel takes 8,192 characters
MOST_DRAWN_NUMBERS = 50_000
NO_HAZARD = -700.0  # for the logarithm of 0, in a stratum that has had no event yet
BLANK = '""'
USABLE = "The inputs are usable"


def _inverse(family: Family, linked: str) -> str:
    return family.link.formula.upper().format(f"({linked})")


def _thresholds(family: Family, etas: Sequence[str], constants: Sequence[str]) -> list[str]:
    below = [_inverse(family, f"{threshold} - ({etas[0]})") for threshold in constants]
    return [below[0], *(f"{b} - {a}" for a, b in zip(below, [*below[1:], "1"], strict=True))]


def _softmax(family: Family, etas: Sequence[str], constants: Sequence[str]) -> list[str]:
    odds = ["1", *(f"EXP({eta})" for eta in etas)]
    return [f"{one} / ({' + '.join(odds)})" for one in odds]


def _linked(family: Family, etas: Sequence[str], constants: Sequence[str]) -> list[str]:
    return [_inverse(family, summed([*constants, etas[0]]))]


# By `Family.calculator_rule`: the predictions, from each η and the equation's other constants.
RULES: dict[str, Callable[[Family, Sequence[str], Sequence[str]], list[str]]] = {
    "intercept": _linked,
    "hazard": _linked,
    "thresholds": _thresholds,
    "softmax": _softmax,
}


def letters(position: int) -> str:
    """A for 0, and AA for 26."""
    return (letters(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)


def is_filled(part: Term) -> bool:
    """Whether a new patient's gap is filled, and neither refused nor a level."""
    return not isinstance(part, Factor) or (part.fills and not part.required)


def fixed_fills(encoder: Encoder) -> dict[str, Array]:
    """What a gap's columns become, for the parts where it is neither refused nor predicted."""
    blocks = encoder.filler.blocks if encoder.filler else ()
    ties, found = {column: block.columns for block in blocks for column in block.columns}, {}
    for name, part in encoder.parts.items():
        span = encoder.spans[name]
        is_alone = all(tie in span for own in span[: part.crossed] for tie in ties.get(own, ()))
        if is_alone and is_filled(part) and not encoder.imputer:
            found[name] = usual_fill(encoder, part)
    return found


@dataclass(frozen=True, eq=False)
class Spreadsheet:
    """Headings go in row 1 and a patient in row 2. `time` is that of a survival model's risk."""

    outcome: str
    model: LinearModel
    time: float | None

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return {name: f"{letters(at)}2" for at, name in enumerate(self.model.inputs)}

    @cached_property
    def fills(self) -> dict[str, Array]:
        return fixed_fills(self.model.encoder)

    def _columns_of(self, part: Term) -> list[str]:
        """With any missing indicator. Where a gap gives no prediction, that is "": it stays 0."""
        columns, fill = columns_written(part, self._inputs), self.fills.get(part.name)
        if fill is None:
            return [*columns, ""] if part.flags_missing else columns
        gap = f"OR({', '.join(f'{self._inputs[name]} = {BLANK}' for name in part.sources)})"
        columns = [f"IF({gap}, {exact(v)}, {one})" for v, one in zip(fill, columns, strict=True)]
        return [*columns, gap] if part.flags_missing else columns

    @cached_property
    def _columns(self) -> list[str]:
        encoder, found = self.model.encoder, []
        parts = {name: self._columns_of(part) for name, part in encoder.parts.items()}
        for term in encoder.terms:
            if isinstance(term, Interaction):
                own = [parts[part.name] for part in term.parts]
                found += ["*".join(map(list.__getitem__, own, chosen)) for chosen in term.products]
            else:
                found += parts[term.name]
        columns = dict(zip(encoder.columns, found, strict=True))
        for one in encoder.varying:
            cells = [self._inputs[name] for name in one.grouping.by]
            tests = ["*".join(map(is_level, cells, level)) for level in one.grouping.levels]
            found += [
                multiplied(test, one, columns) for test in (*tests, f"(1 - {' - '.join(tests)})")
            ]
        return found

    @cached_property
    def _slopes(self) -> Array:
        """Draws x `_columns` x width: the slopes, and then each group's effect."""
        effects = [one.effects[..., None] for one in self.model.groups]
        return np.concatenate([self.model.slopes, *effects], axis=1)

    def _checks(self) -> Iterator[str]:
        """That each input is one which the model would predict from."""
        encoder, family = self.model.encoder, self.model.family
        levels = {factor.name: factor.levels for factor in encoder.factors} | family.input_levels
        limits = {one.name: one for one in encoder.limits}
        needed = {n for p in encoder.parts.values() if p.name not in self.fills for n in p.sources}
        grouping = {name for one in encoder.varying for name in one.grouping.by}
        for name, cell in self._inputs.items():
            if name in grouping:
                yield f"{cell} <> {BLANK}"
                continue
            if name in levels:
                check = f"OR({', '.join(is_level(cell, one) for one in levels[name])})"
            else:
                check = ", ".join([f"ISNUMBER({cell})", *_fences(cell, limits.get(name))])
            is_needed = name in needed or name in family.input_columns
            yield check if is_needed else f"OR({cell} = {BLANK}, AND({check}))"

    def _addends(self, intercept: str, slopes: Sequence[str]) -> list[str]:
        family, pairs = self.model.family, zip(slopes, self._columns, strict=True)
        cells = [self._inputs[name] for name in offsets(family)]
        addends = [
            intercept,
            *(f"{slope}*{column}" for slope, column in pairs if column and slope != "0"),
        ]
        addends += [f"LN({cell})" if family.offset_is_logged else cell for cell in cells]
        return [one for one in addends if one != "0"]

    def _of_stratum(self, baselines: Sequence[str]) -> str:
        """The row's own among the strata's."""
        named = self.model.family.input_levels.items()
        tests = [is_level(self._inputs[name], level) for name, own in named for level in own]
        return summed(map("{}*{}".format, baselines, tests)) if tests else baselines[0]

    def _predictions(self, etas: Sequence[str], constants: Sequence[str]) -> dict[str, str]:
        family = self.model.family
        if family.calculator_rule not in RULES:
            return {}
        by = "" if self.time is None else f" by {exact(self.time)}"
        titles = [title + by for title in family.titles(self.outcome)]
        return dict(
            zip(titles, RULES[family.calculator_rule](family, etas, constants), strict=True)
        )

    @cached_property
    def _by_means(self) -> list[tuple[str, str]]:
        """Each cell's heading and formula."""
        family, slopes = self.model.family, self._slopes.mean(axis=0)
        first_group = self.model.slopes.shape[1]
        slopes[first_group:] = slopes[first_group:].round(12)  # a new group's is 0
        cells = [(name, "") for name in self._inputs]

        def place(heading: str, formula: str) -> str:
            cells.append((heading, f"={formula}"))
            return f"{letters(len(cells) - 1)}2"

        first, *more = _runs([*self._checks()] or ["TRUE()"])
        first += [place("Some inputs are usable", f"AND({', '.join(run)})") for run in more]
        usable = place(USABLE, f"AND({', '.join(first)})")
        intercepts, others = family.equation_constants(self.model.base.mean(axis=0))
        etas = []
        for at, suffix in enumerate(family.slope_suffixes):
            name = eta_name(suffix)
            runs = _runs(self._addends(exact(intercepts[at]), list(map(exact, slopes[:, at]))))
            parts = [place(f"Part of {name}", summed(run)) for run in runs[1:]]
            etas.append(place(name, f"IF({usable}, {summed([*runs[0], *parts])}, NA())"))
        constants = list(map(exact, others.values()))
        if self.time is not None:
            hazards = (log_hazard(self.model, self.time, stratum) for stratum in strata(family))
            own = self._of_stratum([exact(max(hazard, NO_HAZARD)) for hazard in hazards])
            constants = [place(f"log H({exact(self.time)})", own)]
        for title, formula in self._predictions(etas, constants).items():
            place(title, formula)
        return cells

    @cached_property
    def _every_draw(self) -> pd.DataFrame:
        """The constants and then the slopes."""
        model, family = self.model, self.model.family
        if self.time is None:
            count = family.n_intercepts
            names, constants = list(family.base_names[:count]), model.base[:, :count]
        else:
            names = [f"log H({exact(self.time)}){where}" for where in strata(family).values()]
            hazards = [drawn_log_hazards(model, self.time, stratum) for stratum in strata(family)]
            constants = np.maximum(np.column_stack(hazards), NO_HAZARD)
        values = np.column_stack([constants, self._slopes.reshape(len(model.base), -1)])
        groups = [name for one in model.encoder.varying for name in group_names(one)]
        return pd.DataFrame(values, columns=[*names, *model.slope_names, *groups])

    @cached_property
    def _by_draws(self) -> list[tuple[str, str]]:
        """The mean of the draws' predictions, if there are draws and a formula can hold them."""
        family, draws = self.model.family, self._every_draw
        if len(draws) == 1 or draws.size > MOST_DRAWN_NUMBERS:
            return []
        columns = (letters(self._first_draw + at) for at in range(draws.shape[1]))
        ranges = [f"${column}$2:${column}${len(draws) + 1}" for column in columns]
        count = len(ranges) - self._slopes[0].size
        constants, slopes, intercepts = ranges[:count], ranges[count:], ["0"]
        if family.needs_time:
            constants = [self._of_stratum(constants)]
        elif not family.equation_constants(self.model.base[0])[1]:
            intercepts, constants = constants, []
        etas = [
            summed(self._addends(intercept, slopes[at :: family.width]))
            for at, intercept in enumerate(intercepts)
        ]
        usable = f"{letters([heading for heading, _ in self._by_means].index(USABLE))}2"
        cells = [
            (f"{title}, over the draws", f"=IF({usable}, SUMPRODUCT({one}) / {len(draws)}, NA())")
            for title, one in self._predictions(etas, constants).items()
        ]
        return cells if all(len(formula) <= LONGEST_FORMULA for _, formula in cells) else []

    @property
    def _first_draw(self) -> int:
        return len(self._by_means) + len(self.model.family.titles(self.outcome)) + 1

    @property
    def draws_cell(self) -> str:
        """Where the first heading of `draws` goes."""
        return f"{letters(self._first_draw)}1"

    @property
    def draws(self) -> pd.DataFrame | None:
        """The table that the last formulas read, if they read one."""
        return self._every_draw if self._by_draws else None

    @property
    def cells(self) -> pd.DataFrame:
        """cell, heading and formula. An input has no formula."""
        rows = enumerate([*self._by_means, *self._by_draws])
        found = [(f"{letters(at)}2", *cell) for at, cell in rows]
        return pd.DataFrame(found, columns=["cell", "heading", "formula"])


def eta_name(suffix: str) -> str:
    return f"η{suffix.replace(' -> ', ' ', 1)}"


def _fences(cell: str, limits: Limits | None) -> Iterator[str]:
    if limits is None:
        return
    if limits.kind == "binary" and limits.floor == limits.low:
        yield f"OR({cell} = {exact(limits.low)}, {cell} = {exact(limits.high)})"
        return
    for sign, fence in ((">=", limits.floor), ("<=", limits.ceiling)):
        if isfinite(fence):
            yield f"{cell} {sign} {exact(fence)}"
    for code in limits.codes:
        if limits.floor <= code <= limits.ceiling:
            yield f"{cell} <> {exact(code)}"


def _runs(texts: Sequence[str]) -> list[list[str]]:
    """In runs that are each short enough for one formula, and for the arguments of one function."""
    runs: list[list[str]] = [[]]
    for text in texts:
        if runs[-1] and sum(map(len, [text, *runs[-1]])) > LONGEST_FORMULA / 4:
            runs.append([])
        runs[-1].append(text)
    return runs
