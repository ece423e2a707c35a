"""Outcomes that a model replicates for its own rows, and a check of the model against them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesel.families import Family, Outcome
from bayesel.families.censoring import CensoringCurves
from bayesel.reference.posterior import Posterior
from bayesel.runtime import Array

MOST_DRAWS, MOST_ROWS = 400, 5000
UNLIKELY = 0.005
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
    family, whole = posterior.likelihood.family, posterior.likelihood.outcome
    random = np.random.default_rng(seed)
    draws = np.sort(random.permutation(len(posterior))[:MOST_DRAWS])
    rows = np.sort(random.permutation(len(whole))[:MOST_ROWS])
    outcome, eta, base = whole.take(rows), posterior.eta[draws, :][:, rows], posterior.base[draws]
    seen = np.broadcast_to(observed_values(family, outcome), eta.shape[:2])
    both = np.stack([seen, replicated(family, outcome, eta, base, random)])
    found = {}
    for name, (own, new) in _statistics(family, outcome, eta, base, both):
        share = np.mean(new > own) + np.mean(new == own) / 2
        limits = np.quantile(new, [0.025, 0.975])
        found[name] = [own.mean(), new.mean(), *limits, 2 * min(share, 1 - share)]
    columns = ["observed", "replicated", "lower", "upper", "p_value"]
    return pd.DataFrame.from_dict(found, "index", columns=columns).rename_axis("statistic")


def _statistics(
    family: Family, outcome: Outcome, eta: Array, base: Array, y: Array
) -> Iterator[tuple[str, Array]]:
    """Each as 2 x draws, from 2 x draws x rows of outcomes."""

    def mean(values: Array, among: Array | float = 1.0) -> Array:
        weights = outcome.weights * among
        return (values * weights).sum(axis=-1) / np.maximum(weights.sum(axis=-1), 1e-300)

    # A wrong link, or a missing bend, shows at the ends of the predictions.
    low, high = np.quantile(eta[..., 0], [0.2, 0.8], axis=1, keepdims=True)
    ends = {"lowest": eta[..., 0] <= low, "highest": eta[..., 0] >= high}
    if family.predicts_categories:
        names = family.code_names
        shown = {f"share of {names[code]}": y == code for code in (0, len(names) - 1)}
    else:
        shown = {"mean" if family.predicts_mean else "share with the event": y / outcome.trials}
    for name, values in shown.items():
        for end, among in ends.items():
            yield f"{name} in the {end} fifth of predictions", mean(values, among)
    if not family.predicts_mean and (outcome.trials == 1).all():
        return
    residuals = y - outcome.trials * family.mean(eta, base, outcome.offset)
    residuals = residuals - mean(residuals)[..., None]
    spread = np.sqrt(mean(residuals**2))
    standard = residuals / np.maximum(spread, 1e-300)[..., None]
    yield "standard deviation of the residuals", spread
    if family.has_noise_scale:
        yield "skewness of the residuals", mean(standard**2 * standard)
        yield "kurtosis of the residuals", mean((standard**2) ** 2)
    else:
        yield "share of zeros", mean(y == 0)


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
