"""The errors and warnings that bayesel raises, and the checks that word them."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Message(str):
    """The text of an error or a note, with what its other readers need.

    `options` are the Python arguments that would settle it, for the command line to name as its
    own flags. `anonymous` says the same without any patient's row or value, for reports and
    stored results. Joining with `+` keeps both; an f-string or `str.join` keeps neither.
    """

    options: tuple[str, ...]
    anonymous: str

    def __new__(
        cls, text: str, *, options: Iterable[str] = (), anonymous: str | None = None
    ) -> "Message":
        message = super().__new__(cls, text)
        message.options = tuple(dict.fromkeys(options))
        message.anonymous = str(text) if anonymous is None else anonymous
        return message

    @classmethod
    def of(cls, source: str | Exception) -> "Message":
        """The message of a note, an error or a warning. Plain text names no patient."""
        text = source.args[0] if isinstance(source, DataError | BayeselWarning) else source
        return text if isinstance(text, cls) else cls(str(text))

    def __add__(self, other: str) -> "Message":
        rest = Message.of(other)
        return Message(
            f"{self}{rest}",
            options=self.options + rest.options,
            anonymous=self.anonymous + rest.anonymous,
        )

    def __radd__(self, other: str) -> "Message":
        return Message.of(other) + self


class DataError(ValueError):
    """The data or an option cannot be used. The message names the cause.

    Parameters
    ----------
    message : str
        What is wrong, and what to do about it.
    options : sequence of str, default=()
        The arguments that would settle it. The command line adds its flags for them.

    Attributes
    ----------
    message : str
        The text. Its ``options`` are those above, and its ``anonymous`` is the same text without
        any patient's row or value.

    Examples
    --------
    >>> import bayesel as bs
    >>> try:
    ...     bs.read_table("cohort.csv", date_order="DMY")
    ... except bs.DataError as error:
    ...     print(error)
    date_order: 'DMY' is not known. Did you mean 'dmy'?
    """

    def __init__(self, message: str, options: Iterable[str] = ()) -> None:
        self.message = Message.of(message) + Message("", options=options)
        super().__init__(self.message)


class FitError(DataError):
    """A model has no trustworthy fit on these rows. Validation counts it as a failed fit.

    Parameters
    ----------
    message : str
        Why there is no fit.
    options : sequence of str, default=()
        The arguments that would settle it.

    Examples
    --------
    >>> import bayesel as bs
    >>> issubclass(bs.FitError, bs.DataError)
    True
    """


class BayeselWarning(UserWarning):
    """The result stands, with a caveat that the user should read.

    Examples
    --------
    To stop at the first caveat:

    >>> import warnings
    >>> import bayesel as bs
    >>> with warnings.catch_warnings(action="error", category=bs.BayeselWarning):
    ...     model = bs.Full().fit({"age": [50, 60, 70, 80]}, [1.2, 1.9, 2.4, 3.3])
    """


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_known(name: object, known: Collection[str], option: str) -> None:
    """Refuse a name that is not among `known`, and suggest the nearest one."""
    if name in known:
        return
    folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listed(known)}."
    raise DataError(f"{option}: {name!r} is not known. {hint}")


def require_count(value: object, option: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def require_share(value: object, option: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise DataError(f"{option} must lie between 0 and 1, not {value!r}.")


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if int(count) == 1 else f"{count:,} {noun}s"
