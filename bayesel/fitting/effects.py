"""Each variable's effect over a stated contrast, and along its whole range.

An effect is the difference between two rows' linear predictors. That is a weighted sum of the
slopes, so it has limits wherever they have, and of the same kind.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.codebook import Codebook, Labels
from bayesel.design.terms import MISSING, Term
from bayesel.errors import DataError
from bayesel.fitting.contrasts import Contrast, Contrasts, Wanted, written
from bayesel.fitting.distributions import round_step, to_step
from bayesel.fitting.model import LinearModel
from bayesel.fitting.summary import slope_table, wald
from bayesel.fitting.tables import by_outcome
from bayesel.fitting.variables import Value, encoded, variables_of
from bayesel.runtime import Array
from bayesel.wording import joined

COLUMNS = ["contrast", "given", "category", "measure", "estimate", "lower", "upper", "p_value"]
COLUMNS += ["note", "value", "against"]
NO_RANGE = "no contrast: the model does not hold this variable's range. Give one in contrasts"
FILLED = "against a known value equal to the one filled in"
LEAST_TURN = 0.1  # of a curve's whole height, on its lower side


@dataclass(frozen=True, eq=False)
class Difference:
    """Two rows that differ in one variable: by `change` in the model's `columns`.

    `with_other_shapes` is from `OtherShapes.between`, if its limits must allow for those.
    """

    variable: str
    contrast: Contrast
    given: str
    columns: Array
    change: Array
    note: str = ""
    with_other_shapes: Array | None = None


def effect_table(
    model: LinearModel,
    level: float = 0.95,
    selection: str = "repeated",
    contrasts: Mapping[str, Wanted] | None = None,
    labels: Labels | None = None,
) -> pd.DataFrame:
    """A row for each variable and contrast. `contrasts` replaces those of some variables."""
    found: list[Difference] = []
    for name, own in _contrasts(model, Codebook.of(labels)).items():
        chosen = own.asked(contrasts[name]) if contrasts and name in contrasts else own.chosen()
        if not chosen and any(part.crossed for part in own.variable.parts):
            blank = Contrast(np.nan, np.nan)
            found.append(Difference(name, blank, "", np.arange(0), np.empty(0), NO_RANGE))
        for given in own.conditions() if chosen else ():
            first, *others = _differences(model, own, chosen, given)
            found += [replace(first, note=_turns(model, own, given)), *others]
        flagged = [p for p in own.variable.parts if p.flags_missing and p.sources[-1] == name]
        found += _when_missing(model, flagged)
    table = _table(model, found, level, selection)
    return table if model.has_p_values else table.drop(columns="p_value")


def curve_table(
    model: LinearModel, names: Sequence[str], level: float = 0.95, like: LinearModel | None = None
) -> pd.DataFrame:
    """The effect of each of these variables at every level, or along its range.

    With `like`, at the values of that model's curves, to be drawn beside them.
    """
    book, found = Codebook({}), []
    own = _contrasts(model, book)
    shown = own if like is None else _contrasts(like, book)
    for name in (name for name in names if name in own and name in shown):
        points, is_alike = (
            shown[name].along_curve(),
            _is_factor(own[name]) == _is_factor(shown[name]),
        )
        for given in shown[name].conditions() if points and is_alike else ():
            # The other model's terms need not be defined at these values.
            with suppress(DataError):
                found += _differences(model, own[name], points, given)
    table = _table(model, found, level, "repeated")
    return table[["given", "category", "measure", "value", "estimate", "lower", "upper"]]


def reference_curves(
    models: Mapping[str, LinearModel], references: Mapping[str, LinearModel]
) -> pd.DataFrame:
    """The references' curves, with 95% limits, for the variables of each outcome's submodel."""
    curves = {}
    for name, model in models.items():
        reference = replace(
            references[name], distributions=model.distributions, other_shapes=model.other_shapes
        )
        curves[name] = curve_table(reference, model.encoder.sources, like=model)
    return by_outcome(curves)


def _is_factor(own: Contrasts) -> bool:
    return own.variable.factor is not None


def _contrasts(model: LinearModel, book: Codebook) -> dict[str, Contrasts]:
    variables = variables_of(model)
    terms: dict[str, list[Term]] = {name: [] for name in variables}
    for term in model.encoder.terms:
        for name in term.sources:
            terms[name].append(term)
    return {
        name: Contrasts(variable, terms[name], variables, book)
        for name, variable in variables.items()
    }


def _differences(
    model: LinearModel, own: Contrasts, contrasts: Sequence[Contrast], given: Mapping[str, Value]
) -> list[Difference]:
    name = own.variable.name
    values = [one.value for one in contrasts] + [one.against for one in contrasts]
    ends, starts = np.split(encoded(own.terms, own.variables, {**given, name: values}), 2)
    columns = model.encoder.columns_of([term.name for term in own.terms])
    condition = ", ".join(_condition(own.book, *item) for item in given.items())
    others, moves = model.other_shapes.get(name), [None] * len(contrasts)
    if others and not contrasts[0].is_average:
        moves = list(others.between(*np.split(np.array(values, float), 2)))
    return [
        Difference(name, contrast, condition, columns, change, with_other_shapes=move)
        for contrast, change, move in zip(contrasts, ends - starts, moves, strict=True)
    ]


def _condition(book: Codebook, name: str, value: Value) -> str:
    if pd.isna(value):
        return f"{book.label(name)} at its median"
    return f"{book.label(name)} = {book.level(name, written(value))}"


def _when_missing(model: LinearModel, parts: Sequence[Term]) -> Iterator[Difference]:
    """Parts that read the same columns have the same gaps, so their indicators move together."""
    for sources in dict.fromkeys(part.sources for part in parts):
        alike = [part for part in parts if part.sources == sources]
        columns = np.array([model.encoder.positions[part.name][-1] for part in alike])
        text = MISSING if len(sources) == 1 else f"{joined(sources, 'or')} {MISSING}"
        contrast = Contrast(np.nan, np.nan, text)
        yield Difference(sources[-1], contrast, "", columns, np.ones(len(alike)), FILLED)


def _turns(model: LinearModel, own: Contrasts, given: Mapping[str, Value]) -> str:
    """Where a number's curve has its trough or peak, if that is clearly inside its range."""
    if model.family.width > 1 or own.is_line or not (grid := own.grid).size:
        return ""
    columns = model.encoder.columns_of([term.name for term in own.terms])
    rows = encoded(own.terms, own.variables, {**given, own.variable.name: grid})
    curve, found = rows @ model.slopes[:, columns, 0].mean(axis=0), []
    for word, heights in (("lowest", curve), ("highest", -curve)):
        at = int(heights.argmin())
        if min(heights[0], heights[-1]) - heights[at] > LEAST_TURN * np.ptp(curve):
            step = round_step((grid[at + 1] - grid[at - 1]), (5, 1))
            found.append(f"{word} near {written(to_step(grid[at], step))}")
    return ", ".join(found)


def _table(
    model: LinearModel, differences: Sequence[Difference], level: float, selection: str
) -> pd.DataFrame:
    from scipy.sparse import csr_array  # a model that only predicts need not load it

    family, names = model.family, model.slope_names
    rows, is_lacking, slopes, changes = [], [], [np.empty(0, int)], [np.empty(0)]
    for difference, category in product(differences, range(family.width)):
        rows.append(_row(difference, family.slope_suffixes[category]))
        moves = difference.change != 0
        slopes.append(difference.columns[moves] * family.width + category)
        changes.append(difference.change[moves])
        reasons = [
            model.unestimable[names[at]] for at in slopes[-1] if names[at] in model.unestimable
        ]
        rows[-1]["note"] = reasons[0] if reasons else difference.note
        is_lacking.append(bool(reasons) or difference.note == NO_RANGE)
    cells = np.concatenate(changes), np.concatenate(slopes), np.cumsum(list(map(len, slopes)))
    weights = csr_array(cells, shape=(len(rows), len(names)))
    columns, caveat = model.uncertainty(weights, level, selection)
    estimate = np.where(is_lacking, np.nan, weights @ model.slopes.mean(axis=0).ravel())
    columns = _spanning_other_shapes(model, differences, estimate, columns, level)
    table = pd.DataFrame(rows, columns=["variable", *COLUMNS], dtype=object)
    notes = ["; ".join(filter(None, [note, caveat])) for note in table["note"]]
    figures = slope_table(family, table["variable"], pd.Series(estimate), columns, notes)
    return table.assign(**figures).set_index("variable")[COLUMNS]


def _spanning_other_shapes(
    model: LinearModel, differences: Sequence[Difference], estimate: Array, own: Array, level: float
) -> Array:
    """The four rows of `uncertainty`, made no surer than a model with all the shapes would be."""
    shift, spread = np.zeros((2, len(differences), model.family.width))
    for at, difference in enumerate(differences):
        if (moves := difference.with_other_shapes) is not None:
            shift[at], spread[at] = moves[0], np.linalg.norm(moves[1:], axis=0)
    free = estimate + shift.ravel()
    se, lower, upper, p_value = wald(
        free, np.hypot(own[0], spread.ravel()), level, model.residual_df
    )
    p_value[free * estimate < 0] = 1
    wider = [se, np.minimum(own[1], lower), np.maximum(own[2], upper), np.maximum(own[3], p_value)]
    return np.where(spread.ravel() > 0, wider, own)


def _row(difference: Difference, suffix: str) -> dict[str, Any]:
    return {
        "variable": difference.variable,
        "contrast": difference.contrast.text,
        "given": difference.given,
        "category": suffix.removeprefix(" -> "),
        "value": difference.contrast.value,
        "against": difference.contrast.against,
    }
