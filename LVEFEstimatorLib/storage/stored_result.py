"""One result directory, or one of its revisions, as it was when it was read. Imports nothing heavy.

Every revision stays in `readings/` under its number. The files at the top of the directory show the latest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from pathlib import Path

from ..core.choices import ViewRole
from ..core.finding_catalogue import FindingCode
from ..export.file_names import MASKS
from ..utils.files import compute_file_sha256
from .layout import MASK_FILENAMES, RECORD_FILENAME, ROLE_PREFIXES, get_sibling_path, is_result_directory
from .record_codec import read_record
from .revision_files import list_revision_files
from .schema import ResultRecord
from .signatures import RevisionSignature


class ResultState(Flag):
    """The states combine: a reader's work stays protected while its result is stale or displaced."""

    FAILED = auto()
    """The input was rejected, so the result has no masks."""
    MASKS_MISSING = auto()
    """The mask file of a view has been deleted."""
    STALE = auto()
    """The files have yet to be written from the latest revision."""
    CONFLICTED = auto()
    """Two computers saved the latest revision number independently."""
    REVIEWED = auto()
    """A reader has corrected or accepted one of the revisions."""
    EXPORTED = auto()
    """Slicer or `write_results` wrote the result, and no run of `lvef analyze`."""
    DISPLACED = auto()
    """Another clip has since been listed under the same ID or path."""


@dataclass(frozen=True)
class StoredResult:
    directory: Path
    record: ResultRecord
    revision_path: Path | None = None
    """The path of a revision's record; None for the result itself."""
    renamed_paths: Mapping[str, Path] = field(default_factory=dict)
    is_conflicted: bool = False
    """Both are set only for the revisions in a directory with a sync conflict."""

    @classmethod
    def from_directory(cls, directory: Path) -> "StoredResult | None":
        """Return None if `directory` holds no result. A result whose record is damaged has the status `error`."""
        if record := read_record(directory / RECORD_FILENAME):
            return cls(directory, record)
        revisions = list_revision_files(directory, None)
        if not (revisions or (is_result_directory(directory) and (directory / MASKS).is_file())):
            return None
        record = revisions[-1].record if revisions else ResultRecord()
        return cls(directory, invalidate_record(record, FindingCode.DAMAGED_RECORD))

    @cached_property
    def state(self) -> ResultState:
        record, latest = self.record, self.latest_revision
        is_outdated = latest.record.revision_order > record.revision_order or self._has_conflicting_files()
        latest_count = sum(revision.revision_number == latest.revision_number for revision in self.revisions)
        conditions = {
            ResultState.FAILED: not record.has_masks,
            ResultState.MASKS_MISSING: (lacks_masks := self._lacks_mask_files()),
            ResultState.STALE: (is_outdated or lacks_masks) and not latest._lacks_mask_files(),
            ResultState.CONFLICTED: latest_count > 1,
            ResultState.REVIEWED: any(result.record.has_review for result in (self, *self.revisions)),
            ResultState.EXPORTED: record.bookkeeping.signature and not record.bookkeeping.run,
            ResultState.DISPLACED: record.bookkeeping.displaced,
        }
        return ResultState(sum(state.value for state, holds in conditions.items() if holds))

    @property
    def title(self) -> str:
        identity = self.record.identity
        name = identity.id or identity.source_filename or self.directory.name
        return f"{name}, {identity.pane}" if identity.pane else name

    @property
    def file_checksums(self) -> Mapping[str, str]:
        return self.record.bookkeeping.file_checksums

    @property
    def is_revision(self) -> bool:
        return self.revision_path is not None

    @property
    def revision_number(self) -> int:
        """The number of the revision that `record` shows, or 0 if it shows none."""
        return self.record.signature.number

    @cached_property
    def revisions(self) -> list["StoredResult"]:
        """The earliest first. They have the clips' current paths, which only the result's own record follows."""
        files = [] if self.is_revision else list_revision_files(self.directory, self.record)
        return [
            StoredResult(self.directory, record.with_sources_of(self.record), path, renamed_paths, is_conflicted)
            for record, path, renamed_paths, is_conflicted in files
        ]

    @property
    def latest_revision(self) -> "StoredResult":
        """The last revision, or this object if it has none."""
        return self.revisions[-1] if self.revisions else self

    @property
    def revision_timestamp_s(self) -> float:
        """The POSIX time of the latest revision, or 0 if it is unknown."""
        return self.latest_revision.record.signature.timestamp_s

    def is_signed_by(self, reader: str) -> bool:
        return (self.record.signature.reader or "").casefold() == reader.casefold()

    def get_file_path(self, name: str, role: ViewRole = "single") -> Path:
        name = ROLE_PREFIXES[role] + name
        if not self.revision_path:
            return self.directory / name
        return self.renamed_paths.get(name) or get_sibling_path(self.revision_path, name)

    def get_relative_path(self, name: str) -> str:
        """Return the path of the file `name` relative to the results directory, with forward slashes."""
        return self.get_file_path(name).relative_to(self.directory.parent).as_posix()

    def get_view_name(self, role: ViewRole) -> str:
        """Return a name that tells this view from the others in the results directory."""
        return ROLE_PREFIXES[role] + self.directory.name

    def is_file_unmodified(self, path: Path) -> bool:
        """Compare a file with its recorded checksum. An interrupted save leaves files of a later revision."""
        later_revisions = (item for item in self.revisions if item.record.revision_order > self.record.revision_order)
        return compute_file_sha256(path) in (item.file_checksums.get(path.name) for item in (self, *later_revisions))

    def is_conflicting_file(self, path: Path, name: str) -> bool:
        """Tell whether a sync service has put the file `name` of a conflicted revision at `path`."""
        checksums = [revision.file_checksums.get(name) for revision in self.revisions if revision.is_conflicted]
        return bool(checksums) and compute_file_sha256(path) in checksums

    def find_modified_mask_files(self) -> list[tuple[ViewRole, Path]]:
        """List the mask files that another program may have changed."""
        return [
            (role, path)
            for role in self.record.views
            for name in MASK_FILENAMES
            if (path := self.get_file_path(name, role)).is_file()
            and not (self.is_file_unmodified(path) or self.is_conflicting_file(path, path.name))
        ]

    def _lacks_mask_files(self) -> bool:
        paths = (self.get_file_path(MASKS, role) for role in self.record.views)
        return self.record.has_masks and not all(path.is_file() for path in paths)

    def _has_conflicting_files(self) -> bool:
        if not any(revision.is_conflicted for revision in self.revisions):
            return False
        paths = filter(Path.is_file, (self.directory / Path(name).name for name in self.file_checksums))
        return any(self.is_conflicting_file(path, path.name) and not self.is_file_unmodified(path) for path in paths)


def invalidate_record(record: ResultRecord, code: FindingCode, **parameters: str) -> ResultRecord:
    """Mark the record of a result whose files show no revision, until they have been written again."""
    return record.without_measurement(code, **parameters).with_bookkeeping(signature=RevisionSignature())
