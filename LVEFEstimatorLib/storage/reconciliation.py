"""Making a result consistent again after another program has changed its masks, or a save was interrupted.

The caller holds the repository's lock. What analysis needs is imported only when there is work to do.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.choices import ViewRole
from ..core.finding_catalogue import FindingCode
from ..export.extras import Extras
from ..utils.atomic_write import create_staging_directory
from ..utils.errors import InputError
from ..utils.files import compute_file_sha256
from .layout import MASK_FILENAMES
from .revisions import back_up_files, commit_revision, publish_files, rewrite_record
from .signatures import EXTERNAL_PROGRAM_READER, create_signature
from .stored_result import ResultState, StoredResult, invalidate_record

if TYPE_CHECKING:
    from ..io.masks import MaskFile


def needs_reconciliation(result: StoredResult) -> bool:
    return result.record.has_masks and (ResultState.STALE in result.state or bool(result.find_modified_mask_files()))


def reconcile_result(result: StoredResult, search_roots: Sequence[Path]) -> None:
    """Changed masks that cannot be measured stay as they are, and the result has no values until they can."""
    try:
        result, edits = collect_external_edits(result)
        if edits or ResultState.STALE in result.state:
            _regenerate_result(result, edits, search_roots)
    except InputError as error:
        result = StoredResult.from_directory(result.directory) or result
        if _has_recorded_masks(result):
            raise
        record = invalidate_record(result.record, FindingCode.MASKS_NOT_MEASURED, cause=str(error))
        rewrite_record(result, record.with_segmentation(corrected=True))


def collect_external_edits(result: StoredResult) -> tuple[StoredResult, dict[ViewRole, "MaskFile"]]:
    """Back up and read the changed mask files. If they hold the same masks in other bytes, record their checksums."""
    if not (paths := [path for _, path in result.find_modified_mask_files()]):
        return result, {}
    from .result_loader import read_externally_edited_masks

    edits, checksums = read_externally_edited_masks(result), dict(result.file_checksums)
    # A changed file may hold more than the cavity.
    back_up_files(path for path in paths if path.name in checksums)
    if not edits:
        checksums |= {path.name: compute_file_sha256(path) for path in paths}
        result = rewrite_record(result, result.record.with_bookkeeping(file_checksums=checksums))
    return result, edits


def _has_recorded_masks(result: StoredResult) -> bool:
    """Tell whether the values in the record are those of the mask files beside it."""
    checksums = result.file_checksums
    paths = {name: result.directory / Path(name).name for name in checksums if name.endswith(MASK_FILENAMES)}
    matches = (compute_file_sha256(path) == checksums[name] for name, path in paths.items() if path.is_file())
    return bool(paths) and all(matches)


def _regenerate_result(result: StoredResult, edits: dict[ViewRole, "MaskFile"], search_roots: Sequence[Path]) -> None:
    from .result_loader import reopen_result
    from .staging import stage_result

    latest, reopened = result.latest_revision.record, reopen_result(result, search_roots, edits=edits)
    with create_staging_directory(result.directory.parent) as temporary_directory:
        extras = Extras.from_directory(result.directory, reopened.paths)
        staged = stage_result(reopened.exam, reopened.frames, extras, temporary_directory)
        record = replace(staged.record.with_labels_of(result.record), visual_estimate=latest.visual_estimate)
        if edits:
            # The other program may still have its file open, so that file stays as it is.
            for file in edits.values():
                shutil.copyfile(file.path, staged.directory / file.path.name)
            record = record.with_bookkeeping(reviewed="corrected")
            commit_revision(result.directory, staged.directory, record, create_signature(EXTERNAL_PROGRAM_READER))
        else:
            state = latest.bookkeeping
            record = record.with_bookkeeping(reviewed=state.reviewed, run=state.run, signature=state.signature)
            publish_files(result.directory, staged.directory, record, result)
