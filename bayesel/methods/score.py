"""A bedside score, as `points()` returns it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.data.new_rows import read_like
from bayesel.data.notation import Notation
from bayesel.docstrings import shared_parameters
from bayesel.fitting.coefficients import offsets, strata
from bayesel.fitting.points import Item, PointsModel
from bayesel.fitting.prediction import risks_by
from bayesel.runtime import Array
from bayesel.wording import joined


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Whole points for each variable, and a table from their total to the prediction.

    Print it to read both tables.

    Attributes
    ----------
    table : DataFrame
        variable, band and points. Variables that act together share their rows.
    risks : DataFrame
        By total: the risk, each category's probability, or the mean (per unit of any exposure).
        With strata there is a column for each.
    time : float or None
        For survival, the time by which the risks are.
    notes : list of str
        Any points that the data could not settle, and any groups that it averages over.
    per_point : float
        What one point adds to the linear predictor.
    """

    outcome: str
    model: PointsModel
    time: float | None
    book: Codebook
    notations: Mapping[str, Notation]

    def __repr__(self) -> str:
        return (
            f"<Score of {self.outcome}: 0 to {self.most} points; print it, or see table and risks>"
        )

    def __str__(self) -> str:
        tables = self.table.to_string(index=False), self.risks.round(3).to_string()
        return "\n\n".join([*tables, *self.notes])

    @property
    def notes(self) -> list[str]:
        notes = [
            f"{self.book.term(name)} has no finite estimate, so do not trust its points."
            for name in self.model.arbitrary
        ]
        if self.model.averaged:
            terms = joined(self.model.averaged)
            notes.append(f"The score is for a new group: it averages over the effects of {terms}.")
        return notes

    @property
    def per_point(self) -> float:
        return self.model.step

    @property
    def most(self) -> int:
        """No total is higher."""
        return sum(int(item.points.max()) for item in self.model.items)

    @property
    def table(self) -> pd.DataFrame:
        rows = [row for item in self.model.items for row in self._rows(item)]
        return pd.DataFrame(rows, columns=["variable", "band", "points"])

    def _rows(self, item: Item) -> list[tuple[str, str, int]]:
        variable = ", ".join(one.variable.name for one in item.bands)
        named = [one.listed(self.book) for one in item.bands]
        cells = (zip(*cell, strict=True) for cell in product(*named))
        return [(variable, ", ".join(names), int(item.points[at])) for at, names in cells]

    @property
    def risks(self) -> pd.DataFrame:
        model, family, totals = self.model.by_total, self.model.family, np.arange(self.most + 1)
        eta = np.broadcast_to(self.per_point * totals[:, None], (len(model.base), len(totals), 1))
        if family.predicts_categories:
            names = [f"probability[{label}]" for label in family.labels]
        else:
            names = ["risk" if family.predicts_risk else "rate" if offsets(family) else "mean"]
        columns: dict[str, Array] = {}
        for stratum, where in strata(family).items():
            offset = np.full(len(totals), float(stratum or 0))
            means = family.mean(eta, model.base, offset, self.time).mean(axis=0)
            own = means.reshape(len(totals), -1).T
            columns |= {name + where: values for name, values in zip(names, own, strict=True)}
        return pd.DataFrame(columns, pd.Index(totals, name="total"))

    def total(self, X: object) -> Array:
        """Each row's points.

        Parameters
        ----------
        X : DataFrame or array
            New rows, with the model's inputs.

        Returns
        -------
        ndarray
            A whole number per row.
        """
        return self.model.total(read_like(X, self.notations))

    @shared_parameters(total)
    def predict(self, X: object) -> Array:
        """What `risks` gives for each row's total, and its exposure if there is one.

        Returns
        -------
        ndarray
            A risk or mean per row, or rows x categories.
        """
        return self.model.predict(read_like(X, self.notations), self.time)

    @shared_parameters(total)
    def predict_risk(self, X: object, times: object = None) -> Array:
        """The risk of the event, for a binary or survival outcome.

        Parameters
        ----------
        times : float or list of float, default=None
            For survival, the time or times by which the event occurs. By default `time`.

        Returns
        -------
        ndarray
            A value per row, or rows x times for a list of times.
        """
        return risks_by(
            self.model, read_like(X, self.notations), self.time if times is None else times
        )
