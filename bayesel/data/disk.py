"""Writing a file so that a failure names its cause and loses nothing."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesel.errors import DataError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing folder into a message."""
    try:
        yield
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Whenever the process dies, `path` holds either all of the old content or all of the new."""
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    with writing(path):
        stream = partial.open("xb")
        try:
            with stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
