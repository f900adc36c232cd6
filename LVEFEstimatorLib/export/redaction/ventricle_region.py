"""Crops of the ventricle and its walls, which are all that an image of a result shows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from ...measurement.analysis import Analysis
from ...preprocessing.sector import sample_frame_indices
from ...utils.arrays import Array, GreyArray, MaskArray
from .frames import REDACTION_SAMPLE_FRAME_COUNT, Box, compute_bounding_box, compute_context_box, redact_frames

IMAGE_OMITTED_NOTICE = "Picture left out:\nit may show a name"
# A fraction of the cavity's longer side: room for the walls and the valve, even if the outline stops short of them.
_MARGIN_FRACTION = 0.22
# A fraction of the image depth, so that a stray speck of a mask is not shown alone.
_MIN_SIDE_FRACTION = 0.45
# Letters that are too small for the network at this many times the size shown cannot be read either.
_OVERSAMPLING_FACTOR = 1.5


@dataclass(frozen=True, eq=False)
class VentricleCrop:
    box: Box
    """The rows and columns in the clip."""
    aspect_ratio: float
    """Width over height, as it should be shown."""
    images: tuple[GreyArray | None, ...]
    """The box on each displayed frame, with square pixels, or None where it may show a name."""
    is_redacted: bool = False
    """Whether text was covered."""


def crop_ventricle(
    analysis: Analysis, frames: GreyArray, area: MaskArray | None, height: int, frame_indices: Sequence[int] = ()
) -> VentricleCrop | None:
    """Crop the frames at `frame_indices`, by default end-diastole and end-systole, for display `height` pixels high.

    Return None if there is neither a mask nor an ultrasound `area`.
    """
    indices = frame_indices or analysis.measurement.shown_frames
    cavity = reduce(np.logical_or, (analysis.cavity[frame] for frame in indices))
    pixel_shape = analysis.measurement.acquisition.pixel_shape
    if cavity.any():
        depth = len(cavity) if area is None else int(area.any(axis=1).sum())
        box = _compute_crop_box(cavity, depth, pixel_shape[1] / pixel_shape[0])
    elif area is not None:
        box = compute_bounding_box(area)
    else:
        return None
    rows, columns = cavity[box].shape
    aspect = float(np.clip(columns * pixel_shape[0] / (rows * pixel_shape[1]), 0.25, 2))
    if area is None:
        return VentricleCrop(box, aspect, (None,) * len(indices))
    output_rows = min(max(rows, round(columns / aspect)), round(_OVERSAMPLING_FACTOR * height))
    scales, context_box = (output_rows / rows, output_rows * aspect / columns), compute_context_box(area, box)
    size = [max(1, round((span.stop - span.start) * scale)) for span, scale in zip(context_box, scales, strict=True)]
    inner_box = tuple(
        slice(int((span.start - outer.start) * scale), math.ceil((span.stop - outer.start) * scale))
        for span, outer, scale in zip(box, context_box, scales, strict=True)
    )

    def crop_images(images: Iterable[Array]) -> GreyArray:
        return np.array([cv2.resize(image[context_box], size[::-1], interpolation=cv2.INTER_AREA) for image in images])

    crop_area = np.zeros(size, bool)
    crop_area[inner_box] = crop_images([area * np.uint8(255)])[0][inner_box] == 255
    sample_indices = sample_frame_indices(len(frames), REDACTION_SAMPLE_FRAME_COUNT)
    sample = None if frame_indices else crop_images(frames[index] for index in sample_indices)
    redacted = redact_frames(crop_images(frames[frame] for frame in indices), crop_area, sample)
    crops = tuple(image[inner_box] if redacted.is_displayable[index] else None for index, image in enumerate(redacted))
    return VentricleCrop(box, aspect, crops, bool(redacted.text_masks.any()))


def _compute_crop_box(cavity: MaskArray, depth: int, pixel_aspect: float) -> Box:
    rows, columns = compute_bounding_box(cavity)
    margin = _MARGIN_FRACTION * max(rows.stop - rows.start, (columns.stop - columns.start) / pixel_aspect)

    def expand_span(span: slice, scale: float, limit: int) -> slice:
        padding = round(max(margin * scale, (_MIN_SIDE_FRACTION * depth * scale - span.stop + span.start) / 2))
        return slice(max(0, span.start - padding), min(limit, span.stop + padding))

    return expand_span(rows, 1, cavity.shape[0]), expand_span(columns, pixel_aspect, cavity.shape[1])
