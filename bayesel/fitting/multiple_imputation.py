"""Maximum likelihood on several completed tables, pooled by Rubin's rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.families import Outcome
from bayesel.fitting.chained_equations import ChainedEquations
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood
from bayesel.fitting.model import LinearModel
from bayesel.fitting.pilot import with_residuals
from bayesel.runtime import Array

LEAST_CORRELATION = 0.1  # of an auxiliary term with a variable or its gaps, as in mice's quickpred
MOST_AUXILIARIES, ROWS_PER_COLUMN = 25, 10
MOST_BASE_DIRECTIONS = 30


def fit_imputed(
    cohort: Cohort, design: Design, kept: Design, count: int, seed: int
) -> tuple[dict[str, list[LinearModel]], bool]:
    """Each outcome's fits of the `kept` terms, whose gaps the design's other terms help to fill.

    Then whether the imputations were made compatible with the model by its own likelihood.
    """
    encoder = design.encoder.subset([*kept.encoder.names, *_auxiliaries(design, kept)])
    pairs, first = cohort.families.items(), next(iter(cohort.outcomes.values()))
    outcomes = [family.imputation_columns(cohort.outcomes[name]) for name, family in pairs]
    setting = np.hstack([_setting(outcome) for outcome in cohort.outcomes.values()])
    # Several outcomes are related in a way that no model states.
    model = next(iter(cohort.families.values())).likelihood(first) if len(pairs) == 1 else None
    chains = ChainedEquations(
        encoder, cohort.table, setting, np.hstack(outcomes), first.clusters, model
    )
    columns = encoder.columns_of(kept.encoder.names)
    fits: dict[str, list[LinearModel]] = {name: [] for name in cohort.families}
    for matrix in chains.matrices(count, seed):
        completed = replace(
            kept, matrix=(matrix[:, columns] - kept.centre) / kept.scale, filled=None
        )
        examined = with_residuals(cohort, completed).outcomes
        for name, family in pairs:
            fits[name].append(fit_maximum_likelihood(completed, family, examined[name]))
    return fits, chains.model is not None


def _setting(outcome: Outcome) -> Array:
    """Rows x columns: what is known of a row beforehand, although it is no term."""
    columns = [outcome.weights] if outcome.sampled else []
    if outcome.entry is not None:
        columns.append(outcome.entry)
    if outcome.stratum is not None:
        columns += [1.0 * (outcome.stratum == one) for one in np.unique(outcome.stratum)[1:]]
    elif outcome.offset.any():
        columns.append(outcome.offset)
    return np.reshape(columns, (len(columns), len(outcome))).T


def _auxiliaries(design: Design, kept: Design) -> list[str]:
    """The other terms that go best with an incomplete column, or with its being missing."""
    assert kept.filled is not None
    incomplete = kept.filled.any(axis=0)
    gaps = kept.filled[:, incomplete] - kept.filled[:, incomplete].mean(axis=0)
    targets = np.hstack([kept.matrix[:, incomplete], gaps / np.maximum(gaps.std(axis=0), 1e-9)])
    strength = np.abs(targets.T @ design.matrix).max(axis=0) / len(targets)
    positions = design.encoder.positions
    others = [name for name in design.candidates if name not in kept.encoder.names]
    others.sort(key=lambda name: -strength[positions[name]].max())
    room, chosen = len(targets) / ROWS_PER_COLUMN - kept.matrix.shape[1], []
    for name in others[:MOST_AUXILIARIES]:
        if strength[positions[name]].max() >= LEAST_CORRELATION and len(positions[name]) <= room:
            chosen.append(name)
            room -= len(positions[name])
    return chosen


def pooled(fits: Sequence[LinearModel], size: float) -> tuple[LinearModel, pd.DataFrame]:
    """One model by Rubin's rules, and what the gaps cost each slope.

    `size` is the number of rows, or for survival of events, from which the degrees of freedom of
    complete data are counted, as in mice. Barnard and Rubin's (1999) follow from those.
    """
    first, count = fits[0], len(fits)
    n_base = first.base.shape[1]
    estimates = np.array([np.append(fit.base, fit.slopes) for fit in fits])
    mean = estimates.mean(axis=0)
    within = np.vstack([fit.covariance_factor for fit in fits]) / np.sqrt(count)  # type: ignore[misc]
    between = (estimates - mean) * np.sqrt((1 + 1 / count) / (count - 1))
    added, own = ((part[:, n_base:] ** 2).sum(axis=0) for part in (between, within))
    share = added / np.maximum(added + own, 1e-300)
    spent = first.slopes.size + (0 if first.family.needs_time else first.family.n_intercepts)
    complete = first.residual_df or max(size - spent, 1)
    observed = (complete + 1) / (complete + 3) * complete * (1 - share)
    df = np.maximum(1 / (share**2 / (count - 1) + 1 / np.maximum(observed, 1e-9)), 1)
    model = replace(
        first,
        base=mean[None, :n_base],
        slopes=mean[n_base:].reshape(first.slopes.shape),
        covariance_factor=_compact(np.vstack([within, between]), n_base),
        residual_df=float(df.min()),
        slope_df=df,
        log_likelihood=None,
        unestimable={name: why for fit in fits for name, why in fit.unestimable.items()},
    )
    costs = {"missing_information": share + (1 - share) * 2 / (df + 3), "df": df}
    return model, pd.DataFrame(costs, pd.Index(model.slope_names, name="column"))


def _compact(factor: Array, n_base: int) -> Array:
    """A covariance factor with fewer rows.

    Only the least of the directions that move a long baseline hazard and no slope are lost.
    """
    size = factor.shape[1] - n_base
    rotated = np.asarray(np.linalg.qr(np.roll(factor, size, axis=1), mode="r"))
    rest = rotated[size:]
    if len(rest) > MOST_BASE_DIRECTIONS:
        rest = np.linalg.eigh(rest @ rest.T)[1][:, -MOST_BASE_DIRECTIONS:].T @ rest
    return np.roll(np.vstack([rotated[:size], rest]), -size, axis=1)
