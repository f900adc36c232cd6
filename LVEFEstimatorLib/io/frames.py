"""Stack decoded frames of any type as 8-bit grey, within the size limits."""

from collections.abc import Callable, Iterable

import numpy as np

from ..core.clip import Clip
from ..utils.arrays import Array
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback
from .colour import compute_colour_mask, compute_luminance, correct_colour_conversion

MAX_FRAME_COUNT = 30_000
MAX_SIDE_PX = 4096
MIN_SIDE_PX = 32
MAX_PIXEL_COUNT = 5_000_000_000
# More memory than this is allocated for a header's frame count only after these pixels have been decoded.
_MAX_PREALLOCATED_PIXEL_COUNT = 2**27
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def check_clip_size(count: int, rows: int, columns: int) -> None:
    """Raise InputError for dimensions that no echocardiogram has, or that would not fit in memory."""
    if count < 1:
        raise InputError("The file holds no frames. Export the clip again.")
    if min(rows, columns) < MIN_SIDE_PX:
        raise InputError(f"Frames of {columns} x {rows} pixels are too small: the limit is {MIN_SIDE_PX} a side.")
    if max(rows, columns) > MAX_SIDE_PX:
        raise InputError(f"Frames of {columns} x {rows} pixels are too large: the limit is {MAX_SIDE_PX} a side.")
    if count > MAX_FRAME_COUNT or count * rows * columns > MAX_PIXEL_COUNT:
        raise InputError(
            f"The clip is too long: {count:,} frames of {columns} x {rows} pixels, where the limit is "
            f"{MAX_FRAME_COUNT:,} frames and {MAX_PIXEL_COUNT:,} pixels in all. Cut it down to a few beats."
        )


def make_truncation_error(readable_count: int, count: int) -> InputError:
    return InputError(f"The file is truncated: only {readable_count} of its {count} frames can be read. Copy it again.")


def select_stratified_indices(frame_count: int, count: int | None) -> list[int]:
    """Select a frame from each of `count` equal parts of a clip, or all if None. Even steps could alias with beats."""
    if count is None or frame_count <= count:
        return list(range(frame_count))
    starts = np.arange(count + 1) * frame_count // count
    return (starts[:-1] + (0.5 + np.arange(count) * _GOLDEN_RATIO) % 1 * np.diff(starts)).astype(int).tolist()


def stack_frames(
    decode: Callable[[], Iterable[Array]], count: int, progress: ProgressCallback, is_count_exact: bool = True
) -> Clip:
    """Decode frame by frame. Frames that are not 8-bit are decoded twice.

    `count` is the header's frame count. Fewer frames are an error if `is_count_exact`.
    """
    pixels = np.empty((0, 0, 0), np.uint8)
    colour_masks = []
    shape: tuple[int, ...] = ()
    limits = None
    for index, frame in enumerate(correct_colour_conversion(decode())):
        if index == 0:
            shape = frame.shape[:2]
            limits = None if frame.dtype == np.uint8 else _compute_intensity_range(decode())
        if frame.shape[:2] != shape:
            raise InputError(f"Frame {index} has another size than the frames before it. Export one clip at a time.")
        check_clip_size(max(count, index + 1), *shape)
        grey = compute_luminance(frame)
        colour_masks.append(compute_colour_mask(frame))
        if limits:
            grey = np.rint(np.clip((_replace_non_finite(grey) - limits[0]) * (255 / (limits[1] - limits[0])), 0, 255))
        if index == 0:
            pixels = np.empty((min(count, _MAX_PREALLOCATED_PIXEL_COUNT // grey.size), *shape), np.uint8)
        elif index == len(pixels):
            previous, pixels = pixels, np.empty((count if index < count else 2 * (index + 1), *shape), np.uint8)
            pixels[: len(previous)] = previous
            del previous
        pixels[index] = grey
        progress("Reading", index + 1, max(count, index + 1))
    if (decoded_count := len(colour_masks)) < (count if is_count_exact else 1):
        raise make_truncation_error(decoded_count, count)
    colour = np.array(colour_masks) if any(mask.any() for mask in colour_masks) else None
    return Clip(pixels[:decoded_count], colour=colour)


def _compute_intensity_range(frames: Iterable[Array]) -> tuple[float, float]:
    """Return the values that are mapped to 0 and 255."""
    extremes = np.array([(grey.min(), grey.max()) for grey in map(_replace_non_finite, map(compute_luminance, frames))])
    low, high = float(extremes.min()), float(extremes.max())
    # Grey levels that are only stored in a wider type keep their values.
    return (0, 255) if low >= 0 and 64 < high <= 255 else (low, high if high > low else low + 1)


def _replace_non_finite(grey: Array) -> Array:
    return np.nan_to_num(grey.astype(np.float32), posinf=0, neginf=0)
