"""Finding a result's clip, which may have moved. Imports nothing heavy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..core.choices import ViewRole
from ..export.extras import Extras
from ..export.file_names import IMAGE
from ..io.checksums import compute_clip_checksums
from ..utils.archives import path_exists
from ..utils.errors import InputError, SourceMovedError
from .migrations.checksums import list_known_checksums, matches_legacy_checksums
from .stored_result import StoredResult


def find_original_clip(result: StoredResult, role: ViewRole, search_roots: Sequence[Path]) -> Path | None:
    """Scanners give every patient's files the same names, so another path counts only with the same checksums."""
    identity, has_checksums = result.record.views[role].identity, bool(list_known_checksums(result.record, role))
    for path in _iter_candidate_paths(identity.source, search_roots if has_checksums else ()):
        with suppress(OSError):
            if path_exists(path) and (
                not has_checksums
                or ((checksums := compute_clip_checksums(path)) and checksums == identity.source_sha256)
                or matches_legacy_checksums(path, checksums, result.record, role)
            ):
                return path
    return None


def find_source_clip(result: StoredResult, role: ViewRole, search_roots: Sequence[Path]) -> Path:
    """Return the original clip, or else its exported image. Raise InputError if there is neither."""
    if path := find_original_clip(result, role, search_roots):
        return path
    source, image_path = result.record.views[role].identity.source, result.get_file_path(IMAGE, role)
    # A DICOM-SEG or SR can be written again only with the clip's own file.
    needs_original = result.record.bookkeeping.run and Extras.from_directory(result.directory).references_dicom
    if image_path.exists() and not needs_original:
        return image_path
    if not list_known_checksums(result.record, role):
        raise InputError(f"The clip is no longer at {source or 'a known place'}, and was exported without images.")
    raise SourceMovedError(f"The clip that was analysed is no longer at {source}: it has been moved or changed.")


def _iter_candidate_paths(source: str | None, search_roots: Sequence[Path]) -> Iterator[Path]:
    if source:
        yield Path(source)
        parts = PurePosixPath(source.replace("\\", "/")).parts[1:]
        for root in search_roots:
            yield from (root.joinpath(*parts[start:]) for start in range(len(parts)))
