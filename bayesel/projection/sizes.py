"""Rules for how many terms to keep. Each gives the smallest size that meets it, or None."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from bayesel.errors import DataError, counted, require_count, require_known, require_share
from bayesel.wording import percent

DEFAULT_EXPLAINED = 0.96
GAIN_KEPT = 0.9
LEAST_GAIN = 2.0  # in elpd; the horseshoe seldom gains this much on noise
LEAST_EVIDENCE = 1.5  # in divergence over design effect; a noise term seldom reaches it
EXPLAINED = 0.98
ELPD_MARGIN = 4.0

SizeRule = str | int


def _first(met: pd.Series) -> int | None:
    return int(np.argmax(met.to_numpy())) if met.any() else None


def one_se(curve: pd.DataFrame, threshold: float | None = None) -> int | None:
    """The elpd is within one paired standard error of the reference's (or `threshold` of them)."""
    return _first(curve["elpd_diff"] + (threshold or 1) * curve["elpd_diff_se"] >= 0)


def within(curve: pd.DataFrame, threshold: float | None = None) -> int | None:
    """The elpd is less than 4 below the reference's."""
    return _first(curve["elpd_diff"] > -(threshold or ELPD_MARGIN))


def explained(curve: pd.DataFrame, threshold: float | None = None) -> int | None:
    """The terms remove this share of the divergence that all terms together remove."""
    return _first(curve["explained"] >= (threshold or EXPLAINED))


def is_overfitted(curve: pd.DataFrame) -> bool:
    """The reference predicts worse than the forced terms alone, so it is no standard to meet."""
    return bool(curve["elpd_diff"].iloc[0] > LEAST_GAIN)


def default(curve: pd.DataFrame, threshold: float | None = None) -> int | None:
    """The terms explain 96%, and within a standard error keep 90% of the held-out gain in elpd.

    No term is kept if the reference gains next to nothing over the forced ones. No submodel can
    match a reference that is richer than the candidates, so there `elpd_gap` is used.

    Under a design effect a noise term takes a larger share, so the share need not be reached if
    the next term has little evidence.
    """
    if is_overfitted(curve):
        gains = curve["elpd_diff"] - curve["elpd_diff"].iloc[0]
        return int(np.argmax(gains)) if gains.max() > ELPD_MARGIN else 0
    if "elpd_gap" in curve:
        curve = curve.assign(elpd_diff=curve["elpd_gap"], elpd_diff_se=curve["elpd_gap_se"])
    if curve["elpd_diff"].iloc[0] > -LEAST_GAIN:
        return 0
    tolerated = (1 - GAIN_KEPT) * curve["elpd_diff"].iloc[0]
    accurate = curve["elpd_diff"] + curve["elpd_diff_se"] >= tolerated
    enough = curve["explained"] >= (threshold or DEFAULT_EXPLAINED)
    if threshold is None and "evidence" in curve:
        enough |= curve["evidence"].shift(-1) < LEAST_EVIDENCE
    return _first(accurate & enough)


def default_when_wide(curve: pd.DataFrame, threshold: float | None = None) -> int | None:
    """With more columns than rows, `one_se` stands in for the explained share.

    The reference then spreads a little of its fit over every noise column, and it would take
    dozens of them to reach the share.
    """
    if threshold is not None:
        return default(curve, threshold)
    gap = "elpd_gap" if "elpd_gap" in curve else "elpd_diff"
    matches = (curve[gap] + curve[f"{gap}_se"] >= 0) & (curve.index > 0)
    return default(curve.assign(explained=curve["explained"].mask(matches, 1.0)))


def reads_scores(fit: Mapping[str, float], first_diff: float, threshold: float | None) -> bool:
    """Whether `default` could depend on the held-out scores of a size, from its other columns.

    `first_diff` is the `elpd_diff` of size 0.
    """
    if first_diff > LEAST_GAIN or "evidence" in fit:
        return True
    return fit["explained"] >= (threshold or DEFAULT_EXPLAINED)


RULES: dict[str, Callable[[pd.DataFrame, float | None], int | None]] = {
    rule.__name__: rule for rule in (default, one_se, within, explained)
}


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
    share = threshold or (DEFAULT_EXPLAINED if rule == "default" else EXPLAINED)
    removed = f"removed {share * 100:g}% of the divergence from the reference"
    density = "expected log predictive density"
    condition = {
        "default": f"{removed} and, within a standard error, kept {percent(GAIN_KEPT)} of its gain "
        f"in {density} (no term, if it gained next to nothing)",
        "explained": removed,
        "one_se": f"came within {threshold or 1:g} standard error of the reference's {density}",
        "within": f"came within {threshold or ELPD_MARGIN:g} of the reference's {density}",
    }[rule]
    return f"The size was the smallest that {condition}"
