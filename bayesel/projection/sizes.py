"""Rules for how many terms to keep. Each gives the smallest size that meets it, or None."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.errors import DataError, counted, require_count, require_known, require_share

# The default rule. Gains and losses are in elpd.
LEAST_GAIN = 0.5  # of the reference; the horseshoe gains this much on noise once in a dozen times
OVERFITTED = -2.0
SHARE_LOST, LOSS_PER_ROW = 0.025, 0.005
SMALL_LOSS = 3.0  # the bound per row is never tighter, or a small table would keep its noise terms
TRIVIAL_LOSS, LEAST_EXPLAINED = 1.0, 0.92
LEAST_EVIDENCE = 1.5  # in divergence over design effect; a noise term seldom reaches it
NEAR_THE_BEST = 2.0  # of the held-out curve, where the reference's prior may have let noise in
LEAST_EXPLAINED_OF_EACH = 0.8  # of several outcomes

EXPLAINED = 0.98
ELPD_MARGIN = 4.0

SizeRule = str | int


@dataclass(frozen=True)
class Signal:
    """What the default rule knows of an outcome apart from its curve.

    `gain` is the reference's held-out elpd less that of the forced terms. `is_wide` says that there
    are more columns than `rows`, and `is_shrunk` that the reference's prior is known to learn
    how far to shrink.
    """

    gain: float
    rows: float
    is_wide: bool = False
    is_shrunk: bool = True

    @property
    def needs_scores(self) -> bool:
        """Whether the default rule reads each size's held-out scores."""
        return self.needs_whole_curve or (self.is_wide and self.gain >= LEAST_GAIN)

    @property
    def needs_whole_curve(self) -> bool:
        """Whether it reads the best of those scores."""
        return self.gain < OVERFITTED or not self.is_shrunk


def _first(met: pd.Series) -> int | None:
    return int(np.argmax(met.to_numpy())) if met.any() else None


def one_se(curve: pd.DataFrame, threshold: float | None, signal: Signal) -> int | None:
    """The elpd is within one paired standard error of the reference's (or `threshold` of them)."""
    return _first(curve["elpd_diff"] + (threshold or 1) * curve["elpd_diff_se"] >= 0)


def within(curve: pd.DataFrame, threshold: float | None, signal: Signal) -> int | None:
    """The elpd is less than 4 below the reference's."""
    return _first(curve["elpd_diff"] > -(threshold or ELPD_MARGIN))


def explained(curve: pd.DataFrame, threshold: float | None, signal: Signal) -> int | None:
    """The terms remove this share of the divergence that all terms together remove."""
    return _first(curve["explained"] >= (threshold or EXPLAINED))


def default(curve: pd.DataFrame, threshold: float | None, signal: Signal) -> int | None:
    """Next to nothing is lost, both as a share and per row; no term, if there is no signal.

    It reads the divergence from the reference, which falls steadily, and not the held-out curve,
    whose noise would add or drop terms at random. An overfitted reference is no standard, though.

    In three cases noise terms hold much of the divergence, so the loss need not be small. Under a
    design effect it is enough that the next term has little evidence, and with more columns than
    rows that the held-out elpd is within a standard error. Under a prior that may not shrink, it is
    enough that the held-out elpd matches the reference's and is near the best.
    """
    if signal.gain < OVERFITTED:
        gains = curve["elpd_diff"] - curve["elpd_diff"].iloc[0]
        return int(np.argmax(gains)) if gains.max() > ELPD_MARGIN else 0
    if signal.gain < LEAST_GAIN:
        return 0
    if threshold is not None:
        return explained(curve, threshold, signal)
    loss = curve["loss"]
    small = min(SHARE_LOST * loss.iloc[0], max(LOSS_PER_ROW * signal.rows, SMALL_LOSS))
    enough = (loss <= max(small, TRIVIAL_LOSS)) & (curve["explained"] >= LEAST_EXPLAINED)
    if "evidence" in curve:
        enough |= (curve["evidence"].shift(-1) < LEAST_EVIDENCE) & (curve.index > 0)
    gap = "elpd_gap" if "elpd_gap" in curve else "elpd_diff"
    if signal.is_wide:
        enough |= (curve[gap] + curve[f"{gap}_se"] >= 0) & (curve.index > 0)
    if not signal.is_shrunk:
        enough |= (curve[gap] >= max(curve[gap].max() - NEAR_THE_BEST, 0)) & (curve.index > 0)
    return _first(enough)


def shared_size(curves: Sequence[pd.DataFrame], signals: Sequence[Signal]) -> int | None:
    """What is enough for several outcomes: most of each, and no next term that is worth its price.

    Each outcome has noise of its own, so terms that left next to nothing of any would be many. The
    price is BIC's for a slope in every outcome.
    """
    pairs = [pair for pair in zip(curves, signals, strict=True) if pair[1].gain >= LEAST_GAIN]
    if len(pairs) < 2:
        return None
    loss = pd.concat([curve["loss"] for curve, _ in pairs], axis=1).sum(axis=1)
    least = pd.concat([curve["explained"] for curve, _ in pairs], axis=1).min(axis=1)
    price = sum(np.log(signal.rows) for _, signal in pairs) / 2
    return _first((least >= LEAST_EXPLAINED_OF_EACH) & (loss.diff(-1) < price))


RULES: dict[str, Callable[[pd.DataFrame, float | None, Signal], int | None]] = {
    rule.__name__: rule for rule in (default, one_se, within, explained)
}


def reads_scores(rule: SizeRule, signals: Iterable[Signal]) -> bool:
    """Whether the rule needs each size's held-out scores, and not just its divergence."""
    return rule in ("one_se", "within") or any(signal.needs_scores for signal in signals)


def check_rule(rule: SizeRule, threshold: float | None) -> None:
    if not isinstance(rule, str):
        require_count(rule, "size", least=0)
        if threshold is not None:
            raise DataError("A threshold has no effect on a fixed size. Give one or the other.")
        return
    require_known(rule, list(RULES), "size")
    if threshold is not None and rule in ("default", "explained"):
        require_share(threshold, "threshold")
    elif threshold is not None and not threshold > 0:
        raise DataError(f"threshold must be positive, not {threshold!r}.")


def rule_in_words(rule: SizeRule, threshold: float | None) -> str:
    if not isinstance(rule, str):
        return f"The size was fixed at {counted(rule, 'term')} beyond any forced ones"
    density = "expected log predictive density"
    removed = f"removed {(threshold or EXPLAINED) * 100:g}% of the divergence from the reference"
    small = (
        f"left at most {SHARE_LOST:.1%} of the divergence from the reference and {LOSS_PER_ROW:g} "
        f"per row (or {SMALL_LOSS:g} in all), or else at most {TRIVIAL_LOSS:g} in all and "
        f"{1 - LEAST_EXPLAINED:.0%}"
    )
    condition = {
        "default": f"{removed if threshold else small} (no term, if the reference gained under "
        f"{LEAST_GAIN:g} in {density} on held-out rows)",
        "explained": removed,
        "one_se": f"came within {threshold or 1:g} standard error of the reference's {density}",
        "within": f"came within {threshold or ELPD_MARGIN:g} of the reference's {density}",
    }[rule]
    return f"The size was the smallest that {condition}"
