"""A projection onto chosen terms, as a fitted model."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from bayesel.docstrings import shared_parameters
from bayesel.errors import counted, listed
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel, with_distributions
from bayesel.fitting.noise import with_noise
from bayesel.methods.account import Account
from bayesel.methods.selector import Selector
from bayesel.runtime import Array

PROCEDURE = "was the projection of a Bayesian reference model onto chosen terms"
IMPUTATION = "a gap in a new row is filled from the row's other inputs"
OF_THE_MODEL = ("family", "encoder", "base", "slopes", "mean_slopes", "inputs", "linear_predictor")


class Projected(Selector):
    """What a submodel offers beyond any other model, whether it is fresh or from a file."""

    def __getattr__(self, name: str) -> Any:
        if name in OF_THE_MODEL:
            return getattr(self.model_of(), name)
        return object.__getattribute__(self, name)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The projected draws: a column for the intercept, each slope and any other parameter."""
        return self.model_of().coefficients

    def predict(self, X: object, time: float | None = None) -> Array:  # type: ignore[override]
        """The mean, the risk or each category's probability. Unlike a method's, never a class.

        Parameters
        ----------
        X : DataFrame or array
            New rows, with the columns in `inputs_`.
        time : float, default=None
            For survival, the time by which the event occurs.

        Returns
        -------
        ndarray
            A value per row, or rows x categories.
        """
        model = self.model_of()
        return model.predict(self._read(X), model.family.checked_time(time))

    @shared_parameters(predict)
    def predict_draws(self, X: object, time: float | None = None) -> Array:
        """Each projected draw's prediction. Their average is `predict`.

        Returns
        -------
        ndarray
            Draws x rows, or draws x rows x categories.
        """
        model = self.model_of()
        return model.predict_draws(self._read(X), model.family.checked_time(time))

    def interval(
        self, X: object, level: float = 0.95, time: float | None = None
    ) -> tuple[Array, Array]:
        """The two limits of `predict_interval` alone, each in the shape of `predict`."""
        model = self.model_of()
        return model.interval(self._read(X), level, model.family.checked_time(time))


class Submodel(Projected):
    """What `Reference.project` returns. It summarises, predicts, plots and saves as any model does.

    It holds the training rows for `to_arviz`. Its file does not.
    """

    def __init__(
        self, model: LinearModel, cohort: Cohort, outcome: str, forced: tuple[str, ...]
    ) -> None:
        self._cohort, self._forced = cohort, forced
        models = with_distributions({outcome: model}, cohort.table, cohort.outcomes)
        self.models_ = with_noise(models, cohort.table, cohort.outcomes)
        self.selected_ = list(dict.fromkeys([*forced, *model.encoder.names]))
        self.candidates_, self.notes_ = list(self.selected_), []
        self.columns_in_, self.time_units_ = list(cohort.columns), dict(cohort.time_units)
        self.typed_labels_ = dict(cohort.typed_labels)
        known = [name for name in self.inputs_ if name in cohort.notations]
        self.notations_ = {name: asdict(cohort.notations[name]) for name in known}

    def __repr__(self) -> str:
        model, terms = self.model_of(), listed(self.selected_) or "no terms"
        return (
            f"<Submodel of {model.family.describe()}: {terms}, {counted(len(model.base), 'draw')}>"
        )

    def get_params(self, deep: bool = False) -> Mapping[str, Any]:
        return {"terms": self.selected_}

    def _findings(self) -> Account:
        described = Account(procedure=PROCEDURE, imputation=IMPUTATION, chosen_beforehand=True)
        terms = self.selected_
        return replace(described, forced=list(self._forced), candidates=terms, selected=terms)

    def to_arviz(self) -> Any:
        """The projected draws for ArviZ, as one chain.

        Returns
        -------
        InferenceData or DataTree
            With posterior predictive draws and the log-likelihood of the training rows.
        """
        from bayesel.reference.for_arviz import of_submodel  # loading a file needs none of it

        ((name, model),) = self.models_.items()
        return of_submodel(model, self._cohort, name)
