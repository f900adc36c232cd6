"""Paths into a zip file, such as study.zip/DICOM/IM1, which work like those of any other file or directory."""

import errno
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from .errors import InputError
from .files import translate_disk_errors
from .temporary_directories import create_private_directory, remove_stale_private_directories

# The size in colour of the longest clip that can be read.
MAX_MEMBER_BYTES = 16_000_000_000
_ENCRYPTED_FLAG = 1


class ArchiveError(InputError, OSError):
    """It is an OSError so that callers that skip unreadable files skip these too."""


class _ArchiveIndex(NamedTuple):
    zip_file: zipfile.ZipFile
    files: dict[Path, zipfile.ZipInfo]
    directories: dict[Path, set[Path]]
    """The children of each directory."""


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_directory(path: Path) -> bool:
    """Return True for a zip file too."""
    index = _get_archive_index(path)
    return path in index.directories if index else path.is_dir()


def path_exists(path: Path) -> bool:
    index = _get_archive_index(path)
    return path in index.files or path in index.directories if index else path.exists()


def list_directory(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the subdirectories and the files. A broken link counts as a file, so that it is reported as missing."""
    if index := _get_archive_index(directory):
        paths = index.directories[directory]
        return [path for path in paths if path in index.directories], [path for path in paths if path in index.files]
    directories, files = [], []
    for path in directory.iterdir():
        if path.is_dir() or is_archive(path):
            directories.append(path)
        elif path.is_file() or not path.exists():
            files.append(path)
    return directories, files


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file for reading. Every fault of a zip file is raised as an ArchiveError."""
    index = _get_archive_index(path)
    if index is None:
        with path.open("rb") as file:
            yield file
        return
    if (member := index.files.get(path)) is None:
        raise FileNotFoundError(errno.ENOENT, "It is not in the zip file", str(path))
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise ArchiveError("The zip file needs a password. Unpack it first.")
    if member.file_size > MAX_MEMBER_BYTES:
        raise ArchiveError(f"Unpacked, the file would be larger than the limit of {MAX_MEMBER_BYTES:,} bytes.")
    with _translate_zip_errors(), index.zip_file.open(member) as member_file:
        yield cast(BinaryIO, member_file)


@contextmanager
def extract_temporarily(path: Path, files: Iterable[Path]) -> Iterator[Path]:
    """Yield the location of `path` on disk. If it is in a zip file, `files` are extracted until the block ends."""
    if _get_archive_index(path) is None:
        yield path
        return
    remove_stale_private_directories()
    with create_private_directory() as private:
        root = path if is_directory(path) else path.parent
        (directory := private / "clip").mkdir()
        # A header may name a file outside its directory, which must not be written outside `directory`.
        for file in (file for file in files if file.is_relative_to(root) and ".." not in file.relative_to(root).parts):
            target = directory / file.relative_to(root)
            with open_file(file) as source, translate_disk_errors(private):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        yield directory / path.relative_to(root)


def _get_archive_index(path: Path) -> _ArchiveIndex | None:
    if ".zip" not in str(path).lower() or not (archive := next(filter(is_archive, (path, *path.parents)), None)):
        return None
    status = archive.stat()
    return _read_index(archive, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read_index(archive: Path, size: int, modified_ns: int) -> _ArchiveIndex:
    """Read the index, which is cached because rereading it for each member would take quadratic time."""
    with _translate_zip_errors():
        index = _ArchiveIndex(zipfile.ZipFile(archive), {}, defaultdict(set, {archive: set()}))
    for member in index.zip_file.infolist():
        # Some programs write backslashes, a drive letter or "..".
        parts = member.filename.replace("\\", "/").replace(":", "_").split("/")
        if parts[-1].strip("."):
            index.files[path := archive.joinpath(*(part for part in parts if part != ".."))] = member
            while path != archive:
                index.directories[path.parent].add(path)
                path = path.parent
    return index._replace(directories=dict(index.directories))


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ArchiveError("The zip file is truncated or damaged. Copy or download it again.") from error
    except NotImplementedError as error:
        raise ArchiveError("The zip file is compressed in a way that Python cannot read. Unpack it first.") from error
