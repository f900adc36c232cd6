"""Staging directories, so that files appear complete or not at all, and a killed process leaves nothing for long."""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .files import translate_disk_errors

if TYPE_CHECKING:
    from filelock import BaseFileLock

_PARTIAL_PREFIX = ".partial-"
_LOCK_FILE_NAME, _LOCKED_MARKER_FILE_NAME = ".lock", ".locked"


def create_file_lock(path: Path, timeout_s: float = 0) -> "BaseFileLock":
    """Return a lock that the system releases when its process ends. It raises TimeoutError after `timeout_s`."""
    from filelock import FileLock  # Slicer imports this file before the dependencies are installed.

    # Slicer's log takes debug messages too, and would get four for each lock.
    logging.getLogger("filelock").setLevel(logging.INFO)
    # Users who share a directory must be able to acquire each other's locks.
    return FileLock(path, timeout_s, mode=0o666)


@contextmanager
def create_locked_directory(directory: Path, mode: int = 0o777) -> Iterator[Path]:
    """Create `directory`, lock it until the block ends, and then remove it."""
    directory.mkdir(mode)
    try:
        with create_file_lock(directory / _LOCK_FILE_NAME):
            (directory / _LOCKED_MARKER_FILE_NAME).touch()
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def is_orphaned_directory(directory: Path) -> bool:
    """Return whether the process that created `directory` has ended. An empty directory is still being created."""
    with suppress(OSError):
        if any(path.name != _LOCK_FILE_NAME for path in directory.iterdir()):
            with create_file_lock(directory / _LOCK_FILE_NAME):
                return True
    return False


def remove_orphaned_directories(parent: Path) -> None:
    for directory in filter(is_orphaned_directory, parent.glob(f"{_PARTIAL_PREFIX}*")):
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a hidden directory in `parent`. Any OSError in the block is raised as an InputError."""
    with translate_disk_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
        remove_orphaned_directories(parent)
        # Not mkdtemp: on Windows, a file that is moved out of such a directory stays accessible only to its owner.
        with create_locked_directory(parent / generate_unique_name(_PARTIAL_PREFIX)) as directory:
            yield directory


def generate_unique_name(prefix: str = "") -> str:
    return prefix + uuid.uuid4().hex[:12]


def create_unique_subdirectory(parent: Path) -> Path:
    directory = parent / generate_unique_name()
    directory.mkdir()
    return directory


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it becomes `path` if the block ends without an error."""
    with create_staging_directory(path.parent) as directory:
        yield directory / path.name
        with translate_disk_errors(path):
            (directory / path.name).replace(path)


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a directory to write into. It becomes `directory`, which must be absent or empty, if the block succeeds."""
    with create_staging_directory(directory.parent) as staging_directory:
        if directory.exists() and any(directory.iterdir()):
            raise InputError(f"{directory} already holds files. Choose another folder.")
        yield (new_directory := create_unique_subdirectory(staging_directory))
        if not directory.exists():
            new_directory.rename(directory)
            return
        # It may be the working directory of a process, so it is filled and not replaced.
        for path in sorted(new_directory.iterdir(), key=Path.is_dir):
            path.rename(directory / path.name)
