"""A directory that holds one clip, as one file for each frame."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import TM

from ..core.clip import Acquisition, Clip, normalize_frame_times_s
from ..core.discontinuities import Discontinuity
from ..utils.arrays import Array, FloatArray
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback
from .dicom.file import get_frame_count
from .dicom.header import read_dicom_acquisition, read_pixel_size
from .dicom.reader import decode_dicom, read_image_header
from .file_types import (
    FRAME_SUFFIXES,
    are_frames_of_one_clip,
    detect_file_format,
    is_non_image_dicom,
    list_visible_files,
)
from .frames import check_clip_size, select_stratified_indices, stack_frames
from .images import decode_image_frames

_SIZE_TOLERANCE, _ASPECT_TOLERANCE = 1e-4, 0.01
_MULTIPLE_CLIPS_MESSAGE = "The folder holds several clips, not the frames of one. Give the files themselves."


def read_frame_directory(directory: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    paths, headers, acquisition = _list_frame_files(directory), {}, Acquisition()
    if detect_file_format(paths[0]) == "DICOM":
        headers = {path: read_image_header(path) for path in paths}
        # The count of an uncompressed cine may have been blanked.
        if any(get_frame_count(header) > 1 for header in headers.values()):
            raise InputError(_MULTIPLE_CLIPS_MESSAGE)
        paths.sort(key=lambda path: int(headers[path].get("InstanceNumber") or 0))
        check_clip_size(len(paths), headers[paths[0]].Rows, headers[paths[0]].Columns)
        acquisition = read_stills_acquisition([headers[path] for path in paths], directory)
    sampled_paths = [paths[index] for index in select_stratified_indices(len(paths), sample_count)]

    def decode_frames() -> Iterator[Array]:
        for path in sampled_paths:
            yield from decode_dicom(path, headers[path]) if headers else decode_image_frames(path, [])

    return stack_frames(decode_frames, len(sampled_paths), progress).with_acquisition(acquisition), len(paths)


def _list_frame_files(directory: Path) -> list[Path]:
    paths = []
    for path in list_visible_files(directory):
        if path.exists() and not is_non_image_dicom(path):
            if detect_file_format(path):
                paths.append(path)
            elif path.suffix.lower() in FRAME_SUFFIXES:
                raise InputError(f"The frame {path.name} is empty or damaged. Copy or export the folder again.")
    if not paths:
        raise InputError("The folder holds no DICOM, PNG or JPEG frames.")
    if not are_frames_of_one_clip(paths):
        raise InputError(_MULTIPLE_CLIPS_MESSAGE)
    return paths


def read_stills_acquisition(headers: list[Dataset], directory: Path) -> Acquisition:
    acquisition = read_dicom_acquisition(headers[0], directory, len(headers))
    uids = tuple(str(header.get("SOPInstanceUID") or "") for header in headers)
    can_be_referenced = acquisition.source.sop_instance_uids and all(uids) and len(set(uids)) == len(uids)
    source = replace(acquisition.source, sop_instance_uids=uids if can_be_referenced else ())
    acquisition = replace(acquisition, source=source, breaks=tuple(_find_pixel_size_changes(headers)))
    if acquisition.frame_times_s is None:
        for keyword in ("TriggerTime", "AcquisitionTime", "ContentTime"):
            if (times_s := _read_frame_times_s(headers, keyword)) is not None:
                return replace(acquisition, frame_times_s=times_s, frame_times_from=f"DICOM {keyword}")
    return acquisition


def _find_pixel_size_changes(headers: list[Dataset]) -> Iterator[Discontinuity]:
    for frame, (before, after) in enumerate(pairwise(read_pixel_size(header)[0] for header in headers), start=1):
        if before and after and math.isclose(after[0] / before[0], after[1] / before[1], rel_tol=_ASPECT_TOLERANCE):
            if not math.isclose(after[0], before[0], rel_tol=_SIZE_TOLERANCE):
                yield Discontinuity(frame, "pixel size", after[0] / before[0])
        elif before != after:
            yield Discontinuity(frame, "zoom")


def _read_frame_times_s(headers: list[Dataset], keyword: str) -> FloatArray | None:
    def parse_seconds(value: str) -> float:
        if keyword == "TriggerTime":
            return float(value) / 1000
        time = TM(value)
        return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6

    try:
        return normalize_frame_times_s(np.array([parse_seconds(header.get(keyword)) for header in headers]))
    except (TypeError, ValueError, AttributeError):
        return None
