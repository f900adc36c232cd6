"""The incomplete checksums of earlier releases.

Release 0.1.0 stored none, and 0.2.0 only one list for a run's files. Up to 0.4.1, a header's data files were not read
from the header, but guessed from its name.
"""

from pathlib import Path

from ...core.choices import ViewRole
from ...io.checksums import compute_file_checksums
from ...utils.archives import is_directory, path_exists
from ..schema import Checksums, ResultRecord

_HEADER_SUFFIXES, _GUESSED_DATA_SUFFIXES = (".mhd", ".nhdr"), (".raw", ".zraw", ".raw.gz")


def list_known_checksums(record: ResultRecord, role: ViewRole) -> Checksums:
    """Return the checksums of a view's clip, or else those of all the files of its run."""
    run = record.bookkeeping.run
    return record.views[role].identity.source_sha256 or (run and run.inputs_sha256) or ()


def matches_legacy_checksums(path: Path, checksums: Checksums, record: ResultRecord, role: ViewRole) -> bool:
    """Tell whether an earlier release would take the clip at `path`, which has `checksums`, for that of `record`."""
    known_checksums = list_known_checksums(record, role)
    if not (checksums and checksums[0] in known_checksums):
        return False
    if not is_directory(path):
        suffixes = _GUESSED_DATA_SUFFIXES if path.suffix.lower() in _HEADER_SUFFIXES else ()
        checksums = (checksums[0], *compute_file_checksums(filter(path_exists, map(path.with_suffix, suffixes))))
    if record.views[role].identity.source_sha256:
        return checksums == known_checksums
    return set(checksums) <= set(known_checksums)
