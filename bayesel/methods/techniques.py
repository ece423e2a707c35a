"""The machine-learning techniques that have a name, each with the settings to tune."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.naive_bayes import CategoricalNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bayesel.design import Design
from bayesel.methods.networks import Discretiser, HillClimbingNetwork
from bayesel.runtime import Array


@dataclass(frozen=True)
class Technique:
    """`grid` lists the simplest settings first, so that they win ties.

    `final` holds settings too costly to tune with. `heeded` gives the columns that a fitted
    estimator depends on, where it can ignore some.
    """

    estimator: Any
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    final: Mapping[str, Any] = field(default_factory=dict)
    heeded: Callable[[Any], Array] | None = None


def _on_standard_outcome(regressor: Any, grid: Mapping[str, Sequence[Any]]) -> Technique:
    return Technique(
        TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False),
        {f"regressor__{name}": values for name, values in grid.items()},
    )


def _svm(design: Design, classify: bool) -> Technique:
    # Two rows of p standardised columns lie about 2p apart in squared distance.
    grid = {"C": [0.25, 1, 4, 16], "gamma": [g / len(design.scale) for g in (0.05, 0.25, 1)]}
    return Technique(SVC(), grid) if classify else _on_standard_outcome(SVR(), grid)


def _neural_network(design: Design, classify: bool) -> Technique:
    kind = MLPClassifier if classify else MLPRegressor
    network = kind(activation="tanh", solver="lbfgs", max_iter=200)
    grid: dict[str, list[Any]] = {"alpha": [20, 5, 1], "hidden_layer_sizes": [(3,), (8,)]}
    return Technique(network, grid) if classify else _on_standard_outcome(network, grid)


def _tree(design: Design, classify: bool) -> Technique:
    kind = DecisionTreeClassifier if classify else DecisionTreeRegressor
    return Technique(
        kind(min_samples_split=20, min_samples_leaf=7),
        {"max_leaf_nodes": [2, 3, 4, 6, 8, 12, 16, 32, 64]},
        heeded=lambda tree: tree.tree_.feature[tree.tree_.feature >= 0],
    )


def _forest(design: Design, classify: bool) -> Technique:
    kind = RandomForestClassifier if classify else RandomForestRegressor
    forest = kind(n_estimators=50, max_features="sqrt" if classify else 1 / 3)
    return Technique(forest, {"min_samples_leaf": [15, 5, 2]}, {"n_estimators": 500})


def _blocks(design: Design) -> dict[str, Array]:
    return {term: columns for term, columns in design.encoder.positions.items() if len(columns)}


def _discretiser(design: Design) -> Discretiser:
    two_valued = np.flatnonzero(design.is_two_valued).tolist()
    return Discretiser(list(_blocks(design).values()), two_valued=two_valued)


def _bayesian_network(design: Design, classify: bool) -> Technique:
    blocks = _blocks(design)
    linked = [index for index, term in enumerate(blocks) if term in design.forced]
    columns = list(blocks.values())
    return Technique(
        Pipeline([("levels", _discretiser(design)), ("network", HillClimbingNetwork(linked))]),
        heeded=lambda steps: np.array([columns[node][0] for node in steps[-1].blanket_], int),
    )


def _naive_bayes(design: Design, classify: bool) -> Technique:
    steps = [("levels", _discretiser(design)), ("bayes", CategoricalNB())]
    return Technique(Pipeline(steps), {"levels__bins": [2, 3, 5, 8]})


TECHNIQUES: dict[str, Callable[[Design, bool], Technique]] = {
    "svm": _svm,
    "neural_network": _neural_network,
    "tree": _tree,
    "forest": _forest,
    "bayesian_network": _bayesian_network,
    "naive_bayes": _naive_bayes,
}
