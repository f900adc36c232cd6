"""Volume files whose slices are frames."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.clip import Acquisition, Clip, ClipSource, build_acquisition_from_spacing, normalize_frame_times_s
from ...utils.arrays import Array
from ...utils.errors import NonApicalViewError, UnsupportedImageError
from ...utils.progress import ProgressCallback
from ..frames import check_clip_size, select_stratified_indices, stack_frames
from .metaimage import open_metaimage
from .nrrd import open_nrrd
from .stack import VOLUME_3D_MESSAGE, FrameStack

_AIR_HOUNSFIELD = (-1100, -900)


def open_stack(path: Path) -> FrameStack:
    with path.open("rb") as file:
        if file.read(4) == b"NRRD":
            return open_nrrd(path)
    if ".nii" not in path.name.lower()[-7:]:
        return open_metaimage(path)
    from .nifti import open_nifti  # nibabel is slow to import, and other formats do not need it.

    return open_nifti(path)


def read_volume(path: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    """Decode every frame even for a sample, since most of these files are one compressed stream."""
    stack = open_stack(path)
    check_clip_size(stack.frame_count, stack.row_count, stack.column_count)
    clip = read_stack_frames(stack.decode_frames, stack.frame_count, progress)
    if sample_count is not None:
        indices = select_stratified_indices(stack.frame_count, sample_count)
        clip = Clip(clip.frames[indices], colour=None if clip.colour is None else clip.colour[indices])
    return clip.with_acquisition(_read_acquisition(stack)), stack.frame_count


def _read_acquisition(stack: FrameStack) -> Acquisition:
    source = ClipSource(placement=stack.placement)
    if stack.record and "acquisition" in stack.record:
        recorded = Acquisition.from_record(stack.record["acquisition"])
        # Another program may have removed frames and kept the record.
        if recorded.frame_times_s is None or len(recorded.frame_times_s) == stack.frame_count:
            return replace(recorded, source=replace(source, heart_rate_bpm=recorded.source.heart_rate_bpm))
    times_s = stack.times_s
    times_s = normalize_frame_times_s(times_s) if times_s is not None and len(times_s) == stack.frame_count else None
    calibrated = build_acquisition_from_spacing(stack.spacing_mm, "the file's spacing")
    return replace(calibrated, frame_times_s=times_s, frame_times_from="the file's time axis", source=source)


def read_stack_frames(decode: Callable[[], Iterable[Array]], count: int, progress: ProgressCallback) -> Clip:
    """Raises UnsupportedImageError for a 3D volume or a CT, whose slices are not points in time."""
    clip = stack_frames(lambda: map(_reject_ct_frame, decode()), count, progress)
    # A cine's sector is the same on every frame. The slices of a 3D echo's pyramid shrink towards its sides.
    sample = clip.frames[:, ::4, ::4]
    black_level = int(sample.min())
    areas = np.array([np.count_nonzero(frame > black_level + 2) for frame in sample])
    if len(areas) > 8 and np.mean((areas > 0) & (areas < 0.5 * areas.max())) > 0.2:
        raise UnsupportedImageError(VOLUME_3D_MESSAGE)
    return clip


def _reject_ct_frame(frame: Array) -> Array:
    if frame.dtype.kind != "u":
        sample = frame[::4, ::4]
        if np.mean((sample > _AIR_HOUNSFIELD[0]) & (sample < _AIR_HOUNSFIELD[1])) > 0.1:
            raise NonApicalViewError("This is a CT volume, not an echocardiogram. Use an apical ultrasound clip.")
    return frame
