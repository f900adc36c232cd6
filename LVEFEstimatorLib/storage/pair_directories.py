"""studies/NAME: a study's biplane result, laid out like that of any pair. Imports nothing heavy.

It is derived from the results of the two selected clips, and is written again whenever they or the selection change.
The caller holds the repository's lock, except while staging.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..core.choices import ViewRole, get_primary
from ..export import file_names
from ..export.extras import Extras
from ..utils.atomic_write import create_staging_directory, create_unique_subdirectory
from ..utils.files import translate_disk_errors
from .layout import RECORD_FILENAME, RESULT_FILENAMES, ROLE_PREFIXES, STUDIES_DIRECTORY_NAME
from .record_codec import read_record
from .revisions import back_up_files, back_up_modified_files, publish_files, remove_identifiers
from .schema import ContentKey, ResultRecord
from .stored_result import ResultState, StoredResult
from .studies import StudyResult

COPIED_FILENAMES = (file_names.MASKS, file_names.BEATS, file_names.CURVE, file_names.MEAN_CYCLE, file_names.LANDMARKS)


def list_pair_results(results_directory: Path) -> list[tuple[str, StoredResult]]:
    """List each pair directory's result with its study key."""
    paths = sorted((results_directory / STUDIES_DIRECTORY_NAME).glob(f"*/{RECORD_FILENAME}"))
    pairs = (StoredResult(path.parent, record) for path in paths if (record := read_record(path)))
    return [(study.key, pair) for pair in pairs if (study := pair.record.identity.study)]


def is_directory_in_use(directory: Path) -> bool:
    """A pair's directory whose record is missing or damaged is written again, so that its old files do not stay."""
    has_masks = (directory / file_names.MASKS).is_file()
    return bool(read_record(directory / RECORD_FILENAME)) if has_masks else directory.exists()


def move_edits_to_clips(
    pair: StoredResult, clip_results: Mapping[ContentKey, StoredResult], reconcile: Callable[[Path], object]
) -> None:
    """Move the masks that another program has changed in `pair` to their clip's result, which measures them."""
    for role, path in pair.find_modified_mask_files():
        with translate_disk_errors(pair.directory):
            back_up_files([path])
            if owner := clip_results.get(pair.record.views[role].content_key):
                if owner.is_conflicting_file(path, name := path.name.removeprefix(ROLE_PREFIXES[role])):
                    path.unlink()  # A sync service put it there, and it is a revision already.
                    continue
                reconcile(owner.directory)
                path.replace(owner.get_file_path(name))
                reconcile(owner.directory)


def write_pair_directory(study: StudyResult, directory: Path, previous: StoredResult | None) -> None:
    """Bring `directory`, whose result is `previous`, up to date with `study`."""
    is_complete = previous and ResultState.MASKS_MISSING not in previous.state
    if previous and is_complete and previous.record.with_bookkeeping(file_checksums={}) == study.record:
        return
    with create_staging_directory(directory.parents[1]) as temporary_directory:
        staged_directory = create_unique_subdirectory(temporary_directory)
        for view in study.selected_views:
            for name in COPIED_FILENAMES:
                if (path := view.row.result.get_file_path(name)).is_file():
                    shutil.copyfile(path, staged_directory / (ROLE_PREFIXES[view.view] + name))
        directory.mkdir(parents=True, exist_ok=True)
        are_exam_files_valid = previous and _has_same_measurement(previous.record, study.record)
        preserved_names = file_names.EXAM_FILE_NAMES if are_exam_files_valid else ()
        publish_files(directory, staged_directory, study.record, previous, preserved_names)
        if not study.label.has_identifiers:
            remove_identifiers(directory)


def remove_pair_directory(pair: StoredResult) -> None:
    """Remove the files that the program wrote. The user's own files stay, and so does their directory."""
    with translate_disk_errors(pair.directory):
        back_up_modified_files(pair, RESULT_FILENAMES)
        for name in (*RESULT_FILENAMES, RECORD_FILENAME):
            (pair.directory / name).unlink(missing_ok=True)
    for directory in (pair.directory, pair.directory.parent):
        with suppress(OSError):
            directory.rmdir()


def find_missing_extras(study: StudyResult, directory: Path) -> Extras:
    """Request the pair's overview and DICOM report if its clips have such files and `directory` lacks any."""
    expected, existing = Extras(), Extras.from_directory(directory).exam_extras
    for row in study.selected_rows:
        expected |= Extras.from_directory(row.result.directory).exam_extras
    return Extras() if existing | expected == existing else expected


def stage_exam_files(study: StudyResult, extras: Extras, search_roots: Sequence[Path], parent: Path) -> Path:
    """Stage the files that need the clips' frames, which takes about as long as analysing the clips."""
    from ..study.exam import Exam  # These load OpenCV.
    from .result_loader import reopen_result
    from .staging import stage_result

    results: dict[ViewRole, StoredResult] = {view.view: view.row.result for view in study.selected_views}
    clips = {role: reopen_result(result, search_roots) for role, result in results.items()}
    exam = Exam({role: get_primary(clip.exam.views) for role, clip in clips.items()}, study.verdict)
    extras |= Extras(moved_sources=tuple(path for clip in clips.values() for path in clip.paths))
    frames = {role: get_primary(clip.frames) for role, clip in clips.items()}
    return stage_result(exam, frames, extras, parent).directory


def publish_exam_files(study: StudyResult, directory: Path, staged_directory: Path) -> None:
    """Add the staged files, unless the result has changed since they were staged."""
    if (record := read_record(directory / RECORD_FILENAME)) and _has_same_measurement(record, study.record):
        staged_names = {name for name in file_names.EXAM_FILE_NAMES if (staged_directory / name).exists()}
        preserved_names = set(RESULT_FILENAMES) - staged_names
        publish_files(directory, staged_directory, record, StoredResult(directory, record), preserved_names)


def _has_same_measurement(first: ResultRecord, second: ResultRecord) -> bool:
    def get_basis(record: ResultRecord) -> object:
        views = record.views.values()
        inputs = [(view.segmentation.masks_sha256, view.segmentation.overrides, view.content_key) for view in views]
        return record.measurement.reasons, record.measurement.ef_percent, inputs

    return get_basis(first) == get_basis(second)
