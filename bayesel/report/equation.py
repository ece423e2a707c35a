"""A model written out in full, so that it can be applied without bayesel."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesel.design import Encoder
from bayesel.design.terms import Factor, Interaction, Term, Transform
from bayesel.fitting.coefficients import (
    baseline_times,
    coefficient_table,
    log_hazard,
    offsets,
    strata,
)
from bayesel.fitting.group_models import for_new_patients, of_patients
from bayesel.fitting.model import LinearModel
from bayesel.report.arithmetic import columns_written, exact, multiplied
from bayesel.report.spreadsheet import Spreadsheet, eta_name, is_filled
from bayesel.report.table import Table
from bayesel.runtime import Array
from bayesel.wording import joined

HOW_TO_TYPE = (
    "Put the headings in row 1, a patient's inputs in row 2 and each formula in its cell, and fill "
    "down for more patients. The result is #N/A for an input that the model refuses, or for a gap "
    "that it predicts from the other inputs."
)
DRAWS_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """One outcome's model for use without bayesel. Print it to read it.

    Attributes
    ----------
    lines : list of str
        The equation, with the definition of each column that is computed from the inputs.
    notes : list of str
        How levels and gaps are coded.
    coefficients : DataFrame
        term, column, coefficient and note, with the intercept or baseline and the reference levels.
    cells : DataFrame
        cell, heading and formula: a row of a spreadsheet that predicts.
    draws : DataFrame or None
        A Bayesian model's draws, which the last formulas average over when pasted at `draws_cell`.
    """

    outcome: str
    model: LinearModel
    horizon: float | None

    def __repr__(self) -> str:
        return f"<Equation for {self.outcome}: print it, or see coefficients and cells>"

    def __str__(self) -> str:
        baseline = [table.shown.to_string(index=False) for table in self.tables]
        return "\n".join([*self.lines, *baseline, *self.notes])

    @cached_property
    def _written(self) -> LinearModel:
        return for_new_patients(self.model)

    @property
    def lines(self) -> list[str]:
        return [
            self._written.family.equation,
            *_lines(self._written),
            *_definitions(self._written.encoder),
        ]

    @property
    def notes(self) -> list[str]:
        encoder, fills = self._written.encoder, self._sheet.fills
        codings = (_coding(part, fills.get(part.name)) for part in encoder.parts.values())
        gaps = _predicted_gaps(encoder, fills)
        return [*_notes(self._written), *_group_notes(self.model), *filter(None, codings), *gaps]

    @property
    def coefficients(self) -> pd.DataFrame:
        return coefficient_table(self._written, self.horizon)

    @cached_property
    def _sheet(self) -> Spreadsheet:
        family, time = self._written.family, None
        if family.needs_time:
            time = family.fitted_baseline.follow_up if self.horizon is None else self.horizon
        return Spreadsheet(self.outcome, self._written, time)

    @property
    def cells(self) -> pd.DataFrame:
        return self._sheet.cells

    @property
    def draws(self) -> pd.DataFrame | None:
        return self._sheet.draws

    @property
    def draws_cell(self) -> str:
        return self._sheet.draws_cell

    @property
    def tables(self) -> list[Table]:
        """What the lines cannot be used without."""
        found = [_baseline(self._written, self.horizon)] if self._written.family.needs_time else []
        if self._written.groups:
            data = self._written.group_effects()["estimate"].round(12).rename("u").reset_index()
            found.append(Table("Each group's effect", data.assign(u=data["u"].map(exact)), data))
        return found

    @property
    def for_spreadsheets(self) -> list[Table]:
        """The same equation as numbers to download, and as formulas to type."""
        numbers, of = self.coefficients, f"for {self.outcome}"
        shown = numbers.assign(coefficient=numbers["coefficient"].map(exact)).drop(columns="term")
        shown = shown if numbers["note"].any() else shown.drop(columns="note")
        tables = [
            Table(f"The equation {of}", shown.rename(columns=str.capitalize), numbers),
            Table.of(f"Spreadsheet formulas {of}", self.cells, HOW_TO_TYPE, wraps=True),
        ]
        if (draws := self.draws) is not None:
            note = (
                f"The first of {len(draws):,} draws. The formulas over the draws need the whole "
                f"CSV, pasted with its first heading in cell {self.draws_cell}."
            )
            tables.append(Table(f"The draws {of}", draws[:DRAWS_SHOWN].map(exact), draws, note))
        return tables


def equation(outcome: str, model: LinearModel, horizon: float | None) -> Equation:
    return Equation(outcome, model, horizon)


def _lines(model: LinearModel) -> Iterator[str]:
    family, slopes = model.family, model.slopes.mean(axis=0)
    intercepts, others = family.equation_constants(model.base.mean(axis=0))
    for index, suffix in enumerate(family.slope_suffixes):
        yield f"{eta_name(suffix)} = {exact(intercepts[index])}"
        for column, slope in zip(model.encoder.columns, slopes[:, index], strict=True):
            yield f"    {'-' if slope < 0 else '+'} {exact(abs(slope))} * {column}"
        for one in model.encoder.varying:
            yield f"    + {multiplied(f'u[{one.name}]', one, {name: name for name in one.columns})}"
        for column in offsets(family):
            yield f"    + log({column})" if family.offset_is_logged else f"    + {column}"
    for name, value in others.items():
        yield f"{name} = {exact(value)}"


def _definitions(encoder: Encoder) -> Iterator[str]:
    names = {name: name for name in encoder.sources}
    for part in encoder.parts.values():
        if isinstance(part, Transform):
            for column, text in zip(part.columns, columns_written(part, names), strict=False):
                if text != column:
                    yield f"where {column} = {text}"


def _notes(model: LinearModel) -> Iterator[str]:
    if len(model.base) > 1:
        yield (
            f"These are the means of {len(model.base):,} draws. The calculator and the saved model "
            "average each draw's prediction, as a spreadsheet's formulas over the draws do, so "
            "their figures differ slightly from this equation's."
        )
    for column, reason in model.unestimable.items():
        yield f"{column} has no estimate ({reason}). Do not interpret its number."
    if model.encoder.filler and any(isinstance(t, Interaction) for t in model.encoder.terms):
        yield "An interaction multiplies its parts' columns, after any gaps in them are filled."


def _group_notes(model: LinearModel) -> Iterator[str]:
    if terms := dict.fromkeys(one.term for one in of_patients(model)):
        yield (
            f"This is for a new patient. Only the saved model holds the effects of the study's own "
            f"patients, {joined(terms)}."
        )
    if model.groups and model.family.link.name != "identity":
        yield (
            "With an effect of 0 the equation is that of a typical group. The calculator and the "
            "saved model average over the effects that a new one may have, which can give a "
            "clearly different figure."
        )


def _coding(part: Term, fill: Array | None) -> str:
    sentences = []
    if isinstance(part, Factor):
        sentences.append(
            f"{part.name}[level] is 1 at that level and otherwise 0. "
            f"The reference level is {part.levels[0]}."
        )
    if fill is not None and part.columns:
        changes = [f"{c} is {exact(v)}" for c, v in zip(part.columns, fill, strict=False)]
        if part.flags_missing:
            changes.append(f"{part.columns[-1]} is 1")
        sentences.append(f"If {joined(part.sources, 'or')} is missing, {joined(changes)}.")
    return " ".join(sentences)


def _predicted_gaps(encoder: Encoder, fixed: Container[str]) -> Iterator[str]:
    parts = [part for part in encoder.parts.values() if is_filled(part) and part.name not in fixed]
    if parts:
        names = joined(dict.fromkeys(name for part in parts for name in part.sources), "or")
        yield f"A missing {names} is predicted from the other inputs, as the calculator does."
    if flags := [part.columns[-1] for part in parts if part.flags_missing]:
        yield f"In {joined(flags)}, a missing value is 1 and a known one 0."


def _baseline(model: LinearModel, horizon: float | None) -> Table:
    times = baseline_times(model, horizon)
    data = pd.DataFrame({"t": times})
    for stratum, where in strata(model.family).items():
        data[f"log H(t){where}"] = [log_hazard(model, time, stratum) for time in times]
    note = f"t has the units of the column {model.family.time_column}."
    return Table("Baseline cumulative hazard", data.map(exact), data, note)
