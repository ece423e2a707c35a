"""What every family provides: a `Family` reads an outcome and predicts it, and makes the
`Likelihood` that the solvers fit. Each refers to the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesel.errors import DataError, listed, require_known
from bayesel.families.outcome import Outcome
from bayesel.families.products import linear_predictors
from bayesel.families.traits import Traits
from bayesel.runtime import Array

Tensor = Any  # PyTensor's
Data = Mapping[str, Tensor]
Members = Array | slice
RowScore = tuple[Array, Array, Array]
RowDensity = Callable[[Array, Array], Array]
ALL = slice(None)
INTERCEPT_SD = 5.0


def of_members(values: Array, members: Members) -> Array:
    """The members' rows of `values`, where a single row serves them all."""
    return values if len(values) == 1 else values[members]


@dataclass(frozen=True)
class Family(Traits, ABC):
    """One kind of outcome. It holds plain values only, so that it can be cloned and stored.

    A model's parameters are its `base` (intercepts, a baseline hazard, a noise scale) and its
    slopes. `eta` is the slopes' contribution alone: draws x rows x `width`.
    """

    def with_inputs(self, table: pd.DataFrame) -> Self:
        """This family with what it must learn of its `input_columns`."""
        return self

    def row_factors(self, y: pd.DataFrame, weights: Array) -> Array:
        """What multiplies each row's weight: 0 if its cells, though filled, give no outcome."""
        return np.ones(len(y))

    def reading_notes(self, outcome: Outcome) -> list[str]:
        """What a reader should know of how the outcome was taken."""
        return []

    def resolve(self, y: pd.DataFrame, name: str | None = None) -> Self:
        """This family with what it must learn of the labels: its column, its event level."""
        column = self.column or (name if name in y.columns else None)
        if column is None:
            others = [c for c in y.columns if c not in self.outcome_columns]
            if len(others) != 1:
                raise DataError(
                    f"y has the columns {listed(y.columns)}. Name the outcome with column=, or "
                    "give a dict of families with one entry for each outcome."
                )
            column = others[0]
        family = replace(self, column=column)
        for needed in family.outcome_columns:
            require_known(needed, list(y.columns), "The outcome column")
        return family

    @abstractmethod
    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        """The outcome of rows that have one. A value that cannot be right is an error."""

    def offset_of(self, table: pd.DataFrame) -> Array:
        """What `mean` needs of each row besides eta: an offset, or for survival its stratum."""
        return np.zeros(len(table))

    def fold_labels(self, outcome: Outcome) -> Array:
        """Labels that folds should share out evenly."""
        return outcome.y.astype(int) if self.code_names else np.zeros(len(outcome), int)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        """The rows of each kind that every fold needs, such as events and non-events."""
        return {"rows": len(outcome)}

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        """Each row's number of "events" and of "competing" ones, where the family has them."""
        return {}

    def limiting_size(self, outcome: Outcome) -> float:
        """The rows of the scarcest class, which limit how many slopes can be estimated."""
        return min(self.class_counts(outcome).values())

    def checked_time(self, time: float | None) -> float | None:
        """The time of a prediction, which is refused if a fitted model cannot give it."""
        if time is not None:
            raise DataError(f"A time applies to survival outcomes, not to a {self.name} one.")
        return None

    def check(self, outcome: Outcome) -> None:
        """Refuse an outcome that leaves nothing to learn."""
        counts = self.class_counts(outcome)
        if not all(counts.values()):
            found = " and ".join(f"{count} {name}" for name, count in counts.items())
            raise DataError(
                f"The outcome {self.describe()} has {found}: a class is absent, so nothing can "
                "be fitted."
            )

    def rounded(self, y: Array) -> Array:
        """NUTS amplifies the last digit, so without rounding a change of units would show."""
        return np.round(y, 9)

    def sample_size(self, outcome: Outcome) -> float:
        """The N of BIC."""
        return float(outcome.weights @ outcome.trials)

    def likelihood(self, outcome: Outcome) -> "Likelihood":
        """What maximum likelihood and the LASSO maximise."""
        return self.pointwise(outcome)

    @abstractmethod
    def pointwise(self, outcome: Outcome) -> "Pointwise":
        """The likelihood of the reference model and of projection."""

    def resampled(self, outcome: Outcome, counts: Array) -> "Likelihood":
        """A batch of likelihoods: member b holds row i `counts[b, i]` times."""
        return self.pointwise(outcome).reweighted(counts)

    def of_draws(
        self, outcome: Outcome, matrix: Array, base: Array, slopes: Array, clustered: bool
    ) -> tuple["Family", Array]:
        """The family and base that predict, from draws. `clustered` ones are averages of draws."""
        return self, base

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        """The link of `mean`. A risk rounds to 1, so this must not go by way of it."""
        return eta[..., 0] + base[:, :1] + offset

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        """Each draw's prediction: a mean, category probabilities, or the risk by `time`."""
        return self.link.inverse(self.linked(eta, base, offset, time))

    def dispersion(self, base: Array) -> Any:
        """Draws x 1, as `dispersed` takes it, or None if the family has no such parameter."""
        return None

    def dispersed(self, mean: Array, dispersion: Array, trials: Array) -> Any:
        """A number's distribution, frozen as in SciPy.

        A small dispersion acts as that much variance in the linear predictor would.
        """
        raise NotImplementedError

    def least_eta(self, eta: Array, base: Array) -> Array | float:
        """How low an unknown error may take eta, for a link that not every value suits."""
        return -np.inf

    def predictive(self, eta: Array, base: Array, outcome: Outcome) -> Any:
        """Draws x rows of a new number's distribution, frozen as in SciPy. `y` is not read."""
        mean = self.mean(eta, base, outcome.offset)
        return self.dispersed(mean, self.dispersion(base), outcome.trials)

    def simulate(
        self, eta: Array, base: Array, outcome: Outcome, random: np.random.Generator
    ) -> Array:
        """Draws x rows of new outcomes: numbers, events among the trials, or categories' codes."""
        return self.predictive(eta, base, outcome).rvs(size=eta.shape[:2], random_state=random)

    def link_variance(self, base: Array, time: float | None, offset: Array) -> Array:
        """What the base adds to a linked prediction's variance, apart from the solver's share."""
        return np.zeros(1)

    def imputation_columns(self, outcome: Outcome) -> Array:
        """Rows x columns: the outcome as it enters the model that imputes a predictor."""
        if self.predicts_categories:
            return 1.0 * (outcome.y[:, None] == np.unique(outcome.y)[1:])
        columns = [outcome.y]
        if self.least_mean == 0:  # a predictor goes with the logarithm of such a mean
            columns.append(np.log(outcome.y + outcome.y.mean() / 2))
        return np.column_stack(columns)

    def calibration_predictor(self, mean: Array, index: Array, offset: Array) -> Array:
        """What the outcome is regressed on to find the calibration slope."""
        # With the offset inside the predictor, a model of no terms would seem to have a slope.
        return self.link(mean) - offset

    def calibration_likelihood(self, outcome: Outcome) -> "Likelihood":
        return self.likelihood(outcome)


class Likelihood(ABC):
    """A log-likelihood of one outcome. `on` gives it the columns to fit.

    Every call works on a batch. `theta` is members x parameters: first the base, then each
    column's slopes. Members are the draws of a projection or the resamples of a bootstrap.
    """

    n_base: int = 1
    """How many base parameters the solver fits."""
    n_members: int = 1
    unit: float = 1.0
    """The size of one log-likelihood unit in `score`: the variance of y for least squares."""
    matrix: Array

    def __init__(self, family: Family, outcome: Outcome) -> None:
        self.family = family
        self.outcome = outcome

    def on(self, matrix: Array) -> Self:
        bound = copy(self)
        bound.matrix = matrix
        return bound

    def restricted(self, columns: Array) -> Self:
        """The same objective, with the other columns' slopes held at zero."""
        return self.on(self.matrix[:, columns])

    def parameters(self, columns: Array) -> Array:
        """Where the base and these columns' slopes stand in theta."""
        width = self.family.width
        slopes = (columns[:, None] * width + np.arange(width)).ravel()
        return np.concatenate([np.arange(self.n_base), self.n_base + slopes])

    def start(self) -> Array:
        """Members x parameters: a rough base, and no slopes."""
        theta = np.zeros((self.n_members, self.n_base + self.matrix.shape[1] * self.family.width))
        theta[:, : self.n_base] = self.rough_base()
        return theta

    def eta(self, theta: Array) -> Array:
        """Members x rows x width."""
        slopes = theta[:, self.n_base :].reshape(
            len(theta), self.matrix.shape[1], self.family.width
        )
        return linear_predictors(self.matrix, slopes)

    @abstractmethod
    def rough_base(self) -> Array: ...

    @abstractmethod
    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        """The objective, up to a constant, and its gradient."""

    @abstractmethod
    def information(self, theta: Array, members: Members = ALL) -> Array:
        """What tests and intervals use: minus the Hessian, or a stand-in that is never negative."""

    def curvature(self, theta: Array, members: Members = ALL, free: Array | None = None) -> Array:
        """What Newton's method steps by. It need only be right among the `free` parameters."""
        return self.information(theta, members)

    def self_concordance(self, inverse_factor: Array) -> Array:
        """A bound k on how fast curvature changes, at the information with this inverse factor.

        After a step of length r in that information's norm, curvature is within a factor
        exp(k r) of what it was. Searches use this to prove a candidate inferior without
        fitting it. Infinity is always safe: every candidate is then fitted.
        """
        return np.full(len(inverse_factor), np.inf)

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        """The maximised log-likelihood, from the objective at its maximum."""
        return value

    def pearson(self, theta: Array, value: Array, members: Members = ALL) -> Array:
        """The sum of squared Pearson residuals, for a family with a noise scale.

        `value` is the objective at theta, from which it follows for least squares.
        """
        return -2 * value

    def dispersion(self, pearson: Array, n_parameters: Array, members: Members = ALL) -> Array:
        """What multiplies the inverse information to give the covariance."""
        if not self.family.has_noise_scale:
            return np.ones(len(pearson))
        return pearson / np.maximum(self.residual_df(n_parameters, members), 1)

    def residual_df(self, n_parameters: Array, members: Members = ALL) -> Array:
        """The degrees of freedom of t and F tests: infinite unless the dispersion is estimated."""
        return np.full(np.shape(n_parameters), np.inf)

    def saturated(self) -> float:
        """The objective of a perfect fit, from which deviance is measured."""
        return 0.0

    def fitted_dispersion(self, theta: Array) -> Array:
        return np.ones(len(theta))

    def row_density(self, theta: Array, dispersion: Array) -> RowDensity:
        """The log density, up to a constant, of some rows at draws x rows x width of other etas.

        All else stays as in this one fit. Imputation weighs candidate values by it.
        """
        raise NotImplementedError

    def robust_meat(self, theta: Array) -> Array | None:
        """The gradient's variance, where the information does not estimate it."""
        return None

    def fitted_family(self, theta: Array) -> Family:
        """The family of a fit, with whatever its intervals need."""
        return self.family

    def base(self, theta: Array) -> Array:
        """The whole base of fitted models, with whatever the solver left out."""
        return theta[:, : self.n_base]

    def base_jacobian(self, theta: Array) -> Array:
        """Base x parameters: how one fit's whole base moves with theta."""
        shape = (len(self.family.base_names), theta.shape[1])
        return np.eye(*shape) * (np.arange(shape[1]) < self.n_base)


class Pointwise(Likelihood):
    """A likelihood with a term per row, which can be sampled and projected."""

    canonical: ClassVar[bool] = True
    """Whether `statistics` begins with a vector t such that the objective is t'theta - A(theta)."""
    target: Array | None = None

    def __init__(self, family: Family, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.weights = (outcome.weights * outcome.trials)[None]

    def reweighted(self, counts: Array) -> Self:
        batch = copy(self)
        batch.weights, batch.n_members = self.weights * counts, len(counts)
        return batch

    def restricted(self, columns: Array) -> Self:
        part = super().restricted(columns)
        if self.target is not None:
            part.target = self.target[:, self.parameters(columns)]
        return part

    def held_out(self, outcome: Outcome) -> "Pointwise":
        """The likelihood of other rows, with anything learned from these rows kept."""
        return self.family.pointwise(outcome)

    @abstractmethod
    def log_density(self, eta: Array, base: Array) -> Array:
        """Draws x rows, constants included and weights left out."""

    @abstractmethod
    def statistics(self, eta: Array, base: Array) -> Array:
        """All that a projection onto these columns needs of each draw.

        They are linear in the predictive distribution, so a mixture of draws averages them.
        """

    def solver_base(self, base: Array) -> Array:
        """What the solver fits of a whole base, such as a reference's."""
        return base[:, : self.n_base]

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        """The objective at members x rows of one linear predictor, with its gradients in the
        solver's base and in each row's eta. If `canonical`, the objective is -A alone.

        Group terms are projected through this, since their effects are not columns of the matrix.
        """
        raise NotImplementedError

    def twin_data(self) -> dict[str, Array]:
        """What `twin` needs to know of the outcome."""
        return {"y": self.outcome.y, "offset": self.outcome.offset, "weights": self.weights[0]}

    @staticmethod
    @abstractmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        """In the current PyMC model: the base with its prior, and this log-likelihood.

        `data` is `twin_data`, with the `columns` and with `start`, the base of a fit without
        slopes. Every free variable is a vector whose plausible values are near 0 once
        unconstrained, so that one rule starts all chains. It has `shape=1`, or `dims` that name a
        data vector as long as it, so that one compiled model serves any table.
        """

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        """For `to_pymc`: the PyMC distribution whose density is `log_density`, and its values.

        `eta` is rows x width, and `base` a vector.
        """
        raise NotImplementedError

    def base_prior(self, base: Array, start: Array) -> tuple[Array, Array]:
        """The twin's log prior of the solver's base, up to a constant, and its gradient."""
        distance = (base - start) / INTERCEPT_SD
        return -np.vecdot(distance, distance) / 2, -distance / INTERCEPT_SD

    def log_normaliser(self, dispersion: Array) -> Array:
        """With a noise scale, the log-likelihood is objective / dispersion plus this per row."""
        raise NotImplementedError

    def with_dispersion(self, base: Array, dispersion: Array) -> Array:
        """The whole base, from the solver's and any dispersion."""
        return base

    def row_density(self, theta: Array, dispersion: Array) -> RowDensity:
        base = self.with_dispersion(theta[0, : self.n_base], dispersion)
        return lambda rows, eta: self.held_out(self.outcome.take(rows)).log_density(
            eta, np.tile(base, (len(eta), 1))
        )

    def total_weight(self, members: Members = ALL) -> Array:
        return of_members(self.weights, members).sum(axis=1)

    def residual_df(self, n_parameters: Array, members: Members = ALL) -> Array:
        if not self.family.has_noise_scale:
            return super().residual_df(n_parameters, members)
        return self.total_weight(members) - n_parameters

    def fitted_dispersion(self, theta: Array) -> Array:
        # Columns that were aliased or shrunk to zero cost no degree of freedom.
        pearson = self.pearson(theta, self.score(theta)[0])
        return self.dispersion(pearson, 1 + np.count_nonzero(theta[:, 1:], axis=1))

    def noise_variance(self, base: Array) -> float:
        """What divides the objective to make it a log-likelihood, under these draws."""
        return 1.0

    def overdispersion(self, theta: Array, n_parameters: float) -> float:
        """The p-value of one fit's outcomes varying more than the family allows."""
        return 1.0

    def narrowed(self, statistics: Array, parameters: Array) -> Array:
        """The statistics for a subset of the parameters."""
        return statistics[..., parameters] if self.canonical else statistics

    def toward(self, statistics: Array) -> Self:
        """The expected log-likelihood under each member's statistics, in place of y."""
        expected = copy(self)
        expected.target, expected.n_members = statistics, len(statistics)
        return expected

    def robust_meat(self, theta: Array) -> Array | None:
        if not self.outcome.needs_sandwich:
            return None
        count, gradients = len(self.outcome), []
        unweighted = replace(self.outcome, weights=np.ones(count))
        for rows in np.array_split(np.arange(count), -(-count // 100)):
            alone = self.held_out(unweighted.take(rows)).reweighted(np.eye(len(rows)))
            gradients.append(alone.on(self.matrix[rows]).score(theta.repeat(len(rows), axis=0))[1])
        meat = self.outcome.meat(np.vstack(gradients))
        return meat * count / (count - 1) if self.outcome.clusters is None else meat
