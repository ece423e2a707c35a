"""Reference ranges: how far a reading lies from normal, and its band."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, as_numbers
from bayesel.data.findings import refuse_cells
from bayesel.data.labels import GRADES, NOT_TAKEN, find_name, label_key, label_text, match_name
from bayesel.data.reading import Source
from bayesel.data.units import unit_key
from bayesel.errors import DataError, listed

BOUNDS = ("moderate_low", "mild_low", "low", "high", "mild_high", "moderate_high")
_OPEN = np.repeat([-np.inf, np.inf], 3)
_EVERYONE = {"", "all", "any", "both"}
_SEXES = {"m": "male", "f": "female"}


@dataclass(frozen=True)
class NormalRange:
    """`bounds` has a row of `BOUNDS` per patient, which is NaN where their sex is not known."""

    bounds: np.ndarray
    is_graded: bool

    def grade(self, patients: np.ndarray, values: np.ndarray) -> np.ndarray:
        """0 for normal, up to 3 for severe. A bound belongs to the milder band."""
        bounds, values = self.bounds[patients], values[:, None]
        grade = (values < bounds[:, :3]).sum(axis=1) + (values > bounds[:, 3:]).sum(axis=1)
        return np.where(np.isnan(bounds[:, 0]), np.nan, grade)

    def excess(self, patients: np.ndarray, values: np.ndarray) -> np.ndarray:
        """How far outside the normal range, or minus how far inside it."""
        return np.maximum(self.bounds[patients, 2] - values, values - self.bounds[patients, 3])

    def bands(self, patients: np.ndarray, values: np.ndarray) -> pd.Categorical:
        """Every patient's band, given the values of those who were tested."""
        levels = [*(GRADES if self.is_graded else (GRADES[0], "abnormal")), NOT_TAKEN]
        codes = np.full(len(self.bounds), len(levels) - 1)
        codes[patients] = np.nan_to_num(self.grade(patients, values), nan=-1)
        return pd.Categorical.from_codes(codes, levels, ordered=True)


def _sex_key(label: object) -> str:
    key = "" if pd.isna(label) else label_key(label)
    return "" if key in _EVERYONE else _SEXES.get(key, key)


def _bounds(source: Source, table: pd.DataFrame) -> np.ndarray:
    columns = [
        as_numbers(source.read(table[name])) if name in table else np.full(len(table), np.nan)
        for name in BOUNDS
    ]
    given = np.column_stack(columns)
    bounds = np.where(np.isnan(given), _OPEN, given)
    disordered = np.any([lower > upper for lower, upper in pairwise(bounds.T)], axis=0)
    refuse_cells(
        table["test"], disordered, f"needs bounds that rise, without gaps: {listed(BOUNDS)}"
    )
    refuse_cells(table["test"], np.isnan(given).all(axis=1), "has no bounds")
    return bounds


class Ranges:
    def __init__(self, source: Source) -> None:
        known = ["test", "sex", *BOUNDS, "unit", "note"]
        table = source.cells.rename(columns=lambda name: find_name(name, known, "ranges"))
        if "test" not in table:
            raise DataError("ranges needs a column 'test', beside 'low' and 'high'.")
        self.bounds = _bounds(source, table)
        self.tests = [label_text(test) for test in table["test"]]
        self.sexes = [_sex_key(sex) for sex in table.get("sex", [""] * len(table))]
        self.units = table.reindex(columns=["unit"])["unit"]
        again = pd.DataFrame({"test": map(label_key, self.tests), "sex": self.sexes}).duplicated()
        refuse_cells(table["test"], again.to_numpy(), "has two ranges for the same patients")

    def of(self, test: str, sex: pd.Series, unit: str | None) -> NormalRange | None:
        rows = {
            self.sexes[row]: row for row, name in enumerate(self.tests) if match_name(name, [test])
        }
        if not rows:
            return None
        stated = self.units.iloc[list(rows.values())].dropna()
        if unit and (
            others := {other for other in stated if unit_key(str(other)) != unit_key(unit)}
        ):
            raise DataError(f"ranges: {test!r} is measured in {unit!r}, not in {listed(others)}.")
        position = np.full(len(sex), rows.get("", -1))
        if set(rows) != {""}:
            factor = as_factor(sex).array
            own = [rows.get(_sex_key(level), rows.get("", -1)) for level in factor.categories]
            if -1 in own or not set(rows) & {*map(_sex_key, factor.categories)}:
                raise DataError(
                    f"ranges: {test!r} has ranges for {listed(filter(None, rows))}, but column "
                    f"{sex.name!r} holds {listed(factor.categories)}. Use the same labels in both."
                )
            position = np.array([*own, rows.get("", -1)])[factor.codes]
        is_graded = np.isfinite(self.bounds[list(rows.values())][:, [1, 4]]).any()
        return NormalRange(np.vstack([self.bounds, np.full(6, np.nan)])[position], bool(is_graded))
