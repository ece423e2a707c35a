"""What the methods of one split share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bayesel.errors import FitError

T = TypeVar("T")


@dataclass(frozen=True)
class Workspace:
    """`seed` belongs to the split. With `brief`, only the model is wanted, not its displays."""

    seed: int
    brief: bool = False
    results: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result for these parameter values. A failure is remembered too."""
        if key not in self.results:
            try:
                self.results[key] = compute()
            except FitError as error:
                self.results[key] = error
        if isinstance(self.results[key], FitError):
            raise self.results[key]
        return self.results[key]
