"""What the selectors that count over resamples share: ranking, and accounting for failures."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.methods.account import FitTable


def ranked(design: Design, preference: Sequence[str]) -> list[str]:
    """The candidates in this order, except that an interaction waits for its lower-order terms."""
    place = {term: position for position, term in enumerate(preference)}
    ranking: list[str] = []
    while addable := design.addable(ranking):
        ranking.append(min(addable, key=place.__getitem__))
    return ranking


def overall_ranking(design: Design, scores: Sequence[pd.Series]) -> list[str]:
    """By the mean score over the outcomes. Ties keep the first outcome's order."""
    mean = pd.concat(scores, axis=1, sort=False).mean(axis=1)
    return ranked(design, list(mean.sort_values(ascending=False, kind="stable").index))


def failure_note(failures: Sequence[str], outcome: str) -> str | None:
    """What to tell the user of the resamples that have a reason. Most failing is an error."""
    reasons = Counter(filter(None, failures))
    if not reasons:
        return None
    why = "; ".join(f"{count}: {reason.rstrip('.')}" for reason, count in reasons.most_common(3))
    told = f"{reasons.total()} of {len(failures)} resamples failed for {outcome!r} ({why})."
    if 2 * reasons.total() > len(failures):
        raise FitError(f"{told} Use Projection, Horseshoe or Lasso, or fewer predictors.")
    return f"{told} The frequencies are those among the others."


def frequencies(importance: pd.DataFrame) -> FitTable:
    return FitTable("importance", "Terms over resamples", importance, "", list(importance))
