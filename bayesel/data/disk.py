"""Finding and writing a file so that a failure names its cause and loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesel.errors import DataError


def require_file(path: Path) -> None:
    try:
        if not path.is_file():
            found = "a folder" if path.is_dir() else "not there"
            raise DataError(f"{path} is {found}: name a file.")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None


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
                if path.exists():  # first, so that the content is never open to more readers
                    _copy_permissions(path, partial)
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # only a member of the group may give it a file
            os.chown(new, -1, old.stat().st_gid)
    with suppress(PermissionError):  # some network drives have no modes
        shutil.copymode(old, new)
