"""Changing one result directory atomically. The caller holds the repository's lock. Imports nothing heavy.

New files wait in a staging directory on the same disk, from which they are moved.
"""

import filecmp
import re
import shutil
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from ..utils.atomic_write import create_staging_directory, create_unique_subdirectory, write_atomically
from ..utils.errors import InputError
from ..utils.files import compute_file_sha256, translate_disk_errors
from . import layout
from .layout import RECORD_FILENAME, RESULT_FILENAMES, REVISION_FILENAMES, REVISIONS_DIRECTORY_NAME, ROLE_PREFIXES
from .record_codec import read_record, write_record
from .revision_files import list_record_paths
from .schema import ResultRecord
from .signatures import RevisionSignature
from .stored_result import StoredResult

_IDENTIFIER_PATTERN = re.compile(rb'("(?:patient_id|date)": *)"(?:[^"\\]|\\.)*"')


def commit_revision(
    directory: Path, staged_directory: Path, record: ResultRecord, signature: RevisionSignature
) -> StoredResult:
    """Append the staged files as the next revision, and publish them. A record without masks is only published."""
    with translate_disk_errors(directory):
        previous = StoredResult.from_directory(directory)
        if record.has_masks:
            latest_number = previous.latest_revision.revision_number if previous else 0
            signature = replace(signature, number=max([latest_number, *layout.list_revision_numbers(directory)]) + 1)
            record = record.with_bookkeeping(signature=signature, file_checksums=_compute_checksums(staged_directory))
            target_directory = directory if directory.exists() else staged_directory
            archive_revision(StoredResult(staged_directory, record), target_directory)
        if not directory.exists():
            write_record(record, staged_directory / RECORD_FILENAME)
            staged_directory.rename(directory)
            return StoredResult(directory, record)
        result = publish_files(directory, staged_directory, record, StoredResult.from_directory(directory))
        _remove_superseded_revisions(result)
        return result


def archive_revision(source: StoredResult, directory: Path, excluded_paths: Container[Path] = ()) -> None:
    """Copy `source` into the revisions of `directory`. The record comes last, since it makes the revision exist."""
    record_path = layout.get_revision_record_path(directory, source.revision_number)
    revision = StoredResult(directory, source.record, record_path)
    record_path.parent.mkdir(exist_ok=True)
    _remove_revision(revision)
    for name, role in product(REVISION_FILENAMES, source.record.views):
        if (path := source.get_file_path(name, role)).is_file() and path not in excluded_paths:
            shutil.copyfile(path, revision.get_file_path(name, role))
    with write_atomically(record_path) as temporary_path:
        write_record(source.record, temporary_path)


def publish_files(
    directory: Path,
    staged_directory: Path,
    record: ResultRecord,
    previous: StoredResult | None,
    preserved_names: Collection[str] = (),
) -> StoredResult:
    """Replace the files of `previous` by the staged ones, except for `preserved_names`. The user's own files stay."""
    previous = previous or StoredResult(directory, ResultRecord())
    with translate_disk_errors(directory):
        checksums = _compute_checksums(staged_directory, preserved_names)
        checksums |= {name: value for name, value in previous.file_checksums.items() if name in preserved_names}
        record = record.with_bookkeeping(file_checksums=checksums)
        write_record(record, staged_directory / RECORD_FILENAME)
        names = [name for name in RESULT_FILENAMES if name not in preserved_names]
        names = [name for name in names if not _are_files_equal(directory / name, staged_directory / name)]
        back_up_modified_files(previous, names)
        # The record comes last: until it is replaced, the result is stale, and will be written again.
        _replace_files_with_rollback(directory, staged_directory, [*names, RECORD_FILENAME])
    return StoredResult(directory, record)


def rewrite_record(result: StoredResult, record: ResultRecord) -> StoredResult:
    if record != result.record:
        with write_atomically(result.directory / RECORD_FILENAME) as temporary_path:
            back_up_modified_files(result, ())
            write_record(record, temporary_path)
    return StoredResult(result.directory, record)


def list_identified_records(directory: Path) -> list[Path]:
    """List the records with a patient ID or a study date. Searching the text finds damaged ones and copies too."""
    paths = filter(Path.is_file, list_record_paths(directory))
    return [path for path in paths if _IDENTIFIER_PATTERN.search(path.read_bytes())]


def remove_identifiers(directory: Path) -> None:
    """Remove the patient ID and the study date from every record, which otherwise keeps each of its bytes."""
    for path in list_identified_records(directory):
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(_IDENTIFIER_PATTERN.sub(rb"\1null", path.read_bytes()))


def back_up_modified_files(result: StoredResult, names: Iterable[str]) -> None:
    """Back up a damaged record, and each of the files `names` unless the program wrote it or a revision holds it."""
    record_path = result.directory / RECORD_FILENAME
    back_up_files([record_path] if record_path.is_file() and not read_record(record_path) else [])
    for path in filter(Path.is_file, map(result.directory.joinpath, names)):
        copies = {revision.get_file_path(path.name) for revision in result.revisions} - {path}
        if not (result.is_file_unmodified(path) or any(_are_files_equal(copy, path) for copy in copies)):
            back_up_files([path])


def back_up_files(paths: Iterable[Path]) -> None:
    """Copy files that another program wrote into the revisions directory, under names that cannot collide."""
    for path in paths:
        backup_path = path.parent / REVISIONS_DIRECTORY_NAME / f"outside_{compute_file_sha256(path)[:8]}_{path.name}"
        if not backup_path.exists():
            with write_atomically(backup_path) as temporary_path:
                shutil.copyfile(path, temporary_path)


def _compute_checksums(directory: Path, excluded_names: Container[str] = ()) -> dict[str, str]:
    paths = (directory / name for name in RESULT_FILENAMES if name not in excluded_names)
    return {path.name: compute_file_sha256(path) for path in paths if path.exists()}


def _are_files_equal(first: Path, second: Path) -> bool:
    """Two missing files count as equal."""
    return first.exists() == second.exists() and (not first.exists() or filecmp.cmp(first, second, shallow=False))


def _remove_revision(revision: StoredResult) -> None:
    revision.get_file_path(RECORD_FILENAME).unlink(missing_ok=True)
    for name, role in product(REVISION_FILENAMES, ROLE_PREFIXES):
        revision.get_file_path(name, role).unlink(missing_ok=True)


def _remove_superseded_revisions(result: StoredResult) -> None:
    """Remove the earlier saves of the latest revision's session. After a sync conflict, they may share files."""
    latest = result.record.signature
    for revision in result.revisions[:-1] if latest.session_id else ():
        signature = revision.record.signature
        is_same_session = (signature.reader, signature.session_id) == (latest.reader, latest.session_id)
        if is_same_session and not revision.renamed_paths:
            with suppress(OSError):
                _remove_revision(revision)


def _replace_files_with_rollback(directory: Path, staged_directory: Path, names: Iterable[str]) -> None:
    """Windows cannot replace a file that another program has open, so each is copied until all are replaced."""
    with create_staging_directory(directory.parent) as temporary_directory:
        rollback_directory, replaced_names, name = create_unique_subdirectory(temporary_directory), [], ""
        try:
            for name in names:
                if (directory / name).exists():
                    shutil.copy2(directory / name, rollback_directory / name)
                _replace_or_remove_file(staged_directory / name, directory / name)
                replaced_names.append(name)
        except BaseException as error:  # Includes cancellation.
            for replaced_name in replaced_names:
                _replace_or_remove_file(rollback_directory / replaced_name, directory / replaced_name)
            if isinstance(error, PermissionError):
                raise InputError(
                    f"{name} in {directory.name} is open in another program, or is read-only, so that folder's files "
                    "still show the reading before. The new one is kept, and is shown once you have closed the file "
                    "and tried again."
                ) from error
            raise


def _replace_or_remove_file(source: Path, target: Path) -> None:
    """Without a new version, `target` is removed, because it would contradict the other files."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink()
