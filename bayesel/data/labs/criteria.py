"""What `prepare` is asked to do, checked before any file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Real

from bayesel.data.labs.summaries import RULES
from bayesel.errors import DataError, require_count, require_known

SHORT_FOLLOW_UP = ("exclude", "event-free")


@dataclass(frozen=True)
class Criteria:
    key_date: list[str]
    window: tuple[float, float]
    reading: Mapping[str, str]
    outcome: list[str]
    end: str | None
    horizon: float | None
    short_follow_up: str | None
    survival: bool
    landmark: bool | None
    after_outcome: bool
    name: str
    tests: Sequence[str] | None
    keep: Sequence[str] | None
    derive: Mapping[str, str]
    sex: str | None
    bands: bool
    include: list[str]
    min_tests: int
    min_share: float

    @property
    def needs_time(self) -> bool:
        """Whether the outcome must be dated."""
        return bool(not self.after_outcome or self.survival or self.landmark or self.horizon)

    def __post_init__(self) -> None:
        numbers = all(isinstance(edge, Real) for edge in self.window)
        if len(self.window) != 2 or not numbers or not self.window[0] <= self.window[1]:
            raise DataError(
                f"window must be a number of days, or a pair (from, to), not {self.window!r}."
            )
        horizon = self.horizon
        if horizon is not None and not (isinstance(horizon, Real) and 0 < horizon < float("inf")):
            raise DataError(f"horizon must be a positive number of days, not {horizon!r}.")
        if not isinstance(self.min_share, Real) or not 0 <= self.min_share <= 1:
            raise DataError(f"min_share must lie between 0 and 1, not {self.min_share!r}.")
        require_count(self.min_tests, "min_tests", least=0)
        for rule in self.reading.values():
            require_known(rule, RULES, "reading")
        for option in ("horizon", "survival", "landmark"):
            if getattr(self, option) and not self.outcome:
                raise DataError(f"{option} needs an outcome.")
        if self.landmark and not isfinite(self.window[1]):
            raise DataError("landmark needs a window that ends.")
        if self.survival and self.end is None:
            raise DataError(
                "survival needs the end of follow-up, to censor the others.", options=["end"]
            )
        if self.short_follow_up is not None:
            require_known(self.short_follow_up, SHORT_FOLLOW_UP, "short_follow_up")
            if horizon is None or self.survival:
                raise DataError("short_follow_up applies to a horizon, and not with survival.")
