"""A model from the literature, given as its equation or as a column of its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel import outputs
from bayesel.data.columns import as_factor, as_numbers
from bayesel.data.findings import refuse_rows
from bayesel.data.labels import name_list
from bayesel.data.plain import plain
from bayesel.data.problems import Problems
from bayesel.design.expressions import Expression, evaluate
from bayesel.design.limits import hold, learn_limits, wild_notes
from bayesel.design.moments import learn_filler
from bayesel.design.published import LinearPredictor, Piece
from bayesel.errors import (
    DataError,
    FitError,
    Message,
    counted,
    listed,
    require_known,
    require_share,
)
from bayesel.families import FAMILIES, Family
from bayesel.families.baseline import Baseline
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel, with_distributions
from bayesel.methods.account import Account
from bayesel.methods.base import IMPUTATIONS
from bayesel.methods.existing import Existing, Horizons, unfitted
from bayesel.methods.score_model import ScoreModel
from bayesel.methods.workspace import Workspace
from bayesel.wording import joined

SMALLEST = 1e-15


@dataclass(frozen=True)
class Published:
    """A model from the literature, for `validate`, `compare` or an update.

    Give its equation, or a column that holds each patient's predicted risk.

    Parameters
    ----------
    equation : str, default=None
        The linear predictor, in the columns of X: "-5.2 + 0.03 * age + 0.8 * log(crp)". It may
        hold products, powers, min and max, and comparisons such as (age >= 65) or (sex == 'male').
        A missing input is predicted from the others, without the outcome.
    family : str or Family, default=None
        What it predicts. By default, the study's outcome with its usual link.
    column : str, default=None
        In place of an equation, the column of X with its risks, from 0 to 1, or its means. For
        survival they are by the horizon. The column is no candidate for another method.
    baseline_risk : float or dict, default=None
        For survival, the risk by the horizon where the equation is 0, which is 1 minus the
        baseline survival. A dict gives one for each time. Without it, the equation only ranks.
    ranks_only : bool, default=False
        Whether it is a score, such as a sum of points, that gives no risk: higher is worse. Only
        its discrimination is then measured.
    trust : list of str, default=None
        Columns whose extreme values are real, so that none is held or taken as a missing code.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> score = bs.Published("-15 + `mean radius`", family="binomial")
    >>> results = bs.validate({"radius": score}, X, 1 - benign, resamples=50)
    >>> results.summary().query("metric == 'auc'")["estimate"].round(2).tolist()
    [0.94]
    """

    equation: str | None = None
    family: str | Family | None = None
    _: KW_ONLY
    column: str | None = None
    baseline_risk: float | Mapping[float, float] | None = None
    ranks_only: bool = False
    trust: Sequence[str] | None = None

    def __post_init__(self) -> None:
        problems, given = Problems(), [v for v in (self.equation, self.column) if v is not None]
        if len(given) != 1 or not isinstance(given[0], str):
            problems.add("Published needs either an equation or column=, as text.")
        elif self.equation is not None:
            with problems.noting():
                LinearPredictor.parse(self.equation)
        if self.family is not None and not isinstance(self.family, Family):
            with problems.noting():
                require_known(self.family, list(FAMILIES), "family")
        if self.baseline_risk is not None:
            if self.column is not None or self.ranks_only:
                problems.add("baseline_risk goes with an equation that gives risks.")
            with problems.noting():
                _check_baseline(self.baseline_risk)
        problems.refuse()

    def update(self, X: object, y: object, how: str = "intercept", **options: Any) -> Any:
        """Recalibrate it to these patients, as a fitted model's `update` does.

        Parameters
        ----------
        X : DataFrame
            The patients, with the columns that it reads.
        y : Series, DataFrame or array
            Their outcome.
        how : {"intercept", "slope"}, default="intercept"
            Whether to refit the intercept or baseline hazard alone, or one factor for all the
            slopes too.
        **options : dict
            Those of `compare`, such as `family`, `horizon` and `schemes`.

        Returns
        -------
        SavedModel
            The updated model, with its `validation_` and its `updates_`.
        """
        return outputs.update_model(self, X, y, how, **options)


def _check_baseline(given: object) -> None:
    if not isinstance(given, Mapping):
        require_share(given, "baseline_risk")
        return
    if not given or not all(isinstance(time, Real) and 0 < float(time) < np.inf for time in given):
        raise DataError(f"baseline_risk: give a risk for each positive time, not {given!r}.")
    for risk in given.values():
        require_share(risk, "baseline_risk")
    if (np.diff([given[time] for time in sorted(given)]) <= 0).any():
        raise DataError("baseline_risk must rise with time. It is 1 minus the baseline survival.")


def _check_predictions(column: pd.Series, family: Family) -> None:
    if family.predicts_risk:
        advice = "a risk must lie from 0 to 1, so divide percentages by 100, or give points as "
        problem = Message(f"{advice}a score that only ranks", options=["ranks_only"])
        refuse_rows(column, ~column.between(0, 1).to_numpy(), problem)
    refuse_rows(column, column.to_numpy() < family.least_mean, "a mean cannot be negative")


class PublishedModel(Existing):
    """A `Published` within a study. A split's training rows teach it only how to fill gaps."""

    selects = False
    precedence = 3

    def __init__(self, given: Published) -> None:
        self.given, self.family = given, given.family
        text = given.equation or f"`{given.column}`"
        self._predictor = LinearPredictor.parse(text)
        self._levels: dict[str, list[str]] = {}
        self._trusted, self._horizons = list(map(str, name_list(given.trust))), [1.0]
        for name in self._trusted:
            require_known(name, self.columns, "trust")

    @property
    def columns(self) -> list[str]:
        has_exposure = self.given.equation and hasattr(self, "_outcome")
        exposure = self._outcome.input_columns if has_exposure else ()
        return list(dict.fromkeys([*self._predictor.numbers, *self._predictor.labels, *exposure]))

    @property
    def factors(self) -> list[str]:
        return list(self._predictor.labels)

    @property
    def private_columns(self) -> list[str]:
        return self.columns if self.given.column else []

    @property
    def terms(self) -> list[str]:
        return self._linked().encoded(self._levels)[0].names

    def usual_horizons(self, outcome: str) -> list[float]:
        risks = self.given.baseline_risk
        return list(map(float, risks)) if isinstance(risks, Mapping) else []

    def check_update(self, how: str) -> None:
        if self.given.ranks_only and how != "slope":
            raise DataError("A score that only ranks has no scale of its own: use how='slope'.")

    def origin(self) -> dict[str, Any]:
        parts = {name: value for name, value in vars(self.given).items() if name != "family"}
        return {"method": "Published"} | plain({k: v for k, v in parts.items() if v})

    @property
    def _ranks_only(self) -> bool:
        lacks_baseline = self._outcome.needs_time and self.given.baseline_risk is None
        return self.given.ranks_only or (lacks_baseline and self.given.column is None)

    def scores(self, metric: Any) -> bool:
        if self._ranks_only:
            return metric.ranks or metric.name == "terms"
        # A mean alone is no distribution.
        has_spread = not self._outcome.needs_time and len(self._outcome.base_names) > 1
        return metric.name != "log_score" or not has_spread

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        problems, read = Problems(), dict[str, Any]()
        table = self._present(table, problems)
        for name, column in table.items():
            with problems.noting():
                is_factor = name in self._predictor.labels
                read[name] = as_factor(column).array if is_factor else as_numbers(column)
                if pd.isna(read[name]).all():
                    raise DataError(f"Column {name!r} is empty.")
                if self.given.column:
                    refuse_rows(column, np.isnan(read[name]), "the prediction is missing")
                if is_factor:
                    known = [*self._levels.get(name, ()), *read[name].categories]
                    self._levels[name] = list(dict.fromkeys(known))
        problems.refuse()
        found = pd.DataFrame(read, table.index)
        held = hold(self._limits(found), dict(found.items()))[0]
        for name, expression in self._predictor.expressions.items():
            with problems.noting():
                evaluate(expression, held, name)
        with problems.noting():
            self._predictor.encoded(self._levels)
        if self.given.column and not self.given.ranks_only and hasattr(self, "_outcome"):
            with problems.noting():
                _check_predictions(found[self.given.column], self._outcome)
        problems.refuse()
        return found

    def _limits(self, table: pd.DataFrame) -> tuple[Any, ...]:
        numbers = [] if self.given.column else self._predictor.numbers
        return learn_limits({name: table[name] for name in numbers}, self._trusted)

    def match(self, families: Mapping[str, Family]) -> None:
        if len(families) > 1:
            raise DataError(f"It predicts one outcome, and the study has {listed(families)}.")
        ((self._name, family),) = families.items()
        self._outcome, stated = unfitted(family), self.given.family
        if family.input_levels:  # it has one baseline for all
            self._outcome = replace(self._outcome, strata=None, levels=())  # type: ignore[call-arg]
        if family.predicts_categories:
            raise DataError(f"It cannot give a probability for each class of {family.describe()}.")
        if stated is not None:
            own = FAMILIES[stated] if isinstance(stated, str) else stated
            if own.link is not family.link:
                raise DataError(f"It is {own.name}, but the outcome is {family.describe()}.")
        if self.given.baseline_risk is not None and not family.needs_time:
            raise DataError(f"baseline_risk applies to survival, not to {family.describe()}.")

    def check_horizons(self, horizons: Horizons) -> None:
        times, risks = horizons.get(self._name, ()), self.given.baseline_risk
        if isinstance(risks, Mapping):
            if lacking := [f"{time:g}" for time in times if time not in risks]:
                raise DataError(
                    f"It has a baseline risk by {joined(f'{time:g}' for time in risks)}, but none "
                    f"by the horizon {joined(lacking)}."
                )
        elif len(times) > 1 and not self._ranks_only:
            raise DataError("Its risks are by one time, and there are several horizons.")
        self._horizons = list(times)

    @property
    def needs_horizon(self) -> bool:  # type: ignore[override]
        is_timed = self._outcome.needs_time and not self._ranks_only
        return is_timed and not isinstance(self.given.baseline_risk, Mapping)

    def fit_cohort(self, cohort: Cohort, workspace: Workspace) -> Self:
        table, given = cohort.table, self.given
        self.notes_, self.warnings_ = [], []
        if empty := [name for name, count in table[self.columns].count().items() if not count]:
            raise FitError(f"The training rows have no value of {listed(empty)}.")
        predictor, limits = self._linked(), self._limits(table)
        encoder, slopes = predictor.encoded(self._levels)
        columns, wild = hold(limits, {name: table[name] for name in self.columns})
        filler = learn_filler(encoder, encoder.observe(columns, len(table)))
        family, base = self._base(predictor.intercept)
        encoder = replace(encoder, limits=limits, filler=filler)
        model: Any = LinearModel(family, encoder, base[None], slopes[None, :, None])
        if self._ranks_only or given.column:
            model = ScoreModel(model, None if self._ranks_only else given.column)
        self.models_ = {self._name: model}
        if not workspace.brief:
            self.models_ = with_distributions(self.models_, table, cohort.outcomes)
        self.selected_ = self.candidates_ = encoder.names
        for one in limits:
            for note in (
                wild_notes(one, table[one.name][wild[one.name]]) if one.name in wild else ()
            ):
                self._warn(note)
        if gaps := int(table[self.columns].isna().any(axis=1).sum()):
            self._warn(
                f"An input is missing in {counted(gaps, 'row')}, and is predicted from the other "
                "inputs in this cohort, without the outcome."
            )
        for name, others in self._predictor.unnamed(self._levels).items():
            if len(others) > 1:  # one of them may be a slip, or another spelling of a named one
                self.notes_.append(f"Its equation treats {listed(others)} of {name!r} alike.")
        if self._ranks_only:
            lacking = "" if given.ranks_only else "Without a baseline risk it only ranks patients. "
            self.notes_.append(f"{lacking}It gives no risks, so only discrimination is measured.")
        return self

    def _linked(self) -> LinearPredictor:
        """The equation, or that which turns a column of predictions into a linear predictor."""
        name, family = self.given.column, self._outcome
        if name is None or self._ranks_only or family.link.name == "identity":
            return self._predictor
        least: Expression = ("max", name, SMALLEST)
        rest: Expression = ("max", ("-", 1.0, name), SMALLEST)
        inner = {
            "log": least,
            "logit": ("/", least, rest),
            "cloglog": ("-", 0.0, ("log1p", ("-", 0.0, ("min", least, 1 - SMALLEST)))),
        }
        number = f"{family.link.name}({name})", ("log", inner[family.link.name])
        return LinearPredictor(0.0, {Piece((number,)): 1.0})

    def _base(self, intercept: float) -> tuple[Family, np.ndarray]:
        """A noise scale, which no paper gives with its equation, is 1 and is never scored."""
        family, risks = self._outcome, self.given.baseline_risk
        if not family.needs_time:
            if self.given.column and family.input_columns:  # a given mean includes the exposure
                family = FAMILIES[family.name](column=family.column)
            return family, np.append(intercept, np.ones(len(family.base_names) - 1))
        if not isinstance(risks, Mapping):
            risks = {max(self._horizons): 1 - np.exp(-1) if risks is None else risks}
        times = tuple(sorted(map(float, risks)))
        hazards = -np.log1p(-np.array([risks[time] for time in times]))
        baseline = Baseline(times=times, first_event=times[0], follow_up=times[-1])
        family = replace(family, baseline=baseline)  # type: ignore[call-arg]
        return family, intercept + np.log(np.diff(hazards, prepend=0))

    def _generative(self, outcome: str | None) -> LinearModel:
        model = super()._generative(outcome)
        if len(model.family.base_names) > model.family.n_intercepts:
            raise DataError(
                "A published equation does not say how far outcomes vary about their mean. "
                "Estimate that with update(X, y)."
            )
        return model

    def developed(self) -> Account:
        given = self.given
        what = f"the predictions in the column {given.column}" if given.column else given.equation
        risks = given.baseline_risk
        if isinstance(risks, Mapping):
            what = f"{what}, with a baseline risk of " + joined(
                f"{risk:g} by time {time:g}" for time, risk in risks.items()
            )
        elif risks is not None:
            what = f"{what}, with a baseline risk of {risks:g}"
        return Account(
            procedure=f"was a published model: {what}",
            imputation="no prediction was missing" if given.column else IMPUTATIONS["chained"],
            holds_extremes=given.column is None,
            selects=False,
            precedence=self.precedence,
        )
