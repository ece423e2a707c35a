"""What a fitted model holds: a model for each outcome, and what is known of its inputs."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.codebook import Labels
from bayesel.data.notation import Notation
from bayesel.errors import DataError, Message, listed, require_known
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account
from bayesel.runtime import Array


class Fitted:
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

    def _fitted_attributes(self) -> dict[str, Any]:
        found = {name: getattr(self, name, None) for name in self._attributes}
        for name in ("notes_", "warnings_"):  # these are passed on, so they must name no patient
            found[name] = [Message.of(note).anonymous for note in found[name] or ()]
        return {name: value for name, value in found.items() if value is not None}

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

    def _linear(self, outcome: str | None, wanted: str) -> LinearModel:
        if not isinstance(model := self.model_of(outcome), LinearModel):
            raise DataError(f"This model has no coefficients, and so no {wanted}.")
        return model
