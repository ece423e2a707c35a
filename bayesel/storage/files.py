"""The envelope of a saved file: its format, version and checksum, and how it reaches the disk."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bayesel
from bayesel.data.disk import require_file, write_atomically
from bayesel.errors import DataError
from bayesel.storage.codec import decode, encode

FORMAT = "bayesel"
VERSION = 2
MOST_BYTES = 512 * 2**20


def _compact(plain: Any) -> bytes:
    return json.dumps(plain, allow_nan=False, separators=(",", ":")).encode()


def _checksum(kind: str, plain: Any) -> str:
    return hashlib.sha256(_compact([kind, plain])).hexdigest()


def write(path: Path, kind: str, content: Any) -> None:
    plain = encode(content)
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "bayesel": bayesel.__version__}
    text = _compact(header | {"sha256": _checksum(kind, plain), "content": plain})
    if len(text) > MOST_BYTES:
        raise DataError(
            f"{path} would exceed the limit of {MOST_BYTES >> 20} MB. Keep fewer draws."
        )
    write_atomically(path, text + b"\n")


def starts_as_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        return f'"format":"{FORMAT}"'.encode() in b"".join(stream.read(64).split())


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file's content, the file is damaged."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, AssertionError) as error:
        raise DataError(f"{path} is damaged: {str(error).rstrip('.')}.") from None
    except RecursionError:
        raise DataError(f"{path} is damaged: it is nested too deeply.") from None


def read(path: Path) -> tuple[str, Any]:
    """The kind of file and its content."""
    require_file(path)
    try:
        if not starts_as_ours(path):
            raise DataError(f"{path} is not a bayesel model or results file, or it is damaged.")
        if path.stat().st_size > MOST_BYTES + 1:
            raise DataError(f"{path} is larger than the limit of {MOST_BYTES >> 20} MB.")
        text = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    with interpreting(path):
        try:
            stored = json.loads(text)
        except ValueError:
            raise ValueError("it is cut short or garbled") from None
        if stored["version"] <= VERSION:
            if stored["sha256"] != _checksum(stored["kind"], stored["content"]):
                raise ValueError("its content does not match its checksum")
            return stored["kind"], decode(stored["content"])
    raise DataError(
        f"{path} is in format version {stored['version']}, which is newer than the version "
        f"{VERSION} that bayesel {bayesel.__version__} reads. Upgrade bayesel."
    )
