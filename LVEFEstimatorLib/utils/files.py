"""Paths, checksums and file system errors."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError, translate_path_encoding_errors

_MESSAGES_BY_ERRNO = {
    errno.ENOSPC: "the disk is full. Free some space, or choose another folder",
    errno.EDQUOT: "your disk quota is used up. Free some space, or choose another folder",
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        "it is read-only, or open in another program. Close it, or choose another folder",
    ),
    **dict.fromkeys((errno.EEXIST, errno.ENOTDIR), "a file is in the way of a folder. Choose another folder"),
}


def to_absolute_path(path: str | Path) -> Path:
    """Return an absolute path without "..". A symbolic link keeps its name."""
    # Path.exists() would report a path that cannot be encoded as missing.
    with translate_path_encoding_errors():
        os.fsencode(path)
    path = Path(path).absolute()
    return path.resolve() if ".." in path.parts else path


def read_bytes_at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def compute_file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def translate_disk_errors(path: Path) -> Iterator[None]:
    """Raise InputError for any failure to write to `path`."""
    try:
        with translate_path_encoding_errors():
            yield
    except OSError as error:
        # pydicom raises a new error, without the errno, for each element that it was writing.
        while error.errno is None and isinstance(error.__cause__, OSError):
            error = error.__cause__
        cause = _MESSAGES_BY_ERRNO.get(error.errno or 0, error.strerror or error)
        raise InputError(f"Cannot write to {path}: {cause}.") from error
