"""Writing an exam's files into a staging directory, ready to become a revision."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ..core.choices import ViewRole
from ..export.exam_files import write_exam_files
from ..export.extras import Extras
from ..export.view_files import WrittenView, write_view_files
from ..measurement.analysis import Analysis
from ..study.exam import Exam
from ..utils.arrays import GreyArray
from ..utils.atomic_write import create_directory_atomically, create_unique_subdirectory
from ..utils.files import translate_disk_errors
from .layout import ROLE_PREFIXES
from .record_builder import build_exam_record
from .revisions import commit_revision
from .schema import ResultRecord
from .signatures import MODEL_READER, create_signature
from .stored_result import StoredResult


def stage_result(
    exam: Exam[Analysis], frames: Mapping[ViewRole, GreyArray], extras: Extras, parent: Path
) -> StoredResult:
    """Write the files into a new directory in `parent`. The record is returned, but not written."""
    with translate_disk_errors(parent.parent), ExitStack() as cleanup:
        # After a failure, partial files would keep a full disk full until the run ends.
        cleanup.callback(shutil.rmtree, directory := create_unique_subdirectory(parent), ignore_errors=True)
        image_notes = _write_files(exam, frames, extras, directory)
        cleanup.pop_all()
    return StoredResult(directory, build_exam_record(exam).with_bookkeeping(image_notes=tuple(image_notes)))


def _write_files(
    exam: Exam[Analysis], frames: Mapping[ViewRole, GreyArray], extras: Extras, directory: Path
) -> list[str]:
    """Return the notes on what redaction kept out of the images."""
    views: dict[ViewRole, WrittenView] = {}
    image_notes, sibling_header = [], None
    for role, analysis in exam.views.items():
        view_directory = create_unique_subdirectory(directory)
        views[role] = view = write_view_files(analysis, frames.get(role), extras, view_directory, sibling_header)
        # The images written for two videos share a study. Neither is ever given the patient of a DICOM clip.
        sibling_header = None if analysis.acquisition.source.sop_instance_uids else view.header
        image_notes += [f"{role}: {message}" if exam.is_biplane else message for message in view.messages]
        for path in list(view_directory.iterdir()):
            path.rename(directory / (ROLE_PREFIXES[role] + path.name))
        view_directory.rmdir()
    write_exam_files(exam, views, extras, directory)
    return image_notes


def write_results(
    analysis: Analysis | Exam[Analysis],
    folder: str | Path,
    frames: GreyArray | Mapping[ViewRole, GreyArray] | None = None,
    extras: Extras | None = None,
    reader: str | None = None,
) -> ResultRecord:
    """Write a result atomically into `folder`, which must be new or empty.

    `frames` are the clip's. Images, figures, and the DICOM-SEG or SR of a clip that was not DICOM need them. A
    corrected result is signed by `reader`, or else by the user who is logged in.
    """
    exam = analysis if isinstance(analysis, Exam) else Exam({"single": analysis})
    if not isinstance(frames, Mapping):
        frames = {} if frames is None else {next(iter(exam.views)): frames}
    with create_directory_atomically(Path(folder)) as directory:
        staged = stage_result(exam, frames, extras or Extras(), directory.parent)
        is_automatic = staged.record.segmentation.provenance.model_name and not staged.record.segmentation.corrected
        signature = create_signature(reader or (MODEL_READER if is_automatic else None))
        directory.rmdir()
        return commit_revision(directory, staged.directory, staged.record, signature).record
