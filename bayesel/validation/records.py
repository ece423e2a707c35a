"""What one split found: plain data that can be written to disk and read back exactly."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from bayesel.runtime import Array


@dataclass
class Fit:
    """One method in one split. Most dicts are keyed by the rows that were scored.

    `scores` follow `Study.columns`, and `resampled` has such a row for each resample of an
    external cohort. `predictions` are by outcome, and so are patients' data: `Results` keeps none.
    Cross-validation also keeps their `indices` and log `densities`, by outcome, to pool them.
    `held` gives, by column, the rows whose wild values the model held at the end of its range.
    `importance` is by outcome and term, a value for each shuffle.
    """

    failure: str | None = None
    selected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    scores: dict[str, Array] = field(default_factory=dict)
    resampled: dict[str, Array] = field(default_factory=dict)
    predictions: dict[str, dict[str, Array]] = field(default_factory=dict)
    indices: dict[str, Array] = field(default_factory=dict)
    densities: dict[str, Array] = field(default_factory=dict)
    held: dict[str, dict[str, Array]] = field(default_factory=dict)
    importance: dict[str, dict[str, dict[str, Array]]] = field(default_factory=dict)


@dataclass
class SplitResult:
    name: str
    fits: dict[str, Fit]

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> "SplitResult":
        stored = json.loads(text)
        fits = {
            method: Fit(**{k: _arrays(v) if isinstance(v, dict) else v for k, v in fit.items()})
            for method, fit in stored["fits"].items()
        }
        return cls(stored["name"], fits)


def _arrays(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _arrays(value) for key, value in stored.items()}
    return np.array(stored, float)
