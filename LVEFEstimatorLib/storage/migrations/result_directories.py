"""Adding to a result directory what an earlier release did not store. The caller holds the repository's lock."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...utils.errors import InputError
from ...utils.files import compute_file_sha256
from ..layout import ROLE_PREFIXES, list_revision_numbers
from ..pair_directories import COPIED_FILENAMES
from ..reconciliation import collect_external_edits
from ..record_builder import build_view_record
from ..revisions import archive_revision, rewrite_record
from ..schema import ContentKey
from ..signatures import MODEL_READER, RevisionSignature
from ..stored_result import StoredResult


def lacks_revisions(result: StoredResult) -> bool:
    """Releases up to 0.2.0 kept no revisions."""
    return result.record.has_masks and not list_revision_numbers(result.directory)


def archive_first_revision(result: StoredResult, search_roots: Sequence[Path]) -> None:
    """Keep the result as its first revision, without any masks that another program has changed since."""
    # Release 0.1.0 recorded no checksums of its files, so they must be read to tell.
    with suppress(InputError):
        result, _ = collect_external_edits(result)
    record = result.record
    reader = MODEL_READER if record.segmentation.provenance.model_name and not record.has_review else None
    signature = record.bookkeeping.signature if result.revision_number else None
    record = record.with_bookkeeping(signature=signature or RevisionSignature(reader, number=1))
    # After a sync conflict, the result's own files may have other names.
    source = next((revision for revision in result.revisions if revision.record == result.record), result)
    modified_paths = {path for _, path in result.find_modified_mask_files()}
    archive_revision(replace(source, record=record), result.directory, modified_paths)


def lacks_study_values(result: StoredResult) -> bool:
    """Loop selection needs `plane`, which came with release 0.4.0, and the view, which 0.1.0 did not classify."""
    record, provenance = result.record, result.record.segmentation.provenance
    lacks_view = provenance.model_name and not (record.segmentation.view or provenance.clarity)
    is_loop = record.identity.study and record.measurement.ef_percent is not None and not record.a2c
    return bool(is_loop and (lacks_view or not record.measurement.plane))


def add_study_values(result: StoredResult, search_roots: Sequence[Path]) -> None:
    """Compute the missing values from the clip, if it can be found."""
    from ...inference.clip_segmentation import segment_clip  # These load OpenCV and ONNX Runtime.
    from ..result_loader import reopen_result

    with suppress(InputError):
        reopened, segmentation = reopen_result(result, search_roots), result.record.segmentation
        plane = build_view_record(reopened.exam.views["single"]).measurement.plane
        record = result.record.with_measurement(plane=plane)
        if (provenance := segmentation.provenance).model_name and not segmentation.view:
            clip = reopened.clips["single"]
            view = segment_clip(clip, "default", provenance.orientation, pane=provenance.pane).provenance.view
            record = record.with_segmentation(view=view, provenance=replace(provenance, view=view))
        rewrite_record(result, record)


def add_pair_checksums(pair: StoredResult, clip_results: Mapping[ContentKey, StoredResult]) -> StoredResult:
    """Up to release 0.4.1, only mask files had checksums. A pair's tables are copies of its clips' tables."""
    checksums = dict(pair.file_checksums)
    for role, view in pair.record.views.items():
        if clip_result := clip_results.get(view.content_key):
            for name in COPIED_FILENAMES:
                if ROLE_PREFIXES[role] + name not in checksums and (path := clip_result.get_file_path(name)).is_file():
                    checksums[ROLE_PREFIXES[role] + name] = compute_file_sha256(path)
    return replace(pair, record=pair.record.with_bookkeeping(file_checksums=checksums))
