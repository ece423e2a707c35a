"""The splits, what each fit found in its split, and those records gathered by scheme."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from bayesel.errors import Message
from bayesel.runtime import Array
from bayesel.validation.study import Study

FINAL = "final"


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit on and rows held out. `name` is unique within a study.

    `shuffled` says whether permutation importance is measured on the held-out rows. The folds of
    one `repeat` hold each row out once. The fit to all the rows has `FINAL` as scheme and name.
    """

    scheme: str
    name: str
    train: Array
    test: Array
    shuffled: bool = True
    repeat: int = 0


@dataclass
class FitRecord:
    """One method in one split. Most dicts are keyed by the rows that were scored.

    `scores` follow `Study.columns`, and `resampled` has such a row for each resample of an
    external cohort. `predictions` are by outcome, and so are patients' data: `Results` keeps none.
    Cross-validation also keeps their `indices` and log `densities`, by outcome, to pool them.
    `held` gives, by column, the rows whose wild values the model held at the end of its range.
    `importance` is by outcome and term, a value for each shuffle. `rounded` is the same record of
    the model's bedside score.
    """

    failure: Message | None = None
    selected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    scores: dict[str, Array] = field(default_factory=dict)
    resampled: dict[str, Array] = field(default_factory=dict)
    predictions: dict[str, dict[str, Array]] = field(default_factory=dict)
    indices: dict[str, Array] = field(default_factory=dict)
    densities: dict[str, Array] = field(default_factory=dict)
    held: dict[str, dict[str, Array]] = field(default_factory=dict)
    importance: dict[str, dict[str, dict[str, Array]]] = field(default_factory=dict)
    rounded: "FitRecord | None" = None

    def to_json(self) -> str:
        failure = self.failure and self.failure.anonymous
        nested = {"failure": failure, "rounded": self.rounded and self.rounded.to_json()}
        return json.dumps(vars(self) | nested, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> "FitRecord":
        stored = {k: _arrays(v) if isinstance(v, dict) else v for k, v in json.loads(text).items()}
        stored["failure"] = stored["failure"] and Message(stored["failure"])
        stored["rounded"] = stored.get("rounded") and cls.from_json(stored["rounded"])
        return cls(**stored)


def _arrays(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _arrays(value) for key, value in stored.items()}
    return np.array(stored, float)


@dataclass(frozen=True, eq=False)
class SchemeRecords:
    """The records of the `splits` that the scheme `name` is scored in, as arrays.

    `done` holds the whole study's records, by split and method. A method that failed in most
    splits is left out, and the other `methods` are compared on the splits that they share.
    """

    name: str
    study: Study
    splits: list[Split]
    done: Mapping[str, Mapping[str, FitRecord]]

    @cached_property
    def failed(self) -> dict[str, Message]:
        """The reason for each method that is left out."""
        failed = {}
        for method in self.study.methods:
            reasons = [fit.failure for fit in self.of(method, self.splits) if fit.failure]
            if 2 * len(reasons) > len(self.splits):
                counts = Counter(reason.anonymous for reason in reasons)
                commonest = max(reasons, key=lambda reason: counts[reason.anonymous])
                where = f"in {len(reasons)} of {len(self.splits)} splits, most often thus"
                where = "on all the rows" if self.splits[0].name == FINAL else where
                failed[method] = f"failed {where}: " + commonest
        return failed

    @cached_property
    def methods(self) -> list[str]:
        return [method for method in self.study.methods if method not in self.failed]

    @cached_property
    def shared(self) -> list[Split]:
        return [s for s in self.splits if all((s.name, m) in self.fitted for m in self.methods)]

    @cached_property
    def fitted(self) -> dict[tuple[str, str], dict[str, Array]]:
        """By split and method, the scores of every fit that succeeded."""
        return {
            (split.name, method): record.scores
            for split in self.splits
            for method, record in self.done[split.name].items()
            if record.failure is None
        }

    def of(self, method: str, splits: list[Split] | None = None) -> list[FitRecord]:
        """By default, in the shared splits."""
        return [self.done[split.name][method] for split in splits or self.shared]

    def predictions(self, method: str, outcome: str) -> list[Array]:
        return [record.predictions[self.name][outcome] for record in self.of(method)]

    def scores(self, rows: str, splits: list[Split] | None = None) -> Array:
        """Splits x methods x columns. By default, of the shared splits."""
        scores = [[fit.scores[rows] for fit in self.of(method, splits)] for method in self.methods]
        return np.reshape(scores, (len(self.methods), -1, len(self.study.columns))).swapaxes(0, 1)

    def final_scores(self, rows: str) -> Array:
        """Methods x columns, NaN where the final fit failed."""
        missing = np.full(len(self.study.columns), np.nan)
        return np.array([self.done[FINAL][name].scores.get(rows, missing) for name in self.methods])

    @cached_property
    def pairs(self) -> Array:
        """2 x pairs, as positions among the methods."""
        return np.array([*permutations(range(len(self.methods)), 2)], int).reshape(-1, 2).T

    def contrasts(self, values: Array) -> Array:
        """Along the last axis but one: first each method, then each method less another."""
        method, baseline = self.pairs
        return np.concatenate([values, values[..., method, :] - values[..., baseline, :]], axis=-2)
