"""Finding the files of a result's revisions, also after a sync conflict. Imports nothing heavy.

If two computers save a revision under one number, a sync service keeps both versions of each file and renames one of
them. Each service has its own naming, and may rename the record of one reader and the masks of the other. So records
are recognised by their content, and their files by the checksums in them.
"""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..utils.files import compute_file_sha256
from .layout import RECORD_FILENAME, REVISION_FILENAMES, REVISIONS_DIRECTORY_NAME, ROLE_PREFIXES, get_sibling_path
from .record_codec import read_record
from .schema import ResultRecord

_RECORD_NAME_PATTERN = re.compile(rf"\d+_{re.escape(RECORD_FILENAME)}")
_RECORD_NAME_AFFIX_PATTERN = re.compile(r"^(\d+_)?result|\.json$")


class RevisionFiles(NamedTuple):
    record: ResultRecord
    record_path: Path
    renamed_paths: Mapping[str, Path] = {}
    """Where the files are, by their usual names, if the directory has a sync conflict."""
    is_conflicted: bool = False


def list_record_paths(directory: Path) -> list[Path]:
    """List the files in a result directory that may be records, including damaged ones and copies."""
    return [path for path in _list_files(directory, "result") if ".json" in path.name]


def list_revision_files(directory: Path, current_record: ResultRecord | None) -> list[RevisionFiles]:
    """List the revisions in a result directory, the earliest first."""
    revisions, copies = list[RevisionFiles](), list[RevisionFiles]()
    for path in list_record_paths(directory):
        if path != directory / RECORD_FILENAME and (record := read_record(path)):
            if path.parent.name == REVISIONS_DIRECTORY_NAME and _RECORD_NAME_PATTERN.fullmatch(path.name):
                revisions.append(RevisionFiles(record, path))
            elif record.has_masks and (not current_record or record.match_views(current_record)):
                copies.append(RevisionFiles(record, path))
    if copies and current_record and not revisions:
        revisions = [RevisionFiles(current_record, directory / RECORD_FILENAME)]
    ordered = sorted([*reversed(copies), *revisions], key=lambda revision: revision.record.revision_order)
    return list(_resolve_conflicts(ordered, copies, _list_files(directory))) if copies else ordered


def _list_files(directory: Path, name_part: str = "") -> list[Path]:
    """List the entries of a result directory whose names contain `name_part`, those of its revisions first."""

    def list_names(parent: Path) -> list[str]:
        with suppress(OSError):
            return sorted(os.listdir(parent))  # Path.glob would double the time to list a cohort's rows.
        return []

    parents = [directory / name for name in list_names(directory) if name.startswith(REVISIONS_DIRECTORY_NAME)]
    return [parent / name for parent in (*parents, directory) for name in list_names(parent) if name_part in name]


def _resolve_conflicts(
    revisions: list[RevisionFiles], copies: list[RevisionFiles], paths: list[Path]
) -> Iterator[RevisionFiles]:
    """Yield each distinct revision with the files that belong to it."""
    compute_checksum = cache(compute_file_sha256)

    def find_file(revision: RevisionFiles, name: str) -> Path:
        usual_path = get_sibling_path(revision.record_path, name)
        candidates = [path for path in (usual_path, *paths) if name.partition(".")[0] in path.name and path.is_file()]
        if checksum := revision.record.bookkeeping.file_checksums.get(name):
            matches = (path for path in candidates if compute_checksum(path) == checksum)
            return next(matches, usual_path.with_name(f"missing_{name}"))
        # Without a checksum, the file is the one whose name has the same insertion as the record's.
        insertion = _RECORD_NAME_AFFIX_PATTERN.sub("", revision.record_path.name)
        matches = (path for path in candidates if insertion in path.name and path != usual_path)
        return next((path for path in matches if path.name.replace(insertion, "") == usual_path.name), usual_path)

    latest = {_get_revision_key(revision.record): revision for revision in revisions}
    distinct = [revision for revision in revisions if latest[_get_revision_key(revision.record)] is revision]
    number_counts = Counter(revision.record.signature.number for revision in distinct)
    copied_keys = {_get_revision_key(copy.record) for copy in copies if copy.record.has_review}
    for revision in distinct:
        record = revision.record
        names = (ROLE_PREFIXES[role] + name for role in record.views for name in REVISION_FILENAMES)
        is_conflicted = number_counts[record.signature.number] > 1 or _get_revision_key(record) in copied_keys
        renamed_paths = {name: find_file(revision, name) for name in names}
        yield RevisionFiles(record, revision.record_path, renamed_paths, is_conflicted)


def _get_revision_key(record: ResultRecord) -> Hashable:
    """Return a key that is equal for copies of one revision, and for the saves of one session."""
    signature, masks = record.signature, (view.segmentation.masks_sha256 for view in record.views.values())
    return (signature.reader, signature.session_id) if signature.session_id else (*record.revision_order, *masks)
