"""Setting aside a term whose strongest level is "not taken".

Such a term predicts from a clinician's decision to order the test, which may not carry over to
another hospital, rather than from the result.
"""

import numpy as np

from bayesel.data.labels import level_key
from bayesel.design import Design
from bayesel.design.terms import Number
from bayesel.errors import DataError
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel


def _is_level(term: str, column: str, level: str) -> bool:
    return level_key(column) == level_key(f"{term}[{level}]")


def check_level(cohort: Cohort, design: Design, level: str | None) -> None:
    if level is None or cohort.schema is not None:  # a fold may lack a level that the study has
        return
    terms = design.encoder.terms
    if not any(_is_level(term.name, column, level) for term in terms for column in term.columns):
        raise DataError(f"set_aside: no term has the level {level!r}, other than as its reference.")


def led_by_level(model: LinearModel, design: Design, level: str | None) -> list[str]:
    """The model's candidates whose largest coefficient belongs to `level`.

    A number's slopes are taken per standard deviation, to compare with its missing indicator.
    """
    if level is None:
        return []
    strength = np.abs(model.slopes.mean(axis=0)).max(axis=1)
    spread = dict(zip(design.encoder.columns, design.scale, strict=True))
    found = []
    for term in model.encoder.terms:
        if term.name in design.candidates:
            numeric = term.columns[: term.crossed] if isinstance(term, Number) else ()
            units = [spread[column] if column in numeric else 1 for column in term.columns]
            strongest = np.argmax(strength[model.encoder.positions[term.name]] * units)
            if _is_level(term.name, term.columns[strongest], level):
                found.append(term.name)
    return found


def set_aside_notes(level: str | None, terms: list[str]) -> list[str]:
    return [f"Set aside for {level!r}: {', '.join(terms)}."] if terms else []
