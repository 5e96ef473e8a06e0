"""Reading and writing whole files."""

import bz2
import gzip
import logging
import lzma
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from .errors import InputError
from .notes import note

MOST_FILE_BYTES = 2**29
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}

# Without a handler its warning would reach stderr, and it names no file.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def unpacked_name(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in _UNPACKERS else name


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if its name ends in .gz, .xz or .bz2."""
    opener = _UNPACKERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as file:
            fits = path.stat().st_size <= MOST_FILE_BYTES
            data = file.read(MOST_FILE_BYTES + 1) if fits else b""
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None
    if not fits or len(data) > MOST_FILE_BYTES:
        raise InputError(f"{path} is past the limit of {MOST_FILE_BYTES >> 20} MB")
    return data


def decode(name: str, data: bytes) -> str:
    """Text with plain newlines, from the encodings that editors and spreadsheets save."""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup if data else ""
    if text is None or "\0" in text:
        raise InputError(f"{name} is not a text file. Save it as UTF-8")
    if decoded.contains_replacement_characters:
        note(f"{name}: some characters cannot be read, and are replaced. Save it as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Give a temporary path that then becomes `path` in one step: no reader sees half a file.

    It lies beside `path`, or in the folder `scratch`, which must be on the same file system.
    """
    temporary = (scratch or path.parent) / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
