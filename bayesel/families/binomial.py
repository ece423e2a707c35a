"""Yes-or-no outcomes, or counts of events among trials, with the logit link."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln, logit, xlogy

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.data.labels import label_text, truth_key
from bayesel.data.spellings import match_labels
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, listed
from bayesel.families.base import ALL, Data, Family, Members, Outcome, Tensor, of_members
from bayesel.families.censoring import weights_at
from bayesel.families.glm import CanonicalGLM
from bayesel.families.labels import Label, label_codes, labels_of, obvious_event
from bayesel.families.links import LOGIT, clipped_logit, softplus_and_expit
from bayesel.families.survival import Survival
from bayesel.runtime import Array

ROWS_IN_A_PRODUCT = 32


@shared_parameters()
@dataclass(frozen=True)
class Binomial(Family):
    """A yes-or-no outcome, or events among trials, with the logit link and odds ratios.

    This is the default for an outcome with two values.

    Parameters
    ----------
    event : str, number or bool, default=None
        The label whose risk is predicted. It is inferred only where no reader could take it the
        other way, as for 0/1, yes/no or dead/alive.
    trials : str, default=None
        A column of y that holds each row's number of trials. The outcome then counts events.
    non_event : str, number or bool, default=None
        The other label. It is found from the data.
    timed : Survival, default=None
        Set by `Within`: the time to an event from which the outcome is read.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"smoker": [0, 0, 0, 1, 1, 1]})
    >>> y = ["relapse", "well", "well", "relapse", "relapse", "well"]
    >>> model = bs.Full(family=bs.Binomial(event="relapse")).fit(X, y)
    >>> model.summary()["estimate"].round(2).tolist()
    [4.0]
    """

    event: Label | None = None
    trials: str | None = None
    non_event: Label | None = None
    timed: Survival | None = field(default=None, kw_only=True, repr=False)

    name = "binomial"
    regression = "logistic regression"
    kind = "binary"
    ratio = "odds_ratio"
    link = LOGIT
    quantity = "risk"
    has_classes = True
    predicts_risk = True

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        if self.timed is not None:
            return self.timed.outcome_columns
        return (str(self.column), *filter(None, [self.trials]))

    @property
    def time_column(self) -> str | None:
        return None if self.timed is None else self.timed.time

    @property
    def may_be_overdispersed(self) -> bool:
        return self.trials is not None

    @property
    def labels(self) -> tuple[Label, ...]:
        return (
            (0, 1) if self.event is None or self.non_event is None else (self.non_event, self.event)
        )

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        family = super().resolve(y, name)
        if self.trials is not None and self.event is not None:
            raise DataError("Binomial: give event= for labels or trials= for counts, not both.")
        if self.non_event is not None and self.event is None:
            raise DataError("Binomial: name the event with event=. The other label follows.")
        if self.trials is not None or self.non_event is not None or self.timed is not None:
            return family
        column = y[family.column]
        labels = labels_of(column)
        if len(labels) != 2:
            counts = column.value_counts()
            found = ", ".join(f"{count} rows of {label!r}" for label, count in counts[:6].items())
            raise DataError(
                f"A binomial outcome needs two values, but {family.column!r} has "
                f"{len(labels)}: {found}."
            )
        event = obvious_event(labels) if self.event is None else self.event
        if event is None:
            raise DataError(
                f"Which value of {family.column!r} is the event, {labels[0]!r} or {labels[1]!r}? "
                f"Say so with Binomial(event={labels[1]!r}).",
                options=["event"],
            )
        (place,) = match_labels([label_text(event)], [label_text(one) for one in labels], truth_key)
        if place is None:
            raise DataError(f"event: {family.column!r} has {listed(labels)}, but no {event!r}.")
        return replace(family, non_event=labels[1 - place], event=labels[place])

    def describe(self) -> str:
        if self.timed is not None:
            return f"{self.column} within {self.timed.within:g} of {self.timed.time} (binomial)"
        if self.trials is not None:
            return f"{self.column} out of {self.trials} (binomial)"
        return f"{self.column} (binomial, event: {label_text(self.event)})"

    def titles(self, name: str) -> list[str]:
        if self.timed is not None:
            by = f"{self.timed.time} = {self.timed.within:g}"
            return [f"{title} by {by}" for title in self.timed.titles(name)]
        if self.trials:
            return [f"Probability of {name} in one trial"]
        return [f"Probability of {name} = {self.code_names[1]}"]

    def row_factors(self, y: pd.DataFrame, weights: Array) -> Array:
        """Where another cohort loses patients before the time, those who remain stand for them."""
        if self.timed is None or self.timed.within is None:
            return super().row_factors(y, weights)
        return weights_at(self.timed.read(y, y).weighted(weights), self.timed.within)

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        if self.timed is not None:
            return Outcome.of(self.timed.read(y, table).y == 1)
        if self.trials is None:
            return Outcome.of(label_codes(y[self.column], self.labels))
        events = complete_numbers(y, str(self.column), "count of events")
        trials = complete_numbers(y, self.trials, "count of trials")
        refuse_rows(y[self.trials], (trials < 1) | (trials % 1 != 0), "trials must be 1, 2, ...")
        impossible = (events < 0) | (events > trials) | (events % 1 != 0)
        refuse_rows(y[self.column], impossible, "events must be a count no larger than the trials")
        return Outcome.of(events / trials, trials=trials)

    def fold_labels(self, outcome: Outcome) -> Array:
        return (outcome.y > 0).astype(int) + (outcome.y == 1)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        return {"events": int((outcome.y > 0).sum()), "non-events": int((outcome.y < 1).sum())}

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        return {"events": outcome.y * outcome.trials}

    def calibration_predictor(self, mean: Array, index: Array, offset: Array) -> Array:
        return clipped_logit(mean)

    def dispersion(self, base: Array) -> Array:
        return np.zeros((len(base), 1))

    def dispersed(self, mean: Array, dispersion: Array, trials: Array) -> Any:
        """The beta-binomial."""
        from scipy import stats

        if not dispersion.any():
            return stats.binom(trials.astype(int), mean)
        risk, dispersion = np.clip(mean, 1e-9, 1 - 1e-9), np.maximum(dispersion, 1e-6)
        # The log odds of a beta variable have a variance of about 1 / a + 1 / b.
        a, b = 1 / (dispersion * (1 - risk)), 1 / (dispersion * risk)
        return stats.betabinom(trials.astype(int), a, b)

    def pointwise(self, outcome: Outcome) -> "Logistic":
        return Logistic(self, outcome)


class Logistic(CanonicalGLM):
    def cumulant(self, linear: Array) -> tuple[Array, Array]:
        return softplus_and_expit(linear)

    def summed_cumulant(self, linear: Array) -> tuple[Array, Array]:
        """One logarithm serves a product of many rows, unless that could overflow."""
        if (self.weights != 1).any() or linear.max(initial=0) * ROWS_IN_A_PRODUCT > 680:
            return super().summed_cumulant(linear)
        odds = np.exp(linear)
        total = odds + 1
        starts = np.arange(0, linear.shape[1], ROWS_IN_A_PRODUCT)
        products = np.multiply.reduceat(total, starts, axis=1)
        return np.log(products).sum(axis=1), np.divide(odds, total, out=odds)

    def variance(self, linear: Array) -> Array:
        smaller = np.exp(-np.abs(linear))
        return smaller / (1 + smaller) ** 2

    def overdispersion(self, theta: Array, n_parameters: float) -> float:
        risk, trials = self.cumulant(self._linear(theta))[1][0], self.outcome.trials
        return self._pearson_test(
            risk, risk * (1 - risk), 1 - 2 * risk, 1 - 1 / trials, n_parameters
        )

    def rough_base(self) -> Array:
        events, total = self.weights @ self.outcome.y, self.weights.sum(axis=1)
        return logit((events + 0.01) / (total + 0.02))[:, None]

    def _log_choices(self) -> Array:
        trials, events = self.outcome.trials, self.outcome.trials * self.outcome.y
        return gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)

    def log_density(self, eta: Array, base: Array) -> Array:
        linear = self.linear(eta, base)
        each = self.outcome.y * linear - self.cumulant(linear)[0]
        trials = self.outcome.trials
        return each if (trials == 1).all() else trials * each + self._log_choices()

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        return value + of_members(self.weights, members) @ (
            self._log_choices() / self.outcome.trials
        )

    def saturated(self) -> float:
        y = self.outcome.y
        return float(self.weights[0] @ (xlogy(y, y) + xlogy(1 - y, 1 - y)))

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm

        trials, linear = self.outcome.trials, base[0] + eta[:, 0] + self.outcome.offset
        if (trials == 1).all():
            return pm.Bernoulli.dist(logit_p=linear), self.outcome.y.astype(int)
        events = np.rint(self.outcome.y * trials).astype(int)
        return pm.Binomial.dist(trials.astype(int), logit_p=linear), events

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import softplus, with_intercept

        intercept, linear = with_intercept(data, slopes)
        return intercept, (data["weights"] * (data["y"] * linear - softplus(linear))).sum()
