"""Gathering the faults of an input, so that one error names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayesel.errors import DataError, Message

MOST_NAMED = 12


class Several(DataError):
    """An error that is made of other `errors`."""

    errors: list[DataError]


class Problems:
    """Each check runs within `noting`, and `refuse` then raises whatever they found."""

    def __init__(self) -> None:
        self._errors: dict[str, DataError] = {}

    def __bool__(self) -> bool:
        return bool(self._errors)

    def add(self, text: str) -> None:
        self._errors.setdefault(text, DataError(text))

    @contextmanager
    def noting(self, subject: str = "") -> Iterator[None]:
        """A `DataError` ends the block, and is kept with the `subject` before it."""
        try:
            yield
        except DataError as caught:
            for error in caught.errors if isinstance(caught, Several) else [caught]:
                named = DataError(f"{subject}: " + error.message) if subject else error
                self._errors.setdefault(str(named), named)

    def refuse(self) -> None:
        errors = list(self._errors.values())
        if len(errors) == 1:
            raise errors[0]
        if errors:
            text = Message(f"There are {len(errors)} problems.")
            for number, error in enumerate(errors[:MOST_NAMED], 1):
                text += f" ({number}) " + error.message
            if len(errors) > MOST_NAMED:
                text += f" The other {len(errors) - MOST_NAMED} are not shown."
            several = Several(text)
            several.errors = errors
            raise several
