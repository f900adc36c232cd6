"""What a blind reader may see of a result: the model's revision and their own. Imports nothing heavy."""

from dataclasses import replace

from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding
from .signatures import IMPORTED_MASKS_READER, MODEL_READER
from .stored_result import StoredResult


def select_blind_revision(result: StoredResult, reader: str) -> StoredResult:
    """Select the latest revision by `reader`, or else by the model, or else by anyone.

    In the last case, the caller must hide its corrections.
    """
    shape, content_key = result.record.segmentation.shape, result.record.content_key
    revisions = [revision for revision in result.revisions if revision.record.may_match_clip(shape, content_key)]
    for readers in ((reader,), (MODEL_READER, IMPORTED_MASKS_READER)):
        if matches := [revision for revision in revisions if any(map(revision.is_signed_by, readers))]:
            return matches[-1]
    return result.latest_revision


def apply_blind_view(result: StoredResult, reader: str | None) -> StoredResult:
    """Show only the status and the review that the blind `reader` knows of. Without a reader, change nothing."""
    if reader is None:
        return result
    revision = select_blind_revision(result, reader)
    findings, bookkeeping = revision.record.measurement.findings, revision.record.bookkeeping
    if not revision.is_signed_by(reader):
        bookkeeping = replace(bookkeeping, reviewed=None, signature=None)
        if revision.record.segmentation.corrected:
            findings = (Finding(FindingCode.UNCLASSIFIED, "review", "The status is hidden in a blind review."),)
    record = result.record.with_bookkeeping(reviewed=bookkeeping.reviewed, signature=bookkeeping.signature)
    return replace(result, record=record.with_measurement(findings=findings))
