"""How many patients it takes to develop a prediction model, or to validate one."""

from dataclasses import dataclass
from math import ceil, inf
from numbers import Real

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from bayesel.data.columns import predictor_table
from bayesel.data.frames import as_table
from bayesel.design import DesignOptions, learn_design
from bayesel.design.formula import parse_candidates
from bayesel.errors import DataError, counted, require_count, require_share
from bayesel.validation import size_criteria as criteria
from bayesel.validation.size_criteria import DEFAULT_SHARE, Needs

SHRINKAGE = 0.9
ASSUMED = f"{DEFAULT_SHARE:.0%} of the largest possible R², for want of an estimate"


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize:
    """What `sample_size` found. Print it to read it.

    Parameters
    ----------
    rows : int
        The patients needed, which is the most that any criterion asks.
    events : int or None
        The events expected among them.
    criteria : DataFrame
        criterion, rows.
    parameters : int or None
        The candidate parameters, for a development cohort.
    r2 : float
        The R² that was given, converted or assumed.
    basis : str
        The performance that was assumed, in words.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.sample_size(parameters=24, prevalence=0.174, r2=0.288).criteria["rows"].tolist()
    [623, 662, 221]
    """

    rows: int
    events: int | None
    criteria: pd.DataFrame
    parameters: int | None
    r2: float
    basis: str

    @classmethod
    def of(
        cls, needs: Needs, share: float | None, parameters: int | None, r2: float, basis: str
    ) -> "SampleSize":
        rows = max(needs.values())
        events = None if share is None else ceil(round(rows * share, 9))
        table = pd.DataFrame(needs.items(), columns=["criterion", "rows"])
        return cls(rows, events, table, parameters, r2, basis)

    def __repr__(self) -> str:
        task = "Validating a model"
        if self.parameters is not None:
            task = f"Developing a model of {counted(self.parameters, 'candidate parameter')}"
        events = "" if self.events is None else f", with {counted(self.events, 'event')}"
        lines = [f"{rows:>9,}  {name}" for name, rows in self.criteria.itertuples(index=False)]
        first = f"{task} needs {self.rows:,} patients{events}."
        return "\n".join([first, *lines, f"This assumes {self.basis}."])


@dataclass(frozen=True)
class Categories:
    """A yes-or-no outcome, with the event second, or one of more categories."""

    shares: tuple[float, ...]

    @property
    def events_per_row(self) -> float | None:
        return self.shares[1] if len(self.shares) == 2 else None

    @property
    def largest_r2(self) -> float:
        return criteria.largest_r2(np.array(self.shares))

    def r2_of(self, auc: float) -> float:
        return criteria.r2_of_auc(auc, self.shares[1])

    def to_develop(self, parameters: int, r2: float, shrinkage: float) -> Needs:
        needs = criteria.against_overfitting(parameters, r2, self.largest_r2, shrinkage)
        return needs | criteria.for_risk(np.array(self.shares))

    def to_validate(self, r2: float) -> Needs:
        needs = criteria.for_events(min(self.shares))
        if len(self.shares) > 2:
            return needs
        return criteria.to_validate_risks(self.shares[1], _auc_of(self, r2)) | needs


@dataclass(frozen=True)
class Times:
    """A time to an event. `risk` is that by the horizon, and `known` the share whose state then
    censoring leaves known, in effect.
    """

    rate: float
    horizon: float
    follow_up: float
    risk: float
    known: float

    @classmethod
    def planned(cls, rate: float, horizon: float, follow_up: float) -> "Times":
        """With exponential times to the event and to censoring, by Greenwood's formula."""
        if rate * follow_up > 1:
            raise DataError(
                f"A rate of {rate:g} over a mean follow_up of {follow_up:g} is more than one event "
                "a patient. Give both in the same unit of time."
            )
        risk = float(-np.expm1(-rate * horizon))
        variance = (1 - risk) ** 2 * rate * follow_up * np.expm1(min(horizon / follow_up, 30))
        return cls(rate, horizon, follow_up, risk, min(risk * (1 - risk) / variance, 1))

    @property
    def events_per_row(self) -> float:
        return self.rate * self.follow_up

    @property
    def largest_r2(self) -> float:
        return criteria.largest_survival_r2(self.events_per_row)

    def r2_of(self, auc: float) -> float:
        return criteria.r2_of_c(auc, self.events_per_row)

    def to_develop(self, parameters: int, r2: float, shrinkage: float) -> Needs:
        needs = criteria.against_overfitting(parameters, r2, self.largest_r2, shrinkage)
        return needs | criteria.for_survival_risk(self.rate, self.horizon, self.follow_up)

    def to_validate(self, r2: float) -> Needs:
        """As for the yes-or-no outcome at the horizon, with more rows for those censored.

        The slope is of a Cox model, and so rests on all the events.
        """
        needs = criteria.to_validate_risks(self.risk, _auc_of(self, r2), 1 / self.known)
        needs |= criteria.for_cox_slope(r2, self.events_per_row)
        return needs | criteria.for_events(self.events_per_row)


@dataclass(frozen=True)
class Numbers:
    """`variation` is the standard deviation over the mean, where the mean's precision matters."""

    variation: float | None
    events_per_row = None
    largest_r2 = 1.0

    def r2_of(self, auc: float) -> float:
        raise DataError("auc does not apply to a continuous outcome. Give r2.")

    def to_develop(self, parameters: int, r2: float, shrinkage: float) -> Needs:
        return criteria.for_numbers(parameters, r2, self.variation, shrinkage)

    def to_validate(self, r2: float) -> Needs:
        return criteria.to_validate_numbers(r2)


Kind = Categories | Times | Numbers


def _auc_of(kind: Kind, r2: float) -> float:
    highest = 1 - 1e-6
    if kind.r2_of(highest) <= r2:
        return highest
    return float(brentq(lambda auc: kind.r2_of(auc) - r2, 0.5, highest, xtol=1e-14))


def needed(
    kind: Kind,
    parameters: int | None,
    r2: float | None = None,
    auc: float | None = None,
    shrinkage: float = SHRINKAGE,
) -> SampleSize:
    """For development or, without `parameters`, for validation."""
    if auc is not None:
        r2, basis = kind.r2_of(auc), f"an AUC or C of {auc:.3g}"
    elif r2 is None:
        r2, basis = DEFAULT_SHARE * kind.largest_r2, ASSUMED
    elif r2 < kind.largest_r2:
        basis = f"an R² of {r2:.3g}"
    else:
        raise DataError(
            f"r2 is {r2:g}, but Cox and Snell's R² cannot reach {kind.largest_r2:.3g} for this "
            "outcome. If yours is Nagelkerke's, multiply it by that."
        )
    needs = (
        kind.to_validate(r2) if parameters is None else kind.to_develop(parameters, r2, shrinkage)
    )
    return SampleSize.of(needs, kind.events_per_row, parameters, r2, basis)


def count_parameters(data: object, formula: str | None) -> int:
    """The columns that the terms make of this table, missing indicators included."""
    options = DesignOptions(formula=None if formula is None else parse_candidates(formula))
    table = predictor_table(as_table(data), options.named_columns)[0]
    return len(learn_design(table, options).encoder.columns)


def sample_size(
    parameters: int | None = None,
    *,
    prevalence: float | None = None,
    rate: float | None = None,
    horizon: float | None = None,
    follow_up: float | None = None,
    mean: float | None = None,
    sd: float | None = None,
    r2: float | None = None,
    auc: float | None = None,
    formula: str | None = None,
    data: object = None,
    shrinkage: float = SHRINKAGE,
    validation: bool = False,
) -> SampleSize:
    """The patients needed to develop a prediction model, or to validate one.

    Describe the outcome by `prevalence`, by `rate`, `horizon` and `follow_up`, or by `mean` and
    `sd`. Without `r2` or `auc`, the model is taken to explain 15% of the largest possible R².

    Parameters
    ----------
    parameters : int, default=None
        The candidate parameters before any selection, without the intercept.
    prevalence : float, default=None
        The share of patients with a yes-or-no outcome.
    rate : float, default=None
        Events per patient and unit of time.
    horizon : float, default=None
        The time by which the risk is predicted.
    follow_up : float, default=None
        The mean time until the event or censoring.
    mean : float, default=None
        The mean of a continuous outcome. If it is 0, its relative precision is no criterion.
    sd : float, default=None
        Its standard deviation.
    r2 : float, default=None
        The R² that is expected in new patients: Cox and Snell's, unless the outcome is continuous.
    auc : float, default=None
        In place of `r2`, the expected AUC, or C for survival.
    formula : str, default=None
        The candidate terms, such as "ns(age, df=3) + stage * sex", to be counted in `data`.
    data : DataFrame, default=None
        In place of `parameters`, a table that shows the predictors' types and levels. Without a
        formula each column is a term.
    shrinkage : float, default=0.9
        The least calibration slope to be expected in new patients.
    validation : bool, default=False
        Whether the cohort is to validate a model, for which `parameters` do not matter.

    Returns
    -------
    SampleSize
        With `rows`, `events` and the table `criteria`.

    References
    ----------
    Riley and others (2020). Calculating the sample size required for developing a clinical
    prediction model. BMJ 368, m441.

    Riley and others (2021). Minimum sample size for external validation of a clinical prediction
    model with a binary outcome. Statistics in Medicine 40, 4230-4251.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.sample_size(parameters=24, prevalence=0.174, r2=0.288).rows
    662
    """
    kind = _kind(prevalence, {"rate": rate, "horizon": horizon, "follow_up": follow_up}, mean, sd)
    if r2 is not None and auc is not None:
        raise DataError("Give r2 or auc, not both.", options=["r2", "auc"])
    require_share(shrinkage, "shrinkage")
    if r2 is not None:
        _require_between(r2, "r2", 1e-6, 1)
    if auc is not None:
        _require_between(auc, "auc", 0.5, 1)
    if validation:
        if not (parameters is None and formula is None and data is None):
            raise DataError("The size of a validation cohort does not depend on the parameters.")
        return needed(kind, None, r2, auc)
    if formula is not None and data is None:
        raise DataError("A formula's parameters depend on its factors' levels, so give data too.")
    if (parameters is None) == (data is None):
        raise DataError(
            "Give either the number of candidate parameters, or data in which to count them.",
            options=["parameters"],
        )
    parameters = count_parameters(data, formula) if parameters is None else parameters
    require_count(parameters, "parameters")
    return needed(kind, int(parameters), r2, auc, shrinkage)


def _require_between(value: object, option: str, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        span = f"between {low:g} and {high:g}" if high < inf else f"above {low:g}"
        raise DataError(f"{option} must be a number {span}, not {value!r}.", options=[option])
    return float(value)


def _kind(
    prevalence: float | None, times: dict[str, float | None], mean: float | None, sd: float | None
) -> Kind:
    is_timed = any(value is not None for value in times.values())
    is_number = mean is not None or sd is not None
    if (prevalence is not None) + is_timed + is_number != 1:
        raise DataError(
            "Describe one outcome: yes-or-no by its prevalence, a time to event by its rate, "
            "horizon and follow_up, or a continuous one by its mean and sd.",
            options=["prevalence", *times, "mean", "sd"],
        )
    if is_timed:
        return Times.planned(*(_require_between(v, name, 0, inf) for name, v in times.items()))
    if is_number:
        size, spread = _require_between(mean, "mean", -inf, inf), _require_between(sd, "sd", 0, inf)
        return Numbers(spread / abs(size) if size else None)
    share = _require_between(prevalence, "prevalence", 0, 1)
    return Categories((1 - share, share))
