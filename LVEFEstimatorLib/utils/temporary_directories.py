"""Temporary directories for patient data, which must not outlive a process that was killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .atomic_write import (
    create_locked_directory,
    generate_unique_name,
    is_orphaned_directory,
    remove_orphaned_directories,
)
from .files import translate_disk_errors

_PREFIX, _OUTPUT_POINTER_FILE_NAME = "lvef-private-", "writing-to"


@contextmanager
def create_private_directory(output_directory: Path | None = None) -> Iterator[Path]:
    """Yield a directory that only this user can enter, which makes it safe for patient data.

    A child process that is killed may leave staging directories in `output_directory`. They are removed with this one.
    """
    parent = Path(tempfile.gettempdir())
    with translate_disk_errors(parent), create_locked_directory(parent / generate_unique_name(_PREFIX), 0o700) as path:
        try:
            if output_directory:
                (path / _OUTPUT_POINTER_FILE_NAME).write_bytes(os.fsencode(output_directory))
            yield path
        finally:
            _remove_staging_directories(path)


def remove_stale_private_directories() -> None:
    """Remove the directories of this user's killed processes. Those of running processes stay."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            is_foreign = path.is_symlink() or (hasattr(os, "getuid") and path.stat().st_uid != os.getuid())
            if not is_foreign and is_orphaned_directory(path):
                _remove_staging_directories(path)
                shutil.rmtree(path)


def _remove_staging_directories(private_directory: Path) -> None:
    with suppress(OSError):
        remove_orphaned_directories(Path(os.fsdecode((private_directory / _OUTPUT_POINTER_FILE_NAME).read_bytes())))
