"""Identifying a clip by the content of all its files, whatever their paths and dates."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..utils.archives import is_directory, open_file
from .file_types import list_visible_files, try_detect_file_format
from .volumes.data_files import list_data_files


def compute_clip_checksums(path: Path) -> tuple[str, ...]:
    """Return the SHA-256 of each of the clip's files, or () if any cannot be read."""
    try:
        paths = iter_clip_files(path)
        # A file manager's own files, such as Thumbs.db, come and go.
        return compute_file_checksums(filter(try_detect_file_format, paths) if is_directory(path) else paths)
    except (OSError, ValueError):
        return ()


def compute_file_checksums(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(map(_compute_checksum, paths))


def iter_clip_files(path: Path) -> Iterator[Path]:
    """Yield the files of a directory, or else the file itself and the data files that its header names."""
    if is_directory(path):
        yield from list_visible_files(path)
    else:
        yield path
        yield from list_data_files(path)


def _compute_checksum(path: Path) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
