"""Saving a reader's review of a result."""

from collections.abc import Mapping
from dataclasses import replace

from ..core.choices import ViewRole
from ..export.extras import Extras
from ..measurement.analysis import Analysis
from ..study.exam import Exam
from ..utils.arrays import GreyArray
from ..utils.errors import InputError
from .repository import ResultsRepository
from .signatures import RevisionSignature
from .staging import stage_result
from .stored_result import StoredResult


def save_review_revision(
    opened: StoredResult,
    exam: Exam[Analysis],
    frames: Mapping[ViewRole, GreyArray],
    extras: Extras,
    signature: RevisionSignature,
) -> StoredResult:
    """Append `exam` as a revision of `opened`, whose record has the reader's review state.

    What others have saved there meanwhile stays among the revisions.
    """
    repository = ResultsRepository(opened.directory.parent)
    if not repository.path.is_dir():
        raise InputError(f"The folder of results is no longer at {repository.path}.")
    with repository.create_staging_directory() as parent:
        staged = stage_result(exam, frames, extras, parent)
        record = staged.record.with_labels_of(opened.record)
        with repository.acquire_lock():
            current, shape = StoredResult.from_directory(opened.directory), record.segmentation.shape
            if not (current and current.record.has_masks and current.record.may_match_clip(shape, record.content_key)):
                # The directory has been deleted, or overwritten with another clip's result.
                return repository.add_export(opened.directory.name, replace(staged, record=record), signature)
            sequence = current.record.bookkeeping.sequence
            record = record.with_listing_of(current.record).with_bookkeeping(sequence=sequence)
            return repository.add_revision(current.directory, replace(staged, record=record), signature)
