"""Bayesian networks of discrete variables, as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

from bayesel.runtime import Array


@dataclass(eq=False, repr=False)
class Discretiser(TransformerMixin, BaseEstimator):
    """A code per term, from its block of columns: a factor's level, or a number's quantile bin.

    Missing is a level of its own. A pattern that training lacked gets the commonest code.
    A filled gap in one of the `two_valued` columns takes the nearer value.
    """

    blocks: Sequence[Array]
    bins: int = 3
    two_valued: Sequence[int] = ()

    def fit(self, X: Array, y: object = None) -> Self:
        self.cuts_ = [self._cuts(column) for column in X.T]
        for column in self.two_valued:
            self.cuts_[column] = np.array([(X[:, column].min() + X[:, column].max()) / 2])
        binned = self._binned(X)
        self.patterns_ = []
        for block in self.blocks:
            patterns, counts = np.unique(binned[:, block], axis=0, return_counts=True)
            self.patterns_.append(patterns[np.argsort(-counts, kind="stable")])
        return self

    def _cuts(self, column: Array) -> Array:
        distinct = np.unique(column)
        if len(distinct) <= self.bins:
            return distinct[:-1]
        cuts = np.quantile(column, np.arange(1, self.bins) / self.bins, method="lower")
        # A number that is mostly at its largest value is cut just below it.
        return np.unique(np.minimum(cuts, distinct[-2]))

    def _binned(self, X: Array) -> Array:
        return np.column_stack(list(map(np.searchsorted, self.cuts_, X.T)))

    def transform(self, X: Array) -> Array:
        binned = self._binned(X)
        pairs = zip(self.blocks, self.patterns_, strict=True)
        return np.column_stack(
            [(binned[:, None, block] == seen).all(axis=2).argmax(axis=1) for block, seen in pairs]
        )


@dataclass(eq=False, repr=False)
class HillClimbingNetwork(ClassifierMixin, BaseEstimator):
    """pgmpy's hill climbing on BIC finds the graph. The outcome has an edge to each of `linked`.

    With every other variable known, the outcome depends only on its Markov blanket, `blanket_`.
    Each conditional table starts from one imaginary row, spread over its cells.
    """

    linked: Sequence[int] = ()

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        data, outcome = np.column_stack([X, codes]), X.shape[1]
        self.edges_ = self._climb(data)
        self.tables_ = {}
        for node in [outcome, *(head for tail, head in self.edges_ if tail == outcome)]:
            nodes = [*(tail for tail, head in self.edges_ if head == node), node]
            counts = np.zeros(data[:, nodes].max(axis=0) + 1)
            np.add.at(counts, tuple(data[:, nodes].T), 1)
            counts += 1 / counts.size
            self.tables_[tuple(nodes)] = np.log(counts / counts.sum(axis=-1, keepdims=True))
        self.blanket_ = sorted({node for nodes in self.tables_ for node in nodes} - {outcome})
        return self

    def _climb(self, data: Array) -> list[tuple[int, int]]:
        from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

        # Numbers as names: the order of a set of strings, which settles ties, varies by process.
        required = [(data.shape[1] - 1, node) for node in self.linked]
        search = HillClimbSearch(
            scoring_method="bic-d",
            expert_knowledge=ExpertKnowledge(required_edges=required),
            return_type="dag",
            show_progress=False,
        )
        return sorted(search.fit(pd.DataFrame(data).astype("category")).causal_graph_.edges())

    def predict_proba(self, X: Array) -> Array:
        joint = np.zeros((len(X), len(self.classes_)))
        for code in range(len(self.classes_)):
            data = np.column_stack([X, np.full(len(X), code)])
            for nodes, table in self.tables_.items():
                joint[:, code] += table[tuple(data[:, nodes].T)]
        return softmax(joint, axis=1)

    def predict(self, X: Array) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
