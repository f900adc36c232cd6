"""Write single frames and their masks in the raw layout of nnU-Net v2 (its documentation/dataset_format.md)."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import nrrd
import numpy as np

from ..inference.burned_in_text import convert_cells_to_mask
from ..measurement.analysis import Analysis
from ..preprocessing.sector import subsample_frames
from ..utils.arrays import Array, GreyArray, PixelSize
from .redaction.frames import (
    REDACTION_SAMPLE_FRAME_COUNT,
    compute_context_box,
    find_ultrasound_area,
    pad_to_frame,
    redact_frames,
)

FOLD_COUNT = 5
IMAGES_DIRECTORY, LABELS_DIRECTORY, SPLITS_FILE_NAME = "imagesTr", "labelsTr", "splits_final.json"
_FILE_SUFFIX = ".nrrd"


def iter_redacted_training_frames(
    analysis: Analysis, frames: GreyArray, frame_indices: Sequence[int]
) -> Iterator[tuple[int, GreyArray]]:
    """Yield redacted frames, except those that may still show a name or whose cavity overlaps blurred text."""
    if (area := find_ultrasound_area(analysis, frames)) is None:
        return
    box = compute_context_box(area)
    sample_frames = subsample_frames(frames, REDACTION_SAMPLE_FRAME_COUNT)[:, *box]
    redacted = redact_frames(frames[list(frame_indices), *box], area[box], sample_frames)
    results = zip(frame_indices, redacted, redacted.text_masks, redacted.is_displayable, strict=True)
    for frame, crop, text_cells, is_displayable in results:
        if is_displayable and not (convert_cells_to_mask(text_cells, crop.shape) & analysis.cavity[frame][box]).any():
            yield frame, pad_to_frame(crop, box, area.shape)


def write_nnunet_case(directory: Path, case: str, image: Array, mask: Array, spacing: PixelSize) -> None:
    for path, array in zip(_get_case_paths(directory, case), (image, mask), strict=True):
        path.parent.mkdir(exist_ok=True)
        nrrd.write(str(path), array.astype(np.uint8), {"spacings": spacing}, compression_level=1, index_order="C")


def normalize_case_spacing(directory: Path, case: str) -> None:
    """Rewrite the case with a pixel width of 1, keeping its pixel aspect ratio."""
    (image, header), (mask, _) = (nrrd.read(str(path), index_order="C") for path in _get_case_paths(directory, case))
    width, height = header["spacings"]
    write_nnunet_case(directory, case, image, mask, (1.0, height / width))


def write_dataset_metadata(directory: Path, patients: Mapping[str, str]) -> int:
    """Return the fold count, which is 0 for a single patient. `patients` maps each case to its patient."""
    description = {
        "channel_names": {"0": "ultrasound"},
        "labels": {"background": 0, "left_ventricular_cavity": 1},
        "numTraining": len(patients),
        "file_ending": _FILE_SUFFIX,
        "overwrite_image_reader_writer": "SimpleITKIO",
        "description": "Frames of echocardiograms whose outlines a person corrected or accepted in LVEFEstimator.",
    }
    _write_json(directory / "dataset.json", description)
    cases_by_patient = defaultdict(list)
    for case, patient in patients.items():
        cases_by_patient[patient].append(case)
    if len(cases_by_patient) < 2:
        return 0
    folds: list[set[str]] = [set() for _ in range(min(FOLD_COUNT, len(cases_by_patient)))]
    for cases in sorted(cases_by_patient.values(), key=len, reverse=True):
        min(folds, key=len).update(cases)
    splits = [
        {"train": [case for case in patients if case not in fold], "val": [case for case in patients if case in fold]}
        for fold in folds
    ]
    _write_json(directory / SPLITS_FILE_NAME, splits)
    return len(folds)


def _get_case_paths(directory: Path, case: str) -> tuple[Path, Path]:
    image_path = directory / IMAGES_DIRECTORY / f"{case}_0000{_FILE_SUFFIX}"
    return image_path, directory / LABELS_DIRECTORY / f"{case}{_FILE_SUFFIX}"


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="ascii")
