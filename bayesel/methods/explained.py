"""What a fitted model tells a reader: its coefficients, effects, equation and points."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesel import outputs
from bayesel.data.codebook import Codebook, Labels
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count, require_known
from bayesel.fitting.contrasts import Wanted
from bayesel.fitting.effects import effect_table
from bayesel.fitting.points import SCALE, PointsModel
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import Account
from bayesel.methods.fitted import Fitted
from bayesel.methods.score import Score


class Explained(Fitted):
    """Each of these works from a saved file as well."""

    def account(self, level: float = 0.95) -> Account:
        """What the method did and found.

        Parameters
        ----------
        level : float, default=0.95
            The level of the coefficients' intervals.

        Returns
        -------
        Account
            Its models, ranking, tables, notes and sentences for a Methods section.
        """
        models = self._models()
        summary, labels = self.summary(level), dict(self.labels_)
        return replace(self._findings(), models=models, summary=summary, labels=labels)

    def details(self, level: float = 0.95) -> dict[str, Any]:
        """The fitted attributes that are plain data, as `Results.details` holds them.

        Parameters
        ----------
        level : float, default=0.95
            The level of the coefficients' intervals.

        Returns
        -------
        dict
            "summary", and each attribute by name. A `Path` is a dict, with its table and sizes.
        """
        details = {"summary": self.summary(level), **self._fitted_attributes()}
        if search := self._findings().search:
            details["path_"] = vars(search) | {"table": search.table, "sizes": search.sizes}
        return details

    def summary(
        self, level: float = 0.95, selection: str = "repeated", intercept: bool = False
    ) -> pd.DataFrame:
        """Odds, rate or hazard ratios (differences for a Gaussian outcome) per unit of each column.

        `effects` gives them over contrasts that a reader can use.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.
        selection : {"repeated", "ignored"}, default="repeated"
            After a selection and a refit, the intervals and p-values allow for the selection. With
            "ignored" they are the refit's own.
        intercept : bool, default=False
            Whether to add the intercept or thresholds, on the scale of the link, and any noise
            scale. A survival model has neither.

        Returns
        -------
        DataFrame
            A row per slope: term, measure, estimate, lower, upper, coefficient, se, p_value (after
            maximum likelihood only) and note.
        """
        models = self._models().items()
        return by_outcome({name: one.summary(level, selection, intercept) for name, one in models})

    @shared_parameters(summary)
    def effects(
        self,
        level: float = 0.95,
        selection: str = "repeated",
        contrasts: Mapping[str, Wanted] | None = None,
    ) -> pd.DataFrame:
        """Each variable's ratio or difference over a stated contrast, with limits as in `summary`.

        A line is given per round number of units, and a logarithm per doubling. A curve is given
        at its 5th, 25th, 75th and 95th centiles against its median, or between its quartiles if it
        is a transform that never turns. A factor's levels are set against its reference level.

        Parameters
        ----------
        contrasts : dict, default=None
            Your own, by variable: a number of units, "doubling", "quartiles", or two values or
            levels as (from, to).

        Returns
        -------
        DataFrame
            By variable: contrast, given (the values of any variables that it interacts with),
            category (of a multinomial outcome), measure, estimate, lower, upper, p_value, note,
            and the `value` that was set `against` another. A column that does not apply is left
            out.
        """
        models = {name: self._linear(name, "effects") for name in self._models()}
        if not isinstance(contrasts, Mapping | None):
            raise DataError(f"contrasts must be a dict, such as {{'age': 10}}, not {contrasts!r}.")
        for name in contrasts or ():
            known = [name for model in models.values() for name in model.encoder.sources]
            require_known(name, list(dict.fromkeys(known)), "contrasts")
        labels = self._labels_and_units()
        table = by_outcome(
            {
                name: effect_table(one, level, selection, contrasts, labels)
                for name, one in models.items()
            }
        )
        return table.drop(columns=[c for c in ("given", "category") if (table[c] == "").all()])

    def equation(self, time: float | None = None, outcome: str | None = None) -> Any:
        """The model written out, for use without bayesel.

        Parameters
        ----------
        time : float, default=None
            For survival, the time of the spreadsheet's risk. By default the study's horizon, or
            else the end of follow-up.
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        Equation
            Print it to read it. Its `coefficients` include the intercept and the reference levels,
            and its `cells` are a spreadsheet's formulas.
        """
        model, name = self._linear(outcome, "equation"), outcome or next(iter(self.models_))
        return outputs.Equation(name, model, self._time(name, time))

    def points(
        self, scale: int = SCALE, time: float | None = None, outcome: str | None = None
    ) -> Score:
        """A bedside score: whole points for each variable, and a table from the total to the risk.

        Parameters
        ----------
        scale : int, default=10
            The points that the strongest variable spans, apart from its rare values. Fewer give
            fewer bands, and lose more accuracy.
        time : float, default=None
            For survival, the time of the risks. By default the study's horizon.
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        Score
            With `table` and `risks` to read, and `total(X)` and `predict(X)`.
        """
        require_count(scale, "scale")
        model, name = self._linear(outcome, "points"), outcome or next(iter(self.models_))
        time, book = model.family.checked_time(self._time(name, time)), Codebook.of(self.labels_)
        return Score(name, PointsModel.of(model, scale), time, book, self.notations(outcome))

    def _time(self, outcome: str, time: float | None) -> float | None:
        """The time that was given, once checked, or else any horizon that the study had."""
        if time is None:
            return getattr(self, "horizons_", {}).get(
                outcome, self.models_[outcome].family.default_time
            )
        return self.models_[outcome].family.checked_time(time)

    @shared_parameters(summary)
    def group_effects(self, level: float = 0.95, outcome: str | None = None) -> pd.DataFrame:
        """Each group's effect in the kept group terms, on the scale of the linear predictor.

        Parameters
        ----------
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        DataFrame
            By varying coefficient and group, a new group last: estimate, lower, upper and se.
        """
        return self._linear(outcome, "group effects").group_effects(level)

    def alternatives(self) -> pd.DataFrame:
        """For each kept variable, the terms that could replace it where it is lacking.

        Returns
        -------
        DataFrame
            variable, replacement, the `loss` of elpd over the training rows with its 95% `lower`
            and `upper` limits, and the share of the loss with "(nothing)" that is `recovered`.
        """
        self._models()
        if (found := self._findings().tables.get("alternatives")) is None:
            raise DataError("Alternatives come from a reference model: fit Projection.")
        return found.rows.reset_index()

    def _labels_and_units(self) -> Labels:
        """A unit that the training file's cells gave serves where no label gives one."""
        labels = dict(self.labels_)
        for name, notation in self.notations().items():
            if notation.unit and notation.scale == 1:
                labels[name] = {"unit": notation.unit, **labels.get(name, {})}
        return labels
