"""Convert colour frames to grey, and record where their colour is more than a tint."""

from collections.abc import Iterable, Iterator
from typing import Literal

import cv2
import numpy as np

from ..utils.arrays import Array, MaskArray
from ..utils.errors import InputError

COLOUR_GRID_SIZE = 48
# In levels of chroma, where a pure red is 128 from grey.
_MIN_FLOW_CHROMA = 24
_FOREGROUND_THRESHOLD = 24
_EMPTY_COLOUR_MASK = np.zeros((COLOUR_GRID_SIZE, COLOUR_GRID_SIZE), bool)
_DOUBLE_RGB_CONVERSION_MESSAGE = (
    "The picture is green and purple, because the program that wrote this file converted its colours to RGB twice. "
    "The dark greys are lost. Export the clip again from the original, without converting its colours."
)
# After a wrong conversion, this fraction of the image is within so many levels of a converted grey.
_MIN_MATCH_FRACTION, _MATCH_TOLERANCE_LEVELS = 0.7, 12


def compute_luminance(frame: Array) -> Array:
    """Return rows x columns from a grey, RGB or YBR frame, with or without alpha."""
    if frame.ndim == 2:
        return frame
    if frame.shape[2] < 3:
        return frame[..., 0]
    colours = frame[..., :3] if frame.dtype == np.uint8 else frame[..., :3].astype(np.float32)
    return colours[..., 0] if is_ybr(colours) else cv2.cvtColor(np.ascontiguousarray(colours), cv2.COLOR_RGB2GRAY)


def compute_colour_mask(frame: Array) -> MaskArray:
    """Mark, on a coarse grid, where the colour differs from the tissue's tint, as in colour flow."""
    if frame.ndim == 2 or frame.shape[2] < 3 or frame.dtype != np.uint8:
        return _EMPTY_COLOUR_MASK
    sample = sample_colour_grid(frame[..., :3])
    ybr = (sample if is_ybr(sample) else cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb)).astype(np.float32)
    grey, chroma = ybr[..., :1], ybr[..., 1:] - 128
    foreground = grey[..., 0] > _FOREGROUND_THRESHOLD
    if not foreground.any() or abs(chroma).max() < _MIN_FLOW_CHROMA:
        return _EMPTY_COLOUR_MASK
    tint = np.median(chroma[foreground] / grey[foreground], axis=0)
    # Where tinted tissue is brightest, it turns white again.
    return (abs(chroma - tint * grey).max(axis=2) > _MIN_FLOW_CHROMA) & (abs(chroma).max(axis=2) > _MIN_FLOW_CHROMA / 2)


def sample_colour_grid(image: Array) -> Array:
    centres = np.arange(COLOUR_GRID_SIZE) + 0.5
    rows, columns = ((centres * side / COLOUR_GRID_SIZE).astype(int) for side in image.shape[:2])
    return image[rows[:, None], columns]


def is_ybr(colours: Array) -> bool:
    """Headers often name the wrong one of RGB and YBR, but an echocardiogram is mostly grey, which tells them apart."""
    levels = sample_colour_grid(colours).astype(np.float32)
    return bool(abs(levels[..., 1:] - 128).mean() < abs(levels[..., 1:] - levels[..., :1]).mean())


def correct_colour_conversion(frames: Iterable[Array]) -> Iterator[Array]:
    """Undo a second conversion to YBR. Raises InputError after a second conversion to RGB, which clips values."""
    conversion_error, is_decided = None, False
    for frame in frames:
        if not is_decided:
            # A blank frame is inconclusive: a decoder that has no image yet returns uniform green.
            is_decided = bool(np.ptp(sample_colour_grid(frame), axis=(0, 1)).max() > _FOREGROUND_THRESHOLD)
            conversion_error = detect_conversion_error(frame)
            if is_decided and conversion_error == "RGB twice":
                raise InputError(_DOUBLE_RGB_CONVERSION_MESSAGE)
        yield _to_rgb(frame) if conversion_error == "YBR twice" else frame


def detect_conversion_error(frame: Array) -> Literal["RGB twice", "YBR twice"] | None:
    if frame.ndim == 2 or frame.shape[2] < 3 or frame.dtype != np.uint8:
        return None
    sample = sample_colour_grid(frame)[::2, ::2, :3].reshape(-1, 1, 3).astype(np.int16)
    # Every conversion leaves middle grey as it is.
    pixels = sample[abs(sample - 128).max(axis=(1, 2)) > _FOREGROUND_THRESHOLD]

    def matches_greys(greys: Array) -> bool:
        matches = [abs(pixels[..., channel] - greys[..., channel]) < _MATCH_TOLERANCE_LEVELS for channel in range(3)]
        is_close = np.logical_and.reduce(matches)
        return bool(np.count_nonzero(is_close.any(axis=1)) > _MIN_MATCH_FRACTION * len(pixels))

    greys = np.repeat(np.arange(0, 256, 5, dtype=np.uint8), 3).reshape(1, -1, 3)
    if matches_greys(_to_rgb(greys)) or matches_greys(_to_ybr(_to_rgb(greys))):
        return "RGB twice"
    return "YBR twice" if matches_greys(_to_ybr(_to_ybr(greys))) else None


def _to_rgb(ybr: Array) -> Array:
    # OpenCV has Cr before Cb.
    return cv2.cvtColor(np.ascontiguousarray(ybr[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)


def _to_ybr(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
