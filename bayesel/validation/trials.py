"""Each scheme's splits and results, narrowed to what the methods have in common."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesel.errors import FitError
from bayesel.runtime import Array
from bayesel.validation.plan import Plan
from bayesel.validation.records import Fit, SplitResult
from bayesel.validation.schemes import FINAL, External, RepeatedCV, Split


@dataclass(frozen=True, eq=False)
class Trial:
    """One scheme of the results. `shared` holds the splits in which all of `methods` were fitted.

    `failed` gives the reason for each method that is left out.
    """

    name: str
    kind: str
    splits: list[Split]
    shared: list[Split]
    methods: list[str]
    failed: dict[str, str]
    done: Mapping[str, SplitResult]

    def fit(self, split: Split, method: str) -> Fit:
        return self.done[split.name].fits[method]

    def final(self, method: str) -> Fit:
        return self.done[FINAL].fits[method]

    def final_scores(self, method: str, rows: str, columns: int) -> Array:
        """NaN if the final fit failed."""
        return self.final(method).scores.get(rows, np.full(columns, np.nan))

    @property
    def test_to_train(self) -> float:
        """Held-out rows for each training row."""
        return sum(len(s.test) for s in self.splits) / sum(len(s.train) for s in self.splits)

    def stacked(self, rows: str, columns: int) -> Array:
        """Shared splits x methods x columns."""
        scores = [
            [self.fit(s, method).scores[rows] for method in self.methods] for s in self.shared
        ]
        return np.reshape(scores, (len(self.shared), len(self.methods), columns))


def trials_of(plan: Plan, done: Mapping[str, SplitResult]) -> list[Trial]:
    """It is an error if a scheme, or without any the final fit, is left with no method."""

    def trial(name: str, kind: str, source: str) -> Trial:
        splits = [split for split in plan.splits if split.scheme == source]
        reasons = {method: _why_failed(method, splits, done) for method in plan.study.methods}
        failed = {method: reason for method, reason in reasons.items() if reason}
        if not (methods := [method for method in reasons if method not in failed]):
            raise FitError(" ".join(f"Method {m!r} {reason}" for m, reason in failed.items()))
        shared = [s for s in splits if all(done[s.name].fits[m].failure is None for m in methods)]
        return Trial(name, kind, splits, shared, methods, failed, done)

    if not plan.schemes:
        trial(FINAL, FINAL, FINAL)
    trials = []
    for name, scheme in plan.schemes.items():
        if not isinstance(scheme, External):
            trials.append(trial(name, name, name))
            continue
        if RepeatedCV.kind in plan.schemes:
            trials.append(trial(f"cv_{name}", "cv_external", RepeatedCV.kind))
        trials.append(trial(name, scheme.kind, FINAL))
    return trials


def _why_failed(method: str, splits: list[Split], done: Mapping[str, SplitResult]) -> str | None:
    failures = [done[split.name].fits[method].failure for split in splits]
    reasons = Counter(reason for reason in failures if reason is not None)
    if 2 * reasons.total() <= len(splits):
        return None
    commonest = reasons.most_common(1)[0][0]
    if splits[0].scheme == FINAL:
        return f"failed on all the rows: {commonest}"
    return f"failed in {reasons.total()} of {len(splits)} splits, most often thus: {commonest}"
