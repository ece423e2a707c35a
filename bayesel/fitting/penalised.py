"""The LASSO and group LASSO path: Newton's quadratic model, solved by coordinate descent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesel.families import Likelihood
from bayesel.fitting.linalg import estimable
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array

MOST_STEPS = 300
LOOKAHEAD = 40  # columns taken into the working set before they are needed


@dataclass(frozen=True, eq=False)
class Penalty:
    """lambda times the sum over groups of weight x the Euclidean norm of the group's parameters.

    A group is a run of parameters that begins at one of `starts`. `weights` is members x groups.
    """

    starts: Array
    weights: Array

    def norms(self, values: Array) -> Array:
        if len(self.starts) == values.shape[1]:
            return np.abs(values)
        return np.sqrt(np.add.reduceat(values**2, self.starts, axis=1))

    def group_of(self, size: int) -> Array:
        return np.searchsorted(self.starts, np.arange(size), side="right") - 1


@njit(cache=True, fastmath={"reassoc", "contract"})
def _descend(information, gradient, start, edges, limits, tolerance):  # type: ignore[no-untyped-def]
    """Maximise each member's penalised quadratic model."""
    theta = start.copy()
    size = theta.shape[1]
    proposal = np.empty(size)
    for member in range(len(theta)):
        curvature, current, slope = information[member], theta[member], gradient[member].copy()
        # A bound on each group's largest eigenvalue makes its update an ascent step.
        scales = np.zeros(len(edges) - 1)
        for group in range(len(scales)):
            for row in range(edges[group], edges[group + 1]):
                total = np.abs(curvature[row, edges[group] : edges[group + 1]]).sum()
                scales[group] = max(scales[group], total)
        for _ in range(2000):
            largest = 0.0
            for group, scale in enumerate(scales):
                if scale < 1e-12:
                    continue
                norm = 0.0
                for index in range(edges[group], edges[group + 1]):
                    proposal[index] = scale * current[index] + slope[index]
                    norm += proposal[index] ** 2
                norm = np.sqrt(norm)
                limit = limits[member, group]
                shrink = (1 - limit / norm) / scale if norm > limit else 0.0
                for index in range(edges[group], edges[group + 1]):
                    change = shrink * proposal[index] - current[index]
                    if change != 0:
                        current[index] = shrink * proposal[index]
                        largest = max(largest, abs(change) * scale)
                        row = curvature[index]
                        for other in range(size):
                            slope[other] -= change * row[other]
            if largest < tolerance[member]:
                break
    return theta


class PenalisedPath:
    """The penalised fits of every member of a likelihood, for falling values of lambda."""

    def __init__(self, likelihood: Likelihood, penalty: Penalty) -> None:
        self.likelihood, self.penalty = likelihood, penalty
        self.theta = likelihood.start()
        self.group = penalty.group_of(self.theta.shape[1])
        self.penalised = penalty.weights[0] > 0
        self.working = ~self.penalised
        self._focus()
        if self.parameters.size:
            start = self.theta[:, self.parameters]
            free = estimable(self.focused.information(start))
            self.theta[:, self.parameters] = maximise(self.focused, start, free=free).theta
        self.value, self.gradient = likelihood.score(self.theta)
        self.information: Array | None = None

    def largest_lambda(self) -> float:
        """Before any step: the least lambda at which member 0 holds no penalised term."""
        pull = self.penalty.norms(self.gradient)[0, self.penalised]
        return float((pull / self.penalty.weights[0, self.penalised]).max(initial=0))

    def follow(self, lambdas: Iterable[float], tolerance: float) -> Iterator[tuple[Array, Array]]:
        """Theta and the unpenalised objective at each lambda, until one fails to converge.

        `tolerance` limits the breach of the optimality conditions, in units of the gradient.
        """
        for strength in lambdas:
            if not self._solve(strength * self.penalty.weights, tolerance):
                return
            yield self.theta, self.value

    def _focus(self) -> None:
        """Restrict the information to the working set, widened to whole columns and groups."""
        base, width = self.likelihood.n_base, self.likelihood.family.width
        columns = np.unique(np.flatnonzero(self.working[self.group[base:]]) // width)
        self.parameters = self.likelihood.parameters(columns)
        self.working[self.group[self.parameters]] = True
        self.focused = self.likelihood.restricted(columns)
        starts = np.searchsorted(self.parameters, self.penalty.starts[self.working])
        self.edges = np.append(starts, len(self.parameters))
        self.information = None

    def _breach(self, limits: Array) -> Array:
        sizes = self.penalty.norms(self.theta)
        pull = limits / np.where(sizes > 0, sizes, np.inf)
        residual = self.penalty.norms(self.gradient - pull[:, self.group] * self.theta)
        return residual - limits * (sizes == 0)

    def _solve(self, limits: Array, tolerance: float) -> bool:
        previous = np.inf
        for _ in range(MOST_STEPS):
            breach = self._breach(limits)
            worst = breach.max(initial=0)
            if worst < tolerance:
                return True
            outside = np.where(self.working, -np.inf, breach.max(axis=0))
            if outside.max() >= tolerance:
                wanted = min(int((outside >= tolerance).sum()), 200) + LOOKAHEAD
                self.working[np.argsort(-outside, kind="stable")[:wanted]] = True
                self._focus()
            if self.information is None or worst > 0.2 * previous:
                self.information = self.focused.curvature(self.theta[:, self.parameters])
            previous = worst
            accuracy = np.maximum(breach.max(axis=1) * 1e-2, tolerance / 4)
            target = self.theta.copy()
            target[:, self.parameters] = _descend(
                self.information,
                self.gradient.take(self.parameters, axis=1),
                self.theta.take(self.parameters, axis=1),
                self.edges,
                limits.compress(self.working, axis=1),
                accuracy,
            )
            self._move_toward(target, limits)
        return False

    def _move_toward(self, target: Array, limits: Array) -> None:
        before = self.value - np.vecdot(limits, self.penalty.norms(self.theta))
        floor = before - 1e-12 * (np.abs(before) + self.likelihood.unit)
        for _ in range(40):
            value, gradient = self.likelihood.score(target)
            worse = ~(value - np.vecdot(limits, self.penalty.norms(target)) >= floor)
            if not worse.any():
                self.theta, self.value, self.gradient = target, value, gradient
                return
            target[worse] = (target[worse] + self.theta[worse]) / 2


def lasso_penalty(likelihood: Likelihood, column_weights: Array) -> Penalty:
    """An L1 penalty from members x columns of weights. The base is never penalised."""
    weights = np.repeat(np.atleast_2d(column_weights), likelihood.family.width, axis=1)
    weights = np.pad(weights, ((0, 0), (likelihood.n_base, 0)))
    return Penalty(np.arange(weights.shape[1]), weights)
