"""What a fitted model offers: predictions and coefficients, for one outcome or several."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.data.codebook import Codebook, Labels
from bayesel.data.frames import require_width
from bayesel.data.new_rows import read_like, read_rows_like
from bayesel.data.notation import Notation
from bayesel.docstrings import shared_parameters
from bayesel.errors import BayeselWarning, DataError, Message, listed, require_count, require_known
from bayesel.families import Family
from bayesel.fitting.contrasts import Wanted
from bayesel.fitting.effects import effect_table
from bayesel.fitting.model import LinearModel
from bayesel.fitting.points import SCALE, PointsModel
from bayesel.fitting.prediction import risks_by
from bayesel.fitting.simulation import new_outcome_limits, simulate
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import Account
from bayesel.methods.score import Score
from bayesel.runtime import Array, root_seed


class NoClasses(DataError, AttributeError):
    """scikit-learn asks whether an estimator has `predict_proba`, and a user asks why not."""


def _require_classes(family: Family) -> None:
    if not family.has_classes:
        better = "predict_risk" if family.needs_time else "predict"
        raise NoClasses(f"A {family.name} outcome has no classes. Use {better}.")


class _ForClasses:
    """A method that a model lacks once it is fitted to one outcome without classes."""

    def __init__(self, method: Callable[..., Array]) -> None:
        self.method = method

    def __get__(self, model: object, owner: type) -> Callable[..., Array]:
        models = list(getattr(model, "models_", {}).values())
        if len(models) == 1:
            _require_classes(models[0].family)
        return self.method.__get__(model, owner)


class Predictor:
    """`models_` maps each outcome to a `LinearModel`, or to an object with the same methods.

    `columns_in_` names the columns of the training X. `notations_` holds the fields of each
    input's `Notation`, and `time_units_` each survival outcome's unit, where one was stated.
    `labels_` has what readers call the columns, and `profile_` the training rows in summary.
    """

    models_: Mapping[str, Any]
    selected_: list[str]
    candidates_: list[str]
    notes_: list[str]
    # What a model saved in format version 1 has for these.
    columns_in_: Sequence[str] = ()
    notations_: Mapping[str, Mapping[str, Any]] = MappingProxyType({})
    time_units_: Mapping[str, str] = MappingProxyType({})
    typed_labels_: Mapping[str, list[str]] = MappingProxyType({})
    overdispersed_: Sequence[str] = ()
    labels_: Labels = MappingProxyType({})
    profile_: pd.DataFrame | None = None

    # The fitted attributes that are plain data, and so are kept in results and files.
    _attributes: tuple[str, ...] = (
        *("notes_", "warnings_", "selected_", "candidates_", "columns_in_", "time_units_"),
        *("typed_labels_", "notations_", "overdispersed_", "horizons_", "missing_codes_", "coef_"),
        *("labels_", "profile_"),
    )

    def _findings(self) -> Account:
        """The account, without the models and their summary."""
        raise NotImplementedError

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

    def _fitted_attributes(self) -> dict[str, Any]:
        found = {name: getattr(self, name, None) for name in self._attributes}
        for name in ("notes_", "warnings_"):  # these are passed on, so they must name no patient
            found[name] = [Message.of(note).anonymous for note in found[name] or ()]
        return {name: value for name, value in found.items() if value is not None}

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

    def _models(self) -> Mapping[str, Any]:
        if "models_" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.models_

    def model_of(self, outcome: str | None = None) -> Any:
        """One outcome's model.

        Parameters
        ----------
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        LinearModel
            Or, for a `Learner`, an object with the same methods.
        """
        models = self._models()
        if outcome is None and len(models) > 1:
            raise DataError(f"There are several outcomes: choose outcome= from {listed(models)}.")
        name = next(iter(models)) if outcome is None else outcome
        require_known(name, list(models), "outcome")
        return models[name]

    def _only_model(self) -> Any:
        if len(self._models()) > 1:
            raise AttributeError("With several outcomes, use summary() or model_of(outcome).")
        return self.model_of()

    @property
    def inputs_(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(c for model in self._models().values() for c in model.inputs))

    def notations(self, outcome: str | None = None) -> dict[str, Notation]:
        """How the inputs were written in training: units, decimal marks and missing codes.

        Parameters
        ----------
        outcome : str, default=None
            The outcome whose inputs are wanted. By default all.

        Returns
        -------
        dict of str to Notation
            By column.
        """
        inputs = self.inputs_ if outcome is None else self.model_of(outcome).inputs
        return {n: Notation(**self.notations_[n]) for n in inputs if n in self.notations_}

    @property
    def n_features_in_(self) -> int:
        if not self.columns_in_:
            raise AttributeError("n_features_in_ is known once the model is fitted.")
        return len(self.columns_in_)

    @property
    def feature_names_in_(self) -> Array:
        if self._is_positional():
            raise AttributeError("The model was not fitted to named columns.")
        return np.array(self.columns_in_, object)

    def _is_positional(self) -> bool:
        return all(name == str(position) for position, name in enumerate(self.columns_in_))

    @property
    def coef_(self) -> pd.Series:
        """Slopes in the data's units, with a 0 for each term that the selection left out.

        One without an estimate is NaN; `summary` says why.
        """
        model = self._only_model()
        slopes, terms = model.mean_slopes, model.encoder.terms
        own = {
            t.name: [c + s for c in t.columns for s in model.family.slope_suffixes] for t in terms
        }
        # An array's columns go by position, so even one that was no candidate needs its place.
        places = [*(self.columns_in_ if self._is_positional() else ()), *self.candidates_, *own]
        names = [name for term in dict.fromkeys(places) for name in own.get(term, [term])]
        # A group term has no one slope: see `group_effects`.
        names = [name for name in names if name not in model.encoder.group_terms]
        return slopes.reindex(names, fill_value=0.0)

    @property
    def intercept_(self) -> float | pd.Series:
        """A Series where there are several; 0 for survival, whose baseline takes its place."""
        model = self._only_model()
        if model.family.needs_time:
            return 0.0
        intercepts = model.coefficients.iloc[:, : model.family.n_intercepts].mean()
        return float(intercepts.iloc[0]) if len(intercepts) == 1 else intercepts

    @property
    def classes_(self) -> Array:
        """The labels in sorted order, which is that of the columns of `predict_proba`."""
        self._only_model()
        return np.sort(self._labels())

    def _labels(self, outcome: str | None = None) -> Sequence[Any]:
        """In the family's order, and of the type that y had."""
        labels = self.model_of(outcome).family.labels
        return self.typed_labels_.get(outcome or next(iter(self.models_)), labels)

    @property
    def event_(self) -> Any:
        """The label whose risk `predict_risk` gives, for a binary outcome."""
        family = self._only_model().family
        if not family.is_binary:
            raise AttributeError(f"A {family.name} outcome has no event_.")
        return self._labels()[1]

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
        models = {name: self._regression(name, "effects") for name in self._models()}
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
        model, name = self._regression(outcome, "equation"), outcome or next(iter(self.models_))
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
        model, name = self._regression(outcome, "points"), outcome or next(iter(self.models_))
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
        return self._regression(outcome, "group effects").group_effects(level)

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

    def _regression(self, outcome: str | None, wanted: str) -> LinearModel:
        if not isinstance(model := self.model_of(outcome), LinearModel):
            raise DataError(f"This model has no coefficients, and so no {wanted}.")
        return model

    @property
    def plot(self) -> Any:
        """The figures of this model, each a method that returns a matplotlib figure."""
        self._models()
        return outputs.ModelPlots(self)

    def update(self, X: object, y: object, how: str = "intercept", **options: Any) -> Any:
        """Recalibrate the model to new patients. This model stays as it is.

        Parameters
        ----------
        X : DataFrame or array
            The new patients, with the columns in `inputs_`.
        y : Series, DataFrame or array
            Their outcome.
        how : {"intercept", "slope"}, default="intercept"
            Whether to refit the intercept or baseline hazard alone, or one factor for all the
            slopes too.
        **options : dict
            Those of `compare`, such as `family`, `groups`, `horizon` and `schemes`.

        Returns
        -------
        SavedModel
            The updated model. Its `validation_` holds the `Results` of cross-validating the update
            beside the original, and its `updates_`, which a file keeps, say where it came from.
        """
        self._models()
        return outputs.update_model(self, X, y, how, **options)

    def save(self, path: str | Path) -> None:
        """Write a file of plain data, without patients' rows, that `bayesel.load` reads.

        Parameters
        ----------
        path : str or Path
            The file, by custom ending in .bayesel.
        """
        self._models()
        outputs.save_model(self, path)

    def _read(self, X: object, outcome: str | None = None) -> pd.DataFrame:
        """New rows, with units, decimal marks and missing codes read as in training."""
        if self.columns_in_:
            require_width(X, len(self.columns_in_), type(self).__name__)
        return read_like(X, self.notations(outcome))

    def review(self, X: object, outcome: str | None = None) -> pd.DataFrame:
        """Check new rows without predicting them.

        Parameters
        ----------
        X : DataFrame or array
            New rows, with the columns in `inputs_`.
        outcome : str, default=None
            Which outcome, if there are several.

        Returns
        -------
        DataFrame
            For each row, why it would be `refused`, what is `marked` and what is `assumed`.
        """
        table, reasons = read_rows_like(X, self.notations(outcome))
        review = self.model_of(outcome).review(table)
        unread = reasons.to_numpy() != ""
        review.loc[unread] = ""
        review.loc[unread, "refused"] = reasons.to_numpy()[unread]
        return review

    @_ForClasses
    @shared_parameters(review)
    def predict_proba(self, X: object, outcome: str | None = None) -> Array:
        """Each class's probability. See also `predict_risk`.

        Returns
        -------
        ndarray
            Rows x classes, in the sorted order of `classes_`.
        """
        model = self.model_of(outcome)
        _require_classes(model.family)
        shares = model.predict(self._read(X, outcome))
        shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
        return shares[:, np.argsort(self._labels(outcome))]

    @shared_parameters(review)
    def predict(self, X: object, outcome: str | None = None) -> Array:
        """The likeliest class, the expected value, or for survival the log hazard ratio.

        Returns
        -------
        ndarray
            A value per row.
        """
        model = self.model_of(outcome)
        if model.family.has_classes:
            return np.sort(self._labels(outcome))[self.predict_proba(X, outcome).argmax(axis=1)]
        table = self._read(X, outcome)
        return model.linear_predictor(table) if model.family.needs_time else model.predict(table)

    @shared_parameters(review)
    def predict_risk(self, X: object, times: object = None, outcome: str | None = None) -> Array:
        """The risk of the event, for a binary or survival outcome.

        Parameters
        ----------
        times : float or list of float, default=None
            For survival, the time or times by which the event occurs.

        Returns
        -------
        ndarray
            A value per row, or rows x times for a list of times.
        """
        return risks_by(self.model_of(outcome), self._read(X, outcome), times)

    @shared_parameters(review, summary)
    def predict_interval(
        self,
        X: object,
        level: float = 0.95,
        time: float | None = None,
        outcome: str | None = None,
        new_outcome: bool = False,
    ) -> pd.DataFrame:
        """Each row's risk or mean, with limits for the coefficients and any unknown input.

        Parameters
        ----------
        time : float, default=None
            For survival, the time by which the event occurs.
        new_outcome : bool, default=False
            Whether to add `new_lower` and `new_upper`: limits for one patient's own number or
            count, where the others are for the mean of such patients.

        Returns
        -------
        DataFrame
            estimate, lower and upper, for each class if there are more than two.
        """
        model = self.model_of(outcome)
        time, table = model.family.checked_time(time), self._read(X, outcome)
        found = model.predict_interval(table, level, time)
        if new_outcome:
            limits = new_outcome_limits(self._generative(outcome), table, level)
            found[["new_lower", "new_upper"]] = limits
        return found

    @shared_parameters(review)
    def simulate(
        self,
        X: object,
        draws: int | None = None,
        random_state: int | None = None,
        outcome: str | None = None,
    ) -> Array:
        """New outcomes for these rows, allowing for the coefficients and any unknown input.

        Parameters
        ----------
        draws : int, default=None
            How many for each row. By default one for each of the model's draws, or else 1,000.
        random_state : int, default=None
            A seed, for the same outcomes each time.

        Returns
        -------
        ndarray
            Draws x rows of numbers, counts or labels. For survival they are times of the event,
            infinite where it does not come within follow-up. Events are of one trial, unless X has
            the column of trials.
        """
        if draws is not None:
            require_count(draws, "draws")
        model, random = self._generative(outcome), np.random.default_rng(root_seed(random_state))
        new = simulate(model, self._read(X, outcome), draws, random)
        is_labelled = model.family.has_classes and len(model.family.outcome_columns) == 1
        return np.array(self._labels(outcome))[new] if is_labelled else new

    def _generative(self, outcome: str | None) -> LinearModel:
        model = self._regression(outcome, "distribution of new outcomes")
        if (name := outcome or next(iter(self.models_))) in self.overdispersed_:
            warnings.warn(
                f"{name!r} varies more than a {model.family.name} outcome can, so new outcomes "
                "from this model vary too little. For counts, fit the negative binomial.",
                BayeselWarning,
                stacklevel=3,
            )
        return model
