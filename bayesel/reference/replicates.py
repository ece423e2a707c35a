"""Outcomes that a model replicates for its own rows, and a check of the model against them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesel.families import Family, Outcome
from bayesel.families.censoring import CensoringCurves
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

REPLICATES, MOST_ROWS = 400, 5000
UNLIKELY = 0.005
INTACT, LEAST_INTACT = 0.3, 20  # a share of the noise's standard deviation; rows
Statistic = tuple[str, Array, Array]
"""Its name, the 2 x draws x rows of values of which it is the mean, and their weights."""
CHECK_NOTE = (
    "The limits hold 95% of the outcomes simulated from the reference. A small p-value says that "
    "the real outcome is unlike them in that respect."
)


def observed_values(family: Family, outcome: Outcome) -> Array:
    """Numbers, categories' codes, events among the trials, or whether the event was seen."""
    if family.needs_time:
        return (outcome.y == 1).astype(int)
    if family.has_noise_scale:
        return outcome.y
    return np.round(outcome.y * outcome.trials).astype(int)


def replicated(
    family: Family, outcome: Outcome, eta: Array, base: Array, random: np.random.Generator
) -> Array:
    """Draws x rows of `observed_values`."""
    new = family.simulate(eta, base, outcome, random)
    if family.needs_time:
        return (np.isfinite(new) & (new <= _censoring_times(outcome, len(new), random))).astype(int)
    return new if family.has_noise_scale else new.astype(int)


def _censoring_times(outcome: Outcome, draws: int, random: np.random.Generator) -> Array:
    """A censored row's own time. Any other gets a later one, from the censoring curve."""
    censoring, times = CensoringCurves.of(outcome), np.tile(outcome.time, (draws, 1))
    for group, curve in enumerate(censoring.curves):
        rows = np.flatnonzero((censoring.group(outcome) == group) & (outcome.y > 0))
        left = random.random((draws, len(rows))) * curve.before(outcome.time[rows])
        times[:, rows] = np.append(curve.times, np.inf)[np.searchsorted(-curve.curve[1:], -left)]
    return times


def predictive_check(posterior: Posterior, seed: int) -> pd.DataFrame:
    """Statistics of the outcome beside those of its replicates (Gelman, Meng and Stern 1996).

    Each is measured against one draw's own predictions, so `observed` too is a mean over draws.
    """
    family, random = posterior.likelihood.family, np.random.default_rng(seed)
    # Few draws are each used again, since a p-value is no finer than one over the replicates.
    draws = np.sort(np.resize(random.permutation(len(posterior)), REPLICATES))
    rows, outcome = _some_patients(posterior, random)
    eta, base = posterior.eta[draws, :][:, rows], posterior.base[draws]
    seen = np.broadcast_to(observed_values(family, outcome), eta.shape[:2])
    both = np.stack([seen, replicated(family, outcome, eta, base, random)])
    statistics = list(_of_the_ends(family, outcome, eta, both))
    if family.predicts_mean or (outcome.trials > 1).any():
        hidden = _hidden_variance(posterior, rows, eta)
        statistics += _of_the_residuals(family, outcome, eta, base, both, hidden)
    found = {}
    for name, values, weights in statistics:
        own, new = _mean(values, weights)
        widening = _design_effect(values, weights, outcome) ** 0.5
        new = new + (new - new.mean()) * (widening - 1)
        share = np.mean(new > own) + np.mean(new == own) / 2
        limits = np.quantile(new, [0.025, 0.975])
        found[name] = [own.mean(), new.mean(), *limits, 2 * min(share, 1 - share)]
    columns = ["observed", "replicated", "lower", "upper", "p_value"]
    return pd.DataFrame.from_dict(found, "index", columns=columns).rename_axis("statistic")


def _some_patients(posterior: Posterior, random: np.random.Generator) -> tuple[Array, Outcome]:
    """A row that counts several patients can be taken as often, since each has its own noise."""
    whole, counts = posterior.likelihood.outcome, np.ones(len(posterior.likelihood.outcome), int)
    if not whole.sampled:
        counts = np.maximum(np.round(whole.weights / posterior.power), 1).astype(int)
    places = random.choice(counts.sum(), min(counts.sum(), MOST_ROWS), replace=False)
    rows = np.searchsorted(counts.cumsum(), np.sort(places), "right")
    return rows, whole.take(rows).weighted(1 / counts[rows])


def _mean(values: Array, weights: Array) -> Array:
    return (values * weights).sum(axis=-1) / np.maximum(weights.sum(axis=-1), 1e-300)


def _design_effect(values: Array, weights: Array, outcome: Outcome) -> float:
    """How much more a statistic varies than in replicates, whose rows are independent."""
    if outcome.clusters is None:
        return 1.0
    excess = values[0] - values[1].mean(axis=0)
    parts = ((excess - _mean(excess, weights)[:, None]) * weights).mean(axis=0)
    by_patient = np.bincount(outcome.clusters, parts)
    return max(float(by_patient @ by_patient / max(parts @ parts, 1e-300)), 1.0)


def _of_the_ends(family: Family, outcome: Outcome, eta: Array, y: Array) -> Iterator[Statistic]:
    """A wrong link, or a missing bend, shows at the ends of the predictions."""
    low, high = np.quantile(eta[..., 0], [0.2, 0.8], axis=1, keepdims=True)
    ends = {"lowest": eta[..., 0] <= low, "highest": eta[..., 0] >= high}
    if family.predicts_categories:
        names = family.code_names
        shown = {f"share of {names[code]}": 1.0 * (y == code) for code in (0, len(names) - 1)}
    else:
        shown = {"mean" if family.predicts_mean else "share with the event": y / outcome.trials}
    for name, values in shown.items():
        for end, among in ends.items():
            yield f"{name} in the {end} fifth of predictions", values, outcome.weights * among


def _hidden_variance(posterior: Posterior, rows: Array, eta: Array) -> Array:
    """Roughly what each row's gaps hide of eta: the squared slopes of its filled columns."""
    design = posterior.design
    if design.filled is None:
        return np.zeros(len(rows))
    if posterior.slopes is not None:
        slopes = posterior.slopes[..., 0].mean(axis=0)
    else:
        slopes = np.linalg.lstsq(design.matrix[rows], eta[..., 0].mean(axis=0) - eta.mean())[0]
    return design.filled[rows] @ slopes**2


def _of_the_residuals(
    family: Family, outcome: Outcome, eta: Array, base: Array, y: Array, hidden: Array
) -> Iterator[Statistic]:
    means = outcome.trials * family.mean(eta, base, outcome.offset)
    residuals, weights = y - means, outcome.weights
    # A gap in a strong term adds variance, which would look like heavy tails or overdispersion.
    moved = outcome.trials * family.mean(eta + np.sqrt(hidden)[:, None], base, outcome.offset)
    is_intact = np.abs(moved - means).mean(axis=0) <= INTACT * residuals[1].std(axis=0)
    if not is_intact.all() and is_intact.sum() < LEAST_INTACT:
        return
    intact = weights * is_intact

    def standardised(weights: Array) -> tuple[Array, Array]:
        centred = residuals - _mean(residuals, weights)[..., None]
        spread = np.sqrt(_mean(centred**2, weights))[..., None]
        return centred / np.maximum(spread, 1e-300), spread

    # A fitted dispersion holds that variance, and so must be set against all the rows.
    weights = intact if family.may_be_overdispersed else weights
    standard, spread = standardised(weights)
    yield "standard deviation of the residuals", standard**2 * spread, weights
    if family.has_noise_scale:
        standard = standardised(intact)[0]
        yield "skewness of the residuals", standard**2 * standard, intact
        yield "kurtosis of the residuals", (standard**2) ** 2, intact
    else:
        yield "share of zeros", 1.0 * (y == 0), weights


def misfit_notes(check: pd.DataFrame, outcomes: list[str]) -> Iterator[str]:
    """From the table of `Reference.predictive_check`."""
    for outcome in outcomes:
        own = check.loc[outcome] if len(outcomes) > 1 else check
        found = [
            f"the {name} is {row.observed:.3g}, against {row.lower:.3g} to {row.upper:.3g}"
            for name, row in own[own["p_value"] < UNLIKELY].iterrows()
        ]
        if found:
            yield (
                f"The reference model does not reproduce {outcome!r}: {'; '.join(found)}. Another "
                "family, or a transformed outcome or predictor, may fit better."
            )
