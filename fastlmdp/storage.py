"""Reading and writing whole files."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from .errors import InputError

MOST_FILE_BYTES = 2**29


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{path} is past the limit of {MOST_FILE_BYTES >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def decode(name: str, data: bytes) -> str:
    """Text with plain newlines, from the encodings that editors and spreadsheets save."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text file. Save it as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Give a temporary path that then becomes `path` in one step: no reader sees half a file."""
    temporary = (scratch or path.parent) / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
