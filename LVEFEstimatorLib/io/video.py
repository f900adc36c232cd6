"""Videos, decoded by OpenCV's FFmpeg. It is given an open file, so a video may also be embedded in a DICOM file."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from ..core.clip import Acquisition, Clip, normalize_frame_times_s
from ..utils.arrays import Array, FloatArray
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback
from ..utils.threads import get_thread_count
from .frames import check_clip_size, select_stratified_indices, stack_frames
from .video_container import read_container_info

# Most frames can only be decoded after all those before them, so only a video's first quarter is sampled.
_SAMPLE_SPAN_FRACTION, _SAMPLE_SPAN_FRAME_LIMITS = 0.25, (24, 100)
# A decoder holds back at most this many frames, and their times come back as zero (H.264, A.3.1).
_MAX_BUFFERED_FRAME_COUNT = 16
_END_OF_STREAM_RETRY_COUNT = 30
_UNDECODABLE_MESSAGE = (
    "The video cannot be decoded: it is truncated or damaged, holds no picture, or has a codec that OpenCV lacks. "
    "Copy it again, or export it as H.264 or Motion JPEG."
)
_PIXEL_ASPECT_TOLERANCE = 0.005


def read_video(path: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    with path.open("rb") as file:
        return read_video_stream(file, progress, sample_count)


def read_video_stream(file: BinaryIO, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    count, indices = count_video_frames(file), None
    if sample_count is not None:
        span = int(np.clip(count * _SAMPLE_SPAN_FRACTION, *_SAMPLE_SPAN_FRAME_LIMITS))
        indices = select_stratified_indices(min(count, max(sample_count, span)), sample_count)
    times_s: list[float] = []
    with _open_capture(file) as capture:
        decode = partial(_decode_frames, capture, count, times_s, indices)
        clip = stack_frames(decode, len(indices) if indices else count, progress, is_count_exact=False)
        rate_hz, aspect = capture.get(cv2.CAP_PROP_FPS), _read_pixel_aspect(capture)
        if indices:
            return clip.with_acquisition(Acquisition(pixel_aspect=aspect)), count
        stopped_at_damage = any(capture.grab() for _ in range(_END_OF_STREAM_RETRY_COUNT))
        reported_count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    container = read_container_info(file)
    declared_count = reported_count if container.has_frame_count else 0
    times = _extrapolate_missing_times_s(np.array(times_s))
    # A complete video may have fewer frames than it declares: screen recorders omit duplicates, and editors trim.
    expected_count = min(declared_count, (container.duration_s or math.inf) * rate_hz - 1)
    ends_early = len(times) < declared_count and times[-1] * rate_hz < expected_count - 1.5
    if container.is_truncated or stopped_at_damage or ends_early:
        raise InputError(
            f"The video ends early: it is truncated or damaged, and only {len(times)} frames can be read, the last "
            "perhaps in part. Copy or export it again."
        )
    acquisition = Acquisition(None, normalize_frame_times_s(times), frame_times_from="the video", pixel_aspect=aspect)
    return clip.with_acquisition(acquisition), len(times)


def count_video_frames(file: BinaryIO) -> int:
    """Count the packets without decoding them. OpenCV often estimates from the duration, which includes the audio."""
    with _open_capture(file, cv2.CAP_PROP_FORMAT, -1) as capture:
        return max(1, sum(iter(capture.grab, False)))


@contextmanager
def _open_capture(file: Any, *settings: int) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would print its own messages about a damaged file. -8 is its level "quiet".
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    file.seek(0)
    capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, get_thread_count(), *settings])
    try:
        if not capture.isOpened():
            raise InputError(_UNDECODABLE_MESSAGE)
        # OpenCV 4.11 would ignore the rotation of a phone's video.
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _decode_frames(
    capture: cv2.VideoCapture, count: int, times_s: list[float], indices: list[int] | None
) -> Iterator[Array]:
    rows, columns = (int(capture.get(name)) for name in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH))
    if not rows or not columns:
        raise InputError(_UNDECODABLE_MESSAGE)
    check_clip_size(count, rows, columns)
    while (indices is None or len(times_s) <= indices[-1]) and capture.grab():
        if indices is None or len(times_s) in indices:
            yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        times_s.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    if not times_s:
        raise InputError(_UNDECODABLE_MESSAGE)


def _extrapolate_missing_times_s(times_s: FloatArray) -> FloatArray:
    """Continue at the median step: with B-frames, the last few frames of an AVI or MPG file have no time."""
    known_count = len(np.trim_zeros(times_s, "b"))
    if known_count < 2 or len(times_s) - known_count > _MAX_BUFFERED_FRAME_COUNT:
        return times_s
    step_s = np.median(np.diff(times_s[:known_count]))
    missing_s = times_s[known_count - 1] + step_s * np.arange(1, len(times_s) - known_count + 1)
    return np.append(times_s[:known_count], missing_s)


def _read_pixel_aspect(capture: cv2.VideoCapture) -> float:
    width, height = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    # A ratio this near to 1 only records that an encoder rounded the frame size.
    if width <= 0 or height <= 0 or abs(width / height - 1) < _PIXEL_ASPECT_TOLERANCE:
        return 1.0
    return width / height if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90 else height / width
