"""The frames that readers have corrected or accepted in a results directory, as a data set for nnU-Net."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.findings import format_frame_ranges
from ..export import nnunet
from ..pipeline.publication import publish_results
from ..storage.repository import ResultsRepository
from ..utils.atomic_write import create_directory_atomically
from ..utils.csv_writer import format_csv_cell, write_csv
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback, ignore_progress
from .training_frames import TrainingView, select_training_views

_DATASET_NAME_PATTERN = re.compile(r"Dataset(\d{3})_.+")
# nnU-Net's own examples take the lower numbers.
_FIRST_DATASET_ID = 501


class _CaseRow(NamedTuple):
    """The fields are the columns of cases.csv."""

    case: str
    patient: str
    view: str | None
    frame: int
    outline: str
    masks_sha256: str


def write_nnunet(
    results: str | Path, folder: str | Path, reader: str | None = None, progress: ProgressCallback = ignore_progress
) -> list[str]:
    """Write the latest revisions, or those of `reader`, into the new or empty `folder`. Return messages."""
    repository, directory = ResultsRepository(results), Path(folder)
    if repository.reconcile_results():
        publish_results(repository, reader, repository.has_report)
    views = select_training_views(
        repository, lambda result: result.record.has_masks and result.record.has_review, reader
    )
    if not views:
        raise InputError(
            f"No outline in {repository.path} has been corrected or accepted{f' by {reader}' if reader else ''}. "
            "Review some clips in Slicer first."
        )
    with create_directory_atomically(directory) as staging_directory:
        builder = _DatasetBuilder(staging_directory, repository.search_roots)
        for index, view in enumerate(views):
            progress("Collecting frames", index, len(views))
            builder.add_view(view)
        messages = builder.finalize_dataset()
    if not _DATASET_NAME_PATTERN.fullmatch(directory.absolute().name):
        messages.append(f"For nnU-Net, move it into nnUNet_raw under a name such as Dataset{_FIRST_DATASET_ID}_LV.")
    return [f"The data set is in {directory}", *messages]


def add_to_nnunet_raw(results: Path, raw_directory: Path, progress: ProgressCallback) -> list[str]:
    """Write a data set under the first ID that no other in `raw_directory` has."""
    matches = (_DATASET_NAME_PATTERN.fullmatch(path.name) for path in raw_directory.glob("Dataset*"))
    used_ids = {int(match[1]) for match in matches if match}
    dataset_id = next(candidate for candidate in count(_FIRST_DATASET_ID) if candidate not in used_ids)
    return write_nnunet(results, raw_directory / f"Dataset{dataset_id}_LV", None, progress)


class _DatasetBuilder:
    def __init__(self, directory: Path, search_roots: Sequence[Path]) -> None:
        self._directory, self._search_roots = directory, search_roots
        self._clip_numbers, self._is_calibrated = count(1), True
        self._rows: list[_CaseRow] = []
        self._patient_names: dict[str, str] = {}
        self._exclusions: dict[str, None] = {}

    def add_view(self, view: TrainingView) -> None:
        name, role = view.result.directory.name, view.role
        try:
            reopened = view.reopen_exam(self._search_roots)
        except InputError as error:
            self._exclusions[f"{name} is left out. {error}"] = None
            return
        analysis, view_name = reopened.exam.views[role], reopened.exam.get_view_name(role)
        if not (frames := view.select_frames(analysis).reviewed):
            return
        clip_number, acquisition, cavity = next(self._clip_numbers), analysis.measurement.acquisition, analysis.cavity
        for frame, image in nnunet.iter_redacted_training_frames(analysis, reopened.frames[role], frames.copy()):
            case = f"clip{clip_number:04}_frame{frame:04}"
            nnunet.write_nnunet_case(self._directory, case, image, cavity[frame], acquisition.pixel_shape)
            patient = self._patient_names.setdefault(view.patient_key, f"patient{len(self._patient_names) + 1:04}")
            outline = "corrected" if frame in analysis.overrides.corrected_frames else "accepted"
            self._rows.append(_CaseRow(case, patient, view_name, frame, outline, cavity.sha256))
            self._is_calibrated &= bool(acquisition.pixel_size_mm and not acquisition.breaks)
            frames.remove(frame)
        if frames:
            subject = f"{name}{f' ({role})' * reopened.exam.is_biplane}, {format_frame_ranges(frames)}"
            reason = "a name may show there, or text crosses the ventricle"
            self._exclusions[f"Of {subject} cannot be used: {reason}."] = None

    def finalize_dataset(self) -> list[str]:
        if not (rows := self._rows):
            raise InputError(" ".join(["There is no corrected or accepted frame that can be used.", *self._exclusions]))
        fold_count = nnunet.write_dataset_metadata(self._directory, {row.case: row.patient for row in rows})
        write_csv(self._directory / "cases.csv", _CaseRow._fields, (map(format_csv_cell, row) for row in rows))
        counts = (f"{sum(row.outline == outline for row in rows)} {outline}" for outline in ("corrected", "accepted"))
        messages = [f"Frames: {' and '.join(counts)}. Patients: {len(self._patient_names)}."]
        if not fold_count:
            messages.append(
                f"All frames seem to be one patient's, so there is no {nnunet.SPLITS_FILE_NAME}. If they are not, "
                "analyse the clips from a list with a patient_code column."
            )
        elif fold_count < nnunet.FOLD_COUNT:
            messages.append(f"Train only folds 0 to {fold_count - 1}. For any other, nnU-Net would mix the patients.")
        if not self._is_calibrated:
            # nnU-Net resamples by the spacing, so millimetres beside pixels would put hearts at very different sizes.
            for row in rows:
                nnunet.normalize_case_spacing(self._directory, row.case)
            messages.append("Not every clip has a known pixel size, so all spacings are in pixels, not millimetres.")
        return [*messages, *self._exclusions]
