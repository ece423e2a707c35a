"""What else would do: the terms that could stand in for each kept variable, and at what loss."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.projection.draws import thinned
from bayesel.projection.group_projector import GroupSubmodel, group_averages, has_group_terms
from bayesel.projection.losses import in_elpd
from bayesel.projection.projector import RIDGE, Submodel
from bayesel.projection.refill import on_own_columns
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

COLUMNS = ["variable", "replacement", "loss", "lower", "upper", "recovered"]
NOTHING = "(nothing)"
DRAWS = 200
MOST_TRIED, MOST_LISTED = 6, 3
LEAST_RECOVERED = 0.25  # for any but the best replacement


def alternatives(
    posterior: Posterior, kept: Sequence[str], table: pd.DataFrame, excluded: Collection[str] = ()
) -> pd.DataFrame:
    """For each variable of the kept terms: the loss with its best replacements, and with none.

    A loss is in elpd over the training rows. Each draw of the reference gives it a value, as if
    that draw were the truth, and the limits span 95% of them.
    """
    models = _Models(posterior.take(thinned(len(posterior), DRAWS)), table)
    design, rows = posterior.design, []
    sources = {term: set(read) for term, read in design.encoder.sources_of.items()}
    held = [*design.forced, *kept]
    own = models.objective(held)
    for variable in dict.fromkeys(s for term in held for s in sorted(sources[term])):
        gone = [term for term, read in sources.items() if variable in read]
        gone += [term for term, lower in design.parents.items() if lower.intersection(gone)]
        rest = [term for term in held if term not in gone]
        # A term of variables that are measured anyway is no answer to lacking one.
        measured = {source for term in rest for source in sources[term]}
        others = [
            term
            for term in design.addable(rest)
            if sources[term] - measured and term not in {*gone, *excluded}
        ]
        without = in_elpd(own - models.objective(rest), posterior)
        losses = {
            term: in_elpd(own - models.objective([*rest, term]), posterior)
            for term in models.likeliest(others, rest)
        }
        # A term that would help as much beside the variable does not stand in for it.
        beside = {
            term: max(in_elpd(models.objective([*held, term]) - own, posterior).mean(), 0)
            for term in losses
        }
        rows += [(variable, *row) for row in _listed(losses, beside, without)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))


def _listed(losses: dict[str, Array], beside: dict[str, float], without: Array) -> Iterator[tuple]:
    whole = max(without.mean(), 1e-12)
    left = {term: loss.mean() + beside[term] for term, loss in losses.items()}
    best = sorted(left, key=left.__getitem__)[:MOST_LISTED]
    for term in best:
        recovered = min(1 - left[term] / whole, 1)
        if recovered >= (0.01 if term == best[0] else LEAST_RECOVERED):
            yield term, losses[term].mean(), *np.quantile(losses[term], [0.025, 0.975]), recovered
    yield NOTHING, without.mean(), *np.quantile(without, [0.025, 0.975]), 0.0


class _Models:
    """Projections of the reference's mean, in which nothing is forced, since any term may lack."""

    def __init__(self, posterior: Posterior, table: pd.DataFrame) -> None:
        self.posterior = replace(posterior, design=replace(posterior.design, forced=()))
        self.table, self.draws = table, list(np.arange(len(posterior))[:, None])
        self.statistics = self.posterior.averages(self.draws)

    def _filled(self, terms: Sequence[str]) -> tuple[Posterior, Array]:
        posterior, statistics = self.posterior, self.statistics
        filled = posterior.design.filled
        if filled is not None and filled[:, posterior.design.encoder.columns_of(terms)].any():
            # Every model is compared with the same target, which is that of the known groups.
            intercepts = [one.term for one in posterior.design.encoder.varying if not one.columns]
            posterior = on_own_columns(posterior, [*terms, *intercepts], self.table)
            statistics = posterior.averages(self.draws)
        return posterior, statistics

    def objective(self, terms: Sequence[str]) -> Array:
        """How well the one model of these terms would predict, if each draw were the truth."""
        posterior, statistics = self._filled(terms)
        if has_group_terms(posterior, terms):
            groups = group_averages(posterior, self.draws)
            return GroupSubmodel(posterior, terms).scores_of_mean(statistics, groups)
        submodel = Submodel(posterior, terms)
        theta = submodel.project(statistics.mean(axis=0)[None]).theta
        each = submodel.toward(statistics)
        if each.target is None or not each.canonical:
            return each.score(theta.repeat(len(statistics), axis=0))[0]
        # A draw only tilts the objective, so one pass over the rows serves them all.
        return each.score(theta, np.arange(1))[0] + (each.target - each.target[0]) @ theta[0]

    def likeliest(self, others: list[str], rest: Sequence[str]) -> list[str]:
        """The few of `others` that best express, by least squares, what `rest` would miss."""
        if len(others) <= MOST_TRIED:
            return others
        design = self.posterior.design
        rows = thinned(len(design.matrix), 5000)
        matrix, positions = design.matrix[rows], design.encoder.positions
        wanted = self.posterior.known[:, rows].mean(axis=0)
        basis = np.linalg.qr(
            np.column_stack([np.ones(len(rows)), matrix[:, design.encoder.columns_of(rest)]])
        ).Q
        matrix = matrix - basis @ (basis.T @ matrix)
        gains = ((matrix.T @ wanted) ** 2).sum(axis=1) / ((matrix**2).sum(axis=0) + RIDGE)
        likeliest = sorted(others, key=lambda term: -gains[positions[term]].sum())[:MOST_TRIED]
        return [term for term in others if term in {*likeliest, *design.encoder.group_terms}]
